"""The few edits of plain values that every change of an easyconfig comes down to."""

from __future__ import annotations

from typing import NamedTuple, Union

# The way to a value: a parameter, then keys and positions, as in ("excluded_tests", "POWER", 0).
Address = tuple[Union[str, int], ...]


class Insert(NamedTuple):
    """A new parameter, dict key or list item."""

    at: Address
    value: object
    comment: tuple[str, ...] = ()  # paragraphs that go above it
    label: str = ""  # the file that a bare checksum belongs to
    before: str | None = None  # the dict key that it goes in front of, if it is not to be the last
    below: str = ""  # a comment between its neighbours that it goes right below


class Remove(NamedTuple):
    """Takes out a parameter, dict key or list item. One with comments of its own stays among them, commented out."""

    at: Address
    label: str = ""  # a comment that says only this goes too
    is_clean: bool = False  # leave no trace: the comments that are only about it go too
    leaves: str = ""  # a comment that takes the place of a list item, below the item's own


class Replace(NamedTuple):
    """Gives another value. One that comes from a helper variable is changed there."""

    at: Address
    value: object
    relabel: tuple[str, str] | None = None  # the old and the new file name, for the comment on a bare checksum
    is_alone: bool = False  # a helper variable that something else reads too keeps its value
    is_followed: bool = False  # it is a version, and what is computed from it is meant to change too


class RenameKey(NamedTuple):
    """Gives a dict key another name, in its place."""

    at: Address
    key: str


class Split(NamedTuple):
    """Makes an item of each of the strings that Python joins into one."""

    at: Address
    pieces: tuple[str, ...]


class Splice(NamedTuple):
    """Puts `text` in place of the characters `start:end` of a string parameter."""

    at: Address
    start: int
    end: int
    text: str


Edit = Union[Insert, Remove, Replace, RenameKey, Split, Splice]
