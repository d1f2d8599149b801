"""Keeps what a command printed in bounded memory: its start, its end, and the errors between them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ecgen.logs.model import Line
from ecgen.logs.text import Page, Piece, find_all
from ecgen.text import cut_middle

END = 1 << 18  # characters that are kept whole at the start, and as many at the end
MAX_ERRORS = 300
_ABOVE, _BELOW = 15, 30  # lines around an error
_HALF_A_LINE = 1000
# Hardly any tool fails without one of these. A search for each is many times faster than one for all.
_ERRORS = [
    re.compile(regex)
    for regex in (
        r"rror(?<![\w=/-]error)(?:s? ?[:#\[]| [\d(]| at | in | while |\n)",
        r"E(?:RROR\b|D\b(?<=FAILED))",
        r"\*\*\* ",
        r"`(?:(?<=reference to `)|(?<=definition of `))",
    )
]


class Output:
    """The lines that it gives depend only on the text, and not on the portions in which that was added."""

    def __init__(self) -> None:
        self.errors_left = MAX_ERRORS
        self._kept: list[Line] = []
        self._pieces: list[Piece] = []  # the end of the text so far
        self._size = 0  # of those
        self._searched = self._taken = END  # places in them, up to which that has been done

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self._pieces.append(piece)
            self._size += len(piece.text)
        if self._size > 6 * END:
            self._thin_out()

    def lines(self) -> list[Line]:
        if self._kept or self._size > 2 * END:
            self._thin_out()
        page = Page(self._pieces)
        start = max(self._taken, self._searched) if self._kept else 0
        return list(map(_shortened, self._kept + page.lines(start, len(page.text))))

    def _thin_out(self) -> None:
        page = Page(self._pieces)
        if not self._kept:
            self._searched = self._taken = page.line_end(END)
            self._kept = page.lines(0, self._taken)
        tail = max(self._searched, page.line_start(max(0, len(page.text) - END)))
        for place in self._find_errors(page, tail):
            end = page.line_end(place, _BELOW)
            self._kept += map(_shortened, page.lines(max(self._taken, page.line_start(place, _ABOVE)), end))
            self._taken = end
        dropped = page.line_start(tail, _ABOVE)
        self._pieces, self._size = list(page.pieces(dropped, len(page.text))), len(page.text) - dropped
        self._searched, self._taken = tail - dropped, max(0, self._taken - dropped)

    def _find_errors(self, page: Page, end: int) -> list[int]:
        if not self.errors_left:
            return []
        matches = (match for regex in _ERRORS for match in find_all(regex, page.text, self._searched, end))
        places = sorted({page.line_start(match.start()) for match in matches})[: self.errors_left]
        self.errors_left -= len(places)
        return places


def _shortened(line: Line) -> Line:
    """Cut the middle out of a very long line. With `make -j`, an error may stand at the end of another command."""
    return Line(line.number, cut_middle(line.text, _HALF_A_LINE))
