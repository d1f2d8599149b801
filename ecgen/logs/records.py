"""Where the text below the heading of a failure ends, and the error in it."""

from __future__ import annotations

import re

from ecgen.logs.pages import Page
from ecgen.logs.trace import NO_TRACE, Trace
from ecgen.logs.tracebacks import read_trace

MAX_RECORD = 1 << 16
NEXT_RECORD = re.compile(
    r"\n(?!  File |    (?:return|self|raise|\^)) *(?! )"
    r"(?:_+ (?!_)|== |=====|!!!!|- generated xml|Ran \d+ test|(?:SUB)?FAILED[ (\[]|FAIL[: ]|ERROR(?: \[\S+)?: test"
    r"|ERROR \S+\.py|Running \S+ (?:\d+/\d+ )?\.\.\.|Executing \[|FINISHED |PRINTING |Got exit code|Test report by"
    r"|(?=[a-z])(?:[\w/.-]+(?:\.py::| (?:\d+/\d+ )?(?:failed!|\(\d))|test\w+ \(\w+\.)|WARNING: \d|The following tests)"
)
# Each also ends the record above, so that no text is read twice.
_HEADING = re.compile(r"(?:_+ (?!_)|FAIL[: ]|ERROR(?: \[\S+)?: test).*\n")


def trace_between(page: Page, start: int, end: int, takes_last: bool = False) -> Trace:
    return read_trace(page.text[start:end], lambda place: page.number(start + place), takes_last)


def trace_of_record(page: Page, start: int, end_of_heading: int) -> Trace:
    """Read from `start` up to the next heading or verdict."""
    limit = min(len(page.text), end_of_heading + MAX_RECORD)
    following = NEXT_RECORD.search(page.text, end_of_heading - 1, limit)
    end = following.start() + 1 if following else limit
    return trace_between(page, start, end) if end > start else NO_TRACE


def traces_below_headings(page: Page, line_starts: list[int]) -> dict[int, Trace]:
    """By the end of their heading."""
    ends = [heading.end() for start in line_starts if (heading := _HEADING.match(page.text, start))]
    traces = {end: trace_of_record(page, end, end) for end in ends}
    return {end: trace for end, trace in traces.items() if trace is not NO_TRACE}  # a copy of that would be another
