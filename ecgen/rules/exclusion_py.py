"""An exclusion written as a file. `run_test.py` stops at it before any test runs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.subject import Fault, Subject
from ecgen.suites import tidy_suite

CODE = "exclusion-py"


def check(subject: Subject) -> Iterator[Fault]:
    for excluded in subject.exclusions:
        if excluded.name.rstrip().endswith(".py"):
            suite = tidy_suite(excluded.name)
            mend = partial(Draft.replace_exclusion, arch=excluded.arch, old=excluded.name, new=[suite])
            yield Fault(
                subject.line_of(excluded), f"run_test.py rejects {excluded.name!r}; the suite is {suite}", True, mend
            )
