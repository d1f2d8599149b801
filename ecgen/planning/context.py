"""What a command has to work with: the knowledge, the paths to search, and PyTorch's source."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ecgen.easyconfig.locate import Locator, PatchFinder, folders_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.patches.patch import Patch
from ecgen.patches.source import Folder, Source
from ecgen.software import KNOWN, software_of

if TYPE_CHECKING:
    from ecgen.diagnosis.inventory import Inventory, Shelves
    from ecgen.kb.knowledge import Knowledge


class Context:
    def __init__(
        self,
        sites: Sequence[Path] = (),
        builtin: bool = True,
        robot_paths: str | None = None,
        source: Path | None = None,
        may_be_missing: Sequence[Path] = (),
    ) -> None:
        self.locator = Locator(robot_paths)
        self.source_path = source
        self._sites = sites
        self._builtin = builtin
        self._sources: dict[Path, Source] = {}
        if source and not source.exists():
            raise EcgenError("no such file or folder", source)
        for site in sites:
            if not site.is_dir() and (site.exists() or site not in may_be_missing):
                raise EcgenError("is not a folder of knowledge", site)

    @cached_property
    def knowledge(self) -> Knowledge:
        from ecgen.kb.knowledge import Knowledge

        return Knowledge(self._sites, self._builtin)

    @cached_property
    def shelves(self) -> Shelves:
        from ecgen.diagnosis.inventory import Shelves

        return Shelves()

    def finder(self, easyconfig: Easyconfig, *beside: Path) -> PatchFinder:
        return PatchFinder(self.locator, easyconfig.name, [*beside, easyconfig.path.parent, *self._sites])

    def inventory(self, easyconfig: Easyconfig, finder: PatchFinder, paths: Sequence[Path]) -> Inventory:
        from ecgen.diagnosis.inventory import Inventory

        return Inventory(easyconfig, self.knowledge, finder, self.shelves, paths)

    def announce(
        self, easyconfig: Easyconfig, finder: PatchFinder, path: Path | None = None, all_python: bool = False
    ) -> Source | None:
        """The source for an easyconfig, told which files its patches will need. It is not opened yet."""
        path = path or self.source_path or self._downloaded(easyconfig)
        if path is None or not software_of(easyconfig).has_knowledge:
            return None
        if path not in self._sources:
            self._sources[path] = self._source_at(path)
        contents = (finder.read(patch.name) for patch in easyconfig.patches)
        diffs = (diff for content in contents if content for diff in Patch.parse(content).files)
        self._sources[path].expect((name for diff in diffs for name in (diff.old_path, diff.new_path)), all_python)
        return self._sources[path]

    def source(
        self, easyconfig: Easyconfig, finder: PatchFinder, path: Path | None = None, all_python: bool = False
    ) -> Source | None:
        """A source that the user named must be readable. One that only happens to lie in the source path need not."""
        source = self.announce(easyconfig, finder, path, all_python)
        try:
            if source:
                source.layout.validate(source)
        except EcgenError:
            if path or self.source_path:
                raise
            return None
        return source

    def _source_at(self, path: Path) -> Source:
        if not path.exists():
            raise EcgenError("no such file or folder", path)
        if path.is_dir():
            return Folder(path, KNOWN.layout)
        from ecgen.patches.tarball import Tarball

        return Tarball(path, KNOWN.layout)

    def _downloaded(self, easyconfig: Easyconfig) -> Path | None:
        name = next(iter(easyconfig.sources), None) if software_of(easyconfig).has_knowledge else None
        folders = (folder for root in self.locator.source_paths for folder in folders_of(root, "PyTorch"))
        return next((folder / name for folder in folders if name and os.path.isfile(folder / name)), None)
