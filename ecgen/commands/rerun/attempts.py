"""The runs of each failed test alone, and all that the trials have shown."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ecgen import results
from ecgen.commands.rerun.comparison import compare, with_error_of
from ecgen.commands.rerun.testbed import Order, Testbed
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import id_of
from ecgen.diagnosis.proofs import FAILS_OTHERWISE
from ecgen.logs.model import Failure, Run
from ecgen.results import Reproduction, TrialResult
from ecgen.suites import CaseId
from ecgen.target import Host
from ecgen.trials.model import Ending, Stopped, Trial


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

    testbed: Testbed
    times: int
    runner_name: str

    def repeat(self, test: CaseId) -> Iterator[Repeats]:
        return self._repeat_case(test) if test.case else self._repeat_suite(test)

    def _repeat_case(self, case: CaseId) -> Iterator[Repeats]:
        repeats = Repeats()
        for _ in range(self.times):
            trial = self.testbed.run_case(Order(case))
            if not (trial.is_failure or trial.ending in (Ending.PASSED, Ending.FAILED_AS_EXPECTED)):
                yield repeats.with_note(why_not_run(trial))
                return
            repeats = repeats.with_run(trial if trial.is_failure else None)
            if trial.is_hang:
                yield repeats.with_note(_hang_note(trial))
                return
            yield repeats

    def _repeat_suite(self, suite: CaseId) -> Iterator[Repeats]:
        """Repeat a suite only while it fails at its start, since a whole run may take hours."""
        repeats = Repeats()
        for _ in range(self.times):
            try:
                suite_run = self.testbed.run_suite(Order(suite))
            except Stopped as stopped:
                yield repeats.with_note("the run ended before the suite did")._replace(failed_cases=stopped.failures)
                raise
            if suite_run.problem and suite_run.problem.ending is Ending.NOT_FOUND:
                yield repeats.with_note(suite_run.problem.message)
                return
            if not (suite_run.cases_run or suite_run.problem or suite.suite == self.runner_name):
                yield repeats.with_note("the suite has no cases on this machine")
                return
            repeats = repeats.with_run(suite_run.problem)
            if suite_run.cases_run:
                note = f"{len(suite_run.failures)} of its {suite_run.cases_run} cases failed"
                yield repeats.with_note(note)._replace(failed_cases=suite_run.failures)
                return
            if suite_run.problem and suite_run.problem.is_hang:
                yield repeats.with_note(_hang_note(suite_run.problem))
                return
            yield repeats


def _hang_note(trial: Trial) -> str:
    return f"{trial.message}, so it was not run again"


def why_not_run(trial: Trial) -> str:
    if trial.ending is Ending.SKIPPED:
        return f"it is skipped here: {trial.message}"
    if trial.ending is Ending.NOT_IMPORTED:
        return f"its suite does not start: {trial.message}"
    return trial.message


class Findings:
    """What the trials on one machine have shown. A test runs once for all builds, and each thread adds for its own."""

    def __init__(self, runs: Sequence[Run], objection: Callable[[Run], str | None], slurm: str | None) -> None:
        self._runs = runs
        self._objection = objection
        self.slurm = slurm
        self.host = Host()
        self.repeats: dict[CaseId, Repeats] = {}
        self.tried: dict[CaseId, list[Proposal]] = {}
        self.others_fixes: dict[CaseId, list[Proposal]] = {}  # as they did here
        self.left_out: set[CaseId] = set()  # of the sample
        self.lost: dict[CaseId, str] = {}  # with a job, for this reason
        self.notes: list[str] = []

    def can_run(self, run: Run) -> bool:
        return self._objection(run) is None

    def has_begun(self, test: CaseId) -> bool:
        return test in self.repeats or test in self.lost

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
                yield self.with_trial(failure)
            for case, trial in repeats.failed_cases.items():
                if case in named:
                    continue
                discovered = with_error_of(trial, Failure(*case))
                if compare(failure, trial) is Reproduction.SAME:
                    yield self.with_trial(discovered)
                else:
                    yield self._with_unknown_error(discovered)

    def with_trial(self, failure: Failure) -> Failure:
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
        return failure._replace(trial=trial, tried=tuple(fix.change for fix in self.tried.get(id_of(failure), ())))

    def _trial_of(self, failure: Failure) -> results.Trial:
        test = id_of(failure)
        if not failure.suite:
            return _not_run("the log does not tell its suite")
        if self.has_begun(test):
            return self.repeats.get(test, Repeats()).with_note(self.lost.get(test, "")).trial
        if test in self.left_out:
            return _not_run("it is not in the sample of its cause")
        return _not_run("the run ended before its trials did")


def _as_logged(failure: Failure) -> Failure:
    """Return a failure without the trials of an earlier result, and without an error that only they had."""
    if failure.trial and failure.trial.reproduction is Reproduction.UNKNOWN:
        return Failure(failure.suite, failure.cls, failure.case)
    return failure._replace(trial=None, tried=(), machines=(), when=())


def _not_run(why: str) -> results.Trial:
    return results.Trial(TrialResult.NOT_RUN, 0, 0, why)
