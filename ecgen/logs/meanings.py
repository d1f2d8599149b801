"""What the error of a failure says by itself, for one or for thousands."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ecgen import second_process
from ecgen.logs.errors import Explanation, explain, is_telling, signature

Error = tuple[str, tuple[str, ...]]  # its line, and its details


class Meaning(NamedTuple):
    """What the readers of errors make of one."""

    signature: str
    explanation: Explanation | None
    is_telling: bool


@lru_cache(maxsize=1024)
def meaning_of(error: str, details: tuple[str, ...]) -> Meaning:
    return Meaning(signature(error), explain(error, details), is_telling(error))


def meanings_of(errors: Iterable[Error]) -> dict[Error, Meaning]:
    """Each error is read once, and errors that mean the same share the memory for that."""
    distinct = list(dict.fromkeys(errors))
    shared: dict[Meaning, Meaning] = {}
    meanings = second_process.mapped(meaning_of, distinct)
    return {error: shared.setdefault(meaning, meaning) for error, meaning in zip(distinct, meanings)}
