"""The one easyconfig, or the part of one, whose patch is edited."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ecgen.easyconfig.arch_blocks import ArchBlocks
from ecgen.errors import EcgenError
from ecgen.jobs.editing.placing import read_all
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


def revision_of(workspace: Workspace, paths: Sequence[Path], repo: Path | None, extension: str | None) -> Revision:
    if len(paths) > 1:
        raise EcgenError("holds several easyconfigs; name one", paths[0].parent)
    [(place, easyconfig)] = read_all(paths, workspace.locator, repo)
    blocks = ArchBlocks(easyconfig)
    revision = Revision(workspace, place, blocks.rest if extension is None else blocks.rest.part(extension))
    revision.base, revision.arch_blocks = easyconfig.text, blocks
    return revision
