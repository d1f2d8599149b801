"""Commits ecgen's own files on a branch, or leaves the checkout as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.atomic import Write, content_of, folders_made, uninterrupted, written
from ecgen.publish.journal import Journal, check_no_lock, is_patch, locked, unstage
from ecgen.publish.message import describe_left_branch
from ecgen.publish.repository import (
    IndexEntry,
    Repository,
    Status,
    enclosing_checkout,
    git_folder,
    initialise,
    require_git,
)

_NO_BRANCH = "or pass --no-branch to edit the files only"
_HOOK_ADVICE = (
    "Exempt patches from your hooks and filters, and from line-end conversion with `*.patch -text` in .gitattributes"
)
_SPOILT = f"was changed on its way into the commit, so its checksum would not hold. {_HOOK_ADVICE}"
_CONVERTED = f"would be changed by git on a later checkout, so its checksum would not hold. {_HOOK_ADVICE}"
_TRUNKS = ("develop", "main", "master")
_NO_BASE = "-"  # the branch began with the first commit
# The signs of an operation that is under way. With a reftable, those that are refs are no files.
_FILES_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "SQUASH_MSG": "a squash merge",
    "rebase-apply/applying": "`git am`",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "sequencer": "a cherry-pick or revert",
    "BISECT_LOG": "a bisection",
}
_REFS_UNDER_WAY = {"CHERRY_PICK_HEAD": "a cherry-pick", "REVERT_HEAD": "a revert"}


class Published(NamedTuple):
    """A commit that was made, and its branch."""

    branch: str
    commit: str
    start: str | None  # the commit that the branch began at, if it did not begin the history
    warnings: Sequence[str] = ()  # what hooks did to the commit, and whether the user's own branch was left


class _Branch(NamedTuple):
    """The branch to commit on."""

    name: str
    is_new: bool
    start: str | None  # the commit that its own work begins after; None if that work begins the history
    left: str | None = None  # the user's own branch that was checked out instead


def commit(
    root: Path,
    writes: Sequence[Write],
    files: Sequence[Path],
    branch: str,
    is_named: bool,
    message: str,
    edited: Sequence[Path] = (),
) -> Published:
    """Make the writes and commit `files`, on `branch` unless it is not named and the one checked out is for this work.

    `edited` are those of the files whose uncommitted edits the user has asked to have committed.
    """
    require_git(root)
    by_path = {write.path: write for write in writes}
    committed = [by_path.get(path) or Write(path, content := content_of(path), content) for path in files]
    with _opened_checkout(root) as repository:
        head, entries = repository.status(files), repository.entries(files)
        _check_nothing_under_way(repository)
        _check_files(committed, head, entries, edited)
        target = _choose_branch(repository, head, branch, is_named, files)
        journal = Journal(root, target.name, head.commit, writes, entries)
        with uninterrupted(), _checked_out(repository, target, head), journal.kept(), written(writes):
            warnings = _commit_or_undo(repository, committed, message, journal)
            tip = str(repository.head())
    if target.left:
        warnings.append(describe_left_branch(root, target.left, target.name))
    return Published(target.name, tip, target.start, warnings)


@contextmanager
def _opened_checkout(root: Path) -> Iterator[Repository]:
    """Yield the checkout at that folder. A missing one is created, and removed again if nothing is committed."""
    if os.environ.get("GIT_INDEX_FILE"):
        raise EcgenError(f"GIT_INDEX_FILE is set, and leads git elsewhere; unset it, {_NO_BRANCH}", root)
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


def _check_nothing_under_way(repository: Repository) -> None:
    root = repository.root
    check_no_lock(root)
    operations = [operation for name, operation in _FILES_UNDER_WAY.items() if (git_folder(root) / name).exists()]
    operations += [operation for name, operation in _REFS_UNDER_WAY.items() if repository.find(name)]
    if operations:
        raise EcgenError(f"{operations[0]} is under way; finish it, {_NO_BRANCH}", root)


def _check_files(
    writes: Sequence[Write], head: Status, entries: dict[Path, IndexEntry], edited: Sequence[Path]
) -> None:
    for path, _, after in writes:
        change = head.changes.get(path)
        if path in entries and not entries[path].is_watched:
            advice = "undo that with `git sparse-checkout add` or `git update-index`"
            raise EcgenError(f"is marked skip-worktree or assume-unchanged; {advice}, {_NO_BRANCH}", path)
        if change == "!" and not is_patch(path):
            raise EcgenError(f"is ignored by git; `git add --force` it, {_NO_BRANCH}", path)
        is_new_to_git = change in ("?", "!", "A.", ".A")
        if is_new_to_git and after is None:
            raise EcgenError("is not committed, so git could not bring it back; delete it yourself", path)
        if change and not is_new_to_git and path not in edited and not (change == ".D" and is_patch(path)):
            raise EcgenError(f"has uncommitted edits; commit them, {_NO_BRANCH}", path)


def _choose_branch(repository: Repository, head: Status, name: str, is_named: bool, files: Sequence[Path]) -> _Branch:
    """Pick the branch `name`, unless the user named none and the one that is checked out is for this work.

    That is a branch which ecgen opened, or one that already changes an easyconfig among the files.
    """
    current, trunks = head.branch, _trunk_refs(repository)
    if current is None or current in trunks.values() or current in _TRUNKS:
        if current == name:
            return _Branch(name, False, head.commit)
        return _new_branch(repository, head, name, is_named)
    base = repository.ask("config", _base_key(current))
    start = _fork_point(repository, head, base, list(trunks))
    if current == name or (not is_named and (base or current.startswith("ecgen/"))):
        return _Branch(current, False, start)
    if is_named or not head.commit:
        return _new_branch(repository, head, name, is_named)
    if any(path.suffix == ".eb" and path in files for path in repository.changes(start, head.commit)):
        return _Branch(current, False, start)
    return _new_branch(repository, head, name, is_named)._replace(left=current)


def _new_branch(repository: Repository, head: Status, name: str, is_named: bool) -> _Branch:
    if is_named:
        _check_branch_name(repository, name)
    return _Branch(name if is_named else _free_branch_name(repository, name), True, head.commit)


def _base_key(branch: str) -> str:
    """Name the setting that says what ecgen opened a branch from."""
    return f"branch.{branch}.ecgenBase"


def _trunk_refs(repository: Repository) -> dict[str, str]:
    """Map each ref that branches start from, here or in any remote, to the name of its branch."""
    patterns = [f"refs/{place}/{name}" for place in ("heads", "remotes/*") for name in (*_TRUNKS, "HEAD")]
    lines = repository.run("for-each-ref", "--format=%(refname) %(symref)", *patterns).splitlines()
    refs = (line.split()[-1] for line in lines)  # for a remote's HEAD, that is its default branch
    return {ref: ref.split("/", 3)[-1] for ref in refs}


def _fork_point(repository: Repository, head: Status, base: str, trunks: Sequence[str]) -> str | None:
    """Find where the checked-out branch leaves the others. What was merged into it from a trunk is not its own."""
    if not head.commit:
        return None
    others = [base, *trunks] if base not in ("", _NO_BASE) and repository.find(base) else trunks
    start = repository.ask("merge-base", "HEAD", *others) if others else ""
    return start or (None if base == _NO_BASE else head.commit)


def _check_branch_name(repository: Repository, name: str) -> None:
    ref = f"refs/heads/{name}"
    if name.startswith("-") or name in ("HEAD", "@") or repository.ask("check-ref-format", "--normalize", ref) != ref:
        raise EcgenError(f"{name!r} is not a valid name for a branch", repository.root)
    if repository.find(ref):
        raise EcgenError(f"the branch {name} exists already; check it out, or name another", repository.root)


def _free_branch_name(repository: Repository, name: str) -> str:
    if repository.find(f"refs/heads/{name.partition('/')[0]}"):  # git cannot have both `a` and `a/b`
        name = name.replace("/", "-")
    free, numbers = name, count(2)
    while repository.find(f"refs/heads/{free}"):
        free = f"{name}-{next(numbers)}"
    return free


@contextmanager
def _checked_out(repository: Repository, branch: _Branch, head: Status) -> Iterator[None]:
    """Open the branch if it is new, and close it again if the block fails."""
    if not branch.is_new:
        yield
        return
    base = (head.branch or head.commit) if head.commit else _NO_BASE
    repository.run("config", _base_key(branch.name), str(base))
    try:
        repository.run("checkout", "--quiet", "--no-track", "-b", branch.name)
        yield
    except BaseException:
        _close_branch(repository, branch.name, head)
        raise


def _close_branch(repository: Repository, name: str, head: Status) -> None:
    """Go back to where HEAD was, unless somebody has committed on the branch."""
    ref = f"refs/heads/{name}"
    if repository.find(ref) not in (None, head.commit):
        return
    if repository.ask("symbolic-ref", "--quiet", "HEAD") == ref:
        if head.branch:
            repository.run("symbolic-ref", "HEAD", f"refs/heads/{head.branch}")
        else:
            repository.run("update-ref", "--no-deref", "HEAD", str(head.commit))
        if head.commit:
            repository.attempt("update-ref", "-d", ref, head.commit)
    repository.attempt("config", "--unset", _base_key(name))


def _commit_or_undo(repository: Repository, writes: Sequence[Write], message: str, journal: Journal) -> list[str]:
    """Commit the files and verify the commit, or put the branch and the index back. Return the warnings."""
    start, entries, own = journal.start, journal.entries, None
    try:
        if untracked := [write.path for write in writes if write.path not in entries]:
            repository.run("add", "--force", paths=untracked)
        own = _run_commit(repository, writes, message, start)
        return _verify_commit(repository, writes, start, own)
    except BaseException:
        # Given the old value, git moves the branch only if ecgen's commit is still its tip.
        if own and start:
            repository.attempt("update-ref", "-m", "ecgen: take back its commit", "HEAD", start, own)
        elif own:
            repository.attempt("update-ref", "-d", "HEAD", own)
        if repository.head() == start:
            unstage(repository, writes, entries)
        raise


def _run_commit(repository: Repository, writes: Sequence[Write], message: str, start: str | None) -> str | None:
    """Make the commit. Its id is unknown if git was cut short after making it, in a post-commit hook."""
    try:
        return repository.commit((write.path for write in writes), message)
    except EcgenError as error:
        tip = repository.head()
        if tip and tip != start and not _altered_files(repository, tip, writes):
            return None
        if "Please tell me who you are" in error.message:  # GitPython has git speak English
            cause = f"git has no identity to commit with; set user.name and user.email, {_NO_BRANCH}"
            raise EcgenError(cause, repository.root) from error
        raise


def _verify_commit(repository: Repository, writes: Sequence[Write], start: str | None, own: str | None) -> list[str]:
    """Refuse a commit that spoils a patch, if it is ecgen's `own` to take back. Warn of any other change."""
    tip = repository.head()
    if tip is None:
        raise EcgenError("the commit cannot be read back", repository.root)
    is_own = own is not None and tip == repository.find(own)
    paths = {write.path for write in writes}
    edited = _altered_files(repository, tip, writes)
    added = [path for path in repository.changes(start, tip) if path not in paths]
    spoilt = dict.fromkeys(filter(is_patch, edited), _SPOILT)
    spoilt |= {path: _SPOILT for path in added if path.suffix in (".patch", ".diff")}
    intact = [write for write in writes if write.path not in edited]
    spoilt |= dict.fromkeys(_converted_patches(repository, intact), _CONVERTED)
    if spoilt and is_own:
        path, cause = next(iter(spoilt.items()))
        raise EcgenError(f"{cause}; {_NO_BRANCH}", path)
    if edited and is_own:
        repository.attempt("reset", "--quiet", paths=edited)  # git has left ecgen's version in the index
    outdated = [path for path, _, after in intact if content_of(path) != after]
    return [
        *(f"{path.name} {cause}" for path, cause in spoilt.items()),
        *(f"a hook or filter changed {path.name} in the commit" for path in edited if path not in spoilt),
        *(f"a hook added {repository.name(path)} to the commit" for path in added if path not in spoilt),
        *(f"a hook changed {path.name}, and that change is not committed" for path in outdated),
    ]


def _converted_patches(repository: Repository, writes: Sequence[Write]) -> list[Path]:
    """List the patches that a checkout would give other bytes."""
    patches = {path: after for path, _, after in writes if after and is_patch(path) and not path.is_symlink()}
    return [path for path, content in repository.on_checkout(list(patches)).items() if content != patches[path]]


def _altered_files(repository: Repository, commit: str, writes: Sequence[Write]) -> list[Path]:
    """List the files that the commit does not have as they were written. Line ends matter only in a patch."""
    committed = repository.contents(commit, [write.path for write in writes])
    paths = []
    for path, _, after in writes:
        content = committed.get(path)
        if content and after and not is_patch(path):
            content, after = content.replace(b"\r\n", b"\n"), after.replace(b"\r\n", b"\n")
        if content != after and not path.is_symlink():
            paths.append(path)
    return paths
