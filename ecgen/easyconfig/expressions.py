"""Works out the value of an expression from its syntax tree, within limits, and runs none of it."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from ecgen.errors import EcgenError

MAX_SIZE = 1_000_000  # characters and items in one value
MAX_STEPS = 1_000_000  # for a whole file; building 100 characters or items counts as one
_MAX_INTEGER = 10**18

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_UNARY: dict[type, Callable[[Any], Any]] = {ast.Not: operator.not_, ast.USub: operator.neg, ast.UAdd: operator.pos}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (bool, chr, dict, int, len, list, max, min, sorted, str, tuple)
} | {"range": range, "zip": zip, "enumerate": enumerate}
_METHODS: dict[type, tuple[str, ...]] = {
    str: (
        *("capitalize", "endswith", "format", "join", "lower", "lstrip", "partition", "replace", "rpartition"),
        *("rsplit", "rstrip", "split", "splitlines", "startswith", "strip", "title", "upper"),
    ),
    list: ("append", "copy", "extend", "index", "insert", "remove"),
    dict: ("copy", "get", "items", "keys", "update", "values"),
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
# A field so wide that it would fill the memory, or one that reaches into an object.
_RISKY_PERCENT = re.compile(r"%(?:\([^)]{0,200}\))?[-#+ .0-9]{0,20}(?:\*|[0-9]{4})")
_RISKY_BRACES = re.compile(r"\{[^{}:]{0,200}(?:\.|:[^}]{0,20}(?:\{|[0-9]{4}))")


class CannotEvaluate(Exception):
    """A value cannot be known without running the file."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line


class NotDetermined(EcgenError):
    """A parameter is needed whose value cannot be known. The file may be right all the same."""


class OutOfSteps(Exception):
    """The file as a whole computes too much."""


class Unknown:
    """Stands for an undetermined value. A list can hold and count it, but any use of it fails."""

    def __init__(self, error: CannotEvaluate, holds: tuple[object, ...] = ()) -> None:
        self.error = error
        self.holds = holds  # the values that it may be, or contain

    def fail(self, *_: object) -> NoReturn:
        raise CannotEvaluate(self.error.cause, self.error.line)

    def refusal(self, parameter: str, path: Path) -> EcgenError:
        return NotDetermined(f"cannot determine {parameter}: {self.error.cause}", path, self.error.line)

    __eq__ = __hash__ = __bool__ = __str__ = __repr__ = __format__ = __iter__ = fail


def texts_in(value: object) -> Iterator[str]:
    return (part for part in islice(parts_of(value), 10_000) if isinstance(part, str))


def parts_of(value: object) -> Iterator[object]:
    """Yield the value and all that is in it, at any depth. This is endless if it contains itself."""
    stack = [value]
    while stack:
        part = stack.pop()
        yield part
        if isinstance(part, (list, tuple)):
            stack.extend(part)
        elif isinstance(part, dict):
            stack.extend((*part, *part.values()))


class Expressions:
    """Evaluates expressions over `names`, and counts the steps. A node such as `ast.BinOp` goes to `_binop`."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.steps = 0.0

    def value(self, node: ast.expr) -> Any:
        self.spend(1)
        if isinstance(node, ast.Constant):
            return node.value
        handler = getattr(self, "_" + type(node).__name__.lower(), None)
        try:
            if handler is None:
                raise CannotEvaluate(f"ecgen does not evaluate {type(node).__name__} expressions")
            value = handler(node)
            return value.fail() if isinstance(value, Unknown) else value
        except CannotEvaluate as error:
            error.line = error.line or node.lineno
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise CannotEvaluate(f"{type(error).__name__}: {str(error)[:200]}", node.lineno) from error

    def spend(self, steps: float) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise OutOfSteps

    def weigh(self, value: object) -> int:
        """Return the size of a value as if written out. A list can hold another a million times at little cost."""
        size = count = 0
        try:
            for part in parts_of(value):
                count += 1
                size += 1 + (len(part) if isinstance(part, (str, bytes, range)) else 0)
                self.allow(size)
        finally:
            self.spend(count / 5 + size / 100)
        return size

    @staticmethod
    def allow(size: int) -> None:
        if size > MAX_SIZE:
            raise CannotEvaluate(f"it would pass the limit of {MAX_SIZE:,} characters and items")

    def bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Subscript):
            self.value(target.value)[self._weighed_value(target.slice)] = value
        elif isinstance(target, (ast.Tuple, ast.List)) and len(value) == len(target.elts):
            for inner, item in zip(target.elts, value):
                self.bind(inner, item)
        else:
            raise CannotEvaluate("ecgen does not follow this kind of assignment", target.lineno)

    def calculate(self, op: ast.operator, left: Any, right: Any) -> Any:
        sizes = self.weigh(left), self.weigh(right)
        if isinstance(op, ast.Mult):
            for count, other, size in ((left, right, sizes[1]), (right, left, sizes[0])):
                if isinstance(count, int) and not isinstance(other, (int, float)):
                    self.allow(count * size)
        elif isinstance(op, ast.Mod) and isinstance(left, (str, bytes)):
            if isinstance(left, bytes) or _RISKY_PERCENT.search(left):
                raise CannotEvaluate("ecgen does not evaluate this format")
            self.allow(left.count("%") * (sizes[1] if isinstance(right, dict) else 100))
        if type(op) not in _ARITHMETIC:
            raise CannotEvaluate(f"ecgen does not evaluate the operator {type(op).__name__}")
        result = _ARITHMETIC[type(op)](left, right)
        if isinstance(result, int) and abs(result) > _MAX_INTEGER:
            raise CannotEvaluate(f"it would pass the limit of {_MAX_INTEGER:,} for numbers")
        self.weigh(result)
        return result

    def _weighed_value(self, node: ast.expr) -> Any:
        key = self.value(node)
        if not isinstance(key, str):
            self.weigh(key)
        return key

    def _value_or_unknown(self, node: ast.expr) -> Any:
        try:
            return self.value(node)
        except CannotEvaluate as error:
            if isinstance(node, ast.Starred) or any(map(_may_change_a_value, ast.walk(node))):
                raise  # the count is not known, or the call may have changed something
            return Unknown(error, self.read_by(node))

    def read_by(self, node: ast.AST) -> tuple[object, ...]:
        return tuple(self.names.get(inner.id) for inner in ast.walk(node) if isinstance(inner, ast.Name))

    def _name(self, node: ast.Name) -> Any:
        if node.id not in self.names:
            raise CannotEvaluate(f"the value of {node.id} is not known")
        return self.names[node.id]

    def _list(self, node: ast.List | ast.Tuple) -> list[Any]:
        items: list[Any] = []
        self.spend(len(node.elts))
        for element in node.elts:
            if isinstance(element, ast.Constant):  # most are, and a whole repository has millions
                items.append(element.value)
            elif isinstance(element, ast.Starred):
                items += self._weighed_value(element.value)
                self.allow(len(items))
            else:
                items.append(self._value_or_unknown(element))
        return items

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._list(node))

    def _dict(self, node: ast.Dict) -> dict[Any, Any]:
        items: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values):
            if key is None:
                items.update(self._weighed_value(value))
            else:
                name = self._weighed_value(key)
                items[name] = self._value_or_unknown(value)
        return items

    def _binop(self, node: ast.BinOp) -> Any:
        return self.calculate(node.op, self.value(node.left), self.value(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        return _UNARY[type(node.op)](self.value(node.operand))

    def _boolop(self, node: ast.BoolOp) -> Any:
        for operand in node.values:
            result = self.value(operand)
            if bool(result) == isinstance(node.op, ast.Or):
                break
        return result

    def _compare(self, node: ast.Compare) -> bool:
        left = self._weighed_value(node.left)
        for op, comparator in zip(node.ops, node.comparators):
            right = self.value(comparator)
            self.weigh(right)
            if not _COMPARISONS[type(op)](left, right):
                return False
            left = right
        return True

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.value(node.test) else node.orelse)

    def _subscript(self, node: ast.Subscript) -> Any:
        return self._weighed(self.value(node.value)[self._weighed_value(node.slice)])

    def _slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _joinedstr(self, node: ast.JoinedStr) -> str:
        return "".join(self._weighed([self.value(part) for part in node.values]))

    def _formattedvalue(self, node: ast.FormattedValue) -> str:
        value = self._weighed(self.value(node.value))
        spec = self.value(node.format_spec) if node.format_spec else ""
        if re.search(r"[0-9]{4}", spec):
            raise CannotEvaluate("ecgen does not evaluate this format")
        return format(_CONVERSIONS[node.conversion](value) if node.conversion > 0 else value, spec)

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        return self._comprehend(node.generators, lambda: self._value_or_unknown(node.elt))

    _generatorexp = _listcomp

    def _dictcomp(self, node: ast.DictComp) -> dict[Any, Any]:
        def pair() -> tuple[Any, Any]:
            return self._weighed_value(node.key), self._value_or_unknown(node.value)

        return dict(self._comprehend(node.generators, pair))

    def _comprehend(self, clauses: list[ast.comprehension], make: Callable[[], Any]) -> list[Any]:
        if not clauses:
            return [make()]
        items: list[Any] = []
        outer, self.names = self.names, dict(self.names)
        self.spend(len(outer) / 100)
        try:
            for item in self.value(clauses[0].iter):
                self.spend(1)
                self.bind(clauses[0].target, item)
                if all(self.value(condition) for condition in clauses[0].ifs):
                    items += self._comprehend(clauses[1:], make)
        finally:
            self.names = outer
        return items

    def _call(self, node: ast.Call) -> Any:
        args = [self.value(arg) for arg in node.args]
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        size = self.weigh([args, keywords])
        if isinstance(node.func, ast.Attribute):
            function = self._find_method(self.value(node.func.value), node.func.attr, size)
        elif isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS and node.func.id not in self.names:
            function = _FUNCTIONS[node.func.id]
        else:
            raise CannotEvaluate(f"ecgen does not call {ast.unparse(node.func)[:60]}")
        result = self._weighed(function(*args, **keywords))
        is_view = hasattr(result, "__iter__") and not isinstance(result, (str, bytes, list, tuple, dict))
        return self._weighed(list(result)) if is_view else result

    def _find_method(self, owner: Any, name: str, argument_size: int) -> Any:
        if name not in _METHODS.get(type(owner), ()):
            raise CannotEvaluate(f"ecgen does not call {type(owner).__name__}.{name}")
        size = self.weigh(owner)
        if name in ("format", "join", "replace"):
            if name == "format" and _RISKY_BRACES.search(owner):
                raise CannotEvaluate("ecgen does not evaluate this format")
            self.allow(size * argument_size // 20)  # the worst case, with room for what real files do
        return getattr(owner, name)

    def _weighed(self, value: Any) -> Any:
        self.weigh(value)
        return value


def _may_change_a_value(node: ast.AST) -> bool:
    """Whether the node is a call, other than of a string's method."""
    return isinstance(node, ast.Call) and getattr(node.func, "attr", None) not in _METHODS[str]
