"""What a diagnosis finds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import IntEnum, auto
from functools import cached_property
from sys import intern
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ecgen.decide.catalogue import Alternative
from ecgen.decide.proposal import Proposal
from ecgen.fixes.base import Label, Reach
from ecgen.kb.schema import Entry, Symptom
from ecgen.logs.model import Excerpt, Failure, Run
from ecgen.results import CauseKind, Outcome, Step, Verdict

if TYPE_CHECKING:
    from ecgen.diagnosis.context import BuildContext

# For any other kind, a skip would only hide the damage.
SKIPPABLE = (CauseKind.TEST, CauseKind.UNKNOWN)
NO_ERROR = "no-error-shown"


def breaks_the_build(kind: CauseKind) -> bool:
    """Whether the fault lies around the software, so that any test may be hit by it."""
    return kind not in (*SKIPPABLE, CauseKind.BUG)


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

    @property
    def told(self) -> str:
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


class Signs(NamedTuple):
    """What a failure's error says by itself, before any knowledge of its test."""

    failure: Failure
    error: str | None  # its exception, or else how it died
    signature: str = ""
    explanation: Match | None = None  # in the catalogue
    is_telling: bool = False
    is_widespread: bool = False  # unrelated tests of several suites have it

    @property
    def kind(self) -> CauseKind:
        return self.explanation.kind if self.explanation else CauseKind.UNKNOWN

    @property
    def is_crash(self) -> bool:
        return bool(self.failure.signal or self.failure.timed_out)


class Basis(IntEnum):
    """What links a remedy to a failure. The narrowest and best attested come first."""

    ENTRY_FOR_ERROR = auto()
    PATCH_NAMED_AFTER_TEST = auto()
    ENTRY_FOR_CASE = auto()
    PATCH_NAMING_TEST = auto()
    PATCH_QUOTING_ERROR = auto()
    ROBOT_PATH = auto()
    PATCH_TOUCHING_TEST = auto()
    PATCH_OF_OTHER_VERSION = auto()
    ENTRY_FOR_SUITE = auto()
    SIBLING_EXCLUSION = auto()
    PATCH_WITH_WORD = auto()


class Remedy(NamedTuple):
    """One thing that the knowledge has for a failure."""

    basis: Basis
    alternatives: list[Alternative]  # none for advice, and for what is tolerated
    is_sure: bool
    entry: Entry | None = None
    rank: tuple[object, ...] = ()  # among those of the same basis


class Diagnosis(NamedTuple):
    """What is known of one failure or, without one, of a failed step."""

    failure: Failure | None
    cause: Cause
    verdict: Verdict
    reason: str = ""
    remedies: tuple[Remedy, ...] = ()
    last_resort: Proposal | None = None  # the skip to suggest if no known fix is sure
    tolerance: Proposal | None = None  # that `rerun` has found

    @property
    def proposals(self) -> list[Proposal]:
        known = [proposal for remedy in self.remedies for group in remedy.alternatives for proposal in group]
        return best_first(filter(None, [*known, self.tolerance, self.last_resort]))


def best_first(proposals: Iterable[Proposal]) -> list[Proposal]:
    """Each once. What is proved comes first, what does not apply last, and a whole suite just before that."""
    distinct: dict[Label, Proposal] = {}
    for proposal in sorted(proposals, key=lambda it: it.standing):
        distinct.setdefault(proposal.label, proposal)
    return sorted(distinct.values(), key=lambda it: (it.standing, it.applies is False, it.fix.reach is Reach.SUITE))


class Diagnosed:
    """One build, with the diagnosis of each error of its failed step and of each failure."""

    def __init__(self, run: Run, context: BuildContext, errors: list[Diagnosis], failures: list[Diagnosis]) -> None:
        self.run = run
        self.context = context
        self.errors = errors  # of the failed step, the first being the one that the others may follow from
        self.step = errors[0] if errors else None
        self.failures = failures

    @cached_property
    def causes(self) -> list[list[Diagnosis]]:
        """The diagnoses that share each cause, the most important first. The first of each shows the error."""
        if self.run.outcome is Outcome.SUCCESS:
            return []
        groups: dict[str, list[Diagnosis]] = {}
        for diagnosis in [*self.errors, *self.failures]:
            groups.setdefault(diagnosis.cause.id, []).append(diagnosis)
        for group in groups.values():
            group.sort(key=lambda it: it.failure is not None and not it.failure.error)
        return sorted(groups.values(), key=self._importance, reverse=True)

    def blocks(self, failure: Failure) -> bool:
        """Whether it fails the build whatever max_failed_tests is."""
        if self.run.uncounted_are_allowed:
            return False
        if failure.suite in self.run.uncounted:
            return True
        # Where the easyblock has counted, its own list holds.
        return bool(failure.signal) and self.run.failed_tests is None

    def _importance(self, group: list[Diagnosis]) -> tuple[object, ...]:
        cause, failures = group[0].cause, [it.failure for it in group if it.failure]
        if group[0].failure is None and (self.run.step is not Step.TEST or not self.failures):
            return (True,)  # the errors of a step keep their order
        is_open = any(it.verdict is not Verdict.TOLERATED for it in group)
        suites = {failure.suite for failure in failures}
        blocks = any(map(self.blocks, failures))
        return False, is_open, breaks_the_build(cause.kind), cause.id != NO_ERROR, blocks, len(suites), len(failures)
