"""`ecgen triage`: why a build failed, and what to do."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ecgen.commands.options import Many, PathLike, find_easyconfigs, many, open_workspace
from ecgen.diagnosis import diagnose_runs
from ecgen.diagnosis.compare import Earlier, on_host, shared_trait
from ecgen.diagnosis.context import open_revision
from ecgen.diagnosis.machines import this_machine as this_host
from ecgen.diagnosis.model import Diagnosed, breaks_the_build
from ecgen.diagnosis.report import report
from ecgen.diagnosis.sites import pool_machines
from ecgen.errors import EcgenError, plain_errors
from ecgen.logs.inputs import read_runs
from ecgen.logs.model import Run
from ecgen.patches.apply import PatchedSource
from ecgen.results import Step, TriageResult
from ecgen.software import KNOWN
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


@plain_errors()
def triage(
    logs: Many,
    *,
    easyconfig: PathLike | None = None,
    source: PathLike | None = None,
    since: Many = (),
    newer: Many = (),
    this_machine: bool = False,
    refs: Many = (),
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> TriageResult:
    """Say why a build failed, at any step, and what to do."""
    paths, earlier_paths = many(logs), many(since)
    if not paths:
        raise EcgenError("name at least one log")
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, refs=refs)
    built = read_built(easyconfig, workspace) if easyconfig else None
    runs = pool_machines(read_logs(paths, this_machine))
    if many(newer):
        runs = with_news(runs, many(newer), workspace, built)
    builds = diagnose_runs(runs, workspace, built)
    earlier = Earlier(diagnose_runs(read_runs(earlier_paths), workspace)) if earlier_paths else None
    reports = [report(build, earlier) for build in builds]
    if built:  # a thread may have builds of other easyconfigs, whose fixes are not for this one
        reports = [run if build.context.built else replace(run, accept=()) for run, build in zip(reports, builds)]
    return TriageResult(tuple(reports), shared_by(builds))


def read_logs(paths: list[str], this_machine: bool) -> list[Run]:
    runs = read_runs(paths)
    if not this_machine:
        return runs
    host = this_host()
    return [on_host(run, host) for run in runs]


def with_news(runs: Sequence[Run], paths: list[str], workspace: Workspace, built: Revision | None) -> list[Run]:
    """Add what the releases of --newer have changed for the failed tests."""
    from ecgen.cures.backport import with_later_changes
    from ecgen.cures.backport.releases import Newer

    newer, source = Newer(paths, KNOWN.layout), built.patched_source() if built else None
    if workspace.sources.named and not built:
        source = PatchedSource(workspace.sources.open_named(KNOWN.layout))
    return [with_later_changes(run, source, newer) for run in runs]


def shared_by(builds: list[Diagnosed]) -> str | None:
    return shared_trait([build.run for build in builds if _tells_of_its_host(build)])


def read_built(argument: PathLike, workspace: Workspace) -> Revision:
    """The easyconfig that --easyconfig names."""
    paths = find_easyconfigs(workspace, argument)
    if len(paths) > 1:
        raise EcgenError("--easyconfig takes one easyconfig", str(argument))
    return open_revision(paths[0], workspace)


def _tells_of_its_host(build: Diagnosed) -> bool:
    """A build that never got to its tests, or broke for another reason, says nothing about its CPU or GPU."""
    if not build.causes:
        return build.run.step in (None, Step.TEST) and not build.run.failed_dependency
    return bool(build.run.failures) and not breaks_the_build(build.causes[0].kind)
