"""The parameters that a file sets, as plain values, and the line that each value stands on."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from ecgen.easyconfig.evaluate import written_by
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.parameter_names import SECOND_NAMES, first_name
from ecgen.errors import EcgenError

T = TypeVar("T")


class Parameters:
    """Values of the expected type, or a refusal that names the line."""

    def __init__(self, path: Path, text: bytes, tree: ast.Module, values: dict[str, Any]) -> None:
        self.path = path
        self.text = text
        self.tree = tree
        self.values = values

    def refusal(self, message: str, parameter: str) -> EcgenError:
        return EcgenError(message, self.path, self.line_of(parameter))

    def determined(self, parameter: str, value: Any) -> Any:
        """The value, unless it is unknown."""
        if isinstance(value, Unknown):
            raise value.refusal(parameter, self.path)
        return value

    def get(self, parameter: str, default: T) -> T:
        """A parameter of the same type as `default`, where a tuple passes for a list. Its items may be unknown."""
        value = self.determined(parameter, self.values.get(parameter, default))
        if isinstance(value, tuple) and isinstance(default, list):
            value = list(value)
        if not isinstance(value, type(default)):
            raise self.refusal(f"{parameter} must be a {type(default).__name__}, not {type(value).__name__}", parameter)
        return value

    def whole(self, parameter: str, default: T) -> T:
        """Like `get`, with every item known."""
        if parameter not in self.values:
            return default
        value = self.get(parameter, default)
        for count, part in enumerate(parts_of(value)):
            self.determined(parameter, part)
            if count > MAX_SIZE:
                raise self.refusal(f"{parameter} passes the limit of {MAX_SIZE:,} items", parameter)
        return value

    def resolve(self, text: str) -> str:
        """Fill in the templates that the file itself determines."""
        return text

    def key_of(self, name: str) -> str:
        """In `values`, for a parameter as the user has typed it. A new one keeps that name."""
        return first_name(name) if first_name(name) in self.values else name

    def as_spelt(self, parameter: str) -> str:
        """The one of its two names that the file sets it by."""
        if parameter not in SECOND_NAMES or SECOND_NAMES[parameter].encode() not in self.text:
            return parameter
        return max(filter(self._statements_that_set, (parameter, SECOND_NAMES[parameter])), default=parameter)

    def statements_of(self, parameter: str) -> list[ast.stmt]:
        if parameter not in self.values:
            return []
        return self._statements_that_set(self.as_spelt(parameter))

    def _statements_that_set(self, name: str) -> list[ast.stmt]:
        return [statement for statement in self.tree.body if name in _written(statement)]

    def literals_of(self, parameter: str) -> Iterator[ast.Constant]:
        """The strings written in a parameter, in the order of the file."""
        nodes = (node for statement in self.statements_of(parameter) for node in ast.walk(statement))
        strings = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return iter(sorted(strings, key=lambda node: (node.lineno, node.col_offset)))

    def line_of(self, parameter: str, text: str | None = None, occurrence: int = 0) -> int | None:
        """The line of a string in a parameter, or else of the parameter."""
        if text is not None:
            hits = (node for node in self.literals_of(parameter) if text in (node.value, self.resolve(str(node.value))))
            if hit := next(islice(hits, occurrence, None), None):
                return hit.lineno
        return next((statement.lineno for statement in self.statements_of(parameter)), None)


def _written(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
        return {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return written_by(statement)
