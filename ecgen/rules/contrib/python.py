"""How Python packages are installed, and how commands call Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import DEFAULTS, Easyconfig, listed_items
from ecgen.rules.contrib.style import list_lines
from ecgen.rules.contrib.upstream import Upstream
from ecgen.rules.inputs import Fault, error
from ecgen.text import MAX_COLUMNS, natural

_PIP_EASYBLOCKS = ("PythonPackage", "PythonBundle", "CargoPythonPackage", "CargoPythonBundle")
_ON_BY_DEFAULT = ("download_dep_fail", "sanity_pip_check", "use_pip")
_CALL = re.compile(r"\bpython (?:-[cm]|cc|\S*\w.py) ")  # python -c 'import kit'
_CALL_WITH_S = re.compile(r"\bpython (?:-\w+ )*-s ")
_AT_COMMAND_START = re.compile(rb"""((?:(?:^|[=\[,(])\s*['"]{1,3}|&&|;)\s*python) (?!-s )""")
_COMMANDS = ("sanity_check_commands", "runtest", "postinstallcmds")
_PYPI = "https://pypi.python.org/packages/source/%(nameletter)s/%(name)s"
_FIRST_WITHOUT_SUFFIX = "3.8.6"
_ALWAYS_FOR_ONE_PYTHON = ("Tkinter", "Z3")


def check_redundant(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    for name in _ON_BY_DEFAULT:
        message = f"{name} is True by default; leave it out"
        outer = [easyconfig.values, *(easyconfig.get(defaults, dict[str, object]()) for defaults in DEFAULTS.values())]
        can_go = not any(options.get(name) is False for options in outer)  # or else an inner True overrules that
        if easyconfig.values.get(name) is True:
            yield error(easyconfig.line_of(name), message, partial(Draft.remove_parameter, parameter=name))
        for defaults, options in zip(DEFAULTS.values(), outer[1:]):
            if options.get(name) is True:
                repair = partial(Draft.remove_key, parameter=defaults, key=name) if can_go else None
                yield error(easyconfig.line_of(defaults, name), f"{defaults}: {message}", repair)
        for part in easyconfig.parts:
            if part.own_options.get(name) is True:
                repair = partial(Draft.remove_parameter, parameter=name) if can_go else None
                yield error(part.line_of(name), f"{part.label}: {message}", repair)._replace(part=part)


def check_default_url(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    if easyconfig.get("easyblock", "") != "PythonPackage":
        return
    urls = [url for statement in easyconfig.statements_of("source_urls") for url in listed_items(statement)]
    if [ast.unparse(url) for url in urls] in (["PYPI_SOURCE"], ["PYPI_URL"], [repr(_PYPI)]):
        repair = partial(Draft.remove_parameter, parameter="source_urls")
        yield error(easyconfig.line_of("source_urls"), "source_urls is PyPI by default; leave it out", repair)


def check_pip_options(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    for section in (easyconfig, *easyconfig.parts):
        options = getattr(section, "own_options", section.values)
        if options.get("pip_no_build_isolation") is False and (section is easyconfig or section.is_extension):
            yield error(section.line_of("pip_no_build_isolation"), "pip_no_build_isolation must not be turned off")
    is_off = easyconfig.values.get("sanity_pip_check") is False and easyconfig.get("easyblock", "") in _PIP_EASYBLOCKS
    exempt = upstream.table("whitelist_pip_check", list[str]())
    if is_off and not any(re.match(pattern, easyconfig.path.name) for pattern in exempt):
        yield error(easyconfig.line_of("sanity_pip_check"), "sanity_pip_check must not be turned off")


def check_easyblock(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    easyblock, line = easyconfig.get("easyblock", ""), easyconfig.line_of("easyblock")
    if easyblock == "Bundle" and easyconfig.line_of("exts_defaultclass"):
        if easyconfig.determined("exts_defaultclass", easyconfig.values["exts_defaultclass"]) == "PythonPackage":
            yield error(line, "a bundle of Python packages needs the easyblock PythonBundle")
    elif easyblock in ("PythonBundle", "PythonPackage"):
        entries = map(easyconfig.resolved, easyconfig.all_dependencies)
        if any(entry.name == "Rust" or "-Rust-" in entry.suffix for entry in entries):
            yield error(line, f"with Rust, the easyblock must be Cargo{easyblock}")


def check_user_site(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    """The easyblocks for pip keep the user's own packages out by themselves."""
    if easyconfig.get("easyblock", "") in _PIP_EASYBLOCKS:
        return
    for number, line in enumerate(list_lines(easyconfig), 1):
        code = line.partition("# ")[0]
        if (call := _CALL.search(code)) and not _CALL_WITH_S.search(code):
            message = f"`{call[0].strip()}` would see the packages in ~/.local; use python -s"
            yield error(number, message, new_lines=_add_switch(easyconfig, number))


def _add_switch(easyconfig: Easyconfig, number: int) -> dict[int, bytes | None]:
    """Return the line with -s, if Python is plainly what it runs. Elsewhere it may be a pattern for sed."""
    statements = (statement for parameter in _COMMANDS for statement in easyconfig.statements_of(parameter))
    if not any(statement.lineno <= number <= (statement.end_lineno or 0) for statement in statements):
        return {}
    line = easyconfig.text.splitlines()[number - 1]
    new, count = _AT_COMMAND_START.subn(rb"\1 -s ", line)
    return {number: new} if count == line.count(b"python ") and len(new) <= MAX_COLUMNS else {}


def has_needless_suffix(easyconfig: Easyconfig) -> bool:
    """Whether the suffix names a Python that is the only one of its generation."""
    return _names_python(easyconfig) and _has_recent_python(easyconfig) is True


def check_suffix(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    line = easyconfig.line_of("versionsuffix")
    if has_needless_suffix(easyconfig):
        yield error(line, f"from Python {_FIRST_WITHOUT_SUFFIX} on, versionsuffix must not name its version")
    elif _has_recent_python(easyconfig) is False and not _names_python(easyconfig):
        # Upstream demands this only of a new file, which cannot be told here.
        yield Fault(line, f"before Python {_FIRST_WITHOUT_SUFFIX}, a new file needs -Python-%(pyver)s in versionsuffix")


def _names_python(easyconfig: Easyconfig) -> bool:
    return bool(re.search(r"-Python-[23]\.[0-9]+\.[0-9]", easyconfig.resolve(easyconfig.get("versionsuffix", ""))))


def _has_recent_python(easyconfig: Easyconfig) -> bool | None:
    """Return None if it has no Python, or may name any."""
    version = next((entry.version for entry in easyconfig.dependencies() if entry.name == "Python"), None)
    if version is None or easyconfig.name in _ALWAYS_FOR_ONE_PYTHON:
        return None
    return natural(easyconfig.resolve(version)) >= natural(_FIRST_WITHOUT_SUFFIX)


RULES = {
    "parameter-redundant": check_redundant,
    "source-url-default": check_default_url,
    "pip-option": check_pip_options,
    "python-easyblock": check_easyblock,
    "python-user-site": check_user_site,
    "python-suffix": check_suffix,
}
