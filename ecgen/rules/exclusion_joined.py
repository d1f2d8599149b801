"""Two suites that Python joins into one name, because the comma between them is lost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "exclusion-joined"
_WHOLE_NAME = re.compile(r" *[^\W_](?:[\w/.]*[^\W_])? *")


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    excluded = list(inputs.exclusions)
    for node in easyconfig.literals_of("excluded_tests"):
        pieces = inputs.pieces_of(node)
        # A long name may be split on purpose, but then not into two whole names.
        if len(pieces) < 2 or not all(map(_WHOLE_NAME.fullmatch, pieces)):
            continue
        message = f"a comma is lost after {pieces[0]!r}, which makes the name {node.value!r}"
        for arch in dict.fromkeys(exclusion.arch for exclusion in excluded if exclusion.name == node.value):
            repair = partial(Draft.split_exclusion, arch=arch, joined=str(node.value), pieces=pieces)
            yield Fault(node.lineno, message, is_error=True, repair=repair)
