"""Whether a hunk landed in the definition that it was written for. With fuzz, GNU patch takes any that looks alike."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

from ecgen.patches.apply import FileResult, FileState, HunkResult, PatchResult
from ecgen.patches.diff import Block, Hunk, decode, encode
from ecgen.patches.outline import Kind, Outline, Scope, Scopes, describe, heading_scope, hunk_scope, routines

_WIDE = 100  # lines of context that are taken from the old source
# Shares of the context, as `Words.fit` gives them.
_SURE = 0.9
_CLEAR_LEAD = 0.15
_TOO_LITTLE = 0.2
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
    """The words of a file, for how well the context of a block fits at a place. Layout does not count."""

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
    """Pair each word with the one before it."""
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


class Change(NamedTuple):
    """One block of a hunk, and where it is meant to go."""

    hunk: Hunk
    block: Block
    scopes: Scopes
    landing: HunkResult
    is_exact: bool = False  # GNU patch found all of its context
    old_content: bytes | None = None  # the file that it was known to fit

    @property
    def is_complete(self) -> bool:
        """Whether scopes and context are from the old source. Else they are only what the hunk shows."""
        return self.old_content is not None

    @property
    def landed_at(self) -> int | None:
        return None if self.landing.start is None else self.landing.start + self.block.offset


def misplacement(result: PatchResult, name: str, old: PatchResult | None = None) -> str | None:
    """Say how the first misplaced hunk of a patch went astray, if one did."""
    if not result.has_fuzz and (old is None or old.before == result.before):
        return None
    patch_words = f"{name} {result.patch.description}"
    for file, old_file in result.files_beside(old):
        for change in changes_of(file, old_file, patch_words) if file.state is FileState.APPLIED else ():
            if cause := wrong_place(change, file.path, file.before, patch_words):
                return f"{cause}, in {file.path}"
    return None


def changes_of(file: FileResult, old: FileResult | None, patch_words: str) -> Iterator[Change]:
    """Yield each block of a file's diff, with where it is meant to go.

    `old` is the same diff on the source that it was known to fit. `patch_words` are the patch's name and description.
    """
    if old is None or old.state is not FileState.APPLIED:
        yield from _changes_from_hunks(file)
        return
    outline = outline_of(old.before)
    for change, earlier in zip(_changes_from_hunks(file), _changes_from_hunks(old)):
        start, block = earlier.landed_at, change.block
        if start is None or wrong_place(earlier, old.path, old.before, patch_words):
            yield change
            continue
        end = start + len(block.removed)
        before, after = (
            [line.removesuffix("\r") for line in lines]
            for lines in (outline.lines[max(0, start - _WIDE) : start], outline.lines[end : end + _WIDE])
        )
        scopes = outline.scopes(outline.openers_of(start, block)) if file.path.endswith(".py") else ()
        yield change._replace(block=block._replace(before=before, after=after), scopes=scopes, old_content=old.before)


def wrong_place(change: Change, path: str, content: bytes, patch_words: str) -> str | None:
    """Say what speaks against the place where GNU patch put a block."""
    start = change.landed_at
    if start is None or (change.is_exact and change.old_content in (None, content)):
        return None
    if path.endswith(".py") and (cause := _wrong_definition(change, start, content, patch_words)):
        return cause
    if routines(change.scopes) or (path.endswith(".py") and _adds_top_level_name(change.block)):
        return None
    return _wrong_context(change, start, content)


@lru_cache(maxsize=16)
def outline_of(content: bytes) -> Outline:
    return Outline(decode(content).split("\n"))


def _changes_from_hunks(file: FileResult) -> Iterator[Change]:
    landings = file.landings or [HunkResult(None)] * len(file.diff.hunks)
    for hunk, landing in zip(file.diff.hunks, landings):
        is_exact = landing.start is not None and not landing.fuzz
        for block in hunk.blocks:
            scopes = _shown_scopes(hunk, block, file.before) if file.path.endswith(".py") else ()
            yield Change(hunk, block, scopes, landing, is_exact)


def _shown_scopes(hunk: Hunk, block: Block, content: bytes) -> Scopes:
    scopes, heading = hunk_scope(hunk, block), heading_scope(hunk, block)
    if heading is None or heading in scopes:
        return scopes
    if heading.kind is Kind.DEF and encode(f" def {heading.name}(") in content:
        return scopes  # with git's Python driver it is the nearest def at any depth, which says little
    return (heading, *scopes)


def _adds_top_level_name(block: Block) -> bool:
    """Whether the block is a new import or definition of a module, which has no need of its neighbours."""
    first = next((line for line in block.added if line.strip()[:1] not in "#"), "")
    match = re.match(r"(?:import |from |def |class )|(\w+) = ", first)
    if block.removed or match is None:
        return False
    return not match[1] or match[1] not in words_of([*block.before, *block.after])


def _wrong_context(change: Change, start: int, content: bytes) -> str | None:
    """Say what the text around a block has against its place, for where no function names the place."""
    text, lines = words_in(content), range(start, start + len(change.block.removed))
    fit = text.fit(change.block, lines)
    if fit.share > _SURE:
        return None
    rival = text.rival(change.block, lines)
    if rival and rival.share > fit.share + _CLEAR_LEAD and rival.worse_side > _TOO_LITTLE:
        return f"changes line {start + 1} where its context is at line {rival.lines.start + 1}"
    is_telling = len(words_of(change.block.removed)) > 3
    if fit.share < _TOO_LITTLE and not change.is_exact and not is_telling:
        return f"changes line {start + 1}, where little of its context is"
    return None


def _wrong_definition(change: Change, start: int, content: bytes, patch_words: str) -> str | None:
    outline = outline_of(content)
    actual = outline.scopes(outline.openers_of(start, change.block))
    meant = _contradicted_scopes(actual, change, outline)
    if meant is None and not change.is_complete and not routines(change.scopes) and routines(actual):
        meant = _definition_in_description(actual, outline, patch_words) or _better_fitting_definition(
            actual, change, outline
        )
    return meant and f"changes {describe(actual)} where it meant {meant}"


def _contradicted_scopes(actual: Scopes, change: Change, outline: Outline) -> str | None:
    """Name what was meant, if the landing contradicts it."""
    meant = change.scopes
    missed = [scope for scope in meant if scope not in actual]
    if not missed:
        is_deeper = change.is_complete and change.landing.fuzz and routines(actual) and not routines(meant)
        return describe(meant) if is_deeper else None
    if any(set(meant) <= set(outline.scopes_at(opener)) for opener in outline.find(meant[-1])):
        return describe(meant)  # it is still there, so this is another
    # It was renamed or moved. An exact fit vouches for the first, and the name of the function for the second.
    is_same_routine = bool(routines(meant)) and not routines(tuple(missed))
    is_loose_hint = not change.is_complete and not routines(meant) and not outline.find(meant[-1])
    return None if not change.landing.fuzz or is_same_routine or is_loose_hint else describe(meant)


def _definition_in_description(actual: Scopes, outline: Outline, patch_words: str) -> str | None:
    """Name another definition of the same kind, if the description speaks of that one and not of this."""
    mentions = re.findall(r"test_\w+", patch_words)
    routine = routines(actual)[0]

    def is_mentioned(scope: Scope) -> bool:
        name = scope.name.replace(".", "_")
        if scope.kind is Kind.INFO:
            return any(f"_{name}_" in f"_{mention}_" for mention in mentions)
        return name in mentions

    if routine.kind is not Kind.INFO and not routine.name.startswith("test"):
        return None
    if not mentions or is_mentioned(routine) or any(mention.startswith(routine.name) for mention in mentions):
        return None
    word = "Info(" if routine.kind is Kind.INFO else "def test_"
    others = (outline.opened_by(index) for index, line in enumerate(outline.lines) if word in line)
    names = [scope.name for scope in others if scope and scope.kind == routine.kind and is_mentioned(scope)]
    return max(names, key=len, default=None)


def _better_fitting_definition(actual: Scopes, change: Change, outline: Outline) -> str | None:
    """Name another definition in which clearly more of the hunk's context is found."""
    old, start = [line.strip() for line in change.hunk.old], change.landing.start or 0
    block = change.block
    anchor = block.offset if block.removed or not block.offset else block.offset - 1

    def likeness(index: int) -> int:
        there = [line.strip() for line in outline.lines[max(0, index - 2) : index + len(old) + 2]]
        runs = SequenceMatcher(None, old, there, autojunk=False).get_matching_blocks()
        return sum(len(line) > 2 for run in runs for line in old[run.a : run.a + run.size])

    anchor_line = old[anchor] if anchor < len(old) else None
    rivals = [index - anchor for index, line in enumerate(outline.lines) if line.strip() == anchor_line]
    best = max(rivals[:500], key=likeness, default=start)
    scopes = outline.scopes(outline.openers_of(best + block.offset, block))
    return describe(scopes) if likeness(best) > likeness(start) + 1 and scopes != actual else None
