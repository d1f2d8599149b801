"""Tells the user's work in an opened source from what an editor or a build has left there.

A file that the user has given to `git add` is always work. Where the signs for another disagree, `save` refuses.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ecgen.errors import EcgenError
from ecgen.publish.patch_tree import EDITOR_LITTER, ChangedFile, WorkingTree
from ecgen.text import listing

# Each pattern is for one part of a path. Where one of these lies, a build has made files of any name.
_SIGNS_OF_A_BUILD = (
    *("config.log", "config.status", "configure.log", "autom4te.cache", "MYMETA.*"),
    *("CMakeCache.txt", "CMakeFiles", "build.ninja", "meson-logs", "*.egg-info", "*.o", "*.lo", ".rustc_info.json"),
)
_OUTPUT = ("*.log", "nohup.out", "a.out", "slurm-*.out", "*.pyc", "test-reports", ".coverage", ".hypothesis")
_TEMPLATE_SUFFIXES = (".in", ".ac", ".cmakein")
_ADVICE = "`git add -f` what belongs in the patch, and delete or undo the rest"


def stage_work(tree: WorkingTree, patched_files: Collection[str]) -> list[str]:
    """Stage the user's changes, and return the new files that are left out.

    `patched_files` are those of the opened patch, which are work like any that the user has added.
    """
    tree.mark_for_adding(patched_files)
    new_files = [path for path in tree.untracked_files() if not _matches(path, EDITOR_LITTER)]
    ignored = set(tree.ignored_files())
    signs = [path for path in new_files if _matches(path, _SIGNS_OF_A_BUILD)]
    unknown = [path for path in new_files if not _matches(path, (*_SIGNS_OF_A_BUILD, *_OUTPUT))]
    work = [path for path in unknown if path not in ignored]
    if signs:
        edited = [path for path in tree.unstaged_files() if path not in patched_files]
        if doubtful := work + [path for path in edited if _has_template(tree.root / path)]:
            cause = f"a build has run here, as {signs[0]} shows, and may have written {listing(doubtful)}"
            raise EcgenError(f"{cause}; {_ADVICE}", tree.root)
    elif doubtful := [path for path in unknown if path in ignored]:
        raise EcgenError(f"git ignores {listing(doubtful)}, which may be your work; {_ADVICE}", tree.root)
    tree.stage_changes(work)
    return sorted(set(new_files) - set(work))


def refuse_mixed_work(root: Path, changes: Mapping[str, ChangedFile], left_out: Sequence[str]) -> None:
    """Refuse changes that need a file which is left out, or that a tool wrote for this very folder."""
    for path, change in changes.items():
        old_lines = set((change.before or b"").splitlines())
        added = os.fsdecode(b"\n".join(line for line in (change.after or b"").splitlines() if line not in old_lines))
        if str(root) in added:
            cause = "has gained the path of this folder, which no other machine has; undo that, or delete the file"
            raise EcgenError(cause, root / path)
        words = {*re.findall(r"[\w.+-]+", added), *re.findall(r"\w+", added)}
        if needed := [other for other in left_out if _name_in_code(other) in words]:
            raise EcgenError(f"names {listing(needed)}, which would not be saved; {_ADVICE}", root / path)


def _matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(part, pattern) for pattern in patterns for part in path.split("/"))


def _has_template(file: Path) -> bool:
    return any(file.with_name(file.name + suffix).exists() for suffix in _TEMPLATE_SUFFIXES)


def _name_in_code(path: str) -> str:
    """Return the word by which other code would use a file. Python imports one without its suffix."""
    return PurePosixPath(path).name.removesuffix(".py")
