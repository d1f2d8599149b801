"""Follows what the new source requires: it sets the versions that meet a pin, and proposes what to add or drop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from ecgen.commands.bump.dependencies import libraries_of
from ecgen.commands.bump.revision import BumpRevision
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.model import Dependency, Easyconfig, same_part
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import DropDependency, SetDependency
from ecgen.patches.apply import PatchedSource
from ecgen.results import Change
from ecgen.rules import dependency_pin
from ecgen.software import software_of
from ecgen.software.requirements import Need, Requirement
from ecgen.text import listing, plain_name
from ecgen.workspace.offers import Offer, Offers
from ecgen.workspace.requirements import Breach, Pins, Provider, builds_python, requirements_of
from ecgen.workspace.revision import Preference

_COMMON = 5  # so many easyconfigs must use a bundle for it to count as a build tool
_SETTLED = ("Python", "CUDA", "CUDAcore")  # they come with the toolchain, or are in the name of the file


class RequirementResolver:
    """Meets the requirements of one source. `section` is the easyconfig, or the part, that builds it."""

    def __init__(
        self, revision: BumpRevision, section: Easyconfig, source: PatchedSource, old_source: PatchedSource | None
    ) -> None:
        self._revision = revision
        self._section = section
        self._source = source
        self._old_source = old_source
        self._pins = Pins(section, source, revision.generation)
        self._old_requirements = requirements_of(section, old_source, section.target.python) if old_source else None
        self._unmet_for_build: list[Requirement] = []  # not met, which often does no harm
        self.wanted: list[Dependency] = []  # versions that have no easyconfig yet

    def proposals(self) -> Iterator[Proposal]:
        """Yield what to add or drop, and set the versions of listed dependencies on the way."""
        revision = self._revision
        revision.excused_rules.append(dependency_pin.CODE)
        for requirement in self._pins.requirements:
            if requirement.need is Need.PIN:
                self._follow_hint(requirement)
            elif requirement.need is Need.UNREAD:
                revision.warnings.append(str(requirement))
        self._meet_pins()
        for breach in self._pins.breaches():
            yield from self._mend_breach(breach)
        if unmet := self._unmet_for_build:
            names = listing(map(str, unmet), 6)
            revision.warnings.append(f"{unmet[0].where} wants {names} for the build, which no dependency brings")
        yield from self._propose_additions()
        yield from self._propose_removals()
        has_packages = any(requirement.need is Need.RUN for requirement in self._pins.requirements)
        if has_packages and (unknown := self._pins.environment.unknown):
            cause = f"the robot path lacks {listing(unknown)}"
            revision.warnings.append(f"whether every required package is there is not checked: {cause}")

    @property
    def has_requirements(self) -> bool:
        """Whether the source lists all that it needs, as a Python package does and a C library does not."""
        return any(
            requirement.need in (Need.RUN, Need.BUILD) or requirement.name == "Python"
            for requirement in self._pins.requirements
        )

    def _find_listed(self, name: str) -> Dependency | None:
        return next((entry for entry in self._revision.easyconfig.all_dependencies if entry.name == name), None)

    def _set_version(self, offer: Offer, was: Dependency, reason: str) -> None:
        revision, new = self._revision, offer.dependency
        for parameter in BOTH_LISTS:
            if any(entry.name == new.name for entry in revision.easyconfig.dependencies(parameter)):
                revision.draft.set_dependency(new, parameter)
        # This overrules what was chosen for the toolchain alone.
        revision.prefer(Preference(new.name, new.version))
        revision.changes[:] = (old for old in revision.changes if old.id != f"dependency:{new.name}/{was.version}")
        revision.changes.append(Change.of("dependency", f"{new.name}/{new.version}", reason, (offer.file,)))

    def _follow_hint(self, pin: Requirement) -> None:
        """Take the version that the makers test with, unless the released easyconfig has the listed one."""
        revision, listed = self._revision, self._find_listed(pin.name)
        released = revision.siblings.upstream
        if not listed or not listed.version or pin.accepts(listed.version) is not False:
            return
        if released and libraries_of(released).get(pin.name) == listed.version:
            return
        tested = f"{pin.where} tests with {pin.name} {pin.least_version}"
        if offer := Offers(revision, pin.name, listed).meeting(pin.accepts):
            self._set_version(offer, listed, tested)
        elif self._is_yet_to_make(listed) and listed.version.count(".") == str(pin.least_version).count("."):
            self._set_version(Offer(listed._replace(version=pin.least_version), pin.where, []), listed, tested)
        else:
            revision.warnings.append(f"{tested}, which the robot path lacks, so {listed.version} is used")

    def _is_yet_to_make(self, listed: Dependency) -> bool:
        """Whether it has no easyconfig, and so may as well be made in the version that the source wants."""
        suffix = self._revision.easyconfig.resolve(listed.suffix)
        return not self._revision.generation.available(listed.name, suffix, listed.toolchain)

    def _mend_breach(self, breach: Breach) -> Iterator[Proposal]:
        requirement, provider = breach.requirement, breach.provider
        if provider is None and self._was_required(requirement):
            return  # the old easyconfig did without, so something brings it under another name
        if provider and provider.name in _SETTLED:
            option = "--toolchain" if provider.name == "Python" else "--cuda"
            self._revision.warnings.append(f"{breach}; that takes another {option}")
        elif provider and provider.module is None:
            advice = f"--extension {provider.name} --version {requirement.least_version or 'V'}"
            self._revision.warnings.append(f"{breach}; bump the new file with {advice}")
        elif listed := self._entry_of(provider):
            yield from self._propose_other_version(breach, listed)
        elif fix := _find_provider(requirement, self._revision, may_be_bundle=provider is None):
            yield Proposal(fix, str(breach), (requirement.where,))
        elif requirement.need is Need.BUILD and provider is None:
            self._unmet_for_build.append(requirement)
        else:
            advice = "add it as an extension, make an easyconfig for it, or lift the demand with a patch"
            self._revision.warnings.append(f"{breach}; {advice}")

    def _meet_pins(self) -> None:
        """Set the versions that the build would stop at, and look anew, since they bring other packages."""
        revision = self._revision
        for breach in list(self._pins.breaches()):
            listed = self._entry_of(breach.provider)
            if listed and breach.is_sure and (offer := self._find_offer(listed, breach.requirement)):
                self._set_version(offer, listed, str(breach))
        self._pins = Pins(same_part(self._section, revision.easyconfig), self._source, revision.generation)

    def _entry_of(self, provider: Provider | None) -> Dependency | None:
        """Return the dependency whose version is that of the package. A bundle's need not be, even with its name."""
        if provider and provider.module and provider.is_listed and provider.version == provider.module.version:
            return None if provider.name in _SETTLED else self._find_listed(provider.module.name)
        return None

    def _find_offer(self, listed: Dependency, requirement: Requirement) -> Offer | None:
        return Offers(self._revision, listed.name, listed).meeting(self._meets_all(requirement))

    def _propose_other_version(self, breach: Breach, listed: Dependency) -> Iterator[Proposal]:
        revision, requirement = self._revision, breach.requirement
        if offer := self._find_offer(listed, requirement):
            fix = SetDependency(listed.name, offer.dependency.version, self._is_for_build(listed.name))
            yield Proposal(fix, str(breach), (requirement.where, offer.file))
            return
        cause = f"the robot path has no such version for {revision.easyconfig.toolchain}"
        revision.warnings.append(f"{breach}, and {cause}; make one, or lift the pin with a patch")
        if breach.is_sure and requirement.least_version:
            suffix = revision.easyconfig.resolve(listed.suffix)
            self.wanted.append(listed._replace(version=requirement.least_version, suffix=suffix))

    def _is_for_build(self, name: str) -> bool:
        return all(entry.name != name for entry in self._revision.easyconfig.dependencies())

    def _meets_all(self, requirement: Requirement) -> Callable[[str], bool]:
        """Return a test of all the bounds on a package, which a source may state in several places."""
        hard = (other for other in self._pins.requirements if other.need is requirement.need or other.need is Need.RUN)
        same = [other for other in hard if plain_name(other.name) == plain_name(requirement.name)]
        return lambda version: all(other.accepts(version) for other in same)

    def _was_required(self, requirement: Requirement) -> bool:
        had_same_toolchain = not any(change.kind == "toolchain" for change in self._revision.changes)
        names = (plain_name(other.name) for other in self._old_requirements or () if other.need is requirement.need)
        return had_same_toolchain and plain_name(requirement.name) in names

    def _propose_additions(self) -> Iterator[Proposal]:
        if self._old_source is None:
            return
        for requirement in software_of(self._section).new_packages(self._source, self._old_source):
            is_there = self._pins.environment.package(requirement.name)
            if not is_there and (fix := _find_provider(requirement, self._revision, may_be_bundle=False)):
                reason = f"{requirement.where} uses {requirement.name}, as the old release did not"
                yield Proposal(fix, reason, (requirement.where,), Certainty.LAST_RESORT)

    def _drop_fix(self, name: str) -> DropDependency:
        return DropDependency(name, build=self._is_for_build(name))

    def _propose_removals(self) -> Iterator[Proposal]:
        requirements, easyconfig = self._pins.requirements, self._revision.easyconfig
        for requirement in requirements:
            if requirement.need is Need.UNUSED and self._find_listed(requirement.name):
                yield Proposal(
                    self._drop_fix(requirement.name), f"{requirement.file} no longer asks for it", (requirement.where,)
                )
        # Another part of the file may need what this one no longer does.
        is_alone = sum(bool(section.values.get("checksums")) for section in (easyconfig, *easyconfig.parts)) <= 1
        if not is_alone or not any(requirement.need is Need.RUN for requirement in requirements):
            return
        current = {plain_name(requirement.name) for requirement in requirements}
        for old in self._old_requirements or ():
            if old.need is not Need.RUN or plain_name(old.name) in current:
                continue
            for provider in self._pins.environment.package(old.name):
                if provider.is_listed and provider.module and provider.is_sure:
                    reason = f"The old {old.where} required it, and the new source does not"
                    yield Proposal(self._drop_fix(provider.module.name), reason, (old.where,), Certainty.LAST_RESORT)


def _find_provider(requirement: Requirement, revision: BumpRevision, may_be_bundle: bool) -> SetDependency | None:
    """Return the fix that adds an easyconfig of that name, or else a bundle that holds it."""
    is_imported = requirement.need is Need.OPTIONAL and requirement.file.endswith(".py")
    is_for_build = requirement.need is not Need.RUN and not is_imported
    for name in revision.generation.names_like(requirement.name):
        offer = Offers(revision, name, None).meeting(requirement.accepts)
        if offer and _is_package(offer, revision):
            return SetDependency(name, offer.dependency.version, is_for_build)
    bundles = _bundles_with(requirement, revision) if may_be_bundle else ()
    if best := max(bundles, default=None):
        _, name, version = best
        return SetDependency(name, version, is_for_build)
    return None


def _bundles_with(requirement: Requirement, revision: BumpRevision) -> Iterator[tuple[int, str, str]]:
    """Yield the number of users, the name and the version of each bundle with the package. R has namesakes."""
    generation = revision.generation
    for path in generation.files_with_extension(requirement.name):
        with suppress(EcgenError):
            bundle = Easyconfig.read(path)
            parts = (part for part in bundle.parts if plain_name(part.name) == plain_name(requirement.name))
            users = generation.users(bundle.name, revision.easyconfig.name)[bundle.version]
            # Not jax for the sake of etils, but hatchling for hatch-vcs.
            is_collection = "bundle" in bundle.name or (requirement.need is Need.BUILD and users >= _COMMON)
            if is_collection and any(builds_python(part) and requirement.accepts(part.version) for part in parts):
                yield users, bundle.name, bundle.version


def _is_package(offer: Offer, revision: BumpRevision) -> bool:
    """Whether it is for Python, unlike the server Redis, and is not itself built on this software."""
    own = revision.easyconfig
    offered = revision.generation.read(own.resolved(offer.dependency))
    names = {dependency.name for dependency in offered.dependencies()} if offered else set()
    return "Python" in names and own.name not in (offer.dependency.name, *names)
