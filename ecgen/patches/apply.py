"""Applies patches as EasyBuild does: GNU patch gets the whole patch, and copies of the files that it may touch."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import zip_longest
from typing import NamedTuple

from ecgen.patches import gnu_patch
from ecgen.patches.diff import NO_FILE, FileDiff, Patch, decode, encode, header_names, likely_level, strip
from ecgen.patches.source import Source, is_inside
from ecgen.results import Word

# Hunk #2 succeeded at 31 with fuzz 1 (offset -4 lines).
_HUNK_REPORT = re.compile(r"Hunk #(\d+) (succeeded|FAILED) at \d+(?: with fuzz (\d))?(?: \(offset (-?\d+) lines?\))?")
# Of the options that an easyconfig may give to patch, those that only change how hunks are matched.
_SAFE_OPTION = re.compile(
    r"-[lRNftEuc]+|-F[0-9]|--fuzz=[0-9]"
    r"|--(ignore-whitespace|binary|reverse|forward|force|batch|remove-empty-files|unified|context)"
)
_PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0")
_EASYBUILD_NAME = re.compile(r"(?m)^[^\S\n]*\+{3}\s+(\S+)")  # the names from which eb guesses the level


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


@dataclass
class PatchResult:
    """A patch, tried. With neither a problem, a doubt nor unverified files, eb applies it."""

    patch: Patch
    problem: str | None = None  # why EasyBuild would fail on it
    doubt: str | None = None  # why it was not tried at all
    unverified: list[str] = field(default_factory=list)  # its files in parts that this copy of the source lacks
    has_fuzz: bool = False
    level: int = 1
    is_level_guessed: bool = False
    start: str = ""  # the folder that patch ran in
    options: Sequence[str] = ()
    paths: Sequence[str] = ()  # in the source, for each of `patch.files`
    before: Mapping[str, bytes] = field(default_factory=dict)
    changed: Mapping[str, bytes | None] = field(default_factory=dict)

    @cached_property
    def files(self) -> list[FileResult]:
        """Each file's diff on its own, which shows where its hunks go."""
        results = []
        contents: dict[str, bytes | None] = dict(self.before)  # a patch may come back to a file
        for diff, path in zip(self.patch.files, self.paths):
            if path in self.unverified:
                results.append(FileResult(diff, path, FileState.UNVERIFIED))
            elif contents.get(path) is None and not (diff.creates and is_inside(path)):
                results.append(FileResult(diff, path, FileState.ABSENT))
            else:
                results.append(try_hunks(diff, path, contents.get(path), self.options))
                if results[-1].state is FileState.APPLIED:
                    contents[path] = results[-1].after
        return results

    def files_beside(self, old: PatchResult | None) -> list[tuple[FileResult, FileResult | None]]:
        """Pair each file with how the same diff went on the old source."""
        return list(zip_longest(self.files, old.files[: len(self.files)] if old else ()))


class PatchedSource:
    """A source with patches on top."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._changed: dict[str, bytes | None] = {}
        self._list_source = cache(source.files_in)

    def read(self, path: str) -> bytes | None:
        return self._changed[path] if path in self._changed else self.source.read(path)

    def is_file(self, path: str) -> bool:
        return self._changed[path] is not None if path in self._changed else self.source.is_file(path)

    def files_in(self, folder: str) -> list[str]:
        """List the files in a folder, at any depth. The folder "" is the whole source."""
        changed = (path for path in self._changed if not folder or path.startswith(folder + "/"))
        unchanged = [path for path in self._list_source(folder) if path not in self._changed]
        return sorted([*unchanged, *(path for path in changed if self._changed[path] is not None)])

    def keep(self, result: PatchResult) -> None:
        self._changed.update(result.changed)

    def apply(self, patch: Patch, level: int | None = None, subdir: str = "", options: str = "") -> PatchResult:
        """Try a patch, and keep the result if nothing in it fails."""
        result = self.attempt(patch, level, subdir, options)
        if not result.problem:
            self.keep(result)
        return result

    def attempt(self, patch: Patch, level: int | None = None, subdir: str = "", options: str = "") -> PatchResult:
        """Try a patch without keeping it. `level`, `subdir` and `options` are what the easyconfig states for it."""
        flags = re.sub(r"(?<!\S)-F +", "-F", options).split()
        start = self.start_folder(subdir)
        if doubt := self._reason_not_to_try(patch, start, flags):
            return PatchResult(patch, doubt=doubt)
        is_level_guessed = level is None
        if level is None:
            level = self._guess_level(patch, start)
        result = self._run_patch(patch, _first_level(patch) if level is None else level, start, flags)
        result.is_level_guessed = is_level_guessed
        if start and not self._has_folder(start):
            result.problem = f"the folder {start} does not exist"
        elif level is None:
            result.problem = _explain_missing_level(patch, result)
        return result

    def at_intended_level(self, result: PatchResult) -> PatchResult:
        """Return the failure at the level that the patch was written for, if eb has guessed a deeper one.

        Once `lib/CMakeLists.txt` is gone, eb strips its name until it finds the one at the top, and fails there.
        """
        level = _first_level(result.patch)
        if not result.problem or not result.is_level_guessed or result.level <= level or not result.patch.files:
            return result
        top = strip(result.patch.files[0].path, level).partition("/")[0]
        if not self._has_folder(_join(result.start, top)):
            return result
        meant = self._run_patch(result.patch, level, result.start, list(result.options))
        return meant if meant.problem else result

    def start_folder(self, subdir: str) -> str:
        """Return the folder that patch runs in. eb lets its name begin with that of the source's own folder."""
        start = posixpath.normpath(subdir)
        first, _, rest = start.partition("/")
        if start == "." or (first and self.source.top_name.endswith(first) and not self._has_folder(start)):
            return rest
        return start

    def _has_folder(self, path: str) -> bool:
        return self.source.has_folder(path) or any(other.startswith(f"{path}/") for other in self._changed)

    def _lacks_part(self, path: str) -> bool:
        return is_inside(path) and path not in self._changed and self.source.lacks_part(path)

    def _reason_not_to_try(self, patch: Patch, start: str, flags: list[str]) -> str | None:
        if patch.content.startswith(_PACKED):
            return "it is compressed, and ecgen does not unpack patches"
        if unknown := [flag for flag in flags if not _SAFE_OPTION.fullmatch(flag)]:
            return f"ecgen does not pass the option {unknown[0]} to patch"
        if start and (not is_inside(start) or "%(" in start):
            return f"it is applied in {start}, which is not within this source"
        if start and not self._has_folder(start) and self._lacks_part(f"{start}/any"):
            return f"it is applied in {start}, which this source lacks"
        if gnu_patch.has_ed_script(patch.content):
            return "GNU patch takes a part of it for an ed script, which ecgen does not run"
        return None

    def _guess_level(self, patch: Patch, start: str) -> int | None:
        """Find, as eb does, the smallest level at which a file exists, for the first +++ name that has one.

        A name in a missing part is not stripped further: `b/third_party/x/CMakeLists.txt` is not the top one.
        """
        presumed = []
        for name in _names_for_level(patch):
            parts, likely = name.split("/"), _likely_level(patch, name)
            for level in range(len(parts)):
                path = _join(start, "/".join(parts[level:]).lstrip("/"))
                if self.is_file(path):
                    return level
                is_known_folder = self._has_folder(_join(start, parts[level]))
                if (level == likely or is_known_folder) and self._lacks_part(path):
                    presumed.append(level)
                    if level or is_known_folder:
                        break
        return next(iter(presumed), None)

    def _run_patch(self, patch: Patch, level: int, start: str, flags: list[str]) -> PatchResult:
        scratch = self._copy_named_files(patch, level, start)
        run = gnu_patch.run(patch.content, scratch, [f"-p{level}", *flags])
        not_found = [_join(start, strip(name, level)) or name for name in gnu_patch.files_not_found(run.output)]
        unverified = [path for path in (*not_found, *run.changed) if self._lacks_part(path)]
        absent = [path for path in not_found if path not in unverified]
        problem = None
        if absent:
            problem = f"{absent[0] or 'the file to patch'} does not exist"
        elif run.code:
            problem = gnu_patch.first_complaint(run.output)
        if problem is None and run.code and not (run.code == 1 and not_found):
            problem = f"patch ends with exit code {run.code}"
        return PatchResult(
            patch,
            problem,
            unverified=list(dict.fromkeys(unverified)),
            has_fuzz=gnu_patch.has_fuzz(run.output),
            level=level,
            start=start,
            options=flags,
            paths=[self._path_of(diff, level, start) for diff in patch.files],
            before=scratch.files,
            changed={path: content for path, content in run.changed.items() if path not in unverified},
        )

    def _copy_named_files(self, patch: Patch, level: int, start: str) -> gnu_patch.Scratch:
        """Collect whatever the source has at, or on the way to, a name in the patch."""
        paths: set[str] = set()
        for name in header_names(decode(patch.content)):
            path = _join(start, strip(name, level))
            while is_inside(path) and path not in paths:
                paths.add(path)
                path = posixpath.dirname(path)
        folders = {path for path in paths if self._has_folder(path)}
        links = {path for path in paths - folders if path not in self._changed and self.source.is_link(path)}
        contents = {path: self.read(path) for path in paths - folders - links}
        files = {path: content for path, content in contents.items() if content is not None}
        return gnu_patch.Scratch(files, folders, links, start)

    def _path_of(self, diff: FileDiff, level: int, start: str) -> str:
        new, old = (_join(start, strip(name, level)) for name in (diff.path, diff.old_path))
        return old if self.is_file(old) and not self.is_file(new) else new


def try_hunks(diff: FileDiff, path: str, before: bytes | None, options: Sequence[str]) -> FileResult:
    """Try the hunks of one file. GNU patch is told which file to change, so no name in the diff has any effect."""
    ending = diff.header_ending
    content = encode(f"--- file{ending}+++ file{ending}{diff.body}")
    scratch = gnu_patch.Scratch({"file": before or b""})
    run = gnu_patch.run(content, scratch, [*options, "--unified", "--batch", "--forward", "file"])
    landings = [HunkResult(hunk.start) for hunk in diff.hunks]
    for number, outcome, fuzz, offset in _HUNK_REPORT.findall(run.output):
        if int(number) <= len(landings):
            start = diff.hunks[int(number) - 1].start + int(offset or 0)
            landings[int(number) - 1] = HunkResult(start if outcome == "succeeded" else None, int(fuzz or 0))
    if run.code == 0 and not (diff.old_path == NO_FILE and before):
        after = run.changed.get("file", before)
        return FileResult(diff, path, FileState.APPLIED, before or b"", after or None, tuple(landings))
    if run.code != 1 or " FAILED at " not in run.output:
        landings = [HunkResult(None)] * len(landings)
    return FileResult(diff, path, FileState.FAILED, before or b"", None, tuple(landings))


def is_reversal(options: Sequence[str]) -> bool:
    return any(re.fullmatch(r"-\w*R\w*|--reverse", option) for option in options)


def _join(start: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(start, name))
    return path if name and path != "." else ""


def _names_for_level(patch: Patch) -> list[str]:
    names = _EASYBUILD_NAME.findall(decode(patch.content))
    return [name for name in dict.fromkeys(names) if name != NO_FILE]


def _likely_level(patch: Patch, name: str) -> int:
    return likely_level(name, next((diff.old_path for diff in patch.files if diff.path == name), name))


def _first_level(patch: Patch) -> int:
    return next((likely_level(diff.path, diff.old_path) for diff in patch.files), 1)


def _explain_missing_level(patch: Patch, presumed: PatchResult) -> str:
    """Say why eb stops before it calls patch. `presumed` is the result at the level that the patch seems to have."""
    if presumed.problem and _names_for_level(patch):
        return presumed.problem
    if patch.files or not presumed.problem:
        return "eb cannot guess its level, since no +++ line names a file that exists; state the level"
    return "it holds no unified diff"
