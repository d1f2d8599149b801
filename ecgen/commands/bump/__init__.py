"""`ecgen bump`: a new easyconfig for another version, toolchain or CUDA.

It goes in stages, each edited and proven before the next reads it, because much in a file follows from its version.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from ecgen.commands.bump.crates import renew_crates
from ecgen.commands.bump.dependencies import DependencyPlanner, propose_usual_dependencies
from ecgen.commands.bump.downloads import sections_of, with_downloads
from ecgen.commands.bump.patches import (
    PatchCarrier,
    describe_needless_patches,
    drop_cuda_fixes,
    drop_ended_fixes,
    follow_suites,
    question_patches,
)
from ecgen.commands.bump.prerequisites import carry_arch_blocks, list_prerequisites
from ecgen.commands.bump.requirements import RequirementResolver
from ecgen.commands.bump.revision import BumpRevision
from ecgen.commands.bump.sources import (
    Release,
    describe_cuda_leftovers,
    describe_leftovers,
    find_new_releases,
    refuse_other_source,
    renew_sources,
    warn_of_missing_checksums,
)
from ecgen.commands.bump.version import with_header, with_old_patch_names
from ecgen.commands.check import mend_faults
from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import read_easyconfigs, result_folder
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.decide.upstream import fixes_on_refs
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.model import Dependency, Easyconfig, same_part
from ecgen.easyconfig.rewrite import parse_replacements, rewrite
from ecgen.errors import EcgenError, plain_errors
from ecgen.patches.apply import PatchedSource
from ecgen.results import BumpResult, CarriedPatch, Change, PatchVerdict
from ecgen.rules.contrib import OUTDATED_FORMS, Contribution, contrib_faults, find_upstream_checkout
from ecgen.target import NO_CUDA, parse_cuda
from ecgen.text import listing
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Destination
from ecgen.workspace.series import apply_series
from ecgen.workspace.sources import owner_of


class _BuildSource(NamedTuple):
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
    refs: Many = (),
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> BumpResult:
    """Carry an easyconfig and its patches to a new version, toolchain or CUDA."""
    policy = Policy(accept=many(accept))
    replacements = parse_replacements(many(replace))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, refs=refs)
    with locked_easyconfigs(workspace, easyconfig, delivery) as paths:
        if len(paths) > 1:
            raise EcgenError("holds several easyconfigs; name the one to start from", str(easyconfig))
        if extension is not None and version is None:
            raise EcgenError("--extension needs --version", paths[0])
        if (version, toolchain, cuda) == (None, None, None):
            raise EcgenError("say where to: --version, --toolchain or --cuda", paths[0])
        destination, whole = None, Easyconfig.read(paths[0].resolve())
        if extension is not None and (toolchain, cuda) == (None, None):
            [(destination, whole)] = read_easyconfigs(paths, workspace.locator, delivery.repo)
        blocks = ArchBlocks(whole)
        old = blocks.rest
        bumped = old if extension is None else old.part(extension)

        new = with_header(bumped, version, toolchain)
        revision = _begin_revision(workspace, bumped, new, cuda, replacements, destination, delivery.repo)
        revision.initial_text, revision.arch_blocks = whole.text, blocks
        sources = _carry_releases(revision, old, find_new_releases(revision, bumped, path_of(old_source)))
        if revision.software.has_knowledge and destination is None:
            policy.follow(known_fixes(revision, ()), revision)
        if destination is None:
            policy.follow(fixes_on_refs(revision), revision)
        wanted = _follow_requirements(revision, old, sources or _open_unchanged_source(revision), policy)
        list_prerequisites(revision, old, [*wanted, *carry_arch_blocks(revision, blocks)])
        policy.check_ids()
        return BumpResult(**asdict(deliver([revision], delivery)))


def _begin_revision(
    workspace: Workspace,
    bumped: Easyconfig,
    new: Easyconfig,
    cuda: str | None,
    replacements: Mapping[str, str],
    destination: Destination | None,
    repo: Path | None,
) -> BumpRevision:
    """Edit the dependencies and downloads, which settle the name of the new file, and begin its revision.

    `destination` is given for an edit in place.
    """
    old = bumped.whole_file
    if new.toolchain.cuda != NO_CUDA and cuda:
        advice = f"with --cuda, name a toolchain such as foss/{new.toolchain.version}"
        raise EcgenError(f"{new.toolchain} brings its own CUDA; {advice}", old.path)
    planner = DependencyPlanner(workspace, old, new, None if cuda is None else parse_cuda(cuda))
    new = with_old_patch_names(old, with_downloads(old, rewrite(new, planner.plan()), replacements))
    if new.text == old.text and bumped is not old:
        raise EcgenError(f"has {bumped.name} {bumped.version} already", old.path)
    if destination is None or new.file_name != old.file_name:
        destination = _new_destination(workspace, old, new, repo)

    new, repairs = _mend_for_upstream(workspace, Easyconfig.parse(destination.path, new.text), destination)
    revision = BumpRevision(workspace, destination, new)
    revision.changes += _header_changes(old, new)
    revision.changes += planner.changes + repairs
    revision.changes += (Change.of("source", now, f"Was {was}") for was, now in replacements.items() if was != now)
    revision.warnings += planner.warnings
    for preference in planner.preferences:
        revision.prefer(preference)
    return revision


def _mend_for_upstream(
    workspace: Workspace, new: Easyconfig, destination: Destination
) -> tuple[Easyconfig, list[Change]]:
    """Rid a new file in upstream's checkout of what the old one was still allowed."""
    if destination.before is not None or not find_upstream_checkout(destination.path):
        return new, []
    contribution = Contribution(workspace.locator, [destination.path])
    new, fixed, _ = mend_faults(new, lambda state: list(contrib_faults(state, contribution, OUTDATED_FORMS)))
    reasons = {finding.code: finding.message for finding, _ in fixed}
    return new, [Change.of("repair", code, reason) for code, reason in reasons.items()]


def _header_changes(old: Easyconfig, new: Easyconfig) -> Iterator[Change]:
    if new.version != old.version:
        yield Change.of("version", new.version, f"Was {old.version}")
    for before, after in zip(old.parts, new.parts):
        if before.values["version"] != after.values["version"]:
            yield Change.of("extension", f"{after.name}/{after.version}", f"Was {before.version}")
    if new.toolchain != old.toolchain:
        yield Change.of("toolchain", str(new.toolchain), f"Was {old.toolchain}")


def _new_destination(workspace: Workspace, old: Easyconfig, new: Easyconfig, repo: Path | None) -> Destination:
    if new.file_name == old.file_name:
        raise EcgenError("is that version, toolchain and CUDA already", old.path)
    if "%(" in new.file_name or "/" in new.file_name:
        cause = f"the new file would be named {new.file_name}; write versionsuffix out first"
        raise old.refusal(cause, "versionsuffix")
    path = result_folder(old, workspace.locator, repo) / new.file_name
    if os.path.lexists(path):
        raise EcgenError("exists already, and is never overwritten; `ecgen update` brings it up to date", path)
    return Destination(old.path, path, None)


def _carry_releases(revision: BumpRevision, old: Easyconfig, releases: list[Release]) -> list[_BuildSource]:
    """Carry over the sources, patches and other fixes of all that has a new release."""
    if revision.software.has_knowledge and old.target.has_cuda and not revision.easyconfig.target.has_cuda:
        drop_cuda_fixes(revision)
    missing, sources = [], []
    if not releases:
        sections = (revision.easyconfig, *revision.easyconfig.parts)
        patches = (patch for section in sections for patch in section.patches)
        revision.carried_patches.extend(CarriedPatch(patch.name, PatchVerdict.KEPT) for patch in patches)
    for release in releases:
        with revision.within(release.new):
            missing += renew_sources(revision, release)
            carrier = _carry_fixes(revision, release)
            if carrier.source:
                sources.append(_BuildSource(release.new, carrier.source, carrier.old_source))
            revision.warnings += describe_leftovers(revision.easyconfig, release.old)
    missing += renew_crates(revision, old, [build.source for build in sources])
    warn_of_missing_checksums(revision, missing, releases)
    revision.warnings += describe_cuda_leftovers(revision.easyconfig, old)
    _warn_of_unverified(revision, has_source=any(release.source for release in releases))
    revision.warnings += describe_needless_patches(revision)
    return sources


def _warn_of_unverified(revision: BumpRevision, has_source: bool) -> None:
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


def _open_unchanged_source(revision: BumpRevision) -> list[_BuildSource]:
    """Return the source that the user named, since a new toolchain has to meet its requirements too."""
    easyconfig, sources = revision.easyconfig, revision.workspace.sources
    source = sources.open(easyconfig, revision.finder) if sources.named else None
    if source is None:
        return []
    owner = owner_of(source, easyconfig) or easyconfig
    [section] = (section for section in sections_of(easyconfig, easyconfig) if section.new is owner)
    refuse_other_source(source, owner, section.main[0], revision.finder)
    return [_BuildSource(owner, apply_series(owner, revision.finder, source).source, None)]


def _follow_requirements(
    revision: BumpRevision, old: Easyconfig, sources: list[_BuildSource], policy: Policy
) -> list[Dependency]:
    """Make the dependencies meet the requirements, and return the versions that have no easyconfig.

    This comes last, since a known patch may lift a pin.
    """
    proposals: list[Proposal] = []
    wanted, is_read = [], bool(sources)
    for section, source, old_source in sources:
        resolver = RequirementResolver(revision, same_part(section, revision.easyconfig), source, old_source)
        proposals += resolver.proposals()
        wanted += resolver.wanted
        is_read = is_read and resolver.has_requirements
    if not is_read and any(change.kind in ("version", "extension") for change in revision.changes):
        revision.warnings.append("check against the new release: which dependencies it needs")
    policy.follow([*proposals, *propose_usual_dependencies(revision, old)], revision)
    revision.warnings += question_patches(revision, old)
    return wanted
