"""Carries out edits on the concrete syntax tree, in the file's own style."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import libcst as cst

from ecgen.easyconfig.cst.containers import Bracketed, Brackets, Spot, code_of
from ecgen.easyconfig.cst.item_layout import insert_item, parse_item, remove_item
from ecgen.easyconfig.cst.literals import Style, removal_candidates, splice_candidates
from ecgen.easyconfig.cst.statements import Statements
from ecgen.easyconfig.edits import (
    Address,
    Edit,
    Insert,
    Recomment,
    Remove,
    RenameKey,
    Replace,
    Restate,
    Splice,
    Split,
    takes_comments,
)
from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.errors import EcgenError
from ecgen.text import common_ends

_MAX_DEPTH = 50  # libcst's parser recurses in native code, where too deep is a crash


def edited_text(whole: Easyconfig, edits: Sequence[Edit]) -> bytes:
    _refuse_deep_nesting(whole)
    try:
        editor = _Editor(whole)
        for edit in edits:
            editor.apply(edit)
        if any(map(takes_comments, edits)):
            editor.drop_unused_helpers()
        return editor.statements.bytes
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError, UnicodeError) as error:
        raise EcgenError(f"cannot be edited: {str(error).splitlines()[0]}", whole.path) from error


def _refuse_deep_nesting(easyconfig: Easyconfig) -> None:
    level: list[ast.AST] = [easyconfig.tree]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise EcgenError(
            f"is nested deeper than the limit of {_MAX_DEPTH}", easyconfig.path, getattr(level[0], "lineno", None)
        )


class _Editor:
    """Finds the code that the address of an edit means, and has it changed."""

    def __init__(self, easyconfig: Easyconfig) -> None:
        self._easyconfig = easyconfig
        self._style = Style.of(easyconfig.text)
        self.statements = Statements(easyconfig)

    def apply(self, edit: Edit) -> None:
        parameter = self._easyconfig.as_spelt(str(edit.address[0]))
        keys, statements = edit.address[1:], self.statements
        if keys:
            self._edit_variable(parameter, len(statements), keys, edit)
        elif isinstance(edit, Insert):
            statements.create(parameter, self._style.source(edit.value, Spot("", len(f"{parameter} = "), 0)))
        elif isinstance(edit, Remove):
            for index in reversed(self._assignments(parameter, len(statements))):
                statements.delete(index, edit.is_clean)
        elif isinstance(edit, Replace):
            self._replace_parameter(parameter, edit)
        elif isinstance(edit, Restate):
            after = [self._easyconfig.as_spelt(name) for name in edit.after]
            statements.restate(parameter, edit.code, after, edit.before and self._easyconfig.as_spelt(edit.before))
        elif isinstance(edit, Recomment):
            statements.recomment(parameter, edit)
        elif not isinstance(edit, Splice):
            raise self._unsupported_error(edit)
        elif not self._splice(parameter, edit):
            # The old text may run over several literals, which only cutting can follow.
            steps = edit._replace(start=edit.end), edit._replace(text="")
            if not (edit.text and edit.start < edit.end and all(self._splice(parameter, step) for step in steps)):
                raise self._unsupported_error(edit)

    def drop_unused_helpers(self) -> None:
        """Delete the helper variables that only the removed or replaced code has read."""
        candidates = set(self._helper_reads)
        while candidates and (unused := candidates - self.statements.helpers_in_use()):
            candidates -= unused
            for index in reversed(range(len(self.statements))):
                if self.statements.name(index) in unused:
                    self.statements.delete(index, is_clean=True)

    @cached_property
    def _helper_reads(self) -> Counter[str]:
        names = (node for node in ast.walk(self._easyconfig.tree) if isinstance(node, ast.Name))
        return Counter(node.id for node in names if isinstance(node.ctx, ast.Load) and is_helper(node.id))

    def _unsupported_error(self, edit: Edit) -> EcgenError:
        parameter = str(edit.address[0])
        cause = f"{parameter} is not written out as plain values where the edit belongs. Make this change by hand"
        return self._easyconfig.refusal(cause, parameter)

    def _assignments(self, name: str, before: int) -> list[int]:
        indexes = self.statements.assignments(name, before)
        if not indexes:
            cause = f"{name} is not set by a plain top-level assignment. Make this change by hand"
            raise self._easyconfig.refusal(cause, name)
        return indexes

    # Whole parameters

    def _replace_parameter(self, parameter: str, edit: Replace) -> None:
        first, *additions = self._assignments(parameter, len(self.statements))
        is_simple = not additions and isinstance(self.statements.value(first), (cst.SimpleString, cst.Name))
        if edit.is_alone and not is_simple and self._reword(parameter, edit.value):
            return
        for index in reversed(additions):
            self.statements.delete(index, edit.is_alone)
        self._edit_statement(first, (), edit)

    def _reword(self, parameter: str, new: object) -> bool:
        """Change only the words that differ in a string that is put together, if they are in one literal."""
        old = self.statements.evaluate_parameter(parameter, self.statements.find_contributors(parameter))
        if not isinstance(old, str) or not isinstance(new, str):
            return False
        words = re.findall(r"\S+|\s+", old)
        head, tail = common_ends(words, re.findall(r"\S+|\s+", new))
        start, kept = len("".join(words[:head])), len("".join(words[len(words) - tail :]))
        splice = Splice((parameter,), start, len(old) - kept, new[start : len(new) - kept])
        return self._splice(parameter, splice, is_alone=True)

    def _splice(self, parameter: str, edit: Splice, is_alone: bool = False) -> bool:
        statements = self.statements
        contributors = statements.find_contributors(parameter)
        value = statements.evaluate_parameter(parameter, contributors)
        if not isinstance(value, str):
            return False
        _, start, end, text = edit
        wanted = value[:start] + text + value[end:]
        for index in reversed(contributors):
            line, name = statements.line(index), statements.name(index) or ""
            if not line or (is_alone and name != parameter and self._helper_reads[name] != 1):
                continue
            if text:
                candidates = splice_candidates(line, value, start, end, text)
            else:
                candidates = removal_candidates(line, value, start, end)
            for code in candidates:
                if statements.evaluate_parameter(parameter, contributors, {index: code}) == wanted:
                    statements.set_code(index, code)
                    statements.delete_if_idle(index)
                    return True
        return False

    # Finding the brackets that an address means

    def _edit_variable(self, name: str, before: int, keys: Address, edit: Edit) -> None:
        """Edit a list or dict that may be put together with +=."""
        *earlier, index = self._assignments(name, before)
        for other in earlier:
            if (onward := self._keys_past(self.statements.value(other), other, keys, edit)) is None:
                index = other
                break
            keys = onward
        self._edit_statement(index, keys, edit)
        if isinstance(edit, Remove) and edit.is_clean:
            self.statements.delete_if_idle(index)

    def _edit_statement(self, index: int, keys: Address, edit: Edit) -> None:
        edited = self._edit_expression(self.statements.value(index), index, self.statements.spot(index), keys, edit)
        self.statements.set_value(index, edited)

    def _keys_past(self, term: cst.BaseExpression, index: int, keys: Address, edit: Edit) -> Address | None:
        """Return the keys into what is added to a term, or None if they lead into the term itself."""
        key = keys[0]
        if isinstance(key, str):
            return None
        value = (
            term.elements if isinstance(term, cst.List) and _is_plain(term) else self.statements.evaluate(term, index)
        )
        if not isinstance(value, (list, tuple)):
            raise self._unsupported_error(edit)
        last = term.right if isinstance(term, cst.BinaryOperation) else term
        is_appended = key == len(value) and isinstance(edit, Insert) and len(keys) == 1 and _is_plain(last)
        return None if key < len(value) or is_appended else (key - len(value), *keys[1:])

    def _edit_expression(
        self, node: cst.BaseExpression, index: int, spot: Spot, keys: Address, edit: Edit
    ) -> cst.BaseExpression:
        """The node, which stands in statement `index`, with the edit made where the keys lead."""
        if not keys and isinstance(edit, Replace):
            return self._replace_expression(node, index, spot, edit)
        if not keys:
            raise self._unsupported_error(edit)
        if isinstance(node, cst.Name):
            self._edit_variable(node.value, index, keys, edit)
            return node
        if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add):
            opening, plus = "(" * len(node.lpar), code_of(node.operator)
            if (onward := self._keys_past(node.left, index, keys, edit)) is None:
                left = spot.within(opening, plus + code_of(node.right))
                return node.with_changes(left=self._edit_expression(node.left, index, left, keys, edit))
            right = spot.within(opening + code_of(node.left) + plus, ")" * len(node.rpar))
            return node.with_changes(right=self._edit_expression(node.right, index, right, onward, edit))
        if not isinstance(node, (cst.List, cst.Tuple, cst.Dict)) or not _is_plain(node):
            raise self._unsupported_error(edit)
        return self._edit_brackets(Brackets(node, spot, self._style.step), index, keys, edit)

    def _replace_expression(
        self, node: cst.BaseExpression, index: int, spot: Spot, edit: Replace
    ) -> cst.BaseExpression:
        if edit.code:
            return parse_item(edit.code)
        is_from_helper = isinstance(node, cst.Name) and is_helper(node.value)
        if is_from_helper and (not edit.is_alone or self._helper_reads[code_of(node)] == 1):
            self._edit_statement(self._assignments(code_of(node), index)[-1], (), edit)
            return node
        if len(edit.address) > 1 and isinstance(edit.value, str) and " " not in edit.value:
            return cst.parse_expression(self._style.like(code_of(node)).one_line(edit.value))  # a checksum stays whole
        return parse_item(self._style.like(code_of(node)).source(edit.value, spot))

    def _edit_brackets(self, brackets: Brackets, index: int, keys: Address, edit: Edit) -> Bracketed:
        key, onward = keys[0], keys[1:]
        is_insertion = isinstance(edit, Insert) and not onward
        if isinstance(key, int) and key >= len(brackets.items) + is_insertion:
            raise self._unsupported_error(edit)  # the item comes from a later statement, such as a loop
        if isinstance(edit, Insert) and is_insertion:
            style = self._style_in(brackets)
            if isinstance(key, int):
                return insert_item(brackets, key, None, edit, style)
            position = (
                len(brackets.items) if edit.before is None else self._key_position(brackets, edit.before, index, edit)
            )
            return insert_item(brackets, position, key, edit, style)

        position = key if isinstance(key, int) else self._key_position(brackets, key, index, edit)
        item = brackets.items[position]
        if isinstance(edit, Remove) and not onward:
            return remove_item(brackets, position, edit)
        if isinstance(edit, Split) and not onward:
            brackets.split(position)
        elif isinstance(edit, Recomment) and not onward:
            brackets.recomment(position, edit)
        elif isinstance(edit, RenameKey) and not onward:
            name = self._style.like(code_of(item)).one_line(edit.key)
            brackets.items[position] = item.with_changes(key=cst.SimpleString(name))
        else:
            value = self._edit_expression(item.value, index, brackets.spot_of(position), onward, edit)
            brackets.items[position] = item.with_changes(value=value)
            if isinstance(edit, Replace) and edit.relabel and not onward:
                brackets.relabel(position, *edit.relabel)
        return brackets.build()

    def _key_position(self, brackets: Brackets, key: str, index: int, edit: Edit) -> int:
        for position in reversed(range(len(brackets.items))):  # of two equal keys, the last counts
            node = brackets.items[position].key
            value = (
                node.evaluated_value if isinstance(node, cst.SimpleString) else self.statements.evaluate(node, index)
            )
            if not isinstance(value, Unknown) and value == key:
                return position
        raise self._unsupported_error(edit)

    def _style_in(self, brackets: Brackets) -> Style:
        """Return the style of the items that are in the brackets."""
        if not brackets.items:
            return self._style
        style = self._style.like(brackets.code(0))
        fields = (field for item in brackets.items for field in getattr(item.value, "elements", ())[2:3])
        suffix = self._easyconfig.values.get("versionsuffix")
        if isinstance(suffix, str) and suffix and any(code_of(field.value) == "versionsuffix" for field in fields):
            return style._replace(suffix=suffix)
        return style


def _is_plain(node: cst.BaseExpression) -> bool:
    """Whether it is brackets with one item for each element."""
    if not isinstance(node, (cst.List, cst.Tuple, cst.Dict)) or (isinstance(node, cst.Tuple) and not node.lpar):
        return False
    return all(isinstance(element, (cst.Element, cst.DictElement)) for element in node.elements)
