"""A packed source. One pass copies its files to a nameless temporary file, from which they are then read."""

from __future__ import annotations

import lzma
import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from xopen import xopen

from ecgen import progress
from ecgen.errors import EcgenError, temporary_files
from ecgen.files import MB, sha256_of_file
from ecgen.patches.source import MAX_FILE_BYTES, Layout, Source, is_git_metadata, is_inside, set_mode, stays_inside

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4096 * MB
_MAX_LINK_HOPS = 8
_ZIP_SUFFIXES = (".zip", ".whl")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
)


class Member(NamedTuple):
    """A file, folder or link. Its content can be read only until the next member is asked for."""

    name: str
    mode: int  # with the bits of its type, as in `stat`
    size: int = 0
    chunks: Iterator[bytes] = iter(())
    link: str = ""  # where a symbolic link points, or the member that a hard link repeats


class Tarball(Source):
    """A source in a tar archive, however packed, or in a zip file or wheel."""

    def __init__(self, path: Path, layout: Layout) -> None:
        super().__init__(path, layout)
        self._expected: set[str] = set()  # base names

    def expect(self, paths: Iterable[str]) -> None:
        self._expected.update(map(posixpath.basename, paths))

    def may_read(self, name: str) -> bool:
        """Whether to keep a file. Other packages' files can be most of an archive, so only expected ones are kept."""
        return not self.layout.is_vendored(name) or name.rpartition("/")[2] in self._expected

    @cached_property
    def _contents(self) -> _Contents:
        return _Contents(self)

    @cached_property
    def sha256(self) -> str:
        return sha256_of_file(self.path)

    @property
    def top_name(self) -> str:
        return self._top.rstrip("/")

    @cached_property
    def _top(self) -> str:
        """What all names begin with. As EasyBuild does, go down for as long as a folder is all there is to see."""
        contents, top = self._contents, ""
        names = [*contents.sizes, *contents.folders, *contents.symlinks]
        while True:
            entries = {name[len(top) :].partition("/")[0] for name in names if name.startswith(top)}
            shown = [entry for entry in entries if not entry.startswith(".") and entry != "easybuild"]
            if len(shown) != 1 or top + shown[0] not in contents.folders or shown[0] in self.layout.top_folders:
                return top
            top += f"{shown[0]}/"

    @cached_property
    def _members(self) -> dict[str, str]:
        """The name in the archive, for each path in the source. Links are followed."""
        contents = self._contents
        names = sorted(contents.sizes)
        members = {name: name for name in names}
        for link in contents.symlinks:
            target = contents.link_target(link)
            if target in contents.sizes:
                members[link] = target
            elif not link.startswith(f"{target}/") and len(members) < MAX_MEMBERS:
                members |= {link + name[len(target) :]: name for name in _paths_under(target, names)}
        return {path[len(self._top) :]: name for path, name in members.items() if path.startswith(self._top)}

    @cached_property
    def _paths(self) -> list[str]:
        return sorted(self._members)

    def is_file(self, path: str) -> bool:
        return path in self._members

    def is_link(self, path: str) -> bool:
        return self._top + path in self._contents.symlinks

    def has_folder(self, path: str) -> bool:
        return bool(_paths_under(path, self._paths))

    def files_in(self, folder: str) -> list[str]:
        return _paths_under(folder, self._paths) if folder else list(self._paths)

    def read(self, path: str) -> bytes | None:
        if path not in self._members:
            return None
        name = self._contents.stored_as(self._members[path])
        if self._contents.sizes[name] > MAX_FILE_BYTES:
            raise EcgenError(f"{name} is larger than the limit of {MAX_FILE_BYTES // MB} MB", self.path)
        if self._contents.read(name) is None:
            self.expect([name])
            self._contents = _Contents(self)
        return self._contents.read(name)

    def extract(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as unpacked:
            self._contents = _Contents(self, Path(unpacked))
            for entry in Path(unpacked, self._top).iterdir():
                entry.rename(folder / entry.name)
        # Links come last, so that nothing is ever written through one.
        for name, target in self._contents.symlinks.items():
            link = folder / name.removeprefix(self._top)
            if name.startswith(self._top) and not os.path.lexists(link):
                link.symlink_to(target)
        for name in self._contents.symlinks:
            link = folder / name.removeprefix(self._top)
            if name.startswith(self._top) and link.is_symlink() and not stays_inside(link, folder):
                link.unlink()


class _Contents:
    """What one pass found, by the names in the archive. With a folder, it unpacks the files there instead."""

    def __init__(self, source: Tarball, folder: Path | None = None) -> None:
        self.sizes: dict[str, int] = {}  # of the files
        self.folders: set[str] = set()
        self.symlinks: dict[str, str] = {}
        self._hardlinks: dict[str, str] = {}
        self._offsets: dict[str, int] = {}
        self._source = source
        self._folder = folder
        with temporary_files():
            self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._spool.close)
        for member in members_of(source.path):
            if is_inside(member.name) and member.name != "." and not is_git_metadata(member.name):
                self._add_member(member)

    def _add_member(self, member: Member) -> None:
        name = member.name
        self._add_folder(name if stat.S_ISDIR(member.mode) else posixpath.dirname(name))
        if stat.S_ISLNK(member.mode):
            self.symlinks[name] = member.link
        elif member.link in self.symlinks:
            self.symlinks[name] = self.symlinks[member.link]
        elif member.link in self.sizes:
            self.sizes[name] = self.sizes[member.link]
            self._hardlinks[name] = self.stored_as(member.link)
            if self._folder and name != member.link:  # a copy, so that an edit changes one file
                shutil.copy(self._folder / member.link, self._folder / name)
        elif stat.S_ISREG(member.mode) and not member.link:
            self.sizes[name] = member.size
            if self._folder:
                _unpack_file(member, self._folder / name)
            else:
                self._spool_file(member)

    def _add_folder(self, name: str) -> None:
        if self._folder and name not in self.folders:
            os.makedirs(self._folder / name, exist_ok=True)
        while name and name not in self.folders:
            self.folders.add(name)
            name = posixpath.dirname(name)

    def _spool_file(self, member: Member) -> None:
        if member.size > MAX_FILE_BYTES or not self._source.may_read(member.name):
            return
        self._offsets[member.name] = self._spool.tell()
        with temporary_files(), open(self._spool.fileno(), "wb", closefd=False) as spool:
            spool.writelines(member.chunks)

    def stored_as(self, name: str) -> str:
        return self._hardlinks.get(name, name)

    def read(self, name: str) -> bytes | None:
        """Return the content of a file, or None if it was passed over."""
        if name not in self._offsets:
            return None
        return os.pread(self._spool.fileno(), self.sizes[name], self._offsets[name])

    def link_target(self, name: str) -> str:
        for _ in range(_MAX_LINK_HOPS):
            if name in self.symlinks:
                name = posixpath.normpath(posixpath.join(posixpath.dirname(name), self.symlinks[name]))
        return name


def members_of(path: Path) -> Iterator[Member]:
    """Yield each member of an archive in one pass."""
    read_members = _zip_members if path.suffix.lower() in _ZIP_SUFFIXES else _tar_members
    unpacked_bytes = 0
    with _refusing_damage(path), progress.display.get().reading(path) as stream:
        for count, member in enumerate(read_members(stream)):
            unpacked_bytes += member.size
            if count >= MAX_MEMBERS or unpacked_bytes > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS:,} members and {MAX_UNPACKED_BYTES // MB} MB unpacked"
                raise EcgenError(f"passes the limits of {limits}", path)
            if "\0" in member.link:
                raise ValueError(f"the link {member.name} is damaged")
            yield member._replace(chunks=_guard_chunks(member.chunks, path))


def _tar_members(packed: IO[bytes]) -> Iterator[Member]:
    def chunks(header: tarfile.TarInfo) -> Iterator[bytes]:
        content = cast("IO[bytes]", archive.extractfile(header))
        yield from iter(partial(content.read, MB), b"")

    with xopen(packed, "rb") as unpacked:
        stream = _LimitedStream(unpacked)
        archive = tarfile.TarFile(fileobj=cast("IO[bytes]", stream), tarinfo=_Header)
        for header in archive:
            name = _unpacked_name(header.name)
            if header.isfile():
                yield Member(name, stat.S_IFREG | header.mode & 0o777, header.size, chunks(header))
            elif header.isdir():
                yield Member(name, stat.S_IFDIR)
            elif header.issym():
                yield Member(name, stat.S_IFLNK, link=header.linkname)
            elif header.islnk():
                yield Member(name, stat.S_IFREG, link=_unpacked_name(header.linkname))
        if not archive.getmembers():
            raise ValueError("it is empty")
        while stream.read(MB):  # the checksum of the packer comes last
            pass


def _zip_members(packed: IO[bytes]) -> Iterator[Member]:
    def chunks(header: zipfile.ZipInfo) -> Iterator[bytes]:
        with archive.open(header) as content:
            yield from iter(partial(content.read, MB), b"")

    with zipfile.ZipFile(packed) as archive:
        for header in archive.infolist():
            name, mode = _unpacked_name(header.filename), header.external_attr >> 16
            if header.is_dir():
                yield Member(name, stat.S_IFDIR)
            elif stat.S_ISLNK(mode):
                yield Member(name, stat.S_IFLNK, link=next(chunks(header), b"").decode())
            else:
                yield Member(name, stat.S_IFREG | mode & 0o777, header.file_size, chunks(header))


class _Header(tarfile.TarInfo):
    """A header that is never passed over. tarfile takes a damaged one for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> _Header:
        try:
            return super().fromtarfile(archive)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise ValueError("it is damaged, or of another kind") from error


class _LimitedStream:
    """The unpacked bytes of a tar archive, read forwards and within the limits."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MB:  # contents are asked for in pieces
            raise ValueError("a header is larger than 1 MB")
        data = self._stream.read(size)
        self._position += len(data)
        if self._position > MAX_UNPACKED_BYTES:
            raise ValueError(f"it passes the limit of {MAX_UNPACKED_BYTES // MB} MB unpacked")
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while self._position != position:
            if not self.read(min(position - self._position, MB)):
                raise EOFError("unexpected end of data")


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise EcgenError(f"cannot be read as a tarball: {cause}", path) from error


def _guard_chunks(chunks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    with _refusing_damage(path):
        yield from chunks


def _unpacked_name(name: str) -> str:
    """Return the name that a member gets on the disk. tar and unzip take a slash off the front."""
    return posixpath.normpath(name.lstrip("/"))


def _unpack_file(member: Member, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(member.chunks)
    set_mode(path, member.mode)


def _paths_under(folder: str, paths: list[str]) -> list[str]:
    """Return those of the sorted paths that are within the folder. "0" is the character after "/"."""
    return paths[bisect_left(paths, f"{folder}/") : bisect_left(paths, f"{folder}0")]
