"""Whether other cases share the `def` of a test, so that a decorator on it would reach them too."""

from __future__ import annotations

import ast
import posixpath
import re

from ecgen.patches.applying import PatchedSource
from ecgen.software.pytorch.definitions import PER_PARAMETER, Module
from ecgen.software.pytorch.naming import Function

_LOOKS_UP_TESTS = re.compile(
    r"""getattr\((?:self|cls|type\(self\))[^,\n]*, *f?["']test|\b(?:dir|getmembers)\((?:self|cls)\)"""
)


def is_alone(source: PatchedSource, function: Function, owner: ast.stmt | None, suite: Module) -> bool:
    """One `def`, in one class or in none, which nothing calls, inherits, copies or imports a second time."""
    module = function.module
    body = getattr(owner, "body", module.tree.body)
    if function.node not in body or not isinstance(function.node, ast.FunctionDef):
        return False
    if (owner and owner not in module.tree.body) or not module.path.startswith("test/"):
        return False
    name = getattr(owner, "name", function.name)
    for each in {module, suite}:
        code = re.sub(r"(?m)^\s*#.*", "", each.text)
        if _LOOKS_UP_TESTS.search(code) or re.search(rf"(?<!def )\b{function.name}\b", code):
            return False
        harmless = rf"(?:class|def) {name}\b|super\({name}\b|{PER_PARAMETER}\(\s*{name}\b|\b{name}\.(?!test|__)"
        imports = int(each is not module)
        if len(re.findall(rf"\b{name}\b", re.sub(harmless, "", code))) > imports:
            return False
    # Whoever imports the suite gets the classes that it imported as well.
    return not any(_is_imported(source, each, name, {module.path, suite.path}) for each in {module, suite})


def _is_imported(source: PatchedSource, module: Module, name: str, known: set[str]) -> bool:
    stem = posixpath.basename(module.path.removesuffix("/__init__.py")).removesuffix(".py").encode()
    word = re.escape(stem)
    importing = re.compile(rb"(?m)^\s*(?:from|import) [^\n]*\b%s\b|^\s+%s,|import_module\(.*%s" % (word, word, word))
    using = re.compile(rb"\b%s import \*|\b%s\b|\((%s)[,)]|%s\.__dict__" % (word, name.encode(), word, word))
    paths = (path for path in source.files_in("test") if path.endswith(".py") and path not in known)
    contents = (source.read(path) or b"" for path in paths)
    return any(stem in content and importing.search(content) and using.search(content) for content in contents)
