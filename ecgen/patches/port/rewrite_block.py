"""Makes one block of a hunk anew in code that has changed around it. Whatever is in doubt is left undone."""

from __future__ import annotations

import re
from collections import Counter
from difflib import SequenceMatcher
from keyword import iskeyword

from ecgen.patches.diff import Block
from ecgen.patches.outline import Outline, indent_of
from ecgen.patches.port.definitions import Location
from ecgen.patches.port.tokens import (
    Region,
    Rewrite,
    Token,
    clear_winner,
    code_of,
    depth_of,
    is_balanced,
    shifted,
    texts,
    tokenize,
)
from ecgen.text import common_ends

_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)+")
_NUMBER = re.compile(r"(?<![A-Za-z_0-9])v?[0-9][\w.]*")
# skips = (
_LIST_OPENER = re.compile(r"\s*[\w.\[\]'\"]+ *(?::[^=]*)?= *[\[{(]\s*")
_ALIKE = 0.85  # the share of tokens that makes lines the same lines, changed
_ALL_BUT_SAME = 0.95
_MOST_TOKENS = 2000  # difflib's time grows with the square

_Anchors = dict[int, tuple[str, str]]  # for each possible line, an old neighbour and its new self


def refresh(block: Block, region: Region, location: Location, is_pinned: bool) -> Rewrite | None:
    """Make a block's edit anew in a region. `is_pinned` says that it belongs directly in that definition."""
    is_python = location.path.endswith(".py")
    if region.occurrences(block.removed):
        return _replace_same_tokens(block, region, is_pinned, is_python)
    if not region.terms(block.removed):
        return _insert_python(block, region, location, is_pinned) if is_python else _insert_text(block, region)
    rewrite = _replace_other_version(block, region)
    if rewrite is None and is_python:
        return _drop_definition(block, location) or _replace_changed_lines(block, region)
    if rewrite is None and _only_lengthens_a_line(block, region):
        return _replace_changed_lines(block, region)
    return rewrite


def find_result(block: Block, region: Region, is_pinned: bool) -> range | None:
    """Find the lines at which the code already is as the block would make it."""
    if not region.terms(block.added):
        return _find_gap(block, region)
    added, removed = region.occurrences(block.added), region.occurrences(block.removed)
    places = (lines for span in added[:200] if (lines := region.as_lines(span)))
    sides = {lines: region.agreement(block.before, lines.start, lines.stop, block.after) for lines in places}
    if not sides:
        return None
    best = max(sides, key=lambda lines: sum(sides[lines]))
    outside = (old for old in removed if not any(old[0] in new and old[-1] in new for new in added))
    if any(region.as_lines(old) for old in outside):
        return best if min(sides[best]) > 2 else None
    if _is_amid_old_lines(block, region, best):
        return None
    # A short line may well be there for another reason, so its surroundings must agree too.
    is_telling = len("".join(region.terms(block.added))) > 40 or region.end - region.start < 40
    return best if (is_pinned and is_telling) or max(sides[best]) > 1 else None


def align_block(block: Block) -> Block:
    """Slide added lines until they are a whole item, since diff may begin one in the middle of its like."""
    if block.removed or is_balanced(block.added):
        return block
    text = [*block.before, *block.added, *block.after]
    size, start = len(block.added), len(block.before)
    for step in (-1, 1):
        index = start
        while 0 <= index + step <= len(text) - size:
            edge = min(index, index + step)
            if text[edge] != text[edge + size]:
                break
            index += step
            if is_balanced(text[index : index + size]):
                end = index + size
                return Block(block.offset + index - start, text[:index], [], text[index:end], text[end:])
    return block


def _is_amid_old_lines(block: Block, region: Region, lines: range) -> bool:
    """Whether the new lines are just a part of the old ones, which are still there with some small change."""
    staying = [region.terms([line]) for line in (*block.before[-3:], *block.added, *block.after[:3])]
    going = [tokens for line in block.removed if len(tokens := region.terms([line])) > 1 and tokens not in staying]
    reach = len(block.removed)
    near = [region.terms([line]) for line in region.lines[max(0, lines.start - reach) : lines.stop + reach]]
    return 2 * sum(tokens in near for tokens in going) > len(going)


def _find_gap(block: Block, region: Region) -> range | None:
    """Find where the neighbours of lines that are to go already meet."""
    if not region.terms(block.removed) or region.occurrences(block.removed):
        return None
    above, below = code_of(block.before)[-1:], code_of(block.after)[:1]
    size = len(region.terms(above))
    gaps = []
    for span in region.occurrences([*above, *below])[:200]:
        index = region.tokens[span[size - 1]].line + 1 if size else region.tokens[span[0]].line
        gaps.append(range(index, index))
    return max(
        gaps, key=lambda gap: sum(region.agreement(block.before, gap.start, gap.start, block.after)), default=None
    )


def _replace_same_tokens(block: Block, region: Region, is_pinned: bool, is_python: bool) -> Rewrite | None:
    """Replace lines that are still there, if perhaps laid out anew."""

    def agreement(span: range) -> int:
        start, end = region.tokens[span[0]].line, region.tokens[span[-1]].line + 1
        return sum(region.agreement(block.before, start, end, block.after))

    places = region.occurrences(block.removed)
    places = [span for span in places if region.as_lines(span)] or places
    is_telling = len("".join(region.terms(block.removed))) > 25
    least = 0 if is_telling else 6 - 3 * is_pinned  # words of context
    span = clear_winner({span: agreement(span) for span in places[:200]}, least)
    if span is None:
        return None
    if lines := region.as_lines(span):
        return _replace_lines(block, region, lines)
    if is_python and len(span) > 5:
        return _exchange_tokens(block, region, dict(enumerate(region.tokens[span.start : span.stop])))
    return None


def _replace_lines(block: Block, region: Region, lines: range) -> Rewrite:
    """Replace whole lines, with the comments and blank lines at either end of the block that are still there."""
    coded = [index for index, line in enumerate(block.removed) if region.terms([line])]
    start, end = lines.start, lines.stop
    for line in reversed(block.removed[: coded[0]]):
        start -= start > 0 and region.lines[start - 1].strip() == line.strip()
    for line in block.removed[coded[-1] + 1 :]:
        end += end < len(region.lines) - 1 and region.lines[end].strip() == line.strip()
    return Rewrite(start, end, shifted(block.added, block.removed[coded[0]], region.lines[lines.start]))


def _replace_other_version(block: Block, region: Region) -> Rewrite | None:
    """Replace lines whose version number, such as a pin, the patch does away with, whichever one is there now."""

    def masked(line: str) -> str:
        return "".join(_VERSION.sub("0", line).replace("'", '"').split())

    wanted, size = [masked(line) for line in block.removed], len(block.removed)
    if not _VERSION.search("\n".join(block.removed)) or not any(re.search("[A-Za-z]{3}", line) for line in wanted):
        return None
    starts = [
        start
        for start in range(region.start, region.end - size + 1)
        if all(masked(region.lines[start + offset]) == line for offset, line in enumerate(wanted))
    ]
    if len(starts) != 1:
        return None
    theirs = region.lines[starts[0] : starts[0] + size]
    old, new, ours = (Counter(_NUMBER.findall("\n".join(lines))) for lines in (block.removed, theirs, block.added))
    if ours - (old & new):
        return None
    return Rewrite(starts[0], starts[0] + size, shifted(block.added, block.removed[0], theirs[0]))


def _drop_definition(block: Block, location: Location) -> Rewrite | None:
    """Remove a test that the patch takes out whole, whatever has become of its body."""
    _, outline, opener = location
    if opener is None or code_of(block.added):
        return None
    old = Outline([*block.removed, *block.after], is_whole_file=False)
    first = next(index for index, line in enumerate(block.removed) if code_of([line]))
    definition = old.decorated(first, indent_of(block.removed[first]))
    scope = None if definition is None else old.opened_by(definition)
    if definition is None or scope is None or scope != outline.opened_by(opener) or not scope.is_test:
        return None
    end = old.end_of(definition)
    if end > len(block.removed) or code_of(block.removed[end:]):
        return None
    stop = outline.end_of(opener)
    has_blank_below = stop < len(outline.lines) - 1 and not outline.lines[stop].strip()
    return Rewrite(outline.start_of(opener), stop + has_blank_below, [])


def _only_lengthens_a_line(block: Block, region: Region) -> bool:
    """Whether the block just adds to one line, such as one more flag or file in a list."""
    old, new = region.terms(block.removed), region.terms(block.added)
    return len(block.removed) == len(block.added) == 1 and sum(common_ends(old, new)) == len(old)


def _replace_changed_lines(block: Block, region: Region) -> Rewrite | None:
    """Replace lines that have changed a little: elsewhere than the patch changes them, or in a line that goes."""
    old = region.terms(block.removed)
    tokens = _find_changed_lines(old, len(block.removed), region) if 10 <= len(old) <= _MOST_TOKENS else None
    if tokens is None:
        return None
    matcher = SequenceMatcher(None, old, texts(tokens), autojunk=False)
    matched = {
        run.a + offset: tokens[run.b + offset] for run in matcher.get_matching_blocks() for offset in range(run.size)
    }
    ours = set(region.terms(block.added)) - set(old)
    if any(text.isidentifier() for text in ours & set(texts(tokens))):
        return None  # both add the same word, perhaps the same argument
    if matcher.ratio() > _ALL_BUT_SAME and (rewrite := _replace_statements(block, region, tokens)):
        return rewrite
    return _exchange_tokens(block, region, matched)


def _find_changed_lines(old: list[str], size: int, region: Region) -> list[Token] | None:
    """Return the tokens of the only lines that are much like the old ones."""
    candidates = []
    for first, token in enumerate(region.tokens):
        begins_line = not first or region.tokens[first - 1].line != token.line
        if not begins_line or texts(region.tokens[first : first + 2]) != old[:2]:
            continue
        following = region.tokens[first : first + 2 * len(old)]
        ends = range(token.line + max(1, size - 6), token.line + size + 7)
        spans = ([later for later in following if later.line < end] for end in ends)
        scored = [(_likeness(old, texts(span)), -len(span), span) for span in spans]
        if max(scored)[0] > _ALIKE:
            candidates.append(max(scored)[2])
    return candidates[0] if len(candidates) == 1 else None


def _likeness(old: list[str], new: list[str]) -> float:
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    return matcher.ratio() if depth_of(old) == depth_of(new) and matcher.quick_ratio() > _ALIKE else 0


def _replace_statements(block: Block, region: Region, tokens: list[Token]) -> Rewrite | None:
    """Replace whole statements if the patch keeps nothing of those lines in them that have changed."""
    start, end = tokens[0].line, tokens[-1].line + 1
    removed, theirs = code_of(block.removed), code_of(region.lines[start:end])
    if len(removed) < 2 or depth_of(region.terms(removed)):
        return None
    following = code_of(region.lines[end : end + 20])[:1]
    if any(indent_of(line) > indent_of(theirs[0]) for line in following):
        return None
    old, new, ours = (Counter(region.terms(lines)) for lines in (removed, theirs, block.added))
    if "=" in new - old or any(text.isidentifier() and not iskeyword(text) for text in new.keys() - old.keys()):
        return None  # the source now does something more there
    kept = [region.terms([line]) for line in theirs]
    changed = [line for line in removed if region.terms([line]) not in kept]
    if ours and any(
        SequenceMatcher(None, line.strip(), added.strip()).ratio() > 0.6 for line in changed for added in block.added
    ):
        return None
    return Rewrite(start, end, shifted(block.added, removed[0], theirs[0]))


def _exchange_tokens(block: Block, region: Region, matched: dict[int, Token]) -> Rewrite | None:
    """Exchange only the tokens that differ. `matched` has the new place of each old token that was found."""
    old, new = (tokenize(lines, 0, region.has_comments) for lines in (block.removed, block.added))
    head, tail = common_ends(texts(old), texts(new))
    # The token on each side of the difference must be there too, but a comma at the end may have gone.
    ends_in_comma = old[-1].text == "," and tail == 1
    needed = range(head - 1, min(len(old), len(old) - tail + 1) - ends_in_comma)
    if not head or not all(index in matched for index in needed) or len(old) - tail - 1 not in matched:
        return None
    left, right = new[head - 1], new[len(new) - tail - 1]
    first, last = matched[head - 1], matched[len(old) - tail - 1]
    has_more_between = region.tokens.index(matched[needed[-1]]) - region.tokens.index(first) != len(needed) - 1
    if left.line != right.line or has_more_between:
        return None
    text = block.added[left.line][left.end : right.end]
    line = region.lines[first.line][: first.end] + text + region.lines[last.line][last.end :]
    return Rewrite(first.line, last.line + 1, [line])


def _insert_text(block: Block, region: Region) -> Rewrite | None:
    """Insert lines in a language that ecgen does not know, where both neighbours are still next to each other."""
    anchors = _find_anchors(block, region)
    index = _best_place(block, region, anchors, least=4)
    if index is None:
        return None
    above = zip(reversed(code_of(block.before)), reversed(code_of(region.lines[max(0, index - 20) : index])))
    below = zip(code_of(block.after), code_of(region.lines[index : index + 20]))
    neighbours = [pair for side in (above, below) if (pair := next(side, None))]
    if not all(_is_same_line(old, new, region) for old, new in neighbours):
        return None
    lines = block.added if block.added[0].startswith("#") else shifted(block.added, *anchors[index])
    return Rewrite(index, index, lines)


def _is_same_line(old: str, new: str, region: Region) -> bool:
    """Whether a line, though perhaps edited, begins as it did, and opens or closes what it did."""
    one, other = region.terms([old]), region.terms([new])
    if one == other:
        return True
    shared = sum(text in other for text in one)
    return one[:2] == other[:2] and one[-1:] == other[-1:] and shared >= 0.7 * max(len(one), len(other))


def _insert_python(block: Block, region: Region, location: Location, is_pinned: bool) -> Rewrite | None:
    if _is_decorator(block) and location.opener is not None and is_pinned:
        return _insert_decorator(block, location.outline, location.opener)
    anchors = _find_anchors(block, region)
    index = _best_place(block, region, anchors, least=2 if is_pinned else 6)
    if index is not None:
        lines = shifted(block.added, *anchors[index])
        has_both_neighbours = min(region.agreement(block.before, index, index, block.after)) > 0
        if has_both_neighbours or (is_balanced(lines) and _stands_alone(lines, region, index)):
            return Rewrite(index, index, lines)
    return _insert_item(block, region) if is_pinned else None


def _find_anchors(block: Block, region: Region) -> _Anchors:
    """Find the places beside a line that was the block's neighbour."""
    before, after = code_of(block.before), code_of(block.after)
    blanks = len(block.before) - len("\n".join(block.before).rstrip().split("\n"))
    anchors: _Anchors = {}
    for count in (1, 2, 3):  # a neighbour may have been joined with its own
        for lines in region.whole_lines(after[:count]) if len(after) >= count else ():
            anchors.setdefault(_above_comments(region, lines.start), (after[0], region.lines[lines.start]))
        for lines in region.whole_lines(before[-count:]) if len(before) >= count else ():
            anchors.setdefault(_below_blanks(region, lines.stop, blanks), (before[-count], region.lines[lines.start]))
    return anchors


def _best_place(block: Block, region: Region, anchors: _Anchors, least: int) -> int | None:
    def next_code(index: int) -> int:
        return next((below for below in range(index, len(region.lines)) if code_of([region.lines[below]])), index)

    # Places with only blank lines between them are one. Take that which has a blank line above if the block had.
    had_blank = not "".join(block.before[-1:]).strip()
    distinct = {next_code(index): index for index in sorted(anchors, reverse=not had_blank)}
    scores = {
        range(index, index + 1): sum(region.agreement(block.before, index, index, block.after))
        for index in distinct.values()
    }
    best = clear_winner(scores, least)
    return best.start if best else None


def _above_comments(region: Region, index: int) -> int:
    while index > region.start and region.lines[index - 1].lstrip().startswith("# "):
        index -= 1
    return index


def _below_blanks(region: Region, index: int, most: int) -> int:
    limit = min(index + most, len(region.lines) - 1)
    while index < limit and not region.lines[index].strip():
        index += 1
    return index


def _stands_alone(lines: list[str], region: Region, index: int) -> bool:
    """Whether the new lines would take no other statement's body or decorator for their own."""
    added = code_of(lines)
    above, below = code_of(region.lines[max(0, index - 20) : index])[-1:], code_of(region.lines[index : index + 20])[:1]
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


def _insert_decorator(block: Block, outline: Outline, opener: int) -> Rewrite:
    """Put a decorator above the one that it was above, or outermost if that is gone."""
    following = texts(tokenize(code_of(block.after)[:1]))[:4]
    index = opener
    if following[:1] == ["@"]:
        decorators = range(outline.start_of(opener), opener)
        same = (above for above in decorators if texts(tokenize([outline.lines[above]]))[:4] == following)
        index = next(same, decorators.start)
    lines = [line for line in block.added if line.strip()]
    return Rewrite(index, index, shifted(lines, code_of(lines)[0], outline.lines[opener]))


def _insert_item(block: Block, region: Region) -> Rewrite | None:
    """Put an item first in its list, if that is one of skips or tolerances, in which order does not count."""
    code = code_of(block.added)
    if not code or not is_balanced(code) or texts(tokenize(code))[-1:] != [","]:
        return None
    parent = next((line for line in reversed(code_of(block.before)) if indent_of(line) < indent_of(code[0])), "")
    is_unordered = parent.rstrip().endswith("{") or re.search("(?i)skip|fail|decorators|exclude|ignore|list", parent)
    places = region.whole_lines([parent]) if _LIST_OPENER.fullmatch(parent) and is_unordered else []
    if len(places) != 1:
        return None
    return Rewrite(places[0].stop, places[0].stop, shifted(block.added, parent, region.lines[places[0].start]))
