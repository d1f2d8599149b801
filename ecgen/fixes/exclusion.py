"""Leaving a whole suite out of the tests."""

from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Optional, Union

from msgspec import Meta

from ecgen.fixes.base import Fix, Label, Materials, Reach, TrialChange, require_own_easyblock
from ecgen.kb.schema import Observation, Suite, Symptom, as_list
from ecgen.results import Change
from ecgen.trials.model import NotTriable
from ecgen.workspace.revision import Revision


class Exclusions(Fix, tag="exclusion", frozen=True):
    """Suites that go together, as an entry lists them. The entry's condition has the architectures."""

    suite: Union[Suite, Annotated[list[Suite], Meta(min_length=1)]]

    @classmethod
    def observed_in(cls, observation: Observation) -> Iterable[Fix]:
        return [Exclusion(suite, arch) for arch, suites in observation.exclusions.items() for suite in suites]

    def parts(self, archs: Sequence[str], version: Optional[str]) -> Sequence[Fix]:
        return [Exclusion(suite, arch) for arch in archs for suite in as_list(self.suite)]


class Exclusion(Fix, frozen=True):
    """One item of `excluded_tests`."""

    reach: ClassVar[Reach] = Reach.SUITE

    suite: str
    arch: str = ""

    @property
    def label(self) -> Label:
        return Label("exclusion", self.suite, self.arch)

    def is_in(self, revision: Revision) -> bool:
        return revision.easyconfig.excludes(self.suite, self.arch)

    def apply(self, revision: Revision, why: Change) -> bool:
        require_own_easyblock(revision, "excluded_tests")
        comment = _comment_for(why)
        earlier = [change for change in revision.changes if change.kind == why.kind]
        if earlier and earlier[-1].arch == self.arch and _comment_for(earlier[-1]) == comment:
            comment = ()  # one comment heads them both
        revision.draft.exclude(self.suite, self.arch, comment)
        return True

    def remove(self, revision: Revision) -> bool:
        is_listed = self.suite in " ".join(revision.easyconfig.exclusions.get(self.arch, ())).split()
        revision.draft.remove_exclusion(self.suite, self.arch)
        return is_listed

    def for_trial(self, materials: Materials) -> TrialChange:
        raise NotTriable("it leaves no test to run")

    def suits(self, revision: Revision) -> bool:
        return revision.software.has_own_easyblock(revision.easyconfig)

    def doubt(self, revision: Revision) -> Optional[str]:
        return "The source has no such suite" if revision.lacks_suite(self.suite) else None

    def symptoms(self) -> list[Symptom]:
        return [Symptom(suite=self.suite)]

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return Exclusions(self.suite), {}


def _comment_for(why: Change) -> tuple[str, ...]:
    links = [text for text in why.evidence if "://" in text]
    return why.reason, *links[:2]
