"""A key that stands twice in `excluded_tests`. Python keeps only the last list."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "arch-repeated"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for statement in inputs.easyconfig.statements_of("excluded_tests"):
        value = getattr(statement, "value", None)
        keys = [key for key in value.keys if isinstance(key, ast.Constant)] if isinstance(value, ast.Dict) else []
        earlier_keys = set()
        for key in keys:
            if key.value in earlier_keys:
                yield Fault(key.lineno, f"the key {key.value!r} is repeated, so its first list has no effect")
            earlier_keys.add(key.value)
