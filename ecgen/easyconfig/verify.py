"""Proves, without libcst, that the values of a new text are the old ones plus exactly the edits."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ecgen.easyconfig.edits import Edit, Insert, Remove, RenameKey, Replace, Split
from ecgen.easyconfig.evaluate import read_by, written_by
from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.text import STRING_OR_COMMENT


def edited_values(values: dict[str, Any], edits: Sequence[Edit]) -> dict[str, Any]:
    """What the edits mean, on plain values."""
    for edit in edits:
        values = _edited_copy(values, edit.at, edit)
    return values


def _edited_copy(container: Any, way: tuple[Any, ...], edit: Edit) -> Any:
    key = way[0]
    items: Any = dict(container) if isinstance(container, dict) else list(container)
    if len(way) > 1:
        items[key] = _edited_copy(items[key], way[1:], edit)
    elif isinstance(edit, Insert) and isinstance(items, list):
        items.insert(key, edit.value)
    elif isinstance(edit, (Insert, Replace)):
        items[key] = edit.value
    elif isinstance(edit, Remove):
        del items[key]
    elif isinstance(edit, Split):
        items[key : key + 1] = edit.pieces
    elif isinstance(edit, RenameKey):
        items = {edit.key if old == key else old: value for old, value in items.items()}
    else:
        items[key] = items[key][: edit.start] + edit.text + items[key][edit.end :]
    return tuple(items) if isinstance(container, tuple) else items


def verify(old: Easyconfig, edits: Sequence[Edit], text: bytes) -> Easyconfig:
    """The new text as read, once it is proven."""
    try:
        new = Easyconfig.parse(old.path, text)
    except EcgenError as error:
        raise _failure(old, f"the result {error.message}") from error
    planned = {str(edit.at[0]) for edit in edits}
    expected = edited_values(old.values, edits)
    for name in sorted(planned):
        if (name in expected) != (name in new.values) or not _same(expected.get(name), new.values.get(name)):
            raise _failure(old, f"{name} would not get the planned value", name)
    _verify_the_rest(old, new, planned)
    _verify_comments(old, new, edits)
    return new


def _verify_the_rest(old: Easyconfig, new: Easyconfig, planned: set[str]) -> None:
    """No other statement differs in a byte, and none reads a helper variable that does."""
    before, after = _statements(old), _statements(new)
    changed = [
        statement
        for mine, other in ((before, after), (after, before))
        for code, statement in mine
        if code not in dict(other)
    ]
    helpers = {name for statement in changed for name in written_by(statement)} - planned
    if stray := sorted(name for name in helpers if not name.startswith(("local_", "_"))):
        raise _failure(old, f"{stray[0]} would change too", stray[0])
    kept = [[code for code, statement in side if statement not in changed] for side in (before, after)]
    if kept[0] != kept[1]:
        raise _failure(old, "statements would be repeated or moved")
    # A parameter may follow the version or its suffix, which is why its author wrote it so.
    tainted = helpers | (planned - {"version", "versionsuffix", "toolchain"})
    for statement in new.tree.body:
        if read_by(statement) & tainted:
            for name in written_by(statement) - planned:
                if not name.startswith(("local_", "_")):
                    raise _failure(old, f"{name} would change too", name)
                tainted.add(name)


def _verify_comments(old: Easyconfig, new: Easyconfig, edits: Sequence[Edit]) -> None:
    labels = [edit.label for edit in edits if isinstance(edit, Remove) and edit.label]
    labels += [edit.relabel[0] for edit in edits if isinstance(edit, Replace) and edit.relabel]
    for comment in _comments(old.text) - _comments(new.text):
        if comment not in new.text and not any(label.encode() in comment for label in labels):
            raise _failure(old, f"the comment {comment.decode(errors='replace')!r} would be lost")


def _comments(text: bytes) -> Counter[bytes]:
    return Counter(
        found.encode("latin-1") for found in STRING_OR_COMMENT.findall(text.decode("latin-1")) if found[0] == "#"
    )


def _statements(easyconfig: Easyconfig) -> list[tuple[bytes, ast.stmt]]:
    lines = easyconfig.text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    return [
        (b"".join(lines[statement.lineno - 1 : statement.end_lineno]).rstrip(b"\r\n"), statement)
        for statement in easyconfig.tree.body
    ]


def _same(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, Unknown):
        return one.error.cause == other.error.cause  # type: ignore[no-any-return]
    if isinstance(one, dict):
        return _same(list(one.items()), list(other.items()))
    if isinstance(one, (list, tuple)):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)


def _failure(old: Easyconfig, cause: str, parameter: str = "") -> EcgenError:
    return old.refusal(f"cannot be edited safely: {cause}. Make this change by hand", parameter)
