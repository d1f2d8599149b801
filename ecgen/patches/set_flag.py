"""The recipe that sets a top-level flag in one of PyTorch's Python files."""

from __future__ import annotations

import ast
import re

from ecgen.patches.patch import Patch, encode
from ecgen.patches.syntax import parse_python
from ecgen.patches.writing import unified_diff
from ecgen.resources import render


def diff_from_source(path: str, content: bytes | None, flag: str, value: str) -> str | None:
    """None if the file has no such flag."""
    module = parse_python(content)
    if content is None or module is None:
        return None
    assignments = [
        node for node in module.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == flag
    ]
    if len(assignments) != 1:
        return None
    node, lines = assignments[0], content.splitlines(keepends=True)
    last = (node.end_lineno or node.lineno) - 1
    lines[node.lineno - 1 : last + 1] = [encode(f"{flag} = {value}") + lines[last][node.end_col_offset :]]
    return unified_diff(path, content, b"".join(lines)) or None


def diff_from_memory(path: str, line: int, flag: str, was: str, value: str) -> str:
    """A hunk without context, for when no source is at hand. GNU patch finds the line even if it has moved."""
    return render("set-flag.diff.j2", path=path, line=line, flag=flag, was=was, value=value)


def sets_flag(patch: Patch, path: str, flag: str, value: str) -> bool:
    wanted = re.compile(rf"\+{re.escape(flag)} *= *{re.escape(value)} *(#.*)?")
    hunks = (hunk for diff in patch.files if diff.likely_path == path for hunk in diff.hunks)
    return any(wanted.fullmatch(line) for hunk in hunks for line in hunk.lines)
