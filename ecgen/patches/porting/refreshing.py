"""Makes one block of a hunk anew in code that has changed around it. Whatever is in doubt is left undone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from ecgen.patches.outline import Outline, indent_of
from ecgen.patches.patch import Block
from ecgen.patches.porting.tokens import Region, Token, is_balanced, texts, tokenize
from ecgen.text import common_ends


class Rewrite(NamedTuple):
    """Lines to put in place of those from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


def aligned(block: Block) -> Block:
    """diff may begin an added item in the middle of its like. Slide it until it is whole."""
    if block.removed or is_balanced(block.added):
        return block
    text = [*block.before, *block.added, *block.after]
    size, start = len(block.added), len(block.before)
    for step in (-1, 1):
        at = start
        while 0 <= at + step <= len(text) - size and text[min(at, at + step)] == text[min(at, at + step) + size]:
            at += step
            if is_balanced(text[at : at + size]):
                return Block(block.offset + at - start, text[:at], [], text[at : at + size], text[at + size :])
    return block


def is_present(block: Block, region: Region, is_pinned: bool) -> bool:
    """Whether the code already is as the block would make it."""
    added, removed = region.occurrences(block.added), region.occurrences(block.removed)
    if not region.wanted(block.added):
        neighbours = [*_code(block.before)[-1:], *_code(block.after)[:1]]
        return bool(region.wanted(block.removed)) and not removed and bool(region.occurrences(neighbours))
    whole = [lines for found in added if (lines := region.as_lines(found))]
    if any(not any(old[0] in new and old[-1] in new for new in added) and region.as_lines(old) for old in removed):
        return any(min(region.agreement(block.before, lines.start, lines.stop, block.after)) > 2 for lines in whole)
    # A short line may well be there for another reason, so its surroundings must agree too.
    is_telling = is_pinned and (len("".join(region.wanted(block.added))) > 40 or region.end - region.start < 40)
    return any(
        is_telling or max(region.agreement(block.before, lines.start, lines.stop, block.after)) > 1 for lines in whole
    )


def refresh(block: Block, region: Region, outline: Outline, opener: int | None, is_pinned: bool) -> Rewrite | None:
    """`opener` is the line of the definition that the region is. `is_pinned`: the block belongs directly in that."""
    if region.occurrences(block.removed):
        return _replace(block, region, is_pinned)
    if region.wanted(block.removed):
        return (
            _drop_definition(block, outline, opener)
            or _replace_in_changed_line(block, region)
            or _drop_changed_statement(block, region, outline, is_pinned)
        )
    if opener is not None and _is_decorator(block):
        return _decorate(block, outline, opener)
    return _insert(block, region, is_pinned)


def _code(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip() and not line.lstrip().startswith("# ")]


def _shifted(lines: Sequence[str], old: str, new: str) -> list[str]:
    """Indent the lines by as much more as `new` is than `old`."""
    shift = indent_of(new) - indent_of(old)
    return [
        " " * shift + line if shift > 0 and line.strip() else line[min(max(0, -shift), indent_of(line)) :]
        for line in lines
    ]


def _best(scores: dict[range, int], least: int) -> range | None:
    """The one place that fits better than any other."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    is_clear = (
        bool(ranked) and scores[ranked[0]] >= least and (len(ranked) == 1 or scores[ranked[0]] > scores[ranked[1]] + 1)
    )
    return ranked[0] if is_clear else None


def _replace(block: Block, region: Region, is_pinned: bool) -> Rewrite | None:
    def lines_of(found: range) -> tuple[int, int]:
        return region.tokens[found[0]].line, region.tokens[found[-1]].line + 1

    places = region.occurrences(block.removed)
    places = [found for found in places if region.as_lines(found)] or places
    scores = {found: sum(region.agreement(block.before, *lines_of(found), block.after)) for found in places[:200]}
    is_telling = len("".join(region.wanted(block.removed))) > 25
    found = _best(scores, 0 if is_pinned and is_telling else 3 if is_pinned or is_telling else 6)
    if found is None:
        return None
    if lines := region.as_lines(found):
        start = lines.start
        for comment in reversed(block.removed[: block.removed.index(_code(block.removed)[0])]):
            start -= region.lines[start - 1].strip() == comment.strip()
        return Rewrite(start, lines.stop, _shifted(block.added, _code(block.removed)[0], region.lines[lines.start]))
    return (
        _exchange(block, region, dict(enumerate(region.tokens[found.start : found.stop]))) if len(found) > 5 else None
    )


def _exchange(block: Block, region: Region, matched: dict[int, Token]) -> Rewrite | None:
    """Exchange only the tokens that differ. `matched` has the new place of each old token that was found."""
    old, new = (tokenize(lines, 0, region.has_comments) for lines in (block.removed, block.added))
    head, tail = common_ends(texts(old), texts(new))
    needed = range(head - 1, min(len(old), len(old) - tail + 1) - (old[-1].text == "," and tail == 1))
    if not head or not all(at in matched for at in needed) or new[head - 1].line != new[len(new) - tail - 1].line:
        return None
    first, last = matched[head - 1], matched[len(old) - tail - 1]
    if region.tokens.index(matched[needed[-1]]) - region.tokens.index(first) != len(needed) - 1:
        return None  # the new code has something else in between
    text = block.added[new[head - 1].line][new[head - 1].end : new[len(new) - tail - 1].end]
    return Rewrite(
        first.line, last.line + 1, [region.lines[first.line][: first.end] + text + region.lines[last.line][last.end :]]
    )


def _replace_in_changed_line(block: Block, region: Region) -> Rewrite | None:
    """One line has changed a little, but not where the patch changes it."""
    old = region.wanted(block.removed)
    if len(block.removed) != 1 or len(block.added) != 1 or len(old) < 10:
        return None
    lines = [list(tokens) for _, tokens in groupby(region.tokens, key=lambda token: token.line)]
    matchers = [
        (SequenceMatcher(None, old, texts(line), autojunk=False), line) for line in lines if texts(line[:2]) == old[:2]
    ]
    alike = [(matcher, line) for matcher, line in matchers if matcher.ratio() > 0.85]
    if len(alike) != 1:
        return None
    matcher, line = alike[0]
    return _exchange(
        block, region, {run.a + at: line[run.b + at] for run in matcher.get_matching_blocks() for at in range(run.size)}
    )


def _drop_changed_statement(block: Block, region: Region, outline: Outline, is_pinned: bool) -> Rewrite | None:
    """A block statement that the patch takes out whole still goes if it is all but the same."""
    code = _code(block.removed)
    if (
        not is_pinned
        or _code(block.added)
        or not code[0].rstrip().endswith(":")
        or any(indent_of(line) <= indent_of(code[0]) for line in code[1:])
    ):
        return None
    starts = [lines.start for found in region.occurrences(code[:1]) if (lines := region.as_lines(found))]
    spans = [(start, outline.end_of(start)) for start in starts]
    alike = [
        span
        for span in spans
        if SequenceMatcher(None, region.wanted(code), region.wanted(region.lines[slice(*span)]), autojunk=False).ratio()
        > 0.95
    ]
    return Rewrite(*alike[0], []) if len(alike) == 1 else None


def _drop_definition(block: Block, outline: Outline, opener: int | None) -> Rewrite | None:
    """A test that the patch takes out whole goes, whatever has become of its body."""
    old = Outline([*block.removed, *block.after], is_whole_file=False)
    first = next(at for at, line in enumerate(block.removed) if _code([line]))
    definition = old.decorated(first, indent_of(block.removed[first]))
    if (
        opener is None
        or definition is None
        or _code(block.added)
        or old.opened_by(definition) != outline.opened_by(opener)
    ):
        return None
    end = old.end_of(definition)
    if end > len(block.removed) or _code(block.removed[end:]):
        return None
    stop = outline.end_of(opener)
    return Rewrite(outline.start_of(opener), stop + (stop < len(outline.lines) and not outline.lines[stop].strip()), [])


def _is_decorator(block: Block) -> bool:
    code = _code(block.added)
    if not code or not is_balanced(code):
        return False
    return (
        all(line.lstrip().startswith(("@", ")", "]", "}")) for line in code if indent_of(line) <= indent_of(code[0]))
        and code[0].lstrip()[0] == "@"
    )


def _decorate(block: Block, outline: Outline, opener: int) -> Rewrite:
    """Above the decorator that it was above. If that is gone, outermost."""
    following = texts(tokenize(_code(block.after)[:1]))[:4]
    start = outline.start_of(opener)
    at = (
        opener
        if following[:1] != ["@"]
        else next((at for at in range(start, opener) if texts(tokenize([outline.lines[at]]))[:4] == following), start)
    )
    return Rewrite(
        at, at, _shifted([line for line in block.added if line.strip()], _code(block.added)[0], outline.lines[opener])
    )


def _insert(block: Block, region: Region, is_pinned: bool) -> Rewrite | None:
    before, after = _code(block.before), _code(block.after)
    anchors: dict[int, tuple[str, str]] = {}  # for each possible line, an old neighbour and its new self
    for count in (1, 2, 3):  # a neighbour may have been joined with its own
        for found in region.occurrences(after[:count])[:200] if len(after) >= count else ():
            if lines := region.as_lines(found):
                anchors.setdefault(_above_comments(region, lines.start), (after[0], region.lines[lines.start]))
        for found in region.occurrences(before[-count:])[:200] if len(before) >= count else ():
            if lines := region.as_lines(found):
                blanks = len(block.before) - len("\n".join(block.before).rstrip().split("\n"))
                at = lines.stop
                while at < min(lines.stop + blanks, len(region.lines) - 1) and not region.lines[at].strip():
                    at += 1
                anchors.setdefault(at, (before[-count], region.lines[lines.start]))
    # Places with only blank lines between them are one.
    distinct = {
        next((below for below in range(at, len(region.lines)) if _code([region.lines[below]])), at): at
        for at in sorted(anchors)
    }
    sides = {range(at, at + 1): region.agreement(block.before, at, at, block.after) for at in distinct.values()}
    best = _best({place: sum(both) for place, both in sides.items()}, 2 if is_pinned else 6)
    if best and (
        min(sides[best]) > 0
        or (is_balanced(block.added) and _stands_at(block, region, best.start, anchors[best.start]))
    ):
        return Rewrite(best.start, best.start, _shifted(block.added, *anchors[best.start]))
    return _add_item(block, region) if is_pinned else None


def _above_comments(region: Region, at: int) -> int:
    while at > region.start and region.lines[at - 1].lstrip().startswith("# "):
        at -= 1
    return at


def _stands_at(block: Block, region: Region, at: int, anchor: tuple[str, str]) -> bool:
    """With one neighbour only, the new lines must not take another's body or decorator for their own."""
    added = _code(_shifted(block.added, *anchor))
    above, below = _code(region.lines[max(0, at - 20) : at])[-1:], _code(region.lines[at : at + 20])[:1]
    if not added or any(line.lstrip().startswith("@") for line in above):
        return False
    return all(
        indent_of(line) <= indent_of(added[0]) and not re.match(r"\s*(else|elif|except|finally)\b", line)
        for line in below
    )


def _add_item(block: Block, region: Region) -> Rewrite | None:
    """An item of a list of skips or tolerances, in which order does not count, goes first in the same list."""
    code = _code(block.added)
    if not code or not is_balanced(code) or texts(tokenize(code))[-1:] != [","]:
        return None
    parent = next((line for line in reversed(_code(block.before)) if indent_of(line) < indent_of(code[0])), "")
    if not re.fullmatch(r"\s*[\w.\[\]'\"]+ *(?::[^=]*)?= *[\[{(]\s*", parent):
        return None
    places = [lines for found in region.occurrences([parent]) if (lines := region.as_lines(found))]
    if len(places) != 1:
        return None
    return Rewrite(places[0].stop, places[0].stop, _shifted(block.added, parent, region.lines[places[0].start]))
