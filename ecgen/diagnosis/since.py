"""What is new, and what is cured, since some earlier builds."""

from __future__ import annotations

from collections.abc import Sequence

from ecgen.diagnosis.model import Diagnosed
from ecgen.logs.model import Failure, Run
from ecgen.results import Outcome, Step

_ORDER = list(Step)


class _Failures:
    """The failures of some runs, by as much of their id as the logs give."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.all = list({failure[:3]: failure for run in runs for failure in run.failures}.values())
        self._suites = {failure.suite for failure in self.all}
        self._without_case = {failure.suite for failure in self.all if not failure.case}
        self._by_case: dict[str | None, list[Failure]] = {}
        for failure in self.all:
            self._by_case.setdefault(failure.case, []).append(failure)

    def has(self, failure: Failure) -> bool | None:
        """None if its suite is among them, but with no word on which case."""
        if not failure.case:
            return failure.suite in self._suites
        for other in self._by_case.get(failure.case, ()):
            if all(None in pair or pair[0] == pair[1] for pair in zip(failure[:2], other[:2])):
                return True
        return None if failure.suite in self._without_case else False


class Earlier:
    """The builds that --since names."""

    def __init__(self, builds: Sequence[Diagnosed]) -> None:
        self._builds = builds
        self._failures = _Failures([build.run for build in builds])

    def is_new(self, failure: Failure) -> bool | None:
        had = self._failures.has(failure)
        return None if had is None else not had

    def cured(self, run: Run) -> list[str]:
        """Only what this build shows to be cured. A test that it did not get to is not."""
        cured = []
        for build in self._builds:
            if build.step and build.run.step and _got_past(run, build.run.step):
                cured.append(f"the {build.run.step} step: {build.step.cause.summary}")
        now = _Failures([run])
        # A run that failed with no word on any test may not have run one.
        ran_all = _got_past(run, Step.TEST) or (run.outcome is Outcome.FAILED and bool(run.failures))
        if run.ignores_failures and not run.failures:
            ran_all = False
        for failure in self._failures.all:
            has_run = (ran_all and failure.suite not in run.uncounted) or failure.suite in run.passed_suites
            if has_run and now.has(failure) is False:
                cured.append(str(failure))
        return list(dict.fromkeys(cured))


def _got_past(run: Run, step: Step) -> bool:
    if run.outcome is Outcome.SUCCESS:
        return True
    return run.step is not None and _ORDER.index(run.step) > _ORDER.index(step)
