"""Commits ecgen's own files on a branch, or leaves the checkout as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.history import enclosing_checkout, git_folder, has_git
from ecgen.publish.journal import Journal, check_no_lock, is_patch, unstage
from ecgen.publish.locking import locked
from ecgen.publish.writing import Write, content_of, folders_made, uninterrupted, written

if TYPE_CHECKING:
    from ecgen.publish.repository import IndexEntry, Repository, Status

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
    """A commit that was made, and its branch."""

    branch: str
    commit: str
    files: dict[Path, bool]  # all that the branch adds or changes, and whether each is new
    subjects: list[str]  # of the branch's commits, oldest first
    warnings: Sequence[str] = ()  # what hooks did to the commit
    left: str | None = None  # the user's own branch that ecgen left for a new one


def commit(
    root: Path,
    writes: Sequence[Write],
    files: Sequence[Path],
    branch: str,
    is_named: bool,
    message: str,
    edited: Sequence[Path] = (),
) -> Published:
    """Make the writes and commit `files`, on `branch` unless it is not named and one of ecgen's is checked out.

    `edited` are those of the files whose uncommitted edits the user has asked to have committed.
    """
    if not has_git():
        raise EcgenError(f"git is not on the PATH; install it, {_NO_BRANCH}", root)
    from ecgen.publish import branches

    by_path = {write.path: write for write in writes}
    committed = [by_path.get(path) or Write(path, content := content_of(path), content) for path in files]
    with _opened(root) as repository:
        head, entries = repository.status(files), repository.entries(files)
        _check_state(repository, head)
        _check_files(committed, head, entries, edited)
        target = branches.choose(repository, head, branch, is_named)
        journal = Journal(root, target.name, head.commit, writes, entries)
        with uninterrupted(), branches.checked_out(repository, target, head), journal.kept(), written(writes):
            warnings = _commit(repository, committed, message, journal)
        changed, subjects = branches.contents(repository, target, head)
        return Published(target.name, str(repository.find("HEAD")), changed, subjects, warnings, target.left)


@contextmanager
def _opened(root: Path) -> Iterator[Repository]:
    """The checkout at that folder. If there is none it is created, and taken away again if nothing is committed."""
    from ecgen.publish.repository import Repository, initialise

    for name, usual in (("GIT_DIR", git_folder(root)), ("GIT_WORK_TREE", root), ("GIT_INDEX_FILE", None)):
        if os.environ.get(name) and (not usual or (root / os.environ[name]).resolve() != usual.resolve()):
            raise EcgenError(f"{name} is set, and leads git elsewhere; unset it, {_NO_BRANCH}", root)
    with ExitStack() as stack:
        if not root.exists():
            stack.enter_context(folders_made([root]))
            stack.enter_context(locked(root))
        is_new = enclosing_checkout(root) != root
        if is_new:
            if os.path.lexists(root / ".git"):
                raise EcgenError("is not a git checkout, but has a .git of some other kind", root)
            initialise(root)
        repository = Repository(root)
        try:
            yield repository
        except BaseException:
            with suppress(EcgenError):
                if is_new and not repository.run("for-each-ref") and not repository.run("ls-files"):
                    shutil.rmtree(root / ".git", ignore_errors=True)
            raise
        finally:
            repository.repo.close()


def _check_state(repository: Repository, head: Status) -> None:
    root = repository.root
    check_no_lock(root)
    for marker, operation in _UNDER_WAY.items():
        if (git_folder(root) / marker).exists():
            raise EcgenError(f"a {operation} is under way; finish it, {_NO_BRANCH}", root)
    if len(head.commit or repository.run("hash-object", "--stdin", stdin=b"")) != 40:
        raise EcgenError("GitPython cannot read a SHA-256 repository; pass --no-branch to edit the files only", root)


def _check_files(
    writes: Sequence[Write], head: Status, entries: dict[Path, IndexEntry], edited: Sequence[Path]
) -> None:
    for path, _, after in writes:
        change = head.changes.get(path)
        if path in entries and not entries[path].is_watched:
            way_on = "undo that with `git sparse-checkout add` or `git update-index`"
            raise EcgenError(f"is marked skip-worktree or assume-unchanged; {way_on}, {_NO_BRANCH}", path)
        if change == "!" and not is_patch(path):
            raise EcgenError(f"is ignored by git; `git add --force` it, {_NO_BRANCH}", path)
        is_new_to_git = change in ("?", "!", "A.", ".A")
        if is_new_to_git and after is None:
            raise EcgenError("is not committed, so git could not bring it back; delete it yourself", path)
        if change and not is_new_to_git and path not in edited and not (change == ".D" and is_patch(path)):
            raise EcgenError(f"has uncommitted edits; commit them, {_NO_BRANCH}", path)


def _commit(repository: Repository, writes: Sequence[Write], message: str, journal: Journal) -> list[str]:
    """Commit the files and verify the commit, or put the branch and the index back. Returns the warnings."""
    from ecgen.publish.verifying import verify

    start, entries, own = journal.start, journal.entries, None
    try:
        if untracked := [write.path for write in writes if write.path not in entries]:
            repository.run("add", "--force", paths=untracked)
        own = _own_commit(repository, writes, message, start)
        return verify(repository, writes, start, own)
    except BaseException:
        # Given the old value, git moves the branch only if ecgen's commit is still its tip.
        if own and start:
            repository.ask("update-ref", "-m", "ecgen: take back its commit", "HEAD", start, own)
        elif own:
            repository.ask("update-ref", "-d", "HEAD", own)
        if repository.ask("rev-parse", "--quiet", "--verify", "HEAD") == (start or ""):
            unstage(repository, writes, entries)
        raise


def _own_commit(repository: Repository, writes: Sequence[Write], message: str, start: str | None) -> str | None:
    """Make the commit. Its id is unknown if git was cut short after making it, in a post-commit hook."""
    from ecgen.publish.verifying import altered

    try:
        return repository.commit((write.path for write in writes), message)
    except EcgenError as error:
        repository.repo.close()  # Ctrl-C has also ended the git that reads objects
        tip = repository.find("HEAD")
        if tip and tip.hexsha != start and not altered(repository, tip, writes):
            return None
        if not all(repository.ask("var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")):
            cause = f"git has no identity to commit with; set user.name and user.email, {_NO_BRANCH}"
            raise EcgenError(cause, repository.root) from error
        raise
