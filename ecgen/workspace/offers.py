"""Finds on the robot path how an easyconfig has to list a dependency: its version, suffix and toolchain."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ecgen.easyconfig.model import Dependency
from ecgen.easyconfig.robot import SYSTEM
from ecgen.workspace.revision import Revision

_USUAL_SUFFIXES = ("-CUDA-%(cudaver)s", "", "-Python-%(pyver)s", "-Java-%(javaver)s")


class Offer(NamedTuple):
    """A dependency that has an easyconfig."""

    dependency: Dependency
    file: str
    others: list[str]  # the versions not chosen


class Offers:
    """What the robot path has of one dependency, for the toolchain of one easyconfig."""

    def __init__(self, revision: Revision, name: str, listed: Dependency | None) -> None:
        self._easyconfig = revision.easyconfig.whole_file
        self._name = name
        self._listed = listed
        self._preferred = revision.software.preferred_version(name)
        self._generation = revision.generation

    def meeting(self, accepts: Callable[[str], bool | None]) -> Offer | None:
        """Return the accepted version that most of the generation use."""

        def merit(version: str) -> tuple[int, ...]:
            return bool(accepts(version)), version.startswith(self._preferred)

        for form, suffix in self._forms():
            choice = self._generation.choose(form, suffix, form.toolchain, self._easyconfig.name, merit)
            if choice and accepts(choice.version):
                return Offer(form._replace(version=choice.version), choice.file, choice.others)
        return None

    def best(self) -> Offer | None:
        """Return the listed version if it is there, or else the one that most of the generation use."""
        if self._listed and self._listed.version and (offer := self.of_version(self._listed.version)):
            return offer
        return self.meeting(lambda _: True)

    def of_version(self, version: str) -> Offer | None:
        """Return the offer of a version, which may go on with the toolchain and suffix as in the name of a module."""
        for form, suffix in self._forms():
            for available, file in self._generation.available(self._name, suffix, form.toolchain).items():
                if version in (available, available + suffix, file.removeprefix(f"{self._name}-").removesuffix(".eb")):
                    return Offer(form._replace(version=available), file, [])
        return None

    def _forms(self) -> Iterator[tuple[Dependency, str]]:
        """Yield each way in which it may be built, the likeliest first, with its suffix filled in."""
        easyconfig = self._easyconfig
        versions = {dependency.name: dependency.version for dependency in easyconfig.dependencies()}
        suffixes = [*_USUAL_SUFFIXES, *(dependency.suffix for dependency in easyconfig.dependencies())]
        forms = [self._listed] if self._listed else []
        forms += (Dependency(self._name, None, suffix, chain) for chain in (None, SYSTEM) for suffix in suffixes)
        for form in dict.fromkeys(forms):
            suffix = easyconfig.resolve(form.suffix).replace("%(javaver)s", versions.get("Java") or "%(javaver)s")
            if "%(" not in suffix:
                yield form, suffix
