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
        if not key or key in ARCHITECTURES:
            continue
        line, message = easyconfig.line_of("excluded_tests", key), f"EasyBuild ignores the key {key!r}"
        if meant := find_arch(key):
            repair = partial(Draft.move_exclusions, old=key, new=meant)
            yield Fault(line, f"{message}; it spells that {meant}", repair=repair)
        else:
            yield Fault(line, f"{message}; it knows {', '.join(ARCHITECTURES)}")
