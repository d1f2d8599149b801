"""The names that EasyBuild defines before it reads an easyconfig."""

from __future__ import annotations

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
