"""Any parameter, as a whole."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from ecgen.easyconfig.dependencies import BOTH_LISTS
from ecgen.easyconfig.edits import Address, Edit, Insert, Remove, Replace
from ecgen.easyconfig.evaluate import read_by, written_by
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.verbs.base import Verbs
from ecgen.easyconfig.verify import same


class ParameterVerbs(Verbs):
    """Sets and removes parameters."""

    def set(self, parameter: str, value: str) -> None:
        """Set a string that others may follow, such as the version. An empty one is left out, unless it is read."""
        if parameter == "versionsuffix" and value != self.now.get(parameter, ""):
            self._pin_suffixes()
        readers = (statement for statement in self.original.tree.body if parameter in read_by(statement))
        is_read = any(written_by(statement).isdisjoint((parameter, *BOTH_LISTS)) for statement in readers)
        if not value and parameter in self.now.values and not is_read:
            self.apply(Remove((parameter,)))
        elif value != self.now.get(parameter, ""):
            edit = Replace if parameter in self.now.values else Insert
            self.apply(edit((parameter,), value))

    def set_parameter(self, parameter: str, value: object) -> None:
        """Set it to a literal, and change nothing else. Items that a list or dict keeps also keep their lines."""
        parameter = self.now.key_of(parameter)
        if parameter == "versionsuffix":
            self._pin_suffixes()
        if parameter in self.now.values:
            self.apply(*_differences((parameter,), self.now.values[parameter], value, self._as_written(parameter)))
        else:
            self.apply(Insert((parameter,), value))

    def remove_parameter(self, parameter: str) -> None:
        parameter = self.now.key_of(parameter)
        if parameter == "versionsuffix":
            self._pin_suffixes()
        self._take_out((parameter,))

    def _pin_suffixes(self) -> None:
        """Write out the suffix of each dependency that shares the file's own, so that it stays the same module."""
        own = self.now.values.get("versionsuffix")
        for parameter in BOTH_LISTS:
            if not any("versionsuffix" in read_by(statement) for statement in self.original.statements_of(parameter)):
                continue
            for position, dependency in enumerate(self.now.dependencies(parameter)):
                if own and own in dependency.suffix:
                    self.apply(Replace((parameter, position, 2), dependency.suffix, is_alone=True))

    def _as_written(self, parameter: str) -> ast.expr | None:
        """The one expression that gives the parameter its present value."""
        statements = self.original.statements_of(parameter)
        is_unchanged = self.now.values[parameter] is self.original.values.get(parameter)
        if is_unchanged and len(statements) == 1 and isinstance(statements[0], ast.Assign):
            return statements[0].value
        return None


def _differences(at: Address, old: Any, new: Any, node: ast.expr | None) -> list[Edit]:
    """The fewest edits that turn `old`, written as `node`, into `new`."""
    if same(old, new):
        return []
    if type(old) is not type(new):
        node = None
    if isinstance(node, ast.List) and isinstance(new, list) and len(node.elts) == len(old):
        old_keys, new_keys = list(map(_identity, old)), list(map(_identity, new))
        if {*old_keys} & {*new_keys} and not any(isinstance(item, ast.Starred) for item in node.elts):
            return list(_list_differences(at, old, new, node))
    if isinstance(node, ast.Dict) and isinstance(new, dict) and len(node.keys) == len(old) and all(node.keys):
        shared = [key for key in old if key in new]
        has_names = all(isinstance(key, str) for key in (*old, *new))
        if shared and has_names and shared == [key for key in new if key in old]:
            return list(_dict_differences(at, old, new, node))
    return [Replace(at, new, is_alone=True)]


def _identity(item: Any) -> str:
    """What makes two items of a list the same one. A tuple goes by its name."""
    if isinstance(item, tuple) and item:
        item = item[0]
    return "" if any(isinstance(part, Unknown) for part in parts_of(item)) else repr(item)


def _list_differences(at: Address, old: list[Any], new: list[Any], node: ast.List) -> Iterator[Edit]:
    matcher = SequenceMatcher(None, list(map(_identity, old)), list(map(_identity, new)), autojunk=False)
    for kind, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            for position, item in zip(range(start, end), new[new_start:new_end]):
                yield from _differences((*at, position), old[position], item, node.elts[position])
            continue
        yield from (Remove((*at, position), is_clean=True) for position in reversed(range(start, end)))
        yield from (Insert((*at, position), item) for position, item in enumerate(new[new_start:new_end], start))


def _dict_differences(at: Address, old: dict[str, Any], new: dict[str, Any], node: ast.Dict) -> Iterator[Edit]:
    for key, written in zip(old, node.values):
        if key in new:
            yield from _differences((*at, key), old[key], new[key], written)
        else:
            yield Remove((*at, key), is_clean=True)
    following = None
    for key in reversed(new):
        if key not in old:
            yield Insert((*at, key), new[key], before=following)
        following = key
