"""Opens a branch and commits ecgen's own files on it, or leaves the checkout as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.history import find_checkout, git_folder
from ecgen.publish.journal import Journal, journal_path
from ecgen.publish.writing import Write, restore, uninterrupted, written

_NO_BRANCH = "or pass --no-branch to edit the files only"
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}


class Published(NamedTuple):
    branch: str
    commit: str
    files: dict[Path, bool]  # all that the branch changes, and whether each is new
    subjects: list[str]  # of the branch's commits, oldest first
    warnings: Sequence[str] = ()
    left: str | None = None  # the user's own branch that ecgen left for a new one


def commit(
    root: Path, writes: Sequence[Write], files: Sequence[Path], branch: str, is_named: bool, message: str
) -> Published:
    """Make the writes and commit `files`, on `branch` unless one that ecgen opened is checked out."""
    with _opened(root) as checkout:
        return checkout.commit(writes, files, branch, is_named, message)


@contextmanager
def _opened(root: Path) -> Iterator[Checkout]:
    """The checkout at that folder. If there is none it is created, and taken away again if the work fails."""
    checkout = Checkout(root)
    if find_checkout(root) == root:
        yield checkout
        return
    created = next((folder for folder in (*reversed(root.parents), root) if not folder.exists()), root / ".git")
    if os.path.lexists(created):
        raise EcgenError("is not a git checkout, but has a .git of some other kind", root)
    try:
        checkout.initialise()
        yield checkout
    except BaseException:
        shutil.rmtree(created, ignore_errors=True)
        raise


class Checkout:
    def __init__(self, root: Path) -> None:
        if not shutil.which("git"):
            raise EcgenError(f"git is not on the PATH; install it, {_NO_BRANCH}", root)
        import git

        self.root = root
        self._git = git.Git(root)
        self._git.update_environment(GIT_LITERAL_PATHSPECS="1")

    def _run(self, *arguments: str, may_fail: bool = False) -> str:
        with uninterrupted():
            status, out, err = getattr(self._git, arguments[0])(
                *arguments[1:], with_extended_output=True, with_exceptions=False
            )
        if status and not may_fail:
            cause = " ".join(f"{err} {out}".split())[:600] or "a hook may have rejected it"
            raise EcgenError(f"`git {arguments[0]}` failed: {cause}", self.root)
        return "" if status else str(out)

    def initialise(self) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        self._run("init", "--quiet")

    def _commit_of(self, name: str) -> str | None:
        return self._run("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", may_fail=True) or None

    def _current_branch(self) -> str | None:
        return self._run("symbolic-ref", "--quiet", "HEAD", may_fail=True).removeprefix("refs/heads/") or None

    def commit(
        self, writes: Sequence[Write], files: Sequence[Path], name: str, is_named: bool, message: str
    ) -> Published:
        """Make the writes and commit `files`, on the branch `name` unless one that ecgen opened is checked out."""
        paths = [str(path.relative_to(self.root)) for path in files]
        self._check_state()
        self._check_files(paths)
        current = self._current_branch()
        base = self._base_of(current)
        stays = current == name or (base is not None and not is_named)
        branch = current if current and stays else self._free(name, is_named)
        staged = self._run("ls-files", "--stage", "-z", "--", *paths)
        journal = Journal(branch, current, self._commit_of("HEAD"), staged, list(writes), paths)
        if base is None:
            base = (journal.start_commit and (current if branch != current else None)) or journal.start_commit or ""
        try:
            journal.save(self.root)
            with written(writes):
                self._commit(journal, base, message)
        finally:
            with uninterrupted():
                self._settle(journal)
        return self._published(branch, base)

    def _commit(self, journal: Journal, base: str, message: str) -> None:
        if journal.branch != journal.start_branch:
            self._run("checkout", "--quiet", "--no-track", "-b", journal.branch)
            self._run("config", f"branch.{journal.branch}.ecgenBase", base or "-")
        self._run("add", "--force", "--", *journal.files)
        # In a file, since a long message would pass the limit on one argument.
        message_file = journal_path(self.root).with_name("ECGEN_EDITMSG")
        message_file.write_bytes(message.encode(errors="replace"))
        try:
            self._run(
                "commit", "--quiet", "--only", "--cleanup=whitespace", "--file", str(message_file), "--", *journal.files
            )
        except BaseException:
            if not self._is_committed(journal):  # else only a post-commit hook was cut short, and the job is done
                raise
        finally:
            message_file.unlink(missing_ok=True)

    def recover(self) -> None:
        """Take back what a killed run left half done, so that this run can do the whole of it."""
        journal = Journal.load(self.root)
        self._check_locks(journal.branch)
        if self._is_committed(journal):
            if self._current_branch() == journal.branch:
                self._run("reset", "--quiet", "--", *journal.files)
        elif self._commit_of("HEAD") == journal.start_commit:
            restore(journal.writes)
        self._settle(journal)

    def _is_committed(self, journal: Journal) -> bool:
        return self._commit_of(f"refs/heads/{journal.branch}") not in (None, journal.start_commit)

    def _settle(self, journal: Journal) -> None:
        """Close the journal. Without a commit, HEAD and the index go back to where they were."""
        if not self._is_committed(journal) and self._commit_of("HEAD") == journal.start_commit:
            if self._run("ls-files", "--stage", "-z", "--", *journal.files) != journal.staged:
                self._run("update-index", "--force-remove", "--", *journal.files)
                for entry in filter(None, journal.staged.split("\0")):
                    mode, blob, rest = entry.split(" ", 2)
                    self._run("update-index", "--add", "--cacheinfo", mode, blob, rest.partition("\t")[2])
                self._run("update-index", "-q", "--refresh", may_fail=True)
            if journal.branch != journal.start_branch:
                self._leave(journal)
        journal_path(self.root).unlink(missing_ok=True)

    def _leave(self, journal: Journal) -> None:
        if self._current_branch() == journal.branch:
            if journal.start_branch:
                self._run("symbolic-ref", "HEAD", f"refs/heads/{journal.start_branch}")
            else:
                self._run("update-ref", "--no-deref", "HEAD", str(journal.start_commit))
        self._run("update-ref", "-d", f"refs/heads/{journal.branch}", may_fail=True)
        self._run("config", "--remove-section", f"branch.{journal.branch}", may_fail=True)

    def _check_locks(self, branch: str = "") -> None:
        for name in ("index", "HEAD", "config", f"refs/heads/{branch}"):
            if os.path.exists(lock := git_folder(self.root) / f"{name}.lock"):
                raise EcgenError("this lock of git's is in the way; delete it if no git is running", lock)

    def _check_state(self) -> None:
        self._check_locks()
        for marker, operation in _UNDER_WAY.items():
            if (git_folder(self.root) / marker).exists():
                raise EcgenError(f"a {operation} is under way; finish it, {_NO_BRANCH}", self.root)
        if not all(self._run("var", f"GIT_{role}_IDENT", may_fail=True) for role in ("AUTHOR", "COMMITTER")):
            raise EcgenError(
                f"git has no identity to commit with; set user.name and user.email, {_NO_BRANCH}", self.root
            )

    def _check_files(self, paths: Sequence[str]) -> None:
        status = self._run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--", *paths)
        for entry in filter(None, status.split("\0")):
            if entry[:2] not in ("A ", " A") and (entry[:2] != " D" or entry.endswith(".eb")):
                raise EcgenError(f"has uncommitted edits; commit them, {_NO_BRANCH}", self.root / entry[3:])

    def _base_of(self, branch: str | None) -> str | None:
        """What a branch that ecgen opened was started from: "" if from nothing, None if it is not such a branch."""
        base = branch and self._run("config", f"branch.{branch}.ecgenBase", may_fail=True)
        if not base and branch and branch.startswith("ecgen/"):  # opened in another clone
            return self._usual_base()
        return "" if base == "-" else base or None

    def _usual_base(self) -> str:
        names = (f"{remote}{name}" for name in ("develop", "main", "master") for remote in ("", "origin/"))
        return next(filter(self._commit_of, names), "")

    def _free(self, name: str, is_named: bool) -> str:
        taken = self._run("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split("\n")
        if not is_named:
            name = name.replace("/", "-") if name.partition("/")[0] in taken else name
            return next(
                free
                for count in range(len(taken) + 1)
                if (free := f"{name}-{count + 1}" if count else name) not in taken
            )
        if (
            name.startswith("-")
            or name == "HEAD"
            or not self._run("check-ref-format", "--normalize", f"refs/heads/{name}", may_fail=True)
        ):
            raise EcgenError(f"{name!r} is not a valid name for a branch", self.root)
        if name in taken:
            raise EcgenError(f"the branch {name} exists already; check it out, or name another", self.root)
        return name

    def _published(self, branch: str, base: str) -> Published:
        start = base and self._run("merge-base", base, "HEAD", "--", may_fail=True)
        if base and not start and (usual := self._usual_base()):  # the branch that it started from is gone
            start = self._run("merge-base", usual, "HEAD", may_fail=True)
        if start:
            fields = self._run("diff-tree", "-r", "-z", "--name-status", "--no-renames", start, "HEAD").split("\0")
            files = {self.root / path: state == "A" for state, path in zip(fields[::2], fields[1::2]) if state != "D"}
        else:
            files = {
                self.root / path: True
                for path in self._run("ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0")
                if path
            }
        log = self._run(
            "log", "--no-show-signature", "--format=%H %s", f"{start}..HEAD" if start else "HEAD", "--"
        ).split("\n")
        return Published(branch, log[0].partition(" ")[0], files, [line.partition(" ")[2] for line in reversed(log)])
