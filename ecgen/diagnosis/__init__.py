"""Runs in; causes and proposals out. Each error is located, grouped with its like, explained, and given fixes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.diagnose import diagnose_run
from ecgen.diagnosis.model import Diagnosed
from ecgen.logs.model import Run
from ecgen.software import KNOWN
from ecgen.target import Target
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


def diagnose_runs(runs: Sequence[Run], workspace: Workspace, built: Revision | None = None) -> list[Diagnosed]:
    """Diagnose each run. `built` is the easyconfig that the runs are of, if the user named it."""
    contexts: dict[tuple[str, Target, bool], BuildContext] = {}
    targets = {run.target for run in runs if run.target.version}
    diagnosed = []
    for run in runs:
        software, target = run.software or KNOWN.name, run.target
        own = built if built and _is_of(run, built, targets) else None
        if own:
            software, target = own.easyconfig.name, own.easyconfig.target
            run = run._replace(easyconfig=run.easyconfig or Path(own.place.origin).name)
        elif software == KNOWN.name and not target.version and len(targets) == 1:
            (target,) = targets  # a paste among logs of one target
        key = software, target, own is not None
        if key not in contexts:
            contexts[key] = BuildContext(workspace, software, target, own)
        diagnosed.append(diagnose_run(run, runs, contexts[key]))
    return diagnosed


def _is_of(run: Run, built: Revision, targets: set[Target]) -> bool:
    """A thread may hold builds of other versions and of other software too."""
    if run.software and run.software.lower() != built.easyconfig.name.lower():  # a draft may be named in lower case
        return False
    version = built.easyconfig.version
    return run.target.version in (None, version) or all(target.version != version for target in targets)
