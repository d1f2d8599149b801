"""What the other easyconfigs of a version say about a fix, both those that have it and those that lack it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from ecgen.decide.catalogue import observed_fixes
from ecgen.fixes.base import Fix, Label
from ecgen.kb.schema import Observation
from ecgen.target import Target
from ecgen.workspace.siblings import Standing, standing

_LIMITS = ("older", "newer", "cuda")


class Vote(NamedTuple):
    """Who has a fix, and who does without."""

    fix: Fix
    holders: list[Observation]  # nearest first
    lackers: list[Observation]
    applies: bool  # the siblings settle that the target needs it


def votes(target: Target, nearest: Sequence[Observation], settled: Iterable[Label]) -> Iterator[Vote]:
    """A vote on each other fix that any sibling has, in the order of the nearest."""
    done = set(settled)
    fixes_of = {sibling: observed_fixes(sibling) for sibling in nearest}
    standings = {sibling: standing(sibling.target) for sibling in nearest}
    for fixes in fixes_of.values():
        for label in (label for label in fixes if label not in done):
            done.add(label)
            holders = [sibling for sibling in nearest if label in fixes_of[sibling]]
            lackers = [sibling for sibling in nearest if label not in fixes_of[sibling]]
            having, lacking = (tuple(standings[it] for it in side) for side in (holders, lackers))
            yield Vote(fixes[label], holders, lackers, _applies(standing(target), having, lacking))


@lru_cache(maxsize=1024)  # most fixes split the siblings in the same few ways
def _applies(own: Standing, having: tuple[Standing, ...], lacking: tuple[Standing, ...]) -> bool:
    """Whether the simplest explanation of who has the fix, and who lacks it, takes in the target too.

    A fix may be for newer toolchains only, for older ones only, or for CUDA only. Each such limit is assumed
    only if it takes that to explain a sibling without the fix.
    """
    if not lacking:
        return True
    oldest, newest = min(other.age for other in having), max(other.age for other in having)
    needs_cuda = all(other.has_cuda for other in having)

    def beyond(other: Standing) -> set[str]:
        passed = (other.age < oldest, other.age > newest, needs_cuda and not other.has_cuda)
        return {limit for limit, is_passed in zip(_LIMITS, passed) if is_passed}

    explicable = [limits for limits in map(beyond, lacking) if limits]
    if len(lacking) - len(explicable) >= len(having):
        return False  # as many of their like do without it
    choices = [set(chosen) for size in range(4) for chosen in combinations(_LIMITS, size)]
    enough = [chosen for chosen in choices if all(chosen & limits for limits in explicable)]
    assumed = {limit for chosen in enough if len(chosen) == len(enough[0]) for limit in chosen}
    if len(having) == 1 and assumed - {"cuda"}:
        assumed |= {"older", "newer"}  # one file is too little to tell in which direction the fix reaches
    return not assumed & beyond(own)
