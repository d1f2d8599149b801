"""EasyBuild's settings as `eb` reads them: from the environment, or else from its configuration files."""

from __future__ import annotations

import configparser
import getpass
import os
import pwd
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ecgen.errors import EcgenError

_SYSTEM_FOLDER, _OLD_SYSTEM_FOLDER = "/etc/xdg", "/etc"
# eb takes any of its general options from any of these, the last one first.
_SECTIONS = (
    *("MAIN", "basic", "config", "easyconfig", "github"),
    *("informative", "override", "package", "regtest", "software"),
)


class Settings:
    """The options that say where files are."""

    def __init__(self, default_robot_paths: Sequence[Path]) -> None:
        self._default_robot_paths = default_robot_paths

    @property
    def robot_paths(self) -> list[Path]:
        robot = self._get("robot")
        first = _absolute_paths(robot.split(os.pathsep)) if robot else []
        return first + with_default(self._get("robot-paths") or "", self._default_robot_paths)

    @property
    def source_paths(self) -> list[Path]:
        if sourcepath := self._get("sourcepath"):
            return _absolute_paths(sourcepath.split(os.pathsep))
        prefix = self._get("prefix") or os.path.expanduser("~/.local/easybuild")
        return _absolute_paths([os.path.join(prefix, "sources")])

    def _get(self, option: str) -> str | None:
        variable = "EASYBUILD_" + option.upper().replace("-", "_")
        if variable in os.environ:
            return os.environ[variable]
        if not self._files:
            return None
        for section in reversed(_SECTIONS):
            try:
                if self._parser.has_option(section, option):
                    return self._parser.get(section, option)
            except configparser.Error as error:
                cause = f"EasyBuild's setting {option} cannot be filled in: {error}"
                raise EcgenError(cause, ", ".join(self._files)) from error
        return None

    @cached_property
    def _files(self) -> list[str]:
        """The configuration files, of which a later one overrides an earlier one."""
        files = _find_system_files()
        home = os.environ.get("XDG_CONFIG_HOME", os.path.expanduser("~/.config"))
        files.append(os.path.join(home, "easybuild", "config.cfg"))
        for named in filter(None, os.environ.get("EASYBUILD_CONFIGFILES", "").split(",")):
            if not os.path.isfile(named):
                raise EcgenError("no such file, though EASYBUILD_CONFIGFILES names it", named)
            files.append(named)
        ignored = os.environ.get("EASYBUILD_IGNORECONFIGFILES", "").split(",")
        return [file for file in files if file not in ignored and os.path.isfile(file)]

    @cached_property
    def _parser(self) -> configparser.ConfigParser:
        parser = configparser.ConfigParser(strict=False)
        parser.optionxform = str  # type: ignore[assignment, method-assign]  # names keep their case
        parser.read_dict({"DEFAULT": {name: value.replace("%", "%%") for name, value in self._constants.items()}})
        for file in self._files:
            try:
                parser.read(file, encoding="utf-8-sig")
            except (configparser.Error, UnicodeError) as error:
                raise EcgenError(f"is not a valid EasyBuild configuration: {error}", file) from error
        return parser

    @property
    def _constants(self) -> dict[str, str]:
        return {
            "DEFAULT_REPOSITORYPATH": os.path.expanduser("~/.local/easybuild/ebfiles_repo"),
            "DEFAULT_ROBOT_PATHS": os.pathsep.join(map(str, self._default_robot_paths)),
            "HOME": os.path.expanduser("~"),
            "USER": _user_name(),
        }


def with_default(setting: str, default: Sequence[Path]) -> list[Path]:
    """Split a list of paths, in which the first empty one stands for the default."""
    listed = setting.split(os.pathsep)
    if "" not in listed:
        return _absolute_paths(listed)
    gap = listed.index("")
    return [*_absolute_paths(listed[:gap]), *default, *_absolute_paths(listed[gap + 1 :])]


def _find_system_files() -> list[str]:
    # EasyBuild 4 looks in /etc and lets the last folder win. EasyBuild 5 looks in /etc/xdg and lets the first win.
    version = os.environ.get("EBVERSIONEASYBUILD", "")  # known only if eb comes from a module
    is_old = version.startswith("4.")
    if "XDG_CONFIG_DIRS" in os.environ:
        folders = os.environ["XDG_CONFIG_DIRS"].split(os.pathsep)
        return [file for folder in (folders if is_old else reversed(folders)) for file in _config_files_in(folder)]
    if version:
        return _config_files_in(_OLD_SYSTEM_FOLDER if is_old else _SYSTEM_FOLDER)
    return _config_files_in(_SYSTEM_FOLDER) or _config_files_in(_OLD_SYSTEM_FOLDER)


def _config_files_in(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("easybuild.d/[!.]*.cfg")))


def _absolute_paths(texts: Sequence[str]) -> list[Path]:
    return [Path(os.path.abspath(text)) for text in texts]


def _user_name() -> str:
    """Return the user's name as eb does, from the password file first. getpass asks the environment first."""
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.geteuid())
