"""Tries the fixes for a test that fails alone, narrowest first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from threading import Lock

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.fixes import may_skip
from ecgen.diagnosis.model import Cause, Diagnosed, best_first
from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Materials, Reach, Treatment
from ecgen.fixes.tolerance import Tolerance
from ecgen.jobs.rerun.findings import Findings, id_of
from ecgen.jobs.rerun.repeater import Repeater, why_not_run
from ecgen.jobs.rerun.testbed import Testbed
from ecgen.results import Reproduction, TrialResult
from ecgen.suites import CaseId
from ecgen.text import listing, plural
from ecgen.trials.bench import Bench
from ecgen.trials.model import DoesNotApply, Ending
from ecgen.trials.tolerance import smallest_tolerance

Candidates = list[tuple[Proposal, BuildContext]]
_ADDS_A_SKIP = re.compile(rb"(?im)^\+(?!\+\+ )[^#\n]*(?:skip|xfail|expectedFail)")


class _Effect(Enum):
    """What a test does with a fix."""

    PASSES = auto()
    IS_SKIPPED = auto()  # in whole or in part, or it is now expected to fail
    FAILS = auto()
    UNKNOWN = auto()


class Prover:
    """A fix holds if the test passes with it each time, and fails again without it.

    That is a proof only where the test failed as in the build, which `diagnosis.proofs` weighs for each build.
    """

    def __init__(self, repeater: Repeater, testbed: Testbed, findings: Findings) -> None:
        self._repeater = repeater
        self._testbed = testbed
        self._findings = findings
        self._lock = Lock()  # for the readers of the source, which keep what they have parsed
        self._had_tolerance: set[CaseId] = set()

    def untried(self, builds: Sequence[Diagnosed]) -> dict[CaseId, Candidates]:
        """The fixes that are still to be tried. A skip may only show here once the known fixes have failed."""
        untried: dict[CaseId, Candidates] = {}
        for build in builds:
            for cause in build.failures:
                failure = cause.failure
                if not (failure.trial and failure.trial.result is TrialResult.FAILS):
                    continue
                if failure.trial.reproduction is Reproduction.OTHER:
                    continue
                had = {(fix.kind, fix.value) for fix in failure.tried}
                proposals = [proposal for proposal in best_first(cause.proposals) if proposal.label[:2] not in had]
                proposals += self._tolerance_to_find(id_of(failure), cause)
                if proposals:
                    proposals.sort(key=lambda proposal: proposal.fix.reach)
                    untried.setdefault(id_of(failure), [(proposal, build.context) for proposal in proposals])
        return untried

    def _tolerance_to_find(self, test: CaseId, cause: Cause) -> Iterator[Proposal]:
        """A tolerance gives up a little of a test, so it is for the causes that a skip is for."""
        if test.case and test not in self._had_tolerance and may_skip(cause):
            yield Proposal(Tolerance(test))

    def try_all(self, test: CaseId, candidates: Candidates) -> None:
        tried = self._findings.tried.setdefault(test, [])
        for proposal, context in candidates:
            if self._findings.repeats[test].trial.result is not TrialResult.FAILS:
                return
            if proposal.fix.reach is not Reach.TOLERANCE:
                tried.append(self._try_fix(test, proposal, context).change)
            elif tolerance := self._find_tolerance(test, context):
                tried.append(tolerance.change)

    def _find_tolerance(self, test: CaseId, context: BuildContext) -> Proposal | None:
        self._had_tolerance.add(test)
        bench, _, timeout = self._repeater
        remark = partial(self._findings.remark, test)
        failed = self._findings.repeats[test].failures[0]
        if bench.runner.difference(failed.text) is None:
            return None
        try:
            search = smallest_tolerance(
                bench, test, failed, lambda wider: self._treatment(Tolerance(test, *wider), context).patch, timeout
            )
        except EcgenError as error:
            remark(f"no tolerance is offered: {error.message}")
            return None
        if search.tolerance is None:
            remark(f"no tolerance is offered: {search.refusal}")
            return None
        fix = Tolerance(test, *search.tolerance)
        reason = f"{fix.summary}. Measured: {'; then '.join(map(str, search.differences))}"
        proposal = self._try_fix(test, Proposal(fix, reason), context, passes=1)
        if not proposal.proved:
            remark(f"no tolerance is offered, since one that passed once did not hold: {proposal.proof}")
            return None
        return proposal

    def _try_fix(self, test: CaseId, proposal: Proposal, context: BuildContext, passes: int = 0) -> Proposal:
        """The proposal with its proof. `passes` are those that the fix has had already."""
        bench, runs = self._repeater.bench, self._findings.repeats[test].runs
        try:
            treatment = self._treatment(proposal.fix, context)
            bench = bench.patched(treatment.patch) if treatment.patch else bench
        except DoesNotApply as error:
            return proposal._replace(proved=False, proof=error.message)
        except EcgenError as error:
            return proposal._replace(proved=None, proof=error.message)
        bench = bench.with_variables(dict(treatment.variables))
        effect, outcome = self._on_case(bench, test, passes) if test.case else self._on_suite(bench, test.suite)
        alone = f"{test.case or test.suite} failed {runs} of {plural(runs, 'run')} alone{self._testbed.caveat}"
        proof = f"{alone}; with this fix {outcome}"
        is_a_skip = proposal.fix.reach is Reach.CASE or _ADDS_A_SKIP.search(treatment.patch)
        if effect is _Effect.IS_SKIPPED and not is_a_skip:
            return proposal._replace(proved=None, proof=f"{proof}, which shows no cure")
        if effect is _Effect.PASSES and not self._fails_again(test):
            return proposal._replace(proved=None, proof=f"{proof}, but then it did not fail without the fix either")
        return proposal._replace(proved=None if effect is _Effect.UNKNOWN else effect is not _Effect.FAILS, proof=proof)

    def _treatment(self, fix: Fix, context: BuildContext) -> Treatment:
        with self._lock:
            return fix.for_trial(Materials(self._testbed.source, self._testbed.tests, partial(_read_patch, context)))

    def _on_case(self, bench: Bench, case: CaseId, passes: int) -> tuple[_Effect, str]:
        _, times, timeout = self._repeater
        failures = self._findings.repeats[case].failures
        for _ in range(passes, times):
            trial = bench.run(case, timeout)
            if trial.ending is Ending.SKIPPED:
                return _Effect.IS_SKIPPED, "it is skipped"
            if trial.ending is Ending.FAILED_AS_EXPECTED:
                return _Effect.IS_SKIPPED, trial.message
            if any(trial.skipped_subtests & failure.failed_subtests for failure in failures):
                return _Effect.IS_SKIPPED, "a subtest that failed is skipped"
            if trial.ending is Ending.NOT_FOUND:
                return _Effect.UNKNOWN, trial.message
            if trial.signal == "SIGKILL":
                return _Effect.UNKNOWN, "it was killed, as when memory runs out"
            if trial.ending is Ending.NOT_IMPORTED:
                return _Effect.FAILS, why_not_run(trial)
            if trial.is_failure:
                return _Effect.FAILS, f"it still fails: {trial.message}"
        return _Effect.PASSES, f"it passed {times} of {times}"

    def _on_suite(self, bench: Bench, suite: str) -> tuple[_Effect, str]:
        ran = bench.run_suite(suite, self._repeater.timeout)
        if ran.problem and ran.problem.ending is not Ending.NOT_FOUND:
            return _Effect.FAILS, f"it still fails: {ran.problem.message}"
        if ran.failures:
            return _Effect.FAILS, f"it starts, but fails in {listing(case.case for case in ran.failures)}"
        if not ran.cases_passed:
            return _Effect.IS_SKIPPED, "it runs no tests"
        return _Effect.PASSES, f"none of its {ran.cases_run} cases fails"

    def _fails_again(self, test: CaseId) -> bool:
        """Run it once more without a fix, since the passes may be due to chance or to a change of the machine."""
        *_, control = self._repeater._replace(times=1).repeat(test)
        if control.trial.result is TrialResult.PASSES and not control.failed_cases:
            self._findings.repeats[test] = self._findings.repeats[test].after(None)
        return bool(control.failures)


def _read_patch(context: BuildContext, name: str, checksum: str | None) -> bytes | None:
    """The first copy that is the patch which the knowledge means."""
    checksums = {checksum, *(holder.patches[name] for holder in context.holders.get(name, ()))}
    copies = (read_bytes(path, MAX_PATCH_BYTES) for path in context.finder.copies(name))
    return next((content for content in copies if checksum is None or sha256(content) in checksums), None)
