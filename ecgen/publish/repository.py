"""The one layer over git. Importing it loads GitPython, which needs a working git on the PATH.

GitPython runs git's commands. Its own objects are not used: they run neither all hooks nor signing, cannot read a
split or sparse index, a reftable or SHA-256 ids, and do not tell a damaged object from a missing file.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import git

from ecgen.errors import EcgenError, temporary_files

_OLDEST_GIT = (2, 17)
_COMPLAINT = re.compile(r"^(?:error|fatal): ", re.MULTILINE)
_FIELDS_BEFORE_NAME = {"1": 8, "2": 9, "u": 10}  # by the first letter of a line of `git status`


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
            raise EcgenError("has a .git that cannot be read as a git repository", root) from error
        # Without the ceiling, git passes over a damaged .git, and answers for a repository further up.
        self.repo.git.update_environment(GIT_LITERAL_PATHSPECS="0", GIT_CEILING_DIRECTORIES=str(root.parent))

    def run(self, command: str, *arguments: str, paths: Iterable[Path] = (), stdin: bytes = b"") -> str:
        """The output of a command that has to succeed."""
        status, out, err = self._call(command, arguments, paths, stdin)
        if status:
            raise self._failure(command, status, f"{err} {_as_text(out)}" if command == "commit" else err)
        return _as_text(out)

    def ask(self, command: str, *arguments: str, paths: Iterable[Path] = ()) -> str:
        """The output of a command that says "no" or "nothing" with exit code 1. Any other failure is an error."""
        status, out, err = self._call(command, arguments, paths)
        if status not in (0, 1) or _COMPLAINT.search(err):
            raise self._failure(command, status, err)
        return "" if status else _as_text(out)

    def attempt(self, command: str, *arguments: str, paths: Iterable[Path] = ()) -> None:
        """Run a step of a clean-up, whose failure must not hide the error that led to it."""
        with suppress(EcgenError):
            self.run(command, *arguments, paths=paths)

    def _call(
        self, command: str, arguments: Sequence[str], paths: Iterable[Path] = (), stdin: bytes = b""
    ) -> tuple[int, bytes, str]:
        if pathspecs := [f":(literal){self.name(path)}" for path in paths]:
            arguments = (*arguments, "--", *pathspecs)
        try:
            process = getattr(self.repo.git, command)(*arguments, as_process=True, istream=subprocess.PIPE)
        except git.GitCommandNotFound as error:
            raise EcgenError(f"git cannot be started: {error.status}", self.root) from error
        out, err = process.communicate(stdin)
        return process.returncode, out, _as_text(err)

    def _failure(self, command: str, status: int, output: str) -> EcgenError:
        cause = " ".join(output.split())[:600]
        if not cause:
            cause = "a hook may have rejected it" if (command, status) == ("commit", 1) else f"exit code {status}"
        with suppress(git.GitError):
            if (version := self.repo.git.version_info[:2]) < _OLDEST_GIT:
                have, needed = (".".join(map(str, numbers)) for numbers in (version, _OLDEST_GIT))
                cause = f"git {have} is too old; use {needed} or newer, or --no-branch if the edit needs no history"
        return EcgenError(f"`git {command}` failed: {cause}", self.root)

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def status(self, paths: Iterable[Path]) -> Status:
        options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "-uall", "--ignored")
        with self.repo.git.custom_environment(GIT_OPTIONAL_LOCKS="0"):
            lines = iter(self.run("status", *options, paths=paths).split("\0")[:-1])
        headers: dict[str, str] = {}
        changes: dict[Path, str] = {}
        for line in lines:
            if line[0] == "#":
                key, _, value = line[2:].partition(" ")
                headers[key] = value
            elif line[0] in "?!":
                changes.setdefault(self.root / line[2:], line[0])
            else:
                fields = line.split(" ", _FIELDS_BEFORE_NAME[line[0]])
                changes[self.root / fields[-1]] = re.sub("[RC]", "A", fields[1])
                if line[0] == "2":  # a rename, with the old name in a line of its own; --no-renames needs git 2.18
                    changes.setdefault(self.root / next(lines), "D.")
        branch = headers.get("branch.head", "(detached)")
        return Status(None if branch == "(detached)" else branch, self.head(), changes)

    def entries(self, paths: Iterable[Path]) -> dict[Path, IndexEntry]:
        entries = {}
        for line in self.run("ls-files", "--stage", "-v", "-z", paths=paths).split("\0")[:-1]:
            fields, _, name = line.partition("\t")
            tag, mode, blob, _ = fields.split()
            entries[self.root / name] = IndexEntry(tag in "HM", mode, blob)
        return entries

    def head(self) -> str | None:
        """The id of the commit that is checked out, or None before the first."""
        commit = self.find("HEAD")
        if commit is None:
            self.run("symbolic-ref", "HEAD")  # it fails if the branch is damaged, and not just new
        return commit

    def find(self, revision: str) -> str | None:
        """The whole id that a name or a short id stands for."""
        return self.ask("rev-parse", "--quiet", "--verify", revision) or None

    def blobs(self, commit: str, paths: Sequence[Path]) -> dict[Path, str]:
        """The ids of those of the files that a commit has. A folder stands for all files in it."""
        if not paths:
            return {}
        lines = (line.split("\t", 1) for line in self.run("ls-tree", "-r", "-z", commit, paths=paths).split("\0")[:-1])
        return {self.root / name: fields.split()[2] for fields, name in lines if " blob " in fields}

    def contents(self, commit: str, paths: Sequence[Path]) -> dict[Path, bytes]:
        """The bytes of those of the files that a commit has. A folder stands for all files in it."""
        blobs = self.blobs(commit, paths)
        return self._read(blobs) if blobs else {}

    def _read(self, blobs: Mapping[Path, str]) -> dict[Path, bytes]:
        ids = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        status, out, err = self._call("cat-file", ["--batch"], stdin=ids)
        if status:
            raise self._failure("cat-file", status, err)
        stream, contents = BytesIO(out), {}
        for path in blobs:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise EcgenError("git has lost a version of this file; see `git fsck`", path)
            contents[path] = stream.read(int(size))
            stream.readline()
        return contents

    def on_checkout(self, paths: Sequence[Path]) -> dict[Path, bytes]:
        """What git would write for these files of the index, after its filters and line-end settings."""
        if not paths:
            return {}
        with temporary_files(), TemporaryDirectory(prefix="ecgen-") as folder:
            self.run("checkout-index", f"--prefix={folder}/", "--", *map(self.name, paths))
            return {path: Path(folder, self.name(path)).read_bytes() for path in paths}

    def changes(self, start: str | None, end: str) -> list[Path]:
        """The files that differ between two commits. Without a start, those are all files."""
        if start is None:
            names = self.run("ls-tree", "-r", "-z", "--name-only", end)
        else:
            names = self.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", start, end)
        return [self.root / name for name in names.split("\0")[:-1]]

    def commit(self, paths: Iterable[Path], message: str) -> str | None:
        """Commit these files alone, with the user's hooks. The id is the one that git names, whatever a hook adds."""
        options = ("--only", "--cleanup=whitespace", "--file=-")
        summary = self.run("commit", *options, paths=paths, stdin=message.encode(errors="replace"))
        named = re.match(r"\[.*? ([0-9a-f]{4,})\] ", summary)
        return named[1] if named else None


def _as_text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def setting(folder: Path, key: str) -> str:
    """A value of git's configuration as it holds in a folder, which need not be in a checkout."""
    status, out, err = git.Git(folder).config(key, with_extended_output=True, with_exceptions=False)
    if status not in (0, 1):
        raise EcgenError(f"`git config` failed: {' '.join(err.split())}", folder)
    return str(out)


def initialise(root: Path) -> None:
    try:
        git.Repo.init(root, expand_vars=False, env={"GIT_DEFAULT_HASH": "sha1"})
    except git.GitCommandError as error:
        raise EcgenError(f"`git init` failed: {' '.join(error.stderr.split())}", root) from error
