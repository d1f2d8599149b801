"""A lone % in `runtest`. The easyblock formats that string, and crashes on it once the build is done."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "runtest-percent"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    runtest = easyconfig.values.get("runtest")
    if inputs.software.has_knowledge and isinstance(runtest, str):
        for word in runtest.split():
            if "%" in re.sub(r"%%|%\(\w+\)s", "", word):
                message = f"the % in {word} must be written %% in runtest"
                yield Fault(easyconfig.line_of("runtest"), message, is_error=True)
