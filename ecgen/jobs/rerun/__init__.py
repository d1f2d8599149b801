"""`ecgen rerun`: the failed tests again, each alone, and then with each fix that may cure them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ecgen.diagnosis import diagnose_runs
from ecgen.diagnosis.model import Diagnosed
from ecgen.diagnosis.proposals import with_suites
from ecgen.diagnosis.report import report
from ecgen.errors import EcgenError, MachineError, plain_errors
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of
from ecgen.jobs.rerun.findings import Findings
from ecgen.jobs.rerun.output import check_output, save
from ecgen.jobs.rerun.pool import Pool, default_jobs
from ecgen.jobs.rerun.prover import Prover
from ecgen.jobs.rerun.repeater import Repeater
from ecgen.jobs.rerun.sampling import sampled
from ecgen.jobs.rerun.testbed import Testbed
from ecgen.jobs.triage import read_built, read_logs, shared_by
from ecgen.publish.writing import uninterrupted
from ecgen.results import RerunResult
from ecgen.suites import CaseId
from ecgen.trials.bench import TIMEOUT


@plain_errors()
def rerun(
    logs: Many,
    *,
    source: PathLike,
    python: PathLike | None = None,
    shell: PathLike | None = None,
    easyconfig: PathLike | None = None,
    this_machine: bool = False,
    times: int = 3,
    timeout: float = TIMEOUT,
    jobs: int | None = None,
    sample: int | None = None,
    output: PathLike | None = None,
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
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths)
    built = read_built(easyconfig, workspace) if easyconfig else None
    testbed = Testbed(Path(source), path_of(python), path_of(shell), built)
    findings = Findings([with_suites(run, testbed.tests) for run in read_logs(paths, this_machine)], testbed.objection)

    def diagnosed() -> list[Diagnosed]:
        return diagnose_runs(findings.runs(), workspace, built)

    is_interrupted, problem = False, None
    try:
        if findings.is_anything_to_run():
            _investigate(findings, diagnosed, testbed, Repeater(testbed.bench(), times, timeout), jobs, sample)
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
                result = result if output is None else save(result, Path(output), paths)
        except EcgenError as error:
            result = replace(result, problem="; ".join(filter(None, (problem, str(error)))))
    return result


def _investigate(
    findings: Findings,
    diagnosed: Callable[[], Sequence[Diagnosed]],
    testbed: Testbed,
    repeater: Repeater,
    jobs: int | None,
    sample: int | None,
) -> None:
    """What is quick comes first, so that an interruption loses the least. Each finding may change the diagnosis."""
    findings.notes += testbed.notes
    pool, prover = Pool(repeater.bench, jobs or default_jobs()), Prover(repeater, testbed, findings)

    def repeat(test: CaseId) -> None:
        for repeats in repeater.repeat(test):
            findings.repeats[test] = repeats

    def settle_cases() -> Sequence[Diagnosed]:
        cases = [test for test in sampled(diagnosed(), findings, sample) if test.case]
        pool.run("Running each case alone", cases, repeat)
        while untried := prover.untried(builds := diagnosed()):
            pool.run("Trying fixes", list(untried), lambda test: prover.try_all(test, untried[test]))
        return builds

    if suites := [test for test in sampled(settle_cases(), findings, sample) if not test.case]:
        pool.run("Running whole suites", suites, repeat)
        settle_cases()
