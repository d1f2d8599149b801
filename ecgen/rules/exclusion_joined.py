"""Two suites that Python joins into one name, because the comma between them is lost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "exclusion-joined"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    lines = easyconfig.text.splitlines(keepends=True)
    excluded = list(inputs.exclusions)
    for node in easyconfig.literals_of("excluded_tests"):
        code = b"".join(lines[node.lineno - 1 : node.end_lineno])
        code = code[node.col_offset : len(code) - len(lines[(node.end_lineno or 1) - 1]) + (node.end_col_offset or 0)]
        pieces = re.findall(r"""['"]([^'"]*)['"]""", re.sub(r"#.*", "", code.decode(errors="replace")))
        # A long name may be split on purpose, but then not into two whole names.
        if len(pieces) > 1 and all(re.fullmatch(r" *[^\W_](?:[\w/.]*[^\W_])? *", piece) for piece in pieces):
            for arch in dict.fromkeys(found.arch for found in excluded if found.name == node.value):
                repair = partial(Draft.split_exclusion, arch=arch, joined=str(node.value), pieces=pieces)
                yield Fault(
                    node.lineno,
                    f"a comma is lost after {pieces[0]!r}, which makes the name {node.value!r}",
                    True,
                    repair,
                )
