"""GNU patch, and EasyBuild's step that runs it."""

from ecgen.logs.errors.message import Message
from ecgen.results import CauseKind, Step

MESSAGES = (
    Message(
        "patch-applied-already",
        CauseKind.PATCH,
        ("Couldn't apply patch file {file}",),
        "The source already has the change that {file} makes",
        "Drop the patch and its checksum if all its hunks are upstream, or if it is listed twice. Otherwise remove "
        "just those hunks",
        step=Step.PATCH,
        given=("previously applied", "which already exists"),
    ),
    Message(
        "patch-target-missing",
        CauseKind.PATCH,
        ("Can't determine patch level for patch {file}", "Can't guess patchlevel from patch {file}"),
        "{file} changes a file that this source does not have",
        "It was made for another version, or the source lacks its submodules. Port the patch to where the code is "
        "now, or drop it if the code is gone; a patch that only adds files needs its level given",
        step=Step.PATCH,
    ),
    Message(
        "patch-rejected",
        CauseKind.PATCH,
        ("Couldn't apply patch file {file}",),
        "{file} does not fit this source: it was made for another version, or an earlier patch changed the same lines",
        "Port the patch to this source, and refresh its checksum; `ecgen check --source` shows the hunk. Drop it "
        "only if upstream has the change",
        step=Step.PATCH,
    ),
    Message(
        "patch-malformed",
        CauseKind.PATCH,
        (
            "malformed patch at line",
            "Only garbage was found in the patch input",
            "patch unexpectedly ends",
            "FAILED at ... (different line endings)",
        ),
        "The patch file is damaged, or has other line endings than the source",
        "Get the raw file again, or regenerate the patch with `diff -u` or `git diff`. Then refresh its checksum",
        step=Step.PATCH,
    ),
    Message(
        "hunk-applied-already",
        CauseKind.PATCH,
        ("Reversed (or previously applied) patch detected",),
        "The source already has the change that a patch makes",
        "Drop the patch and its checksum if all its hunks are upstream, or if it is listed twice. Otherwise remove "
        "just those hunks",
        step=Step.PATCH,
    ),
    Message(
        "hunk-target-missing",
        CauseKind.PATCH,
        ("can't find file to patch",),
        "A patch changes a file that this source does not have",
        "Check its level and that the source has its submodules. Otherwise port the patch to where the code is now",
        step=Step.PATCH,
    ),
    Message(
        "hunk-failed",
        CauseKind.PATCH,
        ("Hunk #{number} FAILED", "hunk FAILED", "hunks FAILED", "patch does not apply", "error: patch failed:"),
        "A patch does not fit this source: it was made for another version, or an earlier patch changed the same lines",
        "Port the patch to this source, and refresh its checksum. Drop it only if upstream has the change",
        step=Step.PATCH,
    ),
)
