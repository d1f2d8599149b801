"""What a reader knows of one message, and how its wordings are matched.

A wording is the text as the tool prints it, in any case and in whole words, with these marks:

    {name}    a name or path, which is safe in a shell command; {file} and {library} lose their folder
    {program} a name without a folder or a dot
    {name*}   any text
    ...       any text, not kept
    '         any quote
    ^ and $   the start and the end of the line
"""

from __future__ import annotations

import re
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from ecgen.results import CauseKind, Step
from ecgen.text import one_line

_MARK = re.compile(r"(\{\w+\*?\}|\.\.\.|^\^|\$$)")
_NAME = r"[\w.+/@-]"
_WORD = re.compile("[a-z]{2,}")


class Explanation(NamedTuple):
    """The cause of an error, and its cure."""

    kind: CauseKind
    summary: str
    advice: str
    step: Step | None  # if the message itself tells
    reader: str  # a stable name for this kind of error


class Weight(IntEnum):
    """How much a message tells. Of several in one line, the lowest counts."""

    RUIN = 0  # the machine gave out, which brings about other errors
    CAUSE = 1  # an error wherever it stands
    HINT = 2  # names a cause, but good builds print it too
    GENERAL = 3  # an error for certain, of which only the tool is known
    ECHO = 4  # says only that something else failed


class Message(NamedTuple):
    """One error of a tool. The summary and the advice may use the names that all of its wordings have."""

    reader: str
    kind: CauseKind
    wordings: tuple[str, ...]
    summary: str
    advice: str
    step: Step | None = None
    weight: Weight = Weight.CAUSE
    given: tuple[str, ...] = ()  # one of these wordings must be in the line or near it

    def explained(self, names: dict[str, str]) -> Explanation:
        shown = {key: _shown(key, name) for key, name in names.items()}
        summary, advice = self.summary.format_map(shown), self.advice.format_map(shown)
        return Explanation(self.kind, summary, advice, self.step, self.reader)


def plain_quotes(text: str) -> str:
    for quote in '"`\u2018\u2019\u201c\u201d':
        text = text.replace(quote, "'")
    return text


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def literal_words(wording: str) -> list[str]:
    """The words that every line with this wording has."""
    return words(_MARK.sub(" ", wording))


@cache
def compiled(wording: str) -> re.Pattern[str]:
    pieces = [piece for piece in _MARK.split(wording) if piece]
    pattern = "".join(_piece(piece, is_last=at == len(pieces) - 1) for at, piece in enumerate(pieces))
    if wording[0] == "{":
        pattern = f"(?<!{_NAME})" + pattern
    elif wording[0].isalpha():
        pattern = "(?<![a-z])" + pattern
    if wording[-1].isalpha():
        pattern += "(?![a-z])"
    return re.compile(pattern, re.IGNORECASE)


def _piece(piece: str, is_last: bool) -> str:
    if piece in ("^", "$"):
        return piece
    if piece == "...":
        return ".{0,400}?"
    if not _MARK.fullmatch(piece):
        return re.escape(piece)
    name = piece.strip("{*}")
    if name == "program":
        return r"(?P<program>[\w+-]{1,100})"
    if "*" not in piece:
        return f"(?P<{name}>{_NAME}{{1,400}})"
    if is_last:
        return f"(?P<{name}>.{{1,300}})"
    return f"(?P<{name}>.{{1,300}}?)"


def _shown(key: str, name: str) -> str:
    name = one_line(name).rstrip(".,:; ")
    if key in ("file", "library"):
        return name.rpartition("/")[2]
    return name
