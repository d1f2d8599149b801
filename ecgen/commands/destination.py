"""Decides which file is read for each argument and where its result goes, and records what a copy was made from.

That text is the base of a later `sync`. A commit names its SHA-256, and it lies in git's own folder, so it is in no
pull request. A copy that ecgen does not commit has it in a hidden file beside it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.commands.options import Many, many
from ecgen.easyconfig.entries import SHA256
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.easyconfig.search_paths import Locator, folders_of, release_around, usual_folder
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.publish.atomic import Write, content_of
from ecgen.publish.history import is_committed, is_hidden, last_trailer
from ecgen.publish.repository import enclosing_checkout, git_folder
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Destination, Revision

_MADE_FROM = "Made-from: "
_RELEASE_LINE = re.compile(rb"\A# ecgen: origin, beside EasyBuild-(\S*)\.eb\n")


def result_folder(easyconfig: Easyconfig, locator: Locator, repo: Path | None) -> Path:
    if repo:
        folder = usual_folder(repo.resolve(), easyconfig.name).resolve()
        if "/" in easyconfig.name or not folder.is_relative_to(repo.resolve()):
            raise easyconfig.refusal(f"the name {easyconfig.name!r} leads out of {repo}", "name")
    else:
        folder = Path.cwd() if locator.is_installed(easyconfig.path) else easyconfig.path.parent
    if locator.is_installed(folder / easyconfig.path.name):
        cause = "belongs to an installed EasyBuild, which is never edited; run this in another folder, or pass --repo"
        raise EcgenError(cause, easyconfig.path)
    return folder


def read_easyconfigs(
    paths: Sequence[Path], locator: Locator, repo: Path | None
) -> list[tuple[Destination, Easyconfig]]:
    by_result: dict[Path, tuple[Destination, Easyconfig]] = {}
    for path in paths:
        easyconfig = Easyconfig.read(path.resolve())  # a link stays a link, and the file behind it is edited
        result = (result_folder(easyconfig, locator, repo) / easyconfig.path.name).resolve()
        if result in by_result:
            raise EcgenError(f"and {by_result[result][0].origin} would both be written to {result}", path)
        if repo and is_hidden(result):
            raise EcgenError("is committed, but left out of this sparse checkout; `git sparse-checkout add` it", result)
        before = None
        if result == easyconfig.path:
            before = easyconfig.text
        elif os.path.lexists(result):
            before = read_bytes(result, MAX_BYTES)
        destination = Destination(easyconfig.path, result, before)
        if before is not None and before != easyconfig.text and _builds_on(result, before, easyconfig, locator):
            easyconfig = Easyconfig.parse(result, before)
        by_result[result] = destination, easyconfig
    return list(by_result.values())


def _builds_on(copy: Path, text: bytes, origin: Easyconfig, locator: Locator) -> bool:
    """Whether the copy at the result's place is a later state of the easyconfig, and not one to replace."""
    if locator.is_installed(origin.path):
        return True
    made_from = committed_origin(copy)
    if made_from == sha256(origin.text):
        return True
    if made_from and not _contains(origin.text, text):
        raise EcgenError(
            f"was made from an earlier state of {origin.path}, and has edits that this lacks. To keep them, name this"
            " file instead; to drop them, delete it and commit that",
            copy,
        )
    if not _contains(text, origin.text):
        return False
    if not is_committed(copy):  # as a run with --no-branch leaves it
        return copy.stat().st_mtime >= origin.path.stat().st_mtime
    raise EcgenError(
        f"has all of {origin.path} and more, which either was added here or deleted there. To keep it, name this file"
        " instead; to drop it, delete it here too and commit that",
        copy,
    )


def _contains(text: bytes, part: bytes) -> bool:
    """Whether deletions alone turn the text into the part."""
    rest = iter(text)
    return all(byte in rest for byte in part)


def named_revisions(
    workspace: Workspace, arguments: Many, paths: Sequence[Path], repo: Path | None, extension: str | None
) -> tuple[list[Revision], list[Revision]]:
    """Begin a revision of each of `paths`, the files that the arguments stand for. Return all, and those to edit."""
    files = (argument for argument in many(arguments) if not os.path.isdir(argument))
    one_by_one = {workspace.locator.find(file, repo).resolve() for file in files}
    revisions, editable = [], []
    for destination, easyconfig in read_easyconfigs(paths, workspace.locator, repo):
        is_in_folder = destination.origin not in one_by_one
        if extension and is_in_folder and not _has_part(easyconfig, extension):
            revision = Revision(workspace, destination, easyconfig)
            revision.warnings.append(f"left alone: it has no extension or component {extension}")
        else:
            revision = Revision(workspace, destination, easyconfig if extension is None else easyconfig.part(extension))
            revision.is_in_folder = is_in_folder
            editable.append(revision)
        revisions.append(revision)
    if not editable:
        raise EcgenError(f"no easyconfig there has an extension or component {extension}", paths[0].parent)
    return revisions, editable


def _has_part(easyconfig: Easyconfig, name: str) -> bool:
    names = (spelling for part in easyconfig.parts for spelling in (part.name, f"{part.name}/{part.version}"))
    return name in names or bool(easyconfig.unread_parts)


def warn_of_new_file_name(revision: Revision) -> None:
    """Warn if the edits change the name by which EasyBuild finds the easyconfig."""
    name = revision.easyconfig.file_name
    if name != revision.draft.original.file_name:
        revision.warnings.append(f"the file must now be called {name}; `ecgen bump` makes such a file from the old one")


def find_upstream(copy: Path, software: str, locator: Locator) -> Path | None:
    """Return the first other file of that name on the robot path."""
    paths = (folder / copy.name for root in locator.robot_paths for folder in folders_of(root, software))
    return next((path.resolve() for path in paths if path.is_file() and path.resolve() != copy), None)


def committed_origin(copy: Path) -> str | None:
    """Return the SHA-256 that the last commit of ecgen's gives for the origin of the file."""
    return last_trailer(copy, f"{_MADE_FROM}{copy.name} ")


class Origin(NamedTuple):
    """The text of upstream's that a copy builds on."""

    text: bytes
    release: str  # by `release_around`, of the tree that the copy last took from


def recorded_origin(copy: Path, upstream: Path | None) -> Origin | None:
    if _record_beside(copy).is_file():
        return _read_record(_record_beside(copy))
    checksum, checkout = committed_origin(copy), enclosing_checkout(copy.parent)
    if not (checksum and checkout and SHA256.fullmatch(checksum)):
        return None
    records = (_read_record(path) for path in (_record_in_git(checkout, checksum), upstream) if path and path.is_file())
    return next((record for record in records if sha256(record.text) == checksum), None)


def origin_trailers(revisions: Sequence[Revision]) -> str:
    """Return the end of a commit message, by which a later run knows what its copies were made from."""
    texts = {revision.destination.path.name: revision.synced_to or _copied_text(revision) for revision in revisions}
    lines = [f"{_MADE_FROM}{name} {sha256(text)}\n" for name, text in texts.items() if text]
    return "\n\n" + "".join(lines) if lines else ""


def origin_records(revisions: Sequence[Revision], checkout: Path | None) -> Iterator[Write]:
    """Yield the writes that keep the origins of copies of upstream's files. `checkout` is where a commit is made."""
    for revision in revisions:
        origin, copy, before = revision.destination
        text = revision.synced_to or (_copied_text(revision) if before is None else None)
        if text is None:
            continue
        locator, software = revision.workspace.locator, revision.easyconfig.whole_file.name
        upstream = origin if locator.is_installed(origin) else find_upstream(copy, software, locator)
        if upstream is None or (origin != upstream and not revision.synced_to):
            continue
        path = _record_beside(copy)
        if checkout and not path.exists():
            path = _record_in_git(checkout, sha256(text))
        release = release_around(upstream, software)
        heading = f"# ecgen: origin, beside EasyBuild-{release}.eb\n" if release else ""
        yield Write(path, content_of(path), heading.encode() + text)


def _copied_text(revision: Revision) -> bytes | None:
    """Return the text of the file that this run makes a copy of, if it does."""
    origin, copy, before = revision.destination
    if origin == copy or origin.name != copy.name:
        return None
    if before is not None and revision.workspace.locator.is_installed(origin):
        return None  # the copy was built on, and may be of an earlier release
    return read_bytes(origin, MAX_BYTES)


def _read_record(path: Path) -> Origin:
    content = read_bytes(path, MAX_BYTES)
    heading = _RELEASE_LINE.match(content)
    return Origin(content[heading.end() :], heading[1].decode(errors="replace")) if heading else Origin(content, "")


def _record_beside(copy: Path) -> Path:
    return copy.with_name(f".{copy.name}.origin")


def _record_in_git(checkout: Path, checksum: str) -> Path:
    return git_folder(checkout) / "ecgen-origins" / checksum
