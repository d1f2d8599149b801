"""The modules and Python packages that are loaded for a build, and the requirements of a source that they break."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import Locator, tree_of
from ecgen.patches.apply import PatchedSource
from ecgen.software import software_of
from ecgen.software.requirements import Need, Requirement
from ecgen.text import plain_name

# Libraries and tools whose Python package of the same name is another thing, with other versions.
_NAMESAKES = ("protobuf", "flatbuffers", "brotli", "lz4", "zstd", "snappy", "graphviz", "blosc", "blosc2", "xxhash")
_COMMANDS = ("preconfigopts", "prebuildopts", "preinstallopts", "postinstallcmds", "buildcmd")
_EDITS = re.compile(r"\b(sed|perl|awk|grep|patch|cp|mv|rm|cd)\s|>")  # sed -i '/numpy/d' setup.py &&
_CAN_BE_BREACHED = (Need.RUN, Need.BUILD, Need.TEST, Need.TOOL)


def generation_of(easyconfig: Easyconfig, locator: Locator, beside: Sequence[Path]) -> RobotIndex:
    """Index the robot path for the easyconfig's toolchain. The checkout that it lies in counts too."""
    whole = easyconfig.whole_file
    roots = [*locator.robot_paths, *filter(None, (tree_of(folder, whole.name) for folder in beside))]
    return RobotIndex(whole.toolchain, list(dict.fromkeys(roots or beside)))


def builds_python(section: Easyconfig) -> bool:
    """Whether an easyconfig or a part is, beyond doubt, installed as a Python package."""
    whole, easyblock = section.whole_file, section.values.get("easyblock")
    if easyblock is None and section.is_extension:
        is_python = "Python" in str(whole.values.get("easyblock", whole.name))
        easyblock = whole.values.get("exts_defaultclass", "PythonPackage" if is_python else "")
    elif easyblock is None and section is not whole:
        easyblock = whole.values.get("default_easyblock")
    return easyblock in ("PythonPackage", "CargoPythonPackage", "VersionIndependentPythonPackage")


class Module(NamedTuple):
    """A dependency, be it that of another."""

    name: str
    version: str
    via: Dependency  # the entry in the easyconfig at hand that loads it
    parameter: str  # the list of that entry
    easyconfig: Easyconfig | None  # None if the robot path lacks it

    @property
    def is_listed(self) -> bool:
        return self.name == self.via.name


class Provider(NamedTuple):
    """What brings one package or tool."""

    name: str
    version: str
    module: Module | None  # None for an extension or component of the easyconfig at hand
    is_sure: bool = True  # it is that very package, and this is its version

    @property
    def is_listed(self) -> bool:
        """Whether it is an entry of the dependencies, whose version can be changed."""
        return bool(self.module and self.module.is_listed and plain_name(self.module.name) == plain_name(self.name))

    def __str__(self) -> str:
        if self.module is None or self.is_listed:
            return f"{self.name} {self.version}"
        if self.module.name == self.name:
            return f"{self.name} {self.version}, which {self.module.via.name} loads"
        return f"{self.name} {self.version}, in {self.module.name} {self.module.version}"


class Environment:
    """All that one easyconfig depends on, at any depth."""

    def __init__(self, easyconfig: Easyconfig, generation: RobotIndex) -> None:
        self._easyconfig = easyconfig.whole_file
        self._generation = generation

    @cached_property
    def modules(self) -> list[Module]:
        """The loaded modules, those for running first. Of one name, the listed one or else the nearest."""
        by_name: dict[str, Module] = {}
        for parameter in BOTH_LISTS:
            queue = [(self._easyconfig.resolved(entry), entry) for entry in self._easyconfig.dependencies(parameter)]
            for entry, via in queue:
                if entry.name in by_name:
                    continue
                easyconfig = self._generation.read(entry)
                by_name[entry.name] = Module(entry.name, entry.version or "", via, parameter, easyconfig)
                if easyconfig:
                    queue += ((easyconfig.resolved(below), via) for below in easyconfig.dependencies())
        return list(by_name.values())

    @property
    def unknown(self) -> list[str]:
        """The modules that may hold anything."""
        return [module.name for module in self.modules if module.easyconfig is None or module.easyconfig.unread_parts]

    def tool(self, name: str) -> list[Provider]:
        """Return the modules of that name, and the easyconfig's own parts, which then may be what is used."""
        modules = [Provider(name, module.version, module) for module in self.modules if module.name == name]
        parts = (part for part in self._easyconfig.parts if plain_name(part.name) == plain_name(name))
        return modules + [Provider(name, str(part.values["version"]), None, is_sure=False) for part in parts]

    def package(self, name: str) -> list[Provider]:
        """Return all that may bring a Python package."""
        wanted = plain_name(name)
        aliases = [f"{wanted}-python", f"python-{wanted}", f"py{wanted}"]
        aliases += [wanted.removesuffix("-python"), wanted.removeprefix("python-"), wanted.removeprefix("py")]
        alike = (provider for alias in aliases if alias != wanted for provider in self.packages.get(alias, ()))
        return [*self.packages.get(wanted, ()), *(provider._replace(is_sure=False) for provider in alike)]

    @cached_property
    def packages(self) -> dict[str, list[Provider]]:
        by_name: dict[str, list[Provider]] = {}
        inside = (provider for module in self.modules for provider in _providers_in(module))
        for provider in (*_parts_of(self._easyconfig, None), *inside):
            by_name.setdefault(plain_name(provider.name), []).append(provider)
        return by_name


def _parts_of(easyconfig: Easyconfig, module: Module | None) -> Iterator[Provider]:
    for part in easyconfig.parts:
        is_foreign = part.is_extension and easyconfig.values.get("exts_defaultclass") in ("RPackage", "PerlModule")
        if isinstance(part.values["version"], str) and not is_foreign:
            yield Provider(part.name, part.version, module, builds_python(part))


def _providers_in(module: Module) -> Iterator[Provider]:
    easyconfig = module.easyconfig
    if easyconfig is None:
        yield Provider(module.name, module.version, module, plain_name(module.name) not in _NAMESAKES)
        return
    parts = list(_parts_of(easyconfig, module))
    yield from parts
    if plain_name(module.name) not in (plain_name(part.name) for part in parts):
        has_own_easyblock = "easyblock" not in easyconfig.values and plain_name(module.name) not in _NAMESAKES
        is_for_python = has_own_easyblock and any(entry.name == "Python" for entry in easyconfig.dependencies())
        yield Provider(module.name, module.version, module, builds_python(easyconfig) or is_for_python)


class Breach(NamedTuple):
    """A requirement that is not met."""

    requirement: Requirement
    provider: Provider | None  # None if nothing brings it
    is_sure: bool  # the build would fail

    def __str__(self) -> str:
        if self.provider is None:
            return f"{self.requirement.where} wants {self.requirement}, which no dependency brings"
        return f"{self.requirement.where} wants {self.requirement}, not {self.provider}"


def requirements_of(section: Easyconfig, source: PatchedSource, python: str | None) -> list[Requirement]:
    """Return the requirements that bear on the way in which this easyconfig, or part, builds the source."""
    software, target = software_of(section), section.target
    requirements = software.requirements(source, target.cuda if target.has_cuda else None)
    if not software.has_knowledge and _starts_below(section, source):
        return []
    if not software.has_knowledge and not builds_python(section):
        requirements = [tool for tool in requirements if tool.need is Need.TOOL and tool.name != "Python"]
    holding = (requirement for requirement in requirements if requirement.holds_for(python))
    return [requirement for requirement in dict.fromkeys(holding) if not _is_edited(section, requirement)]


def _starts_below(section: Easyconfig, source: PatchedSource) -> bool:
    """Whether the build has other files to go by than those at the top."""
    folders = (section.resolve(str(section.values.get(name, ""))) for name in ("start_dir", "srcdir", "install_src"))
    tops = ("", ".", source.source.top_name)
    return any(folder.removeprefix("%(builddir)s").strip("/") not in tops for folder in folders)


def _inherited_values(section: Easyconfig) -> dict[str, Any]:
    """Return the parameters of a part, with those that it inherits from its bundle."""
    return section.whole_file.values | section.values


def _editing_commands(section: Easyconfig) -> str:
    """Return the commands that may change a file of the source before it is built."""
    values = _inherited_values(section)
    commands = (part for name in _COMMANDS for part in islice(parts_of(values.get(name)), MAX_SIZE))
    # One that cannot be determined may be anything.
    editing = (
        command
        for command in commands
        if isinstance(command, Unknown) or (isinstance(command, str) and _EDITS.search(command))
    )
    return " ".join(command if isinstance(command, str) else "?" for command in editing)


def _is_edited(section: Easyconfig, requirement: Requirement) -> bool:
    """Whether a command names the package, as when a maintainer lifts a pin with sed."""
    commands = _editing_commands(section).replace("%(python)s", "")
    return plain_name(requirement.name) in plain_name(commands) and requirement.need not in (Need.UNUSED, Need.UNREAD)


class Pins:
    """The requirements of one source on one easyconfig, or on one part of it."""

    def __init__(self, section: Easyconfig, source: PatchedSource, generation: RobotIndex) -> None:
        self._section = section
        self.environment = Environment(section, generation)
        python = next((tool.version for tool in self.environment.tool("Python")), None)
        self.requirements = requirements_of(section, source, python)

    def breaches(self) -> Iterator[Breach]:
        reported = set()
        for requirement in self.requirements:
            breach = self._find_breach(requirement) if requirement.need in _CAN_BE_BREACHED else None
            if breach and (key := (plain_name(requirement.name), requirement.specifier)) not in reported:
                reported.add(key)
                yield breach

    def _find_breach(self, requirement: Requirement) -> Breach | None:
        environment, is_tool = self.environment, requirement.need is Need.TOOL
        providers = environment.tool(requirement.name) if is_tool else environment.package(requirement.name)
        if not providers:
            is_known = not is_tool and not environment.unknown and environment.tool("Python")
            return Breach(requirement, None, False) if is_known else None
        culprit = next((provider for provider in providers if provider.is_sure), None)
        if culprit is None or any(requirement.accepts(provider.version) is not False for provider in providers):
            return None
        is_in_sight = is_tool or culprit.is_listed or culprit.module is None or not environment.unknown
        return Breach(requirement, culprit, is_in_sight and self._stops_build(requirement, culprit))

    def _stops_build(self, requirement: Requirement, culprit: Provider) -> bool:
        """Whether anything in the build would stop at it."""
        section, values = self._section, _inherited_values(self._section)
        if not requirement.is_sure or requirement.need is Need.BUILD or _editing_commands(section):
            return False
        if requirement.name == "Python":
            return "ignore-requires-python" not in str(values.get("installopts", ""))
        if requirement.need is Need.TOOL:
            is_cmake_build = "CMake" in str(section.values.get("easyblock", values.get("default_easyblock", "")))
            return is_cmake_build or software_of(section).has_knowledge
        is_loaded = culprit.module is None or culprit.module.parameter == "dependencies"
        return is_loaded and values.get("sanity_pip_check") is not False
