"""The entries of `sources`, `crates`, `patches`, `dependencies` and `checksums`, in all forms that EasyBuild takes."""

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
from ecgen.target import Toolchain

PATCH_ENDINGS = (".patch", ".patch.bz2", ".patch.gz", ".patch.xz")
_PATCH_KEYS = ("name", "copy", "level", "sourcepath", "alt_location", "opts")
FOR_RUNNING, FOR_BUILDING = BOTH_LISTS = ("dependencies", "builddependencies")
CHECKSUMS_JSON = "checksums.json"
MAX_JSON_BYTES = 16 * MB
SHA256 = re.compile("[0-9a-f]{64}")
_CHECKSUM_TYPES = ("adler32", "crc32", "md5", "sha1", "sha256", "sha512", "size")
_MAX_DEPTH = 5  # more than EasyBuild allows
_TYPE_OF_LENGTH = {32: "md5", 64: "sha256"}


class SourceSpec(NamedTuple):
    """One file that is unpacked for the build."""

    name: str | None  # None if it cannot be determined; it may hold templates that an easyblock fills in
    is_from_git: bool = False


class PatchSpec(NamedTuple):
    """One patch, and how it is applied."""

    name: str
    level: int | None = None
    subdir: str = ""
    options: str = ""
    is_copied: bool = False  # a file that is put into the source, not applied to it
    location: str | None = None  # its `alt_location`: the software in whose folder it lies
    parameter: str = "patches"  # where it is listed
    of_extension: bool = False
    flaw: str | None = None  # why EasyBuild rejects the entry

    @property
    def is_url(self) -> bool:
        return self.name.startswith(("http://", "https://", "ftp://"))


def last_word(patch: str) -> str:
    """Return the end of a patch's name, which an easyconfig spells out even if templates give the rest."""
    return re.split(r"[-_0-9]", patch)[-1]


def source_spec(entry: Any, resolve: Callable[[str], str]) -> SourceSpec:
    is_from_git = isinstance(entry, dict) and "git_config" in entry
    if isinstance(entry, dict):
        entry = entry.get("filename")
    elif isinstance(entry, (tuple, list)) and entry:
        entry = entry[0]
    if not isinstance(entry, str):
        return SourceSpec(None, is_from_git)
    return SourceSpec(resolve(entry), is_from_git)


def crate_source(entry: Any) -> object:
    """Return the entry of `sources` that the Cargo easyblock makes of a crate, or None if it is not known."""
    if not isinstance(entry, (tuple, list)) or not all(isinstance(field, str) for field in entry):
        return None
    if len(entry) == 4:
        name, version, url, commit = entry
        return {"filename": f"{name}-{version}-{commit[:8]}.tar.xz", "git_config": {"url": url}}
    return "-".join(entry) + ".tar.gz"


def patch_spec(entry: Any, resolve: Callable[[str], str], parameter: str, of_extension: bool) -> PatchSpec | None:
    """Read an entry of a list of patches. Return None if it names no file."""
    fields = _patch_fields(entry)
    name, level = fields.get("name"), fields.get("level")
    if not isinstance(name, str) or not isinstance(level, (int, type(None))):
        return None

    def text(key: str) -> str:
        return resolve(str(fields.get(key) or ""))

    return PatchSpec(
        name=text("name"),
        level=level,
        subdir=text("sourcepath") or text("copy"),
        options=text("opts"),
        is_copied="copy" in fields,
        location=text("alt_location") or None,
        parameter=parameter,
        of_extension=of_extension,
        flaw=_find_patch_flaw(entry, text("name")),
    )


def _patch_fields(entry: Any) -> dict[Any, Any]:
    if isinstance(entry, dict):
        return entry
    if not isinstance(entry, (tuple, list)) or len(entry) != 2:
        return {"name": entry}
    name, second = entry
    if isinstance(second, int):
        return {"name": name, "level": second}
    return {"name": name, "sourcepath" if str(name).endswith(".patch") else "copy": second}


def _find_patch_flaw(entry: Any, name: str) -> str | None:
    if isinstance(entry, (tuple, list)):
        return None if type(entry[1]) in (int, str) else f"{entry[1]!r:.40} is neither a level nor a folder"
    keys = entry if isinstance(entry, dict) else {}
    for key in keys:
        if key not in _PATCH_KEYS:
            return f"it has the key {key!r:.40}, and EasyBuild knows {', '.join(_PATCH_KEYS)}"
    if "copy" in keys:
        return "a file to copy takes no level or sourcepath" if "level" in keys or "sourcepath" in keys else None
    if not name.endswith((*PATCH_ENDINGS, ")s")):
        return "its name must end in .patch, unless a level or a folder to copy it to is given"
    return None


class Dependency(NamedTuple):
    """One module that must be loaded."""

    name: str
    version: str | None  # None if it depends on the machine
    suffix: str = ""
    toolchain: Toolchain | None = None  # None is the easyconfig's own, or one below it

    @property
    def needs_cuda(self) -> bool:
        return self.name in ("CUDA", "CUDAcore", "cuDNN", "NCCL", "magma") or "CUDA" in self.suffix


def read_toolchain(value: object) -> Toolchain | None:
    if value is True:
        return Toolchain("system", "system")
    if isinstance(value, dict):
        value = (value.get("name"), value.get("version"))
    if isinstance(value, (tuple, list)) and len(value) == 2 and all(isinstance(part, str) for part in value):
        return Toolchain(*value)
    return None


class Checksum(NamedTuple):
    """One value in an entry of `checksums`."""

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
        """Return the checksums under that file name if the entry has it, or else all."""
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
        elif checksum := _read_single_checksum(value, way):
            yield checksum
        elif value is not None:
            for key, inner in self._children(value, name):
                yield from self._walk(inner, name, (*way, key))

    def _accepts(self, value: Any, name: str | None, content: bytes, is_in_list: bool = False) -> bool:
        if value is None:
            return True
        if checksum := _read_single_checksum(value, ()):
            return checksum.is_of(content)
        # EasyBuild's parser turns a list in a list into alternatives.
        needs_all = isinstance(value, list) and not is_in_list
        verdicts = [self._accepts(inner, name, content, needs_all) for _, inner in self._children(value, name)]
        return all(verdicts) if needs_all else any(verdicts)


def _read_single_checksum(value: Any, way: tuple[Any, ...]) -> Checksum | None:
    """Return the checksum that a value is. A collection of checksums is none, and nor is None."""
    if isinstance(value, str):
        return Checksum(_TYPE_OF_LENGTH.get(len(value)), value, way)
    if isinstance(value, (tuple, list)) and len(value) == 2 and value[0] in _CHECKSUM_TYPES:
        return Checksum(value[0], value[1], (*way, 1), is_typed=True)
    if value is None or isinstance(value, (tuple, list, dict)):
        return None
    return Checksum(None, value, way)


def parse_json(text: bytes, path: Path) -> dict[str, Any]:
    """Return the entries of a `checksums.json`, by file name."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EcgenError(f"is not valid JSON: {error}", path) from error
    if not isinstance(content, dict):
        raise EcgenError("must map file names to checksums", path)
    return content
