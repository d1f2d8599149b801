"""The values that a test's decorators list, as far as the source spells them out."""

from __future__ import annotations

import ast
import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

from ecgen.software.pytorch.definitions import Module, argument, last_name, names_bound

DTYPE = r"bool|q?u?int\d+(?:x\d)?|bfloat16|float(?:16|32|64)|float[48]_e\d[a-z0-9]+(?:_x2)?|complex\d+|bits\d+(?:x\d)?"
UNKNOWN = object()  # in a list, it stands for any number of items
OBJECT = object()  # a function, a layout or the like: no number, text or dtype
_MAX_ITEMS = 5000
_MAX_DEPTH = 12
_ALIASES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "chalf": "complex32",
    "cfloat": "complex64",
    "cdouble": "complex128",
    "short": "int16",
    "int": "int32",
    "long": "int64",
}
_FLOATING = ["float32", "float64"]
_COMPLEX = ["complex64", "complex128"]
_INTEGRAL = ["uint8", "int8", "int16", "int32", "int64"]
# The functions of common_dtype.py. Each has a twin, NAME_and, that takes more dtypes.
_GROUPS = {
    "floating_types": _FLOATING,
    "floating_types_and_half": [*_FLOATING, "float16"],
    "floating_and_complex_types": _FLOATING + _COMPLEX,
    "double_types": ["float64", "complex128"],
    "complex_types": _COMPLEX,
    "integral_types": _INTEGRAL,
    "all_types": _FLOATING + _INTEGRAL,
    "all_types_and_half": [*_FLOATING, *_INTEGRAL, "float16"],
    "all_types_and_complex": _FLOATING + _INTEGRAL + _COMPLEX,
}


@dataclass(frozen=True)
class Dtype:
    """Such as torch.float32, by the name that it has in an id."""

    name: str


@dataclass(frozen=True)
class Subtest:
    """A value that comes with a name of its own, or with None."""

    value: Any
    name: Any


class Values:
    """Reads the expressions in the body of one class, or at the top of one file. Every sequence becomes a list."""

    def __init__(self, module: Module, scope: list[ast.stmt]) -> None:
        self._module = module
        self._local = {name for node in scope for name in names_bound(node)}

    def of(self, node: ast.expr | None, depth: int = 0) -> Any:
        if node is None:
            return None
        if depth > _MAX_DEPTH:
            return UNKNOWN
        if isinstance(node, (ast.List, ast.Tuple)):
            return self.items(node.elts, depth + 1)
        if isinstance(node, ast.Attribute):
            return _attribute(ast.unparse(node))
        if isinstance(node, ast.Name):
            return self._variable(node.id, depth + 1)
        if isinstance(node, ast.Call):
            return self._call(node, depth + 1)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            sides = [self.of(side, depth + 1) for side in (node.left, node.right)]
            return _limited(sides[0] + sides[1]) if all(isinstance(side, list) for side in sides) else UNKNOWN
        if isinstance(node, (ast.Lambda, ast.Dict)):
            return OBJECT
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            return UNKNOWN
        return UNKNOWN if isinstance(value, set) else value

    def items(self, nodes: list[ast.expr], depth: int = 0) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            values += self.sequence(node.value, depth) if isinstance(node, ast.Starred) else [self.of(node, depth)]
        return _limited(values)

    def sequence(self, node: ast.expr | None, depth: int = 0) -> list[Any]:
        value = self.of(node, depth)
        return value if isinstance(value, list) else [UNKNOWN]

    def _variable(self, name: str, depth: int) -> Any:
        bindings = self._module.bound.get(name, [])
        if name in self._local or len(bindings) != 1 or not isinstance(bindings[0], ast.Assign):
            return UNKNOWN
        is_changed = re.search(rf"{name}(?:\.[a-z]+\(|\s*[-+|*]=|\[.*\] = )", self._module.text)
        if is_changed or not isinstance(bindings[0].targets[0], ast.Name):
            return UNKNOWN
        return self.of(bindings[0].value, depth)

    def _call(self, call: ast.Call, depth: int) -> Any:
        name = last_name(call)
        if name == "subtest":
            return Subtest(self.of(argument(call, 0, "arg_values"), depth), self.of(argument(call, 1, "name"), depth))
        if call.keywords or name in self._module.bound:
            return UNKNOWN
        arguments = self.items(call.args, depth)
        if group := _GROUPS.get(name.removesuffix("_and")):
            return [*map(Dtype, group), *arguments]
        if name == "range" and 0 < len(arguments) < 3 and all(isinstance(end, int) for end in arguments):
            return _limited(list(range(*arguments)[: _MAX_ITEMS + 1]))
        if not all(isinstance(each, list) and UNKNOWN not in each for each in arguments):
            return UNKNOWN
        if name in ("list", "tuple") and arguments:
            return arguments[0]
        if name == "product" and math.prod(map(len, arguments)) <= _MAX_ITEMS:
            return [list(row) for row in itertools.product(*arguments)]
        return UNKNOWN


def _limited(values: list[Any]) -> list[Any]:
    return values if len(values) <= _MAX_ITEMS else [UNKNOWN]


def _attribute(dotted: str) -> Any:
    package, _, name = dotted.partition(".")
    name = _ALIASES.get(name, name)
    if package == "torch" and re.fullmatch(DTYPE, name):
        return Dtype(name)
    is_object = re.fullmatch(r"strided|jagged|sparse_(coo|[bc]s[rc])|\w+_format|channels_last\w*|nn\.[\w.]+", name)
    return OBJECT if (package == "torch" and is_object) or package in ("nn", "F", "operator") else UNKNOWN
