"""The names that `run_test.py -x` accepts, read from its lists without running it."""

from __future__ import annotations

import ast

from ecgen.patches.applying import PatchedSource
from ecgen.patches.syntax import parse_python

_FILES = ("tools/testing/discover_tests.py", "test/run_test.py")


def suite_names(tree: PatchedSource) -> set[str] | None:
    """None if this source does not tell. The `cpp/` suites come from a build, and are not among them."""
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
