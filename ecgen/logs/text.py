"""Text of any size in bounded memory: a file's blocks, the page that is being read, and what is kept of an output."""

from __future__ import annotations

import gzip
import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import webencodings
from xopen import xopen

from ecgen.errors import EcgenError
from ecgen.logs.model import Line
from ecgen.text import cut_middle

BLOCK_BYTES = 1 << 19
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


class _Nameless(io.RawIOBase):
    """Makes xopen go by the content. Browsers unpack a download and leave `.gz` in its name."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.readinto(buffer)  # type: ignore[attr-defined, no-any-return]


class Text:
    """The text of a file, in blocks."""

    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self.path = path
        self.is_truncated = False
        decoded, _ = webencodings.iter_decode(self._unpacked(stream), "utf-8")
        self._blocks: Iterator[str] = filter(None, map(_without_nuls, decoded))
        self.head = next(self._blocks, "")

    def _unpacked(self, stream: IO[bytes]) -> Iterator[bytes]:
        pieces: list[bytes] = []
        size = 0
        try:
            unpacked = _opened(stream)
            while piece := unpacked.read1(BLOCK_BYTES):
                pieces.append(piece)
                size += len(piece)
                if size >= BLOCK_BYTES:
                    yield b"".join(pieces)
                    pieces, size = [], 0
        except EOFError:
            self.is_truncated = True  # what there is of a compressed log still tells something
        except Exception as error:  # each unpacker has an error of its own
            raise EcgenError(f"cannot be unpacked: {error}", self.path) from error
        yield b"".join(pieces)

    def blocks(self) -> Iterator[str]:
        yield self.head
        yield from self._blocks


def _opened(stream: IO[bytes]) -> io.BufferedIOBase:
    nameless = io.BufferedReader(_Nameless(stream))
    if nameless.peek(2).startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=nameless)  # xopen's own loses the last 512 KB of a file that is cut off
    return cast(io.BufferedIOBase, xopen(nameless, "rb", threads=0))  # no thread and no process


def _without_nuls(block: str) -> str:
    """They are holes that a network file system left, or the other half of UTF-16 without a BOM."""
    return block.replace("\0", "") if "\0" in block else block  # the test is ten times as fast


def find_all(regex: re.Pattern[str], text: str, start: int, end: int) -> Iterable[re.Match[str]]:
    """Search for a regex that begins with a plain character, from the first of those, which is found far faster."""
    initial = regex.pattern[:2].replace("\\n", "\n").removeprefix("\\")[0]
    start = text.find(initial, start, end)
    return regex.finditer(text, start, end) if start >= 0 else ()


class Piece(NamedTuple):
    """Whole lines that stand together in a file."""

    number: int  # of the first
    text: str


class Page:
    """Some pieces as one text, in which every line knows its number in the file. A place is an index into `text`."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.text = ""
        self._starts: list[int] = []
        self._numbers: list[int] = []
        self._counted = -1, 0, 0  # the piece, place and number at which the last count stopped
        self.extend(pieces)

    def extend(self, pieces: Iterable[Piece]) -> None:
        texts, size = [self.text], len(self.text)
        for number, text in pieces:
            self._starts.append(size)
            self._numbers.append(number)
            texts.append(text)
            size += len(text)
        self.text = "".join(texts)

    def number(self, place: int) -> int:
        """Give the number that the line at this place has in the file."""
        index, counted, number = self._counted
        if index != (piece := bisect_right(self._starts, place) - 1):
            counted, number = self._starts[piece], self._numbers[piece]
        if place >= counted:
            number += self.text.count("\n", counted, place)
        else:
            number -= self.text.count("\n", place, counted)
        self._counted = piece, place, number
        return number

    def line_start(self, place: int, lines_above: int = 0) -> int:
        for _ in range(lines_above):
            place = max(0, self.text.rfind("\n", 0, place))
        return self.text.rfind("\n", 0, place) + 1

    def line_end(self, place: int, lines_below: int = 0) -> int:
        """Give the place after the line break."""
        for _ in range(1 + lines_below):
            place = self.text.find("\n", place) + 1 or len(self.text)
        return place

    def pieces(self, start: int, end: int) -> Iterator[Piece]:
        while start < end:
            following = bisect_right(self._starts, start)
            stop = min(end, self._starts[following]) if following < len(self._starts) else end
            yield Piece(self.number(start), self.text[start:stop])
            start = stop

    def lines(self, start: int, end: int) -> list[Line]:
        return [
            Line(number, text.rstrip())
            for piece in self.pieces(start, end)
            for number, text in enumerate(piece.text.removesuffix("\n").split("\n"), piece.number)
        ]


class Output:
    """The start and the end of what a command printed, and the errors between, in whatever portions it is added."""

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
