"""A release tarball. The files needed are kept in memory, so no member is ever written where its name says."""

from __future__ import annotations

import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from xopen import xopen

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.patches.layout import Layout
from ecgen.patches.source import MAX_FILE_BYTES, Source, is_inside

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4096 * MB
MAX_KEPT_BYTES = 512 * MB
_MAX_LINKS = 20  # that are followed


class _Bounded:
    """A stream for tarfile, which would read an extended header whole, whatever size it claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek = stream.seek
        self.tell = stream.tell
        self.seekable = stream.seekable

    def read(self, size: int) -> bytes:
        if size > MAX_FILE_BYTES:
            raise tarfile.TarError(f"a header is larger than {MAX_FILE_BYTES // MB} MB")
        return self._stream.read(size)


class Tarball(Source):
    """A packed source."""

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path, layout)
        self._wanted = set(layout.key_files)  # base names
        self._all_python = False
        self._contents: dict[str, bytes] = {}
        self._links: dict[str, str] = {}

    def expect(self, paths: Iterable[str], all_python: bool = False) -> None:
        self._wanted.update(map(posixpath.basename, paths))
        self._all_python |= all_python

    @cached_property
    def _members(self) -> dict[str, str]:
        """The name in the archive, for each path in the source."""
        names = self._unpack()
        tops = {name.split("/")[0] for name in names}
        has_root = len(tops) == 1 and not tops & set(self.layout.top_folders)
        members = {name: name for name in names}
        for link, target in self._links.items():
            members |= {link + name[len(target) :]: name for name in names if f"{name}/".startswith(f"{target}/")}
        return {path.partition("/")[2] if has_root else path: name for path, name in members.items()}

    @cached_property
    def _folders(self) -> set[str]:
        folders: set[str] = set()
        for path in self._members:
            while (path := posixpath.dirname(path)) and path not in folders:
                folders.add(path)
        return folders

    def is_file(self, path: str) -> bool:
        return path in self._members

    def has_folder(self, path: str) -> bool:
        return path in self._folders

    def files_in(self, folder: str) -> list[str]:
        return sorted(path for path in self._members if path.startswith(folder + "/"))

    def read(self, path: str) -> bytes | None:
        name = self._members.get(path)
        if name and name not in self._contents and not self._is_wanted(name):
            self.expect([path], all_python=path.endswith(".py"))
            self._unpack()
        return self._contents.get(name or "")

    def _is_wanted(self, name: str) -> bool:
        parts = name.split("/")
        is_python = name.endswith(".py") and not self.layout.is_vendored(name)
        return parts[-1] in self._wanted or (self._all_python and is_python)

    def _unpack(self) -> list[str]:
        try:
            with (
                progress.display.get().reading(self.path) as stream,
                xopen(stream, "rb", threads=0) as unpacked,
                tarfile.open(fileobj=cast("IO[bytes]", _Bounded(unpacked)), mode="r:") as archive,
            ):
                return self._keep_wanted(archive)
        except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
            raise EcgenError(f"cannot be read as a tarball: {cause}", self.path) from error

    def _keep_wanted(self, archive: tarfile.TarFile) -> list[str]:
        names = []
        unpacked = kept = 0
        for count, member in enumerate(iter(archive.next, None)):
            name = posixpath.normpath(member.name)
            unpacked += member.size
            if count >= MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS:,} members and {MAX_UNPACKED_BYTES // MB} MB unpacked"
                raise EcgenError(f"passes the limits of {limits}", self.path)
            if member.isdir() or not is_inside(name):
                continue
            names.append(name)
            if (
                member.issym()
                and set(self.layout.top_folders) & set(name.split("/")[:2])
                and len(self._links) < _MAX_LINKS
            ):
                self._links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), member.linkname))
            if member.isfile() and self._is_wanted(name) and (stream := archive.extractfile(member)):
                kept += member.size
                if member.size > MAX_FILE_BYTES or kept > MAX_KEPT_BYTES:
                    limits = f"{MAX_FILE_BYTES // MB} MB for a file and {MAX_KEPT_BYTES // MB} MB for all that are read"
                    raise EcgenError(f"{name} passes the limits of {limits}", self.path)
                self._contents[name] = stream.read()
        return names
