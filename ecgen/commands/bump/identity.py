"""Refuses a source that is not the release which it is given for. Its verdicts would drop patches that are needed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from ecgen.commands.bump.downloads import Download
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import PatchFinder
from ecgen.errors import EcgenError
from ecgen.patches.apply import FileState, PatchedSource
from ecgen.patches.source import Source
from ecgen.workspace.series import attempt, read_series
from ecgen.workspace.sources import METADATA_FILES, StatedRelease, release_of, stem_of

_ANY_SOFTWARE = ("", "source", "src", "release")  # as the name of a folder


def refuse_other_source(
    source: Source, section: Easyconfig, download: Download, finder: PatchFinder, other_version: str = ""
) -> None:
    """Refuse a source that is not that of `section`.

    `download` is its main source, and `other_version` the version on the other side of the bump.
    """
    if not source.version and all(posixpath.basename(path).startswith(".") for path in source.files_in("")):
        raise EcgenError(f"is empty, so it is not the source of {section.name} {section.version}", source.path)
    stated = release_of(source)
    is_listed = source.path.name in map(posixpath.basename, download.files)
    is_named = _core_name(stated.name or source.top_name) in _possible_names(section, download)
    is_by_metadata = any(map(source.is_file, METADATA_FILES)) and bool(stated.name)
    if is_by_metadata and not is_named and not is_listed:
        raise _wrong_source(source, stated, section)
    if source.mismatch(section.version):
        raise _wrong_source(source, StatedRelease(section.name, str(source.version)), section)
    if not _may_have_version(source, stated, section, download, is_listed, other_version):
        raise _wrong_source(source, stated, section)
    if is_named or source.version:
        return

    states = list(_states_of_patched_files(source, section, finder))
    if any(state not in (FileState.ABSENT, FileState.UNVERIFIED) for state in states):
        return
    if FileState.ABSENT in states and not (is_listed and not is_by_metadata):
        cause = f"has none of the files that the patches change, and nothing says that it is {section.name}"
        advice = f"if it is, name its folder {section.name}-{section.version}, or remove those patches first"
        raise EcgenError(f"{cause}; {advice}", source.path)
    if stated.name.lower() not in _ANY_SOFTWARE and not is_listed:
        raise _wrong_source(source, stated, section)


def _wrong_source(source: Source, stated: StatedRelease, section: Easyconfig) -> EcgenError:
    cause = f"is the source of {stated}, not of {section.name} {section.version}"
    return EcgenError(f"{cause}; use the file that eb fetches for that version", source.path)


def _core_name(name: str) -> str:
    """Return a name that is the same for PyYAML and yaml, or for libfoo and foo-src."""
    return re.sub(r"^(python|py|lib)|(python|py|src|source)$", "", re.sub(r"[^a-z0-9]", "", name.lower()))


def _possible_names(section: Easyconfig, download: Download) -> set[str]:
    """Return what its source may be called: as the software, the file, or the project in an address."""
    names = [section.name, *(folder for url in download.urls for folder in url.split("/")[3:])]
    names += (re.split(r"[-_]v?[0-9]", stem_of(file))[0] for file in (*download.files, *download.names))
    return set(map(_core_name, names)) - {""}


def _may_have_version(
    source: Source, stated: StatedRelease, section: Easyconfig, download: Download, is_listed: bool, other_version: str
) -> bool:
    if not stated.version or _is_version(stated, section.version):
        return True
    if source.version:  # which may leave out the last number
        return not re.fullmatch(r"[0-9]+(\.[0-9]+){2}", stated.version)
    stems = [stem_of(name) for name in download.names]
    if any(section.version not in stem and stem and source.top_name.find(stem) > 0 for stem in stems):
        return True  # the archive of a commit, which may state any version
    is_as_listed = is_listed or source.top_name in map(stem_of, download.files)
    return is_as_listed and not (other_version and stated.has_version(other_version))


def _is_version(stated: StatedRelease, version: str) -> bool:
    """Whether the versions are the same, but for a build, a date or a platform, as in `2.0+dfsg` or `2.0-linux`."""
    mine, wanted = (
        re.split(r"\+|[-_](?!rc|alpha|beta|dev|pre)(?=[a-z]|[0-9a-f]{7})", text)[0]
        for text in (stated.version, version)
    )
    with suppress(InvalidVersion):
        return Version(mine) == Version(wanted)
    return stated.has_version(version) or StatedRelease("", mine).has_version(wanted)


def _states_of_patched_files(source: Source, section: Easyconfig, finder: PatchFinder) -> Iterator[FileState]:
    for spec, patch in read_series(section, finder):
        result = attempt(PatchedSource(source), patch, spec, section)
        yield from (file.state for file in result.files if not file.diff.creates)
