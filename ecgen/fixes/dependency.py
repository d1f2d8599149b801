"""Setting or dropping a dependency."""

import re
from typing import Annotated, Optional

from msgspec import Meta

from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING, FOR_RUNNING, Dependency
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label
from ecgen.kb.schema import Claim
from ecgen.results import Change
from ecgen.text import listing
from ecgen.workspace.offers import Offer, Offers
from ecgen.workspace.revision import Revision

_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,100}"
_ModuleWord = Annotated[str, Meta(pattern=rf"\A{_WORD}\Z")]


def listed(revision: Revision, name: str, parameter: str) -> Optional[Dependency]:
    return next((each for each in revision.easyconfig.dependencies(parameter) if each.name == name), None)


class SetDependency(Fix, tag="dependency", frozen=True):
    """With no version, any that is listed will do, and a new one is taken from the robot path."""

    name: _ModuleWord
    version: Optional[_ModuleWord] = None
    build: bool = False

    @classmethod
    def parse(cls, spelling: str, build: bool) -> "SetDependency":
        found = re.fullmatch(f"({_WORD})(?:/({_WORD}))?", spelling.strip())
        if not found:
            raise EcgenError(f"{spelling!r} is not of the form NAME or NAME/VERSION")
        return cls(found[1], found[2], build)

    @property
    def label(self) -> Label:
        value = f"{self.name}/{self.version}" if self.version else self.name
        return Label("build-dependency" if self.build else "dependency", value)

    def _parameter(self, revision: Revision) -> str:
        """The list that it belongs in. What is needed for running is there for the build too."""
        is_only_for_running = listed(revision, self.name, FOR_RUNNING) and not listed(revision, self.name, FOR_BUILDING)
        return FOR_BUILDING if self.build and not is_only_for_running else FOR_RUNNING

    def present(self, revision: Revision) -> Optional[Dependency]:
        return listed(revision, self.name, self._parameter(revision))

    def offer(self, revision: Revision) -> Optional[Offer]:
        """Its easyconfig on the robot path."""
        offers = Offers(revision, self.name, self.present(revision) or listed(revision, self.name, FOR_BUILDING))
        return offers.of_version(self.version) if self.version else offers.best()

    def absence(self, revision: Revision) -> str:
        """What to say if there is no offer."""
        return f"the robot path has no {self.label.value} for {revision.easyconfig.toolchain}"

    def is_in(self, revision: Revision) -> bool:
        present = self.present(revision)
        if present is None or self.version is None:
            return present is not None
        found = self.offer(revision)
        return found.dependency == present if found else self.version == present.version

    def apply(self, revision: Revision, why: Change) -> bool:
        found, present = self.offer(revision), self.present(revision)
        if found is None and self.version is None:
            revision.warnings.append(f"{why.id} is left out: {self.absence(revision)}")
            return False
        if found is None:
            revision.warnings.append(f"{self.absence(revision)}; it needs an easyconfig before this one can be built")
        elif found.others:
            revision.warnings.append(f"{self.name} {found.dependency.version} is preferred to {listing(found.others)}")
        new = found.dependency if found else (present or Dependency(self.name, None))._replace(version=self.version)
        # EasyBuild can load only one version, so both lists must agree.
        for parameter in BOTH_LISTS:
            if parameter == self._parameter(revision) or listed(revision, self.name, parameter):
                revision.draft.set_dependency(new, parameter)
        return True

    def remove(self, revision: Revision) -> bool:
        return revision.draft.remove_dependency(self.name, FOR_BUILDING if self.build else FOR_RUNNING, self.version)

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return not self.present(revision) and bool(re.search(rf"""\(['"]{re.escape(self.name)}['"],""", removed_code))

    def is_at_hand(self, revision: Revision) -> bool:
        return self.offer(revision) is not None

    def doubt(self, revision: Revision) -> Optional[str]:
        if self.version and not self.is_at_hand(revision) and SetDependency(self.name).is_at_hand(revision):
            return f"The robot path has only other versions for {revision.easyconfig.toolchain}"
        return None

    def claim(self) -> Optional[Claim]:
        return Claim(self.name, "version", self.version, "dependency") if self.version else None


class DropDependency(Fix, tag="drop-dependency", frozen=True):
    """From whichever list has it. `build` only says that this is known to be `builddependencies`."""

    name: _ModuleWord
    build: bool = False

    @property
    def label(self) -> Label:
        return Label("dropped-build-dependency" if self.build else "dropped-dependency", self.name)

    def is_in(self, revision: Revision) -> bool:
        return not any(listed(revision, self.name, parameter) for parameter in BOTH_LISTS)

    def apply(self, revision: Revision, why: Change) -> bool:
        for parameter in BOTH_LISTS:
            revision.draft.remove_dependency(self.name, parameter)
        return True

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return False
