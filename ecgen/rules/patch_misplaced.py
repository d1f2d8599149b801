"""A hunk that fuzz puts into another definition than the patch meant."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.patches.placement import misplacement
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-misplaced"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    if inputs.applied is None:
        return
    for name, result in inputs.applied.results.items():
        if not result.problem and (cause := misplacement(result, name)):
            yield inputs.patch_fault(name, f"{name} applies only with fuzz, and {cause}")
