"""A name that the patches leave undefined in a Python file. It fails only when that line runs, hours into the tests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ecgen.patches.outline import parse_python
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "name-undefined"
_LONG_STRING = re.compile(rb"""("{3}[^"]*(?:"(?!"")[^"]*)*"{3}|'{3}[^']*(?:'(?!'')[^']*)*'{3})""")
# def test_add(self):, or at the top of a file, op_db: list[OpInfo] = [
_DEFINITION = re.compile(rb"\n( *)(?:(?:async def|def|class) |(?<=\n)(?=\w+(?:: .*)? = [\[{(]\r?\n))(\w+)")
_TABLE_ENTRY = re.compile(rb"\n {4}\w+Info\(")  # OpInfo("add", ...),


class _Names(NamedTuple):
    """What pyflakes knows of one file."""

    undefined: dict[str, int]  # with the line of the first use
    defined: set[str]  # at the top of the file


def check(inputs: BuildInputs) -> Iterator[Fault]:
    if inputs.applied is None:
        return
    series = inputs.applied.series
    results = {name: result for name, result in series.results.items() if not result.problem}
    for path in dict.fromkeys(path for result in results.values() for path in result.changed if path.endswith(".py")):
        before, after = series.source.source.read(path) or b"", series.source.read(path)
        if after is None or inputs.applied.may_lack_change(path) or not _may_lack_names(before, after):
            continue
        patches = [name for name, result in results.items() if path in result.changed]
        old, new = _read_names(before), _read_names(after)
        if old is None or new is None:
            state = "is not valid Python after the patches" if old else "is not valid in this Python"
            yield inputs.patch_fault(patches[-1], f"{path} {state}, so its names are not checked")
            continue
        for name, line in new.undefined.items():
            if name not in old.undefined:
                mentions = (patch for patch in reversed(patches) if name.encode() in results[patch].patch.content)
                patch = next(mentions, patches[-1])
                yield inputs.patch_fault(patch, f"{patch} leaves {name} undefined in {path}:{line}")


def _may_lack_names(before: bytes, after: bytes) -> bool:
    """Compare the two without the parts that they share, since pyflakes takes a second for a file of tests."""
    strings = [_LONG_STRING.split(code) for code in (before, after)]
    shared = set(strings[0][1::2]).intersection(strings[1])
    codes = [b"".join(b"''" if part in shared else part for part in side) for side in strings]
    for indent in (0, 4, 8):
        statements = [list(_split_statements(code, indent)) for code in codes]
        shared = set(statements[0]).intersection(statements[1])
        codes = [b"".join(_shorten(part, indent) if part in shared else part for part in side) for side in statements]
    old, new = map(_read_names, codes)
    if old is None or new is None or new.undefined.keys() - old.undefined.keys():
        return True
    return any(re.search(rb"\b%s\b" % re.escape(name.encode()), after) for name in old.defined - new.defined)


def _split_statements(code: bytes, indent: int) -> Iterator[bytes]:
    """Cut the code before each line of at most that indentation. Decorators stay with their definition."""
    statement = b""
    for piece in re.split(rb"\n(?= {0,%d}[^\s#])(?! {%d}[)\]}])" % (indent, indent), code):
        statement += b"\n" + piece
        if not piece.lstrip().startswith(b"@"):
            yield statement
            statement = b""
    yield statement


def _shorten(statement: bytes, indent: int) -> bytes:
    """Return what binds the same name as a definition of that indentation. Other statements stay."""
    margin = b"\n" + b" " * indent
    if not statement.startswith(margin):
        return statement
    if _TABLE_ENTRY.match(statement):
        return b""
    find = _DEFINITION.search if statement.startswith(margin + b"@") else _DEFINITION.match
    definition = find(statement)
    return b"\n%s%s = 0" % definition.groups() if definition else statement


def _read_names(code: bytes) -> _Names | None:
    """Return None for what this Python cannot parse."""
    from pyflakes.checker import Checker, ModuleScope
    from pyflakes.messages import UndefinedName

    if (module := parse_python(code)) is None:
        return None
    try:
        checker = Checker(module, withDoctest=False)
    except RecursionError:
        return None
    uses = sorted((use.lineno, use.message_args[0]) for use in checker.messages if isinstance(use, UndefinedName))
    defined = {name for scope in checker.deadScopes if isinstance(scope, ModuleScope) for name in scope}
    return _Names({name: line for line, name in reversed(uses)}, defined)
