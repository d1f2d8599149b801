"""A patch that `bump` could not port, and that has been neither mended nor given up."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.easyconfig.conflicts import conflict_comments
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "patch-conflict"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for comment in conflict_comments(inputs.easyconfig):
        advice = "mend it with `ecgen patch open`, or delete this comment to do without it"
        yield Fault(comment.line, f"{comment.patch} is in conflict; {advice}", is_error=True, file=comment.patch)
