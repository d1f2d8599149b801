"""The dependencies and the version suffix for a new toolchain or CUDA version."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Edit, Remove, Replace
from ecgen.easyconfig.generation import SYSTEM, Generation
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.errors import EcgenError
from ecgen.kb.schema import Observation
from ecgen.results import Change
from ecgen.software import software_of
from ecgen.target import NO_CUDA
from ecgen.text import listing, natural, plural
from ecgen.workspace import Workspace

_CUDA_SUFFIX = "-CUDA-%(cudaver)s"
_ANY_CUDA_SUFFIX = re.compile(r"-CUDA-(?:%\(cudaver\)s|[0-9.]*[0-9])")
_PARAMETERS = ("dependencies", "builddependencies")


class Dependencies:
    """Chooses the version of each dependency for the new target."""

    def __init__(self, workspace: Workspace, old: Easyconfig, new: Easyconfig, cuda: str | None) -> None:
        self._workspace = workspace
        self._old = old
        self._draft = Draft(new)
        # Leaving fosscuda for foss keeps its CUDA, which then has to be a dependency.
        self._cuda = cuda or (old.target.cuda if new.toolchain.cuda == NO_CUDA else None)
        # A checkout may be newer than the robot path.
        checkout = [folder for folder in list(old.path.parents)[2:3] if folder.name == "easyconfigs"]
        self._generation = Generation(new.toolchain, [*workspace.locator.robot_paths, *checkout] or [old.path.parent])
        self.changes: list[Change] = []
        self.warnings: list[str] = []
        self._missing: list[str] = []

    def plan(self) -> Sequence[Edit]:
        now = self._draft.now
        has_new_toolchain = now.toolchain != self._old.toolchain
        leaves_cuda_toolchain = self._old.toolchain.cuda != NO_CUDA and now.toolchain.cuda == NO_CUDA
        has_new_cuda = self._cuda is not None and (self._cuda != now.target.cuda or leaves_cuda_toolchain)
        if has_new_toolchain and not self._generation.definition:
            if not now.toolchain.gcc:
                raise EcgenError(
                    f"{now.toolchain} has no easyconfig on the robot path; --robot-paths names a newer checkout",
                    self._old.path,
                )
            self._missing.append(f"{now.toolchain.name}-{now.toolchain.version}")
        if has_new_cuda:
            self._set_cuda(str(self._cuda))
        # The suffixes of the others hold the version of Python.
        entries = [
            (parameter, at, found)
            for parameter in _PARAMETERS
            for at, found in enumerate(self._draft.now.dependencies(parameter))
        ]
        for parameter, at, found in sorted(entries, key=lambda entry: entry[2].name != "Python"):
            if (has_new_toolchain and (found.toolchain != SYSTEM or found.needs_cuda)) or (
                has_new_cuda and found.needs_cuda
            ):
                self._update(parameter, at, found)
        if self._missing:
            self.warnings.append(
                f"no easyconfig yet for {now.toolchain}, so the version is not updated: {', '.join(self._missing)}"
            )
        return self._draft.edits

    def _set_cuda(self, cuda: str) -> None:
        draft, was = self._draft, self._draft.now.target.cuda
        suffix = draft.now.get("versionsuffix", "")
        if cuda == NO_CUDA:
            for parameter in _PARAMETERS:
                found = list(enumerate(draft.now.dependencies(parameter)))
                draft.apply(*(Remove((parameter, at)) for at, dependency in reversed(found) if dependency.needs_cuda))
            draft.set("versionsuffix", _ANY_CUDA_SUFFIX.sub("", suffix))
        elif was == NO_CUDA:
            self._add_cuda(cuda)
            draft.set("versionsuffix", suffix if _CUDA_SUFFIX in suffix else suffix + _CUDA_SUFFIX)
        else:
            for parameter in _PARAMETERS:
                for at, dependency in enumerate(draft.now.dependencies(parameter)):
                    if dependency.name in ("CUDA", "CUDAcore"):
                        draft.apply(Replace((parameter, at, 1), cuda))
                    elif f"-CUDA-{was}" in dependency.suffix:
                        draft.apply(
                            Replace((parameter, at, 2), dependency.suffix.replace(f"-CUDA-{was}", _CUDA_SUFFIX))
                        )
            draft.set("versionsuffix", suffix.replace(f"-CUDA-{was}", _CUDA_SUFFIX))
        self.changes.append(Change.of("cuda", cuda, f"Was {self._old.target.cuda}"))

    def _add_cuda(self, cuda: str) -> None:
        model = self._cuda_sibling()
        learnt = [
            Dependency(name, version, suffix, SYSTEM if is_system else None)
            for name, version, suffix, is_system in (model.cuda_dependencies if model else ())
        ]
        wanted = [
            Dependency("CUDA", cuda, "", SYSTEM),
            *(found for found in learnt if found.name not in ("CUDA", "CUDAcore")),
        ]
        for position, dependency in enumerate(wanted):
            names = [found.name for found in self._draft.now.dependencies()]
            if dependency.name in names:
                own = self._draft.now.dependencies()[names.index(dependency.name)]
                dependency = dependency._replace(version=own.version or dependency.version)
                self._draft.apply(Remove(("dependencies", names.index(dependency.name))))
            self._draft.add_dependency(
                position, dependency._replace(suffix=_ANY_CUDA_SUFFIX.sub(_CUDA_SUFFIX, dependency.suffix))
            )
        if model:
            reason = "The CUDA build has them"
            self.changes.append(
                Change.of("dependency", ",".join(found.name for found in wanted), reason, (model.evidence,))
            )
        else:
            self.warnings.append(
                f"no CUDA easyconfig of {self._old.name} is known to learn from; add cuDNN, NCCL and the like yourself"
            )

    def _cuda_sibling(self) -> Observation | None:
        """Of this version if there is one, else of the last version before it, else of the first after."""
        new, knowledge = self._draft.now, self._workspace.knowledge
        if not software_of(new).has_knowledge:
            return None
        versions = sorted({*knowledge.versions, new.version, self._old.version}, key=natural)
        at = versions.index(new.version)
        for version in (*versions[at::-1], *versions[at + 1 :]):
            nearby = self._workspace.folders.of_version(self._old.path.parent, version).values()
            seen = [
                *(found for found in nearby if isinstance(found, Observation)),
                *knowledge.observed(version).easyconfigs,
            ]
            if models := [found for found in seen if any(name == "CUDA" for name, *_ in found.cuda_dependencies)]:
                return max(
                    models,
                    key=lambda found: (
                        found.target.toolchain == new.toolchain,
                        found.cuda == self._cuda,
                        natural(found.gcc or ""),
                    ),
                )
        return None

    def _update(self, parameter: str, at: int, dependency: Dependency) -> None:
        now, generation = self._draft.now, self._generation
        name, suffix = dependency.name, now.resolve(dependency.suffix)
        if name in ("CUDA", "CUDAcore"):
            self._check_cuda(dependency)
            return
        toolchain = dependency.toolchain
        if toolchain not in (None, SYSTEM):
            toolchain = next((each for each in generation.hierarchy if toolchain and each.name == toolchain.name), None)
        preferred = self._preferred(name)
        choice = generation.choose(dependency, suffix, toolchain, now.name, preferred)
        # Since 2020b, most packages for Python go without its version in their suffix.
        if (
            choice is None
            and "-Python-" in suffix
            and (choice := generation.choose(dependency, "", toolchain, now.name, preferred))
        ):
            self._draft.apply(Replace((parameter, at, 2), ""))
        if choice is None or dependency.version is None:
            self._missing.append(f"{name}-{dependency.version}{suffix}")
            return
        if toolchain and toolchain != dependency.toolchain:
            self._draft.apply(Replace((parameter, at, 3), tuple(toolchain)))
        reason = f"Was {dependency.version}"
        if choice.others:
            why = (
                f"used by {plural(choice.users, 'other easyconfig')} of the generation"
                if choice.users
                else "no other easyconfig uses any"
            )
            why = f"{now.name} needs it" if preferred and choice.version.startswith(preferred) else why
            self.warnings.append(f"{name} {choice.version} is preferred to {listing(choice.others)}: {why}")
        if choice.version != dependency.version:
            self._draft.apply(Replace((parameter, at, 1), choice.version))
            self.changes.append(Change.of("dependency", f"{name}/{choice.version}", reason, (choice.file,)))

    def _preferred(self, name: str) -> str:
        """How the version should begin, where the software is known to be particular."""
        new = self._draft.now
        shipped = self._workspace.knowledge.upstream_for(new.target, "") if software_of(new).has_knowledge else None
        versions = {found: version for found, version, *_ in shipped.cuda_dependencies} if shipped else {}
        return software_of(new).preferred_version(name) or versions.get(name, "")

    def _check_cuda(self, cuda: Dependency) -> None:
        if cuda.version not in self._generation.available(cuda.name, "", SYSTEM):
            self._missing.append(f"{cuda.name}-{cuda.version}")
        users = self._generation.users(cuda.name, but_for=self._old.name)
        if users and cuda.version not in users:
            usual = users.most_common(1)[0][0]
            self.warnings.append(
                f"nothing else in {self._generation.toolchain} uses CUDA {cuda.version}; most use --cuda {usual}"
            )
