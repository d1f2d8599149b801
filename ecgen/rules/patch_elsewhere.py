"""A patch that a checkout lacks. The build finds it in another place, but upstream's CI looks only there."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-elsewhere"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for name, path in inputs.strays.items():
        cause = f"not in this checkout, where upstream's CI looks, but in {path.parent}"
        yield inputs.patch_fault(name, f"{name} is {cause}", shared_cause=f"are {cause}")
