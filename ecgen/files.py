"""Reading files that somebody else made: within a size limit, and with a clear message on failure."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable, Container, Iterator
from fnmatch import fnmatchcase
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
    """Return the SHA-256 of a file of any size."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            for chunk in iter(lambda: file.read(MB), b""):
                digest.update(chunk)
    except OSError as error:
        raise EcgenError.from_os(error, path) from error
    return digest.hexdigest()


def files_below(
    root: Path, pattern: str, on_error: Callable[[OSError], None] | None = None, but_for: Container[str] = ()
) -> Iterator[Path]:
    """Yield the matching files at any depth and through links, by name. Skip what is hidden, and `but_for`."""
    visited = set()
    for folder, subfolders, files in os.walk(root, onerror=on_error, followlinks=True):
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) in visited:
            subfolders.clear()
            continue
        visited.add((status.st_dev, status.st_ino))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in but_for)
        parent = Path(folder)  # parsed once, for the 12,000 files of a robot path
        for name in sorted(name for name in files if not name.startswith(".")):
            if fnmatchcase(name, pattern):
                yield parent / name
            elif on_error and "." not in name and not os.path.exists(path := os.path.join(folder, name)):
                on_error(OSError(None, "it is a link to nothing", path))  # such as to a share that is not mounted


def refuse_folder(error: OSError) -> None:
    """Refuse a folder that `files_below` cannot list, so that it does not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise EcgenError(f"cannot be read: {error.strerror}", error.filename) from error
