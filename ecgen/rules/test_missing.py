"""A script in `tests` that EasyBuild would not find. Most easyblocks look for it only after the installation."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "test-missing"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    for entry in easyconfig.get("tests", list[Any]()):
        if not isinstance(entry, str):
            continue  # some easyblocks have a form of their own
        script = easyconfig.resolve(entry)
        if "%(" in script or "://" in script or _is_found(inputs, script):
            continue
        line = easyconfig.line_of("tests", script)
        if os.path.isabs(script):
            yield Fault(line, f"the test {script} does not exist on this machine", file=script)
        else:
            message = f"the test {script} is neither beside the easyconfig nor on the robot or source path"
            # It may come with EasyBuild, so this is sure only if an installation is in sight.
            yield Fault(line, message, is_error=bool(inputs.finder.locator.installed), file=script)


def _is_found(inputs: BuildInputs, script: str) -> bool:
    if os.path.exists(script) or any(inputs.finder.copies(script)):
        return True
    return bool(inputs.finder.locator.released(inputs.easyconfig.name, script))
