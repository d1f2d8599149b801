"""Each dependency has an easyconfig, they can all be loaded together, and none is lacking or banned."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Replace
from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING
from ecgen.easyconfig.evaluate import read_by
from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.templates import SYSTEM
from ecgen.rules.contrib.upstream import Module, Upstream
from ecgen.rules.inputs import Fault, Repair, error
from ecgen.text import listing, natural

_COMPILE_NOTHING = ("Binary", "BinariesTarball", "JAR", "PackedBinary", "Tarball", "EB_VSCode")
_HEADERS_OR_BINARIES = ("ANIcalculator", "Eigen")
_FIRST_WITH_OPENSSL_WRAPPER = "10.3"  # of GCC


def check_missing(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    if _lacks_toolchain(easyconfig, upstream):
        message = f"the toolchain {easyconfig.toolchain} has no easyconfig, so the dependencies are not looked for"
        yield error(easyconfig.line_of("toolchain"), message)
        return
    for parameter in BOTH_LISTS:
        for entry, module, elsewhere in _find_lacking(easyconfig, parameter, upstream):
            if not elsewhere:
                yield _report_missing(easyconfig, parameter, entry, module, upstream.index_of(easyconfig))
        for name in (entry.name for entry in easyconfig.dependencies(parameter) if entry.version is None):
            yield Fault(
                easyconfig.line_of(parameter, name), f"{name} is not checked: its version depends on the machine"
            )


def check_elsewhere(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    if _lacks_toolchain(easyconfig, upstream):
        return
    for parameter in BOTH_LISTS:
        for _, module, path in _find_lacking(easyconfig, parameter, upstream):
            if path:
                is_released = upstream.contribution.locator.is_installed(path)
                advice = (
                    "EasyBuild ships it, so merge a newer develop" if is_released else f"copy it from {path.parent}"
                )
                yield error(easyconfig.line_of(parameter, module.name), f"the checkout lacks {path.name}; {advice}")


def _lacks_toolchain(easyconfig: Easyconfig, upstream: Upstream) -> bool:
    return any(module.path is None for module in upstream.toolchain_of(easyconfig))


def _find_lacking(
    easyconfig: Easyconfig, parameter: str, upstream: Upstream
) -> Iterator[tuple[Dependency | None, Module, Path | None]]:
    """Yield each dependency that upstream lacks, with its easyconfig on the robot path if that has one."""
    entries = {entry.name: entry for entry in easyconfig.dependencies(parameter)}
    roots = [*upstream.roots, *upstream.contribution.locator.robot_paths]
    robot = RobotIndex(upstream.index_of(easyconfig).toolchain, roots)
    for module in (module for module in upstream.modules_of(easyconfig, parameter) if module.path is None):
        entry = entries.get(module.name)
        yield entry, module, robot.find(module.name, module.version, module.suffix, entry.toolchain if entry else None)


def _report_missing(
    easyconfig: Easyconfig, parameter: str, entry: Dependency | None, module: Module, index: RobotIndex
) -> Fault:
    line = easyconfig.line_of(parameter, module.name)
    if "%(" in str(module):
        return Fault(line, f"{module} is not checked: ecgen cannot fill in its template")
    toolchain = entry and entry.toolchain
    versions = sorted(index.available(module.name, module.suffix, toolchain), key=natural, reverse=True)
    level = toolchain or easyconfig.toolchain
    message = f"{module} has no easyconfig for {'the system toolchain' if level.name == 'system' else level}"
    if not versions:
        return error(line, message)
    # Upstream would take no second version beside one that the generation uses.
    is_settled = not toolchain and len(versions) == 1 and index.users(module.name, easyconfig.name)[versions[0]]
    repair = plan_new_version(easyconfig, parameter, module, versions[0]) if is_settled else None
    return error(line, f"{message}, which has {listing(versions)}", repair)


def plan_new_version(easyconfig: Easyconfig, parameter: str, module: Module, version: str) -> Repair | None:
    """Return the repair that gives a listed module another version, unless more of the file hangs on the old one."""
    entries = [entry for entry in easyconfig.dependencies(parameter) if entry[:2] == module[:2]]
    if len(entries) != 1 or module.version in easyconfig.file_name:
        return None
    return partial(Draft.set_dependency, dependency=entries[0]._replace(version=version), parameter=parameter)


def check_conflict(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    lists = {module: name for name in reversed(BOTH_LISTS) for module in upstream.modules_of(easyconfig, name)}
    lists |= dict.fromkeys(upstream.toolchain_of(easyconfig), "toolchain")
    loaders = upstream.follow(lists)
    first: dict[str, Module] = {}
    for module in (module for module in loaders if module.path and module.path not in upstream.wrappers):
        if module.path and module.path.name == easyconfig.path.name:
            yield error(easyconfig.line_of(lists[loaders[module]]), f"it depends on itself, through {loaders[module]}")
        other = first.setdefault(module.name, module)
        if other.path != module.path:
            sides = " and ".join(_describe_loaded(side, loaders[side]) for side in (other, module))
            line = easyconfig.line_of(lists[loaders[other]], loaders[other].name)
            yield error(line, f"two modules of one name cannot be loaded together: {sides}")


def _describe_loaded(module: Module, loader: Module) -> str:
    name = module.path.stem if module.path else str(module)
    return name if module == loader else f"{name} (through {loader.name})"


def lacks_binutils(easyconfig: Easyconfig) -> bool:
    """Whether it compiles with GCCcore, which has no assembler or linker of its own, and has no binutils."""
    if easyconfig.toolchain.name != "GCCcore" or easyconfig.toolchain.version == "system":
        return False
    if easyconfig.get("easyblock", "") in _COMPILE_NOTHING or easyconfig.name in _HEADERS_OR_BINARIES:
        return False
    names = {entry.name for entry in easyconfig.all_dependencies}
    return names.isdisjoint(("binutils", "GCC")) and bool(easyconfig.source_entries or easyconfig.parts)


def plan_binutils(index: RobotIndex) -> Dependency | None:
    """Return the binutils of a GCCcore, if the robot path leaves no doubt."""
    versions = list(index.available("binutils", "", index.toolchain))
    if len(versions) > 1:
        versions = [version for version, _ in index.users("binutils", but_for="").most_common(1)]
    return Dependency("binutils", versions[0]) if versions else None


def check_binutils(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    exempt = [*upstream.table("non_build_blocks", list[str]()), *upstream.table("non_build_soft", list[str]())]
    if not lacks_binutils(easyconfig) or easyconfig.get("easyblock", "") in exempt or easyconfig.name in exempt:
        return
    binutils = plan_binutils(upstream.index_of(easyconfig))
    repair = binutils and partial(Draft.add_dependency, position=0, dependency=binutils, parameter=FOR_BUILDING)
    line = easyconfig.line_of(FOR_BUILDING) or easyconfig.line_of("toolchain")
    yield error(line, "with GCCcore, binutils must be a build dependency", repair or None)


def check_system_true(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    if easyconfig.toolchain.name == "system":
        return  # upstream's test does not see it there
    for parameter in BOTH_LISTS:
        for position, dependency in enumerate(easyconfig.dependencies(parameter)):
            if dependency.toolchain and easyconfig.values[parameter][position][3] is True:
                edit = Replace((parameter, position, 3), SYSTEM)
                message = f"the toolchain of {dependency.name} is True; write SYSTEM"
                yield error(easyconfig.line_of(parameter, dependency.name), message, methodcaller("apply", edit))


def check_banned(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    if easyconfig.name == "XZ" and easyconfig.version in ("5.6.0", "5.6.1"):
        yield error(easyconfig.line_of("version"), f"XZ {easyconfig.version} has a back door (CVE-2024-3094)")
    for parameter in BOTH_LISTS:
        for name, version, *_rest in easyconfig.dependencies(parameter):
            if name == "HDF5" and re.match(r"1\.[0-9]*[13579]\b", version or ""):
                yield error(easyconfig.line_of(parameter, name), f"HDF5 {version} is no stable release")
    is_recent = natural(easyconfig.toolchain.gcc or "") > natural(_FIRST_WITH_OPENSSL_WRAPPER)
    if is_recent and any(re.search("libssl|openssl", word.lower()) for word in _list_os_packages(easyconfig)):
        yield error(easyconfig.line_of("osdependencies"), "OpenSSL must be in dependencies, not in osdependencies")


def _list_os_packages(easyconfig: Easyconfig) -> list[str]:
    """Return the names in `osdependencies`, with those of eb's constants such as OS_PKG_OPENSSL_DEV."""
    constants = (name for statement in easyconfig.statements_of("osdependencies") for name in read_by(statement))
    return [*constants, *(part for part in parts_of(easyconfig.values.get("osdependencies")) if isinstance(part, str))]


RULES = {
    "dependency-missing": check_missing,
    "dependency-elsewhere": check_elsewhere,
    "dependency-conflict": check_conflict,
    "binutils": check_binutils,
    "system-true": check_system_true,
    "dependency-banned": check_banned,
}
