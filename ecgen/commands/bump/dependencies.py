"""The dependencies and the version suffix for a new toolchain or CUDA version."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from ecgen.commands.bump.cuda_forms import ANY_CUDA_SUFFIX, CUDA_MODULES, CUDA_SUFFIX, CudaForms, cuda_of
from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Edit, Remove, Replace
from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.robot import PACKAGE_IN_SUFFIX, SYSTEM, Choice
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import DropDependency, SetDependency
from ecgen.kb.schema import Observation
from ecgen.results import Change
from ecgen.rules.contrib.dependencies import lacks_binutils, plan_binutils
from ecgen.rules.contrib.python import has_needless_suffix
from ecgen.software import software_of
from ecgen.target import NO_CUDA, Target, Toolchain
from ecgen.text import common_ends, listing, natural, plural
from ecgen.workspace import Workspace
from ecgen.workspace.requirements import Environment
from ecgen.workspace.revision import Preference, Revision
from ecgen.workspace.siblings import observe

_PYTHON_BUNDLE = "Python-bundle-PyPI"  # split off from Python in 2023a
_CAPABILITIES = "cuda_compute_capabilities"
_LEAST_CAPABILITY = {"13": "7.5", "12": "5.0", "11": "3.5"}  # that nvcc builds for, from each major version on


class DependencyPlanner:
    """Chooses the version of each dependency for the new target."""

    def __init__(self, workspace: Workspace, old: Easyconfig, new: Easyconfig, cuda: str | None) -> None:
        self._old = old
        self._draft = Draft(new)
        # Leaving fosscuda for foss keeps its CUDA, which then has to be a dependency.
        self._cuda = cuda or (cuda_of(old) if new.toolchain.cuda == NO_CUDA else None)
        self._is_asked_for = cuda is not None
        self._generation = workspace.generation(new, old.path.parent)
        self._old_generation = workspace.generation(old, old.path.parent)
        self._precedents = _Precedents(workspace, old, new.version)
        self._forms = CudaForms(self._generation)
        self._followers: set[str] = set()  # the dependencies that gain or lose CUDA along with the file
        self._lacking: list[tuple[str, Dependency]] = []  # those without an easyconfig, each with its list
        self.changes: list[Change] = []
        self.preferences: list[Preference] = []
        self.warnings: list[str] = []

    def plan(self) -> Sequence[Edit]:
        now, old = self._draft.now, self._old
        has_new_toolchain = now.toolchain != old.toolchain
        has_new_cuda = self._has_new_cuda()
        has_new_release = now.version != old.version and software_of(now).has_knowledge
        is_unknown = now.toolchain != SYSTEM and not now.toolchain.gcc
        if has_new_toolchain and is_unknown and not self._generation.definition:
            cause = f"{now.toolchain} has no easyconfig on the robot path; --robot-paths names a newer checkout"
            raise EcgenError(cause, old.path)
        if has_new_cuda:
            self._set_cuda(str(self._cuda))

        entries = [
            (parameter, position, dependency)
            for parameter in BOTH_LISTS
            for position, dependency in enumerate(self._draft.now.dependencies(parameter))
        ]
        # A suffix may hold the version of another dependency.
        entries.sort(key=lambda entry: (entry[2].name != "Python", bool(entry[2].suffix)))
        for parameter, position, dependency in entries:
            follows_toolchain = has_new_toolchain and self._follows_toolchain(dependency)
            follows_cuda = dependency.needs_cuda and (has_new_cuda or has_new_release)
            if dependency.name in CUDA_MODULES:
                if has_new_toolchain or has_new_cuda:
                    self._warn_of_unusual_cuda(dependency)
            elif follows_toolchain or follows_cuda or dependency.name in self._followers:
                self._update(parameter, position, dependency)
        self._record_followers()
        if has_new_toolchain:
            if suffix := self._draft.now.get("versionsuffix", ""):
                self._draft.set("versionsuffix", self._with_listed_versions(suffix))
            for parameter, dependency in self._lacking:
                self._follow_successors(parameter, dependency)
            self._add_binutils()
            self._drop_python_suffix()
        return self._draft.edits

    def _add_binutils(self) -> None:
        if lacks_binutils(self._draft.now) and (binutils := plan_binutils(self._generation)):
            self._draft.add_dependency(0, binutils, FOR_BUILDING)
            reason = "GCCcore has no assembler or linker of its own"
            self.changes.append(Change.of("build-dependency", f"binutils/{binutils.version}", reason))

    def _drop_python_suffix(self) -> None:
        now = self._draft.now
        if has_needless_suffix(now) and not has_needless_suffix(self._old):
            suffix = re.sub(r"-Python-(%\(py_?ver\)s|[0-9.]*[0-9])", "", now.get("versionsuffix", ""))
            self._draft.set("versionsuffix", suffix)

    def _follows_toolchain(self, dependency: Dependency) -> bool:
        """Whether it gets a version anew. One without a toolchain, such as Java, does if the generation uses others."""
        if dependency.toolchain != SYSTEM or dependency.needs_cuda:
            return True
        now = self._draft.now
        versions = self._generation.available(dependency.name, now.resolve(dependency.suffix), SYSTEM)
        if now.toolchain == SYSTEM or not versions.keys() - {dependency.version}:
            return False
        users = self._generation.users(dependency.name, now.name)
        return dependency.version not in users and any(version in users for version in versions)

    def _with_listed_versions(self, suffix: str) -> str:
        """Return a suffix such as `-R-4.3.2` with the version that the file now lists of that package."""
        before, after = _listed_versions(self._old), _listed_versions(self._draft.now)

        def renew(package: re.Match[str]) -> str:
            name, version = package.groups()
            return f"-{name}-{after.get(name) or version}" if before.get(name) == version else package[0]

        return PACKAGE_IN_SUFFIX.sub(renew, suffix)

    def _choose_suffix(self, dependency: Dependency, toolchain: Toolchain | None) -> str:
        """Return the suffix that a dependency has in the new generation, in the file's spelling if that still fits."""
        now, name = self._draft.now, dependency.name
        moved = self._with_listed_versions(dependency.suffix)
        suffix, listed = now.resolve(moved), _listed_versions(now)
        if self._generation.available(name, suffix, toolchain):
            return moved
        for other in self._generation.suffixes_like(name, suffix, toolchain):
            if all(listed.get(package, version) == version for package, version in PACKAGE_IN_SUFFIX.findall(other)):
                return ANY_CUDA_SUFFIX.sub(CUDA_SUFFIX, other) if CUDA_SUFFIX in moved else other
        # Since 2020b, most packages for Python go without its version in their suffix, and others have followed.
        plain = PACKAGE_IN_SUFFIX.sub("", suffix)
        if plain != suffix and self._generation.available(name, plain, toolchain):
            return ANY_CUDA_SUFFIX.sub(CUDA_SUFFIX, plain) if CUDA_SUFFIX in moved else plain
        return moved

    def _follow_successors(self, parameter: str, dependency: Dependency) -> None:
        """Put in place of a dependency without an easyconfig what other software has put there."""
        draft, name = self._draft, dependency.name
        successors = self._generation.find_successors(dependency, self._old_generation)
        if not successors or draft.now.name in (successor.name for successor in successors):
            return
        position = [entry.name for entry in draft.now.dependencies(parameter)].index(name)
        names = listing(successor.name + successor.suffix for successor in successors)
        reason = f"{draft.now.toolchain} has {names} in its place, as in {listing(successors[0].witnesses)}"
        draft.apply(Remove((parameter, position), is_clean=True))
        if name not in (successor.name for successor in successors):
            self.changes.append(Change.of("dropped-dependency", name, reason))
            variable = "EBROOT" + name.upper().replace("-", "MIN").replace("+", "PLUS")
            if re.search(rf"{re.escape(variable)}\b".encode(), draft.now.text):
                self.warnings.append(f"${variable} is still used, but {name} has given way to {names}")
        for new_name, suffix, _ in reversed(successors):
            if new_name in (entry.name for key in (parameter, "dependencies") for entry in draft.now.dependencies(key)):
                continue
            new = Dependency(new_name, None, suffix)
            if choice := self._generation.choose(new, suffix, None, draft.now.name, lambda _: ()):
                draft.add_dependency(position, new._replace(version=choice.version), parameter)
                reason = f"In place of {name}{dependency.suffix}"
                self.changes.append(Change.of("dependency", f"{new_name}/{choice.version}", reason, (choice.file,)))

    def _has_new_cuda(self) -> bool:
        now, old = self._draft.now, self._old
        if self._cuda is None:
            return False
        if self._cuda != cuda_of(now) or (old.toolchain.cuda != NO_CUDA and now.toolchain.cuda == NO_CUDA):
            return True
        # It may list CUDA without yet being the variant for it.
        is_plain = now.file_name == old.file_name and "-CUDA-" not in now.file_name
        return self._is_asked_for and is_plain and now.target.has_cuda

    def _record_followers(self) -> None:
        """Record a change for each dependency that gained or lost CUDA, and kept its version."""
        now = self._draft.now
        versions = _listed_versions(now)
        for name in sorted(self._followers):
            reason = f"Its build {'with' if now.target.has_cuda else 'without'} CUDA"
            change = Change.of("dependency", f"{name}/{now.resolve(str(versions[name]))}", reason)
            if all(other.id != change.id for other in self.changes):
                self.changes.append(change)

    def _set_cuda(self, cuda: str) -> None:
        draft, was = self._draft, cuda_of(self._draft.now)
        suffix = draft.now.get("versionsuffix", "")
        if cuda == NO_CUDA:
            self._remove_cuda()
            draft.set("versionsuffix", ANY_CUDA_SUFFIX.sub("", suffix))
        elif was in (NO_CUDA, cuda):
            self._add_cuda(cuda)
            with_cuda = self._forms.suffix_to_make(Dependency(draft.now.name, None, suffix))
            draft.set("versionsuffix", suffix if CUDA_SUFFIX in suffix else with_cuda)
            self._follow_into_cuda()
        else:
            self._replace_cuda(was, cuda)
            draft.set("versionsuffix", suffix.replace(f"-CUDA-{was}", CUDA_SUFFIX))
        reason = f"Was {cuda_of(self._old)}"
        if cuda != NO_CUDA and (dropped := self._drop_old_capabilities(cuda)):
            reason += f"; less the compute capabilities that it cannot build for: {listing(dropped, 10)}"
        self.changes.append(Change.of("cuda", cuda, reason))

    def _drop_old_capabilities(self, cuda: str) -> list[str]:
        """Take out and return the GPUs at which nvcc would stop."""
        listed = self._draft.now.values.get(_CAPABILITIES)
        if not isinstance(listed, list):
            return []
        least = next((least for major, least in _LEAST_CAPABILITY.items() if natural(cuda) >= natural(major)), "0")
        too_old = [gpu for gpu in listed if isinstance(gpu, str) and natural(gpu) < natural(least)]
        if too_old and too_old == listed:
            cause = f"CUDA {cuda} builds for none of the {_CAPABILITIES}; list one from {least} on"
            raise self._old.refusal(f"{cause} in a copy of this file, and bump that", _CAPABILITIES)
        for gpu in too_old:
            self._draft.apply(Remove((_CAPABILITIES, self._draft.now.values[_CAPABILITIES].index(gpu))))
        return too_old

    def _replace_cuda(self, was: str | None, cuda: str) -> None:
        draft = self._draft
        if not draft.now.target.has_cuda:
            draft.add_dependency(0, Dependency("CUDA", cuda, "", SYSTEM))
        for parameter in BOTH_LISTS:
            for position, dependency in enumerate(draft.now.dependencies(parameter)):
                suffix = dependency.suffix.replace(f"-CUDA-{was}", CUDA_SUFFIX)
                if dependency.name in CUDA_MODULES:
                    draft.apply(Replace((parameter, position, 1), cuda))
                elif suffix != dependency.suffix:
                    draft.apply(Replace((parameter, position, 2), suffix))

    def _remove_cuda(self) -> None:
        holder = self._draft.now
        for parameter in BOTH_LISTS:
            for position, dependency in reversed(list(enumerate(holder.dependencies(parameter)))):
                if not dependency.needs_cuda:
                    continue
                suffix = self._forms.plain_suffix(dependency, holder)
                if suffix is not None:
                    self._set_suffix(parameter, dependency, suffix)
                    continue
                self._draft.apply(Remove((parameter, position)))
                if dependency.name not in CUDA_MODULES:
                    self.changes.append(Change.of("dropped-dependency", dependency.name, "It is only for CUDA"))

    def _follow_into_cuda(self) -> None:
        holder = self._draft.now
        listed = [(parameter, entry) for parameter in BOTH_LISTS for entry in holder.dependencies(parameter)]
        plain = [entry for _, entry in listed if not entry.needs_cuda and entry.version != "EXTERNAL_MODULE"]
        suffixes = self._forms.cuda_suffixes(plain, holder)
        for parameter, dependency in listed:
            if dependency in suffixes:
                self._set_suffix(parameter, dependency, suffixes[dependency])
            elif self._forms.stays_plain(dependency):
                cause = "the robot path has no build of it with this CUDA, or of another dependency that loads it"
                self.warnings.append(f"{dependency.name} stays without CUDA: {cause}")

    def _set_suffix(self, parameter: str, dependency: Dependency, suffix: str) -> None:
        self._draft.set_dependency(dependency._replace(suffix=suffix), parameter)
        self._followers.add(dependency.name)

    def _add_cuda(self, cuda: str) -> None:
        now = self._draft.now
        model = self._precedents.model(Target(now.version, now.toolchain, cuda=cuda))
        wanted = [Dependency("CUDA", cuda, "", SYSTEM)]
        for name, version, suffix, is_system in model.cuda_dependencies if model else ():
            if name not in CUDA_MODULES:
                wanted.append(Dependency(name, version, suffix, SYSTEM if is_system else None))
        for position, dependency in enumerate(wanted):
            names = [entry.name for entry in self._draft.now.dependencies()]
            if dependency.name in names:
                own = self._draft.now.dependencies()[names.index(dependency.name)]
                dependency = dependency._replace(version=own.version or dependency.version)
                self._draft.apply(Remove(("dependencies", names.index(dependency.name))))
            self._draft.add_dependency(
                position, dependency._replace(suffix=ANY_CUDA_SUFFIX.sub(CUDA_SUFFIX, dependency.suffix))
            )
        if model:
            reason = "The CUDA build has them"
            self.changes.append(
                Change.of("dependency", ",".join(entry.name for entry in wanted), reason, (model.evidence,))
            )
        else:
            self.warnings.append(
                f"no CUDA easyconfig of {self._old.name} is known to learn from; add cuDNN, NCCL and the like yourself"
            )

    def _update(self, parameter: str, position: int, dependency: Dependency) -> None:
        """Give a dependency its version for the new target. One without an easyconfig keeps its version."""
        now, generation = self._draft.now, self._generation
        name, toolchain = dependency.name, dependency.toolchain
        if dependency.version in (None, "EXTERNAL_MODULE"):
            return
        if toolchain not in (None, SYSTEM):
            toolchain = next(
                (level for level in generation.hierarchy if toolchain and level.name == toolchain.name), None
            )
        if toolchain and toolchain != dependency.toolchain:
            self._draft.apply(Replace((parameter, position, 3), tuple(toolchain)))
        suffix = self._choose_suffix(dependency, toolchain)
        if dependency.suffix and not suffix and len(now.values[parameter][position]) == 3:
            self._draft.apply(Remove((parameter, position, 2), is_clean=True))
        elif suffix != dependency.suffix:
            self._draft.apply(Replace((parameter, position, 2), suffix, is_alone=True))
        if self._is_in_step(parameter, dependency):
            return
        merit = partial(self._merit, parameter, dependency)
        choice = generation.choose(dependency, now.resolve(suffix), toolchain, now.name, merit)
        if choice is None:
            self._lacking.append((parameter, dependency))
            return
        is_changed = choice.version != dependency.version
        if choice.others and (is_changed or now.toolchain != self._old.toolchain):
            reason = self._explain_choice(parameter, dependency, choice)
            self.preferences.append(Preference(name, choice.version, choice.others, reason))
        if is_changed:
            self._draft.apply(Replace((parameter, position, 1), choice.version))
        if is_changed or suffix != dependency.suffix:
            was = f"Was {dependency.version}{'' if is_changed else self._old.resolve(dependency.suffix)}"
            self.changes.append(Change.of("dependency", f"{name}/{choice.version}", was, (choice.file,)))

    def _is_in_step(self, parameter: str, dependency: Dependency) -> bool:
        """Whether its version is written as another one: that of the software itself, or such as `%(pyver)s`."""
        written = (node for statement in self._old.statements_of(parameter) for node in ast.walk(statement))
        entries = (node.elts for node in written if isinstance(node, ast.Tuple) and len(node.elts) > 1)
        versions = (version for name, version, *_ in entries if getattr(name, "value", None) == dependency.name)
        return "%(" in str(dependency.version) or any(getattr(node, "id", "") == "version" for node in versions)

    def _merit(self, parameter: str, dependency: Dependency, version: str) -> tuple[int, ...]:
        now = self._draft.now
        if dependency.name in self._followers:
            is_same = version == dependency.version and now.toolchain == self._old.toolchain
            return (version in self._loaded_versions(dependency.name), is_same)
        if dependency.needs_cuda:
            return self._precedents.best(dependency.name, version, now.target)[0]
        is_preferred = version.startswith(software_of(now).preferred_version(dependency.name))
        return (is_preferred, _keeps_major_version(parameter, dependency, version))

    def _loaded_versions(self, name: str) -> set[str | None]:
        """Return the versions of one dependency that the others load."""
        now = self._draft.now
        others = (now.resolved(entry) for entry in now.dependencies() if entry.name != name)
        return {module.version for other in others for module in self._forms.loaded_by(other) if module.name == name}

    def _explain_choice(self, parameter: str, dependency: Dependency, choice: Choice) -> str:
        now, name = self._draft.now, dependency.name
        preferred = software_of(now).preferred_version(name)
        if choice.version.startswith(preferred) and not any(other.startswith(preferred) for other in choice.others):
            return f"{now.name} needs it"
        if name in self._followers and choice.version in self._loaded_versions(name):
            return "another dependency loads it"
        if precedent := self._precedents.best(name, choice.version, now.target)[1]:
            return f"{precedent.file} has {libraries_of(precedent)[name]}"
        keeps_major = partial(_keeps_major_version, parameter, dependency)
        if keeps_major(choice.version) and not any(map(keeps_major, choice.others)):
            return "a build tool keeps its major version"
        if choice.users:
            return f"used by {plural(choice.users, 'other easyconfig')} of the generation"
        return "no other easyconfig uses any"

    def _warn_of_unusual_cuda(self, cuda: Dependency) -> None:
        users = self._generation.users(cuda.name, but_for=self._old.name)
        if users and cuda.version not in users:
            usual = users.most_common(1)[0][0]
            self.warnings.append(
                f"nothing else in {self._generation.toolchain} uses CUDA {cuda.version}; most use --cuda {usual}"
            )


def _listed_versions(easyconfig: Easyconfig) -> dict[str, str | None]:
    return {entry.name: entry.version for entry in easyconfig.all_dependencies}


def _keeps_major_version(parameter: str, dependency: Dependency, version: str) -> bool:
    """Whether it is a build tool that stays in its series. CMake 4 rejects many a project that CMake 3 builds."""
    is_tool = parameter == FOR_BUILDING and dependency.toolchain != SYSTEM
    return is_tool and version.partition(".")[0] == str(dependency.version).partition(".")[0]


class _Precedents:
    """The CUDA easyconfigs in the knowledge and beside the old file. Most software has none."""

    def __init__(self, workspace: Workspace, old: Easyconfig, version: str) -> None:
        self._workspace = workspace
        self._old = old
        self._version = version

    @cached_property
    def _by_version(self) -> list[list[Observation]]:
        """The easyconfigs of the new version, then of the versions before it, and last of those after it."""
        old, knowledge = self._old, self._workspace.knowledge
        if not software_of(old).has_knowledge:
            return []
        versions = sorted({*knowledge.versions, self._version, old.version}, key=natural)
        position = versions.index(self._version)
        groups = []
        for version in (*versions[position::-1], *versions[position + 1 :]):
            nearby = self._workspace.folders.of_version(old.path.parent, version).values()
            group = [observe(old)] if version == old.version else []
            group += (other for other in nearby if isinstance(other, Observation))
            group += knowledge.observed(version).easyconfigs
            groups.append([other for other in group if "CUDA" in libraries_of(other)])
        return groups

    def model(self, target: Target) -> Observation | None:
        """Return the easyconfig from which a file without CUDA learns which libraries there are."""

        def likeness(precedent: Observation) -> tuple[object, ...]:
            return (
                precedent.target.toolchain == target.toolchain,
                precedent.cuda == target.cuda,
                natural(precedent.gcc or ""),
            )

        return next((max(group, key=likeness) for group in self._by_version if group), None)

    def best(self, name: str, version: str, target: Target) -> tuple[tuple[int, ...], Observation | None]:
        """Return how much speaks for this version of a library, and the easyconfig that speaks most.

        A release is tested with one series of each library, so its own easyconfigs count most, whatever their CUDA.
        """
        votes: list[tuple[tuple[int, ...], Observation | None]] = [((0,), None)]
        for distance, group in enumerate(self._by_version):
            for order, precedent in enumerate(group):
                theirs = libraries_of(precedent).get(name, "")
                shared = common_ends(theirs.split("."), version.split("."))[0]
                has_cuda = precedent.cuda == target.cuda
                is_twin = has_cuda and precedent.target.toolchain == target.toolchain
                if distance == 0 and (theirs == version or shared >= 2):
                    votes.append(((2, theirs == version, is_twin, has_cuda, shared, -order), precedent))
                elif theirs == version and has_cuda:
                    votes.append(((1, -distance, is_twin, -order), precedent))
        return max(votes, key=lambda vote: vote[0])


def libraries_of(observation: Observation) -> dict[str, str]:
    return {name: version for name, version, *_ in observation.cuda_dependencies}


def propose_usual_dependencies(revision: Revision, old: Easyconfig) -> Iterator[Proposal]:
    yield from _propose_as_released(revision)
    if revision.easyconfig.target.python not in (None, old.target.python):
        yield from _propose_python_bundle(revision, old)


def _propose_as_released(revision: Revision) -> Iterator[Proposal]:
    released = revision.siblings.upstream
    if released is None or not revision.easyconfig.target.has_cuda:
        return
    theirs = libraries_of(released)
    ours = [entry.name for entry in revision.easyconfig.dependencies() if entry.needs_cuda]
    for name in (name for name in theirs if name not in ours):
        yield Proposal(SetDependency(name, theirs[name]), "The released easyconfig has it", holders=(released,))
    for name in (name for name in ours if name not in theirs):
        yield Proposal(DropDependency(name), "The released easyconfig does without", (released.evidence,))


def _propose_python_bundle(revision: Revision, old: Easyconfig) -> Iterator[Proposal]:
    """Propose the bundle if Python has lost many packages. Without a source nobody knows which are used."""
    fix, workspace = SetDependency(_PYTHON_BUNDLE), revision.workspace
    if (
        revision.easyconfig.name == _PYTHON_BUNDLE
        or fix.is_in(revision)
        or not revision.generation.available(fix.name, "", None)
    ):
        return
    before = Environment(old, workspace.generation(old, old.path.parent))
    after = Environment(revision.easyconfig, revision.generation)
    if before.unknown or after.unknown or after.tool(_PYTHON_BUNDLE):
        return
    lost = [
        providers[0].name
        for name, providers in before.packages.items()
        if name not in after.packages
        and all(provider.module and provider.module.name == "Python" for provider in providers)
    ]
    if len(lost) > 20:  # a few come and go with each release
        yield Proposal(fix, f"Python no longer brings {listing(lost)}")
