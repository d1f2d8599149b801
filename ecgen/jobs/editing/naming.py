"""The easyconfigs, or their extensions, that a maintainer names for `add` or `remove`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.jobs.editing.placing import read_all
from ecgen.jobs.options import Many, many
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


class NamedEasyconfigs(NamedTuple):
    """All that are reported on, and how each was come by."""

    revisions: list[Revision]
    in_folder: list[Revision]  # those that were named only by their folder
    without_extension: list[Revision]  # those of a folder that do not have the extension

    @property
    def editable(self) -> list[Revision]:
        return [revision for revision in self.revisions if revision not in self.without_extension]


def named_revisions(
    workspace: Workspace, arguments: Many, paths: Sequence[Path], repo: Path | None, extension: str | None
) -> NamedEasyconfigs:
    """`paths` are the files that the arguments stand for."""
    one_by_one = {workspace.locator.find(each, repo).resolve() for each in many(arguments) if not os.path.isdir(each)}
    named = NamedEasyconfigs([], [], [])
    for place, easyconfig in read_all(paths, workspace.locator, repo):
        is_in_folder = place.origin not in one_by_one
        if extension and is_in_folder and not _has_part(easyconfig, extension):
            revision = Revision(workspace, place, easyconfig)
            revision.warnings.append(f"left alone: it has no extension or component {extension}")
            named.without_extension.append(revision)
        else:
            revision = Revision(workspace, place, easyconfig if extension is None else easyconfig.part(extension))
            if is_in_folder:
                named.in_folder.append(revision)
        named.revisions.append(revision)
    if not named.editable:
        raise EcgenError(f"no easyconfig there has an extension or component {extension}", paths[0].parent)
    return named


def _has_part(easyconfig: Easyconfig, name: str) -> bool:
    names = (spelling for part in easyconfig.parts for spelling in (part.name, f"{part.name}/{part.version}"))
    return name in names or bool(easyconfig.unread_parts)


def mind_the_file_name(revision: Revision) -> None:
    """EasyBuild finds an easyconfig by a name that holds its version and suffix."""
    name = revision.easyconfig.file_name
    if name != revision.draft.original.file_name:
        revision.warnings.append(f"the file must now be called {name}; `ecgen bump` makes such a file from the old one")
