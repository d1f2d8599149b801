"""Carries out edits on the concrete syntax tree, in the file's own style."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import libcst as cst

from ecgen.easyconfig.brackets import Bracketed, Brackets, code_of
from ecgen.easyconfig.constants import SYSTEM
from ecgen.easyconfig.edits import Address, Edit, Insert, Remove, RenameKey, Replace, Splice, Split
from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.statements import Statements
from ecgen.easyconfig.strings import literal, spliced
from ecgen.easyconfig.verify import verify
from ecgen.errors import EcgenError
from ecgen.text import MAX_COLUMNS, wrap

MAX_DEPTH = 50  # libcst's parser recurses in native code, where too deep is a crash


def rewrite(easyconfig: Easyconfig, edits: Sequence[Edit]) -> Easyconfig:
    """The easyconfig with the edits made, and proven."""
    _limit_depth(easyconfig)
    try:
        editor = _Editor(easyconfig)
        for edit in edits:
            editor.apply(edit)
        text = editor.statements.bytes
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError, UnicodeError) as error:
        raise EcgenError(f"cannot be edited: {str(error).splitlines()[0]}", easyconfig.path) from error
    return verify(easyconfig, edits, text)


def _limit_depth(easyconfig: Easyconfig) -> None:
    level: list[ast.AST] = [easyconfig.tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise EcgenError(
            f"is nested deeper than the limit of {MAX_DEPTH}", easyconfig.path, getattr(level[0], "lineno", None)
        )


class _Spot(NamedTuple):
    """Where an expression stands."""

    statement: int
    margin: str  # the indentation of its line
    column: int
    room: int  # columns left on its line


class _Editor:
    def __init__(self, easyconfig: Easyconfig) -> None:
        self._easyconfig = easyconfig
        self.statements = Statements(easyconfig)
        quote = re.search(rb"(?m)^\W{0,3}name *= *(['\"])", easyconfig.text)
        indent = re.search(rb"[\[{]\r?\n([ \t]+)\S", easyconfig.text)
        self._quote = quote[1].decode() if quote else "'"
        self._step = indent[1].decode() if indent else "    "

    def apply(self, edit: Edit) -> None:
        parameter, way = str(edit.at[0]), edit.at[1:]
        if isinstance(edit, Splice):
            self._splice(parameter, edit)
        elif way:
            self._edit_variable(parameter, len(self.statements), way, edit)
        elif isinstance(edit, Insert):
            self.statements.create(parameter, self._source(edit.value, self._quote))
        elif isinstance(edit, Remove):
            self.statements.delete(parameter)
        else:
            at = self._assignments(parameter, len(self.statements))[-1]
            self.statements.set_value(at, self._edit(self.statements.value(at), self._spot(at), (), edit))

    def _unsupported(self, edit: Edit) -> EcgenError:
        parameter = str(edit.at[0])
        cause = f"{parameter} is not written out as plain values where the edit belongs. Make this change by hand"
        return self._easyconfig.refusal(cause, parameter)

    def _assignments(self, name: str, before: int) -> list[int]:
        found = self.statements.assignments(name, before)
        if not found:
            cause = f"{name} is not set by a plain top-level assignment. Make this change by hand"
            raise self._easyconfig.refusal(cause, name)
        return found

    def _spot(self, at: int) -> _Spot:
        first_line = self.statements.first_line(at)
        return _Spot(at, "", len(re.split(r"(?<==)", first_line)[0]) + 1, MAX_COLUMNS - len(first_line))

    # Finding the brackets that an address means

    def _edit_variable(self, name: str, before: int, way: Address, edit: Edit) -> None:
        """Edit a list or dict that may be put together with + and +=, from brackets and helper variables."""
        terms = [(at, term) for at in self._assignments(name, before) for term in _terms(self.statements.value(at))]
        key = way[0]
        for number, (at, term) in enumerate(terms):
            is_final = number + 1 == len(terms)
            if isinstance(key, int):
                is_insertion = isinstance(edit, Insert) and len(way) == 1
                size = self._size(term, at, edit) if not is_final or not _is_plain(term) else key + 1
                if key > size or (key == size and not (is_insertion and (is_final or _is_plain(term)))):
                    key -= size
                    continue
            if isinstance(term, cst.Name):
                self._edit_variable(term.value, at, (key, *way[1:]), edit)
            else:
                edited = self._edit(term, self._spot(at), (key, *way[1:]), edit)
                whole = self.statements.value(at)
                self.statements.set_value(
                    at,
                    edited if term is whole else cast(cst.BaseExpression, whole.deep_replace(term, edited)),
                )
            return
        raise self._unsupported(edit)

    def _size(self, term: cst.BaseExpression, at: int, edit: Edit) -> int:
        value = term.elements if isinstance(term, cst.List) and _is_plain(term) else self.statements.evaluate(term, at)
        if not isinstance(value, (list, tuple)):
            raise self._unsupported(edit)
        return len(value)

    def _edit(self, node: cst.BaseExpression, spot: _Spot, way: Address, edit: Edit) -> cst.BaseExpression:
        if not way and isinstance(edit, Replace):
            if isinstance(node, cst.Name) and node.value.startswith(("local_", "_")):
                at = self._assignments(node.value, spot.statement)[-1]
                self.statements.set_value(at, self._edit(self.statements.value(at), self._spot(at), (), edit))
                return node
            return self._expression(edit.value, self._quote_of([node]), spot.margin)
        if isinstance(node, cst.Name):
            self._edit_variable(node.value, spot.statement, way, edit)
            return node
        if isinstance(node, cst.BinaryOperation) and isinstance(way[0], int):
            size = self._size(node.left, spot.statement, edit)
            if way[0] < size:
                return node.with_changes(left=self._edit(node.left, spot, way, edit))
            return node.with_changes(right=self._edit(node.right, spot, (way[0] - size, *way[1:]), edit))
        if not isinstance(node, (cst.List, cst.Tuple, cst.Dict)) or not _is_plain(node):
            raise self._unsupported(edit)
        return self._edit_brackets(node, spot, way, edit)

    def _edit_brackets(self, node: Bracketed, spot: _Spot, way: Address, edit: Edit) -> Bracketed:
        brackets = Brackets(node, spot.margin, self._step, spot.column + 1)
        if isinstance(edit, Insert) and len(way) == 1:
            self._insert(brackets, way[0], edit, spot.room)
            return brackets.build()
        at = way[0] if isinstance(way[0], int) else self._position_of_key(brackets, way[0], spot, edit)
        item = brackets.items[at]
        if isinstance(edit, Remove) and len(way) == 1:
            brackets.remove(at, edit.label)
        elif isinstance(edit, Split) and len(way) == 1:
            brackets.split(at)
        elif isinstance(edit, RenameKey) and len(way) == 1:
            brackets.items[at] = item.with_changes(key=cst.SimpleString(literal(edit.key, self._quote_of([item]))))
        else:
            if (isinstance(edit, Insert) or isinstance(getattr(edit, "value", 0), dict)) and "\n" not in code_of(node):
                brackets.unfold()
            margin = spot.margin if brackets.is_flat else brackets.indent
            column = len(margin) + (len(code_of(item.key)) + 2 if isinstance(item, cst.DictElement) else 0)
            inner = _Spot(spot.statement, margin, column, MAX_COLUMNS - column - len(code_of(item.value)) - 1)
            brackets.items[at] = item.with_changes(value=self._edit(item.value, inner, way[1:], edit))
            if isinstance(edit, Replace) and edit.relabel:
                brackets.relabel(
                    at, *edit.relabel, room=MAX_COLUMNS - len(margin + code_of(brackets.items[at].value)) - 3
                )
        return brackets.build()

    def _position_of_key(self, brackets: Brackets, key: str, spot: _Spot, edit: Edit) -> int:
        for at in reversed(range(len(brackets.items))):  # of two equal keys, the last counts
            node = brackets.items[at].key
            value = (
                node.evaluated_value
                if isinstance(node, cst.SimpleString)
                else self.statements.evaluate(node, spot.statement)
            )
            if not isinstance(value, Unknown) and value == key:
                return at
        raise self._unsupported(edit)

    # Writing

    def _insert(self, brackets: Brackets, key: str | int, edit: Insert, room: int) -> None:
        quote = self._quote_of(brackets.items)
        at = key if isinstance(key, int) else len(brackets.items)
        source = self._source(edit.value, quote)
        fits = len(source) + 2 <= room and not any("\n" in code_of(item) for item in brackets.items[:20])
        if (
            isinstance(edit.value, str)
            and brackets.items
            and brackets.is_flat
            and fits
            and not (edit.comment or edit.label)
        ):
            brackets.insert_inline(at, cst.Element(cst.parse_expression(source)))
            return
        indent = brackets.indent
        value = self._expression(edit.value, quote, indent)
        item = (
            cst.Element(value)
            if isinstance(key, int)
            else cst.DictElement(cst.SimpleString(literal(key, quote)), value)
        )
        # A reason must not read as an instruction to ecgen.
        paragraphs = [paragraph.replace("ecgen:", "ecgen,") for paragraph in edit.comment]
        above = [line for paragraph in paragraphs for line in wrap(paragraph, MAX_COLUMNS - len(indent) - 2)]
        beside = edit.label
        if beside and (len(f"{indent}{source},  # {beside}") > MAX_COLUMNS or brackets.has_comments_only_above):
            above, beside = [*above, beside], ""
        brackets.insert(at, item, above, beside)

    def _expression(self, value: object, quote: str, indent: str) -> cst.BaseExpression:
        source = self._source(value, quote)
        if isinstance(value, dict) and len(value) == 1 and len(f"{indent}{source},") > MAX_COLUMNS:
            name, checksum = (self._source(part, quote) for part in next(iter(value.items())))
            source = f"{{{name}:\n{indent} {checksum}}}"
        return cst.parse_expression(source)

    def _source(self, value: object, quote: str) -> str:
        if isinstance(value, str):
            return literal(value, quote)
        if value == SYSTEM:
            return "SYSTEM"
        if isinstance(value, dict):
            pairs = (f"{self._source(key, quote)}: {self._source(item, quote)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, (list, tuple)):
            items = ", ".join(self._source(item, quote) for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        return repr(value)

    def _quote_of(self, nodes: Sequence[Any]) -> str:
        found = re.search(r"['\"]", code_of(nodes[0])) if nodes else None
        return found[0] if found else self._quote

    def _splice(self, parameter: str, edit: Splice) -> None:
        feeding = self.statements.feeding(parameter)
        value = self.statements.outcome(parameter, feeding)
        if not isinstance(value, str):
            raise self._unsupported(edit)
        wanted = value[: edit.start] + edit.text + value[edit.end :]
        for at in reversed(feeding):
            line = self.statements.line(at)
            for code in spliced(line, value, edit.start, edit.end, edit.text) if line else ():
                if self.statements.outcome(parameter, feeding, {at: code}) == wanted:
                    self.statements.set_code(at, code)
                    return
        raise self._unsupported(edit)


def _terms(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add):
        return _terms(node.left) + _terms(node.right)
    return [node]


def _is_plain(node: cst.BaseExpression) -> bool:
    """Whether it is brackets with one item for each element."""
    if not isinstance(node, (cst.List, cst.Tuple, cst.Dict)) or (isinstance(node, cst.Tuple) and not node.lpar):
        return False
    return all(isinstance(element, (cst.Element, cst.DictElement)) for element in node.elements)
