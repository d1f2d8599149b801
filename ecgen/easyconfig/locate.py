"""Finds easyconfigs where `eb` would, without importing EasyBuild."""

from __future__ import annotations

import os
import shutil
import site
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ecgen.easyconfig.finder import MAX_PATCH_BYTES, PatchFinder
from ecgen.easyconfig.folders import EASYCONFIGS, easyconfigs_below, folders_of, usual_folder
from ecgen.easyconfig.settings import Settings, with_default
from ecgen.errors import EcgenError
from ecgen.text import did_you_mean

__all__ = ["MAX_PATCH_BYTES", "Locator", "PatchFinder", "folders_of", "usual_folder"]


class Locator:
    """EasyBuild's search paths. Robot paths that are given replace all others, the installed easyconfigs too."""

    def __init__(self, robot_paths: str | None = None) -> None:
        self.given = robot_paths

    @cached_property
    def installed(self) -> list[Path]:
        """The easyconfigs that came with an EasyBuild installation."""
        prefixes = []
        if eb := shutil.which("eb"):
            prefixes += [Path(eb).parent.parent, Path(eb).resolve().parent.parent]
        if root := os.environ.get("EBROOTEASYBUILD"):
            prefixes.append(Path(root))
        prefixes += [Path(sys.prefix), Path(site.getuserbase())]
        return _distinct(tree.resolve() for tree in _trees_in(prefixes))

    def is_installed(self, path: Path) -> bool:
        """Whether the file belongs to an installation, be it one that is not on the PATH."""
        for folder in path.resolve().parents:
            if folder.parts[-2:] == EASYCONFIGS.parts:
                prefix = folder.parent.parent
                is_checkout = (prefix / ".git").exists()
                return not is_checkout and (folder in self.installed or (prefix / "bin" / "eb").exists())
        return False

    def released(self, software: str, name: str) -> list[Path]:
        """The files of that name that came with an installation."""
        paths = (folder / name for tree in self.installed for folder in folders_of(tree, software))
        return list(filter(os.path.isfile, paths))

    @cached_property
    def _default_robot_paths(self) -> list[Path]:
        """eb looks along Python's own search path, which begins with the working folder."""
        python_path = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        return _distinct([*_trees_in(map(Path, python_path)), *self.installed])

    @cached_property
    def _settings(self) -> Settings:
        return Settings(self._default_robot_paths)

    @cached_property
    def robot_paths(self) -> list[Path]:
        if self.given is None:
            return _distinct(self._settings.robot_paths)
        if not self.given:
            return []
        # The shell leaves a ~ after a colon or an equals sign as it is.
        typed = os.pathsep.join(map(os.path.expanduser, self.given.split(os.pathsep)))
        return _distinct(with_default(typed.replace("%(DEFAULT_ROBOT_PATHS)s", ""), self._default_robot_paths))

    @cached_property
    def source_paths(self) -> list[Path]:
        return self._settings.source_paths

    @cached_property
    def _trees(self) -> list[Path]:
        """The robot paths, then those that eb falls back on for patches whatever its settings say."""
        if self.given is None:
            return _distinct(self.robot_paths + self._default_robot_paths)
        return self.robot_paths

    @cached_property
    def patch_paths(self) -> list[Path]:
        return _distinct(self._trees + self.source_paths)

    def easyconfigs(self, arguments: Sequence[str], software: str, repo: Path | None = None) -> list[Path]:
        """The files that paths, folders and bare file names stand for, each once. A checkout means its `software`."""
        paths = []
        for argument in arguments:
            if os.path.isdir(argument):
                paths += _in_folder(Path(argument), software)
            else:
                paths.append(self.find(argument, repo))
        return each_once(paths)

    def find(self, argument: str, repo: Path | None = None) -> Path:
        """The file at a path, or for a bare name the one in the checkout or on the robot path."""
        path = Path(argument)
        if os.path.exists(path):
            return path
        if path.name != argument:
            raise EcgenError("no such file", path)
        roots = [repo / EASYCONFIGS, *self._trees] if repo else self._trees
        pieces = argument.split("-")
        names = ["-".join(pieces[:count]) for count in range(1, len(pieces))]
        folders = [folder for root in roots for name in names or [argument] for folder in folders_of(root, name)]
        for folder in folders:
            if os.path.isfile(folder / argument):
                return folder / argument
        for root in roots:
            if deeper := next((found for found in easyconfigs_below(root) if found.name == argument), None):
                return deeper
        near = {found.name for folder in (Path(), *folders) if os.path.isdir(folder) for found in folder.glob("*.eb")}
        raise EcgenError("no such file, here or on the robot path" + did_you_mean(argument, near), path)


def each_once(paths: Iterable[Path]) -> list[Path]:
    """Without a second way to the same file."""
    first: dict[str, Path] = {}
    for path in paths:
        first.setdefault(os.path.realpath(path), path)
    return list(first.values())


def _in_folder(folder: Path, software: str) -> list[Path]:
    found = sorted(folder.glob("*.eb")) or sorted(usual_folder(folder, software).glob("*.eb"))
    if not found:
        raise EcgenError("holds no easyconfig", folder)
    return found


def _trees_in(prefixes: Iterable[Path]) -> list[Path]:
    return [Path(os.path.abspath(prefix / EASYCONFIGS)) for prefix in prefixes if os.path.isdir(prefix / EASYCONFIGS)]


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))
