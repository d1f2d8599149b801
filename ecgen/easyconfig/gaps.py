"""The white space between two items in brackets, and the comments in it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple, Union

import libcst as cst

from ecgen.easyconfig.comments import text_of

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
