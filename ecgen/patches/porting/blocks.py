"""What becomes of each block of a patch on a new source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ecgen.patches.applying import FileResult, FileState, run_patch
from ecgen.patches.outline import Kind, describe, routines
from ecgen.patches.patch import encode
from ecgen.patches.placement import Change, changes_of, outline_of, wrong_place
from ecgen.patches.porting.imports import imported_by
from ecgen.patches.porting.locating import Location, Locator
from ecgen.patches.porting.refreshing import Rewrite, aligned, is_present, refresh
from ecgen.patches.porting.tokens import Region, has_hash_comments, tokenize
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
    rewrite: Rewrite | None = None
    near: int | None = None  # a line of the new file to show with a conflict

    def __str__(self) -> str:
        return f"{describe(self.change.scopes)} in {self.path}" if self.change.scopes else self.path


def block_results(file: FileResult, old: FileResult | None, words: str, locator: Locator) -> Iterator[BlockResult]:
    is_python = file.path.endswith(".py")
    is_upstream = file.state is FileState.FAILED and _applies_in_reverse(file, old, words)
    for change in changes_of(file, old, words):
        block, at = change.block, change.landed_at
        if at is not None and is_python and wrong_place(change, file.before, words):
            at = None
        in_place = None if at is None else Rewrite(at, at + len(block.removed), block.added)
        if is_upstream:
            yield BlockResult(BlockState.PRESENT, change, file.path)
        elif file.diff.creates:
            yield _new_file(change, file)
        elif not tokenize([*block.removed, *block.added], 0, has_hash_comments(file.path)):
            yield BlockResult(BlockState.COMMENT, change, file.path, in_place)
        elif at is not None and _is_there_already(change, file, at):
            yield BlockResult(BlockState.PRESENT, change, file.path)
        elif is_python and imported_by(change.hunk, block) is not None:
            yield BlockResult(BlockState.IMPORT, change, file.path, in_place)
        elif in_place:
            yield BlockResult(BlockState.PLACED, change, file.path, in_place)
        else:
            change = change._replace(block=aligned(block))
            yield _refreshed(change, file.path, locator.find(change, file))


def _applies_in_reverse(file: FileResult, old: FileResult | None, words: str) -> bool:
    """Exactly, and in the definitions that were meant."""
    reverse = run_patch(file.diff, file.path, file.before, ["--reverse", "--fuzz=0"])
    if reverse.state is not FileState.APPLIED or not file.path.endswith(".py"):
        return reverse.state is FileState.APPLIED
    again = run_patch(file.diff, file.path, reverse.after, ["--fuzz=0"])
    return not any(wrong_place(change, again.before, words) for change in changes_of(again, old, words))


def _new_file(change: Change, file: FileResult) -> BlockResult:
    if not file.before:
        return BlockResult(BlockState.PLACED, change, file.path, Rewrite(0, 0, change.block.added))
    is_same = file.before.strip() == encode("\n".join(change.block.added)).strip()
    return BlockResult(BlockState.PRESENT if is_same else BlockState.CONFLICT, change, file.path)


def _is_there_already(change: Change, file: FileResult, at: int) -> bool:
    """With fuzz, a hunk that only adds lines also applies right beside its own result."""
    block, outline = change.block, outline_of(file.before)
    if block.removed or not change.landing.fuzz:
        return False
    openers = outline.openers_of(at, block) if file.path.endswith(".py") else []
    start, end = (outline.start_of(openers[-1]), outline.end_of(openers[-1])) if openers else (0, len(outline.lines))
    if not routines(outline.scopes(openers[-1:])) and not _is_top_level(change, file.path):
        reach = len(block.added) + 10
        start, end = max(start, at - reach), min(end, at + reach)
    region = Region(outline.lines, start, end, has_hash_comments(file.path))
    return len(region.wanted(block.added)) > 1 and is_present(block, region, is_pinned=True)


def _refreshed(change: Change, path: str, locations: list[Location]) -> BlockResult:
    if not locations:
        return BlockResult(BlockState.GONE, change, path)
    path, outline, opener = location = locations[0]
    conflict = BlockResult(BlockState.CONFLICT, change, path, near=opener)
    if len(locations) > 1:
        return conflict
    bounds = (0, len(outline.lines)) if opener is None else (outline.start_of(opener), outline.end_of(opener))
    region = Region(outline.lines, *bounds, has_hash_comments(path))
    is_pinned = _is_pinned(change, location)
    if is_present(change.block, region, is_pinned or _is_top_level(change, path) or not path.endswith(".py")):
        return BlockResult(BlockState.PRESENT, change, path)
    rewrite = refresh(change.block, region, outline, opener, is_pinned)
    return (
        BlockResult(BlockState.PLACED, change, path, rewrite)
        if rewrite and _stays_within(change, location, rewrite)
        else conflict
    )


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
    if not change.is_complete:
        return True
    outline = location.outline
    removed = list(outline.lines[rewrite.start : rewrite.end])
    actual = outline.openers_of(rewrite.start, change.block._replace(removed=removed, added=rewrite.lines))
    return routines(outline.scopes(actual)) == routines(change.scopes)
