"""Runs in; causes and proposals out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ecgen.diagnosis.failures import diagnose_failures
from ecgen.diagnosis.model import Diagnosed
from ecgen.diagnosis.setting import Setting
from ecgen.diagnosis.steps import diagnose_step
from ecgen.logs.model import Run
from ecgen.software import KNOWN
from ecgen.target import Target
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


def diagnose(runs: Sequence[Run], workspace: Workspace, built: Revision | None = None) -> list[Diagnosed]:
    """`built` is the easyconfig that the runs are of, if the user named it."""
    settings: dict[tuple[str, Target, bool], Setting] = {}
    targets = {run.target for run in runs if run.target.version}
    diagnosed = []
    for run in runs:
        software, target = run.software or KNOWN.name, run.target
        own = built if built and _is_of(run, built, targets) else None
        if own:
            software, target = own.easyconfig.name, own.easyconfig.target
            run = run._replace(easyconfig=run.easyconfig or Path(own.destination.origin).name)
        elif software == KNOWN.name and not target.version and len(targets) == 1:
            (target,) = targets  # a paste among logs of one target
        key = software, target, own is not None
        if key not in settings:
            settings[key] = Setting(workspace, software, target, own)
        step = diagnose_step(run, settings[key])
        diagnosed.append(Diagnosed(run, settings[key], step, diagnose_failures(run, runs, settings[key], step)))
    return diagnosed


def _is_of(run: Run, built: Revision, targets: set[Target]) -> bool:
    """A thread may hold builds of other versions and of other software too."""
    if run.software not in (None, built.easyconfig.name):
        return False
    version = built.easyconfig.version
    return run.target.version in (None, version) or all(target.version != version for target in targets)
