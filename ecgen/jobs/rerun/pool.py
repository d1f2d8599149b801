"""Runs the trials of several tests at a time, where that is safe."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from ecgen import progress
from ecgen.publish.writing import uninterrupted
from ecgen.suites import CaseId
from ecgen.trials.bench import Bench

_MOST_JOBS = 4  # unless the user asks for more, since each test may use all cores and some GB


def usable_cores() -> int:
    """A batch job may use only some of its node's cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_jobs() -> int:
    return min(usable_cores(), _MOST_JOBS)


class Pool:
    """The trials of one test never overlap."""

    def __init__(self, bench: Bench, jobs: int) -> None:
        self._bench = bench
        self._jobs = jobs

    def run(self, description: str, tests: Sequence[CaseId], work: Callable[[CaseId], None]) -> None:
        if not tests:
            return
        # Any case of a whole suite may be one that must.
        alone = [test for test in tests if not test.case or self._bench.runner.must_run_alone(test)]
        together = [test for test in tests if test not in alone]
        with progress.display.get().counting(description, len(tests)) as advance:
            for group, jobs in ((together, self._jobs), (alone, 1)):
                executor = ThreadPoolExecutor(jobs)
                try:
                    with uninterrupted():  # the executor does not wait for a thread that it was just starting
                        futures = [executor.submit(work, test) for test in group]
                    for future in as_completed(futures):
                        future.result()
                        advance()
                except BaseException:
                    self._bench.stop()
                    raise
                finally:
                    with uninterrupted():
                        executor.shutdown(cancel_futures=True)
