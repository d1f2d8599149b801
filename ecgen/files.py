"""Reading files that somebody else made: within a size limit, and with a clear message on failure."""

from __future__ import annotations

import hashlib
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from ecgen.errors import EcgenError

MB = 1 << 20

# Opens a big file for reading. The command line passes one that draws a progress bar.
Opener = Callable[[Path], AbstractContextManager[IO[bytes]]]


@contextmanager
def open_quietly(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as stream:
        yield stream


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise EcgenError("is not a regular file", path)
        if status.st_size > limit:
            raise EcgenError(f"is larger than the limit of {limit // MB} MB", path)
        return path.read_bytes()
    except OSError as error:
        raise EcgenError.from_os(error, path) from error


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
