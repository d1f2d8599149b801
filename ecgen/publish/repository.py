"""The one layer over git. Importing it loads GitPython, which needs git on the PATH.

Commits and trees are GitPython's objects. The rest are git's commands, as those objects run neither all hooks nor
signing, cannot read a split or sparse index or a reftable, drop the comments of a config that they write, and lose
the end of a diff at a file whose name begins with a colon.
"""

from __future__ import annotations

import re
from binascii import unhexlify
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import git
from git import Commit

from ecgen.errors import EcgenError


class Status(NamedTuple):
    """Where HEAD is, and how some files differ from it."""

    branch: str | None  # None is a detached HEAD
    commit: str | None  # None before the first commit
    changes: dict[Path, str]  # the two letters of `git status`, such as ".M"; "?" is untracked, and "!" ignored


class IndexEntry(NamedTuple):
    """A file in git's index."""

    is_watched: bool  # not so with skip-worktree, as in a sparse checkout, or assume-unchanged
    mode: str
    blob: str


class Repository:
    """A checkout. Paths go in and come out absolute."""

    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            self.repo = git.Repo(root, expand_vars=False)
        except git.GitError as error:
            raise EcgenError("has a .git that is not a git repository", root) from error
        self.repo.git.update_environment(GIT_LITERAL_PATHSPECS="0")

    def run(self, command: str, *arguments: str, paths: Iterable[Path] = (), stdin: bytes | None = None) -> str:
        """The output of a command that has to succeed."""
        pathspecs = [f":(literal){self.name(path)}" for path in paths]
        if pathspecs:
            arguments = (*arguments, "--", *pathspecs)
        if stdin is None:
            return self._call(command, arguments)
        with TemporaryFile() as stream:
            stream.write(stdin)
            stream.seek(0)
            return self._call(command, arguments, istream=stream)

    def _call(self, command: str, arguments: Iterable[str], **options: Any) -> str:
        call = getattr(self.repo.git, command)
        status, out, err = call(*arguments, with_extended_output=True, with_exceptions=False, **options)
        if status:
            cause = " ".join(f"{err} {out}".split())[:600] or "a hook may have rejected it"
            raise EcgenError(f"`git {command}` failed: {cause}", self.root)
        return str(out)

    def ask(self, command: str, *arguments: str, paths: Iterable[Path] = ()) -> str:
        """The output of a command whose failure means "no", or "nothing"."""
        try:
            return self.run(command, *arguments, paths=paths)
        except EcgenError:
            return ""

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def status(self, paths: Iterable[Path]) -> Status:
        options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "--ignored")
        with self.repo.git.custom_environment(GIT_OPTIONAL_LOCKS="0"):
            lines = self.run("status", *options, paths=paths).split("\0")
        headers = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
        changes: dict[Path, str] = {}
        for line in lines:
            if line.startswith(("?", "!")):
                changes.setdefault(self.root / line[2:], line[0])
            elif line.startswith(("1", "u")):
                fields = line.split(" ", 8 if line[0] == "1" else 10)
                changes[self.root / fields[-1]] = fields[1]
        branch, commit = headers["branch.head"], headers["branch.oid"]
        return Status(None if branch == "(detached)" else branch, None if commit == "(initial)" else commit, changes)

    def entries(self, paths: Iterable[Path]) -> dict[Path, IndexEntry]:
        entries = {}
        for line in self.run("ls-files", "--stage", "-v", "-z", paths=paths).split("\0")[:-1]:
            fields, _, name = line.partition("\t")
            tag, mode, blob, _ = fields.split()
            entries[self.root / name] = IndexEntry(tag in "HM", mode, blob)
        return entries

    def find(self, revision: str | None) -> Commit | None:
        """The commit of that name or id."""
        if revision is None:
            return None
        try:
            hexsha = self.repo.git.get_object_data(f"{revision}^{{commit}}")[0]
        except ValueError:
            return None
        return Commit(self.repo, unhexlify(hexsha))

    def content(self, commit: Commit, path: Path) -> bytes | None:
        try:
            return bytes((commit.tree / self.name(path)).data_stream.read())
        except KeyError:
            return None

    def on_checkout(self, paths: Sequence[Path]) -> dict[Path, bytes]:
        """What git would write for these files of the index, after its filters and line-end settings."""
        if not paths:
            return {}
        with TemporaryDirectory(prefix="ecgen-") as folder:
            self.ask("checkout-index", f"--prefix={folder}/", "--", *map(self.name, paths))
            copies = {path: Path(folder, self.name(path)) for path in paths}
            return {path: copy.read_bytes() for path, copy in copies.items() if copy.is_file()}

    def changes(self, start: Commit | None, end: Commit) -> dict[Path, str]:
        """The files that differ, each with "A" for added, "D" for deleted, or another letter."""
        if start is None:
            return {self.root / item.path: "A" for item in end.tree.list_traverse() if item.type == "blob"}
        fields = self.run("diff-tree", "-r", "-z", "--name-status", "--no-renames", str(start), str(end)).split("\0")
        return {self.root / name: letter for letter, name in zip(fields[::2], fields[1::2])}

    def commit(self, paths: Iterable[Path], message: str) -> str | None:
        """Commit these files alone, with the user's hooks. The id is the one that git names, whatever a hook adds."""
        options = ("--only", "--cleanup=whitespace", "--file=-")
        summary = self.run("commit", *options, paths=paths, stdin=message.encode(errors="replace"))
        named = re.match(r"\[.*? ([0-9a-f]{4,})\] ", summary)
        return named[1] if named else None


def setting(folder: Path, key: str) -> str:
    """A value of git's configuration as it holds in a folder, which need not be in a checkout."""
    return str(git.Git(folder).config(key, with_exceptions=False))


def initialise(root: Path) -> None:
    try:
        git.Repo.init(root, expand_vars=False, env={"GIT_DEFAULT_HASH": "sha1"})
    except git.GitCommandError as error:
        raise EcgenError(f"`git init` failed: {' '.join(error.stderr.split())}", root) from error
