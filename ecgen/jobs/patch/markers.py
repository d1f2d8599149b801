"""Finds conflict markers in the files of a working tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ecgen.results import Marker

_OPENING = re.compile(rb"(?m)^<{7}(?: .*)?\r?$")
_ANY_BUT_MIDDLE = re.compile(rb"(?m)^(?:<{7}|\|{7}|>{7})(?: .*)?\r?$")
_ANY = re.compile(rb"(?m)^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7})\r?$")


def conflicts_in(root: Path, paths: Iterable[str]) -> Iterator[Marker]:
    """Where each conflict begins."""
    for path in sorted(paths):
        if (root / path).is_file():
            content = (root / path).read_bytes()
            yield from (Marker(path, _line_of(found, content)) for found in _OPENING.finditer(content))


def leftover(path: str, before: bytes, after: bytes, patch: bytes, was_marked: bool) -> Marker | None:
    """The first marker that neither the source nor the old patch accounts for.

    Seven `=` also underline a heading, so they count only in a file that has had a conflict.
    """
    pattern = _ANY if was_marked else _ANY_BUT_MIDDLE
    own = pattern.findall(before) + pattern.findall(b"\n".join(re.findall(rb"(?m)^\+(.*)", patch)))
    for found in pattern.finditer(after):
        if found[0] not in own:
            return Marker(path, _line_of(found, after))
        own.remove(found[0])
    return None


def _line_of(found: re.Match[bytes], content: bytes) -> int:
    return content.count(b"\n", 0, found.start()) + 1
