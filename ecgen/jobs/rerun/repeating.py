"""Runs one case, or one suite, often enough to tell whether it fails."""

from __future__ import annotations

from typing import NamedTuple

from ecgen import results
from ecgen.results import TrialResult
from ecgen.suites import CaseId
from ecgen.trials.bench import Bench
from ecgen.trials.model import Ending, Trial


class Repeats(NamedTuple):
    """What all the runs of one test showed."""

    trial: results.Trial
    first_failure: Trial | None = None

    @classmethod
    def of(cls, runs: int, failures: list[Trial], note: str = "") -> Repeats:
        trial = results.Trial(TrialResult.of(runs, len(failures)), runs, len(failures), note)
        return cls(trial, next(iter(failures), None))


class Repeater(NamedTuple):
    """How often, and for how long."""

    bench: Bench
    times: int
    timeout: float

    def of_case(self, case: CaseId) -> Repeats:
        failures: list[Trial] = []
        for runs in range(self.times):
            trial = self.bench.run(case, timeout=self.timeout)
            if trial.is_failure and trial.is_hang:
                return Repeats.of(runs + 1, [*failures, trial], self._on_a_hang)
            if trial.is_failure:
                failures.append(trial)
            elif trial.ending is not Ending.PASSED:
                return Repeats.of(runs, failures, why_not_run(trial))
        return Repeats.of(self.times, failures)

    def of_suite(self, suite: str) -> tuple[Repeats, dict[CaseId, Trial]]:
        """Also the cases that fail in it. It may take hours, so it is repeated only while it fails at its start."""
        failures: list[Trial] = []
        for runs in range(1, self.times + 1):
            ran = self.bench.run_suite(suite, timeout=self.timeout)
            if ran.problem and ran.problem.ending is Ending.NOT_FOUND:
                return Repeats.of(runs - 1, failures, ran.problem.message), {}
            if not (ran.cases_run or ran.problem):
                return Repeats.of(runs - 1, failures, "the suite has no cases on this machine"), {}
            if ran.problem:
                failures.append(ran.problem)
            if ran.cases_run:
                note = f"{len(ran.failures)} of its {ran.cases_run} cases failed"
                return Repeats.of(runs, failures, note), ran.failures
            if ran.problem and ran.problem.is_hang:
                return Repeats.of(runs, failures, self._on_a_hang), {}
        return Repeats.of(self.times, failures), {}

    @property
    def _on_a_hang(self) -> str:
        return f"no result after {self.timeout:g} s, so it was not run again"


def why_not_run(trial: Trial) -> str:
    if trial.ending is Ending.SKIPPED:
        return f"it is skipped here: {trial.message}"
    if trial.ending is Ending.NOT_IMPORTED:
        return f"its suite does not start: {trial.message}"
    return trial.message
