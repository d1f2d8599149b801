"""A blank in an exclusion. The shell drops it today, but no tool that compares names does."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "exclusion-blank"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for excluded in inputs.exclusions:
        words = excluded.name.split()
        if words != [excluded.name]:
            repair = partial(Draft.replace_exclusion, arch=excluded.arch, old=excluded.name, new=words)
            what = "has a stray blank" if words else "is empty"
            yield Fault(inputs.line_of(excluded), f"the exclusion {excluded.name!r} {what}", repair=repair)
