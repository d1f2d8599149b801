"""Finds the error of a symptom in a text. docs/knowledge.md describes the marks of a wording."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ecgen.kb.differences import judge_difference
from ecgen.kb.schema import Symptom, as_list
from ecgen.text import one_line

_MARK = re.compile(r"(\{\w+\*?\}|\.\.\.|^\^|\$$)")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NAME = r"[\w.+/@-]"  # none of these means anything to a shell
_QUOTE = "['\"`\u2018\u2019\u201c\u201d]"
_TYPESET_QUOTE = re.compile("[\u2018\u2019]")
_REGEX_SYNTAX = re.compile(r"\\\w|\[.*?\]|\{[\d,]+\}|\(\?(?:P<\w+>|<?[:!=])|\|[^)]*|[\\()?*+]")
_WORD = re.compile("[a-z]{2,}")
_WITHOUT_FOLDER = ("file", "library", "program")


class Sighting(NamedTuple):
    """The place in a text where a symptom's error starts, and the names that it has there."""

    offset: int
    names: Mapping[str, str]


def find_error(symptom: Symptom, text: str, surroundings: str, software: str | None = None) -> Sighting | None:
    """Search `text` for the symptom's error, and `surroundings` for what has to stand near it."""
    known = {"software": software} if software else {}
    offset, names = 0, dict[str, str]()
    for match in _search_each_part(symptom, text, known):
        if match is None:
            return None
        offset, names = match.start(), names | match.groupdict("")
    if symptom.difference and judge_difference(text, surroundings) is not symptom.difference:
        return None
    if symptom.near:
        nearby = (_search_wording(wording, surroundings, known | names) for wording in as_list(symptom.near))
        match = next(filter(None, nearby), None)
        if match is None:
            return None
        names |= match.groupdict("")
    return Sighting(offset, {key: _tidy_name(key, name) for key, name in names.items()})


def _search_each_part(symptom: Symptom, text: str, known: Mapping[str, str]) -> Iterator[re.Match[str] | None]:
    if symptom.message:
        yield re.search(re.escape(symptom.message), text, re.IGNORECASE)
    if symptom.pattern:
        yield re.search(symptom.pattern, text, re.IGNORECASE)
    if symptom.wording:
        yield _search_wording(symptom.wording, text, known)


def _search_wording(wording: str, text: str, known: Mapping[str, str]) -> re.Match[str] | None:
    # EasyBuild 4 logs only the ASCII characters of a command's output, so that GCC's and R's quotes are gone.
    spellings = dict.fromkeys(_TYPESET_QUOTE.sub(quote, wording) for quote in ("'", ""))
    return next(filter(None, (_compile_wording(spelling, **known).search(text) for spelling in spellings)), None)


@lru_cache(maxsize=2048)
def _compile_wording(wording: str, /, **known: str) -> re.Pattern[str]:
    """Turn a wording into a regular expression, in which the names that are `known` stand for their values."""
    pieces = [piece for piece in _MARK.split(wording) if piece]
    pattern = "".join(_translate_piece(piece, known) for piece in pieces)
    if wording.endswith("*}"):
        pattern += "(?:$|(?<=.{300}))"
    if wording.startswith("{"):
        pattern = f"(?<!{_NAME})" + pattern
    elif wording[:1].isalpha():
        pattern = "(?<![a-z])" + pattern
    if wording[-1:].isalpha():
        pattern += "(?![a-z])"
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


def _translate_piece(piece: str, known: Mapping[str, str]) -> str:
    if piece in ("^", "$"):
        return piece
    if piece == "...":
        return ".{0,400}?"
    if not _MARK.fullmatch(piece):
        return re.sub(_QUOTE, _QUOTE, re.sub(r"(?:\\ )+", " +", re.escape(piece)))
    name = piece.strip("{*}")
    if name in known:  # the package scikit-learn may be spelt scikit_learn
        return f"(?P<{name}>{'[-_]'.join(map(re.escape, re.split('[-_]', known[name])))})(?!\\w)"
    if "*" in piece:
        return f"(?P<{name}>.{{1,300}}?)"
    return f"(?P<{name}>(?!-){_NAME}{{1,400}})"


def _tidy_name(key: str, name: str) -> str:
    name = one_line(name).rstrip(".,:; ")
    return name.rpartition("/")[2] if key in _WITHOUT_FOLDER else name


def fill_in(sentence: str, names: Mapping[str, str]) -> str:
    """Put the captured names into a reason or an advice. Other braces stay."""
    return _PLACEHOLDER.sub(lambda mark: names.get(mark[1], mark[0]), sentence)


def list_placeholders(sentence: str) -> list[str]:
    return _PLACEHOLDER.findall(sentence)


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def list_whole_words(wording: str) -> list[str]:
    """List the words that every line with this wording has, as words of their own."""
    return re.findall(r"(?<![a-z\0])[a-z]{2,}(?![a-z\0])", _MARK.sub("\0", wording.strip("^$")).lower())


def literal_text(symptom: Symptom) -> str:
    """Give the text that a symptom spells out: of a pattern, roughly, and with the first of its alternatives."""
    spelt_out = _REGEX_SYNTAX.sub("", symptom.pattern or "")
    return _MARK.sub("", symptom.wording or "") + (symptom.message or "") + spelt_out
