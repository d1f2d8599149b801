"""A blank in an exclusion. The shell drops it today, but no tool that compares names does."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.subject import Fault, Subject

CODE = "exclusion-blank"


def check(subject: Subject) -> Iterator[Fault]:
    for excluded in subject.exclusions:
        words = excluded.name.split()
        if words != [excluded.name]:
            mend = partial(Draft.replace_exclusion, arch=excluded.arch, old=excluded.name, new=words)
            what = "has a stray blank" if words else "is empty"
            yield Fault(subject.line_of(excluded), f"the exclusion {excluded.name!r} {what}", mend=mend)
