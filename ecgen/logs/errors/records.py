"""Takes EasyBuild's wrapping off a build's output, and leaves out what the build is known to have survived."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ecgen.logs.errors.lines import bare

_RECORD = re.compile(r"== \d{4}-\d\d-\d\d [\d:,]{8,12} \S{1,80} (?P<level>[A-Z]{4,10}) ?")
_VERDICT = re.compile(
    r"(?:== )?(?:ERROR:? )?(?:"
    r"EasyBuild (?:crashed with|encountered) an (?:error|exception)(?: \(at [^)]{1,300}\))? ?:"
    r"|FAILED: Installation ended unsuccessfully(?: \(build directory: [^)]{1,400}\))?:?"
    r"|(?:Build|Installation) of \S{1,400} failed(?: \(err)?: ?['\"]?"
    r"|build failed \(first \d{1,4} chars\):"
    r") ?"
)
_TRAILER = re.compile(r" ?\((?:at \S{1,300} in \w{1,80}|took [\w <]{1,40})\)$")
_PASSED = re.compile(r"INFO (?:Starting \w{1,30} step|Running method \w)|^\s{0,9}-- Build files have been written to")
_REPEATED = re.compile(r"parse_log_for_error|Found \d{1,9} (?:potential )?errors? in ")
_COMMAND = re.compile(r"INFO (?:running cmd|Running (?:interactive )?(?:shell )?command)")
_HEADING = re.compile(
    r"CMake Error\b|Lmod has detected the following error|\w{0,40}Error:$|Error compiling Cython"
    r"|The following tests FAILED:"
)
_BATCH_SYSTEMS = ("slurmstepd", "srun:", "=>> PBS")  # they write into the midst of any output
_MOST_JOINED = 12


class Line(NamedTuple):
    """A line of output that may be the error."""

    number: int  # from 0
    text: str
    is_verdict: bool  # EasyBuild gives it as the reason for stopping


def lines_to_judge(lines: Sequence[str], has_failed: bool) -> list[Line]:
    start = _last(_PASSED, lines)
    last_command = _last(_COMMAND, lines)
    last_error = _last(_VERDICT, lines) if has_failed else len(lines)
    found: list[Line] = []
    is_muted = False
    for index in _outside_cmake_warnings(lines, start):
        text = bare(lines[index])
        record = _RECORD.match(text)
        if record:
            text = text[record.end() :]
            is_caught = record["level"] == "ERROR" and index < min(last_command, last_error)
            if not _REPEATED.match(text):
                is_muted = is_caught or _is_chatter(record["level"], text)
            if record["level"] != "ERROR" and not _VERDICT.match(text):
                continue
        elif _VERDICT.match(text) or text.startswith(_BATCH_SYSTEMS):
            is_muted = False
        if not is_muted:
            found += _unwrapped(index, text)
    return list(_joined(found))


def _outside_cmake_warnings(lines: Sequence[str], start: int) -> Iterator[int]:
    """The text of such a warning is indented below its heading, and often reads as an error."""
    is_warning = False
    for index in range(start, len(lines)):
        line = lines[index].rstrip()
        if line and not line.startswith("  "):
            is_warning = line.startswith(("CMake Warning", "CMake Deprecation Warning"))
        if not is_warning:
            yield index


def _is_chatter(level: str, text: str) -> bool:
    """Whether a record, with the lines under it, is the output of a command that succeeded or a debugging aid."""
    if "exited with exit code" in text:
        return "exit code 0 " in text
    return level == "DEBUG" or "ommand completed successfully" in text


def _last(pattern: re.Pattern[str], lines: Sequence[str]) -> int:
    return next((index for index in reversed(range(len(lines))) if pattern.search(lines[index][:600])), 0)


def _unwrapped(index: int, text: str) -> list[Line]:
    """EasyBuild's last words quote its message, with the line breaks spelt out."""
    is_verdict = False
    while prefix := _VERDICT.match(text):
        text, is_verdict = text[prefix.end() :], True
    text = _TRAILER.sub("", text)
    if not is_verdict:
        return [Line(index, text, False)]
    if "Nothing found to replace" in text:  # its line breaks are part of a pattern
        return [Line(index, text, True)]
    first, *rest = text.split("\\n")
    return [Line(index, first, True), *(Line(index, bare(piece), False) for piece in rest)]


def _joined(lines: list[Line]) -> Iterator[Line]:
    """Completes each line that says nothing without those after it."""
    is_verdict = False
    for at, line in enumerate(lines):
        is_verdict = is_verdict or line.is_verdict
        if not line.text:
            continue
        text = line.text
        if _goes_on(text, is_verdict):
            text = " ".join([text, *_continuation(lines[at + 1 : at + 1 + _MOST_JOINED])])
        yield Line(line.number, bare(text), is_verdict)
        is_verdict = False


def _goes_on(text: str, is_verdict: bool) -> bool:
    if _HEADING.match(text):
        return True
    is_own = is_verdict or text.startswith("ERROR: ")
    return is_own and text.endswith((":", ",")) and not text.endswith(("output:", "(most recent call last):"))


def _continuation(lines: list[Line]) -> Iterator[str]:
    ends = (
        "Call Stack",
        "Callstack",
        "-- ",
        "==",
        "CMake Error",
        "CMake Warning",
        "Traceback",
        "While processing",
        "```",
    )
    blanks = 0
    for line in lines:
        blanks = 0 if line.text else blanks + 1
        if line.is_verdict or line.text.startswith(ends) or blanks == 2:
            return
        if line.text:
            yield line.text
