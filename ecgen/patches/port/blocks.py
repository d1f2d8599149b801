"""What becomes of each block of a patch on a new source."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ecgen.patches.apply import FileResult, FileState, try_hunks
from ecgen.patches.diff import encode
from ecgen.patches.outline import Kind, Outline, describe, routines
from ecgen.patches.placement import Change, changes_of, outline_of, wrong_place
from ecgen.patches.port.definitions import Location, Locator
from ecgen.patches.port.imports import import_changes
from ecgen.patches.port.rewrite_block import aligned, find_result, refresh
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


def block_results(file: FileResult, old: FileResult | None, words: str, locator: Locator) -> Iterator[BlockResult]:
    """`old` and `words` are as for `changes_of`."""
    changes = list(changes_of(file, old, words))
    if file.state is FileState.FAILED and (places := _places_in_reverse(file, old, words)):
        for change, lines in zip(changes, places):
            yield BlockResult(BlockState.PRESENT, change._replace(is_exact=True), file.path, lines)
        return
    for change in changes:
        if file.diff.creates:
            yield _new_file(change, file)
        elif change.landed_at is None or wrong_place(change, file.path, file.before, words):
            yield _rejected(change._replace(is_exact=False), file, locator)
        else:
            yield _landed(change, file, change.landed_at)


def _places_in_reverse(file: FileResult, old: FileResult | None, words: str) -> list[range]:
    """Where each block's new lines are, if the diff applies in reverse: exactly, and where it was meant."""
    reverse = try_hunks(file.diff, file.path, file.before, ["--reverse", "--fuzz=0"])
    if reverse.state is not FileState.APPLIED:
        return []
    again = try_hunks(file.diff, file.path, reverse.after, ["--fuzz=0"])
    places, growth = [], 0
    for change in changes_of(again, old, words):
        at, block = change.landed_at, change.block
        if at is None or (again.after or b"") != file.before or wrong_place(change, file.path, again.before, words):
            return []
        places.append(range(at + growth, at + growth + len(block.added)))
        growth += len(block.added) - len(block.removed)
    return places


def _new_file(change: Change, file: FileResult) -> BlockResult:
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


def _landed(change: Change, file: FileResult, at: int) -> BlockResult:
    """A block of a hunk that GNU patch put in the right place."""
    if (lines := _there_already(change, file, at)) is not None:
        return BlockResult(BlockState.PRESENT, change, file.path, lines)
    state = _side_state(change, file.path) or BlockState.PLACED
    return BlockResult(state, change, file.path, range(at, at + len(change.block.removed)), change.block.added)


def _there_already(change: Change, file: FileResult, at: int) -> range | None:
    """With fuzz, a hunk that only adds lines also applies right beside its own result."""
    block, outline = change.block, outline_of(file.before)
    if block.removed or not change.landing.fuzz:
        return None
    openers = outline.openers_of(at, block) if file.path.endswith(".py") else []
    start, end = (outline.start_of(openers[-1]), outline.end_of(openers[-1])) if openers else (0, len(outline.lines))
    if not routines(outline.scopes(openers[-1:])) and not _is_top_level(change, file.path):
        reach = len(block.added) + 10
        start, end = max(start, at - reach), min(end, at + reach)
    region = _region(outline, range(start, end), file.path)
    return find_result(block, region, is_pinned=True) if len(region.wanted(block.added)) > 1 else None


def _rejected(change: Change, file: FileResult, locator: Locator) -> BlockResult:
    """A block that GNU patch could not place, or put in the wrong place."""
    if state := _side_state(change, file.path):
        return BlockResult(state, change, locator.path_now(file) or file.path)
    change = change._replace(block=aligned(change.block))
    locations = locator.find(change, file)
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
    """Such a line means the same wherever in the file it stands."""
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
    """The edit must not have slipped into a function or OpInfo within the one that was meant."""
    if not change.is_complete or not location.path.endswith(".py"):
        return True
    outline = location.outline
    removed = list(outline.lines[rewrite.start : rewrite.end])
    actual = outline.openers_of(rewrite.start, change.block._replace(removed=removed, added=rewrite.lines))
    return routines(outline.scopes(actual)) == routines(change.scopes)
