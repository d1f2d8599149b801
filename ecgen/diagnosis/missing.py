"""Offers the dependency that installs what a build lacks, or the name that a Python package is imported by."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.model import Cause
from ecgen.easyconfig.dependencies import FOR_BUILDING, FOR_RUNNING
from ecgen.easyconfig.model import Easyconfig
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.in_part import InPart
from ecgen.fixes.parameter import SetModulename
from ecgen.logs.model import Run
from ecgen.results import Step
from ecgen.text import plain_name
from ecgen.workspace.dependencies import Offers
from ecgen.workspace.environment import Environment, Module
from ecgen.workspace.revision import Revision
from ecgen.workspace.suppliers import Missing, Sort, find_modulenames, sign_of

_SORTS = {"program": Sort.PROGRAM, "header": Sort.HEADER, "library": Sort.LIBRARY, "module": Sort.PYTHON_MODULE}
_PACKAGE_MANAGERS = {
    Sort.PERL_MODULE: r"@INC|\.pm\b|\w::\w|prerequisite",
    Sort.R_PACKAGE: r"no package called|not available for package|required by '|could not be loaded",
    Sort.PYTHON_PACKAGE: r"not installed|(?i:distribution|requirement|metadata)",
}
# bash: line 1: kit: command not found
_TYPED_IN_THE_EASYCONFIG = re.compile(r"(?:^|[\s/])(?:ba)?sh: ")
# failing sanity check for 'PyYAML' extension: command "python -c "import pyyaml"" failed; output:
_FAILED_IMPORT = re.compile(
    r"""(?:for '(?P<extension>[^'\s]+)' extension: )?command "\S*python\S* (?:-s )?-c "import (?P<module>[\w.]+)"" """
    r"""failed; output:\s+Traceback[^\n]*\s+File "<string>"[^\n]*\s+(?:import \S+\s+)?"""
    r"""(?:ModuleNotFound|Import)Error: No module named"""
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
    """Looks on the robot path for what one run lacks. `revision` is its easyconfig, as far as that is known."""

    def __init__(self, run: Run, revision: Revision, is_exact: bool) -> None:
        self._run = run
        self._revision = revision
        self._is_exact = is_exact
        self._easyconfig = revision.easyconfig
        self._generation = revision.generation
        self._suppliers = revision.workspace.suppliers(self._generation)

    def advise(self, missing: Missing, error: str) -> Proposal | str | None:
        """Give the dependency to add, or else the advice that says why adding one is no cure, or else nothing."""
        if owner := self._find_owner(missing):
            return f"No dependency lacks: {missing} is a part of {owner} itself. See how that is built and installed"
        if (
            self._run.step is Step.SANITYCHECK
            and missing.sort is Sort.PROGRAM
            and _TYPED_IN_THE_EASYCONFIG.search(error)
        ):
            return None  # a sanity check runs the software's own programs
        if missing.sort is Sort.PYTHON_MODULE and any("pip-build-env-" in line.text for line in self._run.output):
            return "pip builds in isolation here, where no dependency is seen. Run it with --no-build-isolation"
        signs = self._suppliers.find(missing)
        names = {plain_name(easyconfig.name) for easyconfig in signs}
        if not missing.sort.language:  # the library zstd is not the Python package
            names.add(plain_name(missing.stem))
        loaded = [module for module in self._loaded if plain_name(module.name) in names]
        if loaded:
            return self._advise_on_loaded(missing, min(loaded, key=lambda module: module.parameter != FOR_RUNNING))
        ranked = [easyconfig for easyconfig in self._suppliers.rank(signs) if self._can_depend_on(easyconfig)]
        return self._offer(missing, ranked) if ranked else None

    def _find_owner(self, missing: Missing) -> str | None:
        """Name the software or the extension of this very build that should have brought it."""
        own_names = filter(None, (self._run.extension, self._easyconfig.name))
        own = plain_name(missing.stem.partition(".")[0])
        if name := next((name for name in own_names if plain_name(name) == own), None):
            return name
        # An extension that is listed too late is no reason for a dependency either.
        return self._easyconfig.name if sign_of(self._easyconfig, missing) else None

    @cached_property
    def _loaded(self) -> list[Module]:
        """The dependencies at any depth, and the modules of the toolchain."""
        definition = self._generation.definition
        holders = [self._easyconfig, *([Easyconfig.read(definition)] if definition else [])]
        return [module for holder in holders for module in Environment(holder, self._generation).modules]

    def _advise_on_loaded(self, missing: Missing, module: Module) -> Proposal | str:
        is_for_building = self._run.step is Step.SANITYCHECK and module.parameter == FOR_BUILDING
        if is_for_building and self._is_exact:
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

    def _can_depend_on(self, supplier: Easyconfig) -> bool:
        """Rule out one that needs this very software, or that is built for another Python."""
        below = {
            module.name: module.version
            for module in Environment(supplier, self._generation).modules
            if module.parameter == FOR_RUNNING
        }
        pythons = {below.get("Python"), self._easyconfig.target.python} - {None, ""}
        is_own = self._easyconfig.name in (supplier.name, *below)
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


def find_modulename_fixes(run: Run, cause: Cause, context: BuildContext) -> list[Proposal]:
    """Offer another name for each package that EasyBuild's own check could not import."""
    if "No module named" not in (cause.error or ""):
        return []
    text = "\n".join(line.text for line in run.message)
    proposals = []
    for extension, failed in dict(_FAILED_IMPORT.findall(text)).items():
        known = _find_modulename(extension or context.software.name, run, context)
        if known is None or known[0] == failed:
            continue
        modulename, reason = known
        fix = SetModulename(modulename)
        proposals.append(Proposal(InPart(fix, extension) if extension else fix, reason))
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
