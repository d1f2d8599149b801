"""What an easyconfig is judged against: the other easyconfigs, the exceptions of the tests, and the easyblocks."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ecgen.easyconfig.arch import readings
from ecgen.easyconfig.entries import FOR_RUNNING
from ecgen.easyconfig.evaluate import parse
from ecgen.easyconfig.model import MAX_BYTES, Dependency, Easyconfig
from ecgen.easyconfig.robot import SYSTEM, RobotIndex
from ecgen.easyconfig.search_paths import EASYCONFIGS, Locator, tree_of
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.target import Toolchain

T = TypeVar("T")

TESTS = Path("test", "easyconfigs", "easyconfigs.py")
_DEPENDENCIES = re.compile(rb"(?m)^(?:dependencies|deps) *\+?=.*(?:\n(?!\w).*)*")
# ('zlib', '1.3.1'), or ('Java', '11', '', SYSTEM). Where the version or suffix is computed, only the name matches.
_ENTRY = re.compile(r"""\( *['"]([^'"]+)['"] *,(?: *['"]([^'"%]+)['"] *(?:\)|, *['"]([^'"%]*)['"] *[,)]))?""")
_CLASS = re.compile(r"(?m)^class (\w+)\(([\w, ]*)\)")
_OPTION = re.compile(r"""['"](\w+)['"](?::|\] *=)\s*[\[(]""")  # 'use_pip': [True, "Install with pip", CUSTOM]
_COMPUTED_OPTION = re.compile(r"""['"]([a-z]+_)(?:%s|\{\w+\})(\w*)['"]""")  # 'with_%s_prec' % precision


class Contribution:
    """The easyconfigs that go upstream together, and so may depend on each other."""

    def __init__(self, locator: Locator, paths: Iterable[Path]) -> None:
        self.locator = locator
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self.files = {path.name for path in self.paths}
        self._upstreams: dict[Path | None, Upstream] = {}

    def upstream_of(self, easyconfig: Easyconfig) -> Upstream:
        """Return the checkout that the easyconfig lies in, which is all that its CI sees, or else the robot path."""
        checkout = find_upstream_checkout(easyconfig.path)
        if checkout not in self._upstreams:
            upstream = Upstream(self, [checkout / EASYCONFIGS]) if checkout else self._open_robot_path()
            self._upstreams[checkout] = upstream
        return self._upstreams[checkout]

    def _open_robot_path(self) -> Upstream:
        trees = {path.parent: tree_of(path.parent, path.parent.name) for path in self.paths}
        roots = dict.fromkeys([*filter(None, trees.values()), *self.locator.robot_paths])
        return Upstream(self, list(roots), [folder for folder, tree in trees.items() if tree is None])


def find_upstream_checkout(path: Path) -> Path | None:
    """Return the top of the checkout of easybuild-easyconfigs that has the path."""
    return next((folder for folder in Path(os.path.abspath(path)).parents if os.path.isfile(folder / TESTS)), None)


class Module(NamedTuple):
    """A dependency with its templates filled in, and its easyconfig if there is one."""

    name: str
    version: str
    suffix: str
    path: Path | None

    def __str__(self) -> str:
        return f"{self.name} {self.version}{self.suffix}"


class Mention(NamedTuple):
    """An entry in the text of an easyconfig's `dependencies`."""

    path: Path
    version: str  # empty if it or the suffix is computed
    suffix: str


class Upstream:
    """Some trees of easyconfigs. Each file of theirs is read when it is needed, and once."""

    def __init__(self, contribution: Contribution, roots: Sequence[Path], folders: Sequence[Path] = ()) -> None:
        self.contribution = contribution
        self.roots = roots
        self._folders = folders  # with files of the contribution that lie in no tree
        self._indexes: dict[Toolchain, RobotIndex] = {}
        self._paths: dict[tuple[Toolchain, Dependency], Path | None] = {}
        self._loaded: dict[Path, list[Module]] = {}
        self._mentions: dict[object, dict[str, list[Mention]]] = {}
        self._parameters: dict[str, set[str]] = {}
        self.wrappers: set[Path] = set()  # of those read, the modules that are only another name for a version

    # The tests

    @cached_property
    def tests(self) -> Path | None:
        checkouts = (find_upstream_checkout(root) for root in self.roots)
        return next((checkout / TESTS for checkout in checkouts if checkout), None)

    def table(self, name: str, default: T) -> T:
        """Return the list or dict that upstream's tests assign to a name. FUNCTION.NAME tells two apart."""
        value = self._tables.get(name)
        return value if isinstance(value, type(default)) else default

    @cached_property
    def _tables(self) -> dict[str, Any]:
        if self.tests is None:
            return {}
        module = parse(read_bytes(self.tests, MAX_BYTES), self.tests)
        statements = (inner for outer in module.body for inner in (outer, *getattr(outer, "body", ())))
        tables = {}
        for function in (statement for statement in statements if isinstance(statement, ast.FunctionDef)):
            for name, value in _read_literals(function.body):
                tables[name] = tables[f"{function.name}.{name}"] = value
        return tables

    # The easyconfigs

    def index_of(self, easyconfig: Easyconfig) -> RobotIndex:
        toolchain = Toolchain(*map(easyconfig.resolve, easyconfig.toolchain))
        index = RobotIndex(toolchain, self.roots, self._folders, self.contribution.locator)
        return self._indexes.setdefault(toolchain, index)

    def modules_of(self, easyconfig: Easyconfig, parameter: str = FOR_RUNNING) -> list[Module]:
        """Return the entries of one list, less those that are external or depend on the machine."""
        entries = (entry for entry in easyconfig.dependencies(parameter) if entry.version != "EXTERNAL_MODULE")
        return [self._find_module(easyconfig, entry) for entry in entries if entry.version]

    def toolchain_of(self, easyconfig: Easyconfig) -> list[Module]:
        toolchain = easyconfig.toolchain
        if toolchain.name == SYSTEM.name:
            return []
        return [self._find_module(easyconfig, Dependency(*toolchain, "", SYSTEM))]

    def _find_module(self, holder: Easyconfig, entry: Dependency) -> Module:
        name, version, suffix = (holder.resolve(str(field)) for field in entry[:3])
        index = self.index_of(holder)
        key = index.toolchain, Dependency(name, version, suffix, entry.toolchain)
        if key not in self._paths:
            self._paths[key] = index.find(name, version, suffix, entry.toolchain)
        return Module(name, version, suffix, self._paths[key])

    def loaded_by(self, path: Path | None) -> list[Module]:
        """Return the dependencies of another easyconfig. One that cannot be read has none."""
        if path and path not in self._loaded:
            self._loaded[path] = []
            with suppress(EcgenError):
                easyconfig = readings(Easyconfig.read(path))[0]
                self._loaded[path] = self.modules_of(easyconfig)
                if easyconfig.get("easyblock", "") == "ModuleRC":
                    self.wrappers.add(path)
        return self._loaded[path] if path else []

    def follow(self, listed: Iterable[Module]) -> dict[Module, Module]:
        """Return all that the modules load at any depth, nearest first, each with the listed one that loads it."""
        loaders = {module: module for module in listed}
        queue = list(loaders)
        for module in queue:
            for below in self.loaded_by(module.path):
                if below not in loaders:
                    loaders[below] = loaders[module]
                    queue.append(below)
        return loaders

    @cached_property
    def _files(self) -> dict[str, Path]:
        own = {path.name: path for path in self.contribution.paths if path.parent in self._folders}
        return self.contribution.locator.list_trees(self.roots) | own

    def mentions_of(self, group: object, is_in_group: Callable[[str], bool]) -> dict[str, list[Mention]]:
        """Return who in a group may depend on what, by the dependency. A search is far quicker than an evaluation."""
        if group not in self._mentions:
            mentions: dict[str, list[Mention]] = {}
            for path in (path for file, path in self._files.items() if is_in_group(file)):
                for name, version, suffix in _search_dependencies(path):
                    mentions.setdefault(name, []).append(Mention(path, version, suffix))
            self._mentions[group] = mentions
        return self._mentions[group]

    # The easyblocks

    def parameters_of(self, easyblock: str) -> set[str] | None:
        """Return an easyblock's parameters, with * for a computed part, or None if the installed EasyBuild lacks it."""
        if easyblock not in self._easyblocks:
            return None
        if easyblock not in self._parameters:
            code = "\n".join(self._easyblocks.get(name, "") for name in self.lineage_of(easyblock))
            computed = (f"{start}*{end}" for start, end in _COMPUTED_OPTION.findall(code))
            self._parameters[easyblock] = {*_OPTION.findall(code), *computed}
        return self._parameters[easyblock]

    def lineage_of(self, easyblock: str) -> list[str]:
        """Return an easyblock, and those that it takes parameters from."""
        names = [easyblock, "EasyBlock"]
        for name in names:
            code = self._easyblocks.get(name, "")
            bases = re.findall(r"\w+", " ".join(bases for _, bases in _CLASS.findall(code)))
            names += {*bases, *re.findall(r"(\w+)\.extra_options\(", code)} - {*names}
        return names

    @property
    def has_easyblocks(self) -> bool:
        return "ConfigureMake" in self._easyblocks

    @cached_property
    def _easyblocks(self) -> dict[str, str]:
        """The code of the module that has each class, from the first installation that has any."""
        prefixes = (tree.parent.parent for tree in self.contribution.locator.installed)
        folders = (folder for prefix in prefixes for folder in prefix.glob("lib*/python*/*-packages/easybuild"))
        package = next(folders, None)
        return _read_easyblocks(package) if package else {}


@cache  # for all easyconfigs of a command
def _read_easyblocks(package: Path) -> dict[str, str]:
    texts = [_read_text(path) for path in package.glob("easyblocks/**/*.py")]
    texts.append(_read_text(package / "framework" / "extensioneasyblock.py"))
    classes = {name: text for text in texts for name, _ in _CLASS.findall(text)}
    return classes | {"EasyBlock": _read_text(package / "framework" / "easyconfig" / "default.py")}


def _read_text(path: Path) -> str:
    return read_bytes(path, MAX_BYTES).decode(errors="replace")


def _read_literals(statements: Sequence[ast.stmt]) -> Iterator[tuple[str, Any]]:
    """Yield the names that get a literal value, in the statements and in their blocks."""
    for statement in statements:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            with suppress(ValueError, TypeError):
                yield statement.targets[0].id, ast.literal_eval(statement.value)
        yield from _read_literals(getattr(statement, "body", ()))


def _search_dependencies(path: Path) -> list[tuple[str, str, str]]:
    with suppress(EcgenError):
        return _ENTRY.findall(b"\n".join(_DEPENDENCIES.findall(read_bytes(path, MAX_BYTES))).decode(errors="replace"))
    return []
