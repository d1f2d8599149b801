"""Finds code again after a formatter has been over it: quotes, line breaks and trailing commas do not count."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ecgen.patches.diff import decode, encode
from ecgen.patches.outline import indent_of
from ecgen.text import common_ends

_TOKEN = re.compile(r"""\w+|'(?:[^'\\]|\\.){0,1000}'|"(?:[^"\\]|\\.){0,1000}"|\S""")


class Token(NamedTuple):
    """A word, string or sign, with its line and columns."""

    text: str
    line: int
    start: int
    end: int


class Rewrite(NamedTuple):
    """Lines to put in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


class Region:
    """Some lines of a file, to search in."""

    def __init__(self, lines: Sequence[str], start: int, end: int, has_comments: bool) -> None:
        self.lines = lines
        self.start = start
        self.end = end
        self.has_comments = has_comments
        self.tokens = tokenize(lines[start:end], start, has_comments)
        self._texts = texts(self.tokens)
        self._positions: dict[str, list[int]] = {}
        for position, text in enumerate(self._texts):
            self._positions.setdefault(text, []).append(position)

    def terms(self, lines: Iterable[str]) -> list[str]:
        """Split lines into tokens, less a comma at the end, which may or may not be there once a bracket follows."""
        words = texts(tokenize(lines, 0, self.has_comments))
        return words[:-1] if words[-1:] == [","] else words

    def occurrences(self, lines: Iterable[str]) -> list[range]:
        """Find the ranges of tokens at which these lines stand."""
        wanted = self.terms(lines)
        if not wanted:
            return []
        rarest = min(wanted, key=lambda text: len(self._positions.get(text, ())))
        starts = (position - wanted.index(rarest) for position in self._positions.get(rarest, ()))
        ranges = (range(start, start + len(wanted)) for start in starts if start >= 0)
        return [tokens for tokens in ranges if self._texts[tokens.start : tokens.stop] == wanted]

    def as_lines(self, span: range) -> range | None:
        """Return the lines that the tokens fill, unless they share one with other code."""
        first, last = self.tokens[span[0]], self.tokens[span[-1]]
        rest = tokenize([self.lines[last.line][last.end :]], 0, self.has_comments)
        is_alone = not self.lines[first.line][: first.start].strip() and texts(rest) in ([], [","])
        return range(first.line, last.line + 1) if is_alone else None

    def whole_lines(self, lines: Iterable[str]) -> list[range]:
        """Find where these lines stand on their own, in any layout."""
        return [place for span in self.occurrences(lines)[:200] if (place := self.as_lines(span))]

    def agreement(self, before: Sequence[str], start: int, end: int, after: Sequence[str]) -> tuple[int, int]:
        """Count the words of the old context that are found again just before line `start`, and from `end` on."""

        def common(old: Sequence[str], new: Sequence[str], step: int) -> int:
            one, other = ([text for text in self.terms(side) if text not in ",()"][::step] for side in (old, new))
            same, _ = common_ends(one, other)
            return sum(text[0].isalnum() or text[0] in '_"' for text in one[:same])

        above, below = self.lines[max(0, start - 20) : start], self.lines[end : end + 20]
        return common(before[-8:], above, -1), common(after[:8], below, 1)


def tokenize(lines: Iterable[str], first: int = 0, has_comments: bool = True) -> list[Token]:
    tokens: list[Token] = []
    for number, line in enumerate(lines, first):
        for match in _TOKEN.finditer(line):
            text = match[0]
            if text == "#" and has_comments and not line.startswith("#!"):
                break
            if text == "\\":
                continue
            if text in ")]}" and tokens and tokens[-1].text == ",":
                tokens.pop()
            tokens.append(Token(f'"{text[1:-1]}"' if text[0] == "'" else text, number, *match.span()))
    return tokens


def texts(tokens: Iterable[Token]) -> list[str]:
    return [token.text for token in tokens]


def is_balanced(lines: Iterable[str]) -> bool:
    depth = 0
    for token in tokenize(lines):
        depth += (token.text in "([{") - (token.text in ")]}")
        if depth < 0:
            return False
    return depth == 0


def depth_of(tokens: Iterable[str]) -> int:
    """Count the brackets that are left open."""
    return sum((text in "([{") - (text in ")]}") for text in tokens)


def has_hash_comments(path: str) -> bool:
    return path.endswith((".py", ".cmake", "CMakeLists.txt", ".sh", ".bzl", ".yaml"))


def code_of(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.lstrip().startswith("# ")]


def shifted(lines: Sequence[str], old: str, new: str) -> list[str]:
    """Give the lines the margin of `new` for that of `old`."""
    was, margin = old[: indent_of(old)], new[: indent_of(new)]
    return [_with_margin(line, was, margin) for line in lines]


def _with_margin(line: str, was: str, margin: str) -> str:
    if not line.strip():
        return line
    if line.startswith(was):
        return margin + line[len(was) :]
    if not indent_of(line):  # a label, or a line for the preprocessor
        return line
    return " " * max(0, indent_of(line) + len(margin) - len(was)) + line.lstrip()


def clear_winner(scores: dict[range, int], least: int) -> range | None:
    """Return the one place that fits better than any other."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or scores[ranked[0]] < least:
        return None
    return ranked[0] if len(ranked) == 1 or scores[ranked[0]] > scores[ranked[1]] + 1 else None


def rewritten(content: bytes, rewrites: Iterable[Rewrite]) -> bytes:
    """Return the file with the new lines, which get its line endings."""
    old = decode(content).split("\n")
    ending = "\r" if 0 < content.count(b"\n") == content.count(b"\r\n") else ""
    lines: list[str] = []
    position = 0
    for start, end, new in sorted(rewrites, key=lambda rewrite: rewrite[:2]):
        lines += old[position:start]
        lines += (line.removesuffix(ending) + ending for line in new)
        position = end
    return encode("\n".join(lines + old[position:]))
