"""Reads a commit back, since hooks, filters and line-end settings can change files on their way into it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.publish.journal import is_patch
from ecgen.publish.repository import Repository
from ecgen.publish.writing import Write, content_of

_WAY_ON = (
    "Exempt patches from your hooks and filters, and from line-end conversion with `*.patch -text` in .gitattributes"
)
_SPOILT = f"was changed on its way into the commit, so its checksum would not hold. {_WAY_ON}"
_CONVERTED = f"would be changed by git on a later checkout, so its checksum would not hold. {_WAY_ON}"


def verify(repository: Repository, writes: Sequence[Write], start: str | None, own: str | None) -> list[str]:
    """Refuse a commit that spoils a patch, if it is ecgen's `own` to take back. Warn of any other change."""
    tip = repository.head()
    if tip is None:
        raise EcgenError("the commit cannot be read back", repository.root)
    is_own = own is not None and tip == repository.find(own)
    paths = {write.path for write in writes}
    edited = altered(repository, tip, writes)
    added = [path for path in repository.changes(start, tip) if path not in paths]
    spoilt = dict.fromkeys(filter(is_patch, edited), _SPOILT)
    spoilt |= {path: _SPOILT for path in added if path.suffix in (".patch", ".diff")}
    spoilt |= dict.fromkeys(_converted(repository, [write for write in writes if write.path not in edited]), _CONVERTED)
    if spoilt and is_own:
        path, cause = next(iter(spoilt.items()))
        raise EcgenError(f"{cause}; or pass --no-branch to edit the files only", path)
    if edited and is_own:
        repository.attempt("reset", "--quiet", paths=edited)  # git has left ecgen's version in the index
    outdated = [path for path, _, after in writes if path not in edited and content_of(path) != after]
    return [
        *(f"{path.name} {cause}" for path, cause in spoilt.items()),
        *(f"a hook or filter changed {path.name} in the commit" for path in edited if path not in spoilt),
        *(f"a hook added {repository.name(path)} to the commit" for path in added if path not in spoilt),
        *(f"a hook changed {path.name}, and that change is not committed" for path in outdated),
    ]


def _converted(repository: Repository, writes: Sequence[Write]) -> list[Path]:
    """The patches that a checkout would give other bytes."""
    patches = {path: after for path, _, after in writes if after and is_patch(path) and not path.is_symlink()}
    return [path for path, content in repository.on_checkout(list(patches)).items() if content != patches[path]]


def altered(repository: Repository, commit: str, writes: Sequence[Write]) -> list[Path]:
    """The files that the commit does not have as they were written. Line ends matter only in a patch."""
    committed = repository.contents(commit, [write.path for write in writes])
    paths = []
    for path, _, after in writes:
        content = committed.get(path)
        if content and after and not is_patch(path):
            content, after = content.replace(b"\r\n", b"\n"), after.replace(b"\r\n", b"\n")
        if content != after and not path.is_symlink():
            paths.append(path)
    return paths
