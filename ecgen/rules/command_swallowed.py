"""A command that has become the separator of `.join`, as in `'pytest' ' --ignore='.join(files)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "command-swallowed"
_JOIN = re.compile(rb"\.join\(")
_COMMAND_AND_OPTION = re.compile(r"[\w%./][^\s'\"]+ +(\S+ +)*-")  # pytest --ignore=


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for node in inputs.nodes_around(_JOIN):
        if not isinstance(node, ast.Attribute) or node.attr != "join":
            continue
        pieces = inputs.pieces_of(node.value)
        separator = "".join(pieces)
        # A separator may be split too, but then it begins with a blank or an operator.
        if (len(pieces) > 1 and not re.match(r"\s|\\n|[;&|,]", separator)) or _COMMAND_AND_OPTION.match(separator):
            cause = f"all of {separator!r} is the separator of .join, and so is repeated between the items"
            yield Fault(node.lineno, f"{cause}; put a + between the command and the separator")
