"""What the other easyconfigs of a PyTorch version say about a fix, both those that have it and those that lack it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.kb.offers import Key, Offer, observed_fixes
from ecgen.kb.schema import Observation
from ecgen.target import Target
from ecgen.text import natural


class Vote(NamedTuple):
    offer: Offer
    holders: list[Observation]  # nearest first
    lackers: list[Observation]
    applies: bool  # the siblings settle that the target needs it


def by_distance(target: Target, siblings: Sequence[Observation]) -> list[Observation]:
    ages = sorted({_age(other) for other in (target, *(sibling.target for sibling in siblings))})

    def distance(sibling: Observation) -> tuple[object, ...]:
        other = sibling.target
        steps = ages.index(_age(other)) - ages.index(_age(target))
        return other.has_cuda != target.has_cuda, abs(steps), steps > 0, other.cuda != target.cuda, sibling.file

    return sorted(siblings, key=distance)


def votes(target: Target, siblings: Sequence[Observation]) -> list[Vote]:
    """A vote on each fix that any sibling has, in the order of the nearest."""
    nearest = by_distance(target, siblings)
    offers: dict[Key, Offer] = {}
    holders: dict[Key, dict[str, Observation]] = {}
    for sibling in nearest:
        for offer in observed_fixes(sibling):
            offers.setdefault(offer.key, offer)
            holders.setdefault(offer.key, {})[sibling.file] = sibling
    places = {sibling.file: _place(sibling.target) for sibling in nearest}
    found = []
    for key, offer in offers.items():
        lackers = [sibling for sibling in nearest if sibling.file not in holders[key]]
        having, lacking = {places[file] for file in holders[key]}, {places[lacker.file] for lacker in lackers}
        found.append(Vote(offer, list(holders[key].values()), lackers, _applies(_place(target), having, lacking)))
    return found


def is_about_gpus(offer: Offer) -> bool:
    return bool(re.search(r"(?i)(?<!without[-_])(?<!no[-_])(cuda|cudnn|nccl|gpu|nvrtc|cutlass)", offer.change.value))


class _Place(NamedTuple):
    age: tuple[object, ...]
    has_cuda: bool

    def leads_to(self, other: _Place) -> bool:
        """A newer toolchain and CUDA bring new failures, and seldom take old ones away."""
        return self.age <= other.age and self.has_cuda <= other.has_cuda


def _applies(place: _Place, having: set[_Place], lacking: set[_Place]) -> bool:
    """Either no sibling does without the fix, or one that leads to the target has it, as do all that it leads to."""
    starts = (start for start in having if start.leads_to(place))
    return not lacking or any(not any(start.leads_to(other) for other in lacking) for start in starts)


def _place(target: Target) -> _Place:
    return _Place(_age(target), target.has_cuda)


def _age(target: Target) -> tuple[object, ...]:
    """The GCC version, and for a toolchain newer than any that ecgen knows, its generation."""
    return (0, natural(target.gcc)) if target.gcc else (1, target.toolchain.generation if target.toolchain else ())
