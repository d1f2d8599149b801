"""Cuts a text into pages, which hold whole lines as they were printed and know their numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ecgen.logs.model import Line
from ecgen.logs.paste import as_printed, undress_all
from ecgen.logs.text import BLOCK_BYTES, Text
from ecgen.logs.trace import Trace

MAX_LINE = 2000  # characters that are kept of a line
_SMALL = 2  # blocks of a text that is read line by line
_END = 1 << 15  # so much of each end of a big text is read line by line
_BEFORE_A_TRACEBACK = ("\n___", "\n=====", "\nPRINTING ", "\nExecuting ", "\n== ", "\nTraceback ")


class Page:
    """A piece of a text. A place in it is an index into `text`."""

    def __init__(self, text: str, offsets: Sequence[int], height: int | None = None) -> None:
        """`offsets` say how far below the first each line stands in the file. A page without `height` is skimmed."""
        self.text = text
        self.is_skimmed = height is None
        self.is_first = self.is_last = False
        self.first_number = 0  # known once the pages before have been read, so that newlines are counted only once
        self.traces: dict[int, Trace] = {}  # that were read before that, by where they start
        self._offsets = offsets
        self._height = height
        self._place = self._index = 0  # where the last count stopped

    def number(self, place: int) -> int:
        """The number that the line at this place has in the file."""
        if place >= self._place:
            self._index += self.text.count("\n", self._place, place)
        else:
            self._index -= self.text.count("\n", place, self._place)
        self._place = place
        return self.first_number + self._offsets[self._index]

    def next_number(self) -> int:
        """That of the first line of the next page."""
        if self._height is None:
            return self.number(len(self.text))
        return self.first_number + self._height

    def trace_at(self, place: int) -> Trace | None:
        """If it has been read ahead."""
        trace = self.traces.get(place)
        if trace is None or trace.line is None:
            return trace
        return trace._replace(line=self.first_number + trace.line)

    def lines(self, start: int, end: int) -> Iterator[Line]:
        if start >= end:
            return
        for text in self.text[start:end].removesuffix("\n").split("\n"):
            yield Line(self.number(start), text[:MAX_LINE].rstrip())
            start += len(text) + 1


def pages(text: Text) -> Iterator[Page]:
    """A small text is one page. Of a big one, all pages but the first and the last are to be skimmed."""
    pieces = _pieces(text.blocks())
    ahead = list(islice(pieces, _SMALL + 1))
    if len(ahead) <= _SMALL and all(piece.endswith("\n") for piece in ahead[:-1]):
        yield _whole_page("".join(ahead), is_first=True, is_last=True)
        return
    for piece, is_first, is_last in _with_short_ends(chain(ahead, pieces)):
        yield _whole_page(piece, is_first, is_last) if is_first or is_last else _skimmed_page(piece)


def _whole_page(text: str, is_first: bool, is_last: bool) -> Page:
    lines = as_printed(text)
    offsets = [line.number for line in lines] or [0]
    page = Page("".join(line.text + "\n" for line in lines), [*offsets, offsets[-1]], height=text.count("\n"))
    page.is_first, page.is_last = is_first, is_last
    return page


def _skimmed_page(text: str) -> Page:
    if "\n" in text:
        return Page(undress_all(text), range(len(text) + 1))
    plain = text.replace("\\n", "\n").replace("\r", "\n")  # one enormous line may be many in disguise
    return Page(undress_all(plain), [0] * (plain.count("\n") + 1))


def _pieces(blocks: Iterator[str]) -> Iterator[str]:
    whole = rest = ""
    for block in blocks:
        if whole:
            yield whole
        text = rest + block
        end = _cut(text, len(text)) if "\n" in text or len(text) > BLOCK_BYTES else 0
        whole, rest = text[:end], text[end:]
    yield whole + rest


def _with_short_ends(pieces: Iterator[str]) -> Iterator[tuple[str, bool, bool]]:
    """Each piece, and whether it is the first and the last."""
    held = next(pieces)
    end = _cut(held, min(_END, len(held)))
    yield held[:end], True, False
    held = held[end:]
    for piece in pieces:
        if held:
            yield held, False, False
        held = piece
    end = _cut(held, len(held) - _END) if len(held) > _END else 0
    if end:
        yield held[:end], False, False
    yield held[end:], False, True


def _cut(text: str, limit: int) -> int:
    """The last place up to `limit` that splits no traceback, or failing that no line, or no word."""
    for sign in _BEFORE_A_TRACEBACK:
        found = text.rfind(sign, max(0, limit - _END), limit)
        if found >= 0:
            return found + 1
    for sign in ("\n", "\\n", "\r", " "):
        found = text.rfind(sign, 0, limit)
        if found >= 0:
            return found + len(sign)
    return limit
