"""Keeps the lines of one build among which its error is to be found."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from ecgen.logs.model import Line
from ecgen.logs.pages import Page

MAX_ERRORS = 300  # of each kind, from each end of a long output
_MAX_TOLD = 3000
_ABOVE, _BELOW = 2, 3
_SEARCHED_FOR_ALL = 1 << 20  # characters at the start of an output
_TAIL = 1 << 18
_MAX_TAIL_PIECES = 20  # each may hold on to a page
# Each begins with plain letters, for which the regex engine has a fast search.
# Only the first kind is searched for in all of a long output. Hardly any tool fails without one of them.
_SURE = [
    re.compile(regex)
    for regex in (
        r"rror(?<![\w=/-]error)(?:s? ?[:#]| [\d(]| at | in | while |\n)",
        r"FAILED\b",
        r"undefined (?:reference|symbol)",
        r"\*\*\* ",
    )
]
_LIKELY = [
    re.compile(regex)
    for regex in (
        *(r"ERROR\b", r"Exception[:\n]", r"Traceback \(", r"K(?:illed|ILL\b)", r"No s(?:pace|uch)", r"atal\b"),
        r"an(?<=[Cc]an)(?:not|'t) ",
        r"ould(?: not|n't) ",
        r"ail(?<=\b[Ff]ail)(?:ed|ure)\b",
        r"not (?:found|permitted|supported)",
        r"Hunk #",
        r"nable to ",
        *("denied", "quota exceeded", "Too many open", "ut of memory", "memory exhausted", "Read-only file"),
        *("list too long", "Stale file", "Segmentation fault", "Illegal instruction", "Bus error", "core dumped"),
        *("timed out", "Connection re"),
    )
]


class Output:
    """All lines of the pages that are read whole, and those that look like an error of the pages that are skimmed."""

    def __init__(self) -> None:
        self._whole: list[Line] = []
        self._told: list[Line] = []
        self._sure: list[list[Line]] = []  # each with the lines around it
        self._likely: list[list[Line]] = []
        self._tail: deque[tuple[Page, int, int]] = deque()  # searched only if it stays the tail
        self._tail_size = self._size = 0

    @property
    def is_thinned(self) -> bool:
        return len(self._sure) >= MAX_ERRORS

    def add(self, page: Page, start: int, end: int, is_of_suites: bool) -> None:
        """The errors of suites are read with their failures, which spares a search of all their output."""
        if not page.is_skimmed:
            self._whole += page.lines(start, end)
            return
        is_early = self._size < _SEARCHED_FOR_ALL
        self._size += end - start
        for found, words, is_wanted in (
            (self._sure, _SURE, is_early or not is_of_suites),
            (self._likely, _LIKELY, is_early),
        ):
            if is_wanted and len(found) < MAX_ERRORS:
                places = _places(page, start, end, words)[: MAX_ERRORS - len(found)]
                found += (_around(page, place, start, end) for place in places)
        self._tail.append((page, start, end))
        self._tail_size += end - start
        while len(self._tail) > _MAX_TAIL_PIECES or self._tail_size - self._oldest_size() > _TAIL:
            self._tail_size -= self._oldest_size()
            self._tail.popleft()

    def _oldest_size(self) -> int:
        _, start, end = self._tail[0]
        return end - start

    def tell(self, lines: Iterator[Line]) -> None:
        """Keep these lines of a skimmed page, whatever they look like."""
        self._told += islice(lines, max(0, _MAX_TOLD - len(self._told)))

    def drop_from(self, number: int) -> None:
        """What was printed from that line on has succeeded."""
        for lines in (self._whole, self._told):
            while lines and lines[-1].number >= number:
                lines.pop()
        for found in (self._sure, self._likely):
            while found and found[-1][-1].number >= number:
                found.pop()
        self._tail.clear()
        self._tail_size = self._size = 0

    def settle(self) -> None:
        """Search the tail, and let go of its pages."""
        for words in (_SURE, _LIKELY):
            last = [
                (page, place, start, end)
                for page, start, end in self._tail
                for place in _places(page, start, end, words)
            ]
            for page, place, start, end in last[-MAX_ERRORS:]:
                self._whole += _around(page, place, start, end)
        self._whole.sort(key=_number)
        self._tail.clear()
        self._tail_size = 0

    def lines(self) -> list[Line]:
        self.settle()
        return sorted(dict.fromkeys(chain(self._whole, self._told, *self._sure, *self._likely)), key=_number)


def _number(line: Line) -> int:
    return line.number


def _places(page: Page, start: int, end: int, words: list[re.Pattern[str]]) -> list[int]:
    """The starts of the lines that have one of the words."""
    text = page.text
    starts = set()
    for word in words:
        place = start
        while found := word.search(text, place, end):
            starts.add(max(start, text.rfind("\n", start, found.start()) + 1))
            place = text.find("\n", found.start(), end) + 1 or end
    return sorted(starts)


def _around(page: Page, place: int, start: int, end: int) -> list[Line]:
    first = last = place
    for _ in range(_ABOVE):
        first = max(start, page.text.rfind("\n", start, max(start, first - 1)) + 1)
    for _ in range(1 + _BELOW):
        last = page.text.find("\n", last, end) + 1 or end
    return list(page.lines(first, last))
