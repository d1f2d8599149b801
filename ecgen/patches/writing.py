"""Writes patches in upstream's style: a description, an author, then a git diff."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from ecgen.patches.patch import NO_FILE, FileDiff, decode, encode
from ecgen.redaction import redact
from ecgen.resources import render


def unified_diff(path: str, before: bytes, after: bytes | None) -> str:
    """As `git diff` would write it. `after` is None for a file that is deleted."""
    if before == after:
        return ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", decode(content or b"")) for content in (before, after))
    lines = [f"diff --git a/{path} b/{path}\n"]
    for line in difflib.unified_diff(
        old, new, f"a/{path}" if before else NO_FILE, NO_FILE if after is None else f"b/{path}"
    ):
        if header := re.match(r"@@ -([0-9]+)", line):
            line = f"{line.rstrip()}{_heading(old, int(header[1]))}\n"
        lines.append(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n")
    return "".join(lines)


def renamed_diff(diff: FileDiff, path: str, prefixes: tuple[str, str] = ("a/", "b/")) -> str:
    """The same hunks, under other headers."""
    old = NO_FILE if diff.old_path == NO_FILE else prefixes[0] + path
    new = NO_FILE if diff.new_path == NO_FILE else prefixes[1] + path
    ending = diff.header_ending
    return f"--- {old}{ending}+++ {new}{ending}{diff.body}"


def _heading(lines: list[str], number: int) -> str:
    """The definition above a hunk, which difflib does not name. Reviewers and later ports go by it."""
    above = reversed(lines[: max(0, number - 1)])
    return next((" " + line.rstrip()[:80] for line in above if re.match(r"[A-Za-z_]", line)), "")


def write_patch(paragraphs: Sequence[str], author: str, diff: str) -> bytes:
    # GNU patch and EasyBuild find the start of a diff even in an indented line.
    harmless = [
        re.sub(r"(?<!\S)(?=---|\+\+\+|\*\*\*|@@|diff\b|Index:|Prereq:|[0-9,]+[acd][0-9,]*(?!\S))", "'", text)
        for text in map(redact, paragraphs)
    ]
    return encode(render("patch.j2", paragraphs=harmless, author=author, diff=diff))
