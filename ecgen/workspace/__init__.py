"""What a job works with: the paths, the knowledge, the siblings, the source and the easyconfig being revised."""

from __future__ import annotations

from pathlib import Path

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import Locator, PatchFinder
from ecgen.kb.knowledge import Knowledge
from ecgen.workspace.observations import Folders
from ecgen.workspace.requirements import generation_of
from ecgen.workspace.sources import Sources


class Workspace:
    """What all the easyconfigs of one command share."""

    def __init__(self, knowledge: Knowledge, locator: Locator, source: Path | None) -> None:
        self.knowledge = knowledge
        self.locator = locator
        self.sources = Sources(locator, source)
        self.folders = Folders()
        self._generations: dict[tuple[object, ...], RobotIndex] = {}

    def generation(self, easyconfig: Easyconfig, *beside: Path) -> RobotIndex:
        """Return what the robot path has for the easyconfig's toolchain. Each generation is read once."""
        index = generation_of(easyconfig, self.locator, beside)
        return self._generations.setdefault((index.toolchain, *index.roots), index)

    def finder(self, easyconfig: Easyconfig, *beside: Path) -> PatchFinder:
        return PatchFinder.of(easyconfig, self.locator, [*beside, easyconfig.path.parent, *self.knowledge.sites])
