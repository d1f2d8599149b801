"""Shows a conflict: the block as the patch has it, and the place in the new file that is most like it."""

from __future__ import annotations

from difflib import SequenceMatcher

from ecgen.patches.context import Fit, Words, words_in, words_of
from ecgen.patches.patch import Block, Hunk
from ecgen.patches.porting.blocks import BlockResult

_LEAD = 2  # lines above the block
_LINES = 10
_FAINT = 0.12  # with less of the context, a place is shown only if it has nearly the old lines
_NEARLY = 0.8


def excerpt(result: BlockResult, content: bytes | None) -> str:
    hunk, block = result.change.hunk, result.change.block
    first = max(0, _index_in(hunk, block) - _LEAD)
    shown = hunk.lines[first : first + _LINES] + ["..."] * (len(hunk.lines) > first + _LINES)
    return "\n".join([f"@@ {result.path}, line {hunk.start + 1}", *shown, "now:", *_now(result, content)])


def _index_in(hunk: Hunk, block: Block) -> int:
    """Of the block's first line, among those of the hunk."""
    old_lines = 0
    for at, line in enumerate(hunk.lines):
        if old_lines >= block.offset:
            return at
        old_lines += line[0] != "+"
    return 0


def _now(result: BlockResult, content: bytes | None) -> list[str]:
    if content is None:
        return ["no such file"]
    words = words_in(content)
    at = likeliest_line(result, words)
    if at is None:
        return ["nothing in the file is like these lines"]
    start = max(0, at - _LEAD)
    return [
        f"{number:>5} {line}".rstrip() for number, line in enumerate(words.lines[start : start + _LINES], start + 1)
    ]


def likeliest_line(result: BlockResult, words: Words) -> int | None:
    """Within the definition that the result names, if it does. A place that it claims has been doubted."""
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
    """Of the old lines and those that are there. It counts less than the context, as the right ones have changed."""
    removed = words_of(block.removed)[:200]
    there = words_of(words.lines[fit.lines.start : fit.lines.stop])[:200]
    return SequenceMatcher(None, removed, there, autojunk=False).ratio() if removed else fit.share
