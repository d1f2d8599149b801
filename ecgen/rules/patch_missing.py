"""A patch file that EasyBuild would not find."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator

from ecgen.easyconfig.model import PatchSpec
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-missing"
_NOWHERE = "neither beside the easyconfig nor on the robot path"
_FEW = 10  # with more missing, their folder was left behind


def check(inputs: BuildInputs) -> Iterator[Fault]:
    absent = [patch for patch in inputs.patches if inputs.patch_files[patch.name] is None]
    missing = [patch for patch in absent if not inputs.is_downloaded(patch)]
    for patch in missing:
        if patch.location:
            message = f"{patch.name} is not on the robot path under {patch.location}, its alt_location"
        else:
            message = f"{patch.name} is {_NOWHERE}"
        shared_cause = ""
        if folder := _describe_missing_folder(inputs, patch):
            message, shared_cause = f"{message}: {folder}", f"are not found: {folder}"
        elif len(missing) > _FEW and not patch.location:
            shared_cause = f"are {_NOWHERE}"
        yield inputs.patch_fault(patch.name, message, is_error=True, shared_cause=shared_cause)


def _describe_missing_folder(inputs: BuildInputs, patch: PatchSpec) -> str | None:
    """Name the likelier mistake, if a whole folder is not there."""
    for root in inputs.finder.locator.robot_paths:
        if not os.path.isdir(root):
            return f"the robot path's folder {root} does not exist"
    folders = inputs.finder.folders(patch)
    if patch.location and not any(os.path.isdir(folder) for folder in folders if folder.name == patch.location):
        return f"the robot path has no folder {patch.location}"
    inner = posixpath.dirname(patch.name)
    if inner and not any(os.path.isdir(folder / inner) for folder in folders):
        return f"there is no folder {inner}"
    return None
