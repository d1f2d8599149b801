"""One entry of `checksums`: None, a hash, (type, hash), a tuple of alternatives, a list of demands, or a dict."""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ecgen.easyconfig.expressions import parts_of
from ecgen.errors import EcgenError
from ecgen.files import MB

CHECKSUMS_JSON = "checksums.json"
MAX_JSON_BYTES = 16 * MB
SHA256 = re.compile("[0-9a-f]{64}")
_TYPES = ("adler32", "crc32", "md5", "sha1", "sha256", "sha512", "size")
_MAX_DEPTH = 5  # more than EasyBuild allows
_TYPE_OF_LENGTH = {32: "md5", 64: "sha256"}


class Checksum(NamedTuple):
    """One value in an entry."""

    type: str | None  # None if it cannot be told
    value: object
    way: tuple[Any, ...]  # the keys and positions that lead to it
    is_typed: bool = False  # it is written as (type, value)

    @property
    def is_sha256(self) -> bool:
        return self.type == "sha256" and isinstance(self.value, str) and bool(SHA256.fullmatch(self.value))

    def is_of(self, content: bytes) -> bool:
        if self.type == "size":
            return self.value == len(content)
        if self.type in ("adler32", "crc32"):
            return self.value == hex(getattr(zlib, self.type)(content))
        if self.type is None:
            return False
        return self.value == hashlib.new(self.type, content, usedforsecurity=False).hexdigest()


class ChecksumEntry:
    """What is listed for one file. The keys of a dict are file names without a folder, and may hold templates."""

    def __init__(self, value: Any, resolve: Callable[[str], str] = str) -> None:
        self.value = value
        self._resolve = resolve
        self.names = [resolve(str(key)) for part in parts_of(value) if isinstance(part, dict) for key in part]

    def checksums(self, name: str | None = None) -> list[Checksum]:
        """Those under the name if the entry has that, or else all."""
        return list(self._walk(self.value, name if name in self.names else None, ()))

    def accepts(self, name: str, content: bytes) -> bool:
        """Whether EasyBuild's verification passes, were the entry listed under this name."""
        if any(checksum.type is None for checksum in self.checksums(name)):
            return False
        return self._accepts(self.value, name if name in self.names else None, content)

    def _children(self, value: Any, name: str | None) -> list[tuple[Any, Any]]:
        if isinstance(value, dict):
            return [(key, inner) for key, inner in value.items() if name in (None, self._resolve(str(key)))]
        return list(enumerate(value))

    def _walk(self, value: Any, name: str | None, way: tuple[Any, ...]) -> Iterator[Checksum]:
        if len(way) > _MAX_DEPTH:
            yield Checksum(None, "...", way)
        elif checksum := _single(value, way):
            yield checksum
        elif value is not None:
            for key, inner in self._children(value, name):
                yield from self._walk(inner, name, (*way, key))

    def _accepts(self, value: Any, name: str | None, content: bytes, is_in_list: bool = False) -> bool:
        if value is None:
            return True
        if checksum := _single(value, ()):
            return checksum.is_of(content)
        # EasyBuild's parser turns a list in a list into alternatives.
        needs_all = isinstance(value, list) and not is_in_list
        verdicts = [self._accepts(inner, name, content, needs_all) for _, inner in self._children(value, name)]
        return all(verdicts) if needs_all else any(verdicts)


def _single(value: Any, way: tuple[Any, ...]) -> Checksum | None:
    """None for a collection of checksums, and for None."""
    if isinstance(value, str):
        return Checksum(_TYPE_OF_LENGTH.get(len(value)), value, way)
    if isinstance(value, (tuple, list)) and len(value) == 2 and value[0] in _TYPES:
        return Checksum(value[0], value[1], (*way, 1), is_typed=True)
    if value is None or isinstance(value, (tuple, list, dict)):
        return None
    return Checksum(None, value, way)


def parse_json(text: bytes, path: Path) -> dict[str, Any]:
    """The entries of a `checksums.json`, by file name."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EcgenError(f"is not valid JSON: {error}", path) from error
    if not isinstance(content, dict):
        raise EcgenError("must map file names to checksums", path)
    return content
