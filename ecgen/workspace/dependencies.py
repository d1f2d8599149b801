"""Finds on the robot path how an easyconfig has to list a dependency: its version, suffix and toolchain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ecgen.easyconfig.folders import tree_of
from ecgen.easyconfig.generation import SYSTEM, Generation
from ecgen.easyconfig.model import Dependency
from ecgen.workspace.revision import Revision

_USUAL_SUFFIXES = ("-CUDA-%(cudaver)s", "", "-Python-%(pyver)s", "-Java-%(javaver)s")


class Found(NamedTuple):
    """A dependency that has an easyconfig."""

    dependency: Dependency
    file: str
    others: list[str]  # the versions not chosen


class Offers:
    """What the robot path has of one dependency, for the toolchain of one easyconfig."""

    def __init__(self, revision: Revision, name: str, listed: Dependency | None) -> None:
        self._easyconfig = easyconfig = revision.easyconfig.whole_file
        self._name = name
        self._listed = listed
        self._preferred = revision.software.preferred_version(name)
        # A checkout may be newer than the robot path.
        folder = revision.place.path.parent
        roots = [*revision.workspace.locator.robot_paths, *filter(None, [tree_of(folder, easyconfig.name)])]
        self._generation = Generation(easyconfig.toolchain, list(dict.fromkeys(roots)))

    def best(self) -> Found | None:
        """The listed version if it is there, or else the one that most of the generation use."""
        if self._listed and self._listed.version and (found := self.of_version(self._listed.version)):
            return found
        for form, suffix in self._forms():
            if choice := self._generation.choose(form, suffix, form.toolchain, self._easyconfig.name, self._preferred):
                return Found(form._replace(version=choice.version), choice.file, choice.others)
        return None

    def of_version(self, version: str) -> Found | None:
        """The version may go on as in the name of a module, with the toolchain and the suffix."""
        for form, suffix in self._forms():
            for each, file in self._generation.available(self._name, suffix, form.toolchain).items():
                if version in (each, each + suffix, file.removeprefix(f"{self._name}-").removesuffix(".eb")):
                    return Found(form._replace(version=each), file, [])
        return None

    def _forms(self) -> Iterator[tuple[Dependency, str]]:
        """Each way in which it may be built, the likeliest first, with its suffix filled in."""
        easyconfig = self._easyconfig
        versions = {dependency.name: dependency.version for dependency in easyconfig.dependencies()}
        suffixes = [*_USUAL_SUFFIXES, *(dependency.suffix for dependency in easyconfig.dependencies())]
        forms = [self._listed] if self._listed else []
        forms += (Dependency(self._name, None, suffix, chain) for chain in (None, SYSTEM) for suffix in suffixes)
        for form in dict.fromkeys(forms):
            suffix = easyconfig.resolve(form.suffix).replace("%(javaver)s", versions.get("Java") or "%(javaver)s")
            if "%(" not in suffix:
                yield form, suffix
