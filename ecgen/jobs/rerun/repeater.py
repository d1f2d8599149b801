"""Runs one case, or one suite, often enough to tell whether it fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ecgen import results
from ecgen.results import TrialResult
from ecgen.suites import CaseId
from ecgen.trials.bench import Bench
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

    def after(self, failure: Trial | None) -> Repeats:
        """With one more run."""
        return self._replace(runs=self.runs + 1, failures=(*self.failures, failure) if failure else self.failures)

    def noting(self, note: str) -> Repeats:
        return self._replace(note="; ".join(filter(None, (note, self.note))))


class Repeater(NamedTuple):
    """How often, and for how long. It yields all that is known after each run, so that an interruption loses none."""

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
                yield repeats.noting(why_not_run(trial))
                return
            repeats = repeats.after(trial if trial.is_failure else None)
            if trial.is_hang:
                yield repeats.noting(self._on_a_hang)
                return
            yield repeats

    def _repeat_suite(self, suite: str) -> Iterator[Repeats]:
        """A suite may take hours, so it is repeated only while it fails at its start."""
        repeats = Repeats()
        for _ in range(self.times):
            try:
                ran = self.bench.run_suite(suite, self.timeout)
            except Stopped as stopped:
                yield repeats.noting("the run ended before the suite did")._replace(failed_cases=stopped.failures)
                raise
            if ran.problem and ran.problem.ending is Ending.NOT_FOUND:
                yield repeats.noting(ran.problem.message)
                return
            if not (ran.cases_run or ran.problem):
                yield repeats.noting("the suite has no cases on this machine")
                return
            repeats = repeats.after(ran.problem)
            if ran.cases_run:
                note = f"{len(ran.failures)} of its {ran.cases_run} cases failed"
                yield repeats.noting(note)._replace(failed_cases=ran.failures)
                return
            if ran.problem and ran.problem.is_hang:
                yield repeats.noting(self._on_a_hang)
                return
            yield repeats

    @property
    def _on_a_hang(self) -> str:
        return f"no result after {self.timeout:g} s, so it was not run again"


def why_not_run(trial: Trial) -> str:
    if trial.ending is Ending.SKIPPED:
        return f"it is skipped here: {trial.message}"
    if trial.ending is Ending.NOT_IMPORTED:
        return f"its suite does not start: {trial.message}"
    return trial.message
