"""An exclusion written as a file. The runner stops at it before any test runs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.suites import tidy_suite

CODE = "exclusion-py"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for excluded in inputs.exclusions:
        if excluded.name.rstrip().endswith(".py"):
            suite = tidy_suite(excluded.name)
            repair = partial(Draft.replace_exclusion, arch=excluded.arch, old=excluded.name, new=[suite])
            message = f"{inputs.software.runner} rejects {excluded.name!r}; the suite is {suite}"
            yield Fault(inputs.line_of(excluded), message, is_error=True, repair=repair)
