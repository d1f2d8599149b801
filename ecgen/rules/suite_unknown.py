"""An exclusion that the runner does not know. It stops there, hours into the build."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.suites import SUITE_NAME
from ecgen.text import did_you_mean

CODE = "suite-unknown"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    suites = inputs.suites
    for excluded in inputs.exclusions:
        for name in excluded.name.split():
            if name.endswith(".py") or name.startswith("cpp/"):
                continue  # another rule's, or known only after the build
            if not re.fullmatch(SUITE_NAME, name) or (suites is not None and name not in suites):
                message = f"{inputs.software.runner} knows no suite {name}{did_you_mean(name, suites or ())}"
                yield Fault(inputs.line_of(excluded), message, is_error=True)
