"""The arguments that all jobs share."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Union

from ecgen import fixes
from ecgen.easyconfig.search_paths import Locator
from ecgen.errors import EcgenError
from ecgen.kb.knowledge import Knowledge
from ecgen.redaction import redact
from ecgen.software import KNOWN
from ecgen.text import one_line
from ecgen.workspace import Workspace

PathLike = Union[str, os.PathLike[str]]
Many = Union[PathLike, Iterable[PathLike]]  # for what the command line lets be repeated
_MAX_REASON = 5000  # characters


def many(value: Many) -> list[str]:
    if isinstance(value, (str, os.PathLike)):
        return [os.fspath(value)]
    return [os.fspath(item) for item in value]


def path_of(value: PathLike | None) -> Path | None:
    return None if value is None else Path(value)


def reason_of(text: str | None) -> str:
    return one_line(redact(text or ""))[:_MAX_REASON]


def open_workspace(
    knowledge: Many,
    no_builtin_knowledge: bool,
    robot_paths: Many | None,
    source: PathLike | None = None,
    learns: bool = False,
) -> Workspace:
    sites = [Path(site) for site in many(knowledge)]
    for site in sites:
        is_new = learns and site == sites[0] and not site.exists()
        if not site.is_dir() and not is_new:
            raise EcgenError("is not a folder of knowledge", site)
    locator = Locator(None if robot_paths is None else ":".join(many(robot_paths)))
    return Workspace(Knowledge(tuple(fixes.KINDS), sites, not no_builtin_knowledge), locator, path_of(source))


def find_easyconfigs(workspace: Workspace, arguments: Many, repo: Path | None = None) -> list[Path]:
    paths = workspace.locator.easyconfigs(many(arguments), KNOWN.name, repo)
    if not paths:
        raise EcgenError("name at least one easyconfig")
    return paths
