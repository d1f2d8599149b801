"""A variable that is set for the tests, but does not get to them."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "variable-lost"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    if not inputs.software.has_knowledge:
        return
    command = easyconfig.test_command
    for word in command.lost:
        cause = "export it, or put it just before %(python)s"
        if winner := command.settings.get(str(word.name)):
            cause = f"{winner.text} in {winner.parameter} overrides it"
        message = f"{word.text} in {word.parameter} never reaches the tests: {cause}"
        yield Fault(easyconfig.line_of(word.parameter), message)
