"""The one layer over git. GitPython is slow to import and needs a working git, so it is loaded on first use.

GitPython runs git's commands. Its own objects are not used: they run neither all hooks nor signing, cannot read a
split or sparse index, a reftable or SHA-256 ids, and do not tell a damaged object from a missing file.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ecgen.errors import EcgenError, temporary_files

_OLDEST_GIT = (2, 17)
_COMPLAINT = re.compile(r"^(?:error|fatal): ", re.MULTILINE)  # fatal: bad object HEAD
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
        import git

        self.root = root
        try:
            self.repo = git.Repo(root, expand_vars=False)
        except git.GitError as error:
            raise EcgenError("has a .git that cannot be read as a git repository", root) from error
        # Without the ceiling, git passes over a damaged .git, and answers for a repository further up.
        self.repo.git.update_environment(GIT_LITERAL_PATHSPECS="0", GIT_CEILING_DIRECTORIES=str(root.parent))

    def run(self, command: str, *arguments: str, paths: Iterable[Path] = (), stdin: bytes = b"") -> str:
        """Return the output of a command that has to succeed."""
        status, out, err = self._call(command, arguments, paths, stdin)
        if status:
            raise self._failure(command, status, f"{err} {_as_text(out)}" if command == "commit" else err)
        return _as_text(out)

    def records(self, command: str, *arguments: str, paths: Iterable[Path] = ()) -> list[str]:
        """Run a command with -z, so that git quotes no name, and split its output."""
        return self.run(command, "-z", *arguments, paths=paths).split("\0")[:-1]

    def ask(self, command: str, *arguments: str, paths: Iterable[Path] = ()) -> str:
        """Return the output of a command that says "no" with exit code 1. Any other failure is an error."""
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
        import git

        if pathspecs := [f":(literal){self.name(path)}" for path in paths]:
            arguments = (*arguments, "--", *pathspecs)
        try:
            process = getattr(self.repo.git, command)(*arguments, as_process=True, istream=subprocess.PIPE)
        except git.GitCommandNotFound as error:
            raise EcgenError(f"git cannot be started: {error.status}", self.root) from error
        out, err = process.communicate(stdin)
        return process.returncode, out, _as_text(err)

    def _failure(self, command: str, status: int, output: str) -> EcgenError:
        import git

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
        options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-uall", "--ignored")
        with self.repo.git.custom_environment(GIT_OPTIONAL_LOCKS="0"):
            lines = iter(self.records("status", *options, paths=paths))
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
        for line in self.records("ls-files", "--stage", "-v", paths=paths):
            fields, _, name = line.partition("\t")
            tag, mode, blob, _ = fields.split()
            entries[self.root / name] = IndexEntry(tag in "HM", mode, blob)
        return entries

    def head(self) -> str | None:
        """Return the id of the commit that is checked out, or None before the first."""
        commit = self.find("HEAD")
        if commit is None:
            self.run("symbolic-ref", "HEAD")  # it fails if the branch is damaged, and not just new
        return commit

    def find(self, revision: str) -> str | None:
        """Return the whole id that a name or a short id stands for."""
        return self.ask("rev-parse", "--quiet", "--verify", revision) or None

    def blobs(self, commit: str, paths: Sequence[Path]) -> dict[Path, str]:
        """Return the ids of those of the files that a commit has. A folder stands for all files in it."""
        if not paths:
            return {}
        blobs = {}
        for line in self.records("ls-tree", "-r", commit, paths=paths):
            fields, _, name = line.partition("\t")
            _, kind, blob = fields.split()
            if kind == "blob":
                blobs[self.root / name] = blob
        return blobs

    def contents(self, commit: str, paths: Sequence[Path]) -> dict[Path, bytes]:
        """Return the bytes of those of the files that a commit has. A folder stands for all files in it."""
        blobs = self.blobs(commit, paths)
        contents = {}
        for path, content in zip(blobs, self._read_objects(list(blobs.values()))):
            if content is None:
                raise EcgenError("git has lost a version of this file; see `git fsck`", path)
            contents[path] = content
        return contents

    def files_at(self, versions: Sequence[tuple[str, Path]]) -> list[bytes | None]:
        """Read files, each as some revision has it. Give None for one that it lacks."""
        return self._read_objects([f"{revision}:{self.name(path)}" for revision, path in versions])

    def _read_objects(self, names: Sequence[str]) -> list[bytes | None]:
        if not names:
            return []
        status, out, err = self._call("cat-file", ["--batch"], stdin=os.fsencode("\n".join(names) + "\n"))
        if status:
            raise self._failure("cat-file", status, err)
        stream = BytesIO(out)
        objects: list[bytes | None] = []
        for _ in names:
            size = stream.readline().split()[-1]
            objects.append(stream.read(int(size) + 1)[:-1] if size.isdigit() else None)
        return objects

    def on_checkout(self, paths: Sequence[Path]) -> dict[Path, bytes]:
        """Return what git would write for these files of the index, after its filters and line-end settings."""
        if not paths:
            return {}
        with temporary_files(), TemporaryDirectory(prefix="ecgen-") as folder:
            self.run("checkout-index", f"--prefix={folder}/", "--", *map(self.name, paths))
            return {path: Path(folder, self.name(path)).read_bytes() for path in paths}

    def changes(self, start: str | None, end: str) -> list[Path]:
        """List the files that differ between two commits. Without a start, those are all files."""
        if start is None:
            names = self.records("ls-tree", "-r", "--name-only", end)
        else:
            names = self.records("diff-tree", "-r", "--name-only", "--no-renames", start, end)
        return [self.root / name for name in names]

    def commit(self, paths: Iterable[Path], message: str) -> str | None:
        """Commit these files alone, with the user's hooks. The id is the one that git names, whatever a hook adds."""
        options = ("--only", "--cleanup=whitespace", "--file=-")
        summary = self.run("commit", *options, paths=paths, stdin=message.encode(errors="replace"))
        named = re.match(r"\[.*? ([0-9a-f]{4,})\] ", summary)
        return named[1] if named else None


def enclosing_checkout(path: Path) -> Path | None:
    resolved = path.resolve()
    return next((folder for folder in (resolved, *resolved.parents) if _is_checkout(folder)), None)


def git_folder(checkout: Path) -> Path:
    """Return where git keeps its state. A linked worktree has a file that names the folder."""
    marker = checkout / ".git"
    if marker.is_file():
        return checkout / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return marker


def has_git() -> bool:
    return shutil.which("git") is not None


def require_git(root: Path) -> None:
    """Load GitPython, or say why git cannot work on the checkout at that folder."""
    if not has_git():
        raise EcgenError("git is not on the PATH; install it, or use --no-branch if the edit needs no history", root)
    try:
        import_module("git")
    except Exception as error:  # GitPython runs `git version` while it is imported, and fails in several ways
        raise EcgenError(f"{shutil.which('git')} does not work; see what `git version` says", root) from error
    for name, usual in (("GIT_DIR", git_folder(root)), ("GIT_WORK_TREE", root)):
        if os.environ.get(name) and (root / os.environ[name]).resolve() != usual.resolve():
            raise EcgenError(f"{name} is set, and leads git elsewhere; unset it", root)


def repository_of(path: Path) -> Repository | None:
    root = enclosing_checkout(path)
    if root is None:
        return None
    require_git(root)
    return Repository(root)


def read_user_name(folder: Path) -> str:
    """Return git's user.name as it holds in a folder, which need not be in a checkout."""
    import git

    status, out, err = git.Git(folder).config("user.name", with_extended_output=True, with_exceptions=False)
    if status not in (0, 1):
        raise EcgenError(f"`git config` failed: {' '.join(err.split())}", folder)
    return str(out)


def initialise(root: Path) -> None:
    import git

    try:
        git.Repo.init(root, expand_vars=False, env={"GIT_DEFAULT_HASH": "sha1"})
    except git.GitCommandError as error:
        raise EcgenError(f"`git init` failed: {' '.join(error.stderr.split())}", root) from error


def _is_checkout(folder: Path) -> bool:
    """A checkout that is damaged or closed to this user is still one. A stray folder named .git is not."""
    marker = folder / ".git"
    if not os.path.isdir(marker):
        return os.path.lexists(marker)
    return not os.access(marker, os.X_OK) or any(os.path.lexists(marker / name) for name in ("HEAD", "index"))


def _as_text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")
