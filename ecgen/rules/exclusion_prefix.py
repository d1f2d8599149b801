"""An exclusion that drops other suites too, because `-x` matches by prefix."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.suites import dropped_with
from ecgen.text import listing

CODE = "exclusion-prefix"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    suites = inputs.suites or set()
    for excluded in inputs.exclusions:
        name = excluded.name.strip()
        others = [other for other in dropped_with(name, suites) if not inputs.easyconfig.excludes(other, excluded.arch)]
        if others and name in suites:
            yield Fault(inputs.line_of(excluded), f"excluding {name} also drops {listing(others, 10)}")
