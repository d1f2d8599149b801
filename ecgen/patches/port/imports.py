"""Gives ported lines the imports that they need. Imports change in every release, so no such hunk is refreshed."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ecgen.patches.diff import Block, Hunk
from ecgen.patches.outline import DEFINITIONS, bound_in, first_line

_STANDARD = ("contextlib", "functools", "math", "os", "platform", "re", "sys", "unittest", "warnings")
_NAMES_ONLY = re.compile(r"[\w\s,()\\]*")


class ImportChanges(NamedTuple):
    """What a block does to the imports."""

    added: dict[str, str]  # the statement for each new name
    dropped: set[str]


def import_changes(hunk: Hunk, block: Block) -> ImportChanges | None:
    """Read a block that only adds names to the top-level imports, or takes some from a list. Else return None."""
    top_lines = [line for line in (hunk.heading, *block.before) if line.strip() and not line[0].isspace()]
    opened = re.match(r"from ([\w.]+) import (?:.*[(,\\])\s*$", top_lines[-1]) if top_lines else None
    old, new = (_parse_imports(lines, opened[1] if opened else None) for lines in (block.removed, block.added))
    if old is None or not new or any(new.get(name, statement) != statement for name, statement in old.items()):
        return None
    return ImportChanges({name: new[name] for name in new if name not in old}, old.keys() - new.keys())


def unbound_names(module: ast.Module, lines: Collection[int]) -> set[str]:
    """Return the names on those lines that no scope around them binds."""
    unbound: set[str] = set()
    stack: list[tuple[ast.AST, set[str]]] = [(module, {*dir(builtins), "__file__", *bound_in(module)})]
    while stack:
        node, bound = stack.pop()
        if isinstance(node, ast.Name) and node.id not in bound:
            unbound.add(node.id)
        inner = bound | bound_in(node) if isinstance(node, DEFINITIONS) else bound
        for child in ast.iter_child_nodes(node):
            first = first_line(child)
            if not first or any(first <= line <= getattr(child, "end_lineno", first) for line in lines):
                stack.append((child, bound if child in getattr(node, "decorator_list", ()) else inner))
    return unbound


def dotted_names(module: ast.Module, lines: Collection[int]) -> set[str]:
    """Return the full names of the attributes that those lines take from imported modules."""
    plain = (alias for node in module.body if isinstance(node, ast.Import) for alias in node.names)
    roots = (alias.name.partition(".")[0] for alias in plain if not alias.asname)
    imported = {root: root for root in roots} | {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in module.body
        if isinstance(node, ast.ImportFrom) and not node.level
        for alias in node.names
    }
    chains = (
        ast.unparse(node) for node in ast.walk(module) if isinstance(node, ast.Attribute) and node.lineno in lines
    )
    parts = (chain.partition(".") for chain in chains if re.fullmatch(r"[\w.]+", chain))
    return {f"{imported[root]}.{rest}" for root, _, rest in parts if root in imported}


def statement_for(name: str, offered: Mapping[str, str]) -> str | None:
    return offered.get(name) or (f"import {name}" if name in _STANDARD else None)


def place_for(statement: str, module: ast.Module) -> int:
    """Return the index of the line that an import goes before: beside one from the same module, or of its kind."""
    imports = [node for node in module.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    if definitions := [node for node in module.body if isinstance(node, (ast.ClassDef, ast.FunctionDef))]:
        imports = [node for node in imports if node.lineno < definitions[0].lineno] or imports[:1]
    source = statement.split()[1]
    same = [node for node in imports if isinstance(node, ast.ImportFrom) and node.module == source]
    plain = [node for node in imports if isinstance(node, ast.Import) and statement.startswith("import ")]
    neighbours: Sequence[ast.stmt] = same or plain[:1] or imports
    if neighbours:
        return neighbours[-1].end_lineno or 0
    if ast.get_docstring(module) is not None:
        return module.body[0].end_lineno or 0
    return first_line(module.body[0]) - 1  # below a #! line and other comments


def _parse_imports(lines: list[str], module: str | None) -> dict[str, str] | None:
    statements = {}
    for line in (line.partition("#")[0].rstrip() for line in lines):
        if match := re.fullmatch(r"import ([\w.]+)(?: as (\w+))?", line):
            statements[match[2] or match[1].partition(".")[0]] = line
            continue
        if match := re.match(r"from ([\w.]+) import\b", line):
            module, line = match[1], line[match.end() :]
        elif line and (module is None or not (line[0].isspace() or line == ")")):
            return None
        if not _NAMES_ONLY.fullmatch(line):
            return None
        for name, alias in re.findall(r"(\w+)(?:\s+as\s+(\w+))?", line):
            if keyword.iskeyword(name):
                return None
            statements[alias or name] = f"from {module} import {name}" + (f" as {alias}" if alias else "")
    return statements
