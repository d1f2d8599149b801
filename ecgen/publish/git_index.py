"""Writes git's index for files that are known to be as committed. git itself would hash them all once more."""

from __future__ import annotations

import hashlib
import os
import struct
from pathlib import Path

_ENTRY = struct.Struct(">10I20sH")  # version 2, as in gitformat-index(5)
_LOW_BITS, _LONGEST_NAME, _NANO = 0xFFFFFFFF, 0xFFF, 10**9


def write_index(root: Path, listed: bytes) -> None:
    """`listed` is the output of `git ls-tree -r -z`, which has the order of the index."""
    top = os.fsencode(root) + b"/"
    entries = [_entry(top, line) for line in listed.split(b"\0")[:-1]]
    content = b"".join([b"DIRC", struct.pack(">II", 2, len(entries)), *entries])
    (root / ".git" / "index").write_bytes(content + hashlib.sha1(content, usedforsecurity=False).digest())


def _entry(top: bytes, line: bytes) -> bytes:
    facts, _, path = line.partition(b"\t")
    mode, _, blob = facts.decode().split()
    file = os.lstat(top + path)
    times = (*divmod(file.st_ctime_ns, _NANO), *divmod(file.st_mtime_ns, _NANO))
    numbers = (*times, file.st_dev, file.st_ino, int(mode, 8), file.st_uid, file.st_gid, file.st_size)
    entry = _ENTRY.pack(*[each & _LOW_BITS for each in numbers], bytes.fromhex(blob), min(len(path), _LONGEST_NAME))
    return entry + path + bytes(8 - (len(entry) + len(path)) % 8)
