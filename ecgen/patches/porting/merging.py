"""Replaces lines that the source has changed too. That is safe only if the two changes do not meet."""

from __future__ import annotations

import re
from collections import Counter
from difflib import SequenceMatcher
from keyword import iskeyword

from ecgen.patches.outline import indent_of
from ecgen.patches.patch import Block
from ecgen.patches.porting.lines import Rewrite, code_of, shifted
from ecgen.patches.porting.tokens import Region, Token, depth_of, texts, tokenize
from ecgen.text import common_ends

_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)+")
_NUMBER = re.compile(r"(?<![A-Za-z_0-9])v?[0-9][\w.]*")
_ALIKE = 0.85  # the share of tokens that makes lines the same lines, changed
_ALL_BUT_SAME = 0.95
_MOST_TOKENS = 2000  # difflib's time grows with the square


def replace_other_version(block: Block, region: Region) -> Rewrite | None:
    """The patch does away with a version number, such as a pin. Then it does not matter which one is there now."""

    def masked(line: str) -> str:
        return "".join(_VERSION.sub("0", line).replace("'", '"').split())

    wanted, size = [masked(line) for line in block.removed], len(block.removed)
    if not _VERSION.search("\n".join(block.removed)) or not any(re.search("[A-Za-z]{3}", line) for line in wanted):
        return None
    starts = [
        at
        for at in range(region.start, region.end - size + 1)
        if all(masked(region.lines[at + offset]) == line for offset, line in enumerate(wanted))
    ]
    if len(starts) != 1:
        return None
    theirs = region.lines[starts[0] : starts[0] + size]
    old, new, ours = (Counter(_NUMBER.findall("\n".join(lines))) for lines in (block.removed, theirs, block.added))
    if ours - (old & new):
        return None
    return Rewrite(starts[0], starts[0] + size, shifted(block.added, block.removed[0], theirs[0]))


def replace_changed(block: Block, region: Region) -> Rewrite | None:
    """The lines have changed a little: elsewhere than the patch changes them, or in a line that it does away with."""
    old = region.wanted(block.removed)
    tokens = _changed_self(old, len(block.removed), region) if 10 <= len(old) <= _MOST_TOKENS else None
    if tokens is None:
        return None
    matcher = SequenceMatcher(None, old, texts(tokens), autojunk=False)
    matched = {run.a + at: tokens[run.b + at] for run in matcher.get_matching_blocks() for at in range(run.size)}
    ours = set(region.wanted(block.added)) - set(old)
    if any(text.isidentifier() for text in ours & set(texts(tokens))):
        return None  # both add the same word, perhaps the same argument
    if matcher.ratio() > _ALL_BUT_SAME and (rewrite := _discard(block, region, tokens)):
        return rewrite
    return exchange(block, region, matched)


def _changed_self(old: list[str], size: int, region: Region) -> list[Token] | None:
    """The tokens of the only lines that are much like the old ones."""
    found = []
    for first, token in enumerate(region.tokens):
        begins_line = not first or region.tokens[first - 1].line != token.line
        if not begins_line or texts(region.tokens[first : first + 2]) != old[:2]:
            continue
        following = region.tokens[first : first + 2 * len(old)]
        ends = range(token.line + max(1, size - 6), token.line + size + 7)
        spans = ([each for each in following if each.line < end] for end in ends)
        scored = [(_likeness(old, texts(span)), -len(span), span) for span in spans]
        if max(scored)[0] > _ALIKE:
            found.append(max(scored)[2])
    return found[0] if len(found) == 1 else None


def _likeness(old: list[str], new: list[str]) -> float:
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    return matcher.ratio() if depth_of(old) == depth_of(new) and matcher.quick_ratio() > _ALIKE else 0


def _discard(block: Block, region: Region, tokens: list[Token]) -> Rewrite | None:
    """Whole statements go if the patch keeps nothing of those lines in them that have changed."""
    start, end = tokens[0].line, tokens[-1].line + 1
    removed, theirs = code_of(block.removed), code_of(region.lines[start:end])
    if len(removed) < 2 or depth_of(region.wanted(removed)):
        return None
    following = code_of(region.lines[end : end + 20])[:1]
    if any(indent_of(line) > indent_of(theirs[0]) for line in following):
        return None
    old, new, ours = (Counter(region.wanted(lines)) for lines in (removed, theirs, block.added))
    if "=" in new - old or any(text.isidentifier() and not iskeyword(text) for text in new.keys() - old.keys()):
        return None  # the source now does something more there
    kept = [region.wanted([line]) for line in theirs]
    changed = [line for line in removed if region.wanted([line]) not in kept]
    if ours and any(
        SequenceMatcher(None, line.strip(), added.strip()).ratio() > 0.6 for line in changed for added in block.added
    ):
        return None
    return Rewrite(start, end, shifted(block.added, removed[0], theirs[0]))


def exchange(block: Block, region: Region, matched: dict[int, Token]) -> Rewrite | None:
    """Exchange only the tokens that differ. `matched` has the new place of each old token that was found."""
    old, new = (tokenize(lines, 0, region.has_comments) for lines in (block.removed, block.added))
    head, tail = common_ends(texts(old), texts(new))
    # The token on each side of the difference must be there too, but a comma at the end may have gone.
    ends_in_comma = old[-1].text == "," and tail == 1
    needed = range(head - 1, min(len(old), len(old) - tail + 1) - ends_in_comma)
    if not head or not all(at in matched for at in needed) or len(old) - tail - 1 not in matched:
        return None
    left, right = new[head - 1], new[len(new) - tail - 1]
    first, last = matched[head - 1], matched[len(old) - tail - 1]
    has_more_between = region.tokens.index(matched[needed[-1]]) - region.tokens.index(first) != len(needed) - 1
    if left.line != right.line or has_more_between:
        return None
    text = block.added[left.line][left.end : right.end]
    line = region.lines[first.line][: first.end] + text + region.lines[last.line][last.end :]
    return Rewrite(first.line, last.line + 1, [line])
