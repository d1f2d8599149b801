"""`ecgen update`: every known fix that an easyconfig lacks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.plan import Place, Plan
from ecgen.planning.context import Context
from ecgen.planning.known_fixes import offer_known_fixes
from ecgen.planning.planner import Planner
from ecgen.planning.selection import Selection

if TYPE_CHECKING:
    from ecgen.logs.model import Run


def plan_updates(
    context: Context, files: Sequence[tuple[Place, Easyconfig]], selection: Selection, runs: Sequence[Run] = ()
) -> list[Plan]:
    # What one file gains may settle a fix for its sibling. Planning again leaves nothing for a second run.
    for _ in files:
        planners = [_plan(Planner(context, place, easyconfig, selection), runs) for place, easyconfig in files]
        news = [
            context.shelves.assume(planner.place.path, planner.easyconfig)
            for planner in planners
            if planner.changes and len(files) > 1
        ]
        if not any(news):
            break
    selection.check()
    return [planner.plan() for planner in planners]


def _plan(planner: Planner, runs: Sequence[Run]) -> Planner:
    easyconfig = planner.easyconfig
    if easyconfig.name != "PyTorch":
        planner.warnings.append(f"left alone: it builds {easyconfig.name}, and the knowledge is about PyTorch")
    elif easyconfig.is_bundle:
        planner.warnings.append(
            "left alone: it is a bundle that installs wheels, so there is no source to patch and no test to exclude"
        )
    elif runs:
        from ecgen.planning.from_logs import LogFixes

        from_logs = LogFixes(planner, runs)
        offer_known_fixes(planner)
        from_logs.offer()
    else:
        offer_known_fixes(planner)
    return planner
