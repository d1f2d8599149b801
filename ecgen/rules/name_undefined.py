"""A name that the patches leave undefined in a Python file. It fails only when that line runs, hours into the tests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ecgen.patches.outline import parse_python
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "name-undefined"
# The rest of a line, and then each that is deeper, closes a bracket, or has no code.
_BODY = rb".*\n(?:(?:(?P=indent)(?! *#)[ )\]}].*| *#.*|\r?)\n)*"
_DEFINITION = rb"(?:@" + _BODY + rb"(?P=indent)){0,20}(?:async def|def|class) (?P<name>\w+)" + _BODY
_ASSIGNMENT = rb"\g<indent>\g<name> = 0\n"
# The parts of a file that can be left out where no patch touches them, each with what then stands in its place.
_PARTS = (
    (rb"(?s)(\"{3}|'{3}).*?\1", b"''"),
    (rb"(?m)^(?P<indent>)(?P<name>\w+)(?:: .*)? = [\[{(](?=\r?$)" + _BODY, _ASSIGNMENT),
    *((rb"(?m)^(?P<indent> {%d})" % depth + _DEFINITION, _ASSIGNMENT) for depth in (0, 4, 8)),
    (rb"(?m)^(?P<indent> {4})\w+Info\(" + _BODY, b""),  # an entry of a table, such as OpInfo("add", ...)
)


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
    codes = [before, after]
    for pattern, stand_in in _PARTS:
        shared = set.intersection(*({part[0] for part in re.finditer(pattern, code)} for code in codes))
        codes = [re.sub(pattern, partial(_shorten, shared, stand_in), code) for code in codes]
    old, new = map(_read_names, codes)
    if old is None or new is None or new.undefined.keys() - old.undefined.keys():
        return True
    return any(re.search(rb"\b%s\b" % re.escape(name.encode()), after) for name in old.defined - new.defined)


def _shorten(shared: set[bytes], stand_in: bytes, part: re.Match[bytes]) -> bytes:
    return part.expand(stand_in) if part[0] in shared else part[0]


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
