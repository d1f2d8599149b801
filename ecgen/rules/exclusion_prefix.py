"""An exclusion that drops other suites too, because `-x` matches by prefix."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject
from ecgen.suites import dropped_with
from ecgen.text import listing

CODE = "exclusion-prefix"


def check(subject: Subject) -> Iterator[Fault]:
    suites = subject.suites or set()
    for excluded in subject.exclusions:
        name = excluded.name.strip()
        others = [
            other for other in dropped_with(name, suites) if not subject.easyconfig.excludes(other, excluded.arch)
        ]
        if others and name in suites:
            yield Fault(subject.line_of(excluded), f"excluding {name} also drops {listing(others, 10)}")
