"""Proves, without libcst, that the values of a new text are the old ones plus exactly the edits."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence

from ecgen.easyconfig.edits import (
    Edit,
    Remove,
    Replace,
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
    """The new text as read, once it is proven."""
    try:
        new = Easyconfig.parse(old.path, text)
    except EcgenError as error:
        raise _failure(old, f"the result {error.message}") from error
    planned = {str(edit.at[0]) for edit in edits}
    expected = old.with_values(edited_values(old.values, edits)).values
    for name in sorted(map(first_name, planned)):
        if (name in expected) != (name in new.values) or not is_same_value(expected.get(name), new.values.get(name)):
            raise _failure(old, f"{name} would not get the planned value", name)
    followed = {str(edit.at[0]) for edit in edits if isinstance(edit, Replace) and edit.is_followed}
    _verify_the_rest(old, new, set(map(old.as_spelt, planned)), followed)
    _verify_comments(old, new, edits)
    for name in sorted(written_by(old.tree) - written_by(new.tree)):
        if name in read_by(new.tree):
            raise _failure(old, f"{name} would be gone, though the file still reads it", name)
    return new


def _verify_the_rest(old: Easyconfig, new: Easyconfig, planned: set[str], followed: set[str]) -> None:
    """No other statement differs in a byte, and none reads a helper variable that does."""
    before, after = statements_of(old), statements_of(new)
    shared = dict(before).keys() & dict(after).keys()
    changed = [statement for code, statement in before + after if code not in shared]
    helpers = {name for statement in changed for name in written_by(statement)} - planned
    if stray := sorted(name for name in helpers if not is_helper(name)):
        raise _failure(old, f"{stray[0]} would change too", stray[0])
    kept = [[code for code, _ in side if code in shared] for side in (before, after)]
    if kept[0] != kept[1]:
        raise _failure(old, "statements would be repeated or moved")
    # A parameter may follow the version or its suffix, which is why its author wrote it so.
    tainted = helpers | (planned - {"version", "versionsuffix", "toolchain", *followed})
    for statement in new.tree.body:
        if read_by(statement) & tainted:
            for name in written_by(statement) - planned:
                if not is_helper(name):
                    raise _failure(old, f"{name} would change too", name)
                tainted.add(name)


def _verify_comments(old: Easyconfig, new: Easyconfig, edits: Sequence[Edit]) -> None:
    """A comment may go only with the code that it stands by, and only where an edit asks for that."""
    labels = [edit.label for edit in edits if isinstance(edit, Remove) and edit.label]
    labels += [edit.relabel[0] for edit in edits if isinstance(edit, Replace) and edit.relabel]
    lost = comments_of(old.text) - comments_of(new.text)
    if lost and any(map(takes_comments, edits)):
        lost -= _comments_by_lost_code(_lines(old.text), _lines(new.text))
    for comment in lost:
        if comment not in new.text and not any(label.encode() in comment for label in labels):
            raise _failure(old, f"the comment {comment.decode(errors='replace')!r} would be lost")


def _comments_by_lost_code(before: list[tuple[bytes, bytes]], after: list[tuple[bytes, bytes]]) -> Counter[bytes]:
    """Those beside a line of code that is gone, or in an unbroken run of comments that touches one."""
    gone = Counter(code for code, _ in before if code) - Counter(code for code, _ in after)
    found: set[int] = set()
    for numbers in (range(len(before)), reversed(range(len(before)))):
        is_touching = False
        for number in numbers:
            code, comment = before[number]
            if code or not comment:
                is_touching = code in gone
            if is_touching:
                found.add(number)
    return Counter(before[number][1] for number in found if b"ecgen:" not in before[number][1])


def _lines(text: bytes) -> list[tuple[bytes, bytes]]:
    """The code and the comment of each line."""
    marked = STRING_OR_COMMENT.sub(lambda found: "\0" * found[0].startswith("#") + found[0], text.decode("latin-1"))
    halves = (line.partition(b"\0") for line in marked.encode("latin-1").splitlines())
    return [(code.strip(b", \t"), comment) for code, _, comment in halves]


def comments_of(text: bytes) -> Counter[bytes]:
    return Counter(comment for _, comment in _lines(text) if comment)


def statements_of(easyconfig: Easyconfig) -> list[tuple[bytes, ast.stmt]]:
    """Each with its code."""
    lines = easyconfig.text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    return [
        (b"".join(lines[statement.lineno - 1 : statement.end_lineno]).rstrip(b"\r\n"), statement)
        for statement in easyconfig.tree.body
    ]


def _failure(old: Easyconfig, cause: str, parameter: str = "") -> EcgenError:
    return old.refusal(f"cannot be edited safely: {cause}. Make this change by hand", parameter)
