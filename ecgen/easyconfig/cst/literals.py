"""Writes a value as Python source, in a file's own style and within upstream's line length."""

from __future__ import annotations

import re
from typing import NamedTuple

from ecgen.easyconfig.cst.containers import Spot
from ecgen.easyconfig.cst.strings import cut_body, literal
from ecgen.easyconfig.templates import SYSTEM
from ecgen.text import MAX_COLUMNS

_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), dict: ("{", "}")}


class Style(NamedTuple):
    """How a file, or one list in it, is written."""

    quote: str
    step: str  # one level of indentation
    suffix: str | None = None  # the value that is written as `versionsuffix`

    @classmethod
    def of(cls, text: bytes) -> Style:
        quote = re.search(rb"(?m)^\W{0,3}name *= *(['\"])", text)
        indent = re.search(rb"[\[{]\r?\n([ \t]+)\S", text)
        return cls(quote[1].decode() if quote else "'", indent[1].decode() if indent else "    ")

    def like(self, code: str) -> Style:
        """Return this style with the quotes of some code, if that has any."""
        quote = re.search(r"['\"]", code)
        return self._replace(quote=quote[0]) if quote else self

    def one_line(self, value: object) -> str:
        if isinstance(value, str):
            return "versionsuffix" if value == self.suffix else literal(value, self.quote)
        if value == SYSTEM:
            return "SYSTEM"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.one_line(key)}: {self.one_line(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self.one_line, value)) + "]"
        if isinstance(value, tuple):
            return "(" + ", ".join(map(self.one_line, value)) + (",)" if len(value) == 1 else ")")
        return repr(value)

    def source(self, value: object, spot: Spot) -> str:
        """Write a value on as many lines as it needs at that spot."""
        line = self.one_line(value)
        if spot.fits(line) and not _is_tall(value):
            return line
        if isinstance(value, str):
            return self._run_of_strings(value, spot)
        if not isinstance(value, (list, tuple, dict)) or not value or value == SYSTEM:
            return line
        if isinstance(value, dict) and len(value) == 1 and spot.begins_line and not _is_tall(value):
            name, checksum = self.one_line(*value), self.one_line(*value.values())
            if spot.fits(f" {checksum}}}"):
                return f"{{{name}:\n{spot.margin} {checksum}}}"
        indent = spot.margin + self.step
        opening, closing = _BRACKETS[type(value)]
        lines = [f"{indent}{item},\n" for item in self._items(value, indent)]
        return f"{opening}\n{''.join(lines)}{spot.margin}{closing}"

    def _items(self, value: list[object] | tuple[object, ...] | dict[object, object], indent: str) -> list[str]:
        if not isinstance(value, dict):
            return [self.source(item, Spot.on_own_line(indent)) for item in value]
        labels = [f"{self.one_line(key)}: " for key in value]
        return [
            label + self.source(item, Spot.on_own_line(indent, label)) for label, item in zip(labels, value.values())
        ]

    def _run_of_strings(self, value: str, spot: Spot) -> str:
        written = literal(value, self.quote)
        quote, body = written[0], written[1:-1]
        opening, closing = ("", "") if spot.begins_line else ("(", ")")
        room = MAX_COLUMNS - spot.column - len(opening + quote + quote + closing) - min(spot.rest, 20)
        run = [quote + piece + quote for piece in cut_body(body, room)]
        if len(run) < 2:
            return written
        return opening + f"\n{spot.aligned}{' ' * len(opening)}".join(run) + closing


def _is_tall(value: object) -> bool:
    """Whether upstream gives each item a line, even where all would fit on one."""
    if isinstance(value, dict):
        return any(isinstance(item, (list, dict)) for item in value.values())
    return isinstance(value, list) and len(value) > 1 and all(isinstance(item, (tuple, dict)) for item in value)
