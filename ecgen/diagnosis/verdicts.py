"""Gives each failure its cause, its verdict and its fixes, best first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ecgen.decide.catalogue import is_in
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.hosts import only_arch
from ecgen.diagnosis.remedies import Remedies, Remedy
from ecgen.fixes.base import Fix, Label, Reach
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.skip_test import SkipTest
from ecgen.kb.knowledge import Knowledge
from ecgen.logs.model import Failure, Run
from ecgen.results import Change, Verdict
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.target import Target
from ecgen.workspace.revision import Revision

_MEMORY = "SIGKILL usually means the memory limit", "Give the job more memory or fewer cores, and exclude nothing"


class Cause(NamedTuple):
    """What explains a failure."""

    summary: str = ""
    advice: str | None = None
    evidence: tuple[str, ...] = ()

    @property
    def told(self) -> str:
        return f"{self.summary.rstrip('.')}. {self.advice}" if self.advice else self.summary


class Diagnosis(NamedTuple):
    """What is known of one failure."""

    failure: Failure
    verdict: Verdict
    cause: Cause
    remedies: tuple[Remedy, ...] = ()
    narrowest: Proposal | None = None  # what to do if no known fix is sure

    @property
    def changes(self) -> tuple[Change, ...]:
        known = [proposal for remedy in self.remedies for group in remedy.alternatives for proposal in group]
        distinct: dict[Label, Proposal] = {}
        for proposal in filter(None, [*known, self.narrowest]):
            distinct.setdefault(proposal.label, proposal)
        return tuple(it.change for it in sorted(distinct.values(), key=lambda it: it.fix.reach is Reach.SUITE))


class Triage:
    """Diagnoses the runs of one text, or of several about the same easyconfig."""

    def __init__(self, runs: Sequence[Run], knowledge: Knowledge, built: Revision | None = None) -> None:
        self._runs = runs
        self._knowledge = knowledge
        self._built = built
        self._remedies: dict[Target, Remedies] = {}
        self._archs: dict[str, str] = {}

    def is_about_easyconfig(self, run: Run) -> bool:
        """A thread may hold builds of other versions too."""
        if self._built is None:
            return False
        wanted = self._built.easyconfig.version
        return run.target.version in (None, wanted) or all(other.target.version != wanted for other in self._runs)

    def target_of(self, run: Run) -> Target:
        if self._built and self.is_about_easyconfig(run):
            return self._built.easyconfig.target
        known = {other.target for other in self._runs if other.target.version}
        return run.target if run.target.version or len(known) != 1 else known.pop()

    def diagnose(self, run: Run) -> list[Diagnosis]:
        target = self.target_of(run)
        built = self._built if self.is_about_easyconfig(run) else None
        if run.failures and target not in self._remedies:
            self._remedies[target] = Remedies(self._knowledge, target, built)
        return [self._diagnose(failure, run, target, built) for failure in run.failures]

    def _diagnose(self, failure: Failure, run: Run, target: Target, built: Revision | None) -> Diagnosis:
        remedies = self._remedies[target].find(failure, run.host)
        if failure.signal == "SIGKILL":
            links = tuple(link for it in remedies if it.entry and not it.alternatives for link in it.entry.evidence)
            return Diagnosis(failure, Verdict.RESOURCES, Cause(*_MEMORY, links))
        if built and (fix := _already_there(failure, run, remedies, built)):
            cause = Cause(f"The easyconfig has {fix}. That did not work, or the log is older")
            return Diagnosis(failure, Verdict.ALREADY_FIXED, cause)
        if remedies and (entry := remedies[0].entry) and not entry.fixes:
            verdict = Verdict.ADVICE if entry.advice and not entry.tolerated else Verdict.TOLERATED
            return Diagnosis(failure, verdict, Cause(entry.reason, entry.advice, tuple(entry.evidence)))
        remedies = [remedy for remedy in remedies if remedy.alternatives and not (built and _has(built, remedy))]
        narrowest = None if any(remedy.is_sure for remedy in remedies) else self._narrowest(failure, run, target)
        if remedies:
            best, entry = remedies[0].alternatives[0][0].change, remedies[0].entry
            cause = Cause(best.reason, entry.advice if entry else None, best.evidence)
            return Diagnosis(failure, Verdict.KNOWN, cause, tuple(remedies), narrowest)
        similar = self._remedies[target].elsewhere(failure, run.host)
        hint = f"The log does not tell whether this is {similar[0].id}" if similar and target.version else ""
        return Diagnosis(failure, Verdict.NEW, Cause(hint), narrowest=narrowest)

    def _narrowest(self, failure: Failure, run: Run, target: Target) -> Proposal | None:
        has_loose_cases = not failure.case and any(other.suite is None for other in run.failures)
        # Cases that the log gives no suite for may be this suite's, and then it need not go as a whole.
        if failure.suite is None or (has_loose_cases and failure.suite not in run.uncounted):
            return None
        if failure.suite not in self._archs:
            self._archs[failure.suite] = only_arch(failure.suite, self._runs)
        arch = self._archs[failure.suite]
        what = f"Dies with {failure.signal}" if failure.signal else "Fails"
        reason = what + (f" on {arch}" if arch else "") + (f": {failure.message[:150]}" if failure.message else "")
        fix: Fix = Exclusion(KNOWN.exclusion_name(failure.suite, target.version), arch)
        if failure.case:
            fix = SkipTest(CaseId(failure.suite, failure.cls, failure.case), arch)
        return Proposal(fix, reason, (run.facts["gist"],) if "gist" in run.facts else ())


def _has(built: Revision, remedy: Remedy) -> bool:
    return any(is_in(group, built) for group in remedy.alternatives)


def _already_there(failure: Failure, run: Run, remedies: list[Remedy], built: Revision) -> str | None:
    suite = KNOWN.exclusion_name(failure.suite or "", built.easyconfig.version)
    for arch, names in built.easyconfig.exclusions.items():
        if not arch or run.host.arch in (None, arch):
            for name in filter(suite.startswith, " ".join(names).split()):
                return f"the exclusion {name}" + (f" on {arch}" if arch else "")
    if not remedies or not remedies[0].alternatives:
        return None
    # Of two fixes that fit as well, the one that is not there yet is worth a try.
    best = [remedy for remedy in remedies if remedy.rank[:2] == remedies[0].rank[:2] and remedy.alternatives]
    present = [remedy for remedy in best if _has(built, remedy)]
    if present and (len(present) == len(best) or best[0].is_foreign):
        return next(str(group[0].change) for group in present[0].alternatives if is_in(group, built))
    return None
