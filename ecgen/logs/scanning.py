"""Streams the lines of a log of any size, compressed or not, in bounded memory.

Nearly all of a big log is tests that pass. So only its two ends are read line by line. In between, a few searches
over whole chunks pick the lines that a reader could care for.
"""

from __future__ import annotations

import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import webencodings
from xopen import xopen

from ecgen.errors import EcgenError

CHUNK_BYTES = 1 << 19
_LINE_STARTS = re.compile(
    r"\n(?:OK|== |===(?!=* (?:test session|short test))|__|_ |Running [a-z]|PRINT|##\[|FINISHED|Retry"
    r"|Command|Miss|Found|WARN|Failed|Could|Test re(?!sults)|[*+] |\(partial|ninja: "
    r"|RuntimeError|AssertionError|ImportError|OSError|ModuleNotFound|run_test\.py|\x1b)"
)
# One search for each word is faster than one for all. The lookaheads pass over what follows every failure.
_ANYWHERE = [
    re.compile(word + r".*")
    for word in (
        r"FAIL(?!URE=)",
        r"ERROR",
        r" fail(?!ures !)(?P<crash>ed! Received signal)?",
        r" succe",
        r"atal (?P<crash>Python)?",
        r"\(SIG(?P<crash>)",
        r"Command took >",
    )
]
_LOOK_BACK = 4096


class Chunk(NamedTuple):
    """Whole lines, and where in the text they stand."""

    data: str
    is_first: bool
    is_near_end: bool
    is_last: bool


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
        # NULs are holes that a network file system left, or the other half of UTF-16 without a BOM.
        self._blocks: Iterator[str] = filter(None, (block.replace("\0", "") for block in decoded))
        self.head = next(self._blocks, "")

    def _unpacked(self, stream: IO[bytes]) -> Iterator[bytes]:
        unpacked = xopen(io.BufferedReader(_Nameless(stream)), "rb", threads=0)  # no thread and no process
        block = bytearray()
        try:
            while piece := unpacked.read1(CHUNK_BYTES):  # type: ignore[attr-defined]
                block += piece
                if len(block) >= CHUNK_BYTES:
                    yield bytes(block)
                    block.clear()
        except EOFError:
            self.is_truncated = True  # what there is of a compressed log still tells something
        except Exception as error:  # each unpacker has an error of its own
            raise EcgenError(f"cannot be unpacked: {error}", self.path) from error
        yield bytes(block)

    def blocks(self) -> Iterator[str]:
        yield self.head
        yield from self._blocks

    def chunks(self) -> Iterator[Chunk]:
        ahead: deque[str] = deque()
        is_first = True
        for data in self._whole_lines():
            ahead.append(data)
            if len(ahead) > 3:
                yield Chunk(ahead.popleft(), is_first, False, False)
                is_first = False
        while ahead:
            yield Chunk(ahead.popleft(), is_first, True, not ahead)
            is_first = False

    def _whole_lines(self) -> Iterator[str]:
        whole = rest = ""
        for block in self.blocks():
            if whole:
                yield whole
            data = rest + block
            end = data.rfind("\n") + 1
            if not end and len(data) > CHUNK_BYTES:  # one enormous line, which may be many in disguise
                data = data.replace("\\n", "\n").replace("\r", "\n")
                end = data.rfind("\n") + 1 or data.rfind(" ") + 1 or len(data)
            whole, rest = data[:end], data[end:]
        if whole or rest:  # a last line without a newline stays with those that it may continue
            yield whole + rest


def skim(data: str, wants_next: Callable[[], bool]) -> Iterator[str]:
    """The lines that may matter, and those after them for as long as `wants_next` says so."""
    size = len(data)
    done = 0  # the start of the first line not yet given
    for start in (*sorted(_line_starts(data)), size):
        while done <= start and done < size:
            if done < start and not wants_next():
                done = start
                continue
            end = data.find("\n", done) + 1 or size
            yield data[done:end]
            done = end


def _line_starts(data: str) -> set[int]:
    rfind = data.rfind
    starts = set(map(re.Match.start, _LINE_STARTS.finditer("\n" + data)))
    for word in _ANYWHERE:
        for found in word.finditer(data):
            start = rfind("\n", 0, found.start()) + 1
            starts.add(start)
            if found.lastgroup == "crash":  # which test died is told by the lines above
                above = max(rfind(sign, max(0, start - _LOOK_BACK), start) for sign in (") ... ", ".py::"))
                starts.add(rfind("\n", 0, max(above, 0)) + 1)
    return starts
