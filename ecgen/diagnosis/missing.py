"""Offers the dependency that installs what a build lacks, or the name that a Python package is imported by."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from functools import cache, cached_property, partial

from packaging.specifiers import SpecifierSet

from ecgen.decide.proposal import Basis, Proposal, Rank
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.model import Cause
from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING, FOR_RUNNING
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.fixes.base import InPart
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.parameter import SetModulename
from ecgen.logs.model import Run
from ecgen.results import CauseKind, Step
from ecgen.text import plain_name
from ecgen.workspace.offers import Offers
from ecgen.workspace.requirements import Environment, Module
from ecgen.workspace.revision import Revision
from ecgen.workspace.suppliers import Missing, Sort, Suppliers, find_modulenames, read_easyconfigs, sign_of

_SORTS = {"program": Sort.PROGRAM, "header": Sort.HEADER, "library": Sort.LIBRARY, "module": Sort.PYTHON_MODULE}
_PACKAGE_MANAGERS = {
    Sort.PERL_MODULE: r"@INC|\.pm\b|\w::\w|prerequisite",
    Sort.R_PACKAGE: r"no package called|not available for package",
    Sort.PYTHON_PACKAGE: r"which is not installed|the requirement|distribution|metadata|Python package",
}
# bash: line 1: kit: command not found
_TYPED_IN_THE_EASYCONFIG = re.compile(r"(?:^|[\s/])(?:ba)?sh: ")
# kit 1.0 has requirement numba>=0.58, but you have numba 0.57.
_DEMAND_OF_PIP = re.compile(
    r"(?:requirement|requires) (?P<name>[\w.-]+)(?P<version>[<>=!~][^\s;]*\w)[^,]*, but you have"
)
# CMake 3.27 or higher is required
_DEMAND_OF_A_TOOL = re.compile(r"\b(?P<name>\w{1,40}) (?:version )?(?P<version>\d[\d.]*) or (?:higher|newer|later)")
# failing sanity check for 'PyYAML' extension: command "python -c "import pyyaml"" failed; output:
_FAILED_IMPORT = re.compile(
    r"""(?:for '(?P<extension>[^'\s]+)' extension: )?command "\S*python\S* (?:-s )?-c "import (?P<module>[\w.]+)"" """
    r"""failed; output:\s+Traceback[^\n]*\s+File "<string>"[^\n]*\s+(?:import \S+\s+)?"""
    r"""(?:ModuleNotFound|Import)Error: (?P<error>No module named '?[\w.]+'?)"""
)


def missing_of(cause: Cause) -> Missing | None:
    """Tell what the entry of a cause says is missing."""
    for key, sort in _SORTS.items():
        if name := cause.names.get(key):
            return Missing(sort, name)
    if not (name := cause.names.get("package")):
        return None
    sorts = (sort for sort, words in _PACKAGE_MANAGERS.items() if re.search(words, cause.error or ""))
    return Missing(next(sorts, Sort.PACKAGE), name)


class DependencyFinder:
    """Looks on the robot path for what one run lacks."""

    def __init__(self, run: Run, context: BuildContext) -> None:
        self._run = run
        self._context = context
        self._advise = cache(self._advise_on_missing)  # thousands of tests may lack one thing

    def repair(self, cause: Cause) -> tuple[Cause, list[Proposal]]:
        """Offer the dependency that cures the cause, or else correct the advice to add one."""
        if cause.kind is not CauseKind.DEPENDENCY or (cause.entry and cause.entry.fixes):
            return cause, []
        missing, error = missing_of(cause), cause.error or ""
        advice: Proposal | str | None = None
        is_own_program = self._run.step is Step.SANITYCHECK and _TYPED_IN_THE_EASYCONFIG.search(error)
        with suppress(EcgenError):  # such as where the log does not give the toolchain
            if missing is None:
                advice = self._offer_other_version(error)
            elif not is_own_program:
                advice = self._advise(missing) or self._advise_on_own_import(missing, cause)
        if isinstance(advice, Proposal):
            return cause, [advice._replace(rank=Rank(Basis.ROBOT_PATH))]
        return cause._replace(advice=advice or cause.advice), []

    @cached_property
    def _revision(self) -> Revision:
        return self._context.sketch(self._run)

    @cached_property
    def _suppliers(self) -> Suppliers:
        return self._context.workspace.suppliers(self._revision.generation)

    @cached_property
    def _loaded(self) -> list[Module]:
        """The dependencies at any depth, and the modules of the toolchain."""
        generation = self._revision.generation
        holders = [self._revision.easyconfig, *read_easyconfigs(filter(None, [generation.definition]))]
        return [module for holder in holders for module in Environment(holder, generation).modules]

    @cached_property
    def _builds_in_isolation(self) -> bool:
        return any("pip-build-env-" in line.text for line in self._run.output)

    def _advise_on_missing(self, missing: Missing) -> Proposal | str | None:
        """Give the dependency to add, or else the advice that says why adding one is no cure, or else nothing."""
        if missing.sort is Sort.PYTHON_MODULE and self._builds_in_isolation:
            return "pip builds in isolation here, where no dependency is seen. Run it with --no-build-isolation"
        if owner := self._find_owner(missing):
            return f"No dependency lacks: {missing} is a part of {owner} itself. See how that is built and installed"
        signs = self._suppliers.find(missing)
        names = {plain_name(easyconfig.name) for easyconfig in signs}
        if not missing.sort.language:  # the library zstd is not the Python package
            names.add(plain_name(missing.stem))
        if loaded := [module for module in self._loaded if plain_name(module.name) in names]:
            return self._advise_on_loaded(missing, min(loaded, key=lambda module: module.parameter != FOR_RUNNING))
        ranked = [easyconfig for easyconfig in self._suppliers.rank(signs) if self._can_depend_on(easyconfig)]
        return self._offer(missing, ranked) if ranked else None

    def _find_owner(self, missing: Missing) -> str | None:
        """Name the software or the extension of this very build that should have brought it."""
        for name in filter(None, (self._run.extension, self._context.software.name)):
            if plain_name(name) == plain_name(missing.stem.partition(".")[0]):
                return name
        # An extension that is listed too late is no reason for a dependency either.
        return self._context.software.name if sign_of(self._revision.easyconfig, missing) else None

    def _advise_on_loaded(self, missing: Missing, module: Module) -> Proposal | str:
        is_for_building = self._run.step is Step.SANITYCHECK and module.parameter == FOR_BUILDING
        if is_for_building and self._revision.destination.before:  # a log does not tell the two lists apart
            reason = f"Installs {missing}, and is loaded only for the build"
            return Proposal(SetDependency(module.name, module.version or None), reason)
        loaded = f"{module.name} installs {missing}, and is a dependency already"
        if not module.is_listed:
            loaded += f", through {module.via.name}"
        if is_for_building:
            return f"{loaded}. If it is one only for the build, list it in dependencies"
        if missing.sort.language:
            return f"{loaded}. See that the command keeps the search path, and runs the same {missing.sort.language}"
        return f"{loaded}. Tell the build where it is, or use a version that the software accepts"

    def _advise_on_own_import(self, missing: Missing, cause: Cause) -> str | None:
        """Doubt a module that no easyconfig installs, if the software's own package imports it."""
        name, lines = self._context.software.name, cause.excerpt.lines if cause.excerpt else ()
        frames = [line.text.lower() for line in lines if line.text.lstrip().startswith('File "')]
        if missing.sort is not Sort.PYTHON_MODULE or not frames or f"site-packages/{name.lower()}/" not in frames[-1]:
            return None
        return (
            f"No easyconfig installs {missing}. If it is a file of {name} that is imported as in Python 2, patch the "
            "import. Otherwise its package has to be an extension or a dependency"
        )

    def _offer_other_version(self, error: str) -> Proposal | None:
        """Offer the version that an error demands of a listed dependency, if the toolchain has one."""
        demand = _DEMAND_OF_PIP.search(error) or _DEMAND_OF_A_TOOL.search(error)
        if demand is None:
            return None
        is_tool, wanted = demand.re is _DEMAND_OF_A_TOOL, plain_name(demand["name"])
        specifier = f">={demand['version']}" if is_tool else demand["version"]
        # The compiler of Rust is rustc.
        listed = (entry for parameter in BOTH_LISTS for entry in self._revision.easyconfig.dependencies(parameter))
        entry = next((entry for entry in listed if wanted in (plain_name(entry.name), f"{entry.name.lower()}c")), None)
        offer = entry and Offers(self._revision, entry.name, entry).meeting(partial(_is_accepted, specifier))
        if not (entry and offer) or offer.dependency.version == entry.version:
            return None
        fix = SetDependency(entry.name, offer.dependency.version, is_tool)
        return Proposal(fix, f"The build demands {specifier}, and has {entry.version}", (offer.file,))

    def _can_depend_on(self, supplier: Easyconfig) -> bool:
        """Rule out one that needs this very software, or that is built for another Python."""
        below = {
            module.name: module.version
            for module in Environment(supplier, self._revision.generation).modules
            if module.parameter == FOR_RUNNING
        }
        pythons = {below.get("Python"), self._revision.easyconfig.target.python} - {None, ""}
        is_own = self._context.software.name in (supplier.name, *below)
        return not is_own and len({str(version).partition(".")[0] for version in pythons}) < 2

    def _offer(self, missing: Missing, ranked: list[Easyconfig]) -> Proposal | None:
        name = ranked[0].name
        versions = {easyconfig.version for easyconfig in ranked if easyconfig.name == name}
        offer = Offers(self._revision, name, None).meeting(versions.__contains__)
        if offer is None:
            return None
        fix = SetDependency(name, offer.dependency.version, self._is_for_building(missing, name))
        return Proposal(fix, f"Installs {missing}", (offer.file,))

    def _is_for_building(self, missing: Missing, name: str) -> bool:
        if self._run.step is Step.SANITYCHECK:
            return False
        if missing.sort is Sort.PROGRAM or self._run.failures:
            return True
        if usual := self._suppliers.usual_list(name):
            return usual == FOR_BUILDING
        return missing.sort is Sort.PYTHON_MODULE or self._run.step is Step.TEST


def _is_accepted(specifier: str, version: str) -> bool:
    with suppress(ValueError):  # not all versions follow Python's rules
        return SpecifierSet(specifier).contains(version)
    return False


def find_modulename_fixes(cause: Cause, run: Run, context: BuildContext) -> list[Proposal]:
    """Offer another name for each package that EasyBuild's own check could not import."""
    text = "\n".join(line.text for line in run.message)
    proposals = []
    for extension, failed, error in dict.fromkeys(_FAILED_IMPORT.findall(text)):
        is_this_error = error in (cause.error or "")
        known = _find_modulename(extension or context.software.name, run, context) if is_this_error else None
        if known is None or known[0] == failed:
            continue
        modulename, reason = known
        fix = SetModulename(modulename)
        proposals.append(Proposal(InPart(fix, extension) if extension else fix, reason, rank=Rank(Basis.ROBOT_PATH)))
    return proposals


def _find_modulename(package: str, run: Run, context: BuildContext) -> tuple[str, str] | None:
    """Give the name to import a package by, and how that is known."""
    installed = [name for wheel, name in run.import_names if plain_name(wheel) == plain_name(package)]
    if len(installed) == 1:
        return installed[0], f"The log shows that {package} installs {installed[0]}"
    stated = find_modulenames(context.workspace.locator.robot_paths, package)
    for modulename, _ in Counter(modulename for modulename, _ in stated).most_common(1):
        return modulename, f"Upstream imports {package} by this name, as in {dict(stated)[modulename].name}"
    return None
