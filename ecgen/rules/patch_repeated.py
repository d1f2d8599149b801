"""A patch that is listed twice, and so fails the second time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-repeated"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for patch, count in Counter(inputs.easyconfig.patches).items():
        if count > 1:
            line = inputs.easyconfig.line_of("patches", patch.name, occurrence=1)
            yield Fault(line, f"{patch.name} is listed twice", is_error=True, file=patch.name)
