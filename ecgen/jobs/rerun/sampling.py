"""Chooses the failures to run again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from ecgen.diagnosis.model import Diagnosed
from ecgen.jobs.rerun.findings import Findings, id_of
from ecgen.suites import CaseId

ALL_UP_TO = 50  # failures
OF_EACH_CAUSE = 5


def sampled(builds: Sequence[Diagnosed], findings: Findings, size: int | None) -> list[CaseId]:
    """Those that are still to run. The causes take turns, and so do the suites within each."""
    causes = _by_cause([build for build in builds if findings.can_run(build.run)])
    if size is None and sum(map(len, causes.values())) > ALL_UP_TO:
        size = OF_EACH_CAUSE
    samples = []
    for tests in causes.values():
        waiting = _spread(test for test in tests if not findings.has_had(test))
        room = len(waiting) if size is None else max(0, size - sum(map(findings.has_run, tests)))
        samples.append(waiting[:room])
        findings.left_out |= set(waiting[room:])
        findings.left_out -= set(waiting[:room])
    return list(dict.fromkeys(_in_turns(samples)))


def _by_cause(builds: Sequence[Diagnosed]) -> dict[str, dict[CaseId, None]]:
    causes: dict[str, dict[CaseId, None]] = {}
    for build in builds:
        for cause in build.causes or build.failures:  # a build that passed has no causes
            for failure in cause.failures:
                if failure.suite:
                    causes.setdefault(cause.id, {})[id_of(failure)] = None
    return causes


def _spread(tests: Iterable[CaseId]) -> list[CaseId]:
    """A whole suite takes long, so those come last."""
    suites: dict[str, list[CaseId]] = {}
    for test in tests:
        suites.setdefault(test.suite, []).append(test)
    return sorted(_in_turns(suites.values()), key=lambda test: not test.case)


def _in_turns(groups: Iterable[list[CaseId]]) -> list[CaseId]:
    return [test for turn in zip_longest(*groups) for test in turn if test]
