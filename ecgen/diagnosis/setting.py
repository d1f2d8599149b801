"""What is known around a failed build: its target, the knowledge, upstream's patches, and perhaps the source."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ecgen.decide.catalogue import Reasons
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.quotes import Quotes
from ecgen.easyconfig.search_paths import PatchFinder, folders_of, usual_folder
from ecgen.kb.schema import Observation, PatchFacts
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.patches.placement import misplacement
from ecgen.publish.history import find_checkout
from ecgen.software import KNOWN
from ecgen.software.base import Software
from ecgen.target import Target
from ecgen.workspace import Workspace
from ecgen.workspace.observations import patch_facts
from ecgen.workspace.revision import Revision


class Setting:
    """One for all the runs of a target. `built` is their easyconfig, if the user named it."""

    def __init__(self, workspace: Workspace, software: str, target: Target, built: Revision | None) -> None:
        self.workspace = workspace
        self.knowledge = workspace.knowledge
        self.software = KNOWN if software == KNOWN.name else Software(software)
        self.target = target
        self.built = built
        self._applies: dict[str, bool | None] = {}

    @cached_property
    def siblings(self) -> list[Observation]:
        if self.built:
            return self.built.siblings.all
        return self.knowledge.observed(self.target.version).easyconfigs

    @cached_property
    def upstream(self) -> Observation | None:
        return self.built.siblings.upstream if self.built else self.knowledge.upstream_for(self.target, "")

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.knowledge, self.target)

    @cached_property
    def holders(self) -> dict[str, list[Observation]]:
        """The easyconfigs that list each patch, of the newest version first."""
        versions = self.knowledge.versions if self.software.has_knowledge else []
        observations = [seen for version in reversed(versions) for seen in self.knowledge.observed(version).easyconfigs]
        observations += [seen for seen in self.siblings if seen.release is None]
        holders: dict[str, list[Observation]] = {}
        for seen in dict.fromkeys(observations):
            for name in seen.patches:
                holders.setdefault(name, []).append(seen)
        return holders

    def facts(self, name: str) -> PatchFacts:
        for seen in self.holders.get(name, ()):
            if known := self.knowledge.observed(seen.version).patches.get(name):
                return known
        return patch_facts(self.finder.read(name) or b"")

    @cached_property
    def _folders(self) -> list[Path]:
        """Beside the easyconfig or, without one, in the checkout that the user is in."""
        if self.built:
            return [self.built.destination.path.parent, self.built.destination.origin.parent, *self.knowledge.sites]
        checkout = find_checkout(Path())
        usual = [usual_folder(checkout, self.software.name)] if checkout else []
        return [Path(), *usual, *self.knowledge.sites]

    @cached_property
    def finder(self) -> PatchFinder:
        return PatchFinder(self.workspace.locator, self.software.name, self._folders)

    @cached_property
    def quotes(self) -> Quotes:
        roots = self.workspace.locator.robot_paths
        folders = [*self._folders, *(folder for root in roots for folder in folders_of(root, self.software.name))]
        return Quotes(folders, self.software.name)

    @cached_property
    def _source(self) -> PatchedSource | None:
        if self.workspace.sources.named is None:
            return None
        if self.built:
            return self.built.patched_source()
        return PatchedSource(self.workspace.sources.open_named(self.software.layout))

    def tried(self, proposal: Proposal) -> Proposal:
        """With a source, it says of a patch whether it applies there, to what it meant."""
        name = proposal.label.value
        if self._source is None or not name.endswith(".patch"):
            return proposal
        if name not in self._applies:
            self._applies[name] = applies(self.finder.read(name), name, self._source)
        return proposal._replace(applies=self._applies[name])


def applies(content: bytes | None, name: str, source: PatchedSource) -> bool | None:
    """None if that cannot be tried."""
    if content is None:
        return None
    result = source.attempt(Patch.parse(content))
    if result.problem or misplacement(result, name):
        return False
    return None if result.unverified else True
