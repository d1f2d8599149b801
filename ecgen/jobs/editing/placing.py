"""Decides which file is read for each argument, and where its result goes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ecgen.easyconfig.folders import usual_folder
from ecgen.easyconfig.locate import Locator
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.publish.history import is_committed, is_hidden, last_trailer
from ecgen.workspace.revision import Place

_MADE_FROM = "Made-from: "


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


def read_all(paths: Sequence[Path], locator: Locator, repo: Path | None) -> list[tuple[Place, Easyconfig]]:
    placed: dict[Path, tuple[Place, Easyconfig]] = {}
    for path in paths:
        easyconfig = Easyconfig.read(path.resolve())  # a link stays a link, and the file behind it is edited
        result = (result_folder(easyconfig, locator, repo) / easyconfig.path.name).resolve()
        if result in placed:
            raise EcgenError(f"and {placed[result][0].origin} would both be written to {result}", path)
        if repo and is_hidden(result):
            raise EcgenError("is committed, but left out of this sparse checkout; `git sparse-checkout add` it", result)
        before = None
        if result == easyconfig.path:
            before = easyconfig.text
        elif os.path.lexists(result):
            before = read_bytes(result, MAX_BYTES)
        place = Place(easyconfig.path, result, before)
        if before is not None and before != easyconfig.text and _builds_on(result, before, easyconfig, locator):
            easyconfig = Easyconfig.parse(result, before)
        placed[result] = place, easyconfig
    return list(placed.values())


def _builds_on(copy: Path, text: bytes, origin: Easyconfig, locator: Locator) -> bool:
    """Whether the copy at the result's place is a later state of the easyconfig, and not one to replace."""
    if locator.is_installed(origin.path):
        return True
    made_from = last_trailer(copy, f"{_MADE_FROM}{copy.name} ")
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


def origin_trailers(places: Iterable[Place]) -> str:
    """The end of a commit message, by which a later run knows what its copies were made from."""
    lines = [
        f"{_MADE_FROM}{path.name} {sha256(read_bytes(origin, MAX_BYTES))}\n"
        for origin, path, _ in places
        if origin != path and origin.name == path.name
    ]
    return "\n\n" + "".join(lines) if lines else ""
