"""An exclusion that is there twice, or for one architecture as well as for all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "exclusion-repeated"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for_all = {name.strip() for name in inputs.easyconfig.exclusions.get("", ())}
    earlier = set()
    for excluded in inputs.exclusions:
        suite = excluded.name.strip()
        if (excluded.arch, suite) in earlier:
            repair = partial(Draft.replace_exclusion, arch=excluded.arch, old=excluded.name, new=[])
            yield Fault(inputs.line_of(excluded), f"{suite} is excluded twice", repair=repair)
        elif excluded.arch and suite in for_all:
            yield Fault(
                inputs.line_of(excluded), f"{suite} is excluded twice: on {excluded.arch}, and on all architectures"
            )
        earlier.add((excluded.arch, suite))
