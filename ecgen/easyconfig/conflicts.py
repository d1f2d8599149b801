"""The comment `# ecgen: conflict NAME`, which keeps the place of a patch that a bump could not port."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig, Part, listed_items
from ecgen.text import MAX_COLUMNS, STRING_OR_COMMENT, one_line

_COMMENT = re.compile(r"#[ \t]*ecgen:[ \t]*conflict[ \t]+(\S.*)")
_DEEPEST_INDENT = 16  # of the patches of an extension


class ConflictComment(NamedTuple):
    """One comment that names a patch in conflict."""

    patch: str
    text: str
    line: int
    number: int  # among those of the file, which no edit reorders


def conflict_comment(patch: str) -> str:
    comment = f"# ecgen: conflict {one_line(patch)}"
    return comment if _DEEPEST_INDENT + len(comment) <= MAX_COLUMNS else f"{comment}  # noqa"


def conflict_comments(easyconfig: Easyconfig) -> list[ConflictComment]:
    """Return the conflict comments of the whole file, in its order."""
    if b"ecgen:" not in easyconfig.text:
        return []
    code = easyconfig.text.decode(errors="replace")
    comments: list[ConflictComment] = []
    line, position = 1, 0
    for token in STRING_OR_COMMENT.finditer(code):
        if match := _COMMENT.fullmatch(token[0]):
            line, position = line + code.count("\n", position, token.start()), token.start()
            comments.append(ConflictComment(match[1].partition(" #")[0].strip(), token[0], line, len(comments)))
    return comments


def conflicts_of(section: Easyconfig) -> list[ConflictComment]:
    """Return the comments that are about the patches of the easyconfig itself, or of one part."""
    comments = conflict_comments(section)
    if isinstance(section, Part):
        return [comment for comment in comments if section.holds_line(comment.line)]
    return [comment for comment in comments if not any(part.holds_line(comment.line) for part in section.parts)]


def patches_above(section: Easyconfig, comment: ConflictComment) -> list[str]:
    """Return the patches that are applied before the one in conflict, or all if the list is computed."""
    names = [patch.name for patch in section.patches]
    items = [item for statement in section.statements_of("patches") for item in listed_items(statement)]
    if len(items) != len(names):
        return names
    return [name for name, item in zip(names, items) if item.lineno <= comment.line]


def without_conflicts(easyconfig: Easyconfig, numbers: Collection[int]) -> Easyconfig:
    """Return the file less the conflict comments of these numbers."""
    if not numbers:
        return easyconfig
    lines = easyconfig.text.split(b"\n")
    for comment in reversed(conflict_comments(easyconfig)):
        if comment.number in numbers:
            line = lines[comment.line - 1]
            code = re.split(rb"[ \t]?[ \t]?#[ \t]*ecgen:[ \t]*conflict", line)[0].rstrip()
            lines[comment.line - 1 : comment.line] = [code + b"\r" * line.endswith(b"\r")] if code else []
    return Easyconfig.parse(easyconfig.path, b"\n".join(lines))
