"""All that the trials have shown so far, and the builds as they look in that light."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ecgen import results
from ecgen.diagnosis.group import signature
from ecgen.errors import EcgenError
from ecgen.jobs.rerun.repeating import Repeats
from ecgen.logs.model import Failure, Run
from ecgen.logs.tracebacks import read_trace
from ecgen.results import Change, TrialResult
from ecgen.suites import CaseId
from ecgen.trials.model import Ending, Trial


def id_of(failure: Failure) -> CaseId:
    """That of a whole suite has no case."""
    return CaseId(failure.suite or "", failure.cls, failure.case or "")


class Findings:
    """A test that failed in several builds runs once. Threads may add to it, each for its own test."""

    def __init__(self, runs: Sequence[Run], objection: Callable[[Run], str | None]) -> None:
        self._runs = runs
        self._objection = objection
        self._suites: dict[CaseId, dict[CaseId, Trial]] = {}  # the cases that failed in each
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
        return test in self.repeats and self.repeats[test].trial.runs > 0

    def note_repeats(self, test: CaseId, repeats: Repeats) -> None:
        self.repeats[test] = repeats

    def note_suite(self, suite: CaseId, repeats: Repeats, cases: dict[CaseId, Trial]) -> None:
        self.repeats[suite], self._suites[suite] = repeats, cases

    def remark(self, test: CaseId, note: str) -> None:
        self.repeats[test] = self.repeats[test]._replace(trial=_with_note(self.repeats[test].trial, note))

    def runs(self) -> list[Run]:
        return [self._revised(run) for run in self._runs]

    def _revised(self, run: Run) -> Run:
        if objection := self._objection(run):
            return run._replace(failures=[_not_run(failure, objection) for failure in run.failures])
        failures = [self._with_trial(failure) for failure in self._with_found_cases(run.failures)]
        return run._replace(failures=failures, notes=run.notes + self.notes, saved_notes=())

    def _with_found_cases(self, failures: Sequence[Failure]) -> Iterator[Failure]:
        """They take the place of their suite, unless that also fails outside any case."""
        named = set(map(id_of, failures))
        for failure in failures:
            found = self._suites.get(id_of(failure))
            if not found or self.repeats[id_of(failure)].first_failure:
                yield failure
            for case, trial in (found or {}).items():
                if case not in named:
                    yield _explained(Failure(*case), trial)

    def _with_trial(self, failure: Failure) -> Failure:
        test = id_of(failure)
        if not failure.suite:
            return _not_run(failure, "the log does not tell its suite")
        if test not in self.repeats and test in self.left_out:
            return _not_run(failure, "it is not in the sample of its cause")
        if test not in self.repeats:
            return _not_run(failure, "the run ended before its trials did")
        trial, seen = self.repeats[test]
        now = _explained(Failure(*failure[:3]), seen) if seen else None
        if now and not (failure.error or failure.signal or failure.timed_out):
            failure = now
        elif seen and now and not _fail_alike(failure, now):
            trial = _with_note(trial, f"it fails in another way than in the build: {now.error or seen.message}")
        return failure._replace(trial=trial, tried=tuple(self.tried.get(test, ())))


def _not_run(failure: Failure, why: str) -> Failure:
    return failure._replace(trial=results.Trial(TrialResult.NOT_RUN, 0, 0, why), tried=())


def _with_note(trial: results.Trial, note: str) -> results.Trial:
    return replace(trial, note="; ".join(filter(None, (note, trial.note))))


def _explained(failure: Failure, trial: Trial) -> Failure:
    """With the error of a trial, which is read as that of a log would be."""
    if trial.is_hang:
        return failure._replace(timed_out=True)
    trace = read_trace(trial.text, lambda _: 0, takes_last=trial.ending is not Ending.FAILED)
    found = trace.explains(failure._replace(signal=trial.signal))
    return found if found.error or found.signal else found._replace(error=trial.message)


def _fail_alike(logged: Failure, now: Failure) -> bool:
    if logged.signal or logged.timed_out:
        return bool(now.signal or now.timed_out)
    return signature(logged.error or "") == signature(now.error or "")
