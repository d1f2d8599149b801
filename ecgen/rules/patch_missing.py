"""A patch file that EasyBuild would not find."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-missing"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for name, content in inputs.patch_files.items():
        if content is None:
            yield inputs.patch_fault(
                name, f"{name} is neither beside the easyconfig nor on the robot path", is_error=True
            )
