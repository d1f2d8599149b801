"""A list, tuple or dict in libcst, seen as items and the gaps between them, so that items own their comments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Union, cast

import libcst as cst

from ecgen.easyconfig.cst.comments import comments_in, is_directive, own_count, text_of, with_comments
from ecgen.easyconfig.edits import Recomment
from ecgen.text import MAX_COLUMNS

_Gap = Union[cst.SimpleWhitespace, cst.ParenthesizedWhitespace]
Bracketed = Union[cst.List, cst.Tuple, cst.Dict]

_NO_GAP = cst.SimpleWhitespace("")
_SPACE = cst.SimpleWhitespace(" ")
_LEAST_OVERHANG = 8  # a comment line this much deeper than the items goes on with the comment beside one


class Lines(NamedTuple):
    """A gap that ends a line, taken apart by whom its comments belong to."""

    indent: str  # of the item or bracket that follows
    ending: cst.TrailingWhitespace = cst.TrailingWhitespace()  # the rest of the line of the item before
    continued: Sequence[cst.EmptyLine] = ()  # more lines of the comment in `ending`
    above: Sequence[cst.EmptyLine] = ()  # the comments and blank lines above what follows

    @classmethod
    def of(cls, gap: _Gap, indent: str = "") -> Lines:
        """Take a gap apart. `indent` is for one that does not end its line yet."""
        if not isinstance(gap, cst.ParenthesizedWhitespace):
            return cls(indent)
        depth = len(gap.last_line.value) + _LEAST_OVERHANG
        deeper = takewhile(lambda line: line.comment and len(line.whitespace.value) >= depth, gap.empty_lines)
        continued = list(deeper) if gap.first_line.comment else []
        return cls(gap.last_line.value, gap.first_line, continued, gap.empty_lines[len(continued) :])

    @property
    def gap(self) -> cst.ParenthesizedWhitespace:
        lines = (*self.continued, *self.above)
        return cst.ParenthesizedWhitespace(self.ending, lines, True, cst.SimpleWhitespace(self.indent))

    @property
    def beside(self) -> str:
        return self.ending.comment.value if self.ending.comment else ""

    @property
    def trailing_comments(self) -> list[str]:
        """The comments that belong to the item before."""
        return [self.beside, *text_of(self.continued)] if self.beside else []

    @property
    def has_comments(self) -> bool:
        return bool(self.beside) or any(text_of(self.above))

    def with_comment_beside(self, text: str) -> Lines:
        """Return the gap with this comment, or none, beside the item before."""
        if not text:
            return self._replace(ending=cst.TrailingWhitespace())
        return self._replace(ending=cst.TrailingWhitespace(cst.SimpleWhitespace("  "), cst.Comment(f"# {text}")))


class Spot(NamedTuple):
    """Where an expression stands."""

    margin: str  # the indentation of the line that it starts on
    column: int
    rest: int  # how many columns follow it on the line that it ends on

    @classmethod
    def on_own_line(cls, indent: str, key: str = "") -> Spot:
        return cls(indent, len(indent + key), len(","))

    @property
    def begins_line(self) -> bool:
        return self.column == len(self.margin)

    @property
    def aligned(self) -> str:
        """The indentation of a line that starts right below it."""
        return self.margin.ljust(self.column)

    def fits(self, code: str) -> bool:
        return "\n" not in code and self.column + len(code) + self.rest <= MAX_COLUMNS

    def within(self, head: str, tail: str) -> Spot:
        """The spot of a piece of the expression, given the code before and after that piece."""
        margin, column = self.margin, self.column + len(head)
        if "\n" in head:
            line = head.rpartition("\n")[2]
            margin, column = line.removesuffix(line.lstrip()), len(line)
        return Spot(margin, column, tail.index("\n") if "\n" in tail else len(tail) + self.rest)


class Brackets:
    """The items in a pair of brackets. `gaps[i]` lies before `items[i]`, and the last gap before the closing one."""

    def __init__(self, node: Bracketed, spot: Spot, step: str) -> None:
        self.node = node
        self.spot = spot
        self.step = step
        self.items: list[Any] = list(node.elements)
        opening, closing = self._bracket_pair()
        self.gaps: list[_Gap] = [opening.whitespace_after, *(item.comma.whitespace_after for item in self.items[:-1])]
        if self.items:
            self.gaps.append(closing.whitespace_before)
        self.has_trailing_comma = not self.items or isinstance(self.items[-1].comma, cst.Comma)

    def _bracket_pair(self) -> tuple[Any, Any]:
        node = self.node
        if isinstance(node, cst.Tuple):
            return node.lpar[-1], node.rpar[0]
        return (node.lbracket, node.rbracket) if isinstance(node, cst.List) else (node.lbrace, node.rbrace)

    def build(self) -> Bracketed:
        items = [_with_gap_after(item, gap) for item, gap in zip(self.items, [*self.gaps[1:-1], _NO_GAP])]
        if items and not self.has_trailing_comma:
            items[-1] = items[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
        opening, closing = self._bracket_pair()
        opening = opening.with_changes(whitespace_after=self.gaps[0])
        closing = closing.with_changes(whitespace_before=self.gaps[-1] if items else _NO_GAP)
        node = self.node
        if isinstance(node, cst.Tuple):
            return node.with_changes(elements=items, lpar=[*node.lpar[:-1], opening], rpar=[closing, *node.rpar[1:]])
        if isinstance(node, cst.List):
            return node.with_changes(elements=items, lbracket=opening, rbracket=closing)
        return node.with_changes(elements=items, lbrace=opening, rbrace=closing)

    def code(self, index: int) -> str:
        """Return the code of an item without its comma."""
        return _item_code(self.items[index])

    def spot_of(self, index: int) -> Spot:
        """Return where the value of an item stands, judging by the items on its line."""
        first = next((before for before in range(index, 0, -1) if breaks_line(self.gaps[before])), 0)
        last = next((after for after in range(index, len(self.items)) if breaks_line(self.gaps[after + 1])), None)
        head = "".join(f"{code_of(self.gaps[other])}{self.code(other)}," for other in range(first, index))
        key = _item_code(self.items[index].with_changes(value=cst.Name("_"))).removesuffix("_")
        following = range(index + 1, len(self.items) if last is None else last + 1)
        tail = "".join(f",{code_of(self.gaps[other])}{self.code(other)}" for other in following)
        ending = "]" if last is None else f",{code_of(self.gaps[last + 1])}"
        return self.spot.within(f"[{head}{code_of(self.gaps[index])}{key}", tail + ending)

    @property
    def is_flat(self) -> bool:
        return not any(map(breaks_line, self.gaps))

    @property
    def is_aligned(self) -> bool:
        """Whether the first item follows the opening bracket, so that others go right below it."""
        return bool(self.items) and not breaks_line(self.gaps[0])

    @property
    def indent(self) -> str:
        """The indentation of an item on a line of its own."""
        for gap in self.gaps[:-1]:
            if breaks_line(gap):
                return Lines.of(gap).indent
        return self.spot.aligned + " " if self.items else self.spot.margin + self.step

    @property
    def has_comments_only_above(self) -> bool:
        gaps = list(map(Lines.of, self.gaps))
        return any(line.comment for gap in gaps for line in gap.above) and not any(gap.beside for gap in gaps)

    def unfold(self) -> None:
        """Give each item of a flat list a line of its own."""
        margin = self.spot.margin
        self.gaps = [*(Lines(margin + self.step).gap for _ in self.items), Lines(margin).gap]

    def fold(self) -> None:
        self.gaps = [_NO_GAP, *(_SPACE for _ in self.items[1:]), _NO_GAP]
        self.has_trailing_comma = False

    def insert_inline(self, index: int, item: cst.CSTNode) -> None:
        self.items.insert(index, item)
        self.gaps.insert(max(index, 1), _SPACE)

    def insert(
        self, index: int, item: cst.CSTNode, above: Sequence[str] = (), beside: str = "", below: str = ""
    ) -> None:
        """Put an item on a line of its own. The comments of its neighbours stay with them, but for those to `below`."""
        if not self.items and self.is_flat:
            self.unfold()
        indent, gap = self.indent, self.gaps[index]
        old = Lines.of(gap, indent)
        passed = text_of(old.above).index(below) + 1 if below and below in text_of(old.above) else 0
        own = [*old.above[:passed], *_comment_lines([f"# {text}" for text in above], indent)]
        before: _Gap = old._replace(indent=indent, above=own).gap
        if index == 0 and not breaks_line(gap) and not above:
            before = gap
        after: _Gap = Lines(old.indent, above=old.above[passed:]).with_comment_beside(beside).gap
        if index == len(self.items) and not breaks_line(gap) and not beside:
            after = gap
        self.items.insert(index, item)
        self.gaps[index : index + 1] = [before, after]

    def remove(self, index: int, label: str, is_clean: bool) -> None:
        """Take an item out, with the comment that only names it. `is_clean` takes the others that are its own too."""
        is_last = index + 1 == len(self.items)
        first, second = self.gaps[index : index + 2]
        starts_line, ends_line = breaks_line(first) or index == 0, breaks_line(second) or is_last
        if starts_line and ends_line:
            gap = self._gap_for_line(index, label, is_clean)
        elif starts_line:
            gap = first
        else:
            gap = second
        del self.items[index]
        self.gaps[index : index + 2] = [gap]

    def replace_with_comment(self, index: int, comment: str) -> None:
        """Take an item out, and put a line with this comment below all those that the item had."""
        if self.is_flat:
            self.unfold()
            self.has_trailing_comma = True
        indent = self.indent
        before, after = (Lines.of(gap, indent) for gap in self.gaps[index : index + 2])
        left = _comment_lines([*comments_in(self.code(index)), *after.trailing_comments, comment], indent)
        del self.items[index]
        self.gaps[index : index + 2] = [
            before._replace(indent=after.indent, above=[*before.above, *left, *after.above]).gap
        ]

    def _gap_for_line(self, index: int, label: str, is_clean: bool) -> _Gap:
        """What stands in place of an item that had its lines to itself."""
        first, second = self.gaps[index : index + 2]
        before, after = Lines.of(first, self.indent), Lines.of(second, self.spot.margin)
        above = [line for line in before.above if not _is_label(line.comment, label)]
        attached = [*comments_in(self.code(index)), *after.trailing_comments]
        heads_a_group = index + 1 < len(self.items) and not after.above
        if is_clean:
            own = own_count(text_of(above), filter(None, map(self._name, range(index + 1, len(self.items)))))
            if heads_a_group and not self._is_singled_out(index, " ".join(text_of(above[len(above) - own :]))):
                own = 0
            is_emptied = not getattr(self.items[index].value, "elements", True)
            inner = comments_in(self.code(index)) if is_emptied else []  # about the items that were there, or will be
            kept = [text for text in attached if is_directive(text) or text in inner]
            above = [*above[: len(above) - own], *_comment_lines(kept, before.indent)]
        elif any(text.strip("# ") != label for text in attached) or (any(text_of(above)) and not heads_a_group):
            item = f"{self.code(index)},".splitlines()
            above += _comment_lines(
                [f"# {line.removeprefix(before.indent)}" for line in item if line.strip()], before.indent
            )
            above += _comment_lines(after.trailing_comments, before.indent)

        left = before._replace(indent=after.indent, above=[*above, *after.above])
        if left.has_comments or (breaks_line(first) and breaks_line(second)):
            return left.gap
        return second if breaks_line(first) else first

    def _name(self, index: int) -> str:
        """The first string in an item."""
        match = re.search(r"""['"]([^'"]+)""", self.code(index))
        return match[1].strip() if match else ""

    def _is_singled_out(self, index: int, comment: str) -> bool:
        """Whether a comment names the item, in a way that cannot mean its group as `Python` may."""
        name = self._name(index)
        if re.search(r"[_/]", name):
            return bool(re.search(rf"(?<![\w/]){re.escape(name)}(?![\w/*])", comment))
        next_has_its_own = bool(Lines.of(self.gaps[index + 2]).beside)
        return next_has_its_own and name != "" and name.lower() in comment.lower()

    def split(self, index: int) -> None:
        """Put commas between strings that stand side by side. What is between them stays."""
        while isinstance(joined := self.items[index].value, cst.ConcatenatedString):
            self.items[index : index + 1] = [
                cst.Element(joined.left),
                self.items[index].with_changes(value=joined.right),
            ]
            gap = cast(_Gap, joined.whitespace_between)
            index += 1
            self.gaps.insert(index, _SPACE if gap.empty else gap)

    def recomment(self, index: int, edit: Recomment) -> None:
        if self.is_flat and (edit.added or edit.beside):
            self.unfold()
            self.has_trailing_comma = True
        before, after = (Lines.of(gap, self.indent) for gap in self.gaps[index : index + 2])
        if edit.added or before.above:
            self.gaps[index] = before._replace(above=with_comments(before.above, edit, before.indent)).gap
        if edit.beside is not None and edit.beside != after.beside:
            self.gaps[index + 1] = after.with_comment_beside(edit.beside[1:].removeprefix(" ")).gap

    def relabel(self, index: int, old: str, new: str) -> None:
        """Rename the file in the comment above or beside an item."""
        before, after = map(Lines.of, self.gaps[index : index + 2])
        above = [_rename_in_comment(line, old, new) for line in before.above]
        if old in after.beside:
            self.gaps[index + 1] = after._replace(ending=_rename_in_comment(after.ending, old, new)).gap
            if breaks_line(self.gaps[index]) and not self.spot_of(index).fits(
                self.code(index).rpartition("\n")[2].lstrip()
            ):
                above += _comment_lines([after.beside.replace(old, new)], self.indent)
                self.gaps[index + 1] = after.with_comment_beside("").gap
        if above:
            self.gaps[index] = before._replace(above=above).gap


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def breaks_line(gap: _Gap) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


def _item_code(item: Any) -> str:
    return code_of(item.with_changes(comma=cst.MaybeSentinel.DEFAULT))


def _with_gap_after(item: Any, gap: _Gap) -> Any:
    if not isinstance(item.comma, cst.Comma):
        return item.with_changes(comma=cst.Comma(whitespace_after=gap))
    return item.with_changes(comma=item.comma.with_changes(whitespace_after=gap))


def _is_label(comment: cst.Comment | None, label: str) -> bool:
    return comment is not None and label != "" and comment.value.strip("# ") == label


def _comment_lines(comments: Sequence[str], indent: str) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(whitespace=cst.SimpleWhitespace(indent), comment=cst.Comment(text)) for text in comments]


def _rename_in_comment(line: Any, old: str, new: str) -> Any:
    return line.with_changes(comment=cst.Comment(line.comment.value.replace(old, new))) if line.comment else line
