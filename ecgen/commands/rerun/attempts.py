"""The attempts at each failed test: alone, then with each fix, narrowest first, and what they have shown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from threading import Lock
from typing import NamedTuple

from msgspec.structs import replace

from ecgen import results
from ecgen.commands.rerun.comparison import compare, with_error_of
from ecgen.commands.rerun.testbed import Testbed
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import SKIPPABLE, Diagnosed, Diagnosis
from ecgen.diagnosis.proofs import FAILS_OTHERWISE
from ecgen.diagnosis.setting import Setting
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Materials, Reach, TrialChange
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Failure, Run
from ecgen.results import Change, Reproduction, TrialResult
from ecgen.suites import CaseId
from ecgen.text import listing, plural
from ecgen.trials.bench import Bench
from ecgen.trials.model import DoesNotApply, Ending, Stopped, Trial
from ecgen.trials.tolerance import smallest_tolerance

_Candidates = list[tuple[Proposal, Setting]]
_ADDS_A_SKIP = re.compile(rb"(?im)^\+(?!\+\+ )[^#\n]*(?:skip|xfail|expectedFail)")  # +    @unittest.skip("Slow")


class Repeats(NamedTuple):
    """What the runs of one test have shown, without a fix."""

    runs: int = 0
    failures: tuple[Trial, ...] = ()  # of a suite: outside any case
    note: str = ""
    failed_cases: Mapping[CaseId, Trial] = {}  # of a suite

    @property
    def trial(self) -> results.Trial:
        return results.Trial(TrialResult.of(self.runs, len(self.failures)), self.runs, len(self.failures), self.note)

    def with_run(self, failure: Trial | None) -> Repeats:
        return self._replace(runs=self.runs + 1, failures=(*self.failures, failure) if failure else self.failures)

    def with_note(self, note: str) -> Repeats:
        return self._replace(note="; ".join(filter(None, (note, self.note))))


class Repeater(NamedTuple):
    """Runs a test several times. It yields all that is known after each run, so that an interruption loses none."""

    bench: Bench
    times: int
    timeout: float

    def repeat(self, test: CaseId) -> Iterator[Repeats]:
        return self._repeat_case(test) if test.case else self._repeat_suite(test.suite)

    def _repeat_case(self, case: CaseId) -> Iterator[Repeats]:
        repeats = Repeats()
        for _ in range(self.times):
            trial = self.bench.run(case, self.timeout)
            if not (trial.is_failure or trial.ending in (Ending.PASSED, Ending.FAILED_AS_EXPECTED)):
                yield repeats.with_note(_why_not_run(trial))
                return
            repeats = repeats.with_run(trial if trial.is_failure else None)
            if trial.is_hang:
                yield repeats.with_note(self._hang_note)
                return
            yield repeats

    def _repeat_suite(self, suite: str) -> Iterator[Repeats]:
        """Repeat a suite only while it fails at its start, since a whole run may take hours."""
        repeats = Repeats()
        for _ in range(self.times):
            try:
                suite_run = self.bench.run_suite(suite, self.timeout)
            except Stopped as stopped:
                yield repeats.with_note("the run ended before the suite did")._replace(failed_cases=stopped.failures)
                raise
            if suite_run.problem and suite_run.problem.ending is Ending.NOT_FOUND:
                yield repeats.with_note(suite_run.problem.message)
                return
            if not (suite_run.cases_run or suite_run.problem):
                yield repeats.with_note("the suite has no cases on this machine")
                return
            repeats = repeats.with_run(suite_run.problem)
            if suite_run.cases_run:
                note = f"{len(suite_run.failures)} of its {suite_run.cases_run} cases failed"
                yield repeats.with_note(note)._replace(failed_cases=suite_run.failures)
                return
            if suite_run.problem and suite_run.problem.is_hang:
                yield repeats.with_note(self._hang_note)
                return
            yield repeats

    @property
    def _hang_note(self) -> str:
        return f"no result after {self.timeout:g} s, so it was not run again"


def _why_not_run(trial: Trial) -> str:
    if trial.ending is Ending.SKIPPED:
        return f"it is skipped here: {trial.message}"
    if trial.ending is Ending.NOT_IMPORTED:
        return f"its suite does not start: {trial.message}"
    return trial.message


def id_of(failure: Failure) -> CaseId:
    """Return the id of a failure. That of a whole suite has no case."""
    return CaseId(failure.suite or "", failure.cls, failure.case or "")


class Findings:
    """What the trials have shown so far. A test runs once for all builds, and each thread adds for its own test."""

    def __init__(self, runs: Sequence[Run], objection: Callable[[Run], str | None]) -> None:
        self._runs = runs
        self._objection = objection
        self.repeats: dict[CaseId, Repeats] = {}
        self.tried: dict[CaseId, list[Change]] = {}
        self.left_out: set[CaseId] = set()  # of the sample
        self.notes: list[str] = []

    def is_anything_to_run(self) -> bool:
        failed = [run for run in self._runs if run.failures]
        if failed and not any(map(self.can_run, failed)):
            raise EcgenError(f"its tests cannot run again: {self._objection(failed[0])}", failed[0].origin)
        if not failed:
            self.notes.append("No failed test is named, so nothing was run again")
        return bool(failed)

    def can_run(self, run: Run) -> bool:
        return self._objection(run) is None

    def has_run(self, test: CaseId) -> bool:
        return test in self.repeats and self.repeats[test].runs > 0

    def add_note(self, test: CaseId, note: str) -> None:
        self.repeats[test] = self.repeats[test].with_note(note)

    def runs(self) -> list[Run]:
        return [self._add_trials(run) for run in self._runs]

    def _add_trials(self, run: Run) -> Run:
        logged = list(map(_as_logged, run.failures))
        if objection := self._objection(run):
            return run._replace(failures=[failure._replace(trial=_not_run(objection)) for failure in logged])
        return run._replace(failures=list(self._with_trials(logged)), notes=run.notes + self.notes, saved_notes=())

    def _with_trials(self, logged: Sequence[Failure]) -> Iterator[Failure]:
        """Yield the failures with their trials. A suite that fails only in some cases gives way to those."""
        named = set(map(id_of, logged))
        for failure in logged:
            repeats = self.repeats.get(id_of(failure), Repeats())
            if not repeats.failed_cases or repeats.trial.result is not TrialResult.PASSES:
                yield self._with_trial(failure)
            for case, trial in repeats.failed_cases.items():
                if case in named:
                    continue
                discovered = with_error_of(trial, Failure(*case))
                if compare(failure, trial) is Reproduction.SAME:
                    yield self._with_trial(discovered)
                else:
                    yield self._with_unknown_error(discovered)

    def _with_trial(self, failure: Failure) -> Failure:
        repeats = self.repeats.get(id_of(failure))
        if not (repeats and repeats.failures):
            return self._with_verdict(failure, None)
        comparisons = {compare(failure, trial) for trial in repeats.failures}
        if Reproduction.SAME in comparisons:
            return self._with_verdict(failure, Reproduction.SAME)
        if Reproduction.UNKNOWN in comparisons:
            return self._with_unknown_error(failure)
        first = repeats.failures[0]
        note = f"{FAILS_OTHERWISE}: {with_error_of(first, failure).error or first.message}"
        trial = replace(repeats.with_note(note).trial, reproduction=Reproduction.OTHER)
        return failure._replace(trial=trial)

    def _with_unknown_error(self, failure: Failure) -> Failure:
        """Give a failure the error of its trial, which is the best to diagnose where the log has none."""
        failures = self.repeats.get(id_of(failure), Repeats()).failures
        return self._with_verdict(with_error_of(failures[0], failure) if failures else failure, Reproduction.UNKNOWN)

    def _with_verdict(self, failure: Failure, reproduction: Reproduction | None) -> Failure:
        trial = replace(self._trial_of(failure), reproduction=reproduction)
        return failure._replace(trial=trial, tried=tuple(self.tried.get(id_of(failure), ())))

    def _trial_of(self, failure: Failure) -> results.Trial:
        test = id_of(failure)
        if not failure.suite:
            return _not_run("the log does not tell its suite")
        if test in self.repeats:
            return self.repeats[test].trial
        if test in self.left_out:
            return _not_run("it is not in the sample of its cause")
        return _not_run("the run ended before its trials did")


def _as_logged(failure: Failure) -> Failure:
    """Return a failure without the trials of an earlier result, and without an error that only they had."""
    if failure.trial and failure.trial.reproduction is Reproduction.UNKNOWN:
        return Failure(failure.suite, failure.cls, failure.case)
    return failure._replace(trial=None, tried=())


def _not_run(why: str) -> results.Trial:
    return results.Trial(TrialResult.NOT_RUN, 0, 0, why)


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

    def find_untried_fixes(self, builds: Sequence[Diagnosed]) -> dict[CaseId, _Candidates]:
        """Return the fixes that are still to be tried. A skip may only show once the known fixes have failed."""
        untried: dict[CaseId, _Candidates] = {}
        for build in builds:
            for diagnosis in build.failures:
                failure = diagnosis.failure
                if not (failure and failure.trial and failure.trial.result is TrialResult.FAILS):
                    continue
                if failure.trial.reproduction is Reproduction.OTHER:
                    continue
                tried = {(fix.kind, fix.value) for fix in failure.tried}
                proposals = [proposal for proposal in diagnosis.proposals if proposal.label[:2] not in tried]
                proposals += self._propose_tolerance(id_of(failure), diagnosis)
                if proposals:
                    proposals.sort(key=lambda proposal: proposal.fix.reach)
                    untried.setdefault(id_of(failure), [(proposal, build.setting) for proposal in proposals])
        return untried

    def _propose_tolerance(self, test: CaseId, diagnosis: Diagnosis) -> Iterator[Proposal]:
        """Propose a tolerance for the causes that a skip is for, since it too gives up a little of a test."""
        if test.case and test not in self._had_tolerance and diagnosis.cause.kind in SKIPPABLE:
            yield Proposal(Tolerance(test))

    def try_fixes(self, test: CaseId, candidates: _Candidates) -> None:
        tried = self._findings.tried.setdefault(test, [])
        for proposal, setting in candidates:
            if self._findings.repeats[test].trial.result is not TrialResult.FAILS:
                return
            if proposal.fix.reach is not Reach.TOLERANCE:
                tried.append(self._try_fix(test, proposal, setting).change)
            elif tolerance := self._find_tolerance(test, setting):
                tried.append(tolerance.change)

    def _find_tolerance(self, test: CaseId, setting: Setting) -> Proposal | None:
        self._had_tolerance.add(test)
        bench, _, timeout = self._repeater
        add_note = partial(self._findings.add_note, test)
        failed = self._findings.repeats[test].failures[0]
        if bench.runner.difference(failed.text) is None:
            return None
        try:
            search = smallest_tolerance(
                bench, test, failed, lambda wider: self._prepare_change(Tolerance(test, *wider), setting).patch, timeout
            )
        except EcgenError as error:
            add_note(f"no tolerance is offered: {error.message}")
            return None
        if search.tolerance is None:
            add_note(f"no tolerance is offered: {search.refusal}")
            return None
        fix = Tolerance(test, *search.tolerance)
        reason = f"{fix.summary}. Measured: {'; then '.join(map(str, search.differences))}"
        proposal = self._try_fix(test, Proposal(fix, reason), setting, passes=1)
        if not proposal.proved:
            add_note(f"no tolerance is offered, since one that passed once did not hold: {proposal.proof}")
            return None
        return proposal

    def _try_fix(self, test: CaseId, proposal: Proposal, setting: Setting, passes: int = 0) -> Proposal:
        """Return the proposal with its proof. `passes` are those that the fix has had already."""
        bench, runs = self._repeater.bench, self._findings.repeats[test].runs
        try:
            change = self._prepare_change(proposal.fix, setting)
            bench = bench.patched(change.patch) if change.patch else bench
        except DoesNotApply as error:
            return proposal._replace(proved=False, proof=error.message)
        except EcgenError as error:
            return proposal._replace(proved=None, proof=error.message)
        bench = bench.with_variables(dict(change.variables))
        if test.case:
            effect, outcome = self._try_on_case(bench, test, passes)
        else:
            effect, outcome = self._try_on_suite(bench, test.suite)
        alone = f"{test.case or test.suite} failed {runs} of {plural(runs, 'run')} alone{self._testbed.caveat}"
        proof = f"{alone}; with this fix {outcome}"
        is_a_skip = proposal.fix.reach is Reach.CASE or _ADDS_A_SKIP.search(change.patch)
        if effect is _Effect.IS_SKIPPED and not is_a_skip:
            return proposal._replace(proved=None, proof=f"{proof}, which shows no cure")
        if effect is _Effect.PASSES and not self._fails_again(test):
            return proposal._replace(proved=None, proof=f"{proof}, but then it did not fail without the fix either")
        if effect is _Effect.UNKNOWN:
            return proposal._replace(proved=None, proof=proof)
        return proposal._replace(proved=effect is not _Effect.FAILS, proof=proof)

    def _prepare_change(self, fix: Fix, setting: Setting) -> TrialChange:
        with self._lock:
            return fix.for_trial(Materials(self._testbed.source, self._testbed.tests, partial(_read_patch, setting)))

    def _try_on_case(self, bench: Bench, case: CaseId, passes: int) -> tuple[_Effect, str]:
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
                return _Effect.FAILS, _why_not_run(trial)
            if trial.is_failure:
                return _Effect.FAILS, f"it still fails: {trial.message}"
        return _Effect.PASSES, f"it passed {times} of {times}"

    def _try_on_suite(self, bench: Bench, suite: str) -> tuple[_Effect, str]:
        suite_run = bench.run_suite(suite, self._repeater.timeout)
        if suite_run.problem and suite_run.problem.ending is not Ending.NOT_FOUND:
            return _Effect.FAILS, f"it still fails: {suite_run.problem.message}"
        if suite_run.failures:
            return _Effect.FAILS, f"it starts, but fails in {listing(case.case for case in suite_run.failures)}"
        if not suite_run.cases_passed:
            return _Effect.IS_SKIPPED, "it runs no tests"
        return _Effect.PASSES, f"none of its {suite_run.cases_run} cases fails"

    def _fails_again(self, test: CaseId) -> bool:
        """Whether a test fails once more without a fix. The passes may be due to chance or a change of the machine."""
        *_, control = self._repeater._replace(times=1).repeat(test)
        if control.trial.result is TrialResult.PASSES and not control.failed_cases:
            self._findings.repeats[test] = self._findings.repeats[test].with_run(None)
        return bool(control.failures)


def _read_patch(setting: Setting, name: str, checksum: str | None) -> bytes | None:
    """Return the first copy that is the patch which the knowledge means."""
    checksums = {checksum, *(holder.patches[name] for holder in setting.holders.get(name, ()))}
    copies = (read_bytes(path, MAX_PATCH_BYTES) for path in setting.finder.copies(name))
    return next((content for content in copies if checksum is None or sha256(content) in checksums), None)
