"""Reads the members of a tar or zip archive from start to end, within limits."""

from __future__ import annotations

import io
import lzma
import os
import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from xopen import xopen

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.patches import tar

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4096 * MB
_ZIP_SUFFIXES = (".zip", ".whl")
_DAMAGE = (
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
    size: int
    chunks: Callable[[], Iterator[bytes]]
    link: str = ""  # where a symbolic link points, or the member that a hard link repeats


class _Tapped(io.RawIOBase):
    """Passes on each byte that is read, so that hashing needs no pass of its own."""

    def __init__(self, stream: IO[bytes], tap: Callable[[bytes], None]) -> None:
        self._stream = stream
        self._tap = tap

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        self._tap(data)
        buffer[: len(data)] = data
        return len(data)


class _Unpacked:
    """The stream of a tar archive, which is only read forwards."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.position = 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.position += len(data)
        if self.position > MAX_UNPACKED_BYTES:
            raise ValueError(f"it passes the limit of {MAX_UNPACKED_BYTES // MB} MB unpacked")
        return data

    def chunks(self, size: int) -> Iterator[bytes]:
        while size > 0:
            data = self.read(min(size, MB))
            if not data:
                raise EOFError("unexpected end of data")
            size -= len(data)
            yield data

    def skip_to(self, position: int) -> None:
        for _ in self.chunks(position - self.position):
            pass


def read_archive(path: Path, take: Callable[[Member], None], tap: Callable[[bytes], None]) -> None:
    """One pass, which gives each member to `take`, and the bytes of the packed file to `tap`."""
    members = _zip_members if path.suffix.lower() in _ZIP_SUFFIXES else _tar_members
    unpacked = 0
    try:
        with progress.display.get().reading(path) as stream:
            for count, member in enumerate(members(stream, tap)):
                unpacked += member.size
                if count >= MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES:
                    limits = f"{MAX_MEMBERS:,} members and {MAX_UNPACKED_BYTES // MB} MB unpacked"
                    raise EcgenError(f"passes the limits of {limits}", path)
                if "\0" in member.link:
                    raise ValueError(f"the link {member.name} is damaged")
                take(member)
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise EcgenError(f"cannot be read as a tarball: {cause}", path) from error


def _tar_members(stream: IO[bytes], tap: Callable[[bytes], None]) -> Iterator[Member]:
    packed = io.BufferedReader(_Tapped(stream, tap), MB)
    with xopen(packed, "rb") as unpacked:
        reader = _Unpacked(io.BufferedReader(cast("io.RawIOBase", unpacked), MB))
        for header in tar.headers(reader.read):
            end = reader.position + header.size + -header.size % tar.BLOCK
            name, chunks = posixpath.normpath(os.fsdecode(header.name)), partial(reader.chunks, header.size)
            if header.kind == tar.FILE:
                yield Member(name, stat.S_IFREG | header.mode & 0o777, header.size, chunks)
            elif header.kind == tar.FOLDER:
                yield Member(name, stat.S_IFDIR, 0, chunks)
            elif header.kind == tar.SYMBOLIC_LINK:
                yield Member(name, stat.S_IFLNK, 0, chunks, os.fsdecode(header.link))
            elif header.kind == tar.HARD_LINK:
                yield Member(name, stat.S_IFREG, 0, chunks, posixpath.normpath(os.fsdecode(header.link)))
            elif header.kind == tar.SPARSE:
                raise ValueError(f"{name} is stored as a sparse file")
            reader.skip_to(end)
        if reader.position <= tar.BLOCK:
            raise ValueError("it is empty")
        while reader.read(MB):  # the checksum of the packer comes last
            pass


def _zip_members(stream: IO[bytes], tap: Callable[[bytes], None]) -> Iterator[Member]:
    def chunks(info: zipfile.ZipInfo) -> Iterator[bytes]:
        with archive.open(info) as content:
            yield from iter(partial(content.read, MB), b"")

    for data in iter(partial(stream.read, MB), b""):
        tap(data)
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            name, mode, content = posixpath.normpath(info.filename), info.external_attr >> 16, partial(chunks, info)
            if info.is_dir():
                yield Member(name, stat.S_IFDIR, 0, content)
            elif stat.S_ISLNK(mode):
                yield Member(name, stat.S_IFLNK, 0, content, next(content(), b"").decode())
            else:
                yield Member(name, stat.S_IFREG | mode & 0o777, info.file_size, content)
