"""Parses a source's Python files, which may be newer than the Python that runs ecgen."""

from __future__ import annotations

import ast
import warnings


def parse_python(content: bytes | None) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return None if content is None else ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
