"""Compares two versions of a Python file by their syntax, and gives edits that can each be made alone.

Layout, comments, docstrings and annotations make no edit, so a release that was formatted anew brings only its changes.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from ecgen.patches.outline import DEFINITIONS, FUNCTIONS, first_line

IMPORTS = (ast.Import, ast.ImportFrom)
_IGNORED_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx", "simple"}
_BLOCKS = ("decorator_list", "body", "handlers", "orelse", "finalbody")
_LINE_START = re.compile(rb"[ \t]*@?")
_LINE_END = re.compile(rb"[ \t]*(,?)[ \t]*(?:#.*)?\s*")
_SHORT_LINES = 3  # an expression that is no longer is replaced whole
_LEAST_LIKENESS = 0.5

Node = Any  # of the syntax tree, with its position
Nodes = tuple[Node, ...]


class Edit(NamedTuple):
    """New text for some bytes of the old file."""

    file: PythonFile  # the old one
    start: int
    end: int
    text: bytes
    parents: Nodes  # in the old file, outermost first
    removed: Nodes
    added: Nodes

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def scope(self) -> tuple[str, ...]:
        """The names of the classes and functions that it is in."""
        return tuple(node.name for node in self.parents if isinstance(node, DEFINITIONS))

    @property
    def meaning(self) -> tuple[object, ...]:
        """What is the same for the same edit of any later version, however that is laid out."""
        return self.path, self.scope, self.end > self.start and self.start, tuple(map(fingerprint, self.added))


class DictItem(ast.AST):
    """A key with its value, for which Python has no node."""

    key: Node = None
    value: Node = None
    _fields = ("key", "value")
    _attributes = ast.expr._attributes


class PythonFile:
    """A file with its syntax tree."""

    def __init__(self, path: str, content: bytes, tree: ast.Module) -> None:
        self.path = path
        self.original = content
        self.tree = tree
        self.line_end = b"\r\n" if content.partition(b"\n")[0].endswith(b"\r") else b"\n"
        self.content = content if content.endswith(b"\n") else content + self.line_end
        self.lines = [b"", *self.content.splitlines(keepends=True)]  # by their numbers
        self._offsets = [0, *accumulate(map(len, self.lines))]

    @cached_property
    def definitions(self) -> dict[tuple[str, ...], Node]:
        """Its classes and functions by their scopes, outer ones first."""
        return dict(_walk_definitions(self.tree, ()))

    @cached_property
    def stripped_lines(self) -> set[bytes]:
        return set(map(bytes.strip, self.lines))

    def offset(self, line: int) -> int:
        return self._offsets[line]

    def span(self, node: Node) -> tuple[int, int]:
        return self.offset(first_line(node)) + node.col_offset, self.offset(node.end_lineno) + node.end_col_offset

    def text(self, node: Node) -> bytes:
        return self.content[slice(*self.span(node))]

    def indent(self, node: Node) -> bytes:
        line = self.lines[first_line(node)]
        return line[: len(line) - len(line.lstrip())]

    def starts_line(self, node: Node) -> bool:
        return bool(_LINE_START.fullmatch(self.lines[node.lineno][: node.col_offset]))

    def ends_line(self, node: Node, with_comma: bool = False) -> bool:
        rest = _LINE_END.fullmatch(self.lines[node.end_lineno][node.end_col_offset :])
        return bool(rest and (rest[1] or not with_comma))

    def owns_lines(self, node: Node) -> bool:
        return self.starts_line(node) and self.ends_line(node)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end, _new_line(edit))):
            pieces += [self.content[done : edit.start], edit.text]
            done = max(done, edit.end)
        return b"".join([*pieces, self.original[done:]])


def _new_line(edit: Edit) -> int:
    return getattr(edit.added[0], "lineno", 0) if edit.added else 0


def words_in(text: bytes) -> set[str]:
    return set(re.findall(r"\w+", text.decode(errors="replace")))


def _walk_definitions(node: Node, scope: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
    for field in _BLOCKS[1:]:
        for child in getattr(node, field, ()):
            inner = (*scope, child.name) if isinstance(child, DEFINITIONS) else scope
            if inner != scope:
                yield inner, child
            yield from _walk_definitions(child, inner)


def _fields_of(node: Node) -> dict[str, Any]:
    """Return the parts of a node that bear on what the code does."""
    if isinstance(node, ast.AnnAssign):
        return {"targets": [node.target], "value": node.value}
    if isinstance(node, ast.Dict):
        return {"items": [_make_item(key, value) for key, value in zip(node.keys, node.values)]}
    fields = {name: value for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS}
    if isinstance(node, (ast.Module, *DEFINITIONS)) and ast.get_docstring(node, clean=False) is not None:
        fields["body"] = node.body[1:]
    return fields


def _make_item(key: Node, value: Node) -> Node:
    item: Node = ast.copy_location(DictItem(), value)
    item.key, item.value = key, value
    if key:
        item.lineno, item.col_offset = key.lineno, key.col_offset
    return item


def _kind_of(node: Node) -> type:
    return ast.Assign if isinstance(node, ast.AnnAssign) else type(node)


def fingerprint(value: Any) -> int:
    """Return a number that is the same for the same code."""
    if isinstance(value, list):
        return hash(tuple(map(fingerprint, value)))
    if not isinstance(value, ast.AST):
        return hash(repr(value))
    known = vars(value)
    if "fingerprint" not in known:
        known["fingerprint"] = hash((_kind_of(value), *map(fingerprint, _fields_of(value).values())))
    return int(known["fingerprint"])


def _key_of(node: Node) -> object:
    return node.name if isinstance(node, DEFINITIONS) else fingerprint(node)


def _name_of(node: Node) -> object:
    """Return what tells an item from its neighbours even after a change, if anything does."""
    if isinstance(node, DEFINITIONS):
        return node.name
    if isinstance(node, ast.keyword):
        return node.arg
    if isinstance(node, ast.Call):
        return fingerprint([node.func, *node.args[:1]])
    fields = _fields_of(node)
    return next((fingerprint(fields[name]) for name in ("targets", "key", "test", "iter") if name in fields), None)


class _Entangled(Exception):
    """A part cannot be edited alone, so what holds it is replaced."""


def find_edits(old: PythonFile, new: PythonFile) -> list[Edit]:
    """Return what makes the old file do what the new one does."""
    try:
        edits = _Comparison(old, new).compare_lists(old.tree, new.tree, "body", ())
        return [edit._replace(text=re.sub(rb"\r?\n", old.line_end, edit.text)) for edit in edits]
    except (_Entangled, RecursionError):
        return []


class _Comparison:
    def __init__(self, old: PythonFile, new: PythonFile) -> None:
        self._old = old
        self._new = new

    def _compare_items(self, old: Node, new: Node, parents: Nodes) -> list[Edit]:
        try:
            return list(self._compare_nodes(old, new, parents))
        except _Entangled:
            text = self._reindent(self._new.text(new), [new], self._old.indent(old))
            parents = (*parents, old) if isinstance(old, DEFINITIONS) else parents
            return [Edit(self._old, *self._old.span(old), text, parents, (old,), (new,))]

    def _compare_nodes(self, old: Node, new: Node, parents: Nodes) -> Iterator[Edit]:
        if fingerprint(old) == fingerprint(new):
            return
        if not isinstance(old, ast.AST) or _kind_of(old) is not _kind_of(new) or not hasattr(old, "lineno"):
            raise _Entangled
        old_fields, new_fields = _fields_of(old), _fields_of(new)
        changed = [name for name in old_fields if fingerprint(old_fields[name]) != fingerprint(new_fields[name])]
        parents = (*parents, old)
        if isinstance(old_fields.get("body"), list):
            yield from self._compare_compounds(old, new, changed, parents)
            return
        if self._old.text(old).count(b"\n") < _SHORT_LINES or isinstance(old, ast.JoinedStr):
            raise _Entangled
        for name in changed:
            if name in ("elts", "items", "args", "keywords") and isinstance(old_fields[name], list):
                yield from self.compare_lists(old, new, name, parents)
            else:
                yield from self._compare_nodes(old_fields[name], new_fields[name], parents)

    def _compare_compounds(self, old: Node, new: Node, changed: Sequence[str], parents: Nodes) -> Iterator[Edit]:
        if not (self._old.starts_line(old.body[0]) and self._new.starts_line(new.body[0])):
            raise _Entangled
        if head := [name for name in changed if name not in _BLOCKS]:
            removed, added = (tuple(_nodes_in(node, head)) for node in (old, new))
            text = self._reindent(
                self._new.content[slice(*_span_of_head(self._new, new))], [new], self._old.indent(old)
            )
            yield Edit(self._old, *_span_of_head(self._old, old), text, parents, removed, added)
        for name in (name for name in changed if name in _BLOCKS):
            if name == "orelse" and not old.orelse and isinstance(old, ast.If):
                start, end = (self._new.offset(node.end_lineno + 1) for node in (new.body[-1], new))
                text = self._reindent(self._new.content[start:end], [new], self._old.indent(old), is_whole_lines=True)
                place = self._old.offset((old.end_lineno or 0) + 1)
                yield Edit(self._old, place, place, text, parents, (), tuple(new.orelse))
            elif name == "orelse" and _has_elif(old) != _has_elif(new):
                raise _Entangled
            else:
                yield from self.compare_lists(old, new, name, parents)

    def compare_lists(self, old: Node, new: Node, field: str, parents: Nodes) -> Iterator[Edit]:
        olds, news = _fields_of(old)[field], _fields_of(new)[field]
        if field != "decorator_list" and not (olds and (news or field not in _BLOCKS)):
            raise _Entangled
        block = _List(olds or [old], parents, has_commas=field not in _BLOCKS)
        is_in_function = any(isinstance(parent, FUNCTIONS) for parent in parents)
        is_code = is_in_function and field in _BLOCKS[1:]
        if not is_in_function and field in _BLOCKS[1:]:
            yield from self._compare_imports(block, news)
        previous = None
        for removed, added in self._align(olds, news):
            if len(removed) == len(added) == 1 and self._likeness(removed[0], added[0]):
                yield from self._compare_items(removed[0], added[0], parents)
            elif is_code:
                yield self._replace_items(block, previous, removed, added)
            else:
                yield from self._swap_singly(block, previous, removed, added, news)
            previous = removed[-1] if removed else previous

    def _swap_singly(self, block: _List, previous: Node, removed: Nodes, added: Nodes, news: Nodes) -> Iterator[Edit]:
        """Yield an edit for each item that is gone or new. No definition is deleted, and one that moved is compared."""
        old_names = {node.name for node in block.items if isinstance(node, DEFINITIONS)}
        for node in removed:
            if isinstance(node, DEFINITIONS) and (moved := self._find_moved(node, news)):
                yield from self._compare_items(node, moved, block.parents)
            elif isinstance(node, ast.ClassDef):  # it may be renamed, or split up
                for method in (child for child in node.body if isinstance(child, FUNCTIONS)):
                    if moved := self._find_moved(method, ()):
                        yield from self._compare_items(method, moved, (*block.parents, node))
            elif not isinstance(node, (*IMPORTS, *FUNCTIONS)):
                yield self._replace_items(block, previous, (node,), ())
        for node in added:
            if not isinstance(node, IMPORTS) and not (isinstance(node, DEFINITIONS) and node.name in old_names):
                yield self._replace_items(block, removed[-1] if removed else previous, (), (node,))

    def _find_moved(self, definition: Node, neighbours: Nodes) -> Node:
        near = [node for node in neighbours if isinstance(node, DEFINITIONS) and node.name == definition.name]
        olds, news = (
            [node for scope, node in file.definitions.items() if scope[-1] == definition.name]
            for file in (self._old, self._new)
        )
        return near[0] if near else news[0] if len(olds) == len(news) == 1 else None

    def _align(self, olds: Sequence[Node], news: Sequence[Node]) -> Iterator[tuple[Nodes, Nodes]]:
        """Yield in order each pair of items that are the same or alike, and the items between those."""
        matcher = SequenceMatcher(None, list(map(_key_of, olds)), list(map(_key_of, news)), autojunk=False)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            removed, added = tuple(olds[old_start:old_end]), tuple(news[new_start:new_end])
            if tag == "equal":
                yield from (((old,), (new,)) for old, new in zip(removed, added))
            else:
                yield from self._pair_alike(removed, added)

    def _pair_alike(self, olds: Nodes, news: Nodes) -> Iterator[tuple[Nodes, Nodes]]:
        scores = (
            (self._likeness(old, new), -left, -right) for left, old in enumerate(olds) for right, new in enumerate(news)
        )
        score, left, right = map(abs, max(scores, default=(0, 0, 0)))
        if score:
            left, right = int(left), int(right)
            yield from self._pair_alike(olds[:left], news[:right])
            yield (olds[left],), (news[right],)
            yield from self._pair_alike(olds[left + 1 :], news[right + 1 :])
        elif olds or news:
            yield olds, news

    def _likeness(self, old: Node, new: Node) -> float:
        """Return 0 for items that have nothing to do with each other, and more the more alike they are."""
        if isinstance(old, DEFINITIONS) or isinstance(new, DEFINITIONS):
            return _name_of(old) == _name_of(new)
        if fingerprint(old) == fingerprint(new):
            return 3
        if _kind_of(old) is not _kind_of(new) or isinstance(old, IMPORTS):
            return 0
        old_words, new_words = words_in(self._old.text(old)), words_in(self._new.text(new))
        shared = len(old_words & new_words) / max(1, len(old_words | new_words))
        if _name_of(old) is not None and _name_of(old) == _name_of(new):
            return 1 + shared
        return shared if shared >= _LEAST_LIKENESS and not isinstance(old, (ast.Constant, ast.keyword, DictItem)) else 0

    def _replace_items(self, block: _List, previous: Node, removed: Nodes, added: Nodes) -> Edit:
        """Return the edit that takes out the lines of some items, and puts in those of others."""
        old, new = self._old, self._new
        if not all(map(old.owns_lines, removed)):
            raise _Entangled
        if removed:
            start = old.offset(_first_line_with_comments(old, removed[0], new))
            end = old.offset(removed[-1].end_lineno + 1)
        else:
            start = end = self._find_room(block, previous)
        text = b""
        if added and all(map(new.owns_lines, added)) and new.ends_line(added[-1], block.has_commas):
            lines = new.lines[_first_line_with_comments(new, added[0], old) : added[-1].end_lineno + 1]
            text = self._reindent(b"".join(lines), added, old.indent(block.items[-1]), is_whole_lines=True)
        elif added and block.has_commas and old.starts_line(block.items[-1]):
            indent = old.indent(block.items[-1])
            text = indent + self._reindent(new.text(added[0]), added, indent) + b",\n"
        elif added:
            raise _Entangled
        return Edit(old, start, end, text, block.parents, removed, added)

    def _find_room(self, block: _List, previous: Node) -> int:
        """Return where lines can go that follow an item, or that come first."""
        if previous and self._old.ends_line(previous, block.has_commas):
            return self._old.offset(previous.end_lineno + 1)
        if not previous and self._old.starts_line(block.items[0]):
            return self._old.offset(first_line(block.items[0]))
        raise _Entangled

    def _compare_imports(self, block: _List, news: Sequence[Node]) -> Iterator[Edit]:
        """Yield an edit for each new name, since the old version may lack the others that a statement gains."""
        old_imports, new_imports = _split_imports(block.items), _split_imports(news)
        staying = [statement for text, (statement, _) in old_imports.items() if text in new_imports]
        previous = None
        for text, (statement, alias) in new_imports.items():
            if text in old_imports:
                previous = old_imports[text][0]
            else:
                yield self._add_import(block, staying, previous, _importing(statement, [alias]))
        gone = [alias for text, (_, alias) in old_imports.items() if text not in new_imports]
        for statement in (node for node in block.items if isinstance(node, IMPORTS)):
            if statement in staying:
                yield from self._drop_names(block, statement, [alias for alias in statement.names if alias in gone])
            elif self._old.owns_lines(statement) and statement.names[0] in gone:
                yield self._replace_items(block, None, (statement,), ())

    def _add_import(self, block: _List, staying: Sequence[Node], previous: Node, statement: Node) -> Edit:
        old, name = self._old, ast.unparse(statement.names[0])
        alike = (other for other in staying if ast.dump(_importing(other, statement.names)) == ast.dump(statement))
        host = next(alike, None) if isinstance(statement, ast.ImportFrom) else None
        if host and (lines := _lines_of_names(old, host)):
            line = next((line for other, line in lines.items() if other.lower() > name.lower()), host.end_lineno)
            place, text = old.offset(line), old.indent(host) + f"    {name},\n".encode()
        else:
            place = self._find_room(block, host or previous)
            text = old.indent(block.items[0]) + f"{ast.unparse(statement)}\n".encode()
        return Edit(old, place, place, text, block.parents, (), (statement,))

    def _drop_names(self, block: _List, statement: Node, gone: list[ast.alias]) -> Iterator[Edit]:
        old = self._old
        if lines := _lines_of_names(old, statement):
            for alias in gone:
                line, removed = lines[ast.unparse(alias)], (_importing(statement, [alias]),)
                yield Edit(old, old.offset(line), old.offset(line + 1), b"", block.parents, removed, ())
        elif gone:
            text = ast.unparse(_importing(statement, [alias for alias in statement.names if alias not in gone]))
            yield Edit(old, *old.span(statement), text.encode(), block.parents, (_importing(statement, gone),), ())

    def _reindent(self, text: bytes, nodes: Sequence[Node], indent: bytes, is_whole_lines: bool = False) -> bytes:
        """Move the text of new nodes to the old file's margin. The lines within a string stay as they are."""
        margin = self._new.indent(nodes[0])
        if margin == indent:
            return text
        literals = (
            part for node in nodes for part in ast.walk(node) if isinstance(part, (ast.Constant, ast.JoinedStr))
        )
        quoted = {line for part in literals for line in self._new.text(part).splitlines()[1:]}
        lines = text.splitlines(keepends=True)
        for index in range(0 if is_whole_lines else 1, len(lines)):
            if lines[index].strip() and not any(lines[index].startswith(part) for part in quoted if part.strip()):
                lines[index] = indent + lines[index].removeprefix(margin)
        return b"".join(lines)


class _List(NamedTuple):
    """The statements, decorators, arguments or elements of a node of the old file."""

    items: Sequence[Node]
    parents: Nodes
    has_commas: bool


def _nodes_in(node: Node, fields: Iterable[str]) -> Iterator[Node]:
    for value in (getattr(node, name) for name in fields):
        yield from (part for part in (value if isinstance(value, list) else [value]) if isinstance(part, ast.AST))


def _has_elif(node: Node) -> bool:
    return bool(node.orelse) and node.orelse[0].col_offset == node.col_offset


def _span_of_head(file: PythonFile, node: Node) -> tuple[int, int]:
    last = first_line(node.body[0]) - 1
    while file.lines[last].strip()[:1] in (b"", b"#"):
        last -= 1
    return file.offset(node.lineno) + node.col_offset, file.offset(last + 1)


def _first_line_with_comments(file: PythonFile, node: Node, other: PythonFile) -> int:
    """Return where an item begins, with the comments that only its file has, and the blank lines above a block."""
    line = first_line(node)
    while (above := file.lines[line - 1].strip()).startswith(b"#") and above not in other.stripped_lines:
        line -= 1
    stands_apart = isinstance(node, DEFINITIONS) or (hasattr(node, "body") and not node.col_offset)
    while stands_apart and file.lines[line - 1].isspace():
        line -= 1
    return line


def _importing(statement: Node, names: list[ast.alias]) -> Node:
    is_from = isinstance(statement, ast.ImportFrom)
    copy = ast.ImportFrom(statement.module, names, statement.level) if is_from else ast.Import(names)
    return ast.copy_location(copy, statement)


def _split_imports(statements: Iterable[Node]) -> dict[str, tuple[Node, ast.alias]]:
    """Map the text that would import each name alone to its statement and the name."""
    imports = (node for node in statements if isinstance(node, IMPORTS))
    return {ast.unparse(_importing(node, [alias])): (node, alias) for node in imports for alias in node.names}


def _lines_of_names(file: PythonFile, statement: Node) -> dict[str, int]:
    """Return the line of each name of an import, if each has its own."""
    numbers = range(statement.lineno + 1, statement.end_lineno)
    lines = {file.lines[number].partition(b"#")[0].strip().decode(): number for number in numbers}
    names = list(map(ast.unparse, statement.names))
    return {name: lines[f"{name},"] for name in names} if all(f"{name}," in lines for name in names) else {}
