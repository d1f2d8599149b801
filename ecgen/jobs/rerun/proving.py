"""Tries the fixes for a test that fails alone, narrowest first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from threading import Lock

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.context import BuildContext as Setting
from ecgen.diagnosis.model import SKIPPABLE, Diagnosed, Diagnosis
from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Materials, Reach, Treatment
from ecgen.fixes.tolerance import Tolerance
from ecgen.jobs.rerun.findings import Findings, id_of
from ecgen.jobs.rerun.repeating import Repeater, why_not_run
from ecgen.jobs.rerun.testbed import Testbed
from ecgen.results import TrialResult
from ecgen.suites import CaseId
from ecgen.text import listing, plural
from ecgen.trials.bench import Bench
from ecgen.trials.model import DoesNotApply, Ending
from ecgen.trials.tolerance import smallest_tolerance

Candidates = list[tuple[Proposal, Setting]]


class Prover:
    """A fix is proved if the test passes with it as often as it failed without, or is skipped."""

    def __init__(self, repeater: Repeater, testbed: Testbed) -> None:
        self._repeater = repeater
        self._testbed = testbed
        self._lock = Lock()  # for the readers of the source, which keep what they have parsed
        self._had_tolerance: set[CaseId] = set()

    def untried(self, builds: Sequence[Diagnosed]) -> dict[CaseId, Candidates]:
        """A skip may only show here once the known fixes have failed."""
        untried: dict[CaseId, Candidates] = {}
        for build in builds:
            for diagnosis in build.failures:
                failure = diagnosis.failure
                if not (failure and failure.trial and failure.trial.result is TrialResult.FAILS):
                    continue
                had = {(it.kind, it.value) for it in failure.tried}
                proposals = [it for it in diagnosis.proposals if it.label[:2] not in had]
                proposals += self._tolerance_to_find(id_of(failure), diagnosis)
                if proposals:
                    narrowest_first = sorted(proposals, key=lambda it: it.fix.reach)
                    untried.setdefault(id_of(failure), [(it, build.context) for it in narrowest_first])
        return untried

    def _tolerance_to_find(self, test: CaseId, diagnosis: Diagnosis) -> Iterator[Proposal]:
        """It gives up a little of a test, so it is for the causes that a skip is for."""
        if test.case and test not in self._had_tolerance and diagnosis.cause.kind in SKIPPABLE:
            yield Proposal(Tolerance(test))

    def try_all(self, test: CaseId, candidates: Candidates, findings: Findings) -> None:
        tried = findings.tried.setdefault(test, [])
        for proposal, setting in candidates:
            if proposal.fix.reach is not Reach.TOLERANCE:
                tried.append(self._tried(test, proposal, setting, findings).change)
            elif found := self._tolerance(test, setting, findings):
                tried.append(found.change)

    def _tolerance(self, test: CaseId, setting: Setting, findings: Findings) -> Proposal | None:
        self._had_tolerance.add(test)
        bench, _, timeout = self._repeater
        failed = findings.repeats[test].first_failure
        if failed is None or bench.runner.difference(failed.text) is None:
            return None
        try:
            search = smallest_tolerance(
                bench, test, failed, lambda it: self._treatment(Tolerance(test, *it), setting).patch, timeout=timeout
            )
        except EcgenError as error:
            findings.remark(test, f"no tolerance is offered: {error.message}")
            return None
        if search.tolerance is None:
            findings.remark(test, f"no tolerance is offered: {search.refusal}")
            return None
        fix = Tolerance(test, *search.tolerance)
        reason = f"{fix.summary}. Measured: {'; then '.join(map(str, search.differences))}"
        proposal = self._tried(test, Proposal(fix, reason), setting, findings, passes=1)
        if not proposal.proved:
            findings.remark(test, f"no tolerance is offered, since one that passed once did not hold: {proposal.proof}")
            return None
        return proposal

    def _tried(
        self, test: CaseId, proposal: Proposal, setting: Setting, findings: Findings, passes: int = 0
    ) -> Proposal:
        """`passes` are those that the fix has had already."""
        bench = self._repeater.bench
        try:
            treatment = self._treatment(proposal.fix, setting)
            with bench.patched(treatment.patch) if treatment.patch else nullcontext(bench) as treated:
                if test.case:
                    proved, outcome = self._on_case(treated, test, dict(treatment.variables), passes)
                else:
                    proved, outcome = self._on_suite(treated, test.suite, dict(treatment.variables))
        except DoesNotApply as error:
            return proposal._replace(proved=False, proof=error.message)
        except EcgenError as error:
            return proposal._replace(proved=None, proof=error.message)
        if proved is None:
            return proposal._replace(proved=None, proof=outcome)
        name, runs = test.case or test.suite, findings.repeats[test].trial.runs
        proof = f"{name} failed {runs} of {plural(runs, 'run')} alone{self._testbed.caveat}; with this fix {outcome}"
        return proposal._replace(proved=proved, proof=proof)

    def _treatment(self, fix: Fix, setting: Setting) -> Treatment:
        with self._lock:
            return fix.for_trial(Materials(self._testbed.source, self._testbed.tests, partial(_read_patch, setting)))

    def _on_case(self, bench: Bench, case: CaseId, variables: dict[str, str], passes: int) -> tuple[bool | None, str]:
        _, times, timeout = self._repeater
        for _ in range(passes, times):
            trial = bench.run(case, variables, timeout)
            if trial.ending is Ending.SKIPPED:
                return True, "it is skipped"
            if trial.ending is Ending.NOT_FOUND:
                return None, f"with this fix, {trial.message}"
            if trial.ending is Ending.NOT_IMPORTED:
                return False, why_not_run(trial)
            if trial.is_failure:
                return False, f"it still fails: {trial.message}"
        return True, f"it passed {times} of {times}"

    def _on_suite(self, bench: Bench, suite: str, variables: dict[str, str]) -> tuple[bool | None, str]:
        ran = bench.run_suite(suite, variables, self._repeater.timeout)
        if ran.problem and ran.problem.ending is Ending.NOT_FOUND:
            return True, "it runs no tests"
        if ran.problem:
            return False, f"it still fails: {ran.problem.message}"
        if ran.failures:
            return False, f"it starts, but fails in {listing(case.case for case in ran.failures)}"
        return True, f"none of its {ran.cases_run} cases fails"


def _read_patch(setting: Setting, name: str, checksum: str | None) -> bytes | None:
    """The first copy that is the patch which the knowledge means."""
    checksums = {checksum, *(seen.patches[name] for seen in setting.holders.get(name, ()))}
    copies = (read_bytes(path, MAX_PATCH_BYTES) for path in setting.finder.copies(name))
    return next((content for content in copies if checksum is None or sha256(content) in checksums), None)
