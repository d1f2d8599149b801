"""Finds the error of a symptom in a text: by its wording, or by how far the numbers that a test compared are apart.

docs/knowledge.md describes the marks of a wording.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ecgen.kb.schema import Difference, Symptom, as_list
from ecgen.text import one_line

_MARK = re.compile(r"(\{\w+\*?\}|\.\.\.|^\^|\$$)")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NAME = r"[\w.+/@-]"  # none of these means anything to a shell
_QUOTE = "['\"`\u2018\u2019\u201c\u201d]"
_TYPESET_QUOTE = re.compile("[\u2018\u2019]")
_REGEX_SYNTAX = re.compile(r"\\\w|\[.*?\]|\{[\d,]+\}|\(\?(?:P<\w+>|<?[:!=])|\|[^)]*|[\\()?*+]")
_WORD = re.compile("[a-z]{2,}")
_WITHOUT_FOLDER = ("file", "library", "program")
COMPARISON = re.compile(
    "are not close|failed to compare as equal|Not equal to tolerance|not less than or equal to"
    "|exceeded the margin of error|AssertionError:$"
)
_NUMBER = r"(\d{1,30}(?:\.\d{0,30})?(?:e[-+]?\d{1,3})?|nan|inf)"
_ABSOLUTE = (
    rf"(?:[Aa]bsolute difference(?: among violations)?:|greatest difference was|a difference of) {_NUMBER}"
    rf"|Error: (?:tensor\()?{_NUMBER}[^\n]{{0,80}} not less than or equal"
)
_RELATIVE = rf"[Rr]elative difference(?: among violations)?: {_NUMBER}"
_ATOL = rf"[Aa]bsolute difference[^\n]{{0,120}}\(up to {_NUMBER}|atol={_NUMBER}|than or equal to {_NUMBER}"
_RTOL = rf"[Rr]elative difference[^\n]{{0,120}}\(up to {_NUMBER}|rtol={_NUMBER}"
_HALF_PRECISION = 1e-3  # the rtol of float16. That of bfloat16 is larger
_NAN = r"nan location mismatch|including [1-9]\d{0,12} nan comparisons"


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


class _Distance(NamedTuple):
    """How far two results are apart, absolutely or relatively, and how far they may be."""

    measured: float
    allowed: float

    @property
    def is_rounding(self) -> bool:
        """Allow a few times the tolerance, or up to two digits more while that is still little."""
        return self.measured <= min(5 * self.allowed, 0.5) or self.measured <= min(100 * self.allowed, 0.05)


@lru_cache(maxsize=8)  # the entry of each size asks in turn
def judge_difference(error: str, surroundings: str) -> Difference | None:
    """Give the size of the difference, if the error is of a comparison of numbers."""
    if not COMPARISON.search(error):
        return None
    if error.endswith("AssertionError:") and "Not equal to tolerance" not in surroundings:
        return None  # NumPy's message starts on the next line
    absolute = _read_distance(_ABSOLUTE, _ATOL, surroundings)
    relative = _read_distance(_RELATIVE, _RTOL, surroundings)
    if absolute is None:
        return Difference.UNMEASURED
    if not math.isfinite(absolute.measured) or re.search(_NAN, surroundings):
        return Difference.NOT_FINITE
    if absolute.is_rounding or (relative and relative.is_rounding):
        return Difference.ROUNDING
    if relative and relative.allowed >= _HALF_PRECISION and absolute.measured <= min(3 * relative.allowed, 0.05):
        return Difference.ROUNDING  # the last bits of numbers near 1, left over where they cancel
    if absolute.measured >= 0.1 and (relative is None or relative.measured >= 0.1):
        return Difference.LARGE
    return Difference.UNCLEAR


def _read_distance(measured_pattern: str, allowed_pattern: str, text: str) -> _Distance | None:
    measured = _read_number(measured_pattern, text)
    return None if measured is None else _Distance(measured, _read_number(allowed_pattern, text) or 0.0)


def _read_number(pattern: str, text: str) -> float | None:
    match = re.search(pattern, text)
    return float(next(filter(None, match.groups()))) if match else None
