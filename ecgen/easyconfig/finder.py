"""Finds the patches of an easyconfig where EasyBuild's fetch step would."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ecgen.easyconfig.folders import folders_of, tree_of
from ecgen.easyconfig.specs import PatchSpec
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes

if TYPE_CHECKING:
    from ecgen.easyconfig.locate import Locator
    from ecgen.easyconfig.model import Easyconfig

MAX_PATCH_BYTES = 32 * MB


class PatchFinder:
    """The patches within reach of one easyconfig."""

    def __init__(self, locator: Locator, software: str, beside: Sequence[Path]) -> None:
        self.locator = locator
        self.planned: dict[str, bytes] = {}  # not yet written
        self._software = software
        self._beside = beside
        self._listed: dict[str, PatchSpec] = {}
        self._folders: dict[object, list[Path]] = {}
        self._contents: dict[PatchSpec, bytes | None] = {}

    @classmethod
    def of(cls, easyconfig: Easyconfig, locator: Locator, beside: Sequence[Path]) -> PatchFinder:
        """One that knows by a bare name how the easyconfig, or the part, lists a patch."""
        finder = cls(locator, easyconfig.whole_file.name, beside)
        with suppress(EcgenError):  # whoever needs the patches refuses
            finder._listed = {patch.name: patch for patch in easyconfig.all_patches}
        return finder

    def _spec(self, patch: str | PatchSpec) -> PatchSpec:
        if isinstance(patch, PatchSpec):
            return patch
        return self._listed.get(patch, PatchSpec(patch))

    def folders(self, patch: PatchSpec) -> list[Path]:
        """Where to look, the folder that wins first."""
        key = patch.location, patch.is_url, patch.of_extension
        if key not in self._folders:
            self._folders[key] = list(dict.fromkeys(self._search_order(patch)))
        return self._folders[key]

    def _search_order(self, patch: PatchSpec) -> Iterator[Path]:
        software = patch.location or self._software
        for root in self._roots(patch):
            # EasyBuild tries all three, and takes the last that has the file.
            for folder in reversed(folders_of(root, software)):
                if patch.of_extension:
                    yield from (folder / "extensions", folder / "packages")
                yield folder

    def _roots(self, patch: PatchSpec) -> Iterator[Path]:
        if patch.is_url:
            yield from self.locator.source_paths[:1]
            return
        if patch.location:
            # Upstream's CI looks in the easyconfig's own tree, as eb does once that is on the robot path.
            yield from filter(None, (tree_of(folder, self._software) for folder in self._beside))
        else:
            yield from self._beside
        yield from self.locator.patch_paths

    def copies(self, patch: str | PatchSpec) -> Iterator[Path]:
        """Each file of that name, the one that EasyBuild takes first."""
        spec = self._spec(patch)
        name = posixpath.basename(spec.name) if spec.is_url else spec.name
        for folder in self.folders(spec):
            if os.path.isfile(os.path.join(folder, name)):  # making a Path takes longer than asking the file system
                yield folder / name

    def read(self, patch: str | PatchSpec) -> bytes | None:
        """The file that EasyBuild would take."""
        spec = self._spec(patch)
        if spec.name in self.planned:
            return self.planned[spec.name]
        if spec not in self._contents:
            self._contents[spec] = next((read_bytes(path, MAX_PATCH_BYTES) for path in self.copies(spec)), None)
        return self._contents[spec]
