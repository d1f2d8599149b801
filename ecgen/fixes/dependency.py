"""Setting or dropping a dependency."""

import re
from typing import Annotated, Optional

from msgspec import Meta

from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING, FOR_RUNNING, Dependency
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label
from ecgen.kb.schema import Claim
from ecgen.results import Change
from ecgen.workspace.offers import Offer, Offers
from ecgen.workspace.revision import Preference, Revision

_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,100}"
_ModuleWord = Annotated[str, Meta(pattern=rf"\A{_WORD}\Z")]


class SetDependency(Fix, tag="dependency", frozen=True):
    """Sets a dependency. With no version, any that is listed will do, and a new one comes from the robot path."""

    name: _ModuleWord
    version: Optional[_ModuleWord] = None
    build: bool = False

    @classmethod
    def parse(cls, spelling: str, build: bool) -> "SetDependency":
        match = re.fullmatch(f"({_WORD})(?:/({_WORD}))?", spelling.strip())
        if not match:
            raise EcgenError(f"{spelling!r} is not of the form NAME or NAME/VERSION")
        return cls(match[1], match[2], build)

    @property
    def label(self) -> Label:
        value = f"{self.name}/{self.version}" if self.version else self.name
        return Label("build-dependency" if self.build else "dependency", value)

    def find_entry(self, revision: Revision) -> Optional[Dependency]:
        """Return the entry that it would replace, of whatever version."""
        return _find_listed(revision, self.name, self._choose_list(revision))

    def find_offer(self, revision: Revision) -> Optional[Offer]:
        """Return its easyconfig on the robot path."""
        entry = self.find_entry(revision) or _find_listed(revision, self.name, FOR_BUILDING)
        offers = Offers(revision, self.name, entry)
        return offers.of_version(self.version) if self.version else offers.best()

    def describe_absence(self, revision: Revision) -> str:
        return f"the robot path has no {self.label.value} for {revision.easyconfig.toolchain}"

    def is_in(self, revision: Revision) -> bool:
        entry = self.find_entry(revision)
        if entry is None:
            return False
        if self.version is None:
            return True
        offer = self.find_offer(revision)
        return offer.dependency == entry if offer else self.version == entry.version

    def apply(self, revision: Revision, why: Change) -> bool:
        absence = self.describe_absence(revision)
        if offer := self.find_offer(revision):
            new = offer.dependency
            revision.prefer(Preference(self.name, new.version, offer.others))
        elif self.version:
            old = self.find_entry(revision) or Dependency(self.name, None)
            new = old._replace(version=self.version)
            revision.warnings.append(f"{absence}; it needs an easyconfig before this one can be built")
        else:
            revision.warnings.append(f"{why.id} is left out: {absence}")
            return False
        # EasyBuild can load only one version, so both lists must agree.
        for parameter in BOTH_LISTS:
            if parameter == self._choose_list(revision) or _find_listed(revision, self.name, parameter):
                revision.draft.set_dependency(new, parameter)
        return True

    def remove(self, revision: Revision) -> bool:
        return revision.draft.remove_dependency(self.name, FOR_BUILDING if self.build else FOR_RUNNING, self.version)

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        if self.find_entry(revision):
            return False
        return bool(re.search(rf"""\(['"]{re.escape(self.name)}['"],""", removed_code))

    def is_at_hand(self, revision: Revision) -> bool:
        return self.find_offer(revision) is not None

    def doubt(self, revision: Revision) -> Optional[str]:
        if self.version and not self.is_at_hand(revision) and SetDependency(self.name).is_at_hand(revision):
            return f"The robot path has only other versions for {revision.easyconfig.toolchain}"
        return None

    def claim(self) -> Optional[Claim]:
        return Claim(self.name, "version", self.version, "dependency") if self.version else None

    def _choose_list(self, revision: Revision) -> str:
        """Return the parameter that it belongs in. What is needed for running is there for the build too."""
        if not self.build:
            return FOR_RUNNING
        if _find_listed(revision, self.name, FOR_RUNNING) and not _find_listed(revision, self.name, FOR_BUILDING):
            return FOR_RUNNING
        return FOR_BUILDING


class DropDependency(Fix, tag="drop-dependency", frozen=True):
    """Takes a dependency out of both lists. `build` only says that it is known to be in `builddependencies`."""

    name: _ModuleWord
    build: bool = False

    @property
    def label(self) -> Label:
        return Label("dropped-build-dependency" if self.build else "dropped-dependency", self.name)

    def is_in(self, revision: Revision) -> bool:
        return not any(_find_listed(revision, self.name, parameter) for parameter in BOTH_LISTS)

    def apply(self, revision: Revision, why: Change) -> bool:
        for parameter in BOTH_LISTS:
            revision.draft.remove_dependency(self.name, parameter)
        return True

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return False


def _find_listed(revision: Revision, name: str, parameter: str) -> Optional[Dependency]:
    return next((entry for entry in revision.easyconfig.dependencies(parameter) if entry.name == name), None)
