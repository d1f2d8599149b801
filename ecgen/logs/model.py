"""What was read: one run for each build."""

from __future__ import annotations

from typing import NamedTuple

from ecgen.target import Host, Target


class Failure(NamedTuple):
    """Has a suite, a case, or both."""

    suite: str | None
    cls: str | None = None
    case: str | None = None
    signal: str | None = None
    message: str | None = None

    def __str__(self) -> str:
        return "::".join(part for part in (self.suite, self.cls, self.case) if part)


class Run(NamedTuple):
    """One build."""

    origin: str  # the file that it was read from
    easyconfig: str | None
    target: Target
    host: Host
    outcome: str | None  # "success" or "failed"
    failures: list[Failure]
    uncounted: list[str]  # suites whose failures the easyblock could not count
    errors: list[str]  # lines that report an exception
    facts: dict[str, str]  # what else bears on the outcome, such as the count of failures and its limit
