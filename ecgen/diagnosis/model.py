"""What a diagnosis finds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum, auto
from functools import cached_property
from itertools import groupby
from sys import intern
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ecgen.decide.proposal import Alternative, Basis, Proposal
from ecgen.fixes.base import Label, Reach
from ecgen.kb.schema import Entry, Symptom
from ecgen.logs.model import Excerpt, Failure, Run
from ecgen.results import CauseKind, Outcome, Step, Verdict
from ecgen.suites import CaseId
from ecgen.text import group_by

if TYPE_CHECKING:
    from ecgen.diagnosis.context import BuildContext

# For any other kind, a skip would only hide the damage.
SKIPPABLE = (CauseKind.TEST, CauseKind.UNKNOWN)
NO_ERROR = "no-error-shown"


def breaks_the_build(kind: CauseKind) -> bool:
    """Tell whether the fault lies around the software, so that any test may be hit by it."""
    return kind not in (*SKIPPABLE, CauseKind.BUG)


def id_of(failure: Failure) -> CaseId:
    """Return the id of a failure. That of a whole suite has no case."""
    return CaseId(failure.suite or "", failure.cls, failure.case or "")


class Cause(NamedTuple):
    """What explains some failures, or a failed step."""

    id: str
    kind: CauseKind
    summary: str
    advice: str | None = None
    evidence: tuple[str, ...] = ()
    error: str | None = None
    line: int | None = None
    log: str | None = None
    step: Step | None = None  # if the error itself tells
    excerpt: Excerpt | None = None
    entry: Entry | None = None  # that explains it
    # What the entry's wording captured. What is missing is a program, header, library, module or package.
    names: Mapping[str, str] = MappingProxyType({})
    explanation: Match | None = None  # in the catalogue, also if `entry` is another
    is_widespread: bool = False  # unrelated tests of several suites have the error
    failures: tuple[Failure, ...] = ()
    verdict: Verdict = Verdict.NEW
    reason: str = ""  # for the verdict
    proposals: tuple[Proposal, ...] = ()

    @property
    def failure(self) -> Failure:
        """The failure of a cause that is not yet merged with those of other tests."""
        return self.failures[0]

    def judged(self, verdict: Verdict, reason: str, proposals: Iterable[Proposal] = ()) -> Cause:
        return self._replace(verdict=verdict, reason=reason, proposals=tuple(proposals))

    @property
    def summary_and_advice(self) -> str:
        return intern(f"{self.summary.rstrip('.')}. {self.advice}") if self.advice else self.summary


class Fit(IntEnum):
    """By what a symptom fits, the most telling first."""

    ERROR = auto()
    CASE = auto()
    SUITE = auto()


class Match(NamedTuple):
    """A symptom that fits."""

    fit: Fit
    entry: Entry
    symptom: Symptom
    names: Mapping[str, str] = MappingProxyType({})
    line: str | None = None  # that has the symptom, if that is not the error's own

    @property
    def kind(self) -> CauseKind:
        return self.entry.kind or CauseKind.UNKNOWN

    @property
    def lacks_its_error(self) -> bool:
        """Tell whether the symptom names an error, while the log shows none."""
        return self.fit is not Fit.ERROR and self.symptom.names_error


def group_by_source(proposals: Iterable[Proposal]) -> list[list[Alternative]]:
    """Give, for each entry or patch in turn, the alternatives that it offers."""
    sources = groupby(proposals, key=lambda proposal: proposal.rank[:2])
    return [[list(parts) for _, parts in groupby(source, key=lambda part: part.rank)] for _, source in sources]


def best_first(proposals: Iterable[Proposal]) -> list[Proposal]:
    """List each once. What is proved comes first, what does not apply last, and a whole suite just before that."""
    distinct: dict[Label, Proposal] = {}
    for proposal in sorted(proposals, key=lambda fix: (fix.standing, max(fix.rank.basis, Basis.PATCH_WITH_WORD))):
        distinct.setdefault(proposal.label, proposal)
    return sorted(distinct.values(), key=lambda fix: (fix.standing, fix.applies is False, fix.fix.reach is Reach.SUITE))


class Diagnosed:
    """One build, with the cause of each error of its failed step and of each failed test."""

    def __init__(self, run: Run, context: BuildContext, errors: list[Cause], failures: list[Cause]) -> None:
        self.run = run
        self.context = context
        self.errors = errors  # of the failed step, the first being the one that the others may follow from
        self.step = errors[0] if errors else None
        self.failures = failures

    @cached_property
    def causes(self) -> list[Cause]:
        """The different causes, each with all its failures and proposals, the most important first."""
        if self.run.outcome is Outcome.SUCCESS:
            return []
        groups = group_by([*self.errors, *self.failures], lambda cause: cause.id)
        return list(map(_merge, sorted(groups.values(), key=self._importance, reverse=True)))

    def blocks(self, failure: Failure) -> bool:
        """Tell whether a failure fails the build whatever max_failed_tests is."""
        if self.run.uncounted_are_allowed:
            return False
        if failure.suite in self.run.uncounted:
            return True
        # Where the easyblock has counted, its own list holds.
        return bool(failure.signal) and self.run.failed_tests is None

    def _importance(self, group: list[Cause]) -> tuple[object, ...]:
        first, failures = group[0], [failure for cause in group for failure in cause.failures]
        if not first.failures and (self.run.step is not Step.TEST or not self.failures):
            return (True,)  # the errors of a step keep their order
        is_open = any(cause.verdict is not Verdict.TOLERATED for cause in group)
        suites = {failure.suite for failure in failures}
        blocks = any(map(self.blocks, failures))
        return False, is_open, breaks_the_build(first.kind), first.id != NO_ERROR, blocks, len(suites), len(failures)


def _merge(group: list[Cause]) -> Cause:
    """Make one cause of those with one id. It is shown by the first that has an error."""
    group = sorted(group, key=lambda cause: bool(cause.failures) and not cause.failure.error)
    failures = tuple(failure for cause in group for failure in cause.failures)
    proposals = best_first(proposal for cause in group for proposal in cause.proposals)
    return group[0]._replace(failures=failures, proposals=tuple(proposals))
