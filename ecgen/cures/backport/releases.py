"""The later versions that `--newer` names, and the commits that made their changes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.archive import Tarball
from ecgen.patches.source import Folder, Layout, Source, is_inside
from ecgen.text import one_line

MOST_TAGS = 3  # of one clone, beside its newest commit
_RELEASE_TAG = re.compile(r"v?([0-9]+(?:\.[0-9]+)+)")  # v2.7.1
_PULL_REQUEST_LINK = re.compile(r"(?m)^Pull[ -]Request(?: resolved)?: *(https://\S+)")
_PULL_REQUEST_NUMBER = re.compile(r"\(#([0-9]+)\)$|^Merge pull request #([0-9]+)")  # Fix the bisector (#145414)
_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")  # git@github.com:pytorch/pytorch.git
_MAIN_BRANCHES = ("upstream/main", "origin/HEAD", "origin/main", "main", "HEAD")


class Commit(NamedTuple):
    """A commit, with those who deserve the credit for it."""

    id: str
    parents: list[str]
    author: str
    subject: str
    pull_request: str  # its link, or else its number; empty if the message has neither

    @property
    def credit(self) -> tuple[str, ...]:
        line = f"Commit {self.id[:12]} by {self.author}: {self.subject}"
        return (line, f"Pull request {self.pull_request}") if self.pull_request else (line,)


class Clone:
    """A git clone, of which only the history is read."""

    def __init__(self, path: Path, layout: Layout) -> None:
        from ecgen.publish.repository import Repository  # GitPython is slow to import

        self.path = path
        self.layout = layout
        self.git = Repository(path.resolve())
        # A partial clone would fetch what it lacks, and GitPython starts git above a bare one that has no settings.
        self.git.repo.git.update_environment(GIT_ALLOW_PROTOCOL="none", GIT_DIR=str(self.git.repo.git_dir))

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / ".git").exists() or ((path / "HEAD").is_file() and (path / "objects").is_dir())

    @cached_property
    def is_partial(self) -> bool:
        return bool(self.git.ask("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"))

    @cached_property
    def tags(self) -> dict[tuple[int, ...], str]:
        """The tags of its releases by their versions, oldest first."""
        matches = filter(None, map(_RELEASE_TAG.fullmatch, self.git.run("tag", "--list").split()))
        return dict(sorted((_in_full(match[1]), match[0]) for match in matches))

    def tree_of(self, version: str | None) -> Tree | None:
        tag = self.tags.get(_in_full(version)) if version else None
        return Tree(self, f"refs/tags/{tag}") if tag else None

    def releases_after(self, version: str | None) -> Iterator[Release]:
        """Yield the last release of each of the next series, and then the main branch."""
        later = [numbers for numbers in self.tags if version and numbers > _in_full(version)]
        for numbers in list({numbers[:2]: numbers for numbers in later}.values())[:MOST_TAGS]:
            name = f"{self.layout.name} {self.tags[numbers].removeprefix('v')}"
            yield Release(name, Tree(self, f"refs/tags/{self.tags[numbers]}"))
        if tips := list(filter(None, map(self.git.find, _MAIN_BRANCHES))):
            newest = self.git.run("rev-list", "--max-count=1", *tips, "--")
            yield Release(f"{self.layout.name} at {newest[:12]}", Tree(self, newest))

    def read_commit(self, name: str) -> Commit:
        commit = None if name.startswith("-") else self.git.find(f"{name}^{{commit}}")
        if commit is None:
            raise EcgenError(f"has no commit {name}; `git fetch` may bring it", self.path)
        fields = self.git.run("log", "-1", "--no-show-signature", "--format=%P%x00%an%x00%s%x00%b", commit, "--")
        parents, author, subject, body = fields.split("\0", 3)
        return Commit(commit, parents.split(), one_line(author), one_line(subject), self._link(subject, body))

    def _link(self, subject: str, body: str) -> str:
        if links := _PULL_REQUEST_LINK.findall(body):
            return str(links[-1])
        number = _PULL_REQUEST_NUMBER.search(subject)
        if number is None:
            return ""
        urls = (self.git.ask("config", f"remote.{remote}.url") for remote in ("upstream", "origin"))
        project = next(filter(None, map(_GITHUB.search, urls)), None)
        return (f"https://github.com/{project[1]}/pull/" if project else "#") + (number[1] or number[2])

    def find_commit(self, revisions: Sequence[str], path: str, has_change: Callable[[Tree], bool]) -> Commit | None:
        """Return the commit with which a file came to have a change. Unlike `git blame`, it sees past a new layout."""
        options = ("--first-parent", "--reverse", *revisions)
        ids = self.git.run("rev-list", *options, paths=[self.git.root / path]).split()
        while len(ids) > 1:
            half = len(ids) // 2
            ids = ids[:half] if has_change(Tree(self, ids[half - 1])) else ids[half:]
        commit = self.read_commit(ids[0]) if ids and has_change(Tree(self, ids[0])) else None
        # The first commit of a shallow clone seems to have made everything.
        if commit is None or not commit.parents or has_change(Tree(self, commit.parents[0])):
            return None
        if len(commit.parents) == 1:
            return commit
        merged = self.find_commit([commit.parents[1], f"^{commit.parents[0]}"], path, has_change)
        return merged._replace(pull_request=merged.pull_request or commit.pull_request) if merged else commit


class Tree(Source):
    """The files of one commit."""

    def __init__(self, clone: Clone, revision: str) -> None:
        super().__init__(clone.path, clone.layout)
        self.clone = clone
        self.revision = revision

    top_name = ""

    def is_file(self, path: str) -> bool:
        return is_inside(path) and path in self.files_in(path)

    def is_link(self, path: str) -> bool:
        return False

    def has_folder(self, path: str) -> bool:
        git = self.clone.git
        return is_inside(path) and bool(git.run("ls-tree", "-d", self.revision, paths=[git.root / path]))

    def read(self, path: str) -> bytes | None:
        file = self.clone.git.root / path
        try:
            return self.clone.git.contents(self.revision, [file]).get(file) if is_inside(path) else None
        except EcgenError as error:
            if not self.clone.is_partial:
                raise
            cause = f"is a partial clone that lacks a version of {path}; `git show` of the commit fetches it"
            raise EcgenError(cause, self.path) from error

    def files_in(self, folder: str) -> list[str]:
        git = self.clone.git
        return list(map(git.name, git.blobs(self.revision, [git.root / folder])))

    def extract(self, folder: Path) -> None:
        raise EcgenError("is a clone, from which only single files are read", self.path)


class Release(NamedTuple):
    """A later version."""

    name: str
    source: Source


class Newer:
    """The folders, tarballs and clones that the user has named, each opened once."""

    def __init__(self, paths: Sequence[str], layout: Layout) -> None:
        self._layout = layout
        self._opened = [self._open(Path(path)) for path in paths]

    def _open(self, path: Path) -> Clone | Release:
        if not path.exists():
            raise EcgenError("no such file or folder", path)
        if Clone.is_at(path) and (clone := Clone(path, self._layout)).git.find("HEAD") and not clone.is_partial:
            return clone
        source = Folder(path, self._layout) if path.is_dir() else Tarball(path, self._layout)
        self._layout.validate(source)
        return Release(f"{self._layout.name} {source.version}" if source.version else path.resolve().name, source)

    def after(self, version: str | None) -> list[Release]:
        """Return the versions after this one, nearest first, since that has the fewest changes that do not matter."""
        releases = []
        for opened in self._opened:
            offered = list(opened.releases_after(version)) if isinstance(opened, Clone) else [opened]
            newest = offered[-1].source
            self._layout.validate(newest)
            later = [release for release in offered if not _is_older(release.source.version, version)]
            if not later:
                cause = f"is of {self._layout.name} {newest.version}, and --newer takes what is later than {version}"
                raise EcgenError(cause, newest.path)
            releases += later
        return sorted(releases, key=lambda later: (not later.source.version, _numbers(later.source.version or "")))


def _is_older(version: str | None, other: str | None) -> bool:
    """Whether a version surely comes before the other. Either may be only the start of one."""
    pairs = list(zip(_numbers(version or ""), _numbers(other or "")))
    return [mine for mine, _ in pairs] < [theirs for _, theirs in pairs]


def _in_full(version: str) -> tuple[int, ...]:
    """A source may tell only its series, and is then taken for the first of that."""
    numbers = _numbers(version)
    return numbers + (0,) * (3 - len(numbers))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)))
