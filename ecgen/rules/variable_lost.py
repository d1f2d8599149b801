"""A variable that is set for the tests, but does not get to them."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "variable-lost"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    if inputs.software.has_knowledge:
        command = easyconfig.test_command
        for word in command.lost:
            name = word.text.partition("=")[0]
            winner = command.settings.get(name)
            cause = (
                f"{winner.text} in {winner.parameter} overrides it"
                if winner
                else "export it, or put it just before %(python)s"
            )
            yield Fault(
                easyconfig.line_of(word.parameter), f"{word.text} in {word.parameter} never reaches the tests: {cause}"
            )
