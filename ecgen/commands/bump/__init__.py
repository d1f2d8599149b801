"""`ecgen bump`: a new easyconfig for another version, toolchain or CUDA.

It goes in stages, each edited and proven before the next reads it, because much in a file follows from its version.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from ecgen.commands.bump.dependencies import Dependencies, peer_proposals
from ecgen.commands.bump.downloads import sections_of, with_downloads
from ecgen.commands.bump.identity import refuse_other_source
from ecgen.commands.bump.patches import (
    PatchCarrier,
    drop_cuda_fixes,
    drop_ended_fixes,
    follow_suites,
    questioned_patches,
)
from ecgen.commands.bump.prerequisites import carry_arch_blocks, list_prerequisites
from ecgen.commands.bump.requirements import RequirementResolver
from ecgen.commands.bump.revision import BumpRevision
from ecgen.commands.bump.sources import Release, cuda_leftovers, leftovers, new_releases, renew_sources, tell_of_missing
from ecgen.commands.bump.version import with_header, with_old_patch_names
from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import read_all, result_folder
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.model import Dependency, Easyconfig, same_part
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.words import parse_replacements
from ecgen.errors import EcgenError, plain_errors
from ecgen.patches.apply import PatchedSource
from ecgen.results import BumpResult, CarriedPatch, Change, PatchVerdict
from ecgen.target import NO_CUDA, parse_cuda
from ecgen.text import listing
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Destination
from ecgen.workspace.series import apply_series
from ecgen.workspace.sources import owner_of


class _Tree(NamedTuple):
    """The patched source that the easyconfig, or a part of it, will be built from."""

    section: Easyconfig
    source: PatchedSource
    old_source: PatchedSource | None


@plain_errors()
def bump(
    easyconfig: PathLike,
    *,
    version: str | None = None,
    toolchain: str | None = None,
    cuda: str | None = None,
    extension: str | None = None,
    old_source: PathLike | None = None,
    replace: Many = (),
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
    replacements = parse_replacements(many(replace))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    with locked_easyconfigs(workspace, easyconfig, delivery) as paths:
        if len(paths) > 1:
            raise EcgenError("holds several easyconfigs; name the one to start from", str(easyconfig))
        if extension is not None and version is None:
            raise EcgenError("--extension needs --version", paths[0])
        if (version, toolchain, cuda) == (None, None, None):
            raise EcgenError("say where to: --version, --toolchain or --cuda", paths[0])
        place, whole = None, Easyconfig.read(paths[0].resolve())
        if extension is not None and (toolchain, cuda) == (None, None):
            [(place, whole)] = read_all(paths, workspace.locator, delivery.repo)
        blocks = ArchBlocks(whole)
        old = blocks.rest
        subject = old if extension is None else old.part(extension)

        new = with_header(subject, version, toolchain)
        revision = _with_dependencies(workspace, subject, new, cuda, replacements, place, delivery.repo)
        revision.initial_text, revision.arch_blocks = whole.text, blocks
        trees = _carry(revision, old, new_releases(revision, subject, path_of(old_source)))
        if revision.software.has_knowledge and place is None:
            policy.follow(known_fixes(revision, ()), revision)
        wanted = _follow_demands(revision, old, trees or _unchanged_source(revision), policy)
        list_prerequisites(revision, old, [*wanted, *carry_arch_blocks(revision, blocks)])
        policy.check_ids()
        return BumpResult(**asdict(deliver([revision], delivery)))


def _with_dependencies(
    workspace: Workspace,
    subject: Easyconfig,
    new: Easyconfig,
    cuda: str | None,
    replacements: Mapping[str, str],
    place: Destination | None,
    repo: Path | None,
) -> BumpRevision:
    """They settle the name of the new file, and so its revision can begin. `place` is that of an edit in place."""
    old = subject.whole_file
    if new.toolchain.cuda != NO_CUDA and cuda:
        advice = f"with --cuda, name a toolchain such as foss/{new.toolchain.version}"
        raise EcgenError(f"{new.toolchain} brings its own CUDA; {advice}", old.path)
    dependencies = Dependencies(workspace, old, new, None if cuda is None else parse_cuda(cuda))
    new = with_old_patch_names(old, with_downloads(old, rewrite(new, dependencies.plan()), replacements))
    if new.text == old.text and subject is not old:
        raise EcgenError(f"has {subject.name} {subject.version} already", old.path)
    if place is None or new.file_name != old.file_name:
        place = _new_place(workspace, old, new, repo)

    revision = BumpRevision(workspace, place, Easyconfig.parse(place.path, new.text))
    if new.version != old.version:
        revision.changes.append(Change.of("version", new.version, f"Was {old.version}"))
    for before, after in zip(old.parts, new.parts):
        if before.values["version"] != after.values["version"]:
            revision.changes.append(Change.of("extension", f"{after.name}/{after.version}", f"Was {before.version}"))
    if new.toolchain != old.toolchain:
        revision.changes.append(Change.of("toolchain", str(new.toolchain), f"Was {old.toolchain}"))
    revision.changes += dependencies.changes
    revision.changes += (Change.of("source", now, f"Was {was}") for was, now in replacements.items() if was != now)
    revision.warnings += dependencies.warnings
    return revision


def _new_place(workspace: Workspace, old: Easyconfig, new: Easyconfig, repo: Path | None) -> Destination:
    if new.file_name == old.file_name:
        raise EcgenError("is that version, toolchain and CUDA already", old.path)
    if "%(" in new.file_name or "/" in new.file_name:
        cause = f"the new file would be named {new.file_name}; write versionsuffix out first"
        raise old.refusal(cause, "versionsuffix")
    path = result_folder(old, workspace.locator, repo) / new.file_name
    if os.path.lexists(path):
        raise EcgenError("exists already, and is never overwritten; `ecgen update` brings it up to date", path)
    return Destination(old.path, path, None)


def _carry(revision: BumpRevision, old: Easyconfig, releases: list[Release]) -> list[_Tree]:
    """The sources, patches and other fixes of all that has a new release."""
    if revision.software.has_knowledge and old.target.has_cuda and not revision.easyconfig.target.has_cuda:
        drop_cuda_fixes(revision)
    missing, trees = [], []
    if not releases:
        sections = (revision.easyconfig, *revision.easyconfig.parts)
        patches = (patch for section in sections for patch in section.patches)
        revision.carried_patches.extend(CarriedPatch(patch.name, PatchVerdict.KEPT) for patch in patches)
    for release in releases:
        with revision.within(release.new):
            missing += renew_sources(revision, release)
            carrier = _carry_fixes(revision, release)
            if carrier.source:
                trees.append(_Tree(release.new, carrier.source, carrier.old_source))
            revision.warnings += leftovers(revision.easyconfig, release.old)
    tell_of_missing(revision, missing, releases)
    revision.warnings += cuda_leftovers(revision.easyconfig, old)
    _tell_of_unverified(revision, has_source=any(release.source for release in releases))
    return trees


def _tell_of_unverified(revision: BumpRevision, has_source: bool) -> None:
    unverified = [patch for patch in revision.carried_patches if patch.verdict is PatchVerdict.UNVERIFIED]
    if not unverified:
        return
    names = [patch.name for patch in unverified]
    revision.excused_files += names
    cause = unverified[0].detail if has_source else "pass --source with the new tarball to try them"
    revision.warnings.append(f"unverified, and kept: {listing(names, 1)}; {cause}")


def _carry_fixes(revision: BumpRevision, release: Release) -> PatchCarrier:
    has_knowledge = revision.software.has_knowledge and release.new is release.new.whole_file
    ended = drop_ended_fixes(revision, release.old) if has_knowledge else {}
    carrier = PatchCarrier(revision, release)
    revision.carried_patches.extend(carrier.carry(ended))
    if has_knowledge:
        revision.new_source = carrier.source
        follow_suites(revision, carrier.source, carrier.old_source)
    return carrier


def _unchanged_source(revision: BumpRevision) -> list[_Tree]:
    """A new toolchain has to meet the demands of the same source, if the user names that."""
    easyconfig, sources = revision.easyconfig, revision.workspace.sources
    source = sources.open(easyconfig, revision.finder) if sources.named else None
    if source is None:
        return []
    owner = owner_of(source, easyconfig) or easyconfig
    [section] = (section for section in sections_of(easyconfig, easyconfig) if section.new is owner)
    refuse_other_source(source, owner, section.main[0], revision.finder)
    return [_Tree(owner, apply_series(owner, revision.finder, source).source, None)]


def _follow_demands(revision: BumpRevision, old: Easyconfig, trees: list[_Tree], policy: Policy) -> list[Dependency]:
    """Last, since a known patch may lift a pin. Returns the versions that are demanded, and have no easyconfig."""
    proposals: list[Proposal] = []
    wanted, is_read = [], bool(trees)
    for section, source, old_source in trees:
        follower = RequirementResolver(revision, same_part(section, revision.easyconfig), source, old_source)
        proposals += follower.proposals()
        wanted += follower.wanted
        is_read = is_read and follower.has_requirements
    if not is_read and any(change.kind in ("version", "extension") for change in revision.changes):
        revision.warnings.append("check against the new release: which dependencies it needs")
    policy.follow([*proposals, *peer_proposals(revision, old)], revision)
    revision.warnings += questioned_patches(revision, old)
    return wanted
