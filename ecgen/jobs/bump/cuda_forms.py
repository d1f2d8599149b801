"""Which dependencies exist with and without CUDA, and so have to follow the file, as the robot path shows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ecgen.easyconfig.folders import easyconfigs_below
from ecgen.easyconfig.generation import Generation
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.errors import EcgenError
from ecgen.text import natural

CUDA_SUFFIX = "-CUDA-%(cudaver)s"
ANY_CUDA_SUFFIX = re.compile(r"-CUDA-(?:%\(cuda_?ver\)s|[0-9.]*[0-9])")
_PARTS_OF_CUDA = ("CUDA", "CUDAcore", "cuDNN", "NCCL", "magma")
_NAMED_FOR_CUDA = re.compile(r"(?i:cuda|^nv)|^[cC]u[A-Z]|^(?:CCCL|CUTLASS|GDRCopy|TensorRT)$")  # cuSPARSELt, NVSHMEM


def resolved(dependency: Dependency, holder: Easyconfig) -> Dependency:
    """With the templates filled in of the easyconfig that lists it."""
    version = dependency.version and holder.resolve(dependency.version)
    return dependency._replace(version=version, suffix=holder.resolve(dependency.suffix))


class CudaForms:
    """The forms that dependencies have in one generation."""

    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._loaded: dict[Dependency, set[Dependency]] = {}
        self._is_usual: dict[str, bool] = {}

    def plain_suffix(self, dependency: Dependency, holder: Easyconfig) -> str | None:
        """The suffix for a build without CUDA. None for one of CUDA's own libraries, which that does without."""
        name, suffix = dependency.name, ANY_CUDA_SUFFIX.sub("", dependency.suffix)
        # PyTorch generates kernels for the GPU with Triton.
        if name in _PARTS_OF_CUDA or (holder.name, name) == ("PyTorch", "Triton"):
            return None
        if _NAMED_FOR_CUDA.search(name) and not self._exists(dependency._replace(suffix=suffix), holder):
            return None
        return suffix

    def cuda_suffixes(self, dependencies: Sequence[Dependency], holder: Easyconfig) -> dict[Dependency, str]:
        """The new suffix of each that follows `holder`, which has gained CUDA. Some may have no easyconfig yet."""
        suffixes, staying = {}, []
        for dependency in dependencies:
            forms = (dependency._replace(suffix=suffix) for suffix in _with_cuda(dependency.suffix))
            if form := next((form for form in forms if self._exists(form, holder)), None):
                suffixes[dependency] = form.suffix
                continue
            loaded = self.loaded_by(resolved(dependency, holder))
            if any(self._usually_follows(module.name) for module in (dependency, *loaded) if not module.needs_cuda):
                suffixes[dependency] = dependency.suffix + CUDA_SUFFIX
            else:
                staying += (module.name for module in loaded if not module.needs_cuda)
        # Two forms of one module cannot be loaded together.
        return {
            dependency: suffix
            for dependency, suffix in suffixes.items()
            if not self._would_clash(resolved(dependency._replace(suffix=suffix), holder), staying)
        }

    def _would_clash(self, form: Dependency, plain_names: Sequence[str]) -> bool:
        if self._usually_follows(form.name):
            return False
        return any(module.needs_cuda and module.name in plain_names for module in (form, *self.loaded_by(form)))

    def _exists(self, dependency: Dependency, holder: Easyconfig) -> bool:
        suffix = holder.resolve(dependency.suffix)
        return bool(self._generation.available(dependency.name, suffix, dependency.toolchain))

    def loaded_by(self, dependency: Dependency) -> set[Dependency]:
        """At any depth. If its version has no easyconfig, the newest stands in."""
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
        path = self._generation.find(name, str(version), suffix, toolchain)
        if path is None:
            return []
        try:
            easyconfig = Easyconfig.read(path)
            return [resolved(below, easyconfig) for below in easyconfig.dependencies()]
        except EcgenError:
            return []

    def _usually_follows(self, name: str) -> bool:
        """Whether it has a form with CUDA in any generation, which most builds with CUDA take, as for PyTorch."""
        if name not in self._is_usual:
            with_cuda = re.compile(rf"{re.escape(name)}-v?[0-9].*-CUDA-[0-9]")
            has_form = any(with_cuda.match(path.name) for path in self._generation.files_of(name))
            self._is_usual[name] = has_form and self._uses[name, True] >= self._uses[name, False]
        return self._is_usual[name]

    @cached_property
    def _uses(self) -> Counter[tuple[str, bool]]:
        """How many builds with CUDA list each dependency, with CUDA and without."""
        uses: Counter[tuple[str, bool]] = Counter()
        paths = {path.name: path for root in self._generation.roots for path in easyconfigs_below(root)}
        for path in (path for name, path in paths.items() if ANY_CUDA_SUFFIX.search(name)):
            with suppress(EcgenError):
                uses.update((listed.name, listed.needs_cuda) for listed in Easyconfig.read(path).dependencies())
        return uses


def _with_cuda(suffix: str) -> Iterator[str]:
    """Upstream has both `-PyTorch-2.1.2-CUDA-12.1.1` and `-CUDA-12.1.1-contrib`."""
    for position in (len(suffix), *(dash.start() for dash in re.finditer("-", suffix))):
        yield suffix[:position] + CUDA_SUFFIX + suffix[position:]
