"""The Python files of the tests, and what a name in one of them stands for. Nothing is run."""

from __future__ import annotations

import ast
import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ecgen.patches.apply import PatchedSource
from ecgen.patches.outline import DEFINITIONS, parse_python
from ecgen.software.pytorch.runner import suite_names

PER_DEVICE = "instantiate_device_type_tests"
PER_PARAMETER = "instantiate_parametrized_tests"
_TEST_CODE = ("test/", "torch/testing/", "torch/_dynamo/test", "torch/_inductor/test")
_MAX_DEPTH = 8  # of imports and of base classes, either of which may run in a circle


def last_name(node: ast.AST) -> str:
    """Return the `c` of `a.b.c` or `a.b.c(...)`."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def argument(call: ast.Call, position: int | None, keyword: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg == keyword), None)


def statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements of one scope, also from an `if`, a loop or the like. An `except` only has stand-ins."""
    for node in body:
        yield node
        if not isinstance(node, DEFINITIONS):
            yield from statements(getattr(node, "body", []) + getattr(node, "orelse", []))


def decorators_of(node: ast.stmt) -> list[ast.expr]:
    return node.decorator_list if isinstance(node, DEFINITIONS) else []


def callee(decorator: ast.expr) -> ast.expr:
    """Return the `a.b` of `a.b` or `a.b(...)`."""
    return decorator.func if isinstance(decorator, ast.Call) else decorator


def names_bound(node: ast.stmt) -> list[str]:
    if isinstance(node, DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.Assign):
        parts = (part for target in node.targets for part in getattr(target, "elts", [target]))
        return [part.id for part in parts if isinstance(part, ast.Name)]
    return []


class Module:
    """One Python file of the tests."""

    def __init__(self, path: str, content: bytes, tree: ast.Module) -> None:
        self.path = path
        self.text = content.decode(errors="replace")
        self.tree = tree
        self.statements = list(statements(tree.body))
        self.bound: dict[str, list[ast.stmt]] = {}
        for node in self.statements:
            for name in names_bound(node):
                self.bound.setdefault(name, []).append(node)

    @cached_property
    def imports(self) -> list[ast.ImportFrom]:
        """The imports, the strongest first: a later one replaces an earlier one, but an `else` only has stand-ins."""
        nodes = [node for node in self.statements if isinstance(node, ast.ImportFrom)]
        certain = [node for node in reversed(nodes) if node.col_offset == 0]
        return certain + [node for node in nodes if node.col_offset > 0]

    @cached_property
    def imported(self) -> dict[str, str]:
        """Each name that comes from another file, and the name that it has there."""
        aliases = (alias for node in self.imports for alias in node.names)
        return {alias.asname or alias.name: alias.name for alias in aliases}

    @cached_property
    def _calls(self) -> list[ast.Call]:
        values = (node.value for node in self.statements if isinstance(node, (ast.Expr, ast.Assign)))
        return [value for value in values if isinstance(value, ast.Call) and value.args]

    def calls(self, function: str, class_name: str) -> list[ast.Call]:
        """Return the calls that hand a class to that function while the file is imported."""
        return [call for call in self._calls if (last_name(call), last_name(call.args[0])) == (function, class_name)]

    @cached_property
    def names_passed_on(self) -> set[str]:
        """The names that go, as values, to code that may do anything with them."""
        nodes = list(ast.walk(self.tree))
        harmless: set[ast.AST] = set()
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                harmless.update(node.bases)
            elif isinstance(node, ast.Attribute) and not (isinstance(node.ctx, ast.Store) and "test" in node.attr):
                harmless.add(node.value)
            elif isinstance(node, ast.Call) and last_name(node) in (PER_DEVICE, PER_PARAMETER, "super", "isinstance"):
                harmless.update(node.args)
        return {
            last_name(node) for node in nodes if isinstance(node, (ast.Name, ast.Attribute)) and node not in harmless
        }


class Definition(NamedTuple):
    """A class, a function or an assignment, and its file."""

    module: Module
    node: ast.stmt


class Definitions:
    """Follows imports through the test code."""

    def __init__(self, source: PatchedSource) -> None:
        self.source = source
        self._modules: dict[str, Module | None] = {}
        self._origins: dict[tuple[Module, str], list[tuple[Module, str]]] = {}

    @cached_property
    def suites(self) -> set[str] | None:
        return suite_names(self.source)

    def module(self, path: str) -> Module | None:
        if path not in self._modules:
            content = self.source.read(path) or b""
            tree = parse_python(content) if content else None
            self._modules[path] = Module(path, content, tree) if tree else None
        return self._modules[path]

    def origins(self, module: Module, name: str) -> list[tuple[Module, str]]:
        """Return the file itself, then each file that a name may be imported from, with the name that it has there."""
        if (module, name) not in self._origins:
            origins = [(module, name)]
            for place in origins:
                origins += [origin for origin in self._follow_imports(*place) if origin not in origins]
            self._origins[module, name] = origins
        return self._origins[module, name]

    def find(self, module: Module, name: str) -> Definition | None:
        """Return what `name` or `module.name` most likely stands for."""
        return next(self._find_meanings(module, name), None)

    def lineage(self, cls: Definition, depth: int = 0) -> Iterator[Definition | str]:
        """Yield a class and its bases, nearest first. One of the framework's, or an uncertain one, comes as a name."""
        yield cls
        for base in getattr(cls.node, "bases", []):
            meanings = [meaning for meaning in self._find_meanings(cls.module, ast.unparse(base)) if meaning != cls]
            if last_name(base) == "TestCase":
                meanings = [meaning for meaning in meanings if meaning.module.path.startswith("test/")]
            is_class = bool(meanings) and isinstance(meanings[0].node, ast.ClassDef) and depth < _MAX_DEPTH
            if is_class:
                yield from self.lineage(meanings[0], depth + 1)
            if not is_class or len(meanings) > 1:
                yield ast.unparse(base)

    def _find_meanings(self, module: Module, name: str) -> Iterator[Definition]:
        prefix, _, last = name.rpartition(".")
        start = self._find_imported_module(module, prefix) if prefix else module
        for home, own_name in self.origins(start, last) if start else ():
            yield from (Definition(home, node) for node in reversed(home.bound.get(own_name, [])))

    def _follow_imports(self, module: Module, name: str) -> Iterator[tuple[Module, str]]:
        for node in module.imports:
            for alias in node.names:
                if (alias.asname or alias.name) not in (name, "*"):
                    continue
                if home := self._resolve_import(module, node.module or "", node.level):
                    yield home, name if alias.name == "*" else alias.name

    def _find_imported_module(self, module: Module, name: str) -> Module | None:
        for node in module.statements:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                package, level = getattr(node, "module", None), getattr(node, "level", 0)
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self._resolve_import(module, ".".join(filter(None, (package, alias.name))), level)
        return None

    def _resolve_import(self, module: Module, dotted: str, level: int) -> Module | None:
        name = dotted.replace(".", "/")
        beside = posixpath.join(posixpath.dirname(module.path), *[".."] * (level - 1), name)
        stems = [beside] if level else [beside, f"test/{name}", name]
        for stem in map(posixpath.normpath, stems):
            for path in (f"{stem}.py", f"{stem}/__init__.py"):
                if path.startswith(_TEST_CODE) and self.source.is_file(path):
                    return self.module(path)
        return None
