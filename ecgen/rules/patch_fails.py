"""A patch that does not apply, after those before it."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject

CODE = "patch-fails"


def check(subject: Subject) -> Iterator[Fault]:
    for name, trial in subject.trials.items():
        if trial.problem:
            yield subject.patch_fault(name, f"{name} does not apply: {trial.problem}", is_error=True)
