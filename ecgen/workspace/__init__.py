"""What a job works with: the paths, the knowledge, the siblings, the source and the easyconfig being revised."""

from __future__ import annotations

from pathlib import Path

from ecgen.easyconfig.locate import Locator, PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.kb.knowledge import Knowledge
from ecgen.workspace.folders import Folders
from ecgen.workspace.sources import Sources


class Workspace:
    """What all the easyconfigs of one command share."""

    def __init__(self, knowledge: Knowledge, locator: Locator, source: Path | None) -> None:
        self.knowledge = knowledge
        self.locator = locator
        self.sources = Sources(locator, source)
        self.folders = Folders()

    def finder(self, easyconfig: Easyconfig, *beside: Path) -> PatchFinder:
        folders = [*beside, easyconfig.path.parent, *self.knowledge.sites]
        return PatchFinder(self.locator, easyconfig.whole_file.name, folders)
