"""The least versions that CMake files insist on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ecgen.software.requirements import Need, Requirement, line_at, text_of

if TYPE_CHECKING:
    from ecgen.patches.apply import PatchedSource

CMAKE_LISTS = "CMakeLists.txt"
_NUMBER = r"\"?([0-9]+(?:\.[0-9]+)*)"


def code_of(source: PatchedSource, file: str) -> str:
    """With the same lines, but no comments."""
    comment = r"(?s)#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*"
    return re.sub(comment, lambda found: "\n" * found[0].count("\n"), text_of(source, file))


def least_cmake(source: PatchedSource) -> Iterator[Requirement]:
    """One that stands within an `if` is for some builds only."""
    code = code_of(source, CMAKE_LISTS)
    for found in re.finditer(rf"(?i)\bcmake_minimum_required\s*\(\s*VERSION\s+{_NUMBER}", code):
        blocks = re.findall(r"(?im)^[ \t]*(end)?(?:if|function|macro)[ \t]*\(", code[: found.start()])
        if 2 * sum(map(bool, blocks)) == len(blocks):
            yield Requirement(Need.TOOL, "CMake", f">={found[1]}", CMAKE_LISTS, line_at(code, found.start()))
            return


def fatal_below(source: PatchedSource, file: str, variable: str, module: str) -> Iterator[Requirement]:
    """Each `if(VARIABLE VERSION_LESS X)` that does nothing but stop the build."""
    code = code_of(source, file)
    for found in re.finditer(rf'if\s*\(\s*{variable} VERSION_LESS {_NUMBER}"?\s*\)\s*message\(\s*FATAL_ERROR', code):
        yield Requirement(Need.TOOL, module, f">={found[1]}", file, line_at(code, found.start()))
