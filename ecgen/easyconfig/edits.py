"""The few edits of plain values that every change of an easyconfig comes down to, and what they mean."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple, Union

from ecgen.easyconfig.expressions import Unknown, parts_of

# The way to a value: a parameter, then keys and positions, as in ("excluded_tests", "POWER", 0).
Address = tuple[Union[str, int], ...]


class Insert(NamedTuple):
    """Adds a parameter, dict key or list item."""

    address: Address
    value: object
    comment: tuple[str, ...] = ()  # paragraphs that go above it
    label: str = ""  # the file that a bare checksum belongs to
    before: str | None = None  # the dict key that it goes in front of, if it is not to be the last
    below: str = ""  # a comment between its neighbours that it goes right below
    code: str = ""  # how the value is written, if not as a plain literal


class Remove(NamedTuple):
    """Takes out a parameter, dict key or list item. One with comments of its own stays among them, commented out."""

    address: Address
    label: str = ""  # a comment that says only this goes too
    is_clean: bool = False  # leave no trace: the comments that are only about it go too
    leaves: str = ""  # a comment that takes the place of a list item, below the item's own


class Replace(NamedTuple):
    """Gives another value. One that comes from a helper variable is changed there."""

    address: Address
    value: object
    relabel: tuple[str, str] | None = None  # the old and the new file name, for the comment on a bare checksum
    is_alone: bool = False  # a helper variable that something else reads too keeps its value
    is_followed: bool = False  # it is a version, and what is computed from it is meant to change too
    code: str = ""  # how the value is written, if not as a plain literal


class RenameKey(NamedTuple):
    """Gives a dict key another name, in its place."""

    address: Address
    key: str


class Split(NamedTuple):
    """Makes an item of each of the strings that Python joins into one."""

    address: Address
    pieces: tuple[str, ...]


class Splice(NamedTuple):
    """Puts `text` in place of the characters `start:end` of a string parameter."""

    address: Address
    start: int
    end: int
    text: str


class Restate(NamedTuple):
    """Puts other statements in place of those that set a parameter or helper variable, if there are any."""

    address: Address
    value: object
    code: str
    dropped: tuple[str, ...] = ()  # the comments that may go with the old code
    after: tuple[str, ...] = ()  # a new one follows the first of these names that the file sets
    before: str | None = None  # or it joins the paragraph of this one


class Recomment(NamedTuple):
    """Changes the comments of a parameter, dict key or list item, and no value."""

    address: Address
    dropped: tuple[str, ...]
    added: tuple[str, ...] = ()  # lines that go above it
    below: str = ""  # the comment that they follow
    beside: str | None = None  # the new comment at the end of an item's line


Edit = Union[Insert, Remove, Replace, RenameKey, Split, Splice, Restate, Recomment]


def edited_values(values: dict[str, Any], edits: Sequence[Edit]) -> dict[str, Any]:
    """Return a copy of the values with the edits made."""
    for edit in edits:
        values = _copy_with_edit(values, edit.address, edit)
    return values


def _copy_with_edit(container: Any, keys: tuple[Any, ...], edit: Edit) -> Any:
    if isinstance(edit, Recomment):
        return container
    key = keys[0]
    items: Any = dict(container) if isinstance(container, dict) else list(container)
    if len(keys) > 1:
        items[key] = _copy_with_edit(items[key], keys[1:], edit)
    elif isinstance(edit, Insert) and isinstance(items, list):
        items.insert(key, edit.value)
    elif isinstance(edit, Insert) and edit.before is not None:
        pairs = list(items.items())
        pairs.insert(list(items).index(edit.before), (key, edit.value))
        items = dict(pairs)
    elif isinstance(edit, (Insert, Replace, Restate)):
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


def takes_comments(edit: Edit) -> bool:
    """Whether the edit takes code away with the comments that are about it."""
    if isinstance(edit, Remove):
        return edit.is_clean
    if isinstance(edit, Replace):
        return edit.is_alone
    return isinstance(edit, Splice) and not edit.text


def is_known(value: object) -> bool:
    return not any(isinstance(part, Unknown) for part in parts_of(value))


def is_same_value(one: Any, other: Any) -> bool:
    """Whether two values are equal in type and order too, so that 1 is not True."""
    if type(one) is not type(other):
        return False
    if isinstance(one, Unknown):
        return one.error.cause == other.error.cause  # type: ignore[no-any-return]
    if isinstance(one, dict):
        return is_same_value(list(one.items()), list(other.items()))
    if isinstance(one, (list, tuple)):
        return len(one) == len(other) and all(map(is_same_value, one, other))
    return bool(one == other)


def edits_between(address: Address, old: Any, new: Any, node: ast.expr | None) -> list[Edit]:
    """Return the fewest edits that turn `old`, written as `node`, into `new`."""
    if is_same_value(old, new):
        return []
    if type(old) is not type(new):
        node = None
    if isinstance(node, ast.List) and isinstance(new, list) and len(node.elts) == len(old):
        old_keys, new_keys = list(map(_item_key, old)), list(map(_item_key, new))
        if {*old_keys} & {*new_keys} and not any(isinstance(item, ast.Starred) for item in node.elts):
            return list(_list_differences(address, old, new, node))
    if isinstance(node, ast.Dict) and isinstance(new, dict) and len(node.keys) == len(old) and all(node.keys):
        shared = [key for key in old if key in new]
        has_names = all(isinstance(key, str) for key in (*old, *new))
        if shared and has_names and shared == [key for key in new if key in old]:
            return list(_dict_differences(address, old, new, node))
    return [Replace(address, new, is_alone=True)]


def _item_key(item: Any) -> str:
    """Return what makes two items of a list the same one. A tuple goes by its name."""
    if isinstance(item, tuple) and item:
        item = item[0]
    return repr(item) if is_known(item) else ""


def _list_differences(address: Address, old: list[Any], new: list[Any], node: ast.List) -> Iterator[Edit]:
    matcher = SequenceMatcher(None, list(map(_item_key, old)), list(map(_item_key, new)), autojunk=False)
    for kind, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            for position, item in zip(range(start, end), new[new_start:new_end]):
                yield from edits_between((*address, position), old[position], item, node.elts[position])
            continue
        yield from (Remove((*address, position), is_clean=True) for position in reversed(range(start, end)))
        yield from (Insert((*address, position), item) for position, item in enumerate(new[new_start:new_end], start))


def _dict_differences(address: Address, old: dict[str, Any], new: dict[str, Any], node: ast.Dict) -> Iterator[Edit]:
    for key, written in zip(old, node.values):
        if key in new:
            yield from edits_between((*address, key), old[key], new[key], written)
        else:
            yield Remove((*address, key), is_clean=True)
    following = None
    for key in reversed(new):
        if key not in old:
            yield Insert((*address, key), new[key], before=following)
        following = key
