"""The text of a patch that is no part of a diff, which stays when the diffs are made anew."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.patches.patch import Patch, decode, encode

_DIFF_COMMAND = r"(?:(?:diff -|Index: |={20}).*\n){0,3}"
_GIT_HEADER = r"(?:(?:old|new|new file|deleted file) mode|(?:dis)?similarity index|(?:rename|copy) (?:from|to)|index) "
# What diff and git write, beside unified hunks.
_NO_PROSE = (
    rf"diff --git .*\n(?:{_GIT_HEADER}.*\n)*(?:GIT binary patch\n(?:(?:literal|delta) [0-9]+\n(?:.+\n)+\n?)+)?",
    rf"{_DIFF_COMMAND}\*\*\* .*\n--- .*\n\*{{15}}.*\n(?:(?:\*{{15}}|\*\*\* [0-9]+[, ]|--- [0-9]|[-+! ][ \t]|\\ ).*\n)*",
    rf"{_DIFF_COMMAND}[0-9,]+[acd][0-9,]+\r?\n(?:[<>\\].*\n|---\r?\n)+",
    r"(?:Only in \S+: \S+|Binary files \S+ and \S+ differ|Common subdirectories: .*)\r?\n",
    r"---\r?\n(?: \S.*\n)*(?=\s*\Z)",  # a diffstat
    r"-- ?\r?\n[0-9]+\.[0-9].*\n",  # the version of git
)
_ANY_NO_PROSE = re.compile("|".join(f"^{pattern}" for pattern in _NO_PROSE), re.MULTILINE)


def with_diff(patch: Patch, diff: str, note: str = "") -> bytes:
    """A patch with the prose of this one, and another diff."""
    return encode("\n\n".join(filter(None, [prose_of(patch), note, diff])))


def prose_of(patch: Patch) -> str:
    """The description and author, then whatever else is said between the diffs."""
    first, *later = _gaps(patch)
    later = [re.sub(r"\A(?:[ \t].*\n)+", "", gap) for gap in later]  # more context than the @@ line counts
    paragraphs = (_ANY_NO_PROSE.sub("", f"{gap}\n").rstrip().lstrip("\r\n") for gap in (first, *later))
    return "\n\n".join(filter(None, paragraphs))


def ignored_change(patch: Patch) -> str | None:
    """A + or - line just past the end of a hunk, as an edit by hand leaves it. GNU patch takes it for prose."""
    _, *later = _gaps(patch)
    found = (re.match(r"(?:[ \t].*\n)*([-+](?![-+]).*)", gap) for gap in later)
    return next((each[1] for each in found if each), None)


def _gaps(patch: Patch) -> Iterator[str]:
    """Before, between and after the unified diffs."""
    text, done = decode(patch.content), 0
    for diff in patch.files:
        start = text.index(diff.text.removesuffix("\n"), done)
        yield text[done:start]
        done = start + len(diff.text)
    yield text[done:]
