"""`ecgen rerun`: the failed tests again, each alone, and then with each fix that may cure them."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.commands.parallel import usable_cores
from ecgen.commands.rerun.investigation import Investigation, Limits
from ecgen.commands.rerun.output import check_output, save_result
from ecgen.commands.rerun.prover import Evidence
from ecgen.commands.rerun.testbed import LocalTestbed, Setup, Testbed
from ecgen.commands.triage import read_built, read_logs, shared_by
from ecgen.cures.backport.releases import Newer
from ecgen.diagnosis import diagnose_runs
from ecgen.diagnosis.proposals import with_suites
from ecgen.diagnosis.report import fails_at_runners_start, report
from ecgen.errors import EcgenError, plain_errors
from ecgen.logs.model import Failure, Run
from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Folder
from ecgen.publish.atomic import uninterrupted
from ecgen.results import RerunResult
from ecgen.software import KNOWN
from ecgen.trials.bench import TIMEOUT
from ecgen.trials.packages import find_archives
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import read_series

_FAILURES_FOR_A_JOB = 3  # fewer are not worth a wait in the queue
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
    slurm: Many = (),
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
    setup = _make_setup(Path(source), path_of(python), path_of(shell), many(packages), timeout, built)
    evidence = _open_evidence(setup, many(newer))
    runner_name = evidence.tests.runner().name
    runs = [with_suites(run, evidence.tests) for run in read_logs(paths, this_machine)]
    runs = [_with_runner(run, workspace, built, runner_name) for run in runs]
    count = len({failure.id for run in runs for failure in run.failures})
    testbeds, jobs = _choose_testbeds(many(slurm), setup, jobs, count)
    investigation = Investigation(
        runs, testbeds, evidence, partial(diagnose_runs, workspace=workspace, built=built), Limits(times, jobs, sample)
    )

    is_interrupted = False
    try:
        investigation.run()
    except KeyboardInterrupt:
        is_interrupted = True
    with suppress(KeyboardInterrupt), uninterrupted():  # a second Ctrl-C must not cost the result
        builds, problem = investigation.conclude(is_interrupted), investigation.problem
        result = RerunResult(tuple(map(report, builds)), shared_by(builds), is_interrupted or bool(problem), problem)
        try:
            with plain_errors():
                if output is not None:
                    result = save_result(result, Path(output), paths)
        except EcgenError as error:
            result = replace(result, problem="; ".join(filter(None, (problem, str(error)))))
    return result


def _make_setup(
    source: Path, python: Path | None, shell: Path | None, packages: list[str], timeout: float, built: Revision | None
) -> Setup:
    if not source.exists():
        raise EcgenError("no such folder; the next eb clears the folder of a failed build", source)
    folders = list(map(Path, packages))
    find_archives(folders)  # a mistake shows now, and not after hours
    if built is None or shell:  # the build's own shell and source have what its easyconfig says
        return Setup(source, python, shell, folders, timeout, {}, {})
    patches = {spec.name: patch.content for spec, patch in read_series(built.easyconfig, built.finder)}
    return Setup(source, python, shell, folders, timeout, built.easyconfig.environment("test"), patches)


def _open_evidence(setup: Setup, newer: list[str]) -> Evidence:
    folder = Folder(setup.source, KNOWN.layout)
    return Evidence(PatchedSource(folder), Newer(newer, folder.layout).after(folder.version), setup.packages)


def _choose_testbeds(slurm: list[str], setup: Setup, jobs: int | None, failures: int) -> tuple[list[Testbed], int]:
    """Return the testbeds, and how many trials each is to make at a time."""
    if not slurm:
        return [LocalTestbed(setup, Event())], jobs or min(usable_cores(), _MOST_JOBS)
    from ecgen.commands.rerun.slurm import SlurmTestbed

    jobs = jobs or max(1, min(math.ceil(failures / _FAILURES_FOR_A_JOB), _MOST_JOBS))
    return [SlurmTestbed(options, setup, jobs) for options in dict.fromkeys(slurm)], jobs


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
