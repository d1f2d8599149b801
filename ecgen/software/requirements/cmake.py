"""The least versions that CMake files insist on."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.patches.apply import PatchedSource
from ecgen.software.requirements import Need, Requirement, line_at, text_of

CMAKE_LISTS = "CMakeLists.txt"
_NUMBER = r"\"?([0-9]+(?:\.[0-9]+)*)"


def least_cmake(source: PatchedSource) -> Iterator[Requirement]:
    """Yield the first `cmake_minimum_required` outside any `if`, which would make it one for some builds only."""
    code = _read_code(source, CMAKE_LISTS)
    for match in re.finditer(rf"(?i)\bcmake_minimum_required\s*\(\s*VERSION\s+{_NUMBER}", code):
        blocks = re.findall(r"(?im)^[ \t]*(end)?(?:if|function|macro)[ \t]*\(", code[: match.start()])
        if 2 * sum(map(bool, blocks)) == len(blocks):
            yield Requirement(Need.TOOL, "CMake", f">={match[1]}", CMAKE_LISTS, line_at(code, match.start()))
            return


def fatal_below(source: PatchedSource, file: str, variable: str, module: str) -> Iterator[Requirement]:
    """Yield a requirement for each `if(VARIABLE VERSION_LESS X)` that does nothing but stop the build."""
    code = _read_code(source, file)
    for match in re.finditer(rf'if\s*\(\s*{variable} VERSION_LESS {_NUMBER}"?\s*\)\s*message\(\s*FATAL_ERROR', code):
        yield Requirement(Need.TOOL, module, f">={match[1]}", file, line_at(code, match.start()))


def _read_code(source: PatchedSource, file: str) -> str:
    """Return the text of a CMake file with the same lines, but no comments."""
    comment = r"(?s)#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*"
    return re.sub(comment, lambda match: "\n" * match[0].count("\n"), text_of(source, file))
