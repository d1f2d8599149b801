"""A patch file that EasyBuild would not find."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject

CODE = "patch-missing"


def check(subject: Subject) -> Iterator[Fault]:
    for name, content in subject.patch_files.items():
        if content is None:
            yield subject.patch_fault(
                name, f"{name} is neither beside the easyconfig nor on the robot path", is_error=True
            )
