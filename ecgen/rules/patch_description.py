"""A patch that does not say what it is for. Upstream's CI rejects only one that begins with the diff's `--- `."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-description"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for name, content in inputs.patch_files.items():
        if (
            content is not None
            and name.endswith(".patch")
            and content.lstrip().startswith((b"--- ", b"diff ", b"Index: "))
        ):
            yield inputs.patch_fault(name, f"{name} has no description at its top", content.startswith(b"--- "))
