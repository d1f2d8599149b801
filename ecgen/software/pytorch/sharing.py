"""Whether other cases share the `def` of a test, so that a decorator on it would reach them too."""

from __future__ import annotations

import ast
import posixpath
import re

from ecgen.patches.applying import PatchedSource
from ecgen.software.pytorch.classes import SuiteClass
from ecgen.software.pytorch.definitions import PER_PARAMETER, Module
from ecgen.software.pytorch.naming import Function
from ecgen.software.pytorch.run_test import suite_names

# Code that gets at tests, or at classes, without naming them.
_LOOKS_UP_TESTS = re.compile(
    r"""getattr\((?:self|cls|type\(self\))[^,\n]*, *f?["']test|\b(?:dir|getmembers)\((?:self|cls)\)"""
    r"|globals\(\)\.(?:items|values|copy)|(?<!class)\.__subclasses__"
)


def is_alone(source: PatchedSource, function: Function, cls: SuiteClass | None, suite: Module) -> bool:
    """One `def`, in one class or in none, which nothing calls, inherits, copies or imports a second time."""
    home = function.module
    owner = cls.found.node if cls else function.node
    is_own = cls is None or function.node in getattr(owner, "body", [])
    if not is_own or owner not in home.tree.body or not isinstance(function.node, ast.FunctionDef):
        return False
    if (cls and (cls.device or cls.is_open)) or (home is not suite and not _is_only_a_part(source, home)):
        return False
    if any(_may_call(module, function.name) for module in {suite, *(cls.homes if cls else [home])}):
        return False
    name = cls.name if cls else function.name
    if _count_uses(home, name) or _count_uses(suite, name) > 1:  # one is its import
        return False
    # Whoever imports the suite gets the classes that it imported as well.
    return not any(_is_imported(source, module, name, {home.path, suite.path}) for module in {home, suite})


def _is_only_a_part(source: PatchedSource, module: Module) -> bool:
    """A file of the tests that is no suite of its own."""
    suites = suite_names(source)
    if suites is None or not module.path.startswith("test/"):
        return False
    return module.path[len("test/") : -len(".py")] not in suites


def _code(module: Module) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", module.text)


def _may_call(module: Module, test: str) -> bool:
    return bool(re.search(rf"(?<!def )\b{test}\b", _code(module)) or _LOOKS_UP_TESTS.search(module.text))


def _count_uses(module: Module, name: str) -> int:
    harmless = rf"(?:class|def) {name}\b|super\({name}\b|{PER_PARAMETER}\(\s*{name}\b|\b{name}\.(?!test|__)"
    return len(re.findall(rf"\b{name}\b", re.sub(harmless, "", _code(module))))


def _is_imported(source: PatchedSource, module: Module, name: str, known: set[str]) -> bool:
    stem = posixpath.basename(module.path.removesuffix("/__init__.py")).removesuffix(".py")
    word = re.escape(stem)
    importing = re.compile(rf"(?m)^[ \t]*(?:from|import) .*\b{word}\b|^[ \t]+{word},|import_module\(.*{word}")
    using = re.compile(rf"\b{word} import \*|\b{name}\b|\({word}[,)]|{word}\.__dict__")
    paths = (path for path in source.files_in("test") if path.endswith(".py") and path not in known)
    texts = ((source.read(path) or b"").decode(errors="replace") for path in paths)
    return any(stem in text and importing.search(text) and using.search(text) for text in texts)
