"""The easyblock lists suites and cases apart. The source tells which go together."""

from __future__ import annotations

from ecgen.logs.model import Failure, Run
from ecgen.software.base import Tests
from ecgen.suites import CaseId


def with_suites(run: Run, tests: Tests) -> Run:
    if all(failure.suite for failure in run.failures):
        return run
    suites = list(dict.fromkeys(failure.suite for failure in run.failures if failure.suite))
    failures = [placed for failure in run.failures for placed in _placed(failure, suites, tests)]
    # A suite whose cases are known now needs no failure of its own, unless it also crashed.
    named = {failure.suite for failure in failures if failure.case} - set(run.uncounted)
    return run._replace(failures=[it for it in failures if it.case or it.signal or it.suite not in named])


def _placed(failure: Failure, suites: list[str], tests: Tests) -> list[Failure]:
    """Once for each failed suite that has the case."""
    if failure.suite or not failure.case:
        return [failure]
    having = [suite for suite in suites if tests.file_of(CaseId(suite, failure.cls, failure.case))]
    return [failure._replace(suite=suite) for suite in having] or [failure]
