"""Finds and opens the source of an easyconfig, each source once."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.expressions import NotDetermined
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import Locator, PatchFinder, folders_of
from ecgen.errors import EcgenError
from ecgen.patches.source import Folder, Layout, Source
from ecgen.software import software_of
from ecgen.text import plain_name
from ecgen.workspace.series import read_series

METADATA_FILES = ("PKG-INFO", "DESCRIPTION")  # of Python's and R's packages
_ARCHIVE = re.compile(r"(?i)(\.tar(\.\w+)?|\.t[gbx]z2?|\.zip|\.crate)$")
_NAME_AND_VERSION = re.compile(r"(?:(.+?)[-_])??v?([0-9]+(?:\.[0-9]|[0-9]{5}).*)")  # pytorch-v2.1.2


class StatedRelease(NamedTuple):
    """What a source says that it is. Either field is empty if it does not."""

    name: str
    version: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def is_named(self, name: str) -> bool:
        return plain_name(self.name) == plain_name(name)

    def has_version(self, version: str) -> bool:
        """Whether it states this version, be it with a word after it as in `1.2-src`."""
        mine, other = (re.sub(r"[-_]", ".", text.lower()).removeprefix("v") for text in (self.version, version))
        return bool(re.fullmatch(rf"{re.escape(other)}(\.0)*(\.(src|source|orig|release|stable|final).*)?", mine))


def stem_of(file: str) -> str:
    """Return the name of an archive without its folder and ending."""
    return _ARCHIVE.sub("", posixpath.basename(file))


def ending_of(file: str) -> str:
    """Return how an archive is packed, such as `.tar.gz`, or nothing for any other file."""
    match = _ARCHIVE.search(file)
    ending = match[0].lower() if match else ""
    return {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".tbz": ".tar.bz2", ".txz": ".tar.xz"}.get(ending, ending)


def release_of(source: Source) -> StatedRelease:
    for file in METADATA_FILES:
        text = (source.read(file) or b"").decode(errors="replace")
        name = re.search(r"(?m)^(?:Name|Package): *(\S+)", text)
        version = re.search(r"(?m)^Version: *(\S+)", text)
        if name and version:
            return StatedRelease(name[1], version[1])
    top = source.top_name.partition("/")[0]
    named = _NAME_AND_VERSION.fullmatch(top) or _NAME_AND_VERSION.fullmatch(_stem(source))
    return StatedRelease(named[1] or "", named[2]) if named else StatedRelease("", "")


def owner_of(source: Source, easyconfig: Easyconfig) -> Easyconfig | None:
    """Return the easyconfig or the part that the source is of, if any."""
    if software_of(easyconfig).has_knowledge:
        return easyconfig  # its layout tells the version, whatever the file is called
    sections = list(filter(_has_source, (easyconfig, *easyconfig.parts)))
    release = release_of(source)
    fitting = [
        section for section in sections if release.is_named(section.name) and release.has_version(section.version)
    ]
    fitting = fitting or [section for section in sections if stem_of(section.sources[0] or "") == _stem(source)]
    if fitting:
        return next((section for section in fitting if section.has_patches), fitting[0])
    return _likely_owner(release, easyconfig, sections)


def _likely_owner(release: StatedRelease, easyconfig: Easyconfig, sections: list[Easyconfig]) -> Easyconfig | None:
    """Return the owner of a source that is called otherwise than its package, unless its name speaks against that."""
    has_own_source = easyconfig in sections or not easyconfig.parts
    if not release.version:
        patched = [section for section in sections if section.has_patches]
        if len(patched) == 1:
            return patched[0]
        return easyconfig if has_own_source else None
    is_of_a_part = any(release.is_named(part.name) for part in easyconfig.parts)
    if has_own_source and release.has_version(easyconfig.version) and not is_of_a_part:
        return easyconfig
    same_version = [section for section in sections if release.has_version(section.version)]
    return same_version[0] if len(same_version) == 1 and not release.name else None


def _has_source(section: Easyconfig) -> bool:
    try:
        return bool(section.sources)
    except EcgenError:
        return False  # the rules say that it cannot be read


def _stem(source: Source) -> str:
    return stem_of(os.path.abspath(source.path))


class Sources:
    """The source that the user named, or else the one that EasyBuild has downloaded."""

    def __init__(self, locator: Locator, named: Path | None) -> None:
        if named and not named.exists():
            raise EcgenError("no such file or folder", named)
        self.named = named
        self._locator = locator
        self._opened: dict[tuple[Path, type[Layout]], Source] = {}
        self.unusable: dict[Path, EcgenError] = {}  # why a downloaded source was passed over, by easyconfig

    def announce(self, easyconfig: Easyconfig, finder: PatchFinder, of_any_software: bool = False) -> Source | None:
        """Return the source of an easyconfig, unread, but told which files its patches will need."""
        path = self.named
        # As a rule only where there is knowledge: for a whole repository it would mean unpacking every source.
        if path is None and (of_any_software or software_of(easyconfig).has_knowledge):
            path = self._find_download(easyconfig)
        if path is None:
            return None
        layout = software_of(easyconfig).layout
        key = (path, type(layout))
        if key not in self._opened:
            self._opened[key] = _source_at(path, layout)
        self._opened[key].expect([*METADATA_FILES, *_patched_files(easyconfig, finder)])
        return self._opened[key]

    def open(self, easyconfig: Easyconfig, finder: PatchFinder, of_any_software: bool = False) -> Source | None:
        """Return the source of an easyconfig. It is an error if the user named one that cannot be read."""
        source = self.announce(easyconfig, finder, of_any_software)
        try:
            if source:
                source.layout.validate(source)
        except EcgenError as error:
            if self.named:
                raise
            self.unusable[easyconfig.path] = error
            return None
        return source

    def open_named(self, layout: Layout) -> Source:
        """Return the source that the user named, for a job that has no easyconfig."""
        assert self.named is not None
        source = self._opened.setdefault((self.named, type(layout)), _source_at(self.named, layout))
        layout.validate(source)
        return source

    def to_extract(self, easyconfig: Easyconfig) -> Source | None:
        """Return the source of any software, unread, so that extracting it is the only pass."""
        path = self.named or self._find_download(easyconfig)
        return _source_at(path, software_of(easyconfig).layout) if path else None

    def _find_download(self, easyconfig: Easyconfig) -> Path | None:
        try:
            name = next(iter(easyconfig.sources), None)
        except NotDetermined:
            return None
        software = easyconfig.whole_file.name
        folders = [folder for root in self._locator.source_paths for folder in folders_of(root, software)]
        if easyconfig.is_extension:
            folders = [place for folder in folders for place in (folder / "extensions", folder / "packages", folder)]
        return next(filter(os.path.isfile, (folder / name for folder in folders if name)), None)


def _patched_files(easyconfig: Easyconfig, finder: PatchFinder) -> Iterator[str]:
    for section in (easyconfig, *easyconfig.parts):
        with suppress(EcgenError):  # whoever applies the patches meets it again
            for _, patch in read_series(section, finder):
                yield from (name for diff in patch.files for name in (diff.old_path, diff.new_path))


def _source_at(path: Path, layout: Layout) -> Source:
    if path.is_dir():
        return Folder(path, layout)
    from ecgen.patches.archive import Tarball

    return Tarball(path, layout)
