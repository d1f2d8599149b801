"""`ecgen bump`: a new easyconfig for another version, toolchain or CUDA.

It goes in stages, each edited and proven before the next reads it, because much in a file follows from its version.
"""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import asdict

from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.edits import Replace
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.bump.dependencies import Dependencies
from ecgen.jobs.bump.fixes import drop_cuda_fixes, drop_ended_fixes, follow_suites
from ecgen.jobs.bump.patches import carry_patches
from ecgen.jobs.bump.sources import leftovers, renew_sources
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.editing.placing import result_folder
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of
from ecgen.results import BumpResult, CarriedPatch, Change, PatchVerdict
from ecgen.software import KNOWN, software_of
from ecgen.target import NO_CUDA, Toolchain, parse_cuda, parse_version
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Carried, Place, Revision


@plain_errors()
def bump(
    easyconfig: PathLike,
    *,
    version: str | None = None,
    toolchain: str | None = None,
    cuda: str | None = None,
    old_source: PathLike | None = None,
    accept: Many = (),
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> BumpResult:
    """Carry an easyconfig and its patches to a new version, toolchain or CUDA."""
    policy = Policy(accept=many(accept))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    with locked_easyconfigs(workspace, easyconfig, delivery) as paths:
        if len(paths) > 1:
            raise EcgenError("holds several easyconfigs; name the one to start from", str(easyconfig))
        old = Easyconfig.read(paths[0].resolve())
        if not software_of(old).has_knowledge:
            raise EcgenError(f"does not build {KNOWN.name} from source, and bump carries no other easyconfig", paths[0])
        if (version, toolchain, cuda) == (None, None, None):
            raise EcgenError("say where to: --version, --toolchain or --cuda", paths[0])

        new = _with_header(old, version, toolchain)
        revision = _with_dependencies(workspace, old, new, cuda, delivery.repo)
        renew_sources(revision, old)
        _carry_fixes(revision, old, path_of(old_source))
        revision.warnings += leftovers(revision.easyconfig, old)
        policy.follow(known_fixes(revision, ()), revision)
        policy.check_ids()
        return BumpResult(**asdict(deliver([revision], delivery)))


def _with_header(old: Easyconfig, version: str | None, toolchain: str | None) -> Easyconfig:
    """The new version and toolchain, with the patches still under their old names."""
    draft = Draft(old)
    if version is not None:
        draft.set("version", parse_version(version))
    if toolchain is not None:
        for key, was, now in zip(Toolchain._fields, old.toolchain, Toolchain.parse(toolchain)):
            if was != now:
                draft.apply(Replace(("toolchain", key), now))
    new = rewrite(old, draft.edits) if draft.edits else old
    draft = Draft(new)
    for position, (listed, renamed) in enumerate(zip(old.patches, new.patches)):
        if listed.name != renamed.name:
            draft.spell_out_patch(position, listed.name)
    return rewrite(new, draft.edits) if draft.edits else new


def _with_dependencies(
    workspace: Workspace, old: Easyconfig, new: Easyconfig, cuda: str | None, repo: Path | None
) -> Revision:
    """They settle the name of the new file, and so its revision can begin."""
    if new.toolchain.cuda != NO_CUDA and cuda:
        advice = f"with --cuda, name a toolchain such as foss/{new.toolchain.version}"
        raise EcgenError(f"{new.toolchain} brings its own CUDA; {advice}", old.path)
    dependencies = Dependencies(workspace, old, new, None if cuda is None else parse_cuda(cuda))
    new = rewrite(new, dependencies.plan())
    if new.file_name == old.file_name:
        raise EcgenError("is that version, toolchain and CUDA already", old.path)
    if "%(" in new.file_name or "/" in new.file_name:
        cause = f"the new file would be named {new.file_name}; write versionsuffix out first"
        raise old.refusal(cause, "versionsuffix")
    path = result_folder(old, workspace.locator, repo) / new.file_name
    if os.path.lexists(path):
        raise EcgenError("exists already, and is never overwritten; `ecgen update` brings it up to date", path)

    revision = Revision(workspace, Place(old.path, path, None), Easyconfig.parse(path, new.text))
    if new.version != old.version:
        revision.changes.append(Change.of("version", new.version, f"Was {old.version}"))
    if new.toolchain != old.toolchain:
        revision.changes.append(Change.of("toolchain", str(new.toolchain), f"Was {old.toolchain}"))
    revision.changes += dependencies.changes
    revision.warnings += dependencies.warnings
    return revision


def _carry_fixes(revision: Revision, old: Easyconfig, old_source: Path | None) -> None:
    if old.target.has_cuda and not revision.easyconfig.target.has_cuda:
        drop_cuda_fixes(revision)
    if revision.easyconfig.version == old.version:
        revision.carried = Carried([CarriedPatch(name, PatchVerdict.KEPT) for name in revision.patch_names])
        return
    ended = drop_ended_fixes(revision, old)
    revision.carried, old_patched = carry_patches(revision, old, old_source, ended)
    follow_suites(revision, revision.carried.source, old_patched)
