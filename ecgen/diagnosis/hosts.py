"""What the hosts of the failed builds have in common."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.logs.model import Run
from ecgen.results import Outcome

_GPU_MODEL = re.compile(r"\b[A-Z]{1,3}\d{1,4}\b")  # A100, whatever its memory and board
_LEAST_CONTRAST = 0.3


def only_archs(runs: Sequence[Run]) -> dict[str | None, str]:
    """The architecture of each suite that fails on just one, if another was seen to do better."""
    passing = {run.host.arch for run in runs if run.outcome is Outcome.SUCCESS and not run.ignores_failures} - {None}
    if not passing:
        return {}
    failing: dict[str | None, set[str | None]] = {}
    for run in runs:
        for failure in run.failures:
            failing.setdefault(failure.suite, set()).add(run.host.arch)
    return {suite: archs.pop() or "" for suite, archs in failing.items() if len(archs) == 1 and passing - archs}


class _Split(NamedTuple):
    """The builds that have a trait, and the others, each as whether it failed."""

    trait: str
    having: list[bool]
    others: list[bool]

    @property
    def contrast(self) -> float:
        """How much more often those with the trait failed. None of it counts unless they are most that did."""
        if not self.others or sum(self.having) <= sum(self.others):
            return 0
        return sum(self.having) / len(self.having) - sum(self.others) / len(self.others)

    def __str__(self) -> str:
        here, elsewhere = (f"{sum(builds)} of {len(builds)}" for builds in (self.having, self.others))
        return f"{here} builds failed on {self.trait}, and {elsewhere} elsewhere"


def shared_trait(runs: Sequence[Run]) -> str | None:
    """The trait that most of the failed builds have, and that best sets them apart from the others."""
    judged = [(_traits(run), run.outcome is Outcome.FAILED) for run in runs if run.outcome and _traits(run)]
    splits = []
    for trait in dict.fromkeys(trait for traits, has_failed in judged if has_failed for trait in traits):
        having = [has_failed for traits, has_failed in judged if trait in traits]
        others = [has_failed for traits, has_failed in judged if trait not in traits]
        splits.append(_Split(trait, having, others))
    best = max(splits, key=lambda split: split.contrast, default=None)
    return str(best) if best and best.contrast > _LEAST_CONTRAST else None


def _traits(run: Run) -> list[str]:
    """Broadest first."""
    host = run.host
    gpus = map(_model, host.gpus or ())
    return [trait for trait in (host.arch, host.cpu_target or host.cpu, *gpus) if trait]


def _model(gpu: str) -> str:
    found = _GPU_MODEL.search(gpu)
    return found[0] if found else gpu
