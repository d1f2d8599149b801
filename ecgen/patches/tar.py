"""Reads the headers of a tar stream: ustar, with the long names of GNU and pax.

`tarfile` decodes all 15 fields of each, which for a source of 100,000 files takes longer than `tar -tzf` in all.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ecgen.files import MB

BLOCK = 512
FILE, HARD_LINK, SYMBOLIC_LINK, FOLDER, SPARSE = b"0", b"1", b"2", b"5", b"S"
_LONG_FIELDS = {b"L": b"path", b"K": b"linkpath"}
_PAX, _GLOBAL_PAX = (b"x", b"X"), b"g"
_KEY = re.compile(rb"(?:path|linkpath|size)$|GNU\.sparse")
_RECORD = re.compile(rb"([0-9]{1,9}) ([^=]+)=")


class Header(NamedTuple):
    """One member. `size` bytes of content follow, padded to a whole block."""

    name: bytes
    kind: bytes
    mode: int
    size: int
    link: bytes


def headers(read: Callable[[int], bytes]) -> Iterator[Header]:
    """`read` gives just so many bytes, or none at the end. The caller must pass over each content and its padding."""
    extended: dict[bytes, bytes] = {}
    while (block := read(BLOCK)).strip(b"\0"):
        _verify(block)
        kind, size = block[156:157], _number(block[124:136])
        if kind in _LONG_FIELDS:
            extended[_LONG_FIELDS[kind]] = _text(_extension(read, size))
        elif kind in _PAX:
            extended.update(_records(_extension(read, size)))
        elif kind == _GLOBAL_PAX:
            _extension(read, size)  # git puts the commit there
        else:
            yield _header(block, kind, size, extended)
            extended = {}


def _header(block: bytes, kind: bytes, size: int, extended: dict[bytes, bytes]) -> Header:
    name, link = _text(block[:100]), _text(block[157:257])
    if block[345] and block[257:263] == b"ustar\0":
        name = _text(block[345:500]) + b"/" + name
    if extended:
        name, link = extended.get(b"path", name), extended.get(b"linkpath", link)
        size = abs(int(extended.get(b"size", size)))
        kind = SPARSE if b"GNU.sparse" in extended else kind
    if kind in (FILE, b"\0", b"7"):
        kind = FOLDER if name.endswith(b"/") else FILE
    elif kind in (HARD_LINK, SYMBOLIC_LINK, FOLDER):
        size = 0
    return Header(name, kind, _number(block[100:108]), size, link)


def _verify(block: bytes) -> None:
    """The sum of the bytes, with blanks for the sum's own field. Adler-32 holds that of up to 256 bytes, plus one."""
    total = (zlib.adler32(block[:256]) & 0xFFFF) + (zlib.adler32(block[256:]) & 0xFFFF) - 2
    total += 8 * ord(" ") - sum(block[148:156])
    stated = _number(block[148:156]) if len(block) == BLOCK else None
    if stated != total and stated != total - 256 * sum(byte > 127 for byte in block):  # old tars took them as signed
        raise ValueError("it is damaged, or of another kind")


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for what is too large for octal digits
        return int.from_bytes(field[1:], "big")
    try:
        return abs(int(_text(field).strip() or b"0", 8))
    except ValueError:
        raise ValueError("it is damaged, or of another kind") from None


def _extension(read: Callable[[int], bytes], size: int) -> bytes:
    if size > MB:
        raise ValueError("a header is larger than 1 MB")
    content = read(size + -size % BLOCK)
    if len(content) < size:
        raise EOFError("unexpected end of data")
    return content[:size]


def _records(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Those that matter here. Each is `LENGTH KEY=VALUE` and a line feed."""
    at = 0
    while found := _RECORD.match(content, at):
        at += int(found[1])
        if at <= found.end():
            raise ValueError("a pax header is damaged")
        if key := _KEY.match(found[2]):
            yield key[0], content[found.end() : at - 1]
