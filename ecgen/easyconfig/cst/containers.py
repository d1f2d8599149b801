"""A list, tuple or dict in libcst, seen as items and the gaps between them, so that items own their comments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Union, cast

import libcst as cst

from ecgen.easyconfig.cst.comments import comments_in, is_directive, own_count, text_of
from ecgen.text import MAX_COLUMNS

Gap = Union[cst.SimpleWhitespace, cst.ParenthesizedWhitespace]
NO_GAP = cst.SimpleWhitespace("")
SPACE = cst.SimpleWhitespace(" ")
_LEAST_OVERHANG = 8  # a comment line this much deeper than the items goes on with the comment beside one


def breaks(gap: Gap) -> bool:
    return isinstance(gap, cst.ParenthesizedWhitespace)


def comment_line(text: str, indent: str) -> cst.EmptyLine:
    return cst.EmptyLine(whitespace=cst.SimpleWhitespace(indent), comment=cst.Comment(f"# {text}"))


class Lines(NamedTuple):
    """A gap that ends a line, taken apart by whom its comments belong to."""

    indent: str  # of the item or bracket that follows
    ending: cst.TrailingWhitespace = cst.TrailingWhitespace()  # the rest of the line of the item before
    continued: Sequence[cst.EmptyLine] = ()  # more lines of the comment in `ending`
    above: Sequence[cst.EmptyLine] = ()  # the comments and blank lines above what follows

    @classmethod
    def of(cls, gap: Gap, indent: str = "") -> Lines:
        """`indent` is for a gap that does not end its line yet."""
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
        """Those that belong to the item before."""
        return [self.beside, *text_of(self.continued)] if self.beside else []

    @property
    def has_comments(self) -> bool:
        return bool(self.beside) or any(text_of(self.above))

    def commented(self, text: str) -> Lines:
        """With this comment, or none, beside the item before."""
        if not text:
            return self._replace(ending=cst.TrailingWhitespace())
        return self._replace(ending=cst.TrailingWhitespace(cst.SimpleWhitespace("  "), cst.Comment(f"# {text}")))


Bracketed = Union[cst.List, cst.Tuple, cst.Dict]


def code_of(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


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
    """`gaps[i]` lies before `items[i]`, and the last gap before the closing bracket."""

    def __init__(self, node: Bracketed, spot: Spot, step: str) -> None:
        self.node = node
        self.spot = spot
        self.step = step
        self.items: list[Any] = list(node.elements)
        opening, closing = self._ends()
        self.gaps: list[Gap] = [opening.whitespace_after, *(item.comma.whitespace_after for item in self.items[:-1])]
        if self.items:
            self.gaps.append(closing.whitespace_before)
        self.has_trailing_comma = not self.items or isinstance(self.items[-1].comma, cst.Comma)

    def _ends(self) -> tuple[Any, Any]:
        node = self.node
        if isinstance(node, cst.Tuple):
            return node.lpar[-1], node.rpar[0]
        return (node.lbracket, node.rbracket) if isinstance(node, cst.List) else (node.lbrace, node.rbrace)

    def build(self) -> Bracketed:
        items = [_followed_by(item, gap) for item, gap in zip(self.items, [*self.gaps[1:-1], NO_GAP])]
        if items and not self.has_trailing_comma:
            items[-1] = items[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
        opening, closing = self._ends()
        opening = opening.with_changes(whitespace_after=self.gaps[0])
        closing = closing.with_changes(whitespace_before=self.gaps[-1] if items else NO_GAP)
        node = self.node
        if isinstance(node, cst.Tuple):
            return node.with_changes(elements=items, lpar=[*node.lpar[:-1], opening], rpar=[closing, *node.rpar[1:]])
        if isinstance(node, cst.List):
            return node.with_changes(elements=items, lbracket=opening, rbracket=closing)
        return node.with_changes(elements=items, lbrace=opening, rbrace=closing)

    def code(self, at: int) -> str:
        """An item without its comma."""
        return _item_code(self.items[at])

    def spot_of(self, at: int) -> Spot:
        """Where the value of an item stands. Only the items on its line are looked at."""
        first = next((before for before in range(at, 0, -1) if breaks(self.gaps[before])), 0)
        last = next((after for after in range(at, len(self.items)) if breaks(self.gaps[after + 1])), None)
        head = "".join(f"{code_of(self.gaps[other])}{self.code(other)}," for other in range(first, at))
        key = _item_code(self.items[at].with_changes(value=cst.Name("_"))).removesuffix("_")
        following = range(at + 1, len(self.items) if last is None else last + 1)
        tail = "".join(f",{code_of(self.gaps[other])}{self.code(other)}" for other in following)
        ending = "]" if last is None else f",{code_of(self.gaps[last + 1])}"
        return self.spot.within(f"[{head}{code_of(self.gaps[at])}{key}", tail + ending)

    @property
    def is_flat(self) -> bool:
        return not any(map(breaks, self.gaps))

    @property
    def is_aligned(self) -> bool:
        """Whether the first item follows the opening bracket, so that others go right below it."""
        return bool(self.items) and not breaks(self.gaps[0])

    @property
    def indent(self) -> str:
        """The indentation of an item on a line of its own."""
        for gap in self.gaps[:-1]:
            if breaks(gap):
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
        self.gaps = [NO_GAP, *(SPACE for _ in self.items[1:]), NO_GAP]
        self.has_trailing_comma = False

    def insert_inline(self, at: int, item: cst.CSTNode) -> None:
        self.items.insert(at, item)
        self.gaps.insert(max(at, 1), SPACE)

    def insert(self, at: int, item: cst.CSTNode, above: Sequence[str] = (), beside: str = "", below: str = "") -> None:
        """Put an item on a line of its own. The comments of its neighbours stay with them, but for those to `below`."""
        if not self.items and self.is_flat:
            self.unfold()
        indent, gap = self.indent, self.gaps[at]
        old = Lines.of(gap, indent)
        passed = text_of(old.above).index(below) + 1 if below and below in text_of(old.above) else 0
        own = [*old.above[:passed], *(comment_line(text, indent) for text in above)]
        before: Gap = old._replace(indent=indent, above=own).gap
        if at == 0 and not breaks(gap) and not above:
            before = gap
        after: Gap = Lines(old.indent, above=old.above[passed:]).commented(beside).gap
        if at == len(self.items) and not breaks(gap) and not beside:
            after = gap
        self.items.insert(at, item)
        self.gaps[at : at + 1] = [before, after]

    def remove(self, at: int, label: str, is_clean: bool) -> None:
        """Take an item out, with the comment that only names it. `is_clean` takes the others that are its own too."""
        is_last = at + 1 == len(self.items)
        first, second = self.gaps[at : at + 2]
        starts_line, ends_line = breaks(first) or at == 0, breaks(second) or is_last
        if starts_line and ends_line:
            gap = self._gap_for_line(at, label, is_clean)
        elif starts_line:
            gap = first
        else:
            gap = second
        del self.items[at]
        self.gaps[at : at + 2] = [gap]

    def replace_with_comment(self, at: int, comment: str) -> None:
        """Take an item out, and put a line with this comment below all those that the item had."""
        if self.is_flat:
            self.unfold()
            self.has_trailing_comma = True
        indent = self.indent
        before, after = (Lines.of(gap, indent) for gap in self.gaps[at : at + 2])
        left = _lines([*comments_in(self.code(at)), *after.trailing_comments, comment], indent)
        del self.items[at]
        self.gaps[at : at + 2] = [before._replace(indent=after.indent, above=[*before.above, *left, *after.above]).gap]

    def _gap_for_line(self, at: int, label: str, is_clean: bool) -> Gap:
        """What stands in place of an item that had its lines to itself."""
        first, second = self.gaps[at : at + 2]
        before, after = Lines.of(first, self.indent), Lines.of(second, self.spot.margin)
        above = [line for line in before.above if not _is_label(line.comment, label)]
        attached = [*comments_in(self.code(at)), *after.trailing_comments]
        heads_a_group = at + 1 < len(self.items) and not after.above
        if is_clean:
            own = own_count(text_of(above), filter(None, map(self._name, range(at + 1, len(self.items)))))
            if heads_a_group and not self._is_singled_out(at, " ".join(text_of(above[len(above) - own :]))):
                own = 0
            is_emptied = not getattr(self.items[at].value, "elements", True)
            inner = comments_in(self.code(at)) if is_emptied else []  # about the items that were there, or will be
            kept = [text for text in attached if is_directive(text) or text in inner]
            above = [*above[: len(above) - own], *_lines(kept, before.indent)]
        elif any(text.strip("# ") != label for text in attached) or (any(text_of(above)) and not heads_a_group):
            item = f"{self.code(at)},".splitlines()
            above += [comment_line(line.removeprefix(before.indent), before.indent) for line in item if line.strip()]
            above += _lines(after.trailing_comments, before.indent)

        left = before._replace(indent=after.indent, above=[*above, *after.above])
        if left.has_comments or (breaks(first) and breaks(second)):
            return left.gap
        return second if breaks(first) else first

    def _name(self, at: int) -> str:
        """The first string in an item."""
        found = re.search(r"""['"]([^'"]+)""", self.code(at))
        return found[1].strip() if found else ""

    def _is_singled_out(self, at: int, comment: str) -> bool:
        """Whether a comment names the item, in a way that cannot mean its group as `Python` may."""
        name = self._name(at)
        if re.search(r"[_/]", name):
            return bool(re.search(rf"(?<![\w/]){re.escape(name)}(?![\w/*])", comment))
        next_has_its_own = bool(Lines.of(self.gaps[at + 2]).beside)
        return next_has_its_own and name != "" and name.lower() in comment.lower()

    def split(self, at: int) -> None:
        """Put commas between strings that stand side by side. What is between them stays."""
        while isinstance(joined := self.items[at].value, cst.ConcatenatedString):
            self.items[at : at + 1] = [cst.Element(joined.left), self.items[at].with_changes(value=joined.right)]
            gap = cast(Gap, joined.whitespace_between)
            at += 1
            self.gaps.insert(at, SPACE if gap.empty else gap)

    def relabel(self, at: int, old: str, new: str) -> None:
        """Rename the file in the comment above or beside an item."""
        before, after = map(Lines.of, self.gaps[at : at + 2])
        above = [_renamed(line, old, new) for line in before.above]
        if old in after.beside:
            self.gaps[at + 1] = after._replace(ending=_renamed(after.ending, old, new)).gap
            if breaks(self.gaps[at]) and not self.spot_of(at).fits(self.code(at).rpartition("\n")[2].lstrip()):
                above += _lines([after.beside.replace(old, new)], self.indent)
                self.gaps[at + 1] = after.commented("").gap
        if above:
            self.gaps[at] = before._replace(above=above).gap


def _item_code(item: Any) -> str:
    return code_of(item.with_changes(comma=cst.MaybeSentinel.DEFAULT))


def _followed_by(item: Any, gap: Gap) -> Any:
    if not isinstance(item.comma, cst.Comma):
        return item.with_changes(comma=cst.Comma(whitespace_after=gap))
    if item.comma.whitespace_after is gap:
        return item
    return item.with_changes(comma=item.comma.with_changes(whitespace_after=gap))


def _is_label(comment: cst.Comment | None, label: str) -> bool:
    return comment is not None and label != "" and comment.value.strip("# ") == label


def _lines(comments: Sequence[str], indent: str) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(whitespace=cst.SimpleWhitespace(indent), comment=cst.Comment(text)) for text in comments]


def _renamed(line: Any, old: str, new: str) -> Any:
    return line.with_changes(comment=cst.Comment(line.comment.value.replace(old, new))) if line.comment else line
