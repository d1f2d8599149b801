"""Finds easyconfigs, patches and sources where `eb` would, without importing EasyBuild."""

from __future__ import annotations

import os
import shutil
import site
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.text import did_you_mean

MAX_PATCH_BYTES = 32 * MB
_EASYCONFIGS = Path("easybuild", "easyconfigs")


def usual_folder(checkout: Path, software: str) -> Path:
    return checkout / _EASYCONFIGS / _letter(software) / software


def folders_of(root: Path, software: str) -> list[Path]:
    """Where a robot or source path keeps the files of some software."""
    return [root / _letter(software) / software, root / software, root]


def _letter(software: str) -> str:
    letter = software[:1].lower()
    return letter if "a" <= letter <= "z" else "0" if letter.isdigit() else "*"


class Locator:
    def __init__(self, robot_paths: str | None = None) -> None:
        self._given = robot_paths

    @cached_property
    def installed(self) -> list[Path]:
        """The easyconfigs that came with an EasyBuild installation."""
        prefixes = [Path(sys.prefix), Path(site.getuserbase())]
        if eb := shutil.which("eb"):
            prefixes.append(Path(eb).resolve().parent.parent)
        if root := os.environ.get("EBROOTEASYBUILD"):
            prefixes.append(Path(root))
        return list(
            dict.fromkeys((path / _EASYCONFIGS).resolve() for path in prefixes if (path / _EASYCONFIGS).is_dir())
        )

    def is_installed(self, path: Path) -> bool:
        """Whether the file belongs to an installation, be it one that is not on the PATH."""
        for folder in path.resolve().parents:
            if folder.parts[-2:] == _EASYCONFIGS.parts:
                prefix = folder.parent.parent
                is_checkout = (prefix / ".git").exists()
                return not is_checkout and (folder in self.installed or (prefix / "bin" / "eb").exists())
        return False

    @cached_property
    def robot_paths(self) -> list[Path]:
        if self._given is not None:
            # As with eb, a colon at either end stands for the default.
            return self._paths(self._given) if self._given else []
        setting = ":".join(filter(None, (self._setting("robot"), self._setting("robot-paths"))))
        return list(dict.fromkeys(self._paths(setting) + self.installed))

    @cached_property
    def source_paths(self) -> list[Path]:
        prefix = self._setting("prefix") or "~/.local/easybuild"
        return self._paths(self._setting("sourcepath") or f"{prefix}/sources")

    def _paths(self, setting: str) -> list[Path]:
        paths: list[Path] = []
        for part in setting.split(":"):
            paths += self.installed if part in ("", "%(DEFAULT_ROBOT_PATHS)s") else [Path(os.path.expanduser(part))]
        return paths

    def _setting(self, name: str) -> str | None:
        return os.environ.get("EASYBUILD_" + name.upper().replace("-", "_")) or self._configured.get(name)

    @cached_property
    def _configured(self) -> dict[str, str]:
        system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
        files = [path for folder in reversed(system) for path in sorted(Path(folder, "easybuild.d").glob("*.cfg"))]
        home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        files.append(Path(home, "easybuild", "config.cfg"))
        files += map(Path, filter(None, os.environ.get("EASYBUILD_CONFIGFILES", "").split(",")))
        settings: dict[str, str] = {}
        for path in filter(os.path.isfile, files):
            import configparser

            parser = configparser.ConfigParser(interpolation=None, strict=False)
            try:
                parser.read(path, encoding="utf-8-sig")
            except (configparser.Error, UnicodeError) as error:
                raise EcgenError(f"is not a valid EasyBuild configuration: {error}", path) from error
            for section in parser.values():
                settings |= {key: value.replace("%(HOME)s", "~") for key, value in section.items()}
        return settings

    def easyconfigs(self, arguments: Sequence[str], software: str, repo: Path | None = None) -> list[Path]:
        """The files that paths, folders and bare file names stand for, each once. A checkout means its `software`."""
        paths = [path for argument in arguments for path in self._easyconfigs(argument, software, repo)]
        return list({os.path.realpath(path): path for path in paths}.values())

    def _easyconfigs(self, argument: str, software: str, repo: Path | None) -> list[Path]:
        path = Path(argument)
        if path.is_dir():
            found = sorted(path.glob("*.eb")) or sorted(usual_folder(path, software).glob("*.eb"))
            if not found:
                raise EcgenError("holds no easyconfig", path)
            return found
        if path.exists():
            return [path]
        if path.name != argument:
            raise EcgenError("no such file", path)
        roots = ([repo / _EASYCONFIGS] if repo else []) + self.robot_paths
        pieces = argument.split("-")
        names = ["-".join(pieces[:count]) for count in range(1, len(pieces))]
        folders = [folder for root in roots for name in names or [argument] for folder in folders_of(root, name)]
        for folder in folders:
            if (folder / argument).is_file():
                return [folder / argument]
        for root in roots:
            if deeper := next((Path(at, argument) for at, _, files in os.walk(root) if argument in files), None):
                return [deeper]
        near = {found.name for folder in (Path(), *folders) for found in folder.glob("*.eb")}
        raise EcgenError("no such file, here or on the robot path" + did_you_mean(argument, near), path)


class PatchFinder:
    """The patches within reach of one easyconfig."""

    def __init__(self, locator: Locator, software: str, beside: Sequence[Path]) -> None:
        roots = (*locator.robot_paths, *locator.source_paths)
        self._folders = list(
            dict.fromkeys([*beside, *(folder for root in roots for folder in folders_of(root, software))])
        )
        self.planned: dict[str, bytes] = {}  # not yet written
        self._contents: dict[str, bytes | None] = {}

    def copies(self, name: str) -> Iterator[Path]:
        """Each file of that name, in the order in which EasyBuild looks."""
        return (folder / name for folder in self._folders if os.path.isfile(os.path.join(folder, name)))

    def read(self, name: str) -> bytes | None:
        """The file that EasyBuild would take."""
        if name not in self._contents:
            self._contents[name] = next((read_bytes(path, MAX_PATCH_BYTES) for path in self.copies(name)), None)
        return self.planned.get(name, self._contents[name])
