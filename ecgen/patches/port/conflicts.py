"""Shows a conflict to a person: as an excerpt, or as conflict markers among the blocks that have a sure place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Block, Hunk
from ecgen.patches.outline import describe
from ecgen.patches.placement import Fit, Words, words_in, words_of
from ecgen.patches.port.blocks import BlockResult, BlockState, Conflict
from ecgen.patches.port.tokens import Rewrite, rewritten
from ecgen.patches.port.verify import false_claims
from ecgen.text import one_line

_LEAD = 2  # lines above the block
_LINES = 10
_FAINT = 0.12  # with less of the context, a place is shown only if it has nearly the old lines
_NEARLY = 0.8
_ALIKE = 0.3  # of the words


class Marked(NamedTuple):
    """The files that a patch changes, and what was left out of them."""

    contents: dict[str, bytes]
    left_out: list[str]


def with_markers(results: Sequence[BlockResult], tree: PatchedSource) -> Marked:
    marked = Marked({}, [])
    added = "\n".join(line for result in results for line in result.change.block.added)
    for path in dict.fromkeys(result.path for result in results):
        before = tree.read(path) or b""
        of_file = [result for result in results if result.path == path]
        sure = {id(result) for result in _sure_results(of_file, before, added)}
        rewrites: list[Rewrite] = []
        unsure = []
        for result in of_file:
            if result.state is BlockState.GONE:
                marked.left_out.append(f"{result} no longer exists")
            elif id(result) not in sure:
                unsure.append(result)
            elif result.state is BlockState.PRESENT:
                marked.left_out.append(f"the source has the change to {result}")
            else:
                rewrites.append(Rewrite(result.span.start, result.span.stop, result.new or []))
        for result in unsure:
            rewrites.append(_mark_conflict(result, before, rewrites))
        if rewrites:
            marked.contents[path] = rewritten(before, rewrites)
    return marked


def excerpt(result: BlockResult, content: bytes | None) -> str:
    """Show the block in conflict, and the lines that are now in its likeliest place."""
    hunk, block = result.change.hunk, result.change.block
    first = max(0, _index_in(hunk, block) - _LEAD)
    hunk_lines = hunk.lines[first : first + _LINES] + ["..."] * (len(hunk.lines) > first + _LINES)
    return "\n".join(
        [f"@@ {result.path}, line {hunk.start + 1}", *hunk_lines, "now:", *_current_lines(result, content)]
    )


def _index_in(hunk: Hunk, block: Block) -> int:
    """Return the index of the block's first line among those of the hunk."""
    old_lines = 0
    for index, line in enumerate(hunk.lines):
        if old_lines >= block.offset:
            return index
        old_lines += line[0] != "+"
    return 0


def _current_lines(result: BlockResult, content: bytes | None) -> list[str]:
    if content is None:
        return ["no such file"]
    words = words_in(content)
    index = _likeliest_line(result, words)
    if index is None:
        return ["nothing in the file is like these lines"]
    start = max(0, index - _LEAD)
    return [
        f"{number:>5} {line}".rstrip() for number, line in enumerate(words.lines[start : start + _LINES], start + 1)
    ]


def _likeliest_line(result: BlockResult, words: Words) -> int | None:
    """Guess where a block belongs, within its definition if it names one. A place that it claims is in doubt."""
    block, within = result.change.block, result.lines
    if result.new is not None:
        within = None
    if within is not None and len(within) <= _LINES - _LEAD:
        return within.start

    best = max(words.places(block, within), key=lambda fit: 2 * fit.share + _likeness(block, words, fit), default=None)
    if best and (best.share >= _FAINT or _likeness(block, words, best) >= _NEARLY):
        return best.lines.start
    return None if result.lines is None else result.lines.start


def _likeness(block: Block, words: Words, fit: Fit) -> float:
    """Compare the old lines with those at a place. This counts less than the context, as the right ones changed."""
    removed = words_of(block.removed)[:200]
    there = words_of(words.lines[fit.lines.start : fit.lines.stop])[:200]
    return SequenceMatcher(None, removed, there, autojunk=False).ratio() if removed else fit.share


def _sure_results(results: Sequence[BlockResult], before: bytes, added: str) -> list[BlockResult]:
    """Pick the blocks that have a place of their own, which the second reader of ports agrees with."""
    claims: list[BlockResult] = []
    rewrites: list[Rewrite] = []
    for result in results:
        if result.state is BlockState.PRESENT:
            claims.append(result)
        elif (
            result.state is not BlockState.CONFLICT and result.new is not None and not _overlaps(result.span, rewrites)
        ):
            claims.append(result)
            rewrites.append(Rewrite(result.span.start, result.span.stop, result.new))
    try:
        doubted = {id(conflict.result) for conflict in false_claims(claims, before, rewritten(before, rewrites), added)}
    except Conflict:
        return []
    return [result for result in claims if id(result) not in doubted]


def _overlaps(lines: range, rewrites: Sequence[Rewrite]) -> bool:
    return any(lines.start < other.end and other.start < lines.stop for other in rewrites)


def _mark_conflict(result: BlockResult, before: bytes, taken: Sequence[Rewrite]) -> Rewrite:
    """Put markers in git's diff3 style at the place most like the block, around no line that is edited already."""
    block, words = result.change.block, words_in(before)
    end = len(words.lines) - (words.lines[-1] == "")
    start = _likeliest_line(result, words)
    start = end if start is None else min(start, end)
    for other in sorted(taken, key=lambda rewrite: rewrite.start):
        if other.start <= start < other.end:
            start = other.end
    later = [other.start for other in taken if other.start >= start]
    stop = min(start + len(block.removed), end, *later)
    if not _is_alike(block.removed, words.lines[start:stop]):
        stop = start  # or choosing the patch's side would delete lines that have nothing to do with it

    lines = ["<<<<<<< the source" if before else "<<<<<<< the source has no such file", *words.lines[start:stop]]
    if block.removed:
        lines += ["||||||| what the patch expects", *block.removed]
    lines += ["=======", *block.added, f">>>>>>> the patch{_describe_old_place(result)}"]
    return Rewrite(start, stop, lines)


def _is_alike(expected: Sequence[str], actual: Sequence[str]) -> bool:
    return SequenceMatcher(None, words_of(expected)[:500], words_of(actual)[:500], autojunk=False).ratio() >= _ALIKE


def _describe_old_place(result: BlockResult) -> str:
    """Tell where the block used to be, since the place of its markers may be wrong."""
    place = f", for {describe(result.change.scopes)}" if result.change.scopes else ""
    if following := next((line for line in result.change.block.after[:3] if re.search(r"\w", line)), None):
        place += f", above `{one_line(following)[:80]}`"
    return place
