"""Finds and opens the source of an easyconfig, each source once."""

from __future__ import annotations

import os
from pathlib import Path

from ecgen.easyconfig.locate import Locator, PatchFinder, folders_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.patches.layout import Layout
from ecgen.patches.patch import Patch
from ecgen.patches.source import Folder, Source
from ecgen.software import software_of


class Sources:
    """The source that the user named, or else the one that EasyBuild has downloaded."""

    def __init__(self, locator: Locator, named: Path | None) -> None:
        if named and not named.exists():
            raise EcgenError("no such file or folder", named)
        self.named = named
        self._locator = locator
        self._opened: dict[Path, Source] = {}

    def announce(self, easyconfig: Easyconfig, finder: PatchFinder, all_python: bool = False) -> Source | None:
        """The source for an easyconfig, told which files its patches will need. It is not read yet."""
        software = software_of(easyconfig)
        path = self.named or self._downloaded(easyconfig)
        if path is None or not software.has_knowledge:
            return None
        if path not in self._opened:
            self._opened[path] = _source_at(path, software.layout)
        patches = [Patch.parse(finder.read(spec.name) or b"") for spec in easyconfig.patches]
        names = [name for patch in patches for diff in patch.files for name in (diff.old_path, diff.new_path)]
        self._opened[path].expect(names, all_python)
        return self._opened[path]

    def open(self, easyconfig: Easyconfig, finder: PatchFinder, all_python: bool = False) -> Source | None:
        """A source that the user named must be readable. One that only happens to lie in the source path need not."""
        source = self.announce(easyconfig, finder, all_python)
        try:
            if source:
                source.layout.validate(source)
        except EcgenError:
            if self.named:
                raise
            return None
        return source

    def open_named(self, layout: Layout) -> Source:
        """For a job that has no easyconfig."""
        assert self.named is not None
        source = self._opened.setdefault(self.named, _source_at(self.named, layout))
        layout.validate(source)
        return source

    def _downloaded(self, easyconfig: Easyconfig) -> Path | None:
        if not software_of(easyconfig).has_knowledge or not easyconfig.sources or not easyconfig.sources[0]:
            return None
        folders = [folder for root in self._locator.source_paths for folder in folders_of(root, easyconfig.name)]
        return next(filter(os.path.isfile, (folder / easyconfig.sources[0] for folder in folders)), None)


def _source_at(path: Path, layout: Layout) -> Source:
    if path.is_dir():
        return Folder(path, layout)
    from ecgen.patches.tarball import Tarball

    return Tarball(path, layout)
