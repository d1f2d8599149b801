"""A patch that is listed twice, and so fails the second time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject

CODE = "patch-repeated"


def check(subject: Subject) -> Iterator[Fault]:
    for patch, count in Counter(subject.easyconfig.patches).items():
        if count > 1:
            line = subject.easyconfig.line_of("patches", patch.name, occurrence=1)
            yield Fault(line, f"{patch.name} is listed twice", is_error=True, file=patch.name)
