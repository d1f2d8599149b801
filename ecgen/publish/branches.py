"""Which branch a commit goes on, and what that branch holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.publish.repository import Repository, Status

_TRUNKS = ("develop", "main", "master")
_NO_BASE = "-"  # the branch began with the first commit


class Branch(NamedTuple):
    """The branch to commit on."""

    name: str
    is_new: bool
    start: str | None  # the commit that its own work begins after; None if that work begins the history
    left: str | None = None  # the user's own branch that was checked out instead


def choose(repository: Repository, head: Status, name: str, is_named: bool, files: Sequence[Path]) -> Branch:
    """The branch `name`, unless the user named none and the one that is checked out is for this work.

    That is a branch which ecgen opened, or one that already changes an easyconfig among the files.
    """
    current, trunks = head.branch, _trunks(repository)
    if current is None or current in trunks.values() or current in _TRUNKS:
        if current == name:
            return Branch(name, False, head.commit)
        return _new_branch(repository, head, name, is_named)
    base = repository.ask("config", _base_key(current))
    start = _fork_point(repository, head, base, list(trunks))
    if current == name:
        return Branch(current, False, start)
    if not is_named and (base or current.startswith("ecgen/")):
        return Branch(current, False, start)
    if is_named or not head.commit:
        return _new_branch(repository, head, name, is_named)
    if any(path.suffix == ".eb" and path in files for path in repository.changes(start, head.commit)):
        return Branch(current, False, start)
    return _new_branch(repository, head, name, is_named)._replace(left=current)


def _new_branch(repository: Repository, head: Status, name: str, is_named: bool) -> Branch:
    if is_named:
        _check_name(repository, name)
    return Branch(name if is_named else _free_name(repository, name), True, head.commit)


def _base_key(branch: str) -> str:
    """The setting that says what ecgen opened a branch from."""
    return f"branch.{branch}.ecgenBase"


def _trunks(repository: Repository) -> dict[str, str]:
    """The refs that branches start from, here and in any remote, each with the name of its branch."""
    patterns = [f"refs/{place}/{name}" for place in ("heads", "remotes/*") for name in (*_TRUNKS, "HEAD")]
    lines = repository.run("for-each-ref", "--format=%(refname) %(symref)", *patterns).splitlines()
    refs = (line.split()[-1] for line in lines)  # for a remote's HEAD, that is its default branch
    return {ref: ref.split("/", 3)[-1] for ref in refs}


def _fork_point(repository: Repository, head: Status, base: str, trunks: Sequence[str]) -> str | None:
    """Where the branch that is checked out leaves the others. What was merged into it from a trunk is not its own."""
    if not head.commit:
        return None
    others = [base, *trunks] if base not in ("", _NO_BASE) and repository.find(base) else trunks
    start = repository.ask("merge-base", "HEAD", *others) if others else ""
    return start or (None if base == _NO_BASE else head.commit)


def _check_name(repository: Repository, name: str) -> None:
    ref = f"refs/heads/{name}"
    if name.startswith("-") or name in ("HEAD", "@") or repository.ask("check-ref-format", "--normalize", ref) != ref:
        raise EcgenError(f"{name!r} is not a valid name for a branch", repository.root)
    if repository.find(ref):
        raise EcgenError(f"the branch {name} exists already; check it out, or name another", repository.root)


def _free_name(repository: Repository, name: str) -> str:
    if repository.find(f"refs/heads/{name.partition('/')[0]}"):  # git cannot have both `a` and `a/b`
        name = name.replace("/", "-")
    free, numbers = name, count(2)
    while repository.find(f"refs/heads/{free}"):
        free = f"{name}-{next(numbers)}"
    return free


@contextmanager
def checked_out(repository: Repository, branch: Branch, head: Status) -> Iterator[None]:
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
        _close(repository, branch.name, head)
        raise


def _close(repository: Repository, name: str, head: Status) -> None:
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
