"""`ecgen rerun`: the failed tests again, each alone, and then with each fix that may cure them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from ecgen.diagnosis import diagnose
from ecgen.diagnosis.model import Diagnosed
from ecgen.diagnosis.placing import with_suites
from ecgen.diagnosis.report import report
from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of
from ecgen.jobs.rerun.findings import Findings
from ecgen.jobs.rerun.pool import Pool, default_jobs
from ecgen.jobs.rerun.proving import Prover
from ecgen.jobs.rerun.repeating import Repeater
from ecgen.jobs.rerun.sampling import sampled
from ecgen.jobs.rerun.testbed import Testbed
from ecgen.jobs.triage import read_built, read_logs, shared_by
from ecgen.logs.saved import is_saved
from ecgen.logs.unpacking import Text
from ecgen.publish.writing import save_report
from ecgen.results import RerunResult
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
    """Run the failed tests again, and try fixes on them. After Ctrl-C it returns what is done."""
    paths = many(logs)
    if not paths:
        raise EcgenError("name at least one log")
    if python is not None and shell is not None:
        raise EcgenError("--python and --shell cannot go together")
    for option, value in (("--times", times), ("--timeout", timeout), ("--jobs", jobs), ("--sample", sample)):
        if value is not None and not 0 < value < math.inf:
            raise EcgenError(f"{option} must be a number above 0")
    if output is not None:
        _check_output(Path(output))
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths)
    built = read_built(easyconfig, workspace) if easyconfig else None
    testbed = Testbed(Path(source), path_of(python), path_of(shell), built)
    findings = Findings([with_suites(run, testbed.tests) for run in read_logs(paths, this_machine)], testbed.objection)

    def diagnosed() -> list[Diagnosed]:
        return diagnose(findings.runs(), workspace, built)

    is_interrupted = False
    if findings.is_anything_to_run():
        try:
            with testbed.bench() as bench:
                findings.notes += testbed.notes
                repeater = Repeater(bench, times, timeout)
                pool = Pool(bench, jobs or default_jobs())
                _investigate(findings, diagnosed, repeater, Prover(repeater, testbed), pool, sample)
        except KeyboardInterrupt:
            is_interrupted = True
            findings.notes.append("It was interrupted, so some trials are missing")
    builds = diagnosed()
    result = RerunResult(tuple(map(report, builds)), shared_by(builds), is_interrupted)
    if output is not None:
        document = {"schema": result.schema, **msgspec.to_builtins(result)}
        save_report(Path(output).resolve(), f"{json.dumps(document, indent=2)}\n".encode(), paths)
    return result


def _investigate(
    findings: Findings,
    diagnosed: Callable[[], Sequence[Diagnosed]],
    repeater: Repeater,
    prover: Prover,
    pool: Pool,
    sample: int | None,
) -> None:
    """What is quick comes first, so that an interruption loses the least. Each finding may change the diagnosis."""

    def settle_cases() -> Sequence[Diagnosed]:
        cases = [it for it in sampled(diagnosed(), findings, sample) if it.case]
        pool.run("Running each case alone", cases, lambda it: findings.note_repeats(it, repeater.of_case(it)))
        while untried := prover.untried(builds := diagnosed()):
            pool.run("Trying fixes", list(untried), lambda it: prover.try_all(it, untried[it], findings))
        return builds

    if suites := [it for it in sampled(settle_cases(), findings, sample) if not it.case]:
        pool.run("Running whole suites", suites, lambda it: findings.note_suite(it, *repeater.of_suite(it.suite)))
        settle_cases()


def _check_output(path: Path) -> None:
    """Before the trials, which may take hours."""
    folder = path.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise EcgenError("cannot be written: its folder is missing or read-only", path)
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as stream:
            text = Text(stream, Path())
            if not text.head or is_saved(text):
                return
    raise EcgenError("exists and is no result of ecgen's, so it is not overwritten", path)
