"""Picks the lines of a big log that a reader could care for.

Nearly all of such a log is tests that pass, and failures that are told again. A few searches over a whole page find
the rest. Tracebacks are not among it: the reader of a failure's heading takes the text below.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

# The announcement of a suite takes the line along that only repeats it.
_ANNOUNCED = r"Running (?!all|parallel|test batch)[a-z].*(?:(?:\n[A-Z_]+ is .*)?\nExecuting \[(?!.{0,300}'serial'))?"
_OF_SUITES = rf"== |{_ANNOUNCED}|PRINT|##\[|FINISHED|Failed|Could|Miss|Found|WARN|[*+] |\(partial|Test re(?!sults)"
_OF_CASES = r"OK|===(?!=* (?:test session|short test))|__|_ [A-Zt]|Retry|Executing \[|ninja: |max_failed|run_test\.py: "
# One search for each word is faster than one for all, and more so if it begins with a rare letter.
# A match with a group is about a test that only the lines above it name.
_SEARCHES = [
    re.compile(regex)
    for regex in (
        rf"\n(?=[^a-z ]|ninja|max_|run_)(?:{_OF_SUITES}|{_OF_CASES})",
        r"F(?:AIL(?!URE=)(?:(?<=[^=]\nFAIL)(?!:| CONS|ED CONS)())?|atal Python()).*",
        r"ERROR(?:(?<=\nERROR)(?=\n| \[)())?.*",
        r"fail(?<= fail)(?!ures !|ed consistently,)(?:ed! Received signal())?.*",
        r"ucce(?<= succe)(?<!Unexpected succe).*",
        r"G(?<=\(SIG)().*",
        r">(?<=Command took >)().*",
    )
]
_SEARCHES_FOR_SUITES = [re.compile(rf"\n(?:{_OF_SUITES})"), re.compile(r"!(?<= failed!).*")]
# pytest's list of all that it will run, and further attempts at a test. Each is passed over up to its end.
_REPETITION = re.compile(
    r"R(?:unning \d+ items in this shard(?P<list>)|ERUNS =(?P<reruns>)"
    r"|etrying single test(?:(?<=\)\nRetrying single test)(?P<crash>)|(?P<retry>)))"
)
_RETRY_END = r"Test (?:failed cons|succe)|FAILED CONS|FINISHED|== "
_REPETITION_ENDS = {
    "reruns": re.compile(r"\n(?:=+ FAILURES =+|(?===|FINISHED|FAILED ))"),
    "crash": re.compile(rf"\n(?={_RETRY_END})"),
    "retry": re.compile(rf"\n(?={_RETRY_END}|Got exit code -)"),
}
_BUILD_DIRECTORY = re.compile(r"PyTorch/[0-9.]+/")
_LOOK_BACK = 16_384


class Wanted(NamedTuple):
    """What the readers still have use for, beyond the lines about builds and suites."""

    cases: bool
    path: bool  # that names the easyconfig


def skim(text: str, starts: list[int], wants_next: Callable[[], bool]) -> Iterator[tuple[int, int]]:
    """Where each of those lines starts and ends, and the lines after it for as long as `wants_next` says so."""
    size = len(text)
    done = 0  # the start of the first line not yet given
    for start in (*starts, size):
        while done <= start and done < size:
            if done < start and not wants_next():
                done = start
                continue
            end = text.find("\n", done) + 1 or size
            yield done, end
            done = end


def line_starts(text: str, wanted: Wanted) -> list[int]:
    """Of the lines that may matter, in order."""
    starts = {0, _test_above(text, 0, len(text))}  # the next page may tell what became of that test
    by_start, *by_word = _SEARCHES if wanted.cases else _SEARCHES_FOR_SUITES
    parts = list(_without_repetitions(text))
    starts.update(found.start() + 1 for found in _matches(by_start, text, parts))
    for word in by_word:
        searched = 0
        for found in _matches(word, text, parts):
            starts.add(text.rfind("\n", 0, found.start()) + 1)
            if found.lastindex:
                starts.add(_test_above(text, searched, found.start()))
                searched = found.start()
    if wanted.path and (path := next(_matches(_BUILD_DIRECTORY, text, parts), None)):
        starts.add(text.rfind("\n", 0, path.start()) + 1)
    return sorted(starts)


def _matches(regex: re.Pattern[str], text: str, parts: list[tuple[int, int]]) -> Iterator[re.Match[str]]:
    return chain.from_iterable(regex.finditer(text, begin, end) for begin, end in parts)


def _without_repetitions(text: str) -> Iterator[tuple[int, int]]:
    begin = place = 0
    while found := _REPETITION.search(text, place):
        place = found.end()
        if found.lastgroup == "list":
            end = text.find("\n", place)
            if end < place + _LOOK_BACK:
                continue  # too short to be worth it
        elif last := _REPETITION_ENDS[found.lastgroup or ""].search(text, place):
            end = last.end() - 1
        else:
            break
        yield begin, max(begin, text.rfind("\n", 0, found.start()))
        begin = place = end
    yield begin, len(text)


def _test_above(text: str, earliest: int, place: int) -> int:
    """The start of the last line before `place` that names a test."""
    earliest = max(earliest, place - _LOOK_BACK)
    by_pytest = text.rfind(".py::", earliest, place)
    found = max(by_pytest, text.rfind(") ... ", max(earliest, by_pytest), place))
    return text.rfind("\n", 0, found if found >= 0 else min(place, len(text) - 1)) + 1
