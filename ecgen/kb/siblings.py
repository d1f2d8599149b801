"""What the other easyconfigs of a PyTorch version say about a fix, both those that have it and those that lack it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from functools import cache
from itertools import combinations
from typing import NamedTuple

from ecgen.kb.offers import Offer, keyed_fixes
from ecgen.kb.schema import Observation
from ecgen.plan import Key
from ecgen.target import Target
from ecgen.text import natural


class Vote(NamedTuple):
    offer: Offer
    holders: list[Observation]  # nearest first
    lackers: list[Observation]
    applies: bool  # the siblings settle that the target needs it


def by_distance(target: Target, siblings: Sequence[Observation]) -> list[Observation]:
    own = _place(target)
    ages = sorted({own.age, *(_place_of(sibling).age for sibling in siblings)})

    def distance(sibling: Observation) -> tuple[object, ...]:
        other = _place_of(sibling)
        steps = ages.index(other.age) - ages.index(own.age)
        return other.has_cuda != own.has_cuda, abs(steps), steps > 0, sibling.cuda != target.cuda, sibling.file

    return sorted(siblings, key=distance)


def votes(target: Target, siblings: Sequence[Observation], settled: Set[Key]) -> Iterator[Vote]:
    """A vote on each other fix that any sibling has, in the order of the nearest."""
    nearest = by_distance(target, siblings)
    done = set(settled)
    for fixes in map(keyed_fixes, nearest):
        for key in (key for key in fixes if key not in done):
            done.add(key)
            holders = [sibling for sibling in nearest if key in keyed_fixes(sibling)]
            lackers = [sibling for sibling in nearest if key not in keyed_fixes(sibling)]
            applies = not lackers or _applies(_place(target), [*map(_place_of, holders)], [*map(_place_of, lackers)])
            yield Vote(fixes[key], holders, lackers, applies)


def is_about_gpus(offer: Offer) -> bool:
    return bool(re.search(r"(?i)(?<!without[-_])(?<!no[-_])(cuda|cudnn|nccl|gpu|nvrtc|cutlass)", offer.change.value))


def names_a_cuda_version(offer: Offer) -> bool:
    return bool(re.search(r"(?i)cuda[-_]?[0-9]", offer.change.value))


class _Place(NamedTuple):
    age: tuple[object, ...]
    has_cuda: bool


def _applies(place: _Place, having: list[_Place], lacking: list[_Place]) -> bool:
    """Whether the simplest explanation of who has the fix, and who lacks it, takes in the target too.

    A fix may be for newer toolchains only, for older ones only, or for CUDA only. Each such limit is assumed
    only if it takes that to explain a sibling without the fix.
    """
    oldest, newest = min(other.age for other in having), max(other.age for other in having)
    needs_cuda = all(other.has_cuda for other in having)

    def beyond(other: _Place) -> set[str]:
        limits = {"older": other.age < oldest, "newer": other.age > newest, "cuda": needs_cuda and not other.has_cuda}
        return {limit for limit, is_passed in limits.items() if is_passed}

    explicable = [limits for limits in map(beyond, lacking) if limits]
    if len(lacking) - len(explicable) >= len(having):
        return False  # as many of their like do without it
    choices = [set(chosen) for size in range(4) for chosen in combinations(("older", "newer", "cuda"), size)]
    enough = [chosen for chosen in choices if all(chosen & limits for limits in explicable)]
    assumed = set().union(*(chosen for chosen in enough if len(chosen) == len(enough[0])))
    if len(having) == 1 and assumed - {"cuda"}:
        assumed |= {"older", "newer"}  # one file is too little to tell in which direction the fix reaches
    return not assumed & beyond(place)


@cache
def _place_of(sibling: Observation) -> _Place:
    return _place(sibling.target)


def _place(target: Target) -> _Place:
    return _Place(_age(target), target.has_cuda)


def _age(target: Target) -> tuple[object, ...]:
    """The GCC version, and for a toolchain newer than any that ecgen knows, its generation."""
    return (0, natural(target.gcc)) if target.gcc else (1, target.toolchain.generation if target.toolchain else ())
