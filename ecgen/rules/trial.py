"""The patches of an easyconfig, tried on a source that may not be all that the build has."""

from __future__ import annotations

import posixpath

from ecgen.easyconfig.finder import PatchFinder
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.patches.hunks import FileState
from ecgen.patches.source import Source
from ecgen.software import software_of
from ecgen.workspace.series import apply_series


class PatchTrial:
    """How each patch fared, and whether that says how it fares in the build."""

    def __init__(self, easyconfig: Easyconfig, finder: PatchFinder, source: Source) -> None:
        self._easyconfig = easyconfig
        self.series = apply_series(easyconfig, finder, source)
        self.results = self.series.results

    def excuse(self, name: str) -> str | None:
        """Why a patch that fails here may apply in the build."""
        names = [patch.name for patch in self._easyconfig.patches]
        earlier = self._easyconfig.patches[: names.index(name)]
        failed = [file for file in self.results[name].files if file.state in (FileState.ABSENT, FileState.FAILED)]
        failed_names = {posixpath.basename(file.path) for file in failed}
        for patch in earlier:
            if patch.is_copied and posixpath.basename(patch.name) in failed_names:
                return f"it changes {patch.name}, which is copied into the source"
            if not patch.is_copied and self._was_not_tried(patch):
                return f"it fails, but may need {patch.name}, which was not tried"
        is_one_of_several = len(self._easyconfig.sources) > 1 and not software_of(self._easyconfig).has_knowledge
        if is_one_of_several and failed and all(file.state is FileState.ABSENT for file in failed):
            return f"{failed[0].path} is not in this source, but may be in one of the others"
        return None

    def may_lack_change(self, path: str) -> bool:
        """Whether a patch that was not applied here may change the file in the build."""
        for patch in self._easyconfig.patches:
            result = self.results.get(patch.name)
            if result is None and (not patch.is_copied or posixpath.basename(patch.name) == path):
                return True
            if result and (result.doubt or (result.problem and path in result.paths)):
                return True
        return False

    def _was_not_tried(self, patch: PatchSpec) -> bool:
        """A `.patch` that is plainly missing does not count: the build stops there too."""
        if patch.name in self.results:
            return self.results[patch.name].doubt is not None
        return patch.is_url or "%(" in patch.name or not patch.name.endswith(".patch")

    def missing_folder(self, path: str) -> str | None:
        """The topmost folder on the way to a file that the source lacks."""
        parts = path.split("/")
        folders = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
        return next((folder for folder in folders if not self.series.source.source.has_folder(folder)), None)
