"""A patch file that EasyBuild would not find."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator

from ecgen.easyconfig.model import PatchSpec
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-missing"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for patch in inputs.patches:
        if inputs.patch_files[patch.name] is not None or inputs.is_downloaded(patch):
            continue
        if patch.location:
            message = f"{patch.name} is not on the robot path under {patch.location}, its alt_location"
        else:
            message = f"{patch.name} is neither beside the easyconfig nor on the robot path"
        if folder := _missing_folder(inputs, patch):
            yield inputs.patch_fault(patch.name, f"{message}: {folder}", True, f"are not found: {folder}")
        else:
            yield inputs.patch_fault(patch.name, message, is_error=True)


def _missing_folder(inputs: BuildInputs, patch: PatchSpec) -> str | None:
    """The likelier mistake, if a whole folder is not there."""
    for root in inputs.finder.locator.robot_paths:
        if not os.path.isdir(root):
            return f"the robot path's folder {root} does not exist"
    folders = list(inputs.finder.folders(patch))
    if patch.location and not any(os.path.isdir(folder) for folder in folders if folder.name == patch.location):
        return f"the robot path has no folder {patch.location}"
    inner = posixpath.dirname(patch.name)
    if inner and not any(os.path.isdir(folder / inner) for folder in folders):
        return f"there is no folder {inner}"
    return None
