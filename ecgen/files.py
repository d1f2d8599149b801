"""Reading files that somebody else made: within a size limit, and with a clear message on failure."""

from __future__ import annotations

import hashlib
import stat
from pathlib import Path

from ecgen.errors import EcgenError

MB = 1 << 20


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


def sha256_of_file(path: Path) -> str:
    """Of any size."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for chunk in iter(lambda: file.read(MB), b""):
                digest.update(chunk)
    except OSError as error:
        raise EcgenError.from_os(error, path) from error
    return digest.hexdigest()
