"""Lists the readers, and finds the one that knows an error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ecgen.logs.errors import (
    build_tools,
    cmake,
    compilers,
    cuda,
    distributed,
    easybuild_checks,
    easybuild_ci,
    easybuild_setup,
    languages,
    libraries,
    linker,
    lmod,
    machine,
    patch,
    pip,
    python,
    signals,
    source_errors,
    sources,
    testing,
    tolerance,
)
from ecgen.logs.errors.lines import bare, is_harmless, looks_like_error
from ecgen.logs.errors.message import Explanation, Message, Weight, compiled, literal_words, plain_quotes, words
from ecgen.results import CauseKind

# Of two messages of one weight in a line, the earlier counts.
MESSAGES: tuple[Message, ...] = (
    *machine.MESSAGES,
    *patch.MESSAGES,
    *lmod.MESSAGES,
    *sources.MESSAGES,
    *easybuild_setup.MESSAGES,
    *easybuild_checks.MESSAGES,
    *easybuild_ci.MESSAGES,
    *cuda.MESSAGES,
    *distributed.MESSAGES,
    *linker.MESSAGES,
    *cmake.MESSAGES,
    *compilers.MESSAGES,
    *languages.MESSAGES,
    *source_errors.MESSAGES,
    *libraries.MESSAGES,
    *pip.MESSAGES,
    *python.MESSAGES,
    *build_tools.MESSAGES,
    *signals.MESSAGES,
    *testing.MESSAGES,
)
_CONTEXT = 40  # lines at each end of a long context


class Reading(NamedTuple):
    """What a reader makes of one line."""

    weight: Weight
    explanation: Explanation


def explain(error: str, context: Sequence[str] = ()) -> Explanation | None:
    """The cause of a test's error. `context` has the other lines of that failure."""
    line, *rest = error.strip().splitlines() or [""]
    near = [*rest, *context]
    if len(near) > 2 * _CONTEXT:
        near = near[:_CONTEXT] + near[-_CONTEXT:]
    own = read(_what_happened(bare(_behind_exit_codes(line, near))), near)
    is_clear = own is not None and own.weight <= Weight.HINT and _is_broken_build(own)
    if own and is_clear and own.explanation.kind is not CauseKind.BUG:
        return own.explanation
    # What the test printed may show a broken build behind an error that blames the test, the software, or nobody.
    deeper = min(_causes_among(near), key=_urgency, default=None)
    if deeper and _is_broken_build(deeper) and (not is_clear or deeper.weight <= Weight.CAUSE):
        return deeper.explanation
    if own is None:
        return None
    # Only an error that wraps another lets that one blame the test.
    if deeper and own.weight is Weight.ECHO:
        return deeper.explanation
    return own.explanation


def read(line: str, near: Sequence[str] = ()) -> Reading | None:
    """What the best reader makes of a bare line."""
    text = plain_quotes(line)
    index = _index()
    candidates = sorted(entry for word in index.keys() & words(text) for entry in index[word])
    for weight, at, _, wording in candidates:
        found = compiled(wording).search(text)
        if found and _is_given(MESSAGES[at], [line, *near]):
            return Reading(weight, MESSAGES[at].explained(found.groupdict()))
    difference = tolerance.explain(line, near)
    return Reading(Weight.CAUSE, difference) if difference else None


@cache
def _index() -> dict[str, list[tuple[Weight, int, int, str]]]:
    """Each wording under its longest word, so that a line is tried against few, and the rest are never compiled."""
    index: dict[str, list[tuple[Weight, int, int, str]]] = {}
    for at, message in enumerate(MESSAGES):
        for rank, wording in enumerate(message.wordings):
            word = max(literal_words(wording), key=len)
            index.setdefault(word, []).append((message.weight, at, rank, wording))
    return index


def _is_given(message: Message, lines: Sequence[str]) -> bool:
    if not message.given:
        return True
    text = plain_quotes("\n".join(map(bare, lines)))
    return any(compiled(wording).search(text) for wording in message.given)


def _behind_exit_codes(error: str, near: Sequence[str]) -> str:
    """A test of several processes compares their exit codes as it would any numbers."""
    if not error.startswith("AssertionError: Scalars are not"):
        return error
    return next((line for line in near if " exit code " in line), error)


def _what_happened(error: str) -> str:
    """An assertion about text quotes the error that it hoped for, which did not happen."""
    if not error.startswith("AssertionError"):
        return error
    for mark in ('" does not match "', "' not found in '"):
        if mark in error:
            return "AssertionError: " + error.partition(mark)[2]
    return error


def _causes_among(lines: Sequence[str]) -> Iterator[Reading]:
    for line in dict.fromkeys(map(bare, lines)):
        reading = read(_what_happened(line), lines)
        if reading is None or reading.weight is Weight.ECHO or is_harmless(line):
            continue
        if reading.weight is not Weight.HINT or looks_like_error(line):
            yield reading


def _urgency(reading: Reading) -> tuple[bool, bool]:
    return reading.weight is not Weight.RUIN, not _is_broken_build(reading)


def _is_broken_build(reading: Reading) -> bool:
    return reading.explanation.kind not in (CauseKind.TEST, CauseKind.UNKNOWN)
