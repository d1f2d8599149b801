"""Reads the members of a tar or zip archive from start to end, within limits."""

from __future__ import annotations

import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from xopen import xopen

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4096 * MB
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
            yield member._replace(chunks=_checked(member.chunks, path))


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise EcgenError(f"cannot be read as a tarball: {cause}", path) from error


def _checked(chunks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    with _refusing_damage(path):
        yield from chunks


def _unpacked_name(name: str) -> str:
    """tar and unzip take a slash off the front."""
    return posixpath.normpath(name.lstrip("/"))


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
