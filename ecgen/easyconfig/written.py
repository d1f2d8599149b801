"""The values of an easyconfig together with the code and the comments that they are written with."""

from __future__ import annotations

import ast
import re
from functools import cached_property, lru_cache
from importlib.util import decode_source
from typing import Any

from ecgen.easyconfig.edits import is_known, is_same_value
from ecgen.easyconfig.evaluate import read_by, written_by
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import first_name
from ecgen.text import STRING_OR_COMMENT


class Written:
    """An item of a list, tuple or dict. One that the file computes has no node, and so no code or comments."""

    def __init__(self, lines: list[bytes], value: Any, node: ast.expr | None = None, key: ast.expr | None = None):
        self._lines = lines
        self._node = node
        self._start: ast.expr | ast.stmt | None = key or node
        self.value = value

    @cached_property
    def code(self) -> str:
        if not (node := self._node):
            return ""
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        return b"".join(lines)[node.col_offset :].decode()

    @cached_property
    def shape(self) -> str:
        """The code less its layout and quotes, or the value if there is no code."""
        if self._node:
            return ast.unparse(self._node)
        return repr(self.value) if is_known(self.value) else "?"

    @property
    def reads(self) -> set[str]:
        return read_by(self._node) if self._node else set()

    @cached_property
    def above(self) -> list[str]:
        """The comments on the lines between it and the code before."""
        if not self._start or self._lines[self._start.lineno - 1][: self._start.col_offset].strip():
            return []
        return [line.strip() for line in self._lines_above(self._start.lineno) if line.strip()]

    def _lines_above(self, number: int) -> list[str]:
        first = number - 1
        while first and self._lines[first - 1].lstrip()[:1] in (b"", b"#"):
            first -= 1
        return [line.decode() for line in self._lines[first : number - 1]]

    @property
    def beside(self) -> str:
        if not (node := self._node):
            return ""
        rest = self._lines[(node.end_lineno or 0) - 1][node.end_col_offset :].decode()
        comment = re.match(r"[ \t,]*(#.*)", rest)
        return comment[1].rstrip() if comment else ""

    @property
    def comments(self) -> list[str]:
        """All its comments: above, within and beside."""
        within = [token.rstrip() for token in STRING_OR_COMMENT.findall(self.code) if token.startswith("#")]
        return [*self.above, *within, *filter(None, [self.beside])]

    @cached_property
    def items(self) -> dict[Any, Written]:
        """What it holds, by key or position."""
        if isinstance(self.value, dict):
            keys, nodes = getattr(self._node, "keys", []), getattr(self._node, "values", [])
            if not isinstance(self._node, ast.Dict) or len(keys) != len(self.value) or not all(keys):
                keys = nodes = [None] * len(self.value)
            pairs = zip(self.value.items(), nodes, keys)
            return {name: Written(self._lines, value, node, key) for (name, value), node, key in pairs}
        if not isinstance(self.value, (list, tuple)):
            return {}
        nodes = self._item_nodes()
        if len(nodes) != len(self.value) or any(isinstance(node, ast.Starred) for node in nodes):
            nodes = [None] * len(self.value)
        return {position: Written(self._lines, *pair) for position, pair in enumerate(zip(self.value, nodes))}

    def _item_nodes(self) -> list[Any]:
        return getattr(self._node, "elts", [])

    @property
    def is_written_out(self) -> bool:
        """Whether it is a list, tuple or dict with code for each item."""
        return isinstance(self.value, (list, tuple, dict)) and all(item.code for item in self.items.values())

    def is_like(self, other: Written | None) -> bool:
        """Whether two have the same code or the same value."""
        if other is None:
            return False
        return self.shape == other.shape or (is_known(self.value) and is_same_value(self.value, other.value))


class WrittenParameter(Written):
    """A parameter or helper variable, with all the statements that set it."""

    def __init__(self, lines: list[bytes], value: Any, statements: list[ast.stmt]) -> None:
        is_assigned = len(statements) == 1 and isinstance(statements[0], ast.Assign)
        super().__init__(lines, value, getattr(statements[0], "value", None) if is_assigned else None)
        self._statements = statements
        self._start = statements[0]
        self.begins_paragraph = any(not line.strip() for line in self._lines_above(statements[0].lineno))

    @cached_property
    def code(self) -> str:
        """The lines of its statements, with the comments above all but the first."""
        lines: list[str] = []
        for statement in self._statements:
            lines += self._lines_above(statement.lineno) if lines else []
            lines += map(bytes.decode, self._lines[statement.lineno - 1 : statement.end_lineno])
        return "".join(lines)

    @cached_property
    def shape(self) -> str:
        return super().shape if self._node else "; ".join(map(ast.unparse, self._statements))

    @property
    def reads(self) -> set[str]:
        return {name for statement in self._statements for name in read_by(statement)}

    @property
    def beside(self) -> str:
        return ""  # it is part of the code

    def _item_nodes(self) -> list[Any]:
        return [node for statement in self._statements for node in getattr(getattr(statement, "value", 0), "elts", [])]


@lru_cache(maxsize=3)  # the three sides of a merge
def written_parameters(easyconfig: Easyconfig) -> dict[str, WrittenParameter]:
    """Return each name that the file sets, in the order of the file."""
    lines = (decode_source(easyconfig.text).removesuffix("\n") + "\n").encode().splitlines(keepends=True)
    statements: dict[str, list[ast.stmt]] = {}
    for statement in easyconfig.tree.body:
        for name in sorted(written_by(statement)):
            statements.setdefault(first_name(name), []).append(statement)
    values = easyconfig.values
    return {name: WrittenParameter(lines, values[name], own) for name, own in statements.items() if name in values}
