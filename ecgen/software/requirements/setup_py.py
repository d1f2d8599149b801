"""The strings that a setup.py passes to `setup`, as far as its syntax tree shows them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ecgen.patches.outline import parse_python

_MAX_STEPS = 10  # from one variable to the next
_GROWING = ("append", "extend")


class Text(NamedTuple):
    """A string, and its line."""

    value: str
    line: int
    is_sure: bool  # nothing takes it out again, and no condition decides on it


class Argument(NamedTuple):
    """What is known of one keyword argument."""

    line: int
    texts: list[Text]
    is_empty: bool  # it is written as an empty list


class SetupScript:
    """One setup.py."""

    def __init__(self, content: bytes) -> None:
        module = parse_python(content)
        self.is_valid = module is not None
        tree = module or ast.Module([], [])
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._calls = [node for node in self._parents if isinstance(node, ast.Call) and _called(node) == "setup"]
        self._uses: dict[str, list[ast.Name]] = {}
        for node in self._parents:
            if isinstance(node, ast.Name):
                self._uses.setdefault(node.id, []).append(node)

    @property
    def hides_arguments(self) -> bool:
        """Whether `setup` gets `**` of something that is not written out."""
        unpacked = [keyword.value for call in self._calls for keyword in call.keywords if keyword.arg is None]
        return any(self._written_dict(node) is None for node in unpacked)

    def argument(self, name: str) -> Argument | None:
        for call in self._calls:
            is_sure = len(self._calls) == 1 and self._is_always_run(call)
            for keyword in call.keywords:
                value = keyword.value if keyword.arg == name else None
                if keyword.arg is None:
                    value, is_sure = self._entry(keyword.value, name), is_sure and self.mentions(name) == 1
                if value is not None:
                    texts = list(self._texts(value, is_sure, set()))
                    return Argument(value.lineno, texts, self._is_empty(value))
        return None

    def _is_empty(self, node: ast.expr) -> bool:
        values = [value for _, value in self._assigned(node)] if isinstance(node, ast.Name) else [node]
        is_filled_later = isinstance(node, ast.Name) and len(self._uses[node.id]) != 2
        return not is_filled_later and [getattr(value, "elts", None) for value in values] == [[]]

    def mentions(self, key: str) -> int:
        """More than one means that the entry of a dict is changed later."""
        return sum(key in (getattr(node, "arg", None), getattr(node, "value", None)) for node in self._parents)

    def _entry(self, node: ast.expr, key: str) -> ast.expr | None:
        """Of the dict behind `**metadata`."""
        return (self._written_dict(node) or {}).get(key)

    def _written_dict(self, node: ast.expr) -> dict[object, ast.expr] | None:
        for _, value in self._assigned(node) if isinstance(node, ast.Name) else [(node, node)]:
            if isinstance(value, ast.Call) and _called(value) == "dict":
                return {keyword.arg: keyword.value for keyword in value.keywords}
            if isinstance(value, ast.Dict):
                return {getattr(name, "value", None): entry for name, entry in zip(value.keys, value.values)}
        return None

    def _texts(self, node: ast.expr, is_sure: bool, followed: set[str]) -> Iterator[Text]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_block = node.end_lineno != node.lineno
            for offset, text in enumerate(node.value.split("\n")):
                yield Text(text, node.lineno + offset * is_block, is_sure)
        elif isinstance(node, (ast.List, ast.Tuple)):
            for item in node.elts:
                yield from self._texts(item, is_sure, followed)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and self._holds_lists(node):
            yield from self._texts(node.left, is_sure, followed)
            yield from self._texts(node.right, is_sure, followed)
        elif isinstance(node, ast.Name) and node.id not in followed and len(followed) < _MAX_STEPS:
            followed.add(node.id)
            yield from self._variable(node, is_sure, followed)

    def _holds_lists(self, node: ast.BinOp) -> bool:
        """Not strings, as in `"numpy>=" + least`. Those stand within a list, or are a whole specifier."""
        is_item = isinstance(self._parents[node], (ast.List, ast.Tuple))
        has_list = any(isinstance(part, (ast.List, ast.Tuple)) for part in ast.walk(node))
        return not is_item and has_list

    def _variable(self, node: ast.Name, is_sure: bool, followed: set[str]) -> Iterator[Text]:
        assigned = self._assigned(node)
        is_sure = is_sure and len(assigned) == 1 and not any(map(self._may_shrink, self._uses[node.id]))
        for statement, value in (*assigned, *self._added(node)):
            if self._is_always_run(statement):
                yield from self._texts(value, is_sure, followed)

    def _assigned(self, node: ast.Name) -> list[tuple[ast.AST, ast.expr]]:
        statements = (self._parents[use] for use in self._uses[node.id] if isinstance(use.ctx, ast.Store))
        return [(it, it.value) for it in statements if isinstance(it, (ast.Assign, ast.AnnAssign)) and it.value]

    def _added(self, node: ast.Name) -> Iterator[tuple[ast.AST, ast.expr]]:
        for use in self._uses[node.id]:
            parent = self._parents[use]
            call = self._parents.get(parent)
            if isinstance(parent, ast.AugAssign) and parent.target is use and isinstance(parent.value, ast.List):
                yield parent, parent.value
            elif isinstance(call, ast.Call) and call.func is parent and _called(call) in _GROWING and call.args:
                yield call, ast.List(call.args[:1], ast.Load()) if _called(call) == "extend" else call.args[0]

    def _may_shrink(self, use: ast.Name) -> bool:
        """Whether this use of a variable may take something out of it, or change a string."""
        parent = self._parents[use]
        if isinstance(parent, ast.Attribute):
            return parent.attr not in _GROWING
        if isinstance(parent, ast.Subscript):
            return not isinstance(parent.ctx, ast.Load)
        if isinstance(parent, ast.AugAssign) and parent.target is use:
            return isinstance(parent.value, (ast.Constant, ast.JoinedStr))
        if isinstance(parent, ast.Call):
            return _called(parent) not in ("print", "len", "list", "join", *_GROWING)
        return not isinstance(use.ctx, ast.Load) and not isinstance(parent, (ast.Assign, ast.AnnAssign))

    def _is_always_run(self, node: ast.AST) -> bool:
        while node in self._parents:
            node = self._parents[node]
            is_main = isinstance(node, ast.If) and getattr(getattr(node.test, "left", None), "id", "") == "__name__"
            if isinstance(node, (ast.If, ast.For, ast.While, ast.ExceptHandler, ast.IfExp)) and not is_main:
                return False
            if type(node).__name__ == "Match" or (isinstance(node, ast.Try) and node.handlers):
                return False
        return True


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))
