"""A list, tuple or dict in libcst, seen as items and the gaps between them, so that items own their comments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Union, cast

import libcst as cst

Bracketed = Union[cst.List, cst.Tuple, cst.Dict]
Gap = Union[cst.SimpleWhitespace, cst.ParenthesizedWhitespace]
_NO_GAP = cst.SimpleWhitespace("")


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def comment_line(text: str, indent: str) -> cst.EmptyLine:
    return cst.EmptyLine(whitespace=cst.SimpleWhitespace(indent), comment=cst.Comment(f"# {text}"))


def line_break(
    indent: str, comments: Sequence[cst.EmptyLine] = (), after: Gap = _NO_GAP
) -> cst.ParenthesizedWhitespace:
    """A gap that ends the line as `after` does, with comment lines before the next item."""
    first_line = after.first_line if isinstance(after, cst.ParenthesizedWhitespace) else cst.TrailingWhitespace()
    return cst.ParenthesizedWhitespace(first_line, tuple(comments), True, cst.SimpleWhitespace(indent))


def _beside(gap: Gap) -> cst.Comment | None:
    return gap.first_line.comment if isinstance(gap, cst.ParenthesizedWhitespace) else None


def _above(gap: Gap) -> list[cst.EmptyLine]:
    return list(gap.empty_lines) if isinstance(gap, cst.ParenthesizedWhitespace) else []


def _breaks(gap: Gap) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


class Brackets:
    """`gaps[i]` lies before `items[i]`, and the last gap before the closing bracket."""

    def __init__(self, node: Bracketed, margin: str, step: str, column: int) -> None:
        self._node = node
        self._margin = margin  # the indentation of the line that the bracket opens on
        self._step = step
        self._column = column  # of the first item, if it is on that line
        self.items: list[Any] = list(node.elements)
        opening, closing = self._ends()
        inner = [item.comma.whitespace_after for item in self.items[:-1]]
        self.gaps: list[Gap] = (
            [opening.whitespace_after, *inner, closing.whitespace_before] if self.items else [opening.whitespace_after]
        )
        self._trailing_comma = not self.items or isinstance(self.items[-1].comma, cst.Comma)

    def _ends(self) -> tuple[Any, Any]:
        node = self._node
        if isinstance(node, cst.Tuple):
            return node.lpar[-1], node.rpar[0]
        return (node.lbracket, node.rbracket) if isinstance(node, cst.List) else (node.lbrace, node.rbrace)

    def build(self) -> Bracketed:
        items: list[Any] = []
        for item, gap in zip(self.items, self.gaps[1:]):
            comma = item.comma if isinstance(item.comma, cst.Comma) else cst.Comma()
            if len(items) + 1 < len(self.items):
                items.append(item.with_changes(comma=comma.with_changes(whitespace_after=gap)))
            elif self._trailing_comma:
                items.append(item.with_changes(comma=comma.with_changes(whitespace_after=_NO_GAP)))
            else:
                items.append(item.with_changes(comma=cst.MaybeSentinel.DEFAULT))
        opening, closing = self._ends()
        opening = opening.with_changes(whitespace_after=self.gaps[0])
        closing = closing.with_changes(whitespace_before=self.gaps[-1] if items else _NO_GAP)
        node = self._node.with_changes(elements=items)
        if isinstance(node, cst.Tuple):
            return node.with_changes(lpar=[*node.lpar[:-1], opening], rpar=[closing, *node.rpar[1:]])
        if isinstance(node, cst.List):
            return node.with_changes(lbracket=opening, rbracket=closing)
        return node.with_changes(lbrace=opening, rbrace=closing)

    @property
    def is_flat(self) -> bool:
        return not any(map(_breaks, self.gaps))

    @property
    def indent(self) -> str:
        """The indentation of an item on a line of its own."""
        for gap in self.gaps[:-1]:
            if isinstance(gap, cst.ParenthesizedWhitespace):
                return gap.last_line.value
        return " " * self._column if self.items and not self.is_flat else self._margin + self._step

    def unfold(self) -> None:
        """Give each item a line of its own, if none has."""
        if self.is_flat:
            indent = self.indent
            for at, item in enumerate(self.items):
                hangs = code_of(item).split("\n")[0].rstrip().endswith(("(", "[", "{"))
                self.items[at] = item.visit(
                    _Shift(len(indent) - (len(self._margin) if hangs else self._column), indent[-1])
                )
            self.gaps = [*(line_break(indent) for _ in self.items), line_break(self._margin)]
            self._trailing_comma = True

    def insert_inline(self, at: int, item: cst.CSTNode) -> None:
        self.items.insert(at, item)
        self.gaps.insert(max(at, 1), cst.SimpleWhitespace(" "))

    def insert(self, at: int, item: cst.CSTNode, above: Sequence[str] = (), beside: str = "") -> None:
        """Put an item on a line of its own. The comments of its neighbours stay with them."""
        self.unfold()
        indent, gap = self.indent, self.gaps[at]
        is_last = at == len(self.items)
        before: Gap = line_break(indent, [comment_line(text, indent) for text in above], after=gap)
        if at == 0 and not _breaks(gap) and not above:
            before = gap
        after: Gap = gap
        if isinstance(gap, cst.ParenthesizedWhitespace):
            after = gap.with_changes(first_line=cst.TrailingWhitespace())
        elif beside or not is_last:
            after = line_break(indent)
        if beside:
            ending = cst.TrailingWhitespace(cst.SimpleWhitespace("  "), cst.Comment(f"# {beside}"))
            after = after.with_changes(first_line=ending)
        self.items.insert(at, item)
        self.gaps[at : at + 1] = [before, after]

    @property
    def has_comments_only_above(self) -> bool:
        return any(line.comment for gap in self.gaps for line in _above(gap)) and not any(map(_beside, self.gaps))

    def remove(self, at: int, label: str = "") -> None:
        """Take an item out. If it has comments of its own, it stays among them as a comment."""
        item = self.items.pop(at)
        before, after = self.gaps[at : at + 2]
        is_last = at == len(self.items)
        if not _breaks(before) or (not _breaks(after) and not is_last):
            self.gaps[at : at + 2] = [after if _breaks(after) or is_last else before]  # it shared its line
            return

        def is_label(comment: cst.Comment | None) -> bool:
            return comment is not None and comment.value.lstrip("# ").rstrip() == label

        indent = before.last_line.value  # type: ignore[union-attr]
        above = [line for line in _above(before) if not is_label(line.comment)]
        beside = None if is_label(_beside(after)) else _beside(after)
        heads_a_group = not is_last and not any(line.comment for line in _above(after))
        if beside or "#" in code_of(item) or (any(line.comment for line in above) and not heads_a_group):
            above += _commented_out(item, indent)
            above += [cst.EmptyLine(whitespace=cst.SimpleWhitespace(indent), comment=beside)] if beside else []
        next_indent = after.last_line.value if isinstance(after, cst.ParenthesizedWhitespace) else self._margin
        self.gaps[at : at + 2] = [line_break(next_indent, above + _above(after), after=before)]

    def split(self, at: int) -> None:
        """Put commas between strings that stand side by side. What is between them stays."""
        while isinstance(joined := self.items[at].value, cst.ConcatenatedString):
            self.items[at : at + 1] = [cst.Element(joined.left), self.items[at].with_changes(value=joined.right)]
            gap = cast(Gap, joined.whitespace_between)
            at += 1
            self.gaps.insert(at, cst.SimpleWhitespace(" ") if gap.empty else gap)

    def relabel(self, at: int, old: str, new: str, room: int) -> None:
        """Rename the file in the comment above or beside an item."""
        before, after = self.gaps[at : at + 2]
        lines = [
            line.with_changes(comment=cst.Comment(line.comment.value.replace(old, new))) if line.comment else line
            for line in _above(before)
        ]
        comment = _beside(after)
        if comment and old in comment.value:
            comment = cst.Comment(comment.value.replace(old, new))
            if len(comment.value) > room and _breaks(before):
                lines.append(cst.EmptyLine(whitespace=cst.SimpleWhitespace(self.indent), comment=comment))
                self.gaps[at + 1] = after.with_changes(first_line=cst.TrailingWhitespace())
            else:
                self.gaps[at + 1] = after.with_deep_changes(after.first_line, comment=comment)  # type: ignore[union-attr]
        if lines:
            self.gaps[at] = before.with_changes(empty_lines=lines)


def _commented_out(item: cst.CSTNode, indent: str) -> list[cst.EmptyLine]:
    lines = code_of(item.with_changes(comma=cst.Comma())).splitlines()
    return [comment_line(line.removeprefix(indent), indent) for line in lines if line.strip()]


class _Shift(cst.CSTTransformer):
    """Moves the continuation lines of an item along with its first."""

    def __init__(self, columns: int, blank: str) -> None:
        self._columns = columns
        self._blank = blank

    def _moved(self, space: cst.SimpleWhitespace) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(self._blank * self._columns + space.value[max(0, -self._columns) :])

    def leave_ParenthesizedWhitespace(
        self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
    ) -> cst.ParenthesizedWhitespace:
        lines = [
            line.with_changes(whitespace=self._moved(line.whitespace)) if line.comment else line
            for line in updated_node.empty_lines
        ]
        return updated_node.with_changes(empty_lines=lines, last_line=self._moved(updated_node.last_line))
