"""A release tarball. The files needed are kept in memory, so no member is ever written where its name says."""

from __future__ import annotations

import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.patches.layout import Layout
from ecgen.patches.source import MAX_FILE_BYTES, Source, is_inside

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4096 * MB
MAX_KEPT_BYTES = 512 * MB
_MAX_LINKS = 20  # that are followed, under test/


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads an extended header whole, whatever size it claims.
        if not self.isreg() and self.size > MB:
            raise tarfile.TarError("a header is larger than 1 MB")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


class Tarball(Source):
    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path, layout)
        self._wanted = {"run_test.py", "discover_tests.py", "version.txt", "version.py"}  # base names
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
        has_root = len(tops) == 1 and not tops & {"test", "torch"}
        members = {name: name for name in names}
        for link, target in self._links.items():  # the runner follows links, and in 1.13 test/functorch is one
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
        is_python = name.endswith(".py") and bool({"test", "torch"} & set(parts[:3])) and "third_party" not in parts
        return parts[-1] in self._wanted or (self._all_python and is_python)

    def _unpack(self) -> list[str]:
        try:
            with (
                progress.display.get().reading(self.path) as stream,
                tarfile.open(fileobj=stream, mode="r:*", tarinfo=_Member) as archive,
            ):
                return self._keep_wanted(archive)
        except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
            raise EcgenError(f"cannot be read as a tarball: {cause}", self.path) from error

    def _keep_wanted(self, archive: tarfile.TarFile) -> list[str]:
        names = []
        unpacked = kept = 0
        for count, member in enumerate(iter(archive.next, None)):
            archive.members.clear()  # type: ignore[attr-defined]
            name = posixpath.normpath(member.name)
            unpacked += member.size
            if count >= MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS:,} members and {MAX_UNPACKED_BYTES // MB} MB unpacked"
                raise EcgenError(f"passes the limits of {limits}", self.path)
            if member.isdir() or not is_inside(name):
                continue
            names.append(name)
            if member.issym() and "test" in name.split("/")[:2] and len(self._links) < _MAX_LINKS:
                self._links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), member.linkname))
            if member.isfile() and self._is_wanted(name) and (stream := archive.extractfile(member)):
                kept += member.size
                if member.size > MAX_FILE_BYTES or kept > MAX_KEPT_BYTES:
                    limits = f"{MAX_FILE_BYTES // MB} MB for a file and {MAX_KEPT_BYTES // MB} MB for all that are read"
                    raise EcgenError(f"{name} passes the limits of {limits}", self.path)
                self._contents[name] = stream.read()
        return names
