"""The record of what a site's copy of an easyconfig was made from, which `sync` takes for its base.

A commit names the SHA-256 of that text, and the text lies in git's own folder, so it is in no pull request. A copy that
ecgen does not commit has the text in a hidden file beside it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ecgen.easyconfig.model import MAX_BYTES
from ecgen.easyconfig.search_paths import Locator, folders_of
from ecgen.files import read_bytes, sha256
from ecgen.publish.atomic import Write, content_of
from ecgen.publish.history import last_trailer
from ecgen.publish.repository import enclosing_checkout, git_folder
from ecgen.workspace.revision import Revision

_MADE_FROM = "Made-from: "


def find_upstream(copy: Path, software: str, locator: Locator) -> Path | None:
    """Return the first other file of that name on the robot path."""
    paths = (folder / copy.name for root in locator.robot_paths for folder in folders_of(root, software))
    return next((path.resolve() for path in paths if path.is_file() and path.resolve() != copy), None)


def committed_origin(copy: Path) -> str | None:
    """Return the SHA-256 that the last commit of ecgen's gives for the origin of the file."""
    return last_trailer(copy, f"{_MADE_FROM}{copy.name} ")


def recorded_origin(copy: Path, upstream: Path | None) -> bytes | None:
    if _record_beside(copy).is_file():
        return read_bytes(_record_beside(copy), MAX_BYTES)
    checksum, checkout = committed_origin(copy), enclosing_checkout(copy.parent)
    if not (checksum and checkout and re.fullmatch("[0-9a-f]{64}", checksum)):
        return None
    paths = (path for path in (_record_in_git(checkout, checksum), upstream) if path and path.is_file())
    return next((text for path in paths if sha256(text := read_bytes(path, MAX_BYTES)) == checksum), None)


def origin_trailers(revisions: Sequence[Revision]) -> str:
    """Return the end of a commit message, by which a later run knows what its copies were made from."""
    texts = {revision.destination.path.name: _origin_text(revision) for revision in revisions}
    lines = [f"{_MADE_FROM}{name} {sha256(text)}\n" for name, text in texts.items() if text]
    return "\n\n" + "".join(lines) if lines else ""


def origin_records(revisions: Sequence[Revision], checkout: Path | None) -> Iterator[Write]:
    """Yield the writes that keep the origins of copies of upstream's files. `checkout` is where a commit is made."""
    for revision in revisions:
        origin, copy, before = revision.destination
        locator, text = revision.workspace.locator, revision.synced_to
        if text is None and before is None and origin.name == copy.name:
            is_upstreams = locator.is_installed(origin) or origin == find_upstream(
                copy, revision.easyconfig.name, locator
            )
            text = _origin_text(revision) if is_upstreams else None
        if text is not None:
            is_in_git = checkout and not _record_beside(copy).exists()
            path = _record_in_git(checkout, sha256(text)) if checkout and is_in_git else _record_beside(copy)
            yield Write(path, content_of(path), text)


def _origin_text(revision: Revision) -> bytes | None:
    origin, copy, before = revision.destination
    if revision.synced_to is not None or origin == copy or origin.name != copy.name:
        return revision.synced_to
    if before is not None and revision.workspace.locator.is_installed(origin):
        return None  # the copy was built on, and may be of an earlier release
    return read_bytes(origin, MAX_BYTES)


def _record_beside(copy: Path) -> Path:
    return copy.with_name(f".{copy.name}.origin")


def _record_in_git(checkout: Path, checksum: str) -> Path:
    return git_folder(checkout) / "ecgen-origins" / checksum
