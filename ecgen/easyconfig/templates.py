"""The constants and templates that EasyBuild gives an easyconfig, such as `SYSTEM` and `%(version)s`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ecgen.easyconfig.entries import Dependency

SYSTEM = {"name": "system", "version": "system"}

_STEMS = {
    "SOURCE": "%(name)s-%(version)s",
    "SOURCELOWER": "%(namelower)s-%(version)s",
    "SOURCE_LOWER": "%(namelower)s-%(version)s",
    "VERSION": "%(version)s",
    "V_VERSION": "v%(version)s",
}
_ARCHIVES = ("tar.gz", "tar.xz", "tar.bz2", "tgz", "txz", "tbz2", "tb2", "gtgz", "zip", "tar", "xz", "tar.Z")
_WHEELS = {"WHL": "py2.py3", "PY2_WHL": "py2", "PY3_WHL": "py3"}

# ARCH, HOME and OS_NAME depend on the machine, and stay unknown. So do the URLs that are the same for each version.
CONSTANTS: dict[str, object] = {
    "SYSTEM": SYSTEM,
    "EXTERNAL_MODULE": "EXTERNAL_MODULE",
    "MODULE_LOAD_ENV_HEADERS": "CPP_HEADERS",
    "SHLIB_EXT": "so",
    "GITHUB_RELEASE": "https://github.com/%(github_account)s/%(name)s/releases/download/v%(version)s",
    "GITHUB_LOWER_RELEASE": "https://github.com/%(github_account)s/%(namelower)s/releases/download/v%(version)s",
    **{
        f"{prefix}_{ending.replace('.', '_').upper()}": f"{stem}.{ending}"
        for prefix, stem in _STEMS.items()
        for ending in _ARCHIVES
    },
    **{
        f"{prefix}_{kind}": f"{_STEMS[prefix]}-{tag}-none-any.whl"
        for prefix in ("SOURCE", "SOURCELOWER", "SOURCE_LOWER")
        for kind, tag in _WHEELS.items()
    },
}

TEMPLATE = re.compile(r"%\((\w+)\)s")
_MAX_TEXT, _MAX_VALUE = 10_000, 1000
_PREFIXES = {"cuda": "cuda", "cudacore": "cuda", "java": "java", "perl": "perl", "python": "py", "r": "r"}
# The second spellings that EasyBuild 5 brought.
_SPELLINGS = {
    "name_letter": "nameletter",
    "name_letter_lower": "nameletterlower",
    "name_lower": "namelower",
    "toolchain_ver": "toolchain_version",
    "ver_maj": "version_major",
    "ver_maj_min": "version_major_minor",
    "ver_maj_min_patch": "version_major_minor_patch",
    "ver_min": "version_minor",
    "ver_min_patch": "version_minor_patch",
    "ver_patch": "version_patch",
    "version_prefix": "versionprefix",
    "version_suffix": "versionsuffix",
    **{
        f"{prefix}_{ending}": prefix + ending.replace("_", "")
        for prefix in _PREFIXES.values()
        for ending in ("ver", "maj_ver", "short_ver")
    },
}


def of_software(name: str, version: str) -> dict[str, str]:
    values = {"name": name, "namelower": name.lower(), "nameletter": name[0], "nameletterlower": name[0].lower()}
    numbers = version.split(".")
    values |= {"version": version, "version_major_minor": ".".join(numbers[:2])}
    values |= zip(("version_major", "version_minor", "version_patch"), numbers)
    if len(numbers) > 2:
        values |= {"version_minor_patch": ".".join(numbers[1:3]), "version_major_minor_patch": ".".join(numbers[:3])}
    return values


def of_dependencies(dependencies: Iterable[Dependency]) -> dict[str, str]:
    """Return the templates that dependencies define, such as `pyver` for Python."""
    values: dict[str, str] = {}
    for dependency in dependencies:
        prefix = _PREFIXES.get(dependency.name.lower())
        if prefix and dependency.version:
            numbers = dependency.version.split(".")
            values |= {f"{prefix}ver": dependency.version, f"{prefix}shortver": ".".join(numbers[:2])}
            values |= zip((f"{prefix}majver", f"{prefix}minver"), numbers)
    return values


def fill_in(text: str, values: Mapping[str, str]) -> str:
    """Fill in the templates of a text. One that is not among the values stays as it is."""

    def value_of(template: re.Match[str]) -> str:
        return values.get(_SPELLINGS.get(template[1], template[1]), template[0])[:_MAX_VALUE]

    for _ in range(2):  # versionsuffix holds templates of its own
        if "%(" in text and len(text) < _MAX_TEXT:
            text = TEMPLATE.sub(value_of, text)
    return text
