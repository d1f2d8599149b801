"""How a new item is laid out among those in its brackets, and how taking it out undoes that.

A list on one line must look different, once it has grown, from one that had several lines all along.
Otherwise a removal could not tell whether to fold it again.
"""

from __future__ import annotations

import libcst as cst

from ecgen.easyconfig.cst.containers import Bracketed, Brackets, Lines, Spot, breaks_line, code_of
from ecgen.easyconfig.cst.literals import Style
from ecgen.easyconfig.edits import Insert, Remove, is_same_value
from ecgen.redaction import redact
from ecgen.text import MAX_COLUMNS, wrap


def insert_item(brackets: Brackets, index: int, key: str | None, edit: Insert, style: Style) -> Bracketed:
    """Return the brackets with a new item, laid out like its neighbours. `key` is for a dict."""
    label = "" if key is None else f"{style.one_line(key)}: "
    line = label + (edit.code or style.one_line(edit.value))
    has_comments = bool(edit.comment or edit.label or edit.below)
    if (
        not has_comments
        and not (key is not None and is_same_value(edit.value, []))
        and _goes_inline(brackets, index, line)
    ):
        brackets.insert_inline(index, _parse_element(line, key))
        return brackets.build()
    if not edit.comment and _should_unfold(brackets):
        brackets.unfold()
        brackets.has_trailing_comma = "checksums" in edit.address

    indent = brackets.indent
    spot = Spot.on_own_line(indent, label)
    if brackets.is_aligned:
        spot = spot._replace(rest=spot.rest + brackets.spot.rest)
    source = label + (edit.code or style.source(edit.value, spot))
    # A reason must not read as an instruction to ecgen.
    paragraphs = [redact(paragraph).replace("ecgen:", "ecgen,") for paragraph in edit.comment]
    above = [text for paragraph in paragraphs for text in wrap(paragraph, MAX_COLUMNS - len(indent) - 2)]
    beside = edit.label
    if beside and not _has_room_beside(brackets, index, f"{indent}{source},  # {beside}"):
        above, beside = [*above, beside], ""
    brackets.insert(index, _parse_element(source, key), above, beside, edit.below)
    return brackets.build()


def remove_item(brackets: Brackets, index: int, edit: Remove) -> Bracketed:
    if edit.leaves:
        brackets.replace_with_comment(index, edit.leaves)
        return brackets.build()
    is_unfolded = edit.is_clean and _was_unfolded(brackets, index, edit)
    brackets.remove(index, edit.label, edit.is_clean)
    if is_unfolded and not any(Lines.of(gap).has_comments for gap in brackets.gaps):
        brackets.fold()
    return brackets.build()


def parse_item(source: str) -> cst.BaseExpression:
    """Parse code that may need brackets around it to run over several lines."""
    return cst.ensure_type(cst.parse_expression(f"[{source}]"), cst.List).elements[0].value


def _parse_element(source: str, key: str | None) -> cst.CSTNode:
    if key is None:
        return cst.Element(parse_item(source))
    return cst.ensure_type(cst.parse_expression(f"{{{source}}}"), cst.Dict).elements[0]


def _goes_inline(brackets: Brackets, index: int, line: str) -> bool:
    """Whether the item joins others on their line."""
    if not brackets.items:
        return False
    neighbour = max(index - 1, 0)
    if not brackets.spot_of(neighbour).fits(f"{code_of(brackets.items[neighbour].value)}, {line}"):
        return False
    if brackets.is_flat:
        return not (line.startswith("(") and _should_unfold(brackets))  # upstream gives each dependency a line
    is_between_two = 0 < index < len(brackets.items) and not breaks_line(brackets.gaps[index])
    return is_between_two or (_is_lone(brackets) and _looks_unfolded(brackets, has_trailing_comma=False))


def _is_lone(brackets: Brackets) -> bool:
    return len(brackets.items) == 1 and _can_fold(brackets, 0)


def _can_fold(brackets: Brackets, index: int) -> bool:
    """Whether a list of only this item is usually written on one line, and has room there."""
    is_usual = isinstance(brackets.node, cst.List) and not isinstance(brackets.items[index].value, cst.Dict)
    return is_usual and brackets.spot.fits(f"[{brackets.code(index)}]")


def _should_unfold(brackets: Brackets) -> bool:
    """Whether the list gets a line for each item. Any other flat one goes on below its first item."""
    return all(gap.empty for gap in brackets.gaps) and _is_lone(brackets) and not brackets.has_trailing_comma


def _looks_unfolded(brackets: Brackets, has_trailing_comma: bool) -> bool:
    margin = brackets.spot.margin
    indents = [*(margin + brackets.step for _ in brackets.items), margin]
    gaps = [Lines.of(gap).indent if breaks_line(gap) else None for gap in brackets.gaps]
    return gaps == indents and brackets.has_trailing_comma == has_trailing_comma


def _was_unfolded(brackets: Brackets, index: int, edit: Remove) -> bool:
    """Whether inserting this item into a list on one line would have given these brackets."""
    is_checksum = "checksums" in edit.address
    if len(brackets.items) != 2 or not _can_fold(brackets, 1 - index) or not _looks_unfolded(brackets, is_checksum):
        return False
    item = brackets.code(index)
    has_reason = bool(Lines.of(brackets.gaps[index]).above) and not is_checksum
    had_no_room = not brackets.spot.fits(f"[{brackets.code(1 - index)}, {item}]")
    return not has_reason and (is_checksum or item.startswith("(") or had_no_room)


def _has_room_beside(brackets: Brackets, index: int, line: str) -> bool:
    is_before_bracket = index == len(brackets.items) and brackets.is_aligned and not breaks_line(brackets.gaps[index])
    return len(line) <= MAX_COLUMNS and not is_before_bracket and not brackets.has_comments_only_above
