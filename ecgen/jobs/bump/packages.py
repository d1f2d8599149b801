"""Finds the easyconfig that would bring a Python package."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import SetDependency
from ecgen.software.demands import Demand, Need
from ecgen.text import plain_name
from ecgen.workspace.dependencies import Found, Offers
from ecgen.workspace.environment import builds_python
from ecgen.workspace.revision import Revision

_COMMON = 5  # so many easyconfigs must use a bundle for it to count as a build tool


def offer_of(demand: Demand, revision: Revision, may_be_bundle: bool) -> SetDependency | None:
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


def _bundles_with(demand: Demand, revision: Revision) -> Iterator[tuple[int, str, str]]:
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


def _is_package(found: Found, revision: Revision) -> bool:
    """Whether it is for Python, unlike the server Redis, and is not itself built on this software."""
    own, entry = revision.easyconfig, found.dependency
    path = revision.generation.find(entry.name, str(entry.version), own.resolve(entry.suffix), entry.toolchain)
    with suppress(EcgenError):
        names = {each.name for each in Easyconfig.read(path).dependencies()} if path else set()
        return "Python" in names and own.name not in (entry.name, *names)
    return False
