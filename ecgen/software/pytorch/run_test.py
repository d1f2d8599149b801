"""What the lists of run_test.py say about its suites, read without running it."""

from __future__ import annotations

import ast

from ecgen.patches.applying import PatchedSource
from ecgen.patches.syntax import parse_python

_FILES = ("tools/testing/discover_tests.py", "test/run_test.py")
_SERIAL = ("RUN_PARALLEL_BLOCKLIST", "CI_SERIAL_LIST", "ONNX_SERIAL_LIST", "JIT_EXECUTOR_TESTS", "CUSTOM_HANDLERS")


def suite_names(tree: PatchedSource) -> set[str] | None:
    """The names that `-x` accepts, but for `cpp/`, which come from a build. None if this source does not tell."""
    for path in _FILES:
        module = parse_python(tree.read(path))
        names = None
        for statement in module.body if module else ():
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "TESTS":
                names = _names(statement.value, names, tree)
            elif isinstance(statement, ast.AugAssign) and ast.unparse(statement.target) == "TESTS":
                names = _names(ast.BinOp(ast.Name("TESTS"), statement.op, statement.value), names, tree)
        if names is not None:
            return names
    return None


def serial_suites(tree: PatchedSource) -> set[str]:
    """Those that the runner never starts beside another."""
    nodes = (node for name, value in _assignments(tree) if name in _SERIAL for node in ast.walk(value))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}


def suites_handled_by(function: str, tree: PatchedSource) -> set[str]:
    """The suites that the runner starts through this function of its own."""
    for name, handlers in _assignments(tree):
        if name == "CUSTOM_HANDLERS" and isinstance(handlers, ast.Dict):
            pairs = zip(handlers.keys, map(ast.unparse, handlers.values))
            return _strings(ast.List([key for key, handler in pairs if key and handler == function]))
    return set()


def _assignments(tree: PatchedSource) -> list[tuple[str, ast.expr]]:
    module = parse_python(tree.read("test/run_test.py"))
    statements = module.body if module else []
    return [(ast.unparse(node.targets[0]), node.value) for node in statements if isinstance(node, ast.Assign)]


def _names(node: ast.expr, so_far: set[str] | None, tree: PatchedSource) -> set[str] | None:
    if isinstance(node, ast.List):
        return _strings(node)
    if isinstance(node, ast.Name) and node.id == "TESTS":
        return so_far
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = _names(node.left, so_far, tree), _names(node.right, so_far, tree)
        return None if left is None or right is None else left | right
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "discover_tests":
        lists = {keyword.arg: _strings(keyword.value) for keyword in node.keywords}
        files = (
            path for path in tree.files_in("test") if path.rpartition("/")[2].startswith("test_") and "/." not in path
        )
        found = {path[len("test/") : -len(".py")] for path in files if path.endswith(".py")}
        blocked = tuple(lists.get("blocklisted_patterns", ()))
        found = {name for name in found if not name.startswith(blocked)} - lists.get("blocklisted_tests", set())
        return found | lists.get("extra_tests", set())
    return None


def _strings(node: ast.expr) -> set[str]:
    items = node.elts if isinstance(node, (ast.List, ast.Tuple)) else []
    return {item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)}
