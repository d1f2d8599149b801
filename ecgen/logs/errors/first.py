"""Finds the first real error in the output of a build."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ecgen.logs.errors.lines import complains, is_harmless, looks_like_error
from ecgen.logs.errors.message import Explanation, Weight
from ecgen.logs.errors.readers import read
from ecgen.logs.errors.records import Line, lines_to_judge
from ecgen.results import CauseKind, Step

_NEAR = 10  # lines on each side that a reader may look at
_LAST_WORDS = 4  # lines
_EXCEPTION = re.compile(r"[\w.]{1,80}(?:Error|Exception): ")
_FAILED_TARGET = "FAILED: "  # ninja prints the output of a command that failed after this
_STEP = re.compile(r"failed (?:with exit code -?\d{1,4} )?in (\w{1,20}) step")
_UNKNOWN = Explanation(
    CauseKind.UNKNOWN,
    "The build stopped with an error that ecgen does not know",
    "Read the lines above it in the full log, and search the issues of EasyBuild and of the software for its text",
    None,
    "unknown-error",
)


class BuildError(NamedTuple):
    """The line that shows why a build failed."""

    index: int  # type: ignore[assignment]  # into the lines given
    text: str
    explanation: Explanation


class Suspect(NamedTuple):
    """A line that reports an error. Its weight is None if no reader knows it."""

    line: Line
    weight: Weight | None
    explanation: Explanation

    @property
    def is_certain(self) -> bool:
        if self.weight is Weight.HINT:
            return self.line.is_verdict or looks_like_error(self.line.text)
        return self.weight in (Weight.RUIN, Weight.CAUSE, Weight.GENERAL)


def first_error(lines: Sequence[str], has_failed: bool, is_excerpt: bool = False) -> BuildError | None:
    """The error that the others follow from.

    It must be a certain one, unless the build is known to have failed or somebody has picked out these lines.
    """
    judged = lines_to_judge(lines, has_failed)
    suspects = list(_suspects(judged))
    chosen = next(_best_first(suspects, has_failed), None)
    if chosen is None and is_excerpt:
        chosen = next((suspect for suspect in suspects if suspect.weight is None), None)
    if chosen and chosen.weight is Weight.ECHO:
        chosen = _last_words(judged, suspects) or chosen
    if chosen is None:
        return None
    step = chosen.explanation.step or _step_named(suspects)
    return BuildError(chosen.line.number, chosen.line.text, chosen.explanation._replace(step=step))


def _suspects(lines: list[Line]) -> Iterator[Suspect]:
    texts = [line.text for line in lines]
    for at, line in enumerate(lines):
        if not line.is_verdict and is_harmless(line.text):
            continue
        # What follows a line comes first: the numbers above it belong to another comparison.
        near = texts[at + 1 : at + 1 + _NEAR] + texts[max(at - _NEAR, 0) : at]
        reading = read(line.text, near)
        if reading:
            yield Suspect(line, *reading)
        elif line.is_verdict or looks_like_error(line.text):
            yield Suspect(line, None, _UNKNOWN)


def _best_first(suspects: list[Suspect], has_failed: bool) -> Iterator[Suspect]:
    verdicts = [suspect for suspect in suspects if suspect.line.is_verdict]
    unknown = [suspect for suspect in suspects if suspect.weight is None]
    yield from (suspect for suspect in suspects if suspect.weight is Weight.RUIN)
    if verdicts and verdicts[-1].is_certain:
        # EasyBuild says it up to three times, and the first is not cut short.
        yield from (verdict for verdict in verdicts if verdict.explanation.reader == verdicts[-1].explanation.reader)
    yield from (suspect for suspect in _from_failed_target(suspects) if suspect.is_certain)
    yield from (suspect for suspect in unknown if _EXCEPTION.match(suspect.line.text))
    if not has_failed:
        return
    yield from (suspect for suspect in reversed(unknown) if suspect.line.is_verdict)
    yield from (suspect for suspect in _from_failed_target(suspects) if suspect.weight is Weight.HINT)
    yield from unknown
    yield from reversed(verdicts)
    yield from suspects


def _last_words(lines: list[Line], echoes: list[Suspect]) -> Suspect | None:
    """A tool that no reader knows has most likely said why it failed just before it gave up."""
    echoed = {echo.line for echo in echoes}
    verdict = next((at for at, line in enumerate(lines) if line.is_verdict), len(lines))
    is_quoted = verdict < len(lines) and lines[verdict].text.endswith("output:")
    # EasyBuild 4 has the output below its message. Where that is cut short, these are not the last words.
    output = list(takewhile(lambda line: not line.is_verdict, lines[verdict + 1 :])) if is_quoted else lines[:verdict]
    stop = next((at for at, line in enumerate(output) if line in echoed and not line.text.startswith("FAILED: ")), None)
    if stop is None and is_quoted and 250 < sum(len(line.text) + 1 for line in (lines[verdict], *output)) < 310:
        return None
    for line in output[:stop][-_LAST_WORDS:]:
        if complains(line.text) and not (line in echoed or is_harmless(line.text) or line.text.startswith("== ")):
            return Suspect(line, None, _UNKNOWN)
    return None


def _from_failed_target(suspects: list[Suspect]) -> list[Suspect]:
    for at, suspect in enumerate(suspects):
        if suspect.line.text.startswith(_FAILED_TARGET):
            return suspects[at:] + suspects[:at]
    return suspects


def _step_named(suspects: list[Suspect]) -> Step | None:
    """The step, where EasyBuild's last words name it."""
    for suspect in reversed(suspects):
        if not suspect.line.is_verdict:
            continue
        if suspect.line.text.startswith("Sanity check failed"):
            return Step.SANITYCHECK
        named = _STEP.search(suspect.line.text)
        if named and named[1] in list(Step):
            return Step(named[1])
        if suspect.explanation.step:
            return suspect.explanation.step
    return None
