"""Which dependencies exist with and without CUDA, and so have to follow the file, as the robot path shows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import easyconfigs_below
from ecgen.errors import EcgenError
from ecgen.software import KNOWN, software_of
from ecgen.text import natural

CUDA_SUFFIX = "-CUDA-%(cudaver)s"
ANY_CUDA_SUFFIX = re.compile(r"-CUDA-(?:%\(cuda_?ver\)s|[0-9.]*[0-9])")  # -CUDA-%(cudaver)s
CUDA_VERSION_IN_SUFFIX = re.compile(r"-CUDA-([0-9.]*[0-9])")  # -CUDA-12.1.1
CUDA_MODULES = ("CUDA", "CUDAcore")
_PARTS_OF_CUDA = (*CUDA_MODULES, "cuDNN", "NCCL", "magma")
_NAMED_FOR_CUDA = re.compile(r"(?i:cuda|^nv)|^[cC]u[A-Z]|^(?:CCCL|CUTLASS|GDRCopy|TensorRT)$")  # cuSPARSELt, NVSHMEM


def cuda_of(easyconfig: Easyconfig) -> str | None:
    """Return the version of CUDA, which a few files get through a dependency and name only in their suffix."""
    spelt = CUDA_VERSION_IN_SUFFIX.search(easyconfig.get("versionsuffix", ""))
    return spelt[1] if spelt and not easyconfig.target.has_cuda else easyconfig.target.cuda


class CudaForms:
    """The forms that dependencies have in one generation."""

    def __init__(self, generation: RobotIndex) -> None:
        self._generation = generation
        self._loaded: dict[Dependency, set[Dependency]] = {}

    def plain_suffix(self, dependency: Dependency, holder: Easyconfig) -> str | None:
        """Return the suffix for a build without CUDA, or None for one of CUDA's own libraries."""
        name, suffix = dependency.name, ANY_CUDA_SUFFIX.sub("", dependency.suffix)
        if name in (*_PARTS_OF_CUDA, *software_of(holder).only_for_cuda):
            return None
        if _NAMED_FOR_CUDA.search(name) and not self._exists(dependency._replace(suffix=suffix), holder):
            return None
        return suffix

    def cuda_suffixes(self, dependencies: Sequence[Dependency], holder: Easyconfig) -> dict[Dependency, str]:
        """Return the new suffix of each dependency that follows `holder` into CUDA. Some may have no easyconfig yet."""
        suffixes = {}
        for dependency in dependencies:
            forms = (dependency._replace(suffix=suffix) for suffix in _suffixes_with_cuda(dependency.suffix))
            if form := next((form for form in forms if self._exists(form, holder)), None):
                suffixes[dependency] = form.suffix
        has_other_use = bool(suffixes)
        for dependency in (dependency for dependency in dependencies if dependency not in suffixes):
            # Builds with CUDA do with a plain OpenCV at times, but not if it is all that could use the GPU.
            share = self._share_with_cuda(dependency.name)
            if share == 1 or (share > 0.5 and not has_other_use):
                suffixes[dependency] = self.suffix_to_make(dependency)
        return self._without_clashes(dependencies, suffixes, holder)

    def _without_clashes(
        self, dependencies: Sequence[Dependency], suffixes: dict[Dependency, str], holder: Easyconfig
    ) -> dict[Dependency, str]:
        """Return the suffixes so adjusted that no module would be loaded both with and without CUDA."""
        with_cuda = {
            dependency: self._names_loaded(holder.resolved(dependency._replace(suffix=suffix)), has_cuda=True)
            for dependency, suffix in suffixes.items()
        }
        needed = {name for name in {KNOWN.name}.union(*with_cuda.values()) if self._share_with_cuda(name) == 1}
        settled, staying = dict(suffixes), set[str]()
        for dependency in (dependency for dependency in dependencies if dependency not in suffixes):
            plain = self._names_loaded(holder.resolved(dependency), has_cuda=False)
            if plain & needed:
                settled[dependency] = self.suffix_to_make(dependency)
            else:
                staying |= plain
        for dependency, names in with_cuda.items():
            if names & staying and not names & needed:
                del settled[dependency]
        return settled

    def suffix_to_make(self, dependency: Dependency) -> str:
        """Return the suffix with CUDA where other generations have it, or else at its start."""
        names = [ANY_CUDA_SUFFIX.sub(CUDA_SUFFIX, path.stem) for path in self._generation.files_of(dependency.name)]
        suffixes = list(_suffixes_with_cuda(dependency.suffix))
        return next((suffix for suffix in suffixes if any(name.endswith(suffix) for name in names)), suffixes[0])

    def _names_loaded(self, dependency: Dependency, has_cuda: bool) -> set[str]:
        """Return the names of it and the modules that it loads in one form, less CUDA's own libraries."""
        modules = (module for module in (dependency, *self.loaded_by(dependency)) if module.needs_cuda == has_cuda)
        return {module.name for module in modules if module.name not in _PARTS_OF_CUDA and "CUDA" not in module.name}

    def _exists(self, dependency: Dependency, holder: Easyconfig) -> bool:
        suffix = holder.resolve(dependency.suffix)
        return bool(self._generation.available(dependency.name, suffix, dependency.toolchain))

    def loaded_by(self, dependency: Dependency) -> set[Dependency]:
        """Return what it loads at any depth. If its version has no easyconfig, the newest stands in."""
        if dependency not in self._loaded:
            loaded = self._loaded[dependency] = set()
            for below in self._listed_by(dependency):
                loaded |= {below, *self.loaded_by(below)}
        return self._loaded[dependency]

    def _listed_by(self, dependency: Dependency) -> list[Dependency]:
        name, version, suffix, toolchain = dependency
        versions = self._generation.available(name, suffix, toolchain)
        if version not in versions:
            version = max(versions, key=natural, default=version)
        easyconfig = self._generation.read(dependency._replace(version=version))
        return list(map(easyconfig.resolved, easyconfig.dependencies())) if easyconfig else []

    def _share_with_cuda(self, name: str) -> float:
        """Return the share of the builds with CUDA, in any generation, that list it in its form with CUDA."""
        if name == KNOWN.name:
            return 1
        if not any(ANY_CUDA_SUFFIX.search(path.name) for path in self._generation.files_of(name)):
            return 0  # most have no such form, and this spares reading all those builds
        return self._uses[name, True] / max(self._uses[name, True] + self._uses[name, False], 1)

    def stays_plain(self, dependency: Dependency) -> bool:
        """Whether it is listed without CUDA, though most builds with CUDA take its other form."""
        return not dependency.needs_cuda and self._share_with_cuda(dependency.name) > 0.5

    @cached_property
    def _uses(self) -> Counter[tuple[str, bool]]:
        """How many builds with CUDA list each dependency, with CUDA and without."""
        uses: Counter[tuple[str, bool]] = Counter()
        paths = {path.name: path for root in self._generation.roots for path in easyconfigs_below(root)}
        for path in (path for name, path in paths.items() if ANY_CUDA_SUFFIX.search(name)):
            with suppress(EcgenError):
                uses.update((entry.name, entry.needs_cuda) for entry in Easyconfig.read(path).all_dependencies)
        return uses


def _suffixes_with_cuda(suffix: str) -> Iterator[str]:
    """Yield the suffix with CUDA in each place: upstream has `-ASE-3.26.0-CUDA-12.1.1` and `-CUDA-12.1.1-contrib`."""
    for position in (*(dash.start() for dash in re.finditer("-", suffix)), len(suffix)):
        yield suffix[:position] + CUDA_SUFFIX + suffix[position:]
