"""What a job works with: the paths, the knowledge, the siblings, the source and the easyconfig being revised."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import Locator, PatchFinder
from ecgen.kb.knowledge import Knowledge
from ecgen.workspace.refs import OtherRefs
from ecgen.workspace.requirements import generation_of
from ecgen.workspace.siblings import Folders
from ecgen.workspace.sources import Sources
from ecgen.workspace.suppliers import Suppliers


class Workspace:
    """What all the easyconfigs of one command share."""

    def __init__(self, knowledge: Knowledge, locator: Locator, source: Path | None, refs: Sequence[str] = ()) -> None:
        self.knowledge = knowledge
        self.locator = locator
        self.sources = Sources(locator, source)
        self.refs = OtherRefs(refs)
        self.folders = Folders()
        self._generations: dict[tuple[object, ...], RobotIndex] = {}
        self.suppliers = cache(Suppliers)  # of a generation

    def generation(self, easyconfig: Easyconfig, *beside: Path) -> RobotIndex:
        """Return what the robot path has for the easyconfig's toolchain. Each generation is read once."""
        index = generation_of(easyconfig, self.locator, beside)
        return self._generations.setdefault((index.toolchain, *index.roots), index)

    def finder(self, easyconfig: Easyconfig, *beside: Path) -> PatchFinder:
        return PatchFinder.of(easyconfig, self.locator, [*beside, easyconfig.path.parent, *self.knowledge.sites])
