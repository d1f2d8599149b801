"""Writes patches in upstream's style: a description, an author, then a git diff."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from ecgen.patches.patch import NO_FILE, decode, encode
from ecgen.resources import render
from ecgen.text import common_ends


class _Matcher(SequenceMatcher[str]):
    """difflib takes seconds on a long file, so it sees only the part that differs."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        head, tail = self._ends = common_ends(old, new)
        super().__init__(None, old[head : len(old) - tail], new[head : len(new) - tail])

    def get_opcodes(self) -> list[Any]:
        head, tail = self._ends
        middle = [(tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in super().get_opcodes()]
        _, _, old_end, _, new_end = middle[-1]
        return [("equal", 0, head, 0, head), *middle, ("equal", old_end, old_end + tail, new_end, new_end + tail)]


def unified_diff(path: str, before: bytes, after: bytes) -> str:
    if before == after:
        return ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", decode(content)) for content in (before, after))
    lines = [f"diff --git a/{path} b/{path}\n", f"--- {f'a/{path}' if before else NO_FILE}\n", f"+++ b/{path}\n"]
    for edits in _Matcher(old, new).get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = edits[0], edits[-1]
        heading = next((" " + line.rstrip()[:80] for line in reversed(old[:start]) if re.match(r"[A-Za-z_]", line)), "")
        lines.append(f"@@ -{_range(start, end)} +{_range(new_start, new_end)} @@{heading}\n")
        for tag, first, last, new_first, new_last in edits:
            lines += (("-", " ")[tag == "equal"] + line for line in old[first:last])
            lines += ("+" + line for line in new[new_first:new_last] if tag != "equal")
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def write_patch(paragraphs: Sequence[str], author: str, diff: str) -> bytes:
    # GNU patch and EasyBuild find the start of a diff even in an indented line.
    harmless = [
        re.sub(r"(?<!\S)(?=---|\+\+\+|\*\*\*|@@|diff\b|Index:|Prereq:|[0-9,]+[acd][0-9,]*(?!\S))", "'", text)
        for text in paragraphs
    ]
    return encode(render("patch.j2", paragraphs=harmless, author=author, diff=diff))
