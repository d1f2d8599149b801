"""The entries of `sources`, `crates` and `patches`, in all the forms that EasyBuild takes."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ecgen.easyconfig.parameters import Parameters

PATCH_ENDINGS = (".patch", ".patch.bz2", ".patch.gz", ".patch.xz")
_PATCH_KEYS = ("name", "copy", "level", "sourcepath", "alt_location", "opts")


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
    """The end of a patch's name, which an easyconfig spells out. Templates stand for the name and the version."""
    return re.split(r"[-_0-9]", patch)[-1]


def source_spec(file: Parameters, entry: Any) -> SourceSpec:
    is_from_git = isinstance(entry, dict) and "git_config" in entry
    if isinstance(entry, dict):
        entry = entry.get("filename")
    elif isinstance(entry, (tuple, list)) and entry:
        entry = entry[0]
    if not isinstance(entry, str):
        return SourceSpec(None, is_from_git)
    return SourceSpec(file.resolve(entry), is_from_git)


def crate_source(entry: Any) -> object:
    """The entry of `sources` that the Cargo easyblock makes of a crate. None if it is not known."""
    if not isinstance(entry, (tuple, list)) or not all(isinstance(field, str) for field in entry):
        return None
    if len(entry) == 4:
        name, version, url, commit = entry
        return {"filename": f"{name}-{version}-{commit[:8]}.tar.xz", "git_config": {"url": url}}
    return "-".join(entry) + ".tar.gz"


def patch_spec(file: Parameters, parameter: str, entry: Any, of_extension: bool) -> PatchSpec:
    fields = _patch_fields(entry)
    name, level = fields.get("name"), fields.get("level")
    if not isinstance(name, str) or not isinstance(level, (int, type(None))):
        raise file.refusal(f"{parameter} has an entry that names no file: {entry!r:.80}", parameter)

    def text(key: str) -> str:
        return file.resolve(str(fields.get(key) or ""))

    return PatchSpec(
        name=text("name"),
        level=level,
        subdir=text("sourcepath") or text("copy"),
        options=text("opts"),
        is_copied="copy" in fields,
        location=text("alt_location") or None,
        parameter=parameter,
        of_extension=of_extension,
        flaw=_flaw(entry, text("name")),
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


def _flaw(entry: Any, name: str) -> str | None:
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
