"""Who installs a program, header, library or package, as the easyconfigs on the robot path tell."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ecgen.easyconfig.entries import BOTH_LISTS, FOR_BUILDING, FOR_RUNNING
from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.robot import SYSTEM, RobotIndex
from ecgen.easyconfig.search_paths import texts_below
from ecgen.errors import EcgenError
from ecgen.text import plain_name
from ecgen.workspace.requirements import builds_python

_DEPENDENCIES = re.compile(rb"(?ms)^((?:build)?dependencies) \+?= \[(.*?)\]")
_LISTED_NAME = re.compile(rb"""(?m)^[^#\n]*?\(['"]([\w.+-]+)['"],""")
_SYSTEM_TOOLCHAIN = re.compile(rb"(?m)^toolchain = (?:SYSTEM|.*'system')")
_WEIGHT_OF_THE_NAME = 50  # pkg-config has the name, but a hundred times as many depend on pkgconf
_FEW_PATHS = 4


class Sort(Enum):
    """What sort of thing a build may lack."""

    PROGRAM = "program"
    HEADER = "header"
    LIBRARY = "library"
    PACKAGE = "package"  # of CMake or pkg-config
    PYTHON_MODULE = "Python module"
    PYTHON_PACKAGE = "Python package"
    R_PACKAGE = "R package"
    PERL_MODULE = "Perl module"

    @property
    def language(self) -> str | None:
        return self.value.partition(" ")[0] if " " in self.value else None


class Missing(NamedTuple):
    """Something that a build did not find, spelt as its tool spells it."""

    sort: Sort
    name: str

    @property
    def stem(self) -> str:
        """The word that any easyconfig which installs it must have, such as `z` for `libz.so.1`."""
        if self.sort is Sort.PERL_MODULE:
            return self.name.removesuffix(".pm").replace("/", "::")
        if self.sort is Sort.HEADER:
            return PurePosixPath(self.name.partition("/")[0]).stem
        if self.sort in (Sort.LIBRARY, Sort.PACKAGE):
            return re.sub(r"^(?:-l|lib)|\.(?:so[.\d]*|a)$", "", self.name)
        return self.name

    def __str__(self) -> str:
        return f"the {self.sort.value} {self.name}"


class Sign(Enum):
    """How an easyconfig shows that it installs something."""

    NAME = auto()
    SANITY_CHECK = auto()
    FOLDER = auto()  # its sanity check has only the folder of the header
    BUNDLE = auto()  # it is a collection of packages
    COPY = auto()  # it is other software that brings its own copy, and nobody should depend on it for that


class Suppliers:
    """The easyconfigs that one toolchain can depend on. Only those whose text has the word are evaluated."""

    def __init__(self, generation: RobotIndex) -> None:
        self._generation = generation

    def find(self, missing: Missing) -> dict[Easyconfig, Sign]:
        """Find all that install it, whether or not they are fit to be a dependency."""
        letters = "[-_.:]{0,2}".join(map(re.escape, _squashed(missing.stem).rstrip("0123456789")))
        word = re.compile(rf"""['"/](?:lib|py|python-)?{letters}[\d.-]*(?:-python)?['"./]""".encode())
        signs = {}
        for easyconfig in read_easyconfigs(path for path, text in self._own_words.items() if word.search(text)):
            with suppress(EcgenError):
                is_usable = easyconfig.toolchain in (*self._generation.hierarchy, SYSTEM)
                if is_usable and (sign := sign_of(easyconfig, missing)):
                    signs[easyconfig] = sign
        return signs

    def rank(self, signs: dict[Easyconfig, Sign]) -> list[Easyconfig]:
        """List those that are fit to be a dependency, the one that upstream would take first."""
        # Mesa, X11 and freeglut all have include/GL.
        is_folder_shared = len({easyconfig.name for easyconfig, sign in signs.items() if sign is Sign.FOLDER}) > 1
        weights = {}
        for easyconfig, sign in signs.items():
            users = sum(self._users[parameter, easyconfig.name] for parameter in BOTH_LISTS)
            if _is_fit(easyconfig, sign, users) and not (sign is Sign.FOLDER and is_folder_shared):
                weights[easyconfig] = (users + 1) * (_WEIGHT_OF_THE_NAME if sign is Sign.NAME else 1)
        return sorted(weights, key=weights.__getitem__, reverse=True)

    def usual_list(self, name: str) -> str | None:
        """Give the list of dependencies that most easyconfigs have it in, if any has it."""
        for_building, for_running = (self._users[parameter, name] for parameter in (FOR_BUILDING, FOR_RUNNING))
        if for_building == for_running:
            return None
        return FOR_BUILDING if for_building > for_running else FOR_RUNNING

    @cached_property
    def _texts(self) -> dict[Path, bytes]:
        generation = self._generation
        return {
            path: text
            for path, text in texts_below(generation.roots)
            if (generation.toolchain != SYSTEM and generation.is_member(path.name)) or _SYSTEM_TOOLCHAIN.search(text)
        }

    @cached_property
    def _own_words(self) -> dict[Path, bytes]:
        """Each text in lower case and without its dependencies, which it does not install."""
        return {path: _DEPENDENCIES.sub(b"", text).lower() for path, text in self._texts.items()}

    @cached_property
    def _users(self) -> Counter[tuple[str, str]]:
        lists = (match for text in self._texts.values() for match in _DEPENDENCIES.finditer(text))
        return Counter((match[1].decode(), name.decode()) for match in lists for name in _LISTED_NAME.findall(match[2]))


def find_modulenames(roots: Iterable[Path], package: str) -> list[tuple[str, Path]]:
    """List the name that each easyconfig of any generation imports a Python package by."""
    spellings = "[-_.]".join(map(re.escape, plain_name(package).split("-")))
    listed = re.compile(rf"""(?i)['"]{spellings}['"](?:, ?['"\w]|\s*\nversion)""".encode())
    paths = (path for path, text in texts_below(roots) if b"modulename" in text and listed.search(text))
    return [
        (modulename, easyconfig.path)
        for easyconfig in read_easyconfigs(paths)
        for section in (easyconfig, *easyconfig.parts)
        if plain_name(section.name) == plain_name(package) and _language(section) == "Python"
        if (modulename := _stated_modulename(section))
    ]


def _is_fit(easyconfig: Easyconfig, sign: Sign, users: int) -> bool:
    moduleclass = easyconfig.values.get("moduleclass")
    # MPI and LAPACK come with a toolchain.
    if sign is Sign.COPY or moduleclass in ("toolchain", "mpi") or (moduleclass == "numlib" and not users):
        return False
    # Among the many files of a program that hardly anybody depends on, it is a copy or a namesake.
    return sign in (Sign.NAME, Sign.BUNDLE) or users > 1 or len(_sanity_paths(easyconfig)) <= _FEW_PATHS


def sign_of(easyconfig: Easyconfig, missing: Missing) -> Sign | None:
    """Tell how the easyconfig shows that it installs what is missing, if it does."""
    if missing.sort.language:
        return _sign_of_package(easyconfig, missing)
    paths = _sanity_paths(easyconfig)
    is_listed = any(_is_path_of(path, missing) for path in paths)
    if _is_named_after(easyconfig, missing):
        is_library = not paths or any(re.match(r"(?:include|lib|lib64)\b(?!.*python)", path) for path in paths)
        if is_listed or is_library or missing.sort in (Sort.PROGRAM, Sort.PACKAGE):  # git installs no git.h
            return Sign.NAME
    if is_listed:
        return Sign.SANITY_CHECK
    is_in_folder = missing.sort is Sort.HEADER and "/" in missing.name
    has_folder = any(f"{path}/".startswith(f"include/{missing.stem}/") for path in paths)
    return Sign.FOLDER if is_in_folder and has_folder else None


def _is_named_after(easyconfig: Easyconfig, missing: Missing) -> bool:
    if _language(easyconfig):  # the Python package pkgconfig is neither pkg-config nor what CMake calls PkgConfig
        return missing.sort is Sort.PROGRAM and missing.name.lower() == easyconfig.name.lower()
    name, major = _squashed(easyconfig.name), easyconfig.version.partition(".")[0]
    bare_name = name if missing.sort is Sort.PROGRAM else name.removeprefix("lib")
    return _squashed(missing.stem) in (name, bare_name, name + major)  # as in python3 and Eigen3


def _sanity_paths(easyconfig: Easyconfig) -> list[str]:
    paths = parts_of(easyconfig.values.get("sanity_check_paths"))
    return [easyconfig.resolve(path) for path in paths if isinstance(path, str) and path not in ("files", "dirs")]


def _is_path_of(path: str, missing: Missing) -> bool:
    name, stem = re.escape(missing.name), re.escape(missing.stem)
    library = rf"lib(?:64)?/lib{stem}\.(?:so[.\d]*|a)"
    if missing.sort is Sort.PROGRAM:
        return bool(re.fullmatch(f"s?bin/{name}", path))
    if missing.sort is Sort.LIBRARY:
        return bool(re.fullmatch(library, path))
    if missing.sort is Sort.HEADER:
        return path == f"include/{missing.name}"
    is_its_program = _squashed(path) == f"bin/{_squashed(missing.name)}"
    return is_its_program or bool(
        re.fullmatch(rf"(?i){library}|.*/{name}(?:\.pc|-?config\.cmake)|.*/cmake/{name}", path)
    )


def _sign_of_package(easyconfig: Easyconfig, missing: Missing) -> Sign | None:
    if _installs_package(easyconfig, missing):
        return Sign.NAME
    parts = [part for part in easyconfig.parts if _installs_package(part, missing)]
    if not parts:
        return None
    if "bundle" in easyconfig.name.lower():
        return Sign.BUNDLE
    if _is_alike(parts[0].name, easyconfig.name) or _is_alike(missing.stem, easyconfig.name):
        return Sign.NAME
    is_program = easyconfig.values.keys() & {"sanity_check_commands", "sources", "components"}
    is_one_package = any(_is_alike(part.name, easyconfig.name) for part in easyconfig.parts)
    return Sign.COPY if is_program or is_one_package else Sign.BUNDLE


def _installs_package(section: Easyconfig, missing: Missing) -> bool:
    """Tell whether the easyconfig itself, or this one extension, is the package of Python, R or Perl."""
    language, stem = _language(section), missing.stem
    if language is None and section is section.whole_file and not section.is_bundle:
        return _has_bindings(section, missing)
    if language != missing.sort.language:
        return False
    if missing.sort is Sort.PYTHON_PACKAGE:
        return plain_name(stem) in (plain_name(section.name), plain_name(section.name).removesuffix("-python"))
    modulename = _stated_modulename(section)
    if missing.sort is Sort.PYTHON_MODULE:
        return stem.lower() == (modulename or section.name.replace("-", "_")).lower()
    return stem in (section.name, modulename)


def _has_bindings(easyconfig: Easyconfig, missing: Missing) -> bool:
    """Tell whether software that has another easyblock, such as Z3, is also this Python package."""
    if missing.sort.language != "Python" or "Python" not in (entry.name for entry in easyconfig.dependencies()):
        return False
    name, paths = _squashed(easyconfig.name), _sanity_paths(easyconfig)
    if missing.name == _stated_modulename(easyconfig):
        return True
    is_named = _squashed(missing.name) in (name, name.removeprefix("py"), name.removesuffix("python"))
    return is_named and (not paths or any("site-packages" in path for path in paths))


def _language(section: Easyconfig) -> str | None:
    """Name the language whose package manager installs an easyconfig or an extension, if one does."""
    whole = section.whole_file
    easyblock = section.values.get("easyblock")
    if easyblock is None and section.is_extension:
        easyblock = whole.values.get("exts_defaultclass") or whole.values.get("easyblock") or whole.name
    if builds_python(section):
        return "Python"
    if easyblock in ("PerlModule", "PerlBundle", "Perl"):
        return "Perl"
    return "R" if easyblock in ("RPackage", "R") else None


def _stated_modulename(section: Easyconfig) -> str | None:
    options = section.values.get("options")
    modulename = options.get("modulename") if isinstance(options, dict) else section.values.get("modulename")
    return section.resolve(modulename) if isinstance(modulename, str) else None


def _is_alike(package: str, software: str) -> bool:
    """Tell whether software is named after a package, as python-igraph is after igraph."""
    words = [set(plain_name(name).split("-")) - {"py", "python"} for name in (package, software)]
    return _squashed(package) == _squashed(software) or (bool(words[0]) and words[0] <= words[1])


def _squashed(name: str) -> str:
    return re.sub(r"[-_.:]", "", name.lower())


def read_easyconfigs(paths: Iterable[Path]) -> Iterator[Easyconfig]:
    """Leave out what cannot be read, since that could not be offered either."""
    for path in paths:
        with suppress(EcgenError):
            yield Easyconfig.read(path)
