"""Carries the patches and dependencies that only some architectures have."""

from __future__ import annotations

from ecgen.easyconfig.arch_blocks import ArchBlocks
from ecgen.easyconfig.generation import SYSTEM
from ecgen.easyconfig.model import Dependency, PatchSpec
from ecgen.results import CarriedPatch, Change, PatchVerdict
from ecgen.text import listing
from ecgen.workspace.revision import Revision


def carry_arch_blocks(revision: Revision, blocks: ArchBlocks) -> list[Dependency]:
    """Returns the dependencies that have no easyconfig yet."""
    archs: dict[PatchSpec | Dependency, list[str]] = {}
    for arch, entry in blocks.additions():
        archs.setdefault(entry, []).append(arch)
    lacking = []
    for entry, its_archs in archs.items():
        if isinstance(entry, PatchSpec):
            _carry_patch(revision, blocks, entry, listing(its_archs))
        else:
            lacking += _update(revision, blocks, entry, listing(its_archs))
    return lacking


def _carry_patch(revision: Revision, blocks: ArchBlocks, patch: PatchSpec, archs: str) -> None:
    assert revision.carried is not None
    if revision.easyconfig.version == blocks.rest.version:
        revision.carried.patches.append(CarriedPatch(patch.name, PatchVerdict.KEPT))
        return
    revision.carried.patches.append(CarriedPatch(patch.name, PatchVerdict.UNVERIFIED, detail=f"only {archs} has it"))
    revision.warnings.append(f"{patch.name}, for {archs}, is kept untried; `ecgen check --source` tries it")


def _update(revision: Revision, blocks: ArchBlocks, dependency: Dependency, archs: str) -> list[Dependency]:
    """Returns the dependency if it has no easyconfig."""
    old, new, name = blocks.rest, revision.easyconfig, dependency.name
    follows_toolchain = new.toolchain != old.toolchain and dependency.toolchain != SYSTEM
    if not follows_toolchain and not (dependency.needs_cuda and new.target.cuda != old.target.cuda):
        return []
    suffix = new.resolve(dependency.suffix)
    if dependency.version and dependency.toolchain in (None, SYSTEM) and not dependency.needs_cuda:
        choice = revision.generation.choose(dependency, suffix, dependency.toolchain, new.name, lambda _: ())
        if choice is None:
            revision.warnings.append(f"no easyconfig yet for {new.toolchain}: {name}-{dependency.version}, for {archs}")
            return [dependency._replace(suffix=suffix)]
        if choice.version == dependency.version:
            return []
        if blocks.set_version(dependency, choice.version):
            reason = f"Was {dependency.version}; for {archs}"
            revision.changes.append(Change.of("dependency", f"{name}/{choice.version}", reason, (choice.file,)))
            return []
    revision.warnings.append(f"{name}, a dependency for {archs}, is left as it is; set it for the new target yourself")
    return []
