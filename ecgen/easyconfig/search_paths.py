"""Finds easyconfigs and patches where `eb` would, by its settings and without importing EasyBuild."""

from __future__ import annotations

import configparser
import getpass
import os
import posixpath
import pwd
import shutil
import site
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ecgen.easyconfig.entries import PatchSpec
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import MB, files_below, read_bytes
from ecgen.text import did_you_mean, natural

EASYCONFIGS = Path("easybuild", "easyconfigs")
MAX_PATCH_BYTES = 32 * MB
_SYSTEM_FOLDER, _OLD_SYSTEM_FOLDER = "/etc/xdg", "/etc"
# eb takes any of its general options from any of these, the last one first.
_SECTIONS = (
    *("MAIN", "basic", "config", "easyconfig", "github"),
    *("informative", "override", "package", "regtest", "software"),
)


class Locator:
    """EasyBuild's search paths. Robot paths that are given replace all others, the installed easyconfigs too."""

    def __init__(self, robot_paths: str | None = None) -> None:
        self.given = robot_paths
        # A walk through upstream's tree takes a quarter of a second. A `cache` could not go to a worker process.
        self._walked: dict[Path, dict[str, Path]] = {}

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
        """The trees along Python's own search path, which begins with the working folder, as eb finds them."""
        python_path = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        return _distinct([*_trees_in(map(Path, python_path)), *self.installed])

    @cached_property
    def _settings(self) -> _Settings:
        return _Settings(self._default_robot_paths)

    @cached_property
    def robot_paths(self) -> list[Path]:
        if self.given is None:
            robot = self._settings.get("robot")
            first = _absolute_paths(robot.split(os.pathsep)) if robot else []
            return _distinct(first + _with_default(self._settings.get("robot-paths") or "", self._default_robot_paths))
        if not self.given:
            return []
        # The shell leaves a ~ after a colon or an equals sign as it is.
        typed = os.pathsep.join(map(os.path.expanduser, self.given.split(os.pathsep)))
        return _distinct(_with_default(typed.replace("%(DEFAULT_ROBOT_PATHS)s", ""), self._default_robot_paths))

    @cached_property
    def source_paths(self) -> list[Path]:
        if sourcepath := self._settings.get("sourcepath"):
            return _absolute_paths(sourcepath.split(os.pathsep))
        prefix = self._settings.get("prefix") or os.path.expanduser("~/.local/easybuild")
        return _absolute_paths([os.path.join(prefix, "sources")])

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
                paths += _easyconfigs_in(Path(argument), software)
            else:
                paths.append(self.find(argument, repo))
        return distinct_files(paths)

    def list_trees(self, roots: Sequence[Path]) -> dict[str, Path]:
        """Return each easyconfig by its name. Of two with one name, the first root's counts."""
        paths: dict[str, Path] = {}
        for root in roots:
            if root not in self._walked:
                self._walked[root] = _easyconfigs_by_name(root)
            paths |= {name: path for name, path in self._walked[root].items() if name not in paths}
        return paths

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
            if deeper := self.list_trees([root]).get(argument):
                return deeper
        near = {file.name for folder in (Path(), *folders) if os.path.isdir(folder) for file in folder.glob("*.eb")}
        raise EcgenError("no such file, here or on the robot path" + did_you_mean(argument, near), path)


class PatchFinder:
    """The patches within reach of one easyconfig."""

    def __init__(self, locator: Locator, software: str, beside: Sequence[Path]) -> None:
        self.locator = locator
        self.planned: dict[str, bytes] = {}  # not yet written
        self._software = software
        self._beside = beside
        self._listed: dict[str, PatchSpec] = {}

    @classmethod
    def of(cls, easyconfig: Easyconfig, locator: Locator, beside: Sequence[Path]) -> PatchFinder:
        """Make a finder that knows by a bare name how the easyconfig, or the part, lists a patch."""
        finder = cls(locator, easyconfig.whole_file.name, beside)
        with suppress(EcgenError):  # whoever needs the patches refuses
            finder._listed = {patch.name: patch for patch in easyconfig.all_patches}
        return finder

    def _spec(self, patch: str | PatchSpec) -> PatchSpec:
        if isinstance(patch, PatchSpec):
            return patch
        return self._listed.get(patch, PatchSpec(patch))

    def folders(self, patch: PatchSpec) -> list[Path]:
        """Return the folders to look in, the one that wins first."""
        return _distinct(self._search_order(patch))

    def _search_order(self, patch: PatchSpec) -> Iterator[Path]:
        software = patch.location or self._software
        for root in self._roots(patch):
            # EasyBuild tries all three, and takes the last that has the file.
            for folder in reversed(folders_of(root, software)):
                if patch.of_extension:
                    yield from (folder / "extensions", folder / "packages")
                yield folder

    def _roots(self, patch: PatchSpec) -> Iterator[Path]:
        if patch.is_url:
            yield from self.locator.source_paths[:1]
            return
        if patch.location:
            # Upstream's CI looks in the easyconfig's own tree, as eb does once that is on the robot path.
            yield from filter(None, (tree_of(folder, self._software) for folder in self._beside))
        else:
            yield from self._beside
        yield from self.locator.patch_paths

    def copies(self, patch: str | PatchSpec) -> Iterator[Path]:
        """Yield each file of that name, beginning with the one that EasyBuild takes."""
        spec = self._spec(patch)
        name = posixpath.basename(spec.name) if spec.is_url else spec.name
        for folder in self.folders(spec):
            if os.path.isfile(folder / name):
                yield folder / name

    def read(self, patch: str | PatchSpec) -> bytes | None:
        """Return the content of the file that EasyBuild would take."""
        spec = self._spec(patch)
        if spec.name in self.planned:
            return self.planned[spec.name]
        path = next(self.copies(spec), None)
        return read_bytes(path, MAX_PATCH_BYTES) if path else None


def letter_of(software: str) -> str:
    letter = software[:1].lower()
    return letter if "a" <= letter <= "z" else "0"


def usual_folder(checkout: Path, software: str) -> Path:
    return checkout / EASYCONFIGS / letter_of(software) / software


def folders_of(root: Path, software: str) -> list[Path]:
    """Return the folders in which a robot or source path keeps the files of some software."""
    return [root / letter_of(software) / software, root / software, root]


def tree_of(folder: Path, software: str) -> Path | None:
    """Return the top of the tree, if the folder is laid out as `z/zlib` is."""
    folder = Path(os.path.abspath(folder))
    if folder.parts[-2:] == (letter_of(software), software):
        return folder.parent.parent
    return None


def release_around(easyconfig: Path, software: str) -> str:
    """Return the newest EasyBuild that the file's tree can install, if any. It rises with each release of the tree."""
    tree = tree_of(easyconfig.parent, software)
    files = tree.glob("e/EasyBuild/EasyBuild-[0-9]*.eb") if tree else ()
    return max((path.stem.split("-")[1] for path in files), key=natural, default="")


def easyconfigs_below(root: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Yield the easyconfigs at any depth, in the order of their names, less hidden and archived ones."""
    return files_below(root, "*.eb", on_error, but_for=["__archive__"])


def _easyconfigs_by_name(root: Path) -> dict[str, Path]:
    """Return the first easyconfig of each name below a folder."""
    paths: dict[str, Path] = {}
    for path in easyconfigs_below(root):
        paths.setdefault(path.name, path)
    return paths


def distinct_files(paths: Iterable[Path]) -> list[Path]:
    """Return the paths less those that lead to an earlier one's file."""
    first: dict[str, Path] = {}
    for path in paths:
        first.setdefault(os.path.realpath(path), path)
    return list(first.values())


def _easyconfigs_in(folder: Path, software: str) -> list[Path]:
    paths = sorted(folder.glob("*.eb")) or sorted(usual_folder(folder, software).glob("*.eb"))
    if not paths and any(easyconfigs_below(folder)):
        raise EcgenError("holds easyconfigs only further down; name the folder of one software", folder)
    if not paths:
        raise EcgenError("holds no easyconfig", folder)
    return paths


def _trees_in(prefixes: Iterable[Path]) -> list[Path]:
    return [Path(os.path.abspath(prefix / EASYCONFIGS)) for prefix in prefixes if os.path.isdir(prefix / EASYCONFIGS)]


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))


class _Settings:
    """EasyBuild's options as `eb` reads them: from the environment, or else from its configuration files."""

    def __init__(self, default_robot_paths: Sequence[Path]) -> None:
        self._default_robot_paths = default_robot_paths

    def get(self, option: str) -> str | None:
        variable = "EASYBUILD_" + option.upper().replace("-", "_")
        if variable in os.environ:
            return os.environ[variable]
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


def _with_default(setting: str, default: Sequence[Path]) -> list[Path]:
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


def texts_below(roots: Sequence[Path]) -> Iterator[tuple[Path, bytes]]:
    """Read each easyconfig that no earlier one of the same name hides."""
    return read_texts(Locator().list_trees(roots).values())


def read_texts(paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    """Read easyconfigs, less any that is too big, no regular file, or somebody else's in a shared folder."""
    for path in paths:
        with suppress(EcgenError):
            yield path, read_bytes(path, MAX_BYTES)
