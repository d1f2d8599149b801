"""Reads a commit back, since hooks, filters and line-end settings can change files on their way into it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from git import Commit

from ecgen.errors import EcgenError
from ecgen.publish.journal import is_patch
from ecgen.publish.repository import Repository
from ecgen.publish.writing import Write, content_of

_WAY_ON = (
    "Exempt patches from your hooks and filters, and from line-end conversion with `*.patch -text` in .gitattributes"
)
_SPOILT = f"was changed on its way into the commit, so its checksum would not hold. {_WAY_ON}"
_CONVERTED = f"is committed right, but git will change it on a later checkout, which breaks its checksum. {_WAY_ON}"


def verify(repository: Repository, writes: Sequence[Write], start: str | None, own: str | None) -> list[str]:
    """Refuse a commit that spoils a patch, if it is ecgen's `own` to take back. Warn of any other change."""
    tip = repository.find("HEAD")
    if tip is None:
        raise EcgenError("the commit cannot be read back", repository.root)
    is_own = tip == repository.find(own)
    paths = {write.path for write in writes}
    edited = altered(repository, tip, writes)
    added = [path for path in repository.changes(repository.find(start), tip) if path not in paths]
    spoilt = [*filter(is_patch, edited), *(path for path in added if path.suffix in (".patch", ".diff"))]
    if spoilt and is_own:
        raise EcgenError(f"{_SPOILT}; or pass --no-branch to edit the files only", spoilt[0])
    if edited and is_own:
        repository.ask("reset", "--quiet", paths=edited)  # git has left ecgen's version in the index
    outdated = [path for path, _, after in writes if path not in edited and content_of(path) != after]
    return [
        *(f"{path.name} {_SPOILT}" for path in spoilt),
        *(f"a hook or filter changed {path.name} in the commit" for path in edited if path not in spoilt),
        *(f"a hook added {repository.name(path)} to the commit" for path in added if path not in spoilt),
        *(f"a hook changed {path.name}, and that change is not committed" for path in outdated),
        *(f"{path.name} {_CONVERTED}" for path in _converted(repository, writes) if path not in edited),
    ]


def _converted(repository: Repository, writes: Sequence[Write]) -> list[Path]:
    """The patches that a checkout would give other bytes."""
    patches = {path: after for path, _, after in writes if after and is_patch(path) and not path.is_symlink()}
    return [path for path, content in repository.on_checkout(list(patches)).items() if content != patches[path]]


def altered(repository: Repository, commit: Commit, writes: Sequence[Write]) -> list[Path]:
    """The files that the commit does not have as they were written. Line ends matter only in a patch."""
    paths = []
    for path, _, after in writes:
        content = repository.content(commit, path)
        if content and after and not is_patch(path):
            content, after = content.replace(b"\r\n", b"\n"), after.replace(b"\r\n", b"\n")
        if content != after and not path.is_symlink():
            paths.append(path)
    return paths
