"""Applies patches as EasyBuild does, with GNU patch, to copies of just the files that they touch."""

from __future__ import annotations

import os
import posixpath
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.patch import FileDiff, Patch, decode, encode
from ecgen.patches.source import Source, is_inside
from ecgen.results import Word

# Of the options that an easyconfig may give to patch, those that only change how hunks are matched.
_SAFE_OPTION = re.compile(r"-l|--ignore-whitespace|--binary|-R|--reverse|-F[0-9]|--fuzz=[0-9]")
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
    output: str = ""


class PatchResult(NamedTuple):
    """A patch, tried."""

    patch: Patch
    files: list[FileResult]

    @property
    def problem(self) -> str | None:
        """Why EasyBuild would fail on this patch."""
        for file in self.files:
            if file.state is FileState.ABSENT:
                return f"{file.path} does not exist"
            if file.state is FileState.FAILED:
                return f"{file.path}: {file.output}"
        return None

    @property
    def has_fuzz(self) -> bool:
        return any(landing.fuzz for file in self.files for landing in file.landings)

    @property
    def unverified(self) -> list[str]:
        return [file.path for file in self.files if file.state is FileState.UNVERIFIED]


class PatchedSource:
    """A source with patches on top."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._changed: dict[str, bytes | None] = {}

    def read(self, path: str) -> bytes | None:
        return self._changed[path] if path in self._changed else self.source.read(path)

    def is_file(self, path: str) -> bool:
        return self._changed[path] is not None if path in self._changed else self.source.is_file(path)

    def files_in(self, folder: str) -> list[str]:
        paths = {*self.source.files_in(folder), *(path for path in self._changed if path.startswith(folder + "/"))}
        return sorted(path for path in paths if self._changed.get(path, b"") is not None)

    def keep(self, trial: PatchResult) -> None:
        self._changed |= {file.path: file.after for file in trial.files if file.state is FileState.APPLIED}

    def apply(self, patch: Patch, level: int | None = None, subdir: str = "", options: str = "") -> PatchResult:
        """Try a patch, and keep the result if nothing in it fails."""
        trial = self.attempt(patch, level, subdir, options)
        if not trial.problem:
            self.keep(trial)
        return trial

    def attempt(self, patch: Patch, level: int | None = None, subdir: str = "", options: str = "") -> PatchResult:
        level = self._level(patch, subdir) if level is None else level
        flags = [option for option in options.split() if _SAFE_OPTION.fullmatch(option)]
        trials: list[FileResult] = []
        results: dict[str, bytes | None] = {}  # a patch may come back to a file
        for diff in patch.files:
            path = self._path(diff, level, subdir)
            before = results[path] if path in results else self.read(path)
            if before is None and (self.source.lacks_part(path) or self.is_file(path)):
                trials.append(FileResult(diff, path, FileState.UNVERIFIED))
            elif before is None and not (diff.creates and is_inside(path)):
                trials.append(FileResult(diff, path, FileState.ABSENT))
            else:
                trials.append(run_patch(diff, path, before, flags))
                results[path] = trials[-1].after if trials[-1].state is FileState.APPLIED else before
        return PatchResult(patch, trials)

    def _path(self, diff: FileDiff, level: int, subdir: str) -> str:
        paths = [
            posixpath.normpath(posixpath.join(subdir, side.at_level(level)))
            for side in (diff, diff._replace(new_path=diff.old_path))
        ]
        return paths[1] if self.is_file(paths[1]) and not self.is_file(paths[0]) else paths[0]

    def _level(self, patch: Patch, subdir: str) -> int:
        """The smallest level at which a file exists, but none that strips a folder of the source itself.

        Otherwise `b/third_party/fbgemm/CMakeLists.txt` would mean the top one where submodules are missing.
        """
        for diff in patch.files:
            for level, part in enumerate(diff.path.split("/")[:20]):
                if self.is_file(posixpath.normpath(posixpath.join(subdir, diff.at_level(level)))):
                    return level
                if diff.at_level(level) == diff.likely_path and (
                    level or self.source.has_folder(posixpath.join(subdir, part))
                ):
                    break
        return next((int(diff.likely_path != diff.path) for diff in patch.files), 1)


def run_patch(diff: FileDiff, path: str, before: bytes | None, flags: list[str]) -> FileResult:
    """Apply the diff of one file. GNU patch is told which file to change, so no name in the diff has any effect."""
    hunks = diff.text[diff.text.find("\n@@ -") + 1 :] if diff.hunks else ""
    ending = "\r\n" if diff.text.partition("\n")[0].endswith("\r") else "\n"
    with tempfile.TemporaryDirectory(prefix="ecgen-") as folder:
        copy = Path(folder, "file")
        copy.write_bytes(before or b"")
        command = [
            "patch",
            "--unified",
            "--batch",
            "--forward",
            "--reject-file=-",
            "--no-backup-if-mismatch",
            *flags,
            "file",
        ]
        try:
            done = subprocess.run(
                command,
                input=encode(f"--- file{ending}+++ file{ending}{hunks}"),
                cwd=folder,
                env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
        except FileNotFoundError as error:
            raise EcgenError("GNU patch is needed to try patches on a source, and is not on the PATH") from error
        after = copy.read_bytes() if copy.exists() else b""
    output = decode(done.stdout)
    landings = [HunkResult(hunk.start) for hunk in diff.hunks]
    for number, outcome, fuzz, offset in _HUNK_REPORT.findall(output):
        if int(number) <= len(landings):
            start = diff.hunks[int(number) - 1].start + int(offset or 0)
            landings[int(number) - 1] = HunkResult(start if outcome == "succeeded" else None, int(fuzz or 0))
    if done.returncode == 0:
        return FileResult(diff, path, FileState.APPLIED, before or b"", after or None, tuple(landings))
    failed = re.findall(r"Hunk #\d+ FAILED at \d+", output)
    if not failed:
        landings = [HunkResult(None)] * len(landings)
    cause = "it is applied already" if "Reversed" in output else ", ".join(failed) or output.strip().splitlines()[-1]
    return FileResult(diff, path, FileState.FAILED, before or b"", None, tuple(landings), cause)
