"""Carries the patches and dependencies that only some architectures have."""

from __future__ import annotations

from ecgen.easyconfig.arch_blocks import ArchBlocks
from ecgen.easyconfig.generation import SYSTEM
from ecgen.easyconfig.model import Dependency, Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.jobs.bump.cuda_forms import CUDA_SUFFIX, CudaForms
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
    has_new_cuda = new.target.cuda != old.target.cuda
    if has_new_cuda and _needs_other_suffix(revision, old, dependency):
        cause = f"{name}, a dependency for {archs}, has to follow --cuda, and ecgen does not edit that in an `if ARCH`"
        raise EcgenError(f"{cause}; take it out of a copy of this file, bump that, and put it back", old.path)
    follows_toolchain = new.toolchain != old.toolchain and dependency.toolchain != SYSTEM
    if not follows_toolchain and not (dependency.needs_cuda and has_new_cuda):
        return []
    suffix = new.resolve(dependency.suffix)
    choice = revision.generation.choose(dependency, suffix, dependency.toolchain, new.name, lambda _: ())
    if choice is None and dependency.toolchain in (None, SYSTEM):
        revision.warnings.append(f"no easyconfig yet for {new.toolchain}: {name}-{dependency.version}, for {archs}")
        return [dependency._replace(suffix=suffix)]
    if choice and dependency.toolchain in (None, SYSTEM, *revision.generation.hierarchy):
        if choice.version == dependency.version:
            return []
        if blocks.set_version(dependency, choice.version):
            reason = f"Was {dependency.version}; for {archs}"
            revision.changes.append(Change.of("dependency", f"{name}/{choice.version}", reason, (choice.file,)))
            return []
    cause = f"{name}, a dependency for {archs}, names its toolchain or computes its version"
    raise EcgenError(f"{cause}; write it as ({name!r}, 'VERSION') in a copy of this file, and bump that", old.path)


def _needs_other_suffix(revision: Revision, old: Easyconfig, dependency: Dependency) -> bool:
    new = revision.easyconfig
    if dependency.needs_cuda:
        return not new.target.has_cuda or CUDA_SUFFIX not in dependency.suffix
    return not old.target.has_cuda and bool(CudaForms(revision.generation).cuda_suffixes([dependency], new))
