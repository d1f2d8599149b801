"""Streams the lines of a log of any size, compressed or not, in bounded memory.

Nearly all of a big log is tests that pass. So only its two ends are read line by line. In between, a few searches
over whole chunks pick the lines that a reader could care for.
"""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

CHUNK_BYTES = 1 << 19
_LINE_STARTS = re.compile(
    rb"\n(?:OK|== |===(?!=* (?:test session|short test))|__|_ |Running [a-z]|PRINT|##\[|FINISHED|Retry"
    rb"|Command|Miss|Found|WARN|Failed|Could|Test re(?!sults)|[*+] |\(partial|ninja: "
    rb"|RuntimeError|AssertionError|ImportError|OSError|ModuleNotFound|run_test\.py|\x1b)"
)
# One search for each word is faster than one for all. The lookaheads pass over what follows every failure.
_ANYWHERE = [
    re.compile(word + rb".*")
    for word in (
        rb"FAIL(?!URE=)",
        rb"ERROR",
        rb" fail(?!ures !)(?P<crash>ed! Received signal)?",
        rb" succe",
        rb"atal (?P<crash>Python)?",
        rb"\(SIG(?P<crash>)",
        rb"Command took >",
    )
]
_LOOK_BACK = 4096
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


class Chunk(NamedTuple):
    data: bytes  # whole lines
    is_first: bool
    is_near_end: bool
    is_last: bool


class Text:
    """The bytes of a log as UTF-8."""

    def __init__(self, stream: IO[bytes]) -> None:
        buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
        start = buffered.peek(8)
        self._stream = next(
            (opener(buffered) for magic, opener in _COMPRESSED.items() if start.startswith(magic)), buffered
        )
        self.is_truncated = False
        self._decoder: codecs.IncrementalDecoder | None = None
        head = self._read()
        if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
            self._decoder = codecs.getincrementaldecoder("utf-16")("replace")
        elif head[:200].count(0) * 3 > len(head[:200]) and (0 in head[:200:2]) != (0 in head[1:200:2]):
            self._decoder = codecs.getincrementaldecoder("utf-16-le" if head[0] else "utf-16-be")("replace")
        self.head = self._recoded(head).removeprefix(codecs.BOM_UTF8)

    def _read(self) -> bytes:
        pieces, size = [], 0
        try:
            while size < CHUNK_BYTES and not self.is_truncated and (piece := self._stream.read1(CHUNK_BYTES - size)):
                pieces.append(piece)
                size += len(piece)
        except EOFError:
            self.is_truncated = True  # what there is of a compressed log still tells something
        return b"".join(pieces)

    def _recoded(self, data: bytes) -> bytes:
        return self._decoder.decode(data).encode() if self._decoder else data

    def blocks(self) -> Iterator[bytes]:
        yield self.head
        while data := self._read():
            yield self._recoded(data)

    def chunks(self) -> Iterator[Chunk]:
        ahead: deque[bytes] = deque()
        is_first = True
        for data in self._whole_lines():
            ahead.append(data)
            if len(ahead) > 3:
                yield Chunk(ahead.popleft(), is_first, False, False)
                is_first = False
        while ahead:
            yield Chunk(ahead.popleft(), is_first, True, not ahead)
            is_first = False

    def _whole_lines(self) -> Iterator[bytes]:
        whole = rest = b""
        for block in self.blocks():
            if whole:
                yield whole
            data = rest + block
            end = data.rfind(b"\n") + 1
            if not end and len(data) > CHUNK_BYTES:  # one enormous line, which may be many in disguise
                data = data.replace(b"\\n", b"\n").replace(b"\r", b"\n")
                end = data.rfind(b"\n") + 1 or data.rfind(b" ") + 1 or len(data)
            whole, rest = data[:end], data[end:]
        if whole or rest:  # a last line without a newline stays with those that it may continue
            yield whole + rest


def decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")


def skim(data: bytes, wants_next: Callable[[], bool]) -> Iterator[bytes]:
    """The lines that may matter, and those after them for as long as `wants_next` says so."""
    size = len(data)
    done = 0  # the start of the first line not yet given
    for start in (*sorted(_line_starts(data)), size):
        while done <= start and done < size:
            if done < start and not wants_next():
                done = start
                continue
            end = data.find(b"\n", done) + 1 or size
            yield data[done:end]
            done = end


def _line_starts(data: bytes) -> set[int]:
    rfind = data.rfind
    starts = set(map(re.Match.start, _LINE_STARTS.finditer(b"\n" + data)))
    for word in _ANYWHERE:
        for found in word.finditer(data):
            start = rfind(b"\n", 0, found.start()) + 1
            starts.add(start)
            if found.lastgroup == "crash":  # which test died is told by the lines above
                above = max(rfind(sign, max(0, start - _LOOK_BACK), start) for sign in (b") ... ", b".py::"))
                starts.add(rfind(b"\n", 0, max(above, 0)) + 1)
    return starts
