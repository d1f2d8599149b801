"""Makes the history of a working tree with `git fast-import`, which packs while the source is still unpacked."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

BRANCH = "refs/heads/series"
_TO_ESCAPE = re.compile(rb'["\\\n]')


class Importer:
    """Writes the commands. Each commit has its files as they are at that moment."""

    def __init__(self, root: Path, stream: IO[bytes]) -> None:
        self._root = root
        self._stream = stream
        self._marks: dict[str, int] = {}
        self._count = 0

    def store(self, name: str, size: int) -> Callable[[bytes], object]:
        """Gives the function that takes the content of a file, while that is being unpacked."""
        self._count += 1
        self._marks[name] = self._count
        self._stream.write(b"blob\nmark :%d\ndata %d\n" % (self._count, size))
        return self._stream.write

    def commit_all(self, subject: str, top_name: str) -> None:
        """`top_name` is the folder that the stored names begin with, if any."""
        self._begin(subject)
        top = f"{top_name}/" if top_name else ""
        for path, mode in _files(str(self._root), ""):
            if stat.S_ISREG(mode) and top + path in self._marks:
                self._stream.write(b"M %s :%d %s\n" % (_git_mode(mode), self._marks[top + path], _quoted(path)))
            else:
                self._change(path)

    def commit(self, subject: str, paths: Iterable[str]) -> None:
        self._begin(subject)
        for path in sorted(paths):
            self._change(path)

    def _begin(self, subject: str) -> None:
        message = os.fsencode(subject)
        self._stream.write(f"commit {BRANCH}\ncommitter ecgen <> {int(time.time())} +0000\n".encode())
        self._stream.write(b"data %d\n%s\n" % (len(message), message))

    def _change(self, path: str) -> None:
        file = self._root / path
        if not os.path.lexists(file):
            self._stream.write(b"D %s\n" % _quoted(path))
        elif file.is_symlink() or file.is_file():
            content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
            mode = _git_mode(file.lstat().st_mode)
            self._stream.write(b"M %s inline %s\ndata %d\n%s\n" % (mode, _quoted(path), len(content), content))


def _files(folder: str, prefix: str) -> Iterator[tuple[str, int]]:
    """Each file or link, with its mode."""
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, entry.stat(follow_symlinks=False).st_mode
        elif entry.name != ".git":
            yield from _files(entry.path, f"{prefix}{entry.name}/")


def _git_mode(mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return b"120000"
    return b"100755" if mode & stat.S_IXUSR else b"100644"


def _quoted(path: str) -> bytes:
    return b'"%s"' % _TO_ESCAPE.sub(lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
