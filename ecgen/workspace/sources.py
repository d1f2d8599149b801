"""Finds and opens the source of an easyconfig, each source once."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ecgen.easyconfig.expressions import NotDetermined
from ecgen.easyconfig.finder import PatchFinder
from ecgen.easyconfig.folders import folders_of
from ecgen.easyconfig.locate import Locator
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.patches.layout import Layout
from ecgen.patches.source import Folder, Source
from ecgen.software import software_of
from ecgen.workspace.fitting import METADATA_FILES
from ecgen.workspace.series import read_series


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
        """The source for an easyconfig, told which files its patches will need. It is not read yet."""
        path = self.named
        # As a rule only where there is knowledge: for a whole repository it would mean unpacking every source.
        if path is None and (of_any_software or software_of(easyconfig).has_knowledge):
            path = self._downloaded(easyconfig)
        if path is None:
            return None
        layout = software_of(easyconfig).layout
        key = (path, type(layout))
        if key not in self._opened:
            self._opened[key] = _source_at(path, layout)
        self._opened[key].expect([*METADATA_FILES, *_patched_files(easyconfig, finder)])
        return self._opened[key]

    def open(self, easyconfig: Easyconfig, finder: PatchFinder, of_any_software: bool = False) -> Source | None:
        """A source that the user named must be readable. One that only happens to lie in the source path need not."""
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
        """For a job that has no easyconfig."""
        assert self.named is not None
        source = self._opened.setdefault((self.named, type(layout)), _source_at(self.named, layout))
        layout.validate(source)
        return source

    def to_extract(self, easyconfig: Easyconfig) -> Source | None:
        """Of any software. Nothing is read ahead, so that extracting it is the only pass."""
        path = self.named or self._downloaded(easyconfig)
        return _source_at(path, software_of(easyconfig).layout) if path else None

    def _downloaded(self, easyconfig: Easyconfig) -> Path | None:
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
    from ecgen.patches.tarball import Tarball

    return Tarball(path, layout)
