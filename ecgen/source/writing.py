"""Writes patches in upstream's style: a description, an author, then a git diff."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from ecgen.resources import render
from ecgen.source.patch import NO_FILE, decode, encode
from ecgen.text import common_ends


def unified_diff(path: str, before: bytes, after: bytes) -> str:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", decode(content)) for content in (before, after))
    # difflib takes seconds on a long file, so it sees only the part that differs.
    head, tail = (max(0, shared - 3) for shared in common_ends(old, new))
    lines = list(difflib.unified_diff(old[head : len(old) - tail], new[head : len(new) - tail]))[2:]
    text = f"diff --git a/{path} b/{path}\n--- {f'a/{path}' if before else NO_FILE}\n+++ b/{path}\n"
    for line in lines:
        if found := re.fullmatch(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@\n", line):
            start = int(found[1]) + head
            heading = next(
                (
                    " " + above.rstrip()[:80]
                    for above in reversed(old[: max(0, start - 1)])
                    if re.match(r"[A-Za-z_]", above)
                ),
                "",
            )
            line = f"@@ -{start}{found[2] or ''} +{int(found[3]) + head}{found[4] or ''} @@{heading}\n"
        text += line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
    return text if lines else ""


def write_patch(paragraphs: Sequence[str], author: str, diff: str) -> bytes:
    # GNU patch and EasyBuild find the start of a diff even in an indented line.
    harmless = [
        re.sub(r"(?<!\S)(?=---|\+\+\+|\*\*\*|@@|diff\b|Index:|Prereq:|[0-9,]+[acd][0-9,]*(?!\S))", "'", text)
        for text in paragraphs
    ]
    return encode(render("patch.j2", paragraphs=harmless, author=author, diff=diff))
