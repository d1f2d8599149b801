"""Decides which file is read for each argument, and where its result goes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ecgen.easyconfig.locate import Locator, usual_folder
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.workspace.revision import Place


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
        before = None
        if result == easyconfig.path:
            before = easyconfig.text
        elif os.path.lexists(result):
            before = read_bytes(result, MAX_BYTES)
        origin = easyconfig.path
        # The copy at the result's place may hold the work of an earlier run, or be newer than an installed one.
        if before not in (None, easyconfig.text) and (
            locator.is_installed(origin) or _grew_from(before or b"", easyconfig.text)
        ):
            easyconfig = Easyconfig.parse(result, before or b"")
        placed[result] = Place(origin, result, before), easyconfig
    return list(placed.values())


def _grew_from(text: bytes, older: bytes) -> bool:
    rest = iter(text)
    return all(byte in rest for byte in older)
