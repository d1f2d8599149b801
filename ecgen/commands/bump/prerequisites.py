"""The easyconfigs that have to be made before the new one can be built, in order, each with its command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ecgen.commands.bump.cuda_forms import CUDA_MODULES, CUDA_SUFFIX, CUDA_VERSION_IN_SUFFIX, CudaForms
from ecgen.commands.bump.revision import BumpRevision
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.model import Dependency, Easyconfig, PatchSpec
from ecgen.easyconfig.robot import PACKAGE_IN_SUFFIX, SYSTEM
from ecgen.errors import EcgenError
from ecgen.publish.message import display_path
from ecgen.results import CarriedPatch, Change, PatchVerdict, Prerequisite
from ecgen.target import Toolchain
from ecgen.text import common_ends, listing, natural, shell_command


def list_prerequisites(revision: BumpRevision, old: Easyconfig, wanted: Sequence[Dependency]) -> None:
    """Plan the easyconfigs that are lacking. `wanted` are versions that the source requires, and that have none."""
    new, plan = revision.easyconfig, _Plan(revision)
    lacking = []
    if new.toolchain not in (old.toolchain, SYSTEM) and not revision.generation.definition:
        lacking.append(Dependency(new.toolchain.name, new.toolchain.version, "", SYSTEM))
    # What has not changed is as much there as it was before.
    had_same_toolchain = new.toolchain == old.toolchain
    unchanged = [entry for entry in _resolved_dependencies(old) if had_same_toolchain or entry.toolchain == SYSTEM]
    wanted_names = {entry.name for entry in wanted}
    for entry in _resolved_dependencies(new):
        if entry in unchanged or entry.name in wanted_names:
            continue
        if not revision.generation.find(entry.name, str(entry.version), entry.suffix, entry.toolchain):
            lacking.append(entry)
    for dependency in (*lacking, *wanted):
        plan.add(dependency, new.file_name)
    files = [(plan.software_of[step.file], step.file) for step in plan.steps]
    refs = revision.workspace.refs.find_easyconfigs(revision.destination.path.parent, files)
    revision.prerequisites = [replace(step, ref=refs.get(step.file)) for step in plan.steps]
    if lacking:
        names = listing((f"{entry.name}-{entry.version}{entry.suffix}" for entry in lacking), 30)
        revision.warnings.append(f"no easyconfig yet for {new.toolchain}, so the version is not updated: {names}")


def _resolved_dependencies(easyconfig: Easyconfig) -> Iterator[Dependency]:
    """Yield the dependencies with their templates filled in, but none that is external or depends on the machine."""
    for entry in (entry for parameter in reversed(BOTH_LISTS) for entry in easyconfig.dependencies(parameter)):
        if entry.version and entry.version != "EXTERNAL_MODULE":
            yield easyconfig.resolved(entry)


class _Plan:
    """Follows the dependencies of what is lacking, depth first."""

    def __init__(self, revision: BumpRevision) -> None:
        self._generation = revision.generation
        self._workspace = revision.workspace
        self._target = revision.easyconfig.target
        self._new = revision.easyconfig
        self._forms = CudaForms(revision.generation)
        self._planned_names: set[str] = set()
        self.steps: list[Prerequisite] = []
        self.software_of: dict[str, str] = {}  # by the file of a step

    def add(self, dependency: Dependency, needed_by: str, takes_any_version: bool = False) -> None:
        if dependency.name in self._planned_names:
            return
        self._planned_names.add(dependency.name)
        goal = dependency._replace(version=None) if takes_any_version else dependency
        start = max(
            self._read_easyconfigs_of(dependency.name),
            key=lambda candidate: self._likeness(candidate, goal),
            default=None,
        )
        if start and takes_any_version:
            dependency = dependency._replace(version=start.version)
        toolchain = dependency.toolchain or self._level_of(start.toolchain if start else None)
        file = f"{dependency.name}-{dependency.version}{toolchain.suffix}{dependency.suffix}.eb"
        if start and dependency.name != self._generation.toolchain.name:
            for below in self._lacking_for(start, has_cuda="-CUDA-" in dependency.suffix):
                self.add(below, file, takes_any_version=below.name not in CUDA_MODULES)
        command = self._bump_command(start, dependency, toolchain) if start else None
        self.software_of[file] = dependency.name
        self.steps.append(Prerequisite(file, command, needed_by))

    def _read_easyconfigs_of(self, name: str) -> Iterator[Easyconfig]:
        for path in self._generation.files_of(name):
            with suppress(EcgenError):  # one that cannot be read cannot be bumped
                easyconfig = Easyconfig.read(path)
                easyconfig.dependencies("builddependencies")
                if easyconfig.name == name and easyconfig.target.version:
                    yield easyconfig

    def _likeness(self, start: Easyconfig, wanted: Dependency) -> tuple[object, ...]:
        suffix = start.resolve(start.get("versionsuffix", ""))
        gcc, goal = natural(start.toolchain.gcc or ""), natural(self._target.gcc or "")
        return (
            _kind_of(suffix) == _kind_of(wanted.suffix),
            (start.toolchain == SYSTEM) == (wanted.toolchain == SYSTEM),
            common_ends(start.version.split("."), str(wanted.version).split("."))[0],
            start.toolchain.name in (level.name for level in self._generation.hierarchy),
            gcc <= goal,
            gcc,
            natural(start.version),
            natural(suffix),
        )

    def _level_of(self, toolchain: Toolchain | None) -> Toolchain:
        """Return the toolchain of the new generation that stands where this one stood."""
        hierarchy = self._generation.hierarchy
        return next((level for level in hierarchy if toolchain and level.name == toolchain.name), hierarchy[0])

    def _lacking_for(self, start: Easyconfig, has_cuda: bool) -> Iterator[Dependency]:
        """Yield the dependencies of `start` that a bump would find no version of."""
        generation, cuda = self._generation, self._target.cuda
        for entry in self._dependencies_in_form(start, has_cuda):
            if entry.name in CUDA_MODULES:
                if self._target.has_cuda and not generation.find(entry.name, str(cuda), "", SYSTEM):
                    yield Dependency(entry.name, cuda, "", SYSTEM)
                continue
            suffix = CUDA_VERSION_IN_SUFFIX.sub(f"-CUDA-{cuda}", entry.suffix) if self._target.has_cuda else None
            entry = entry._replace(suffix=suffix or entry.suffix)
            if entry.toolchain not in (None, SYSTEM):
                entry = entry._replace(toolchain=self._level_of(entry.toolchain))
            is_kept = start.toolchain == SYSTEM and not entry.needs_cuda
            if not is_kept and not self._has_any_form(entry, start):
                yield entry

    def _has_any_form(self, dependency: Dependency, holder: Easyconfig) -> bool:
        """Whether the generation has it, be it with another version in its suffix or under another name."""
        generation, (name, _, suffix, toolchain) = self._generation, dependency
        return bool(
            any(generation.available(name, form, toolchain) for form in (suffix, PACKAGE_IN_SUFFIX.sub("", suffix)))
            or generation.suffixes_like(name, suffix, toolchain)
            or generation.find_successors(dependency, self._workspace.generation(holder, holder.path.parent))
        )

    def _dependencies_in_form(self, start: Easyconfig, has_cuda: bool) -> list[Dependency]:
        """Return the dependencies of `start`, once it has gained or lost CUDA."""
        entries = list(_resolved_dependencies(start))
        if has_cuda == ("-CUDA-" in start.file_name):
            return entries
        if has_cuda:
            gained = self._forms.cuda_suffixes([entry for entry in entries if not entry.needs_cuda], self._new)
            return [entry._replace(suffix=self._new.resolve(gained.get(entry, entry.suffix))) for entry in entries]
        suffixes = (self._forms.plain_suffix(entry, start) if entry.needs_cuda else entry.suffix for entry in entries)
        return [entry._replace(suffix=suffix) for entry, suffix in zip(entries, suffixes) if suffix is not None]

    def _bump_command(self, start: Easyconfig, wanted: Dependency, toolchain: Toolchain) -> str | None:
        options = []
        if start.version != wanted.version:
            options += ["--version", str(wanted.version)]
        if start.toolchain != toolchain:
            options += ["--toolchain", "system" if toolchain == SYSTEM else str(toolchain)]
        cuda = CUDA_VERSION_IN_SUFFIX.search(wanted.suffix)
        if cuda and start.target.cuda != cuda[1]:
            options += ["--cuda", cuda[1]]
        elif not cuda and "-CUDA-" in start.file_name:
            options += ["--cuda", "none"]
        return shell_command(["ecgen", "bump", self._argument_for(start.path), *options]) if options else None

    def _argument_for(self, path: Path) -> str:
        return path.name if self._workspace.locator.is_installed(path) else display_path(path)


def _kind_of(suffix: str) -> str:
    return re.sub(r"-[0-9][0-9.]*", "", suffix)


def carry_arch_blocks(revision: BumpRevision, blocks: ArchBlocks) -> list[Dependency]:
    """Carry over what only some architectures have, and return the dependencies that have no easyconfig yet."""
    archs: dict[PatchSpec | Dependency, list[str]] = {}
    for arch, entry in blocks.additions():
        archs.setdefault(entry, []).append(arch)
    lacking = []
    for entry, its_archs in archs.items():
        if isinstance(entry, PatchSpec):
            _carry_arch_patch(revision, blocks, entry, listing(its_archs))
        else:
            lacking += _carry_arch_dependency(revision, blocks, entry, listing(its_archs))
    return lacking


def _carry_arch_patch(revision: BumpRevision, blocks: ArchBlocks, patch: PatchSpec, archs: str) -> None:
    if revision.easyconfig.version == blocks.rest.version:
        revision.carried_patches.append(CarriedPatch(patch.name, PatchVerdict.KEPT))
        return
    revision.carried_patches.append(CarriedPatch(patch.name, PatchVerdict.UNVERIFIED, detail=f"only {archs} has it"))
    revision.warnings.append(f"{patch.name}, for {archs}, is kept untried; `ecgen check --source` tries it")


def _carry_arch_dependency(
    revision: BumpRevision, blocks: ArchBlocks, dependency: Dependency, archs: str
) -> list[Dependency]:
    """Give the dependency its new version, or return it if it has no easyconfig."""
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


def _needs_other_suffix(revision: BumpRevision, old: Easyconfig, dependency: Dependency) -> bool:
    new = revision.easyconfig
    if dependency.needs_cuda:
        return not new.target.has_cuda or CUDA_SUFFIX not in dependency.suffix
    return not old.target.has_cuda and bool(CudaForms(revision.generation).cuda_suffixes([dependency], new))
