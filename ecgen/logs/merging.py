"""Merges what two files tell of one build."""

from __future__ import annotations

from ecgen.logs.model import Failure, Run, TestId
from ecgen.results import Outcome, Step
from ecgen.target import Host, Target


def completed(run: Run, other: Run) -> Run:
    """The run, with what another log adds. Its output stays its own, whose lines are numbered in its origin."""
    known = {field: value for field, value in run._asdict().items() if value is not None and value is not False}
    whole = with_tests(other._replace(**known), other)._replace(
        target=Target._make(mine or theirs for mine, theirs in zip(run.target, other.target)),
        host=Host._make(theirs if mine is None else mine for mine, theirs in zip(run.host, other.host)),
    )
    if whole.outcome is Outcome.SUCCESS:
        return whole._replace(step=None, output=[], framed_output=[], message=[], running=None)
    return whole._replace(running=None) if whole.outcome else whole


def with_tests(run: Run, other: Run) -> Run:
    """The run, with the tests of another."""
    failures = _united(run.failures + other.failures)
    stopped_in_tests = bool(failures) and run.outcome is not Outcome.SUCCESS
    return run._replace(
        failures=failures,
        software=run.software or other.software,
        step=run.step or (Step.TEST if stopped_in_tests else None),
        uncounted=list(dict.fromkeys(run.uncounted + other.uncounted)),
        tests_began=run.tests_began or other.tests_began,
        passed_suites=(run.passed_suites | other.passed_suites) - {failure.suite for failure in failures},
        notes=list(dict.fromkeys(run.notes + other.notes)),
    )


def _united(failures: list[Failure]) -> list[Failure]:
    """Each failure once, under the fullest of its ids, and in the order of the suites."""
    found = _cases([failure for failure in failures if failure.case])
    failed = {failure.suite for failure in found.values()}
    crashed = {failure.suite for failure in found.values() if failure.signal}
    for failure in failures:
        is_explained = failure.suite in (crashed if failure.signal else failed)
        if not (failure.case or is_explained):
            found[failure.id] = _filled(found.get(failure.id, failure), failure)
    order = {suite: at for at, suite in enumerate(dict.fromkeys(failure.suite for failure in failures))}
    return sorted(found.values(), key=lambda failure: order[failure.suite])


def _cases(failures: list[Failure]) -> dict[TestId, Failure]:
    found: dict[TestId, Failure] = {}
    fullest: dict[TestId, TestId] = {}
    for failure in sorted(failures, key=lambda it: (it.suite is None, it.cls is None)):
        suite, cls, case = key = failure.id
        if same := fullest.get(key):
            found[same] = _filled(found[same], failure)
            continue
        found[key] = failure
        for part in (key, TestId(None, cls, case), TestId(suite, None, case), TestId(None, None, case)):
            fullest.setdefault(part, key)
    return found


def _filled(failure: Failure, other: Failure) -> Failure:
    """An error comes with its own line, place and file."""
    best, rest = sorted((failure, other), key=lambda it: (not it.error, not it.where))
    return best._replace(
        suite=failure.suite,
        cls=failure.cls,
        signal=failure.signal or other.signal,
        command=best.command or rest.command,
        details=best.details or rest.details,
        timed_out=failure.timed_out or other.timed_out,
    )
