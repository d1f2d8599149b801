"""Parameters that upstream demands, forbids or wants in another form."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.evaluate import read_by
from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import FIRST_NAMES, KNOWN_PARAMETERS, REQUIRED, SECOND_NAMES, is_helper
from ecgen.rules.contrib.upstream import Upstream
from ecgen.rules.inputs import Fault, error
from ecgen.text import did_you_mean

_DEPRECATED = {
    "parallel": "maxparallel",
    **dict.fromkeys(("allow_append_abs_path", "allow_prepend_abs_path", "modextrapaths_append"), "modextrapaths"),
}
_MODULE_CLASSES = """
    ai astro bio cae chem compiler data dataset debugger devel geo ide lang lib math mpi numlib perf phys quantum system
    toolchain tools vis
"""
_INSTALL_NOTHING = ("BuildEnv", "CrayToolchain", "ModuleRC", "SystemCompiler", "SystemCompilerGCC", "Toolchain")
_WITH_SANITY_PATHS = re.compile(r"(Cargo|CMake|ConfigureMake)?Python(Package|Bundle)|GoPackage|Julia.*|PerlBundle")
_SAY_WHERE_FROM = ("source_urls", "download_instructions", "crates", "channels")
_WITHOUT_OWN_SOURCE = ("imkl-FFTW", "minizip", "gnupg-bundle")
_OPTIONS_WITH_PARAMETERS = {
    "-DCMAKE_BUILD_TYPE": "build_type",
    r"-DCMAKE_INSTALL_LIBDIR(?=(:PATH)?=\S)": "install_libdir",
}
_SITE_PACKAGES = re.compile(r"lib/python[0-9]\.[0-9]+/site-packages")


def check_unknown(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    easyblock = _name_easyblock(easyconfig)
    known = upstream.parameters_of(easyblock)
    if known is None and upstream.has_easyblocks:
        yield error(easyconfig.line_of("easyblock"), f"the installed EasyBuild has no easyblock {easyblock}")
        return
    for name in easyconfig.values:
        if is_helper(name) or name in (*_DEPRECATED, *FIRST_NAMES, *SECOND_NAMES, *(known or KNOWN_PARAMETERS)):
            continue
        if any(fnmatchcase(name, pattern) for pattern in known or () if "*" in pattern):
            continue
        advice = "a variable's name must begin with local_"
        if known is None:
            yield Fault(easyconfig.line_of(name), f"{name} is not checked, since no EasyBuild is installed; {advice}")
        else:
            cause = f"{name} is no parameter of {easyblock}{did_you_mean(name, known)}"
            yield error(easyconfig.line_of(name), f"{cause}; {advice}")


def _name_easyblock(easyconfig: Easyconfig) -> str:
    words = {"-": "minus", "+": "plus", ".": "period", "_": "underscore", " ": "space", "#": "hash", "@": "atsign"}
    own = "EB_" + "".join(f"_{words[letter]}_" if letter in words else letter for letter in easyconfig.name)
    return easyconfig.get("easyblock", "").rpartition(".")[2] or own


def check_required(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    for name in REQUIRED:
        if name not in easyconfig.values:
            yield error(None, f"{name} is not set")


def check_deprecated(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    for old, new in _DEPRECATED.items():
        if old in easyconfig.values:
            new_lines = _rename_parallel(easyconfig) if old == "parallel" else {}
            yield error(easyconfig.line_of(old), f"{old} is deprecated; use {new}", new_lines=new_lines)


def _rename_parallel(easyconfig: Easyconfig) -> dict[int, bytes | None]:
    statements = easyconfig.statements_of("parallel")
    if len(statements) != 1 or "maxparallel" in easyconfig.values or "parallel" in read_by(easyconfig.tree):
        return {}
    number = statements[0].lineno
    line = easyconfig.text.splitlines()[number - 1]
    return {number: b"max" + line} if line.startswith(b"parallel") else {}


def check_moduleclass(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    if easyconfig.get("moduleclass", "") not in _MODULE_CLASSES.split():
        message = f"moduleclass must be one of {', '.join(_MODULE_CLASSES.split())}"
        yield error(easyconfig.line_of("moduleclass"), message)


def check_source_url(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    has_no_source = easyconfig.get("easyblock", "") in (*_INSTALL_NOTHING, "Bundle", "SystemMPI")
    if has_no_source or easyconfig.name in _WITHOUT_OWN_SOURCE:
        return
    if any(easyconfig.values.get(name) not in (None, "", [], ()) for name in _SAY_WHERE_FROM):
        return
    options = [entry for entry in easyconfig.source_entries if isinstance(entry, dict)]
    options += (part.own_options for part in easyconfig.parts)
    if any("source_urls" in entry or "git_config" in entry for entry in options):
        return
    easyblock = _name_easyblock(easyconfig)
    if "Python" not in easyblock and "PythonPackage" not in upstream.lineage_of(easyblock):  # those default to PyPI
        is_sure = upstream.has_easyblocks or not easyblock.startswith("EB_")
        yield Fault(easyconfig.line_of("sources"), "neither source_urls nor download_instructions is set", is_sure)


def check_sanity_paths(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    paths = easyconfig.get("sanity_check_paths", dict[object, object]())
    line = easyconfig.line_of("sanity_check_paths")
    lists = [easyconfig.determined("sanity_check_paths", value) for value in paths.values()]
    is_well_formed = set(paths) == {"files", "dirs"} and all(isinstance(value, list) for value in lists) and any(lists)
    if paths and not is_well_formed:
        yield error(line, "sanity_check_paths must have just the lists 'files' and 'dirs', and not both empty")
    elif not paths and _needs_sanity_paths(easyconfig, upstream):
        yield error(line, f"the generic easyblock {easyconfig.get('easyblock', '')} needs sanity_check_paths")


def _needs_sanity_paths(easyconfig: Easyconfig, upstream: Upstream) -> bool:
    easyblock = easyconfig.get("easyblock", "")
    exempt = [*_INSTALL_NOTHING, *upstream.table("test_pr_sanity_check_paths.whitelist", list[str]())]
    if not easyblock or easyblock.startswith("EB_") or easyblock in exempt or _WITH_SANITY_PATHS.fullmatch(easyblock):
        return False
    if easyblock != "Bundle":
        return True
    if "sanity_check_components" in easyconfig.values or easyconfig.get("sanity_check_all_components", False):
        return False
    # Without upstream's list, a bundle that installs nothing itself may be on it.
    exempt_bundles = upstream.table("bundles_whitelist", [] if easyconfig.parts else [easyconfig.name])
    return easyconfig.name not in exempt_bundles


def check_build_options(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    options = dict(_OPTIONS_WITH_PARAMETERS)
    if easyconfig.get("easyblock", "") == "MesonNinja":
        options["--buildtype(?=[ =])"] = "buildtype"
    texts = [part for part in parts_of(easyconfig.values.get("configopts")) if isinstance(part, str)]
    texts = texts or [str(literal.value) for literal in easyconfig.literals_of("configopts")]
    for pattern, parameter in options.items():
        if match := re.search(pattern, " ".join(texts)):
            yield error(easyconfig.line_of("configopts"), f"configopts has {match[0]}; set {parameter} instead")
    if easyconfig.determined("build_type", easyconfig.values.get("build_type")) == "Release":
        repair = partial(Draft.remove_parameter, parameter="build_type")
        yield error(easyconfig.line_of("build_type"), "build_type is 'Release' by default; leave it out", repair)


def check_module_paths(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    for key, value in _list_written_items(easyconfig, "modextrapaths"):
        if key.value == "CPATH":
            line = easyconfig.text.splitlines()[key.lineno - 1]
            new = line[: key.col_offset] + b"MODULE_LOAD_ENV_HEADERS" + line[key.end_col_offset :]
            is_free = "MODULE_LOAD_ENV_HEADERS" not in read_by(easyconfig.tree)
            message = "modextrapaths has 'CPATH'; use the constant MODULE_LOAD_ENV_HEADERS"
            yield error(key.lineno, message, new_lines={key.lineno: new} if is_free else {})
        paths = [easyconfig.resolve(str(node.value)) for node in ast.walk(value) if isinstance(node, ast.Constant)]
        if key.value == "PYTHONPATH" and any(map(_SITE_PACKAGES.fullmatch, paths)):
            can_go = len(paths) == 1 and isinstance(easyconfig.values["modextrapaths"], dict)
            repair = partial(Draft.remove_key, parameter="modextrapaths", key="PYTHONPATH") if can_go else None
            yield error(key.lineno, "EasyBuild adds site-packages to PYTHONPATH itself; leave it out", repair)
    for parameter in ("modextrapaths", "modextravars"):
        for key, _value in _list_written_items(easyconfig, parameter):
            if key.value == "R_LIBS":
                yield error(key.lineno, f"{parameter} has 'R_LIBS'; use 'R_LIBS_SITE'")


def _list_written_items(easyconfig: Easyconfig, parameter: str) -> list[tuple[ast.Constant, ast.expr]]:
    """Return the items of a dict as written, which have lines, and can be read even if one of them is unknown."""
    values = (statement.value for statement in easyconfig.statements_of(parameter) if isinstance(statement, ast.Assign))
    items = (item for value in values if isinstance(value, ast.Dict) for item in zip(value.keys, value.values))
    return [(key, value) for key, value in items if isinstance(key, ast.Constant)]


def check_fetch_skipped(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    if "checksums" in easyconfig.values and "fetch" in easyconfig.whole("skipsteps", list[str]()):
        yield error(easyconfig.line_of("skipsteps"), "skipsteps has 'fetch', so no checksum would be verified")


def check_extension_repeated(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    names = set()
    for part in (part for part in easyconfig.parts if part.is_extension):
        if part.name in names:
            yield error(part.line_of("name"), f"exts_list has {part.name} a second time")
        names.add(part.name)


RULES = {
    "parameter-unknown": check_unknown,
    "parameter-missing": check_required,
    "parameter-deprecated": check_deprecated,
    "moduleclass": check_moduleclass,
    "source-url": check_source_url,
    "sanity-paths": check_sanity_paths,
    "build-option": check_build_options,
    "module-path": check_module_paths,
    "fetch-skipped": check_fetch_skipped,
    "extension-repeated": check_extension_repeated,
}
