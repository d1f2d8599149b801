"""Finds the place for a block that only adds lines."""

from __future__ import annotations

import re

from ecgen.patches.outline import Outline, indent_of
from ecgen.patches.patch import Block
from ecgen.patches.porting.lines import Rewrite, clear_winner, code_of, shifted
from ecgen.patches.porting.locating import Location
from ecgen.patches.porting.tokens import Region, is_balanced, texts, tokenize

_LIST_OPENER = re.compile(r"\s*[\w.\[\]'\"]+ *(?::[^=]*)?= *[\[{(]\s*")

Anchors = dict[int, tuple[str, str]]  # for each possible line, an old neighbour and its new self


def insert_text(block: Block, region: Region) -> Rewrite | None:
    """Of a language that ecgen does not know, the lines on both sides must still be next to each other."""
    anchors = _anchors(block, region)
    at = _best_place(block, region, anchors, least=4)
    if at is None:
        return None
    above = zip(reversed(code_of(block.before)), reversed(code_of(region.lines[max(0, at - 20) : at])))
    below = zip(code_of(block.after), code_of(region.lines[at : at + 20]))
    neighbours = [pair for side in (above, below) if (pair := next(side, None))]
    if not all(_is_same_line(old, new, region) for old, new in neighbours):
        return None
    lines = block.added if block.added[0].startswith("#") else shifted(block.added, *anchors[at])
    return Rewrite(at, at, lines)


def _is_same_line(old: str, new: str, region: Region) -> bool:
    """It may have been edited, but begins as it did, and opens or closes what it did."""
    one, other = region.wanted([old]), region.wanted([new])
    if one == other:
        return True
    shared = sum(text in other for text in one)
    return one[:2] == other[:2] and one[-1:] == other[-1:] and shared >= 0.7 * max(len(one), len(other))


def insert_python(block: Block, region: Region, location: Location, is_pinned: bool) -> Rewrite | None:
    if _is_decorator(block) and location.opener is not None and is_pinned:
        return _decorate(block, location.outline, location.opener)
    anchors = _anchors(block, region)
    at = _best_place(block, region, anchors, least=2 if is_pinned else 6)
    if at is not None:
        lines = shifted(block.added, *anchors[at])
        has_both_neighbours = min(region.agreement(block.before, at, at, block.after)) > 0
        if has_both_neighbours or (is_balanced(lines) and _stands_alone(lines, region, at)):
            return Rewrite(at, at, lines)
    return _add_item(block, region) if is_pinned else None


def _anchors(block: Block, region: Region) -> Anchors:
    """The places beside a line that was the block's neighbour."""
    before, after = code_of(block.before), code_of(block.after)
    blanks = len(block.before) - len("\n".join(block.before).rstrip().split("\n"))
    anchors: Anchors = {}
    for count in (1, 2, 3):  # a neighbour may have been joined with its own
        for lines in region.whole_lines(after[:count]) if len(after) >= count else ():
            anchors.setdefault(_above_comments(region, lines.start), (after[0], region.lines[lines.start]))
        for lines in region.whole_lines(before[-count:]) if len(before) >= count else ():
            anchors.setdefault(_below_blanks(region, lines.stop, blanks), (before[-count], region.lines[lines.start]))
    return anchors


def _best_place(block: Block, region: Region, anchors: Anchors, least: int) -> int | None:
    def next_code(at: int) -> int:
        return next((below for below in range(at, len(region.lines)) if code_of([region.lines[below]])), at)

    # Places with only blank lines between them are one. Take that which has a blank line above if the block had.
    had_blank = not "".join(block.before[-1:]).strip()
    distinct = {next_code(at): at for at in sorted(anchors, reverse=not had_blank)}
    scores = {range(at, at + 1): sum(region.agreement(block.before, at, at, block.after)) for at in distinct.values()}
    best = clear_winner(scores, least)
    return best.start if best else None


def _above_comments(region: Region, at: int) -> int:
    while at > region.start and region.lines[at - 1].lstrip().startswith("# "):
        at -= 1
    return at


def _below_blanks(region: Region, at: int, most: int) -> int:
    limit = min(at + most, len(region.lines) - 1)
    while at < limit and not region.lines[at].strip():
        at += 1
    return at


def _stands_alone(lines: list[str], region: Region, at: int) -> bool:
    """With one neighbour only, the new lines must not take another's body or decorator for their own."""
    added = code_of(lines)
    above, below = code_of(region.lines[max(0, at - 20) : at])[-1:], code_of(region.lines[at : at + 20])[:1]
    if not added or any(line.lstrip().startswith("@") for line in above):
        return False
    if any(re.match(r"\s*(else|elif|except|finally)\b", line) for line in below):
        return False
    return all(indent_of(line) <= indent_of(added[0]) for line in below)


def _is_decorator(block: Block) -> bool:
    code = code_of(block.added)
    if not code or not is_balanced(code) or not code[0].lstrip().startswith("@"):
        return False
    outermost = (line.lstrip() for line in code if indent_of(line) <= indent_of(code[0]))
    return all(line.startswith(("@", ")", "]", "}")) for line in outermost)


def _decorate(block: Block, outline: Outline, opener: int) -> Rewrite:
    """Above the decorator that it was above. If that is gone, outermost."""
    following = texts(tokenize(code_of(block.after)[:1]))[:4]
    at = opener
    if following[:1] == ["@"]:
        decorators = range(outline.start_of(opener), opener)
        at = next((at for at in decorators if texts(tokenize([outline.lines[at]]))[:4] == following), decorators.start)
    lines = [line for line in block.added if line.strip()]
    return Rewrite(at, at, shifted(lines, code_of(lines)[0], outline.lines[opener]))


def _add_item(block: Block, region: Region) -> Rewrite | None:
    """An item of a list of skips or tolerances, in which order does not count, goes first in the same list."""
    code = code_of(block.added)
    if not code or not is_balanced(code) or texts(tokenize(code))[-1:] != [","]:
        return None
    parent = next((line for line in reversed(code_of(block.before)) if indent_of(line) < indent_of(code[0])), "")
    is_unordered = parent.rstrip().endswith("{") or re.search("(?i)skip|fail|decorators|exclude|ignore|list", parent)
    places = region.whole_lines([parent]) if _LIST_OPENER.fullmatch(parent) and is_unordered else []
    if len(places) != 1:
        return None
    return Rewrite(places[0].stop, places[0].stop, shifted(block.added, parent, region.lines[places[0].start]))
