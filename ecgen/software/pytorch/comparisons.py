"""Reads the comparisons in the code of a test, to tell whether a wider tolerance can do anything for it."""

from __future__ import annotations

import ast
import builtins
import re
import unittest
from typing import NamedTuple

from ecgen.software.pytorch.cases import Located
from ecgen.software.pytorch.conditions import UTILS
from ecgen.software.pytorch.test_files import Module

# What templates/wider-tolerance.py.j2 reaches.
_REACHED = re.compile(
    r"self\.assertEqual\w*|(?:.*\.)?(?:assert_close|gradcheck|gradgradcheck)"
    r"|(?:np|numpy|torch)\.testing\.assert_allclose|(?:np|numpy)\.allclose"
)
_NOT_REACHED = re.compile(r".*(?:allclose|isclose|almost_?equal|approx)\w*|.*assert_array_equal|torch\.equal", re.I)
_MAY_COMPARE = re.compile(r"assert|check|test|compar|verif|valid|run|same|close|trace", re.I)
_SKIP = re.compile(r"(?:unittest\.|pytest\.mark\.)?skip(?:\(|$)")
# The atol and rtol of those whose defaults do not depend on the dtype.
_DEFAULTS = {"gradcheck": (1e-5, 1e-3), "gradgradcheck": (1e-5, 1e-3), "allclose": (1e-8, 1e-5)}
_MAX_HELPERS = 50


class Obstacle(NamedTuple):
    """Why a tolerance may do nothing."""

    cause: str
    is_certain: bool


def find_obstacle(located: Located, atol: float, rtol: float) -> Obstacle | None:
    """Return why a tolerance may do nothing, unless it widens a comparison and the test has none out of its reach."""
    node = located.function.node if located.function else None
    if not isinstance(node, ast.FunctionDef):
        return None  # the id itself is in doubt
    if any(_SKIP.match(ast.unparse(decorator)) for decorator in node.decorator_list):
        return Obstacle("it is skipped", True)
    calls = {
        call: ast.unparse(call.func) for line in node.body for call in ast.walk(line) if isinstance(call, ast.Call)
    }
    is_exact = _has_unittests_assert_equal(located)
    reached = [call for call, name in calls.items() if _REACHED.fullmatch(name) and not (is_exact and "self." in name)]
    others = {call: name for call, name in calls.items() if call not in reached}
    unreached = next((name for name in others.values() if _NOT_REACHED.fullmatch(name)), None)
    helper = next((name for call, name in others.items() if _may_compare(call, name)), None)
    widens = not all(_allows(call, "atol", atol) and _allows(call, "rtol", rtol) for call in reached)
    is_certain = not widens and helper is None and located.is_certain
    if unreached:
        return Obstacle(f"it compares with {unreached}, which a tolerance does not reach", is_certain)
    if widens:
        return None
    if reached:
        return Obstacle("its own comparisons allow that much already", is_certain)
    if helper:
        return Obstacle(f"it leaves any comparing to other code, such as {helper:.60}", False)
    return Obstacle("it makes no comparison that has a tolerance", is_certain)


def find_arguments(located: Located, atol: float, rtol: float) -> dict[ast.Call, dict[str, str]] | None:
    """Return the new keywords for each comparison in a test, or None if those would not do all that is asked."""
    assert located.written
    calls = {node: ast.unparse(node.func) for node in ast.walk(located.written) if isinstance(node, ast.Call)}
    own = [call for call, name in calls.items() if _REACHED.fullmatch(name)]
    lines = [line for call in own for line in range(call.lineno, (call.end_lineno or call.lineno) + 1)]
    is_all = len(own) == len(_find_comparisons(located)) and len(lines) == len(set(lines))
    is_exact = _has_unittests_assert_equal(located) and any(calls[call].startswith("self.") for call in own)
    if not own or not is_all or is_exact:
        return None
    if any(_may_compare(call, name) and _MAY_COMPARE.search(name) for call, name in calls.items() if call not in own):
        return None
    arguments = {}
    for call in own:
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        defaults = dict(zip(("atol", "rtol"), _DEFAULTS.get(calls[call].rpartition(".")[2], ())))
        is_plain = all(isinstance(given[part], ast.Constant) for part in given.keys() & {"atol", "rtol"})
        has_two_values = len(call.args) == 2 and not any(isinstance(arg, ast.Starred) for arg in call.args)
        if not is_plain or None in given or not has_two_values:
            return None
        # Torch takes both or neither, and its defaults depend on the dtype.
        if not (defaults or {"atol", "rtol"} <= given.keys() or (atol and rtol and len(own) == 1)):
            return None
        wanted = {"atol": atol, "rtol": rtol}
        present = {part: getattr(given.get(part), "value", defaults.get(part)) or 0 for part in wanted}
        if wider := {part: repr(value) for part, value in wanted.items() if value > present[part]}:
            arguments[call] = wider
    return arguments


def only_uses_assert_equal(located: Located) -> bool:
    """Whether a test and its helpers compare with PyTorch's assertEqual, and with nothing else that has a tolerance."""
    framework = located.definitions.source.read(f"{UTILS.replace('.', '/')}.py") or b""
    if b"rtol_override=self.rel_tol" not in framework or not located.cls or not located.cls.is_pytorchs:
        return False
    names = _find_comparisons(located)
    return bool(names) and all(name.startswith("self.") for name in names)


def _find_comparisons(located: Located) -> list[str]:
    """Return the name in each comparison of a test and of the helpers that it calls, as far as they can be followed."""
    assert located.function
    code: list[tuple[Module, ast.stmt]] = [(located.function.module, located.function.node)]
    names = []
    for module, function in code:
        called = {node.func for node in ast.walk(function) if isinstance(node, ast.Call)}
        for node in ast.walk(function):
            name = ast.unparse(node) if node in called or getattr(node, "attr", "") == "assertEqual" else ""
            if _REACHED.fullmatch(name):
                names.append(name)
            elif name and len(code) < _MAX_HELPERS:
                if located.cls and name.startswith("self."):
                    helper = located.cls.find_method(name.removeprefix("self."))
                else:
                    helper = located.definitions.find(module, name)
                code += [helper] if helper and helper not in code else []
    return names


def _has_unittests_assert_equal(located: Located) -> bool:
    """PyTorch's own TestCase gives assertEqual a tolerance, and that of unittest does not."""
    if located.cls is None:
        return False
    home = located.cls.definition.module
    bases = [ast.unparse(base) for base in getattr(located.cls.definition.node, "bases", [])]
    is_imported = any(
        node.module == "unittest" for node in home.bound.get("TestCase", []) if isinstance(node, ast.ImportFrom)
    )
    return bases == ["unittest.TestCase"] or (bases == ["TestCase"] and is_imported)


def _may_compare(call: ast.Call, name: str) -> bool:
    """Whether the call may lead to comparisons that are written elsewhere."""
    owner, _, function = name.rpartition(".")
    if _NOT_REACHED.fullmatch(name) and name.startswith(("torch.", "math.", "np.", "numpy.", "pytest.")):
        return False
    if owner == "self":
        return not hasattr(unittest.TestCase, function)
    if not owner:
        return not hasattr(builtins, function) or function in ("eval", "exec", "map")
    if function in ("allclose", "isclose"):
        return False
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    gets_the_test = any(ast.unparse(argument) == "self" for argument in arguments)
    return gets_the_test or owner.startswith(("self.", "super(")) or bool(_MAY_COMPARE.search(name))


def _allows(call: ast.Call, part: str, wanted: float) -> bool:
    values = [keyword.value for keyword in call.keywords if keyword.arg == part]
    numbers = [value.value for value in values if isinstance(value, ast.Constant)]
    return not wanted or any(isinstance(number, (int, float)) and number >= wanted for number in numbers)
