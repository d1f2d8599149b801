"""What the hosts of the failed builds have in common."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ecgen.logs.model import Run
from ecgen.results import Outcome


def only_archs(runs: Sequence[Run]) -> dict[str | None, str]:
    """The architecture of each suite that fails on just one, if another was seen to do better."""
    passing = {run.host.arch for run in runs if run.outcome is Outcome.SUCCESS and not run.ignores_failures} - {None}
    failing: dict[str | None, set[str | None]] = {}
    for run in runs if passing else ():
        for failure in run.failures:
            failing.setdefault(failure.suite, set()).add(run.host.arch)
    return {suite: archs.pop() or "" for suite, archs in failing.items() if len(archs) == 1 and passing - archs}


def _traits(run: Run) -> list[str]:
    """Broadest first."""
    host = run.host
    gpus = [found[0] if (found := re.search(r"\b[A-Z]{1,3}\d{1,4}\b", gpu)) else gpu for gpu in host.gpus or ()]
    return [trait for trait in (host.arch, host.cpu_target or host.cpu, *gpus) if trait]


def shared_trait(runs: Sequence[Run]) -> str | None:
    """The trait that most of the failed builds have, and that best sets them apart from the others."""
    judged = [(_traits(run), run.outcome is Outcome.FAILED) for run in runs if run.outcome and _traits(run)]
    failed = sum(is_failed for _, is_failed in judged)
    best: tuple[float, str] | None = None
    for trait in dict.fromkeys(trait for traits, is_failed in judged if is_failed for trait in traits):
        having = [is_failed for traits, is_failed in judged if trait in traits]
        rest = len(judged) - len(having)
        contrast = sum(having) / len(having) - (failed - sum(having)) / rest if rest else 0
        if 2 * sum(having) > failed and contrast > 0.3 and (best is None or contrast > best[0]):
            here, elsewhere = f"{sum(having)} of {len(having)}", f"{failed - sum(having)} of {rest}"
            best = contrast, f"{here} builds failed on {trait}, and {elsewhere} elsewhere"
    return best and best[1]
