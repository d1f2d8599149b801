"""The work on other refs of the user's checkout, such as open pull requests. Only git's objects are read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.search_paths import EASYCONFIGS, letter_of
from ecgen.errors import EcgenError
from ecgen.publish.repository import Repository, repository_of

_NAMESPACES = ("refs/", "refs/remotes/", "refs/heads/", "refs/tags/")
_COMMIT_LINE = re.compile(r"([0-9a-f]{40,64})\t(\S+)")  # 4f2a...9c<TAB>refs/remotes/origin/pr/7 Add a patch


class RefFile(NamedTuple):
    """A file that a ref has added or changed since it left the user's branch."""

    ref: str  # as the user would type it
    path: Path
    content: bytes
    old_content: bytes | None  # before the ref's own commits


class _Touch(NamedTuple):
    """The first commit of a ref that changed a file."""

    ref: str
    path: Path
    commit: str


class OtherRefs:
    """The refs that `--refs` names. Without a pattern there are none, and git is not asked."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self._find_touches = cache(self._read_touches)

    def changed_files(self, near: Path, software: str, name_pattern: str) -> list[RefFile]:
        """Return the files of some software whose names match, those of the newest work first.

        `near` is a folder of the user's. It tells the checkout, and counts as a folder of that software.
        """
        if not self.patterns:
            return []
        repository = _open_checkout(near)
        touches = self._find_touches(repository.root, _folders_of(software, near, repository.root))
        touches = [touch for touch in touches if re.fullmatch(name_pattern, touch.path.name)]
        now = repository.files_at([(touch.ref, touch.path) for touch in touches])
        before = repository.files_at([(f"{touch.commit}^", touch.path) for touch in touches])
        return [
            RefFile(_short_name(touch.ref), touch.path, content, old_content)
            for touch, content, old_content in zip(touches, now, before)
            if content is not None
        ]

    def find_easyconfigs(self, near: Path, wanted: Sequence[tuple[str, str]]) -> dict[str, str]:
        """Return, by file name, the newest ref that has each of some easyconfigs, given as software and file name."""
        if not self.patterns or not wanted:
            return {}
        repository = _open_checkout(near)
        paths = [folder / file for software, file in wanted for folder in _folders_of(software, near, repository.root)]
        touches = self._find_touches(repository.root, tuple(paths))
        contents = repository.files_at([(touch.ref, touch.path) for touch in touches])
        kept = [touch for touch, content in zip(touches, contents) if content is not None]
        return {touch.path.name: _short_name(touch.ref) for touch in reversed(kept)}

    def read_beside(self, files: Sequence[RefFile], names: Sequence[str]) -> list[bytes | None]:
        """Read, for each of some files, the one of the given name that lies beside it on its ref."""
        if not files:
            return []
        wanted = [(file.ref, file.path.with_name(name)) for file, name in zip(files, names)]
        return _open_checkout(files[0].path.parent).files_at(wanted)

    def _read_touches(self, root: Path, paths: tuple[Path, ...]) -> list[_Touch]:
        repository = _open_checkout(root)
        revisions = [word for pattern in self.patterns for word in _select_refs(pattern, repository)]
        merged = ["^HEAD"] if repository.head() else []
        plain = ("--pretty=oneline", "--no-abbrev-commit", "--no-decorate", "--no-color", "--no-show-signature")
        changes = ("--name-only", "--no-renames", "--no-follow", "--full-history", "--no-merges")
        log = repository.run("log", "--source", *plain, *changes, *revisions, *merged, paths=paths)
        # A later key keeps its place and takes the new value, so this is the newest work with its oldest commit.
        return list({(touch.ref, touch.path): touch for touch in _parse_log(log, root)}.values())


def _open_checkout(folder: Path) -> Repository:
    repository = repository_of(folder)
    if repository is None:
        raise EcgenError("is in no git checkout, so there are no refs for --refs", folder)
    return repository


def _folders_of(software: str, near: Path, root: Path) -> tuple[Path, ...]:
    """List where the checkout may keep some software: as upstream does, or beside the user's files."""
    near, usual = near.resolve(), Path(letter_of(software), software)
    folders = [root / EASYCONFIGS / usual, root / usual]
    return tuple(dict.fromkeys(folders if near.is_relative_to(root / EASYCONFIGS) else [*folders, near]))


def _select_refs(pattern: str, repository: Repository) -> list[str]:
    """Return the arguments of `git log` that select a pattern's refs, in whichever namespace they are."""
    names = [pattern] if pattern.startswith("refs/") else [namespace + pattern for namespace in _NAMESPACES]
    selectors = [f"--glob={name}" for name in names if repository.run("rev-parse", f"--glob={name}")]
    selectors += [name for name in names if not re.search(r"[*?[]", name) and repository.find(name)]
    if not selectors:
        raise EcgenError(f"--refs {pattern} matches no ref of this checkout; fetch them first", repository.root)
    return selectors


def _parse_log(log: str, root: Path) -> Iterator[_Touch]:
    commit = ref = ""
    for line in log.split("\n"):
        if heading := _COMMIT_LINE.match(line):
            commit, ref = heading.groups()
        elif line and ref:
            yield _Touch(ref, root / line, commit)


def _short_name(ref: str) -> str:
    return re.sub(r"^refs/(?:remotes/|heads/|tags/)?", "", ref)
