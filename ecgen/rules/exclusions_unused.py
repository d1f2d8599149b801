"""Exclusions that the test command never gets."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "exclusions-unused"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    if any(easyconfig.exclusions.values()) and not easyconfig.test_command.uses_exclusions:
        line = easyconfig.line_of("runtest") or easyconfig.line_of("excluded_tests")
        yield Fault(line, "excluded_tests has no effect: runtest lacks %(excluded_tests)s")
