"""Small helpers for text. Some keep foreign text harmless in a terminal, comment, Markdown, file or branch name."""

from __future__ import annotations

import operator
import re
import shlex
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches, unified_diff
from itertools import takewhile
from typing import TypeVar

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")

MAX_COLUMNS = 120  # upstream's limit for easyconfigs, comments included
STRING_OR_COMMENT = re.compile(  # in Python source
    "|".join(rf"{q * 3}(?:[^\\{q}]|\\.|{q}(?!{q * 2}))*{q * 3}|{q}(?:[^\\{q}\n]|\\.)*{q}" for q in "'\"")
    + r"|#[^\r\n]*",
    re.S,
)


def printable(text: str) -> str:
    """Spell out control characters, so that no escape sequence reaches a terminal."""
    if text.isprintable():
        return text
    with suppress(UnicodeError):  # in the C locale, Python passes on the bytes of UTF-8 one by one
        text = text.encode("utf-8", "surrogateescape").decode()
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def cut_middle(text: str, kept: int) -> str:
    """Keep about so many characters at each end of a long text.

    The words at the cut go whole, and the next one too, since a secret without its start or its name is not redacted.
    """
    if len(text) <= 2 * kept + len(" ... "):
        return text
    start = re.sub(r"\s\S{0,200}\Z", "", text[:kept])
    end = re.sub(r"\A(?:\S{0,200}\s){1,2}", "", text[-kept:])
    return f"{start} ... {end}"


def shell_command(words: Iterable[str]) -> str:
    """Join words into a command that stays on one line and is safe to print, whatever bytes they have."""
    return " ".join(shlex.quote(word) if word.isprintable() else _spell_bytes(word) for word in words)


def _spell_bytes(word: str) -> str:
    spelled = re.sub(rb"[^\w ./=-]", lambda byte: rb"\x%02x" % byte[0][0], word.encode("utf-8", "surrogateescape"))
    return f"$'{spelled.decode()}'"


def wrap(text: str, width: int) -> list[str]:
    """Break a text into lines of at most `width`. A link stays whole, which pycodestyle allows."""
    return textwrap.wrap(one_line(text), width, break_long_words="://" not in text, break_on_hyphens=False)


def markdown(text: str) -> str:
    """Escape text for a GitHub comment, so that it neither formats, links, mentions nor leaves its table cell."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return re.sub(r"[&<>@#]", lambda match: f"&#{ord(match[0])};", escaped)


def slug(text: str) -> str:
    """Turn text into a piece of a file or branch name."""
    return re.sub(r"\.{2,}", ".", re.sub(r"[^A-Za-z0-9_.+]+", "-", text)).strip("-.")


def plain_name(name: str) -> str:
    """Return the name of a package as PyPI compares them."""
    return re.sub(r"[-_.]+", "-", name).lower()


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    if noun.endswith("cy"):
        return f"{count} {noun[:-1]}ies"
    return f"{count} {noun}es" if noun.endswith(("ch", "x")) else f"{count} {noun}s"


def listing(names: Iterable[str], most: int = 3) -> str:
    items = list(names)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def natural(text: str) -> tuple[tuple[int, str], ...]:
    """Return a sort key that reads digits as numbers, for versions that follow no standard."""
    return tuple((int(part), "") if part.isdigit() else (-1, part) for part in re.findall(r"[0-9]{1,18}|[a-z]+", text))


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Collect the items that have the same key, in the order of their first."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def common_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """Count the items that two sequences share at their start, and how many more at their end."""
    head = _common_start(one, other)
    return head, _common_start(one[head:][::-1], other[head:][::-1])


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def diff_of(name: str, before: bytes, after: bytes) -> str:
    """Return a short diff for a person to read."""
    old, new = (text.decode("utf-8-sig", "replace").splitlines() for text in (before, after))
    return "".join(f"{line}\n" for line in unified_diff(old, new, name, name, n=2, lineterm=""))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(word, sorted(known), n=3, cutoff=0.5)
    return f" (nearest: {', '.join(nearest)})" if nearest else ""
