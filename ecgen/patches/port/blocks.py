"""What becomes of each block of a patch on a new source."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ecgen.patches.apply import FileResult, FileState, try_hunks
from ecgen.patches.diff import encode
from ecgen.patches.outline import Kind, Outline, describe, routines
from ecgen.patches.placement import Change, changes_of, outline_of, wrong_place
from ecgen.patches.port.definitions import DefinitionFinder, Location
from ecgen.patches.port.imports import import_changes
from ecgen.patches.port.rewrite_block import align_block, find_result, refresh
from ecgen.patches.port.tokens import Region, Rewrite, has_hash_comments, tokenize
from ecgen.results import Word


class BlockState(Word):
    """What a block comes to. An import or a comment only goes along with the rest, and decides nothing."""

    PLACED = "placed"
    PRESENT = "present"
    GONE = "gone"
    CONFLICT = "conflict"
    IMPORT = "import"
    COMMENT = "comment"


SIDE_STATES = {BlockState.IMPORT, BlockState.COMMENT}


class BlockResult(NamedTuple):
    """One block of a hunk, on the new source."""

    state: BlockState
    change: Change
    path: str
    lines: range | None = None  # those that it replaces, that have it already, or of the definition in conflict
    new: list[str] | None = None  # what it puts in their place

    @property
    def span(self) -> range:
        """Its lines, if any. An empty range is a place between two lines."""
        return range(0) if self.lines is None else self.lines

    def __str__(self) -> str:
        return f"{describe(self.change.scopes)} in {self.path}" if self.change.scopes else self.path


class Conflict(Exception):
    """Why a person has to look at a block."""

    def __init__(self, result: BlockResult, cause: str) -> None:
        super().__init__(cause)
        self.result = result


def block_results(
    file: FileResult, old: FileResult | None, patch_words: str, finder: DefinitionFinder
) -> Iterator[BlockResult]:
    """Yield what becomes of each block of a file's diff. `old` and `patch_words` are as for `changes_of`."""
    changes = list(changes_of(file, old, patch_words))
    if file.state is FileState.FAILED and (places := _places_in_reverse(file, old, patch_words)):
        for change, lines in zip(changes, places):
            yield BlockResult(BlockState.PRESENT, change._replace(is_exact=True), file.path, lines)
        return
    for change in changes:
        if file.diff.creates:
            yield _judge_new_file(change, file)
        elif change.landed_at is None or wrong_place(change, file.path, file.before, patch_words):
            yield _judge_rejected_block(change._replace(is_exact=False), file, finder)
        else:
            yield _judge_landed_block(change, file, change.landed_at)


def _places_in_reverse(file: FileResult, old: FileResult | None, patch_words: str) -> list[range]:
    """Find each block's new lines, if the diff applies in reverse: exactly, and where it was meant."""
    reverse = try_hunks(file.diff, file.path, file.before, ["--reverse", "--fuzz=0"])
    if reverse.state is not FileState.APPLIED:
        return []
    again = try_hunks(file.diff, file.path, reverse.after, ["--fuzz=0"])
    if (again.after or b"") != file.before:
        return []
    places, growth = [], 0
    for change in changes_of(again, old, patch_words):
        index, block = change.landed_at, change.block
        if index is None or wrong_place(change, file.path, again.before, patch_words):
            return []
        places.append(range(index + growth, index + growth + len(block.added)))
        growth += len(block.added) - len(block.removed)
    return places


def _judge_new_file(change: Change, file: FileResult) -> BlockResult:
    added = change.block.added
    if not file.before:
        return BlockResult(BlockState.PLACED, change._replace(is_exact=True), file.path, range(0), added)
    if file.before.strip() == encode("\n".join(added)).strip():
        return BlockResult(BlockState.PRESENT, change._replace(is_exact=True), file.path, range(len(added)))
    return BlockResult(BlockState.CONFLICT, change, file.path, range(1))


def _side_state(change: Change, path: str) -> BlockState | None:
    block = change.block
    if not tokenize([*block.removed, *block.added], 0, has_hash_comments(path)):
        return BlockState.COMMENT
    if path.endswith(".py") and import_changes(change.hunk, block) is not None:
        return BlockState.IMPORT
    return None


def _judge_landed_block(change: Change, file: FileResult, index: int) -> BlockResult:
    """Judge a block of a hunk that GNU patch put in the right place."""
    if (lines := _find_earlier_result(change, file, index)) is not None:
        return BlockResult(BlockState.PRESENT, change, file.path, lines)
    state = _side_state(change, file.path) or BlockState.PLACED
    return BlockResult(state, change, file.path, range(index, index + len(change.block.removed)), change.block.added)


def _find_earlier_result(change: Change, file: FileResult, index: int) -> range | None:
    """Find the added lines nearby. With fuzz, a hunk that only adds also applies right beside its own result."""
    block, outline = change.block, outline_of(file.before)
    if block.removed or not change.landing.fuzz:
        return None
    openers = outline.openers_of(index, block) if file.path.endswith(".py") else []
    lines = outline.lines_of(openers[-1]) if openers else range(len(outline.lines))
    if not routines(outline.scopes(openers[-1:])) and not _is_top_level(change, file.path):
        reach = len(block.added) + 10
        lines = range(max(lines.start, index - reach), min(lines.stop, index + reach))
    region = _region(outline, lines, file.path)
    return find_result(block, region, is_pinned=True) if len(region.terms(block.added)) > 1 else None


def _judge_rejected_block(change: Change, file: FileResult, finder: DefinitionFinder) -> BlockResult:
    """Judge a block that GNU patch could not place, or put in the wrong place."""
    if state := _side_state(change, file.path):
        return BlockResult(state, change, finder.path_now(file) or file.path)
    change = change._replace(block=align_block(change.block))
    locations = finder.find(change, file)
    if not locations:
        return BlockResult(BlockState.GONE, change, file.path)
    location, path = locations[0], locations[0].path
    region = _region(location.outline, location.lines, path)
    is_pinned = _is_pinned(change, location)
    if len(locations) > 1:
        return BlockResult(BlockState.CONFLICT, change, path)
    if (lines := find_result(change.block, region, is_pinned or _is_top_level(change, path))) is not None:
        return BlockResult(BlockState.PRESENT, change, path, lines)
    rewrite = refresh(change.block, region, location, is_pinned)
    if rewrite and _stays_within(change, location, rewrite):
        return BlockResult(BlockState.PLACED, change, path, range(rewrite.start, rewrite.end), rewrite.lines)
    return BlockResult(BlockState.CONFLICT, change, path, None if location.opener is None else location.lines)


@lru_cache(maxsize=4)  # outside Python, each block of a patch searches its whole file
def _region(outline: Outline, lines: range, path: str) -> Region:
    return Region(outline.lines, lines.start, lines.stop, has_hash_comments(path))


def _is_top_level(change: Change, path: str) -> bool:
    """Whether the block adds a top-level statement, which means the same wherever in the file it stands."""
    first = next((line for line in change.block.added if line.strip()), " ")
    return path.endswith(".py") and not change.scopes and not first[0].isspace() and first[0] != "@"


def _is_pinned(change: Change, location: Location) -> bool:
    """Whether the block belongs directly in this definition, and not in one of the many within it."""
    if location.opener is None or change.is_complete:
        return location.opener is not None
    kind = change.scopes[-1].kind
    holds_infos = "Info(" in "".join(location.outline.lines[location.opener : location.opener + 3])
    return kind is not Kind.CLASS and not (kind is Kind.TABLE and holds_infos)


def _stays_within(change: Change, location: Location, rewrite: Rewrite) -> bool:
    """Whether the edit is in the definition that was meant, and not in a function or OpInfo within it."""
    if not change.is_complete or not location.path.endswith(".py"):
        return True
    outline = location.outline
    removed = list(outline.lines[rewrite.start : rewrite.end])
    actual = outline.openers_of(rewrite.start, change.block._replace(removed=removed, added=rewrite.lines))
    return routines(outline.scopes(actual)) == routines(change.scopes)
