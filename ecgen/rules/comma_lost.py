"""Two strings of a list that Python joins into one item, because the comma between them is lost."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "comma-lost"
_ADJACENT_STRINGS = re.compile(rb"""['"](?:\s|#[^\n]*\n)+[rRfFuU]{0,2}['"]""")
_LONG = 80  # characters, from which an item may be split for the length of its line


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    for node in inputs.nodes_around(_ADJACENT_STRINGS):
        for item in node.elts if isinstance(node, (ast.List, ast.Tuple, ast.Set)) else ():
            while isinstance(item, ast.BinOp):  # 'bin/a' 'lib/b.%s' % SHLIB_EXT
                item = item.left
            pieces = inputs.pieces_of(item)
            for left, right in zip(pieces, pieces[1:]):
                if _is_split_on_purpose(left, right, "".join(pieces)):
                    continue
                if item not in easyconfig.literals_of("excluded_tests"):  # exclusion-joined has those
                    yield Fault(item.lineno, f"a comma is lost between {left!r} and {right!r}, so they are one item")


def _is_split_on_purpose(left: str, right: str, whole: str) -> bool:
    if re.search(r"(\s|\\n|[;&|,=:(])$", left) or re.match(r"\s|\\n|[;&|,=:)]", right):
        return True
    if left.endswith(("'", '"')) and right.startswith(("'", '"')):
        return True  # one word of the shell, with both kinds of quotes
    is_within_word = " " not in whole or left.endswith(("/", ".", "-", "_")) or right.startswith("/")
    return len(whole) > _LONG and is_within_word and not _have_same_form(left, right)


def _have_same_form(left: str, right: str) -> bool:
    """Whether the two begin with one folder or scheme, or end with one extension, as the items of a list do."""
    patterns = (r"^[^/]+/", r"\.[a-z]+$")
    parts = ([re.findall(pattern, piece) for piece in (left, right)] for pattern in patterns)
    return any(of_left and of_left == of_right for of_left, of_right in parts)
