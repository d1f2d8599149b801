"""The names of the cases that a test function makes, as far as its decorators can be read without running them."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from ecgen.patches.outline import FUNCTIONS
from ecgen.software.pytorch.test_files import (
    Definitions,
    Module,
    argument,
    callee,
    decorators_of,
    last_name,
    names_bound,
    statements,
)

_PYTEST = "pytest.mark.parametrize"
_OPERATORS = ("ops", "modules", "optims")
_SOME_DTYPE = "_..."  # any, but not none
DTYPE = r"bool|q?u?int\d+(?:x\d)?|bfloat16|float(?:16|32|64)|float[48]_e\d[a-z0-9]+(?:_x2)?|complex\d+|bits\d+(?:x\d)?"
UNKNOWN = object()  # in a list, it stands for any number of items
_OBJECT = object()  # a function, a layout or the like: no number, text or dtype
_MAX_ITEMS = 5000
_MAX_DEPTH = 12
_MAX_DECORATOR_DEPTH = 3
_MULTIPLIER = re.compile(r"(?i)parametriz|parameteriz|^(ops|modules|optims|dtypes(If\w+)?)$")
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
_DTYPES = re.compile(r"dtypes(If\w+)?")
_OPERATOR_LISTS = "torch/testing/_internal"


class Fit(IntEnum):
    """How well a name fits. Of several functions the best fit counts, and of several conditions the worst."""

    NO = 0
    MAYBE = 1
    SURE = 2


class Function(NamedTuple):
    """A test as it is written, and what is done with it."""

    name: str
    node: ast.stmt
    module: Module
    scope: list[ast.stmt]  # the body of its class; empty for a function of the file
    device: str = ""  # if it is made anew for this device
    is_expanded: bool = False  # whether PyTorch's `@parametrize` is seen to take effect
    takes_fixtures: bool = False  # pytest runs it without unittest


class Choice(NamedTuple):
    """One value of a decorator. None stands for anything."""

    text: str | None  # what it adds after the name of the function
    dtype: str | None = ""  # what it adds after the device
    is_sure: bool = True


_ANY_NAME = Choice(None, is_sure=False)
_ANYTHING_OR_NOTHING = [Choice(None, None, is_sure=False), Choice("", None, is_sure=False)]


class CaseNames:
    """Follows how PyTorch and pytest name cases: function, parameters from the outside in, device, dtypes."""

    def __init__(self, definitions: Definitions) -> None:
        self._source = definitions.source
        self._definitions = definitions
        self._is_multiplier: dict[ast.stmt, bool] = {}

    def match(self, function: Function, case: str) -> Fit:
        name, bracket, parameters = case.partition("[")
        if not f"{name}_".startswith(f"{function.name}_"):
            return Fit.NO
        rest = name[len(function.name) :]
        fit = self._match_rest(function, rest)
        if fit and (bracket or function.takes_fixtures):
            return min(fit, self._match_brackets(function, f"-{parameters[:-1]}" if bracket else ""))
        return fit

    def example(self, function: Function) -> str:
        """Return the name of one of a function's cases, with dots for what is not known."""
        choices = [part[0] for part in self._read_parts(function) if part]
        middle = "".join("_..." if choice.text is None else choice.text for choice in choices)
        if not function.device:
            return function.name + middle
        dtype = "".join("_..." if choice.dtype is None else choice.dtype for choice in choices)
        return f"{function.name}{middle}_{function.device}{dtype}"

    def _match_rest(self, function: Function, rest: str) -> Fit:
        parts = self._read_parts(function)
        if not function.device:
            fit = _best_fit(parts, rest, None)
            if function.is_expanded or not parts:
                return fit
            return Fit.MAYBE if fit or not rest else Fit.NO
        match = re.fullmatch(rf"(.*)_{function.device}((?:_(?:{DTYPE}))*)", rest)
        if not match or not self._has_known_words(function, parts, match[1]):
            return Fit.NO
        return _best_fit(parts, match[1], match[2])

    def _read_parts(self, function: Function) -> list[list[Choice]]:
        """Return the choices of each decorator that makes several cases."""
        if not isinstance(function.node, FUNCTIONS):
            return [_ANYTHING_OR_NOTHING]
        nodes = _read_decorators(function)
        names = [self._name_of(function.module, node) for node in nodes]
        own_dtypes = next((name for name in names if name.lower() == f"dtypesif{function.device}"), "dtypes")
        parts = []
        may_be_lost = False
        for node, name in zip(nodes, names):
            is_for_others = _DTYPES.fullmatch(name) and not (function.device and name == own_dtypes)
            choices = None if name == _PYTEST or is_for_others else self._read_choices(function, node, name)
            if choices and may_be_lost:
                parts.append([choice._replace(is_sure=False) for choice in (*choices, Choice(""))])
            elif choices:
                parts.append(choices)
            may_be_lost = may_be_lost or self._hides_inner(function.module, node)
        return parts

    def _read_choices(self, function: Function, node: ast.expr, name: str) -> list[Choice] | None:
        values = Values(function.module, function.scope)
        if isinstance(node, ast.Call) and _DTYPES.fullmatch(name):
            return _dtype_choices(node, values)
        if isinstance(node, ast.Call) and name == "parametrize":
            return self._parameter_choices(node, values)
        if isinstance(node, ast.Call) and name in _OPERATORS:
            return _operator_choices(node, values)
        return _ANYTHING_OR_NOTHING if self._multiplies(function.module, node) else None

    def _match_brackets(self, function: Function, parameters: str) -> Fit:
        if not function.takes_fixtures:
            return Fit.NO
        if not isinstance(function.node, FUNCTIONS):
            return Fit.MAYBE
        values = Values(function.module, function.scope)
        parts: list[list[Choice]] = []
        arguments = {argument.arg for argument in function.node.args.args} - {"self"}
        for node in reversed(_read_decorators(function)):
            if isinstance(node, ast.Call) and self._name_of(function.module, node) == _PYTEST:
                parts.append(_pytest_choices(node, values))
                arguments -= set(re.findall(r"\w+", ast.unparse(node.args[0]) if node.args else ""))
            elif self._multiplies(function.module, node):
                parts.append(_ANYTHING_OR_NOTHING)
        # The other arguments come from fixtures or from marks of the class, and either may have parameters.
        if arguments or re.search(r"\bparams=|pytest_generate_tests", function.module.text):
            parts = [_ANYTHING_OR_NOTHING, *parts, _ANYTHING_OR_NOTHING]
        return _best_fit(parts, parameters, None)

    def _has_known_words(self, function: Function, parts: list[list[Choice]], middle: str) -> bool:
        """Whether each word of an operator's name stands in the lists of operators, or in the test's file."""
        nodes = _read_decorators(function)
        is_over_operators = any(self._name_of(function.module, node) in _OPERATORS for node in nodes)
        wildcards = [part for part in parts if any(choice.text is None for choice in part)]
        if not is_over_operators or len(wildcards) != 1 or not self._operator_words:
            return True
        spelled = " ".join(choice.text or "" for part in parts for choice in part)
        return _split_words(middle) - self._operator_words <= _split_words(f"{function.module.text} {spelled}")

    @cached_property
    def _operator_words(self) -> set[str]:
        if not self._source.is_file(f"{_OPERATOR_LISTS}/common_methods_invocations.py"):
            return set()
        paths = (path for folder in (_OPERATOR_LISTS, "test") for path in self._source.files_in(folder))
        contents = (self._source.read(path) or b"" for path in paths if path.endswith(".py"))
        return _split_words(" ".join(content.decode(errors="replace") for content in contents if b"Info(" in content))

    # The decorators

    def _name_of(self, module: Module, decorator: ast.expr) -> str:
        """Return the name that a decorator was defined with, whatever this file calls it."""
        node = callee(decorator)
        definition = self._definitions.find(module, ast.unparse(node))
        if definition:
            home, code = definition
            if isinstance(code, (ast.FunctionDef, ast.ClassDef)):
                return f"{home.path}:{code.name}" if home.path.startswith("test/") else code.name
            if isinstance(code, ast.Assign) and isinstance(code.value, (ast.Name, ast.Attribute)):
                node = code.value
        return _PYTEST if ast.unparse(node).endswith("mark.parametrize") else _original_name(module, node)

    def _multiplies(self, module: Module, decorator: ast.expr, depth: int = 0) -> bool:
        """Whether a decorator may make cases, or be built on one that does."""
        node = callee(decorator)
        is_namesake = ast.unparse(node).startswith(("torch.ops", "torch.nn", "sys."))
        if _MULTIPLIER.search(_original_name(module, node)) and not is_namesake:
            return True
        if last_name(node) == "decorateIf":
            return False  # it is built as those are that make cases, but only decorates some
        if last_name(node) == "expand" or not last_name(node):
            return True
        definition = self._definitions.find(module, ast.unparse(node)) if depth < _MAX_DECORATOR_DEPTH else None
        if definition is None:
            return False
        if definition.node not in self._is_multiplier:
            self._is_multiplier[definition.node] = False  # it may use itself
            uses = (
                self._multiplies(definition.module, name, depth + 1) for name in _possible_decorators(definition.node)
            )
            self._is_multiplier[definition.node] = any(uses)
        return self._is_multiplier[definition.node]

    def _hides_inner(self, module: Module, decorator: ast.expr) -> bool:
        """Whether a decorator may replace the test without `wraps`, which loses what those below it did."""
        is_called = isinstance(decorator, ast.Call)
        definition = self._definitions.find(module, ast.unparse(callee(decorator)))
        if definition is None:
            return False
        if not is_called and _takes_settings(definition.node):
            return True  # its brackets were forgotten, so the test is taken for a setting
        applied = _functions_returned(definition.node) if is_called else [definition.node]
        wrappers = (wrapper for function in applied for wrapper in _functions_returned(function))
        return any("wraps" not in map(last_name, wrapper.decorator_list) for wrapper in wrappers)

    def _parameter_choices(self, call: ast.Call, values: Values) -> list[Choice]:
        """Return the choices of PyTorch's `@parametrize`."""
        names = values.of(argument(call, 0, "arg_str"))
        if not isinstance(names, str):
            return [Choice(None, None, is_sure=False)]
        keys = [name.strip() for name in names.split(",") if name.strip()]
        has_own_names = argument(call, 2, "name_fn") is not None
        choices: list[Choice] = []
        is_counted = True  # whether the position of each value is known
        for position, row in enumerate(values.sequence(argument(call, 1, "arg_values"))):
            is_counted = is_counted and row is not UNKNOWN
            title = row.name if isinstance(row, _Subtest) else None
            named = dict(zip(keys, _split_row(row.value if isinstance(row, _Subtest) else row, len(keys))))
            dtype = _dtype_suffix(named.get("dtypes", named.get("dtype")))
            pieces = [
                self._spell_parameter(key, value, position if is_counted else None) for key, value in named.items()
            ]
            if isinstance(title, str) and title:
                choices.append(Choice(f"_{title}", dtype, dtype is not None))
            elif title or has_own_names or None in pieces:
                choices.append(Choice(None, dtype, is_sure=False))
            else:
                choices.append(Choice("".join(f"_{piece}" for piece in pieces), dtype, dtype is not None))
        return choices

    def _spell_parameter(self, key: str, value: Any, position: int | None) -> str | None:
        if isinstance(value, _Dtype):
            return value.name
        if isinstance(value, (int, float, str)):
            return f"{key}_{value}".replace(".", "_")
        if value is UNKNOWN or position is None or not self._counts_objects:
            return None
        return f"{key}{position}"

    @cached_property
    def _counts_objects(self) -> bool:
        """Whether a value that is no number or text is named by its position, as in newer versions."""
        framework = self._source.read("torch/testing/_internal/common_utils.py") or b""
        return b"{name}{idx}" in framework


def _read_decorators(function: Function) -> list[ast.expr]:
    """Return a function's decorators from the outside in. One that is kept in a variable comes as it was made."""
    decorators: list[ast.expr] = []
    for node in decorators_of(function.node):
        bindings = function.module.bound.get(node.id, []) if isinstance(node, ast.Name) else []
        value = getattr(bindings[0], "value", None) if len(bindings) == 1 else None
        if isinstance(value, ast.Call) and _MULTIPLIER.search(_original_name(function.module, value)):
            decorators.append(value)
        else:
            decorators.append(node)
    return decorators


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z]+", text))


def _best_fit(parts: list[list[Choice]], text: str, dtype: str | None) -> Fit:
    sure = [[choice for choice in part if choice.is_sure] for part in parts]
    if _can_spell(sure, text, dtype):
        return Fit.SURE
    return Fit.MAYBE if _can_spell(parts, text, dtype) else Fit.NO


def _can_spell(parts: list[list[Choice]], text: str, dtype: str | None) -> bool:
    """Whether one choice of each part, in a row, gives this text and this dtype. A dtype of None is not looked at."""
    fitting_dtypes = (None, "", dtype, _SOME_DTYPE if dtype else "")
    states = {(0, not dtype)}  # how much of the text is spelled, and whether the dtype is
    for part in parts:
        fitting = {choice for choice in part if dtype is None or choice.dtype in fitting_dtypes}
        states = {
            (end, has_dtype or choice.dtype != "")
            for start, has_dtype in states
            for choice in fitting
            for end in _possible_ends(choice, text, start)
        }
    return (len(text), True) in states


def _possible_ends(choice: Choice, text: str, start: int) -> range | list[int]:
    if choice.text is None:
        return range(start + 1, len(text) + 1)
    return [start + len(choice.text)] if text.startswith(choice.text, start) else []


def _dtype_choices(call: ast.Call, values: Values) -> list[Choice]:
    """Return the choices of `@dtypes` and its kin."""
    suffixes = map(_dtype_suffix, values.items(call.args))
    return [Choice("", suffix, suffix is not None) for suffix in suffixes]


def _operator_choices(call: ast.Call, values: Values) -> list[Choice]:
    """Return the choices of `@ops` and its kin. Only a torch that runs knows the operators and their dtypes."""
    kind = argument(call, None, "dtypes")
    if kind and last_name(kind) == "none":
        return [_ANY_NAME]
    listed = argument(call, None, "allowed_dtypes") or kind
    has_dtype = kind is None or ast.unparse(kind).startswith("OpDTypes.")
    unknown = _SOME_DTYPE if has_dtype and all(given.arg for given in call.keywords) else None
    return [Choice(None, _dtype_suffix(dtype) or unknown, is_sure=False) for dtype in values.sequence(listed)]


def _pytest_choices(call: ast.Call, values: Values) -> list[Choice]:
    """Return the choices of `@pytest.mark.parametrize`, each after a hyphen."""
    names = values.of(argument(call, 0, "argnames"))
    if not isinstance(names, str) or len(call.args) + len(call.keywords) != 2:
        return [_ANY_NAME]
    count = len(names.strip(", ").split(","))
    rows = [_split_row(row, count) for row in values.sequence(argument(call, 1, "argvalues"))]
    if not rows or not all(_is_spelled_as_it_is(cell) for row in rows for cell in row):
        return [_ANY_NAME]
    texts = ["".join(f"-{cell}" for cell in row) for row in rows]
    return list(map(Choice, texts)) if len(set(texts)) == len(texts) else [_ANY_NAME]  # pytest numbers equal ones


def _takes_settings(function: ast.stmt) -> bool:
    """Whether a decorator's first argument has a default such as a message, and so is not meant to be the test."""
    if not isinstance(function, ast.FunctionDef) or not 0 < len(function.args.args) == len(function.args.defaults):
        return False
    return ast.unparse(function.args.defaults[0]) != "None"


def _functions_returned(function: ast.stmt) -> list[ast.FunctionDef]:
    """Return the inner functions that a function returns, unless it may also apply one at once."""
    body = list(statements(function.body)) if isinstance(function, ast.FunctionDef) else []
    returned = [node.value for node in body if isinstance(node, ast.Return) and node.value]
    if any(isinstance(value, ast.Call) for value in returned):
        return []
    return [node for node in body if isinstance(node, ast.FunctionDef) and node.name in map(last_name, returned)]


def _original_name(module: Module, node: ast.expr) -> str:
    return module.imported.get(last_name(node), last_name(node))


def _possible_decorators(code: ast.stmt) -> Iterator[ast.expr]:
    for node in ast.walk(code):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, ast.Attribute):
            sets_dtypes = node.attr == "dtypes" and isinstance(node.ctx, ast.Store)
            if sets_dtypes or node.attr in ("parametrize", "parametrize_fn"):
                yield node


def _split_row(row: Any, count: int) -> list[Any]:
    if count == 1:
        return [row]
    return row if isinstance(row, list) and len(row) == count else [UNKNOWN] * count


def _dtype_suffix(value: Any) -> str | None:
    """Return what one or several dtypes add to a name, or None if that is not known."""
    if value is None:
        return ""
    dtypes = value if isinstance(value, list) else [value]
    if not all(isinstance(dtype, _Dtype) for dtype in dtypes):
        return None
    return "".join(f"_{dtype.name}" for dtype in dtypes)


def _is_spelled_as_it_is(value: Any) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"[ -\[\]-~]+", value) is not None
    return value is None or isinstance(value, (int, float))


@dataclass(frozen=True)
class _Dtype:
    """A dtype such as torch.float32, by the name that it has in an id."""

    name: str


@dataclass(frozen=True)
class _Subtest:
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
            return _read_attribute(ast.unparse(node))
        if isinstance(node, ast.Name):
            return self._read_variable(node.id, depth + 1)
        if isinstance(node, ast.Call):
            return self._read_call(node, depth + 1)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            sides = [self.of(side, depth + 1) for side in (node.left, node.right)]
            return _limit_items(sides[0] + sides[1]) if all(isinstance(side, list) for side in sides) else UNKNOWN
        if isinstance(node, (ast.Lambda, ast.Dict)):
            return _OBJECT
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            return UNKNOWN
        return UNKNOWN if isinstance(value, set) else value

    def items(self, nodes: list[ast.expr], depth: int = 0) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            values += self.sequence(node.value, depth) if isinstance(node, ast.Starred) else [self.of(node, depth)]
        return _limit_items(values)

    def sequence(self, node: ast.expr | None, depth: int = 0) -> list[Any]:
        value = self.of(node, depth)
        return value if isinstance(value, list) else [UNKNOWN]

    def _read_variable(self, name: str, depth: int) -> Any:
        bindings = self._module.bound.get(name, [])
        if name in self._local or len(bindings) != 1 or not isinstance(bindings[0], ast.Assign):
            return UNKNOWN
        is_changed = re.search(rf"{name}(?:\.[a-z]+\(|\s*[-+|*]=|\[.*\] = )", self._module.text)
        if is_changed or not isinstance(bindings[0].targets[0], ast.Name):
            return UNKNOWN
        return self.of(bindings[0].value, depth)

    def _read_call(self, call: ast.Call, depth: int) -> Any:
        name = last_name(call)
        if name == "subtest":
            return _Subtest(self.of(argument(call, 0, "arg_values"), depth), self.of(argument(call, 1, "name"), depth))
        if call.keywords or name in self._module.bound:
            return UNKNOWN
        arguments = self.items(call.args, depth)
        if group := _GROUPS.get(name.removesuffix("_and")):
            return [*map(_Dtype, group), *arguments]
        if name == "range" and 0 < len(arguments) < 3 and all(isinstance(end, int) for end in arguments):
            return _limit_items(list(range(*arguments)[: _MAX_ITEMS + 1]))
        if not all(isinstance(value, list) and UNKNOWN not in value for value in arguments):
            return UNKNOWN
        if name in ("list", "tuple") and arguments:
            return arguments[0]
        if name == "product" and math.prod(map(len, arguments)) <= _MAX_ITEMS:
            return [list(row) for row in itertools.product(*arguments)]
        return UNKNOWN


def _limit_items(values: list[Any]) -> list[Any]:
    return values if len(values) <= _MAX_ITEMS else [UNKNOWN]


def _read_attribute(dotted: str) -> Any:
    package, _, name = dotted.partition(".")
    name = _ALIASES.get(name, name)
    if package == "torch" and re.fullmatch(DTYPE, name):
        return _Dtype(name)
    is_object = re.fullmatch(r"strided|jagged|sparse_(coo|[bc]s[rc])|\w+_format|channels_last\w*|nn\.[\w.]+", name)
    return _OBJECT if (package == "torch" and is_object) or package in ("nn", "F", "operator") else UNKNOWN
