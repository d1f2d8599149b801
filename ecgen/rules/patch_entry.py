"""An entry of `patches` in a form that EasyBuild rejects."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-entry"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for patch in inputs.easyconfig.all_patches:
        if patch.flaw:
            message = f"EasyBuild rejects the entry of {patch.name}: {patch.flaw}"
            yield inputs.patch_fault(patch.name, message, is_error=True)
