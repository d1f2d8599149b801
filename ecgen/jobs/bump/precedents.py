"""Which versions of CUDA's libraries the software has been built with."""

from __future__ import annotations

from functools import cached_property

from ecgen.easyconfig.model import Easyconfig
from ecgen.kb.schema import Observation
from ecgen.software import software_of
from ecgen.target import Target
from ecgen.text import common_ends, natural
from ecgen.workspace import Workspace
from ecgen.workspace.observing import observe


class Precedents:
    """The CUDA easyconfigs in the knowledge and beside the old file. Most software has none."""

    def __init__(self, workspace: Workspace, old: Easyconfig, version: str) -> None:
        self._workspace = workspace
        self._old = old
        self._version = version

    @cached_property
    def _by_version(self) -> list[list[Observation]]:
        """The new version's, then those of the versions before it, and last of those after it."""
        old, knowledge = self._old, self._workspace.knowledge
        if not software_of(old).has_knowledge:
            return []
        versions = sorted({*knowledge.versions, self._version, old.version}, key=natural)
        at = versions.index(self._version)
        groups = []
        for version in (*versions[at::-1], *versions[at + 1 :]):
            nearby = self._workspace.folders.of_version(old.path.parent, version).values()
            seen = [observe(old)] if version == old.version else []
            seen += (found for found in nearby if isinstance(found, Observation))
            seen += knowledge.observed(version).easyconfigs
            groups.append([found for found in seen if "CUDA" in libraries_of(found)])
        return groups

    def model(self, target: Target) -> Observation | None:
        """The one from which a file without CUDA learns which libraries there are."""

        def likeness(seen: Observation) -> tuple[object, ...]:
            return seen.target.toolchain == target.toolchain, seen.cuda == target.cuda, natural(seen.gcc or "")

        return next((max(group, key=likeness) for group in self._by_version if group), None)

    def best(self, name: str, version: str, target: Target) -> tuple[tuple[int, ...], Observation | None]:
        """How much speaks for this version of a library, and the easyconfig that speaks most.

        A release is tested with one series of each library, so its own easyconfigs count most, whatever their CUDA.
        """
        votes: list[tuple[tuple[int, ...], Observation | None]] = [((0,), None)]
        for distance, group in enumerate(self._by_version):
            for order, seen in enumerate(group):
                theirs = libraries_of(seen).get(name, "")
                shared = common_ends(theirs.split("."), version.split("."))[0]
                has_cuda = seen.cuda == target.cuda
                is_twin = has_cuda and seen.target.toolchain == target.toolchain
                if distance == 0 and (theirs == version or shared >= 2):
                    votes.append(((2, theirs == version, is_twin, has_cuda, shared, -order), seen))
                elif theirs == version and has_cuda:
                    votes.append(((1, -distance, is_twin, -order), seen))
        return max(votes, key=lambda vote: vote[0])


def libraries_of(seen: Observation) -> dict[str, str]:
    return {name: version for name, version, *_ in seen.cuda_dependencies}
