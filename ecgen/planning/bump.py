"""`ecgen bump`: a new easyconfig for another PyTorch, toolchain or CUDA version.

It goes in stages, each edited and proven before the next reads it, because much in a file follows from its version.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.edits import Replace
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.plan import Change, PatchVerdict, Place, Plan
from ecgen.planning.bump_dependencies import Dependencies
from ecgen.planning.bump_fixes import drop_cuda_fixes, drop_ended_fixes, follow_suites
from ecgen.planning.bump_patches import carry_patches
from ecgen.planning.bump_sources import leftovers, renew_sources
from ecgen.planning.context import Context
from ecgen.planning.known_fixes import offer_known_fixes
from ecgen.planning.placing import result_folder
from ecgen.planning.planner import Planner
from ecgen.planning.selection import Selection
from ecgen.software import software_of
from ecgen.target import NO_CUDA, Toolchain


class Bump(NamedTuple):
    version: str | None = None
    toolchain: Toolchain | None = None
    cuda: str | None = None
    old_source: Path | None = None


def plan_bump(context: Context, path: Path, bump: Bump, repo: Path | None, selection: Selection) -> Plan:
    old = Easyconfig.read(path.resolve())
    if not software_of(old).has_knowledge:
        raise EcgenError("does not build PyTorch from source, and bump carries no other easyconfig", path)
    if bump[:3] == (None, None, None):
        raise EcgenError("say where to: --version, --toolchain or --cuda", path)
    version, toolchain = bump.version or old.version, bump.toolchain or old.toolchain
    if toolchain.cuda != NO_CUDA and bump.cuda:
        raise EcgenError(
            f"{toolchain} brings its own CUDA; with --cuda, name a toolchain such as foss/{toolchain.version}", path
        )

    new = _with_header(old, version, toolchain)
    dependencies = Dependencies(context, old, new, bump.cuda)
    new = rewrite(new, dependencies.plan())
    if new.file_name == old.file_name:
        raise EcgenError("is that version, toolchain and CUDA already", path)
    if "%(" in new.file_name or "/" in new.file_name:
        raise old.refusal(
            f"the new file would be named {new.file_name}; write versionsuffix out first", "versionsuffix"
        )
    destination = result_folder(old, context.locator, repo) / new.file_name
    if os.path.lexists(destination):
        raise EcgenError("exists already, and is never overwritten; `ecgen update` brings it up to date", destination)

    planner = Planner(
        context, Place(old.path, destination, None), Easyconfig.parse(destination, new.text), selection, is_new=True
    )
    if version != old.version:
        planner.record(Change.of("version", version, f"Was {old.version}"))
    if toolchain != old.toolchain:
        planner.record(Change.of("toolchain", str(toolchain), f"Was {old.toolchain}"))
    planner.changes += dependencies.changes
    planner.warnings += dependencies.warnings
    verdicts = _carry_fixes(planner, old, bump)
    offer_known_fixes(planner)
    selection.check()
    return planner.plan()._replace(verdicts=tuple(verdicts))


def _with_header(old: Easyconfig, version: str, toolchain: Toolchain) -> Easyconfig:
    """The new version and toolchain, with the patches still under their old names."""
    if version == old.version and toolchain == old.toolchain:
        return old
    draft = Draft(old)
    draft.set("version", version)
    draft.apply(
        *(
            Replace(("toolchain", key), new)
            for key, was, new in zip(Toolchain._fields, old.toolchain, toolchain)
            if was != new
        )
    )
    new = rewrite(old, draft.edits)
    draft = Draft(new)
    for position, (was, now) in enumerate(zip(old.patches, new.patches)):
        if was.name != now.name:
            draft.spell_out_patch(position, was.name)
    return rewrite(new, draft.edits) if draft.edits else new


def _carry_fixes(planner: Planner, old: Easyconfig, bump: Bump) -> list[PatchVerdict]:
    renew_sources(planner, old)
    if old.target.has_cuda and not planner.easyconfig.target.has_cuda:
        drop_cuda_fixes(planner)
    if planner.easyconfig.version == old.version:
        verdicts = [PatchVerdict(patch.name, "kept") for patch in planner.easyconfig.patches]
    else:
        ended = drop_ended_fixes(planner, old)
        verdicts, tree, old_tree = carry_patches(planner, old, bump.old_source, ended)
        follow_suites(planner, tree, old_tree)
    planner.warnings += leftovers(planner.easyconfig, old)
    return verdicts
