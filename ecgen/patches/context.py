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

_Pair = tuple[str, str]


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
    def _lines_with(self) -> dict[_Pair, list[int]]:
        index = defaultdict(list)
        for number, words in enumerate(self._by_line):
            for pair in _pairs(words):
                index[pair].append(number)
        return index

    def fit(self, block: Block, lines: range) -> Fit:
        start, end = self._words_above(lines.start), self._words_above(lines.stop)
        above = _weigh_pairs(words_of(block.before[-40:])[::-1], self._words[max(0, start - 2 * _REACH) : start][::-1])
        below = _weigh_pairs(words_of(block.after[:40]), self._words[end : end + 2 * _REACH])
        sides = [(matched, total) for matched, total in (above, below) if total]
        if not sides:
            return Fit(0, 0, lines)
        share = sum(matched for matched, _ in sides) / sum(total for _, total in sides)
        return Fit(share, min(matched / total for matched, total in sides), lines)

    def places(self, block: Block, within: range | None = None) -> list[Fit]:
        """List the places that the lines of the block point to, best first."""
        within = within or range(len(self.lines) + 1)
        before = block.before[-12:]
        votes: dict[int, float] = defaultdict(float)
        for offset, line in enumerate([*before, *block.removed, *block.after[:12]], -len(before)):
            for pair in _pairs(_WORD.findall(line)):
                numbers = self._lines_with.get(pair, ())
                if len(numbers) > 500:  # too common to point anywhere
                    continue
                for start in (number - offset for number in numbers if number - offset in within):
                    votes[start] += 1 / len(numbers) / (1 + abs(offset) / _NEAR)
        starts = sorted(votes, key=votes.__getitem__, reverse=True)[:_MOST_PLACES]
        fits = (self.fit(block, range(start, start + len(block.removed))) for start in starts)
        return sorted(fits, key=lambda fit: fit.share, reverse=True)

    def rival(self, block: Block, lines: range, within: range | None = None) -> Fit | None:
        """Return the best place other than these lines, and those right beside them."""
        for fit in self.places(block, within):
            is_apart = fit.lines.stop < lines.start - 1 or fit.lines.start > lines.stop + 1
            if is_apart and self._words_above(fit.lines.start) != self._words_above(lines.start):
                return fit
        return None

    def _words_above(self, line_index: int) -> int:
        return self._starts[min(line_index, len(self.lines))]


@lru_cache(maxsize=4)
def words_in(content: bytes) -> Words:
    return Words(decode(content).split("\n"))


def words_of(lines: Sequence[str]) -> list[str]:
    return _WORD.findall("\n".join(lines))


def _pairs(words: Sequence[str]) -> list[_Pair]:
    """_Pair each word with the one before it."""
    return list(zip(["", *words], words))


def _weigh_pairs(old: list[str], new: list[str]) -> tuple[float, float]:
    """Return the weight of the old pairs that are found again, and of all. Both lists lead away from the block."""
    positions = defaultdict(list)
    for distance, pair in enumerate(_pairs(new)):
        positions[pair].append(distance)
    matched = total = 0.0
    for distance, pair in enumerate(_pairs(old[:_REACH])):
        weight = 1 / (1 + distance / _NEAR)
        total += weight
        if pair in positions:
            matched += weight / (1 + min(abs(distance - other) for other in positions[pair]) / (_NEAR + distance))
    return matched, total
