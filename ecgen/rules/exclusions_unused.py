"""Exclusions that the test command never gets."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.subject import Fault, Subject

CODE = "exclusions-unused"


def check(subject: Subject) -> Iterator[Fault]:
    easyconfig = subject.easyconfig
    if any(easyconfig.exclusions.values()) and not easyconfig.test_command.uses_exclusions:
        line = easyconfig.line_of("runtest") or easyconfig.line_of("excluded_tests")
        yield Fault(line, "excluded_tests has no effect: runtest lacks %(excluded_tests)s")
