"""A patch that does not apply, after those before it."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-fails"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    if inputs.applied is None:
        return
    for name, result in inputs.applied.results.items():
        if result.problem and not inputs.applied.excuse(name):
            yield inputs.patch_fault(name, f"{name} does not apply: {result.problem}", is_error=True)
