"""`ecgen triage`: what failed in a build, why, and what to change."""

from __future__ import annotations

from ecgen import results
from ecgen.diagnosis.hosts import shared_trait
from ecgen.diagnosis.notes import explain
from ecgen.diagnosis.verdicts import Diagnosis, Triage
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.options import Many, PathLike, find_easyconfigs, many, open_workspace
from ecgen.logs.model import Run
from ecgen.logs.reading import read_runs
from ecgen.software import KNOWN
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Place, Revision


@plain_errors()
def triage(
    logs: Many,
    *,
    easyconfig: PathLike | None = None,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> results.TriageResult:
    """Say what failed in a build, whether it is known, and what to change."""
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths)
    built = _read(easyconfig, workspace) if easyconfig else None
    if not many(logs):
        raise EcgenError("name at least one log")
    runs = read_runs(many(logs))
    diagnosed = Triage(runs, workspace.knowledge, built)
    reports = []
    for run in runs:
        notes = explain(run, diagnosed.target_of(run), workspace.knowledge)
        if built and diagnosed.is_about_easyconfig(run):
            version = built.easyconfig.version
            if run.target.version not in (None, version):
                notes.append(f"The log is of {KNOWN.name} {run.target.version}, but the easyconfig of {version}")
            run = run._replace(easyconfig=run.easyconfig or built.place.path.name)
        reports.append(_report(run, diagnosed.diagnose(run), notes))
    return results.TriageResult(tuple(reports), shared_trait(runs))


def _read(argument: PathLike, workspace: Workspace) -> Revision:
    paths = find_easyconfigs(workspace, argument)
    easyconfig = Easyconfig.read(paths[0].resolve())
    if len(paths) > 1 or easyconfig.name != KNOWN.name:
        raise EcgenError(f"--easyconfig takes one easyconfig of {KNOWN.name}", str(argument))
    return Revision(workspace, Place(easyconfig.path, easyconfig.path, easyconfig.text), easyconfig)


def _report(run: Run, diagnoses: list[Diagnosis], notes: list[str]) -> results.Run:
    failures = tuple(
        results.Failure(*it.failure[:4], it.verdict, it.changes, it.cause.told or None, it.cause.evidence)
        for it in diagnoses
    )
    outcome = results.Outcome(run.outcome) if run.outcome else None
    gist, is_ignored = run.facts.get("gist"), "ignored" in run.facts
    machine = (*run.host[:4], run.host.gpus or ())
    return results.Run(run.easyconfig, *machine, outcome, tuple(notes), failures, run.origin, gist, is_ignored)
