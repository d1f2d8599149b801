"""An exclusion that `run_test.py` does not know. It stops there, hours into the build."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject
from ecgen.suites import SUITE_NAME
from ecgen.text import did_you_mean

CODE = "suite-unknown"


def check(subject: Subject) -> Iterator[Fault]:
    suites = subject.suites
    for excluded in subject.exclusions:
        for name in excluded.name.split():
            if name.endswith(".py") or name.startswith("cpp/"):
                continue  # another rule's, or known only after the build
            if not re.fullmatch(SUITE_NAME, name) or (suites is not None and name not in suites):
                message = f"run_test.py knows no suite {name}{did_you_mean(name, suites or ())}"
                yield Fault(subject.line_of(excluded), message, is_error=True)
