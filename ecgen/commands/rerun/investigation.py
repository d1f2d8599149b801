"""The order of the trials.

Each machine first works by itself, since a node may be hours away in the queue. Then each tries what the others found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext, suppress
from contextvars import copy_context
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from ecgen import progress
from ecgen.commands.rerun.attempts import Findings, Repeater
from ecgen.commands.rerun.consensus import Consensus
from ecgen.commands.rerun.prover import Evidence, Prover, Task
from ecgen.commands.rerun.testbed import Survey, Testbed
from ecgen.diagnosis.model import Diagnosed, id_of
from ecgen.diagnosis.sites import pool_machines
from ecgen.errors import EcgenError, MachineError
from ecgen.logs.model import Run
from ecgen.patches.diff import Patch
from ecgen.publish.atomic import uninterrupted
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.trials.model import JobLost, Stopped

_MOST_UNSAMPLED = 50  # failures
SAMPLE_SIZE = 5  # for each cause
_Item = TypeVar("_Item")


class Limits(NamedTuple):
    """How much is tried on each machine."""

    times: int  # that a case runs, also with a fix
    jobs: int  # trials at a time
    sample: int | None  # failures of each cause


class _Machine(NamedTuple):
    repeater: Repeater
    findings: Findings
    prover: Prover


class Investigation:
    """Runs the failed tests of some builds on each testbed, and tries fixes on them."""

    def __init__(
        self,
        runs: Sequence[Run],
        testbeds: Sequence[Testbed],
        evidence: Evidence,
        diagnose: Callable[[Sequence[Run]], list[Diagnosed]],
        limits: Limits,
    ) -> None:
        self._runs, self._evidence, self._diagnose, self._limits = runs, evidence, diagnose, limits
        self._findings = {testbed: Findings(runs, self._find_objection, testbed.slurm) for testbed in testbeds}
        self._runner = evidence.tests.runner()
        self._machines: list[_Machine] = []  # those that are open, and have had no trouble
        self._tasks: dict[CaseId, Task] = {}
        self._troubles: list[str] = []
        self._has_patches = False

    @property
    def problem(self) -> str | None:
        """The trouble of the machines for which some trials are missing."""
        losses = (reason for findings in self._findings.values() for reason in findings.lost.values())
        return "; ".join(dict.fromkeys([*self._troubles, *losses])) or None

    def run(self) -> None:
        failed = [run for run in self._runs if run.failures]
        if not failed:
            return
        if all(map(self._find_objection, failed)):
            raise EcgenError(f"its tests cannot run again: {self._find_objection(failed[0])}", failed[0].origin)
        try:
            self._on_each("Machines", list(self._findings), self._investigate)
            if len(self._machines) > 1:
                self._on_each("Machines, with the failures of the others", self._machines, self._catch_up)
                self._on_each("Machines, with the fixes of the others", self._machines, self._confirm)
        finally:
            with uninterrupted():
                self._stop_all()
                for testbed in self._findings:
                    testbed.close()

    def conclude(self, is_interrupted: bool) -> list[Diagnosed]:
        """Diagnose the builds with all that the trials have shown."""
        notes = ["It was interrupted, so some trials are missing"] if is_interrupted else []
        if self.problem:
            notes.append(f"Some trials are missing: {self.problem}")
        if not any(run.failures for run in self._runs):
            notes.append("No failed test is named, so nothing was run again")
        runs = [run._replace(notes=run.notes + notes) for run in self._consensus().runs()]
        return self._diagnose(pool_machines(runs))

    def _consensus(self) -> Consensus:
        return Consensus(list(self._findings.values()))

    def _find_objection(self, run: Run) -> str | None:
        """Return why the tests of this build cannot run from this source, if they cannot."""
        source = self._evidence.source.source
        if run.software not in (None, KNOWN.name):
            return f"ecgen can run the tests of {KNOWN.name} only"
        if run.target.version and not source.is_of_series(run.target.version):
            return source.mismatch(run.target.version)
        return None

    def _investigate(self, testbed: Testbed) -> None:
        """Run the tests and try fixes, the quick ones first so that an interruption loses the least."""
        machine = self._admit(testbed, testbed.open())
        builds = self._settle_cases(machine)
        if suites := [test for test in _sample_tests(builds, machine.findings, self._limits.sample) if not test.case]:
            self._repeat_all(machine, "Running whole suites", suites)
            self._settle_cases(machine)
        self._machines.append(machine)

    def _admit(self, testbed: Testbed, survey: Survey) -> _Machine:
        findings, evidence = self._findings[testbed], self._evidence
        findings.host = survey.host
        findings.notes += survey.notes
        with evidence.lock:
            if survey.patches and not self._has_patches:
                for patch in survey.patches:
                    evidence.source.apply(Patch.parse(patch))
                evidence.tests, self._has_patches = KNOWN.tests(evidence.source), True
        repeater = Repeater(testbed, self._limits.times, self._runner.name)
        return _Machine(repeater, findings, Prover(repeater, survey, evidence, findings))

    def _settle_cases(self, machine: _Machine) -> Sequence[Diagnosed]:
        sampled = _sample_tests(self._diagnose_on(machine), machine.findings, self._limits.sample)
        self._repeat_all(machine, "Running each case alone", [test for test in sampled if test.case])
        # Each finding may change the diagnosis.
        while tasks := machine.prover.find_tasks(builds := self._diagnose_on(machine)):
            self._tasks |= tasks
            self._try_all(machine, tasks, machine.prover.try_fixes)
        return builds

    def _diagnose_on(self, machine: _Machine) -> list[Diagnosed]:
        with self._evidence.lock:
            return self._diagnose(machine.findings.runs())

    def _catch_up(self, machine: _Machine) -> None:
        """Run what has failed only elsewhere, as a case that a whole suite has brought to light."""
        others = [findings.repeats.copy() for findings in self._findings.values()]
        failed = (test for repeats in others for test in repeats if repeats[test].failures)
        waiting = [test for test in dict.fromkeys(failed) if not machine.findings.has_begun(test)]
        self._repeat_all(machine, "Running each alone", waiting)

    def _confirm(self, machine: _Machine) -> None:
        with self._evidence.lock:
            untried = self._consensus().find_untried(machine.findings)
        tasks = {test: task._replace(offered=untried[test]) for test, task in self._tasks.items() if test in untried}
        self._try_all(machine, tasks, machine.prover.try_others_fixes)

    def _try_all(self, machine: _Machine, tasks: dict[CaseId, Task], try_: Callable[[CaseId, Task], None]) -> None:
        self._for_each_test(machine, "Trying fixes", list(tasks), lambda test: try_(test, tasks[test]))

    def _repeat_all(self, machine: _Machine, description: str, tests: Sequence[CaseId]) -> None:
        def repeat(test: CaseId) -> None:
            for repeats in machine.repeater.repeat(test):
                machine.findings.repeats[test] = repeats

        self._for_each_test(machine, description, tests, repeat)

    def _for_each_test(
        self, machine: _Machine, description: str, tests: Sequence[CaseId], work: Callable[[CaseId], None]
    ) -> None:
        """Do the work for each test, several at once where they cannot disturb each other."""
        if not tests:
            return
        testbed, findings = machine.repeater.testbed, machine.findings

        def work_on(test: CaseId) -> None:
            try:
                work(test)
            except JobLost as loss:
                findings.lost[test] = loss.reason
            advance()

        # Slurm gives each job its own cores and GPUs. Any case of a whole suite may be one that must run alone.
        is_shared = testbed.slurm is None
        alone = [test for test in tests if is_shared and (not test.case or self._runner.must_run_alone(test))]
        place = "" if is_shared else f" on {findings.host.name}"
        with progress.display.get().counting(description + place, len(tests)) as advance:
            _run_in_threads(work_on, [test for test in tests if test not in alone], self._limits.jobs, testbed.stop)
            _run_in_threads(work_on, alone, 1, testbed.stop)

    def _on_each(self, description: str, machines: Sequence[_Item], work: Callable[[_Item], None]) -> None:
        """Do the work on all machines at once. Trouble ends all of them only while that loses nothing."""

        def work_on(machine: _Item) -> None:
            try:
                with suppress(Stopped):
                    work(machine)
            except (EcgenError, MachineError, OSError) as error:
                if not any(findings.repeats for findings in self._findings.values()):
                    raise
                self._troubles.append(str(error))
                if len(machines) > 1:
                    progress.display.get().tell(str(error))
            advance()

        bar = progress.display.get().counting(description, len(machines))
        with bar if len(machines) > 1 else nullcontext(lambda: None) as advance:
            _run_in_threads(work_on, machines, len(machines), self._stop_all)

    def _stop_all(self) -> None:
        for testbed in self._findings:
            testbed.stop()


def _run_in_threads(
    work: Callable[[_Item], None], items: Sequence[_Item], threads: int, stop: Callable[[], None]
) -> None:
    """Do the work for each item. At the first exception, `stop` makes the rest end."""
    executor = ThreadPoolExecutor(threads)
    try:
        with uninterrupted():  # the executor does not wait for a thread that it was just starting
            futures = [executor.submit(copy_context().run, work, item) for item in items]
        for future in as_completed(futures):
            future.result()
    except BaseException:
        stop()
        raise
    finally:
        with uninterrupted():
            executor.shutdown(cancel_futures=True)


def _sample_tests(builds: Sequence[Diagnosed], findings: Findings, size: int | None) -> list[CaseId]:
    """Return the tests that are still to run. The causes take turns, and so do the suites within each."""
    causes = _group_by_cause([build for build in builds if findings.can_run(build.run)])
    if size is None and sum(map(len, causes.values())) > _MOST_UNSAMPLED:
        size = SAMPLE_SIZE
    samples = []
    for tests in causes.values():
        waiting = _interleave_suites(test for test in tests if not findings.has_begun(test))
        room = len(waiting) if size is None else max(0, size - sum(map(findings.has_run, tests)))
        samples.append(waiting[:room])
        findings.left_out |= set(waiting[room:])
        findings.left_out -= set(waiting[:room])
    return list(dict.fromkeys(_interleave(samples)))


def _group_by_cause(builds: Sequence[Diagnosed]) -> dict[str, dict[CaseId, None]]:
    causes: dict[str, dict[CaseId, None]] = {}
    for build in builds:
        for cause in build.causes or build.failures:  # a build that passed has no causes
            for failure in cause.failures:
                if failure.suite:
                    causes.setdefault(cause.id, {})[id_of(failure)] = None
    return causes


def _interleave_suites(tests: Iterable[CaseId]) -> list[CaseId]:
    """Order tests so that their suites take turns. A whole suite takes long, so those come last."""
    suites: dict[str, list[CaseId]] = {}
    for test in tests:
        suites.setdefault(test.suite, []).append(test)
    return sorted(_interleave(suites.values()), key=lambda test: not test.case)


def _interleave(groups: Iterable[list[CaseId]]) -> list[CaseId]:
    return [test for turn in zip_longest(*groups) for test in turn if test]
