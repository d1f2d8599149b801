"""Which branch a commit goes on, and what that branch holds."""

from __future__ import annotations

from collections.abc import Iterator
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
    base: str | None  # what ecgen opened it from; None if ecgen did not, or in another clone
    left: str | None = None  # the user's own branch that was checked out instead


def choose(repository: Repository, head: Status, name: str, is_named: bool) -> Branch:
    """The branch `name`, unless the user named none and one that ecgen opened is checked out."""
    current = head.branch
    is_topic = current is not None and current not in _TRUNKS
    base = None
    if is_topic:
        base = repository.ask("config", _base_key(current)) or None
    if current and (current == name or (not is_named and (base or current.startswith("ecgen/")))):
        return Branch(current, False, base)
    start = (current or head.commit) if head.commit else _NO_BASE
    if is_named:
        _check_name(repository, name)
        return Branch(name, True, start)
    is_users = is_topic and head.commit and not _is_default(repository, current)
    return Branch(_free_name(repository, name), True, start, current if is_users else None)


def _base_key(branch: str | None) -> str:
    return f"branch.{branch}.ecgenBase"


def _is_default(repository: Repository, branch: str | None) -> bool:
    return repository.ask("symbolic-ref", "refs/remotes/origin/HEAD") == f"refs/remotes/origin/{branch}"


def _check_name(repository: Repository, name: str) -> None:
    if repository.ask("check-ref-format", "--branch", name) != name or name == "@":
        raise EcgenError(f"{name!r} is not a valid name for a branch", repository.root)
    if repository.find(f"refs/heads/{name}"):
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
    repository.run("config", _base_key(branch.name), str(branch.base))
    try:
        repository.run("checkout", "--quiet", "--no-track", "-b", branch.name)
        yield
    except BaseException:
        _close(repository, branch.name, head)
        raise


def _close(repository: Repository, name: str, head: Status) -> None:
    """Go back to where HEAD was, unless somebody has committed on the branch."""
    ref = f"refs/heads/{name}"
    if repository.ask("rev-parse", "--quiet", "--verify", ref) not in ("", head.commit):
        return
    if repository.ask("symbolic-ref", "HEAD") == ref:
        if head.branch:
            repository.run("symbolic-ref", "HEAD", f"refs/heads/{head.branch}")
        else:
            repository.run("update-ref", "--no-deref", "HEAD", str(head.commit))
        if head.commit:
            repository.ask("update-ref", "-d", ref, head.commit)
    repository.ask("config", "--unset", _base_key(name))


def contents(repository: Repository, branch: Branch, head: Status) -> tuple[dict[Path, bool], list[str]]:
    """The files that the whole branch changes, with whether each is new, and its subjects, oldest first."""
    start, tip = repository.find(_fork_point(repository, branch, head)), repository.find("HEAD")
    assert tip
    files = {path: letter == "A" for path, letter in repository.changes(start, tip).items() if letter != "D"}
    if start in tip.parents and len(tip.parents) == 1:
        return files, [str(tip.summary)]
    commits = repository.repo.iter_commits(f"{start}..{tip}" if start else tip, reverse=True)
    return files, [str(commit.summary) for commit in commits]


def _fork_point(repository: Repository, branch: Branch, head: Status) -> str | None:
    if branch.is_new or branch.name in _TRUNKS:
        return head.commit
    if branch.base == _NO_BASE:
        return None
    if branch.base and (start := repository.ask("merge-base", branch.base, "HEAD")):
        return start
    names = (f"{remote}{trunk}" for trunk in _TRUNKS for remote in ("", "origin/", "upstream/"))
    return repository.ask("merge-base", "HEAD", *filter(repository.find, names)) or head.commit
