"""What the robot path has for one toolchain: its subtoolchains, and the versions of each dependency in them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.search_paths import folders_of, letter_of, texts_below
from ecgen.errors import EcgenError
from ecgen.target import Toolchain
from ecgen.text import natural, plain_name

SYSTEM = Toolchain("system", "system")
# Subtoolchains that share the version of their toolchain. Its easyconfig names the compilers, but not these.
_BELOW = {
    "foss": ("gompi", "gfbf", "golf"),
    "fosscuda": ("gompic", "golfc", "gcccuda"),
    "intel": ("iimpi", "iimkl"),
    "intelcuda": ("iimpic", "iimklc", "iccifortcuda"),
    "iomkl": ("iompi", "iimkl"),
    "gomkl": ("gompi", "gmkl"),
    "lfoss": ("lompi", "lfbf"),
    "lmpflf": ("lmpich", "lfbf"),
    "gmpflf": ("gmpich", "gfbf"),
    "nvofbf": ("nvompi",),
}
_COMPILERS = (
    "GCC",
    "GCCcore",
    "intel-compilers",
    "iccifort",
    "llvm-compilers",
    "NVHPC",
    "nvidia-compilers",
    "rocm-compilers",
)
PACKAGE_IN_SUFFIX = re.compile(r"-(?!CUDA-)([A-Za-z][A-Za-z0-9]*)-([0-9](?:[0-9.]*[0-9])?)(?=-|$)")
_LISTS = re.compile(rb"(?ms)^(?:build)?dependencies \+?= \[(?:[^\n]*\]$|.*?^\])")
# ('Perl', '5.38.0', '-minimal'); a suffix counts only if it holds no version
_ENTRY = re.compile(rb"""(?m)(?:^|\[) *\(['"]([\w.+-]+)['"],[^,)]+(?:, *['"](-[A-Za-z-]+)['"])?""")
_LEAST_WITNESSES = 3


class Successor(NamedTuple):
    """What other software lists in place of a dependency, since its own bump to this generation."""

    name: str
    suffix: str
    witnesses: list[str]  # the names of that software


class Choice(NamedTuple):
    """The version that is taken of a dependency."""

    version: str
    file: str
    others: list[str]  # the versions not chosen
    users: int  # how many easyconfigs of the generation depend on this version


class RobotIndex:
    """A toolchain with those below it, on some robot paths."""

    def __init__(self, toolchain: Toolchain, roots: Sequence[Path], folders: Sequence[Path] = ()) -> None:
        self.toolchain = toolchain
        self.roots = [*folders, *roots]
        self._trees = roots  # `folders` may be a whole home, so they are not walked
        self._easyconfigs: dict[Dependency, Easyconfig | None] = {}

    def files_of(self, name: str) -> Iterator[Path]:
        """Yield the easyconfigs of some software in any generation, and of software whose name begins alike."""
        folders = (folder for root in self.roots for folder in folders_of(root, name))
        for folder in filter(Path.is_dir, folders):
            for file in sorted(os.listdir(folder)):
                if file.startswith(name + "-") and file.endswith(".eb"):
                    yield folder / file

    @cached_property
    def definition(self) -> Path | None:
        name = f"{self.toolchain.name}-{self.toolchain.version}.eb"
        return next((path for path in self.files_of(self.toolchain.name) if path.name == name), None)

    @cached_property
    def hierarchy(self) -> list[Toolchain]:
        """The toolchain, then those below it."""
        name, version = self.toolchain
        toolchains = [self.toolchain, *(Toolchain(below, version) for below in _BELOW.get(name, ()))]
        gcc = self.toolchain.gcc
        for compiler in self._find_compilers():
            toolchains.append(compiler)
            gcc = compiler.version if compiler.name.startswith("GCC") else gcc
        if gcc:  # GCC 8.2.0-2.31.1 names its binutils too, and GCCcore does not
            toolchains += [Toolchain("GCC", gcc), Toolchain("GCCcore", gcc.partition("-")[0])]
        return list(dict.fromkeys(toolchains))

    def _find_compilers(self) -> Iterator[Toolchain]:
        """Yield the compilers that the toolchain loads, and those that they build on."""
        indexes = [self]
        for definition in (Easyconfig.read(index.definition) for index in indexes if index.definition):
            for name, version, suffix, _ in definition.dependencies():
                compiler = Toolchain(name, definition.resolve(f"{version}{suffix}"))
                if name in _COMPILERS and version and all(index.toolchain != compiler for index in indexes):
                    indexes.append(RobotIndex(compiler, self.roots))
                    yield compiler

    def _endings(self, suffix: str, toolchain: Toolchain | None) -> list[str]:
        """What may follow the version in the name of a dependency's easyconfig."""
        toolchains = [toolchain] if toolchain else self.hierarchy
        return [f"{candidate.suffix}{suffix}.eb" for candidate in toolchains]

    def available(self, name: str, suffix: str, toolchain: Toolchain | None) -> dict[str, str]:
        """Return the file for each version of a dependency. `suffix` has its templates filled in."""
        endings = self._endings(suffix, toolchain)
        versions: dict[str, str] = {}
        for path in self.files_of(name):
            for ending in filter(path.name.endswith, endings):
                version = path.name[len(name) + 1 : -len(ending)]
                # Not protobuf-python for protobuf, nor a build with a toolchain for one without.
                if re.fullmatch(r"v?[0-9][^-]*(?:-[0-9][^-]*)*", version):
                    versions.setdefault(version, path.name)
        return versions

    def suffixes_like(self, name: str, suffix: str, toolchain: Toolchain | None) -> list[str]:
        """Return the suffixes of its builds that differ from this one only in their versions, newest first."""
        if not PACKAGE_IN_SUFFIX.search(suffix):
            return []
        kind = PACKAGE_IN_SUFFIX.sub(r"-\1", suffix)
        stems = (path.name.removesuffix(".eb") for path in self.files_of(name))
        endings = {stem[dash.start() :] for stem in stems for dash in re.finditer("-", stem)}
        alike = (ending for ending in endings if PACKAGE_IN_SUFFIX.sub(r"-\1", ending) == kind)
        return sorted((other for other in alike if self.available(name, other, toolchain)), key=natural, reverse=True)

    def find_successors(self, dependency: Dependency, earlier: RobotIndex) -> list[Successor]:
        """Return what has replaced a dependency of an earlier generation, by the software that both have."""
        key = (dependency.name, dependency.suffix)
        before, after = earlier._lists, self._lists
        shared = sorted(before.keys() & after.keys())
        users = [software for software in shared if key in before[software]]
        gainers: dict[tuple[str, str], list[str]] = {}
        for software in shared:
            for gained in sorted(after[software] - before[software]):
                gainers.setdefault(gained, []).append(software)
        successors = []
        for (name, suffix), all_gainers in gainers.items():
            witnesses = [software for software in all_gainers if software in users and key not in after[software]]
            # What all kinds of software gain, as they did setuptools, replaces nothing.
            least = max(_LEAST_WITNESSES, len(users) * 2 / 3, len(all_gainers) / 3)
            if len(witnesses) >= least and self.available(name, suffix, None):
                successors.append(Successor(name, suffix, witnesses))
        return successors

    @cached_property
    def _lists(self) -> dict[str, set[tuple[str, str]]]:
        """The name and suffix of the dependencies of each software in the generation."""
        lists: dict[str, set[tuple[str, str]]] = {}
        for path, text in self._members.items():
            entries = _ENTRY.findall(b"\n".join(_LISTS.findall(text.replace(b"\r", b""))))
            software = re.split(r"-v?[0-9]", path.name)[0]
            lists.setdefault(software, set()).update((name.decode(), suffix.decode()) for name, suffix in entries)
        return lists

    def find(self, name: str, version: str, suffix: str, toolchain: Toolchain | None) -> Path | None:
        """Return the easyconfig of one dependency. `suffix` has its templates filled in."""
        files = [f"{name}-{version}{ending}" for ending in self._endings(suffix, toolchain)]
        paths = (folder / file for root in self.roots for folder in folders_of(root, name) for file in files)
        return next(filter(os.path.isfile, paths), None)

    def read(self, dependency: Dependency) -> Easyconfig | None:
        """Return the easyconfig of a dependency whose templates are filled in, if it and its own list can be read."""
        if dependency not in self._easyconfigs:
            self._easyconfigs[dependency] = None
            if path := self.find(dependency.name, str(dependency.version), dependency.suffix, dependency.toolchain):
                with suppress(EcgenError):
                    easyconfig = Easyconfig.read(path)
                    easyconfig.dependencies()
                    self._easyconfigs[dependency] = easyconfig
        return self._easyconfigs[dependency]

    def choose(
        self,
        dependency: Dependency,
        suffix: str,
        toolchain: Toolchain | None,
        but_for: str,
        merit: Callable[[str], tuple[int, ...]],
    ) -> Choice | None:
        """Choose the version of most merit, then the one that most of the generation use, then the newest."""
        versions = self.available(dependency.name, suffix, toolchain)
        if not versions:
            return None
        merits = [merit(version) for version in versions]
        is_tie = merits.count(max(merits)) > 1  # only then is it worth reading the whole generation
        users = self.users(dependency.name, but_for) if is_tie else Counter()

        def preference(version: str) -> tuple[object, ...]:
            is_unchanged = toolchain == SYSTEM and version == dependency.version
            return merit(version), users[version], is_unchanged, natural(version)

        best = max(versions, key=preference)
        return Choice(best, versions[best], sorted(set(versions) - {best}, key=natural), users[best])

    def names_like(self, package: str) -> list[str]:
        """Return how the robot path spells the software that has the name of a Python package."""
        wanted = plain_name(package)
        folders = (folder for root in self.roots for folder in (root / letter_of(wanted), root) if folder.is_dir())
        entries = (entry for folder in folders for entry in os.listdir(folder))
        pattern = re.compile(rf"{re.escape(wanted)}($|-[0-9].*-eb$)")
        return sorted({entry[: len(wanted)] for entry in entries if pattern.match(plain_name(entry))})

    def files_with_extension(self, package: str) -> list[Path]:
        """Return the easyconfigs of this generation whose text lists the package in `exts_list`."""
        spellings = "[-_.]".join(map(re.escape, plain_name(package).split("-")))
        entry = re.compile(rb"""(?i)\(['"]%s['"], *['"]""" % spellings.encode())
        return [path for path, text in self._members.items() if entry.search(text.partition(b"\nexts_list")[2])]

    def users(self, name: str, but_for: str) -> Counter[str]:
        """Count the easyconfigs of the generation that use each version, less those of the software `but_for`."""
        mention = re.compile(rb"""\(['"]%s['"], *['"]([^'"]+)['"]""" % re.escape(name.encode()))
        left_out = re.compile(rf"{re.escape(but_for)}-\d")
        counts: Counter[str] = Counter()
        for path, text in self._members.items():
            match = mention.search(text)
            if match and not left_out.match(path.name):
                counts[match[1].decode(errors="replace")] += 1
        return counts

    def is_member(self, file: str) -> bool:
        """Whether the name is that of an easyconfig of the generation."""
        return bool(self._marker.search(file))

    @cached_property
    def _marker(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(toolchain.suffix) + r"(?:-|\.eb$)" for toolchain in self.hierarchy))

    @cached_property
    def _members(self) -> dict[Path, bytes]:
        """The text of each easyconfig of the generation. Searching it is far quicker than evaluating it."""
        return dict(texts_below(self._trees, self.is_member))
