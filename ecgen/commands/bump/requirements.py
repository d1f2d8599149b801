"""Follows what the new source demands: it sets the versions that meet a pin, and proposes what to add or drop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from ecgen.commands.bump.dependencies import libraries_of
from ecgen.commands.bump.revision import BumpRevision
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.model import Dependency, Easyconfig, same_part
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import DropDependency, SetDependency
from ecgen.patches.apply import PatchedSource
from ecgen.results import Change
from ecgen.rules import dependency_pin
from ecgen.software import software_of
from ecgen.software.demands import Demand, Need
from ecgen.text import listing, plain_name
from ecgen.workspace.dependencies import Found, Offers
from ecgen.workspace.requirements import PARAMETERS, Breach, Pins, Provider, builds_python, demands_of

_COMMON = 5  # so many easyconfigs must use a bundle for it to count as a build tool


def offer_of(demand: Demand, revision: BumpRevision, may_be_bundle: bool) -> SetDependency | None:
    """An easyconfig of that name, or else a bundle that holds it."""
    is_imported = demand.need is Need.OPTIONAL and demand.file.endswith(".py")
    is_for_build = demand.need is not Need.RUN and not is_imported
    for name in revision.generation.names_like(demand.name):
        found = Offers(revision, name, None).meeting(demand.accepts)
        if found and _is_package(found, revision):
            return SetDependency(name, found.dependency.version, is_for_build)
    bundles = _bundles_with(demand, revision) if may_be_bundle else ()
    if best := max(bundles, default=None):
        _, name, version = best
        return SetDependency(name, version, is_for_build)
    return None


def _bundles_with(demand: Demand, revision: BumpRevision) -> Iterator[tuple[int, str, str]]:
    """How many easyconfigs use each, then its name and version. R has packages of the same names."""
    generation = revision.generation
    for path in generation.files_with_extension(demand.name):
        with suppress(EcgenError):
            bundle = Easyconfig.read(path)
            parts = (part for part in bundle.parts if plain_name(part.name) == plain_name(demand.name))
            users = generation.users(bundle.name, revision.easyconfig.name)[bundle.version]
            # Not jax for the sake of etils, but hatchling for hatch-vcs.
            is_collection = "bundle" in bundle.name or (demand.need is Need.BUILD and users >= _COMMON)
            if is_collection and any(builds_python(part) and demand.accepts(part.version) for part in parts):
                yield users, bundle.name, bundle.version


def _is_package(found: Found, revision: BumpRevision) -> bool:
    """Whether it is for Python, unlike the server Redis, and is not itself built on this software."""
    own, entry = revision.easyconfig, found.dependency
    path = revision.generation.find(entry.name, str(entry.version), own.resolve(entry.suffix), entry.toolchain)
    with suppress(EcgenError):
        names = {each.name for each in Easyconfig.read(path).dependencies()} if path else set()
        return "Python" in names and own.name not in (entry.name, *names)
    return False


_SETTLED = ("Python", "CUDA", "CUDAcore")  # they come with the toolchain, or are in the name of the file


class RequirementResolver:
    """The demands of one source. `section` is the easyconfig, or the part, that builds it."""

    def __init__(
        self, revision: BumpRevision, section: Easyconfig, source: PatchedSource, old_source: PatchedSource | None
    ) -> None:
        self._revision = revision
        self._section = section
        self._source = source
        self._old_source = old_source
        self._pins = Pins(section, source, revision.generation)
        self._before = demands_of(section, old_source, section.target.python) if old_source else None
        self._for_the_build: list[Demand] = []  # not met, which often does no harm
        self.wanted: list[Dependency] = []  # versions that have no easyconfig yet

    def proposals(self) -> Iterator[Proposal]:
        """The versions of listed dependencies are set on the way."""
        revision = self._revision
        revision.excused_rules.append(dependency_pin.CODE)
        for demand in self._pins.demands:
            if demand.need is Need.PIN:
                self._follow_hint(demand)
            elif demand.need is Need.UNREAD:
                revision.warnings.append(str(demand))
        self._meet_pins()
        for breach in self._pins.breaches():
            yield from self._mend(breach)
        if unmet := self._for_the_build:
            names = listing(map(str, unmet), 6)
            revision.warnings.append(f"{unmet[0].where} wants {names} for the build, which no dependency brings")
        yield from self._additions()
        yield from self._removals()
        has_packages = any(demand.need is Need.RUN for demand in self._pins.demands)
        if has_packages and (unknown := self._pins.environment.unknown):
            cause = f"the robot path lacks {listing(unknown)}"
            revision.warnings.append(f"whether every required package is there is not checked: {cause}")

    @property
    def has_requirements(self) -> bool:
        """Whether the source lists all that it needs, as a Python package does and a C library does not."""
        return any(it.need in (Need.RUN, Need.BUILD) or it.name == "Python" for it in self._pins.demands)

    # Versions

    def _listed(self, name: str) -> Dependency | None:
        easyconfig = self._revision.easyconfig
        return next((it for each in PARAMETERS for it in easyconfig.dependencies(each) if it.name == name), None)

    def _set(self, found: Found, was: Dependency, reason: str) -> None:
        revision, new = self._revision, found.dependency
        for parameter in PARAMETERS:
            if any(entry.name == new.name for entry in revision.easyconfig.dependencies(parameter)):
                revision.draft.set_dependency(new, parameter)
        # This overrules what was chosen for the toolchain alone.
        revision.changes[:] = (it for it in revision.changes if it.id != f"dependency:{new.name}/{was.version}")
        revision.warnings[:] = (it for it in revision.warnings if not it.startswith(f"{new.name} {was.version} is pr"))
        revision.changes.append(Change.of("dependency", f"{new.name}/{new.version}", reason, (found.file,)))

    def _follow_hint(self, pin: Demand) -> None:
        """What a released easyconfig of this very target has counts for more, since it has been through a build."""
        revision, listed = self._revision, self._listed(pin.name)
        released = revision.siblings.upstream
        if not listed or not listed.version or pin.accepts(listed.version) is not False:
            return
        if released and libraries_of(released).get(pin.name) == listed.version:
            return
        tested = f"{pin.where} tests with {pin.name} {pin.least_version}"
        if found := Offers(revision, pin.name, listed).meeting(pin.accepts):
            self._set(found, listed, tested)
        elif self._is_yet_to_make(listed) and listed.version.count(".") == str(pin.least_version).count("."):
            self._set(Found(listed._replace(version=pin.least_version), pin.where, []), listed, tested)
        else:
            revision.warnings.append(f"{tested}, which the robot path lacks, so {listed.version} is used")

    def _is_yet_to_make(self, listed: Dependency) -> bool:
        """Then it may as well be made in the version that the source wants."""
        suffix = self._revision.easyconfig.resolve(listed.suffix)
        return not self._revision.generation.available(listed.name, suffix, listed.toolchain)

    def _mend(self, breach: Breach) -> Iterator[Proposal]:
        demand, provider = breach.demand, breach.provider
        if provider is None and self._was_demanded(demand):
            return  # the old easyconfig did without, so something brings it under another name
        if provider and provider.name in _SETTLED:
            option = "--toolchain" if provider.name == "Python" else "--cuda"
            self._revision.warnings.append(f"{breach}; that takes another {option}")
        elif provider and provider.module is None:
            advice = f"--extension {provider.name} --version {demand.least_version or 'V'}"
            self._revision.warnings.append(f"{breach}; bump the new file with {advice}")
        elif listed := self._entry_of(provider):
            yield from self._other_version(breach, listed)
        elif fix := offer_of(demand, self._revision, may_be_bundle=provider is None):
            yield Proposal(fix, str(breach), (demand.where,))
        elif demand.need is Need.BUILD and provider is None:
            self._for_the_build.append(demand)
        else:
            advice = "add it as an extension, make an easyconfig for it, or lift the demand with a patch"
            self._revision.warnings.append(f"{breach}; {advice}")

    def _meet_pins(self) -> None:
        """Then all is looked at anew, since another version brings other packages."""
        revision = self._revision
        for breach in list(self._pins.breaches()):
            listed = self._entry_of(breach.provider)
            if listed and breach.is_sure and (found := self._meeting(listed, breach.demand)):
                self._set(found, listed, str(breach))
        self._pins = Pins(same_part(self._section, revision.easyconfig), self._source, revision.generation)

    def _entry_of(self, provider: Provider | None) -> Dependency | None:
        """The dependency whose version is that of the package. A bundle's need not be, even if it has its name."""
        if provider and provider.module and provider.is_listed and provider.version == provider.module.version:
            return None if provider.name in _SETTLED else self._listed(provider.module.name)
        return None

    def _meeting(self, listed: Dependency, demand: Demand) -> Found | None:
        return Offers(self._revision, listed.name, listed).meeting(self._meets_all(demand))

    def _other_version(self, breach: Breach, listed: Dependency) -> Iterator[Proposal]:
        revision, demand = self._revision, breach.demand
        if found := self._meeting(listed, demand):
            fix = SetDependency(listed.name, found.dependency.version, self._is_for_build(listed.name))
            yield Proposal(fix, str(breach), (demand.where, found.file))
            return
        cause = f"the robot path has no such version for {revision.easyconfig.toolchain}"
        revision.warnings.append(f"{breach}, and {cause}; make one, or lift the pin with a patch")
        if breach.is_sure and demand.least_version:
            suffix = revision.easyconfig.resolve(listed.suffix)
            self.wanted.append(listed._replace(version=demand.least_version, suffix=suffix))

    def _is_for_build(self, name: str) -> bool:
        return all(entry.name != name for entry in self._revision.easyconfig.dependencies())

    def _meets_all(self, demand: Demand) -> Callable[[str], bool]:
        """A source may bound a package from below in one place, and from above in another."""
        hard = (it for it in self._pins.demands if it.need is demand.need or it.need is Need.RUN)
        same = [it for it in hard if plain_name(it.name) == plain_name(demand.name)]
        return lambda version: all(it.accepts(version) for it in same)

    # Additions and removals

    def _was_demanded(self, demand: Demand) -> bool:
        had_same_toolchain = not any(change.kind == "toolchain" for change in self._revision.changes)
        names = (plain_name(it.name) for it in self._before or () if it.need is demand.need)
        return had_same_toolchain and plain_name(demand.name) in names

    def _additions(self) -> Iterator[Proposal]:
        if self._old_source is None:
            return
        for demand in software_of(self._section).new_packages(self._source, self._old_source):
            is_there = self._pins.environment.package(demand.name)
            if not is_there and (fix := offer_of(demand, self._revision, may_be_bundle=False)):
                reason = f"{demand.where} uses {demand.name}, as the old release did not"
                yield Proposal(fix, reason, (demand.where,), Certainty.LAST_RESORT)

    def _drop(self, name: str) -> DropDependency:
        return DropDependency(name, build=self._is_for_build(name))

    def _removals(self) -> Iterator[Proposal]:
        demands, easyconfig = self._pins.demands, self._revision.easyconfig
        for demand in demands:
            if demand.need is Need.UNUSED and self._listed(demand.name):
                yield Proposal(self._drop(demand.name), f"{demand.file} no longer asks for it", (demand.where,))
        # Another part of the file may need what this one no longer does.
        is_alone = sum(bool(section.values.get("checksums")) for section in (easyconfig, *easyconfig.parts)) <= 1
        if not is_alone or not any(it.need is Need.RUN for it in demands):
            return
        current = {plain_name(demand.name) for demand in demands}
        for old in self._before or ():
            providers = self._pins.environment.package(old.name) if old.need is Need.RUN else []
            for provider in providers if plain_name(old.name) not in current else ():
                if provider.is_listed and provider.module and provider.is_sure:
                    reason = f"The old {old.where} required it, and the new source does not"
                    yield Proposal(self._drop(provider.module.name), reason, (old.where,), Certainty.LAST_RESORT)
