"""The text of a file of any size, packed or not, in bounded memory."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import webencodings
from xopen import xopen

from ecgen.errors import EcgenError

BLOCK_BYTES = 1 << 19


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
