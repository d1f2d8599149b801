"""Small tools for the lines of a block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ecgen.patches.outline import indent_of


class Rewrite(NamedTuple):
    """Lines to put in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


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
    """The one place that fits better than any other."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if not ranked or scores[ranked[0]] < least:
        return None
    return ranked[0] if len(ranked) == 1 or scores[ranked[0]] > scores[ranked[1]] + 1 else None


def carriage_return(content: bytes) -> str:
    """What a new line of this file needs before its line feed."""
    return "\r" if 0 < content.count(b"\n") == content.count(b"\r\n") else ""
