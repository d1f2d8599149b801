"""How well the context of a block fits at a place in a file. It goes by pairs of words, so layout does not count."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

from ecgen.patches.diff import Block, decode

_WORD = re.compile(r"\w+|[{}]")
_REACH = 150  # words of context on each side
_NEAR = 10  # a pair counts half if it is so many words away from the block, or from where it was
_MOST_PLACES = 30

Pair = tuple[str, str]


def words_of(lines: Sequence[str]) -> list[str]:
    return _WORD.findall("\n".join(lines))


def _pairs(words: Sequence[str]) -> list[Pair]:
    return list(zip(words, words[1:]))


class Fit(NamedTuple):
    """The share of a block's context that is found around some lines: in all, and on its worse side."""

    share: float
    worse_side: float
    lines: range


class Words:
    """The words of a file."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self._by_line = [_WORD.findall(line) for line in lines]
        self._words = list(chain.from_iterable(self._by_line))
        self._starts = [0, *accumulate(map(len, self._by_line))]

    @cached_property
    def _lines_with(self) -> dict[Pair, list[int]]:
        index = defaultdict(list)
        for number, words in enumerate(self._by_line):
            for pair in zip(["", *words], words):
                index[pair].append(number)
        return index

    def fit(self, block: Block, lines: range) -> Fit:
        start, end = (self._starts[min(at, len(self.lines))] for at in (lines.start, lines.stop))
        above = _found(words_of(block.before[-40:])[::-1], self._words[max(0, start - 2 * _REACH) : start][::-1])
        below = _found(words_of(block.after[:40]), self._words[end : end + 2 * _REACH])
        sides = [(found, total) for found, total in (above, below) if total]
        if not sides:
            return Fit(0, 0, lines)
        share = sum(found for found, _ in sides) / sum(total for _, total in sides)
        return Fit(share, min(found / total for found, total in sides), lines)

    def places(self, block: Block, within: range | None = None) -> list[Fit]:
        """The places that the lines of the block point to, best first."""
        within = within or range(len(self.lines) + 1)
        before = block.before[-12:]
        votes: dict[int, float] = defaultdict(float)
        for offset, line in enumerate([*before, *block.removed, *block.after[:12]], -len(before)):
            words = _WORD.findall(line)
            occurrences = (self._lines_with.get(pair, ()) for pair in zip(["", *words], words))
            for numbers in (numbers for numbers in occurrences if len(numbers) <= 500):
                for start in (number - offset for number in numbers if number - offset in within):
                    votes[start] += 1 / len(numbers) / (1 + abs(offset) / _NEAR)
        starts = sorted(votes, key=votes.__getitem__, reverse=True)[:_MOST_PLACES]
        fits = (self.fit(block, range(start, start + len(block.removed))) for start in starts)
        return sorted(fits, key=lambda fit: fit.share, reverse=True)

    def rival(self, block: Block, lines: range, within: range | None = None) -> Fit | None:
        """The best place other than these lines, and those right beside them."""
        apart = (
            fit
            for fit in self.places(block, within)
            if fit.lines.stop < lines.start - 1 or fit.lines.start > lines.stop + 1
        )
        return next((fit for fit in apart if self._has_words_between(fit.lines, lines)), None)

    def _has_words_between(self, one: range, other: range) -> bool:
        return self._starts[min(one.start, len(self.lines))] != self._starts[min(other.start, len(self.lines))]


@lru_cache(maxsize=4)
def words_in(content: bytes) -> Words:
    return Words(decode(content).split("\n"))


def _found(old: list[str], new: list[str]) -> tuple[float, float]:
    """The weight of the old pairs that are found again, and of all. Both lists lead away from the block."""
    positions = defaultdict(list)
    for at, pair in enumerate(_pairs(["", *new])):
        positions[pair].append(at)
    found = total = 0.0
    for at, pair in enumerate(_pairs(["", *old[:_REACH]])):
        weight = 1 / (1 + at / _NEAR)
        total += weight
        if pair in positions:
            found += weight / (1 + min(abs(at - other) for other in positions[pair]) / (_NEAR + at))
    return found, total
