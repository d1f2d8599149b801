"""`ecgen rerun`: the failed tests again, each alone, and then with each fix that may cure them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from ecgen import progress
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.commands.parallel import usable_cores
from ecgen.commands.rerun.attempts import Findings, Repeater
from ecgen.commands.rerun.output import check_output, save_result
from ecgen.commands.rerun.prover import Prover
from ecgen.commands.rerun.testbed import Testbed
from ecgen.commands.triage import read_built, read_logs, shared_by
from ecgen.cures.backport.releases import Newer
from ecgen.cures.search import id_of
from ecgen.diagnosis import diagnose_runs
from ecgen.diagnosis.model import Diagnosed
from ecgen.diagnosis.proposals import with_suites
from ecgen.diagnosis.report import fails_at_runners_start, report
from ecgen.errors import EcgenError, MachineError, plain_errors
from ecgen.logs.model import Failure, Run
from ecgen.publish.atomic import uninterrupted
from ecgen.results import RerunResult
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.trials.bench import TIMEOUT, Bench
from ecgen.trials.packages import find_archives
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision

_MOST_UNSAMPLED = 50  # failures
SAMPLE_SIZE = 5  # for each cause
_MOST_JOBS = 4  # unless the user asks for more, since each test may use all cores and some GB


@plain_errors()
def rerun(
    logs: Many,
    *,
    source: PathLike,
    python: PathLike | None = None,
    shell: PathLike | None = None,
    easyconfig: PathLike | None = None,
    this_machine: bool = False,
    newer: Many = (),
    packages: Many = (),
    times: int = 3,
    timeout: float = TIMEOUT,
    jobs: int | None = None,
    sample: int | None = None,
    output: PathLike | None = None,
    refs: Many = (),
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> RerunResult:
    """Run the failed tests again, and try fixes on them. After Ctrl-C or on a full disk it returns what is done."""
    paths = many(logs)
    if not paths:
        raise EcgenError("name at least one log")
    if python is not None and shell is not None:
        raise EcgenError("--python and --shell cannot go together")
    for option, value in (("--times", times), ("--timeout", timeout), ("--jobs", jobs), ("--sample", sample)):
        if value is not None and not 0 < value < math.inf:
            raise EcgenError(f"{option} must be a number above 0")
    if output is not None:
        check_output(Path(output))
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, refs=refs)
    built = read_built(easyconfig, workspace) if easyconfig else None
    testbed = Testbed(Path(source), path_of(python), path_of(shell), built)
    testbed.newer = Newer(many(newer), testbed.source.source.layout).after(testbed.source.source.version)
    testbed.packages = list(map(Path, many(packages)))
    find_archives(testbed.packages)  # a mistake shows now, and not after hours
    runs = [with_suites(run, testbed.tests) for run in read_logs(paths, this_machine)]
    runs = [_with_runner(run, workspace, built, testbed.runner.name) for run in runs]
    findings = Findings(runs, testbed.objection)

    def diagnosed() -> list[Diagnosed]:
        return diagnose_runs(findings.runs(), workspace, built)

    is_interrupted, problem = False, None
    try:
        if findings.is_anything_to_run():
            with testbed.installer:
                _investigate(findings, diagnosed, testbed, Repeater(testbed.open_bench(), times, timeout), jobs, sample)
    except KeyboardInterrupt:
        is_interrupted = True
        findings.notes.append("It was interrupted, so some trials are missing")
    except (MachineError, OSError) as error:
        if not findings.repeats:
            raise
        is_interrupted, problem = True, str(error)
        findings.notes.append(f"Some trials are missing: {problem}")
    with suppress(KeyboardInterrupt), uninterrupted():  # a second Ctrl-C must not cost the result
        builds = diagnosed()
        result = RerunResult(tuple(map(report, builds)), shared_by(builds), is_interrupted, problem)
        try:
            with plain_errors():
                if output is not None:
                    result = save_result(result, Path(output), paths)
        except EcgenError as error:
            result = replace(result, problem="; ".join(filter(None, (problem, str(error)))))
    return result


def _with_runner(run: Run, workspace: Workspace, built: Revision | None, runner: str) -> Run:
    """Make a failure of a runner that does not start, so that it gets trials as a suite does."""
    if run.failures or not fails_at_runners_start(run, KNOWN):
        return run
    step = diagnose_runs([run], workspace, built)[0].step
    if step is None:
        return run
    return run._replace(
        failures=[Failure(runner, error=step.error, line=step.line, file=step.log, excerpt=step.excerpt)]
    )


def _investigate(
    findings: Findings,
    diagnosed: Callable[[], Sequence[Diagnosed]],
    testbed: Testbed,
    repeater: Repeater,
    jobs: int | None,
    sample: int | None,
) -> None:
    """Run the tests and try fixes, the quick ones first so that an interruption loses the least."""
    findings.notes += testbed.notes
    prover = Prover(repeater, testbed, findings)
    run_all = partial(_run_in_threads, repeater.bench, jobs or min(usable_cores(), _MOST_JOBS))

    def repeat(test: CaseId) -> None:
        for repeats in repeater.repeat(test):
            findings.repeats[test] = repeats

    def settle_cases() -> Sequence[Diagnosed]:
        cases = [test for test in _sample_tests(diagnosed(), findings, sample) if test.case]
        run_all("Running each case alone", cases, repeat)
        # Each finding may change the diagnosis.
        while tasks := prover.find_tasks(builds := diagnosed()):
            run_all("Trying fixes", list(tasks), lambda test: prover.try_fixes(test, tasks[test]))
        return builds

    builds = settle_cases()
    suites = [test for test in _sample_tests(builds, findings, sample) if not test.case]
    if suites:
        run_all("Running whole suites", suites, repeat)
        settle_cases()


def _run_in_threads(
    bench: Bench, jobs: int, description: str, tests: Sequence[CaseId], work: Callable[[CaseId], None]
) -> None:
    """Do the work for each test, several at once where they cannot disturb each other."""
    if not tests:
        return
    # Any case of a whole suite may be one that must run alone.
    alone = [test for test in tests if not test.case or bench.runner.must_run_alone(test)]
    together = [test for test in tests if test not in alone]
    with progress.display.get().counting(description, len(tests)) as advance:
        for group, threads in ((together, jobs), (alone, 1)):
            executor = ThreadPoolExecutor(threads)
            try:
                with uninterrupted():  # the executor does not wait for a thread that it was just starting
                    futures = [executor.submit(work, test) for test in group]
                for future in as_completed(futures):
                    future.result()
                    advance()
            except BaseException:
                bench.stop()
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
        waiting = _interleave_suites(test for test in tests if test not in findings.repeats)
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
