"""The names of the cases that a test function makes."""

from __future__ import annotations

import ast
import re
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from ecgen.software.pytorch import parametrize
from ecgen.software.pytorch.parametrize import DTYPE, OPERATORS, PYTEST, SOME_DTYPE, Choice, Decorators, Values
from ecgen.software.pytorch.test_files import FUNCTIONS, Definitions, Module

_ANYTHING_OR_NOTHING = [Choice(None, None, is_sure=False), Choice("", None, is_sure=False)]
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


class CaseNames:
    """Follows how PyTorch and pytest name cases: function, parameters from the outside in, device, dtypes."""

    def __init__(self, definitions: Definitions) -> None:
        self._source = definitions.source
        self._decorators = Decorators(definitions)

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
        nodes = self._decorators.of(function.module, function.node)
        names = [self._decorators.name_of(function.module, node) for node in nodes]
        own_dtypes = next((name for name in names if name.lower() == f"dtypesif{function.device}"), "dtypes")
        parts = []
        may_be_lost = False
        for node, name in zip(nodes, names):
            is_for_others = _DTYPES.fullmatch(name) and not (function.device and name == own_dtypes)
            choices = None if name == PYTEST or is_for_others else self._read_choices(function, node, name)
            if choices and may_be_lost:
                parts.append([choice._replace(is_sure=False) for choice in (*choices, Choice(""))])
            elif choices:
                parts.append(choices)
            may_be_lost = may_be_lost or self._decorators.hides_inner(function.module, node)
        return parts

    def _read_choices(self, function: Function, node: ast.expr, name: str) -> list[Choice] | None:
        values = Values(function.module, function.scope)
        if isinstance(node, ast.Call) and _DTYPES.fullmatch(name):
            return parametrize.dtype_choices(node, values)
        if isinstance(node, ast.Call) and name == "parametrize":
            return self._decorators.parameter_choices(node, values)
        if isinstance(node, ast.Call) and name in OPERATORS:
            return parametrize.operator_choices(node, values)
        return _ANYTHING_OR_NOTHING if self._decorators.multiplies(function.module, node) else None

    def _match_brackets(self, function: Function, parameters: str) -> Fit:
        if not function.takes_fixtures:
            return Fit.NO
        if not isinstance(function.node, FUNCTIONS):
            return Fit.MAYBE
        values = Values(function.module, function.scope)
        parts: list[list[Choice]] = []
        arguments = {argument.arg for argument in function.node.args.args} - {"self"}
        for node in reversed(self._decorators.of(function.module, function.node)):
            if isinstance(node, ast.Call) and self._decorators.name_of(function.module, node) == PYTEST:
                parts.append(parametrize.pytest_choices(node, values))
                arguments -= set(re.findall(r"\w+", ast.unparse(node.args[0]) if node.args else ""))
            elif self._decorators.multiplies(function.module, node):
                parts.append(_ANYTHING_OR_NOTHING)
        # The other arguments come from fixtures or from marks of the class, and either may have parameters.
        if arguments or re.search(r"\bparams=|pytest_generate_tests", function.module.text):
            parts = [_ANYTHING_OR_NOTHING, *parts, _ANYTHING_OR_NOTHING]
        return _best_fit(parts, parameters, None)

    def _has_known_words(self, function: Function, parts: list[list[Choice]], middle: str) -> bool:
        """Whether each word of an operator's name stands in the lists of operators, or in the test's file."""
        nodes = self._decorators.of(function.module, function.node)
        is_over_operators = any(self._decorators.name_of(function.module, node) in OPERATORS for node in nodes)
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


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z]+", text))


def _best_fit(parts: list[list[Choice]], text: str, dtype: str | None) -> Fit:
    sure = [[choice for choice in part if choice.is_sure] for part in parts]
    if _can_spell(sure, text, dtype):
        return Fit.SURE
    return Fit.MAYBE if _can_spell(parts, text, dtype) else Fit.NO


def _can_spell(parts: list[list[Choice]], text: str, dtype: str | None) -> bool:
    """Whether one choice of each part, in a row, gives this text and this dtype. A dtype of None is not looked at."""
    fitting_dtypes = (None, "", dtype, SOME_DTYPE if dtype else "")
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
