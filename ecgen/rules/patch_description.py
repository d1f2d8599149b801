"""A patch that does not say what it is for. Upstream's CI rejects a new or changed one that begins with `--- `."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ecgen.easyconfig.model import PatchSpec
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.files import read_bytes
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-description"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for patch in inputs.patches:
        content = inputs.patch_files[patch.name] or b""
        if patch.name.endswith(".patch") and content.lstrip().startswith((b"--- ", b"diff ", b"Index: ")):
            is_error = content.startswith(b"--- ") and not _is_released(inputs, patch, content)
            yield inputs.patch_fault(patch.name, f"{patch.name} has no description at its top", is_error)


def _is_released(inputs: BuildInputs, patch: PatchSpec, content: bytes) -> bool:
    if any(map(inputs.finder.locator.is_installed, islice(inputs.finder.copies(patch), 1))):
        return True
    software = patch.location or inputs.easyconfig.whole_file.name
    paths = inputs.finder.locator.released(software, patch.name)
    return any(read_bytes(path, MAX_PATCH_BYTES) == content for path in paths)
