"""Follows the statements of an easyconfig. A parameter that cannot be determined does not spoil the others."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ecgen.easyconfig.expressions import MAX_STEPS, CannotEvaluate, Expressions, OutOfSteps, Unknown
from ecgen.easyconfig.templates import CONSTANTS, SYSTEM
from ecgen.errors import EcgenError
from ecgen.text import STRING_OR_COMMENT

_MAX_OPERATORS = 20_000
_MUTATORS = (
    *("append", "clear", "extend", "insert", "pop", "popitem"),
    *("remove", "reverse", "setdefault", "sort", "update"),
)
_BACK_DOORS = ("eval", "exec", "globals", "locals", "vars")


def parse(text: bytes | str, path: Path) -> ast.Module:
    if text[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise EcgenError("is saved as UTF-16, which EasyBuild cannot read; save it as UTF-8", path)
    # Python 3.9 crashes on a long enough chain such as 1+1+1+...
    if len(text) > 2 * _MAX_OPERATORS:
        code = STRING_OR_COMMENT.sub("", text.decode("latin-1") if isinstance(text, bytes) else text)
        if sum(map(code.count, "+-*/%@&|^<>.([")) > _MAX_OPERATORS:
            raise EcgenError(f"has more than the limit of {_MAX_OPERATORS:,} operators and brackets", path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # many real files have escapes such as '\$'
            return ast.parse(text)
    except SyntaxError as error:
        raise EcgenError(f"is not valid Python: {error.msg}", path, error.lineno) from error
    except ValueError as error:
        raise EcgenError(f"is not valid Python: {error}", path) from error
    except (RecursionError, MemoryError) as error:
        raise EcgenError("is nested too deeply", path) from error


def evaluate(
    statements: Iterable[ast.stmt], path: Path, arch: str | None = None, given: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Return every name that the statements set. What cannot be determined is an `Unknown`. `given` are set before."""
    start = CONSTANTS | {"SYSTEM": dict(SYSTEM)}  # a file may change its own
    if arch:
        start["ARCH"] = arch
    expressions = Expressions(start | (given or {}))
    for statement in statements:
        try:
            _follow_statement(statement, expressions)
        except OutOfSteps:
            raise EcgenError(f"takes more than the limit of {MAX_STEPS:,} steps", path, statement.lineno) from None
        except RecursionError:
            raise EcgenError("is nested too deeply", path, statement.lineno) from None
        except CannotEvaluate as error:
            raise EcgenError(error.cause, path, error.line) from None
    return {name: value for name, value in expressions.names.items() if name not in start or value is not start[name]}


def written_by(statement: ast.AST) -> set[str]:
    """Return the names that a statement may set or change."""
    return {name for name, _ in _written_names(statement)}


def read_by(statement: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def _follow_statement(statement: ast.stmt, expressions: Expressions) -> None:
    try:
        _execute_statement(statement, expressions)
    except CannotEvaluate as error:
        error.line = error.line or statement.lineno
        _mark_unknown(statement, expressions, error)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        _mark_unknown(statement, expressions, CannotEvaluate(f"{type(error).__name__}: {error}", statement.lineno))


def _execute_statement(statement: ast.stmt, expressions: Expressions) -> None:
    expressions.spend(1)
    if isinstance(statement, ast.Assign):
        value = expressions.value(statement.value)
        if any(isinstance(target, ast.Subscript) for target in statement.targets):
            expressions.weigh(value)
        for target in statement.targets:
            expressions.bind(target, value)
    elif isinstance(statement, ast.AugAssign):
        _execute_augmented_assignment(statement, expressions)
    elif isinstance(statement, ast.If):
        for inner in statement.body if expressions.value(statement.test) else statement.orelse:
            _follow_statement(inner, expressions)
    elif isinstance(statement, ast.For) and not statement.orelse and not _has_jump(statement, expressions):
        for item in expressions.value(statement.iter):
            expressions.bind(statement.target, item)
            for inner in statement.body:
                _follow_statement(inner, expressions)
    elif isinstance(statement, ast.Expr):
        expressions.value(statement.value)
    elif not isinstance(statement, ast.Pass):
        raise CannotEvaluate(f"ecgen does not follow {type(statement).__name__} statements")


def _execute_augmented_assignment(statement: ast.AugAssign, expressions: Expressions) -> None:
    left, right = expressions.value(statement.target), expressions.value(statement.value)
    if not isinstance(left, list):
        expressions.bind(statement.target, expressions.calculate(statement.op, left, right))
        return
    if isinstance(right, tuple):
        right = list(right)
    left[:] = expressions.calculate(statement.op, left, right)  # other names for the list see the change
    expressions.bind(statement.target, left)


def _has_jump(loop: ast.For, expressions: Expressions) -> bool:
    nodes = list(ast.walk(loop))
    expressions.spend(len(nodes))
    return any(isinstance(node, (ast.Break, ast.Continue)) for node in nodes)


def _mark_unknown(statement: ast.stmt, expressions: Expressions, error: CannotEvaluate) -> None:
    """Mark as unknown all that the statement may have touched, under whatever name."""
    names = expressions.names
    for node in ast.walk(statement):
        expressions.spend(1)
        if _is_back_door(node):
            raise CannotEvaluate("may set any parameter in a way that ecgen cannot follow", statement.lineno)
    unknown = Unknown(error, expressions.read_by(statement))
    effects = list(_written_names(statement))
    changed = [names.get(name) for name, in_place in effects if in_place]
    if changed and not isinstance(statement, (ast.AugAssign, ast.Expr, ast.If)):
        changed += unknown.holds  # a loop variable or an argument may be another name for any of them
    if reached := _container_ids(changed, expressions):
        effects += [(name, True) for name, value in names.items() if reached & _container_ids([value], expressions)]
    names.update(dict.fromkeys((name for name, _ in effects), unknown))


def _is_back_door(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id in _BACK_DOORS
    return isinstance(node, ast.alias) and node.name == "*"


def _container_ids(values: list[object], expressions: Expressions) -> set[int]:
    """The identities of the lists and dicts in and among the values."""
    visited: dict[int, object] = {}
    stack = list(values)
    while stack:
        part = stack.pop()
        expressions.spend(0.2)
        if isinstance(part, (list, tuple, dict, Unknown)) and id(part) not in visited:
            visited[id(part)] = part
            if isinstance(part, Unknown):
                stack.extend(part.holds)
            else:
                stack.extend(part.values() if isinstance(part, dict) else part)
    return {key for key, part in visited.items() if isinstance(part, (list, dict))}


def _written_names(statement: ast.AST) -> Iterator[tuple[str, bool]]:
    """Yield each name that may be written, and whether its value is changed in place."""
    local = {
        id(name)
        for node in ast.walk(statement)
        if isinstance(node, ast.comprehension)
        for name in ast.walk(node.target)
    }
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and id(node) not in local:
            yield node.id, False
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name, False
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.split(".")[0], False
        elif changed := _changed_in_place(node):
            yield from ((inner.id, True) for inner in ast.walk(changed) if isinstance(inner, ast.Name))


def _changed_in_place(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return node.value
    if isinstance(node, ast.Attribute) and (node.attr in _MUTATORS or node.attr.startswith("__")):
        return node.value
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Name):
        return node.value  # called for its effect, so on its arguments
    return None
