"""A key of `excluded_tests` that no machine matches, such as `aarch64`. EasyBuild says nothing about it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.target import ARCHITECTURES, find_arch

CODE = "arch-ignored"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    for key in easyconfig.exclusions:
        if key and key not in ARCHITECTURES:
            meant = find_arch(key)
            advice = f"it spells that {meant}" if meant else f"it knows {', '.join(ARCHITECTURES)}"
            repair = partial(Draft.move_exclusions, old=key, new=meant) if meant else None
            yield Fault(
                easyconfig.line_of("excluded_tests", key), f"EasyBuild ignores the key {key!r}; {advice}", repair=repair
            )
