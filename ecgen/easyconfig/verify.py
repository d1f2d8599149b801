"""Proves, without libcst, that the values of a new text are the old ones plus exactly the edits."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence

from ecgen.easyconfig.edits import (
    Edit,
    Recomment,
    Remove,
    Replace,
    Restate,
    edited_values,
    is_same_value,
    takes_comments,
)
from ecgen.easyconfig.evaluate import read_by, written_by
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import first_name, is_helper
from ecgen.errors import EcgenError
from ecgen.text import STRING_OR_COMMENT


def verify(old: Easyconfig, edits: Sequence[Edit], text: bytes) -> Easyconfig:
    """Return the new text as read, or refuse if it is not the old one plus the edits."""
    try:
        new = Easyconfig.parse(old.path, text)
    except EcgenError as error:
        raise _unsafe_edit_error(old, f"the result {error.message}") from error
    planned = {str(edit.address[0]) for edit in edits}
    expected = old.with_values(edited_values(old.values, edits)).values
    for name in sorted(map(first_name, planned)):
        if (name in expected) != (name in new.values) or not is_same_value(expected.get(name), new.values.get(name)):
            raise _unsafe_edit_error(old, f"{name} would not get the planned value", name)
    followed = {str(edit.address[0]) for edit in edits if isinstance(edit, Replace) and edit.is_followed}
    followed |= {str(edit.address[0]) for edit in edits if isinstance(edit, Restate)}
    _verify_other_statements(old, new, {*map(old.as_spelt, planned), *map(new.as_spelt, planned)}, followed)
    _verify_comments(old, new, edits)
    for name in sorted(written_by(old.tree) - written_by(new.tree)):
        if name in read_by(new.tree):
            raise _unsafe_edit_error(old, f"{name} would be gone, though the file still reads it", name)
    return new


def comments_of(text: bytes) -> Counter[bytes]:
    return Counter(comment for _, comment in _split_comments(text) if comment)


def statements_of(easyconfig: Easyconfig) -> list[tuple[bytes, ast.stmt]]:
    """Return each top-level statement with its code."""
    lines = easyconfig.text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    return [
        (b"".join(lines[statement.lineno - 1 : statement.end_lineno]).rstrip(b"\r\n"), statement)
        for statement in easyconfig.tree.body
    ]


def _verify_other_statements(old: Easyconfig, new: Easyconfig, planned: set[str], followed: set[str]) -> None:
    """Refuse if another statement differs in a byte, or reads a helper variable that does."""
    before, after = statements_of(old), statements_of(new)
    shared = dict(before).keys() & dict(after).keys()
    changed = [statement for code, statement in before + after if code not in shared]
    helpers = {name for statement in changed for name in written_by(statement)} - planned
    if stray := sorted(name for name in helpers if not is_helper(name)):
        raise _unsafe_edit_error(old, f"{stray[0]} would change too", stray[0])
    kept = [[code for code, _ in side if code in shared] for side in (before, after)]
    if kept[0] != kept[1]:
        raise _unsafe_edit_error(old, "statements would be repeated or moved")
    # A parameter may follow the version or its suffix, which is why its author wrote it so.
    tainted = helpers | (planned - {"version", "versionsuffix", "toolchain", *followed})
    for statement in new.tree.body:
        if read_by(statement) & tainted:
            for name in written_by(statement) - planned:
                if not is_helper(name):
                    raise _unsafe_edit_error(old, f"{name} would change too", name)
                tainted.add(name)


def _verify_comments(old: Easyconfig, new: Easyconfig, edits: Sequence[Edit]) -> None:
    """Refuse if a comment is lost, unless an edit takes it away with the code that it stands by."""
    labels = [edit.label for edit in edits if isinstance(edit, Remove) and edit.label]
    labels += [edit.relabel[0] for edit in edits if isinstance(edit, Replace) and edit.relabel]
    labels += [comment for edit in edits if isinstance(edit, (Restate, Recomment)) for comment in edit.dropped]
    lost = comments_of(old.text) - comments_of(new.text)
    if lost and any(map(takes_comments, edits)):
        lost -= _comments_by_lost_code(_split_comments(old.text), _split_comments(new.text))
    for comment in lost:
        if comment not in new.text and not any(label.encode() in comment for label in labels):
            raise _unsafe_edit_error(old, f"the comment {comment.decode(errors='replace')!r} would be lost")


def _comments_by_lost_code(before: list[tuple[bytes, bytes]], after: list[tuple[bytes, bytes]]) -> Counter[bytes]:
    """Return the comments beside a line of code that is gone, or in an unbroken run that touches one."""
    gone = Counter(code for code, _ in before if code) - Counter(code for code, _ in after)
    touching: set[int] = set()
    for numbers in (range(len(before)), reversed(range(len(before)))):
        is_touching = False
        for number in numbers:
            code, comment = before[number]
            if code or not comment:
                is_touching = code in gone
            if is_touching:
                touching.add(number)
    return Counter(before[number][1] for number in touching if b"ecgen:" not in before[number][1])


def _split_comments(text: bytes) -> list[tuple[bytes, bytes]]:
    """Return the code and the comment of each line."""
    marked = STRING_OR_COMMENT.sub(lambda token: "\0" * token[0].startswith("#") + token[0], text.decode("latin-1"))
    halves = (line.partition(b"\0") for line in marked.encode("latin-1").splitlines())
    return [(code.strip(b", \t"), comment) for code, _, comment in halves]


def _unsafe_edit_error(old: Easyconfig, cause: str, parameter: str = "") -> EcgenError:
    return old.refusal(f"cannot be edited safely: {cause}. Make this change by hand", parameter)
