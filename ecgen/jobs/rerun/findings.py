"""All that the trials have shown so far, and the builds as they look in that light."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ecgen import results
from ecgen.diagnosis.proofs import FAILS_OTHERWISE
from ecgen.errors import EcgenError
from ecgen.jobs.rerun.comparison import compare, with_error_of
from ecgen.jobs.rerun.repeater import Repeats
from ecgen.logs.model import Failure, Run
from ecgen.results import Change, Reproduction, TrialResult
from ecgen.suites import CaseId


def id_of(failure: Failure) -> CaseId:
    """That of a whole suite has no case."""
    return CaseId(failure.suite or "", failure.cls, failure.case or "")


class Findings:
    """A test that failed in several builds runs once. Threads may add to it, each for its own test."""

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

    def has_had(self, test: CaseId) -> bool:
        return test in self.repeats

    def has_run(self, test: CaseId) -> bool:
        return test in self.repeats and self.repeats[test].runs > 0

    def remark(self, test: CaseId, note: str) -> None:
        self.repeats[test] = self.repeats[test].noting(note)

    def runs(self) -> list[Run]:
        return [self._revised(run) for run in self._runs]

    def _revised(self, run: Run) -> Run:
        logged = list(map(_as_logged, run.failures))
        if objection := self._objection(run):
            return run._replace(failures=[failure._replace(trial=_not_run(objection)) for failure in logged])
        return run._replace(failures=list(self._with_trials(logged)), notes=run.notes + self.notes, saved_notes=())

    def _with_trials(self, logged: Sequence[Failure]) -> Iterator[Failure]:
        """The failed cases of a suite take its place, if it ran to its end and fails nowhere else."""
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
            return self._judged(failure, None)
        comparisons = {compare(failure, trial) for trial in repeats.failures}
        if Reproduction.SAME in comparisons:
            return self._judged(failure, Reproduction.SAME)
        if Reproduction.UNKNOWN in comparisons:
            return self._with_unknown_error(failure)
        first = repeats.failures[0]
        note = f"{FAILS_OTHERWISE}: {with_error_of(first, failure).error or first.message}"
        trial = replace(repeats.noting(note).trial, reproduction=Reproduction.OTHER)
        return failure._replace(trial=trial)

    def _with_unknown_error(self, failure: Failure) -> Failure:
        """Where the log has no error, that of a trial is the best that there is to diagnose."""
        failures = self.repeats.get(id_of(failure), Repeats()).failures
        return self._judged(with_error_of(failures[0], failure) if failures else failure, Reproduction.UNKNOWN)

    def _judged(self, failure: Failure, reproduction: Reproduction | None) -> Failure:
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
    """An earlier result may be the input. Its trials do not count, nor does an error that only they had."""
    if failure.trial and failure.trial.reproduction is Reproduction.UNKNOWN:
        return Failure(failure.suite, failure.cls, failure.case)
    return failure._replace(trial=None, tried=())


def _not_run(why: str) -> results.Trial:
    return results.Trial(TrialResult.NOT_RUN, 0, 0, why)
