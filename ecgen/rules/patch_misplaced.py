"""A hunk that fuzz puts into another definition than the patch meant."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject

CODE = "patch-misplaced"


def check(subject: Subject) -> Iterator[Fault]:
    for name, trial in subject.trials.items():
        from ecgen.source.placement import misplacement

        if not trial.problem and (cause := misplacement(trial, name)):
            yield subject.patch_fault(name, f"{name} applies only with fuzz, and {cause}")
