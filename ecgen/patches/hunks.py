"""Where each hunk of one file's diff goes. This explains and ports; whether a patch applies is decided on the whole."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.patches import gnu_patch
from ecgen.patches.patch import NO_FILE, FileDiff, encode
from ecgen.results import Word

_HUNK_REPORT = re.compile(r"Hunk #(\d+) (succeeded|FAILED) at \d+(?: with fuzz (\d))?(?: \(offset (-?\d+) lines?\))?")


class HunkResult(NamedTuple):
    """Where a hunk went."""

    start: int | None  # the index of its first line in the file as it was; None if it failed
    fuzz: int = 0


class FileState(Word):
    """How the diff of one file fared."""

    APPLIED = "applied"
    FAILED = "failed"
    ABSENT = "absent"
    UNVERIFIED = "unverified"  # it lies in a part that this copy of the source lacks


class FileResult(NamedTuple):
    """The diff of one file, tried."""

    diff: FileDiff
    path: str
    state: FileState
    before: bytes = b""
    after: bytes | None = None
    landings: tuple[HunkResult, ...] = ()


def try_hunks(diff: FileDiff, path: str, before: bytes | None, options: Sequence[str]) -> FileResult:
    """GNU patch is told which file to change, so no name in the diff has any effect."""
    ending = diff.header_ending
    content = encode(f"--- file{ending}+++ file{ending}{diff.body}")
    scratch = gnu_patch.Scratch({"file": before or b""})
    done = gnu_patch.run(content, scratch, [*options, "--unified", "--batch", "--forward", "file"])
    landings = [HunkResult(hunk.start) for hunk in diff.hunks]
    for number, outcome, fuzz, offset in _HUNK_REPORT.findall(done.output):
        if int(number) <= len(landings):
            start = diff.hunks[int(number) - 1].start + int(offset or 0)
            landings[int(number) - 1] = HunkResult(start if outcome == "succeeded" else None, int(fuzz or 0))
    if done.code == 0 and not (diff.old_path == NO_FILE and before):
        after = done.changed.get("file", before)
        return FileResult(diff, path, FileState.APPLIED, before or b"", after or None, tuple(landings))
    if done.code != 1 or " FAILED at " not in done.output:
        landings = [HunkResult(None)] * len(landings)
    return FileResult(diff, path, FileState.FAILED, before or b"", None, tuple(landings))
