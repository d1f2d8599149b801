"""Makes one block of a hunk anew in code that has changed around it. Whatever is in doubt is left undone."""

from __future__ import annotations

from ecgen.patches.outline import Outline, indent_of
from ecgen.patches.patch import Block
from ecgen.patches.porting.inserting import insert_python, insert_text
from ecgen.patches.porting.lines import Rewrite, clear_winner, code_of, shifted
from ecgen.patches.porting.locating import Location
from ecgen.patches.porting.merging import exchange, replace_changed, replace_other_version
from ecgen.patches.porting.tokens import Region, is_balanced
from ecgen.text import common_ends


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


def find_result(block: Block, region: Region, is_pinned: bool) -> range | None:
    """The lines at which the code already is as the block would make it."""
    if not region.wanted(block.added):
        return _find_gap(block, region)
    added, removed = region.occurrences(block.added), region.occurrences(block.removed)
    places = (lines for found in added[:200] if (lines := region.as_lines(found)))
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
    is_telling = len("".join(region.wanted(block.added))) > 40 or region.end - region.start < 40
    return best if (is_pinned and is_telling) or max(sides[best]) > 1 else None


def _is_amid_old_lines(block: Block, region: Region, lines: range) -> bool:
    """The new lines may be a part of the old ones, which are still there with some small change."""
    staying = [region.wanted([line]) for line in (*block.before[-3:], *block.added, *block.after[:3])]
    going = [tokens for line in block.removed if len(tokens := region.wanted([line])) > 1 and tokens not in staying]
    reach = len(block.removed)
    near = [region.wanted([line]) for line in region.lines[max(0, lines.start - reach) : lines.stop + reach]]
    return 2 * sum(tokens in near for tokens in going) > len(going)


def _find_gap(block: Block, region: Region) -> range | None:
    """Where the neighbours of lines that are to go already meet."""
    if not region.wanted(block.removed) or region.occurrences(block.removed):
        return None
    above, below = code_of(block.before)[-1:], code_of(block.after)[:1]
    size = len(region.wanted(above))
    gaps = []
    for found in region.occurrences([*above, *below])[:200]:
        at = region.tokens[found[size - 1]].line + 1 if size else region.tokens[found[0]].line
        gaps.append(range(at, at))
    return max(
        gaps, key=lambda gap: sum(region.agreement(block.before, gap.start, gap.start, block.after)), default=None
    )


def refresh(block: Block, region: Region, location: Location, is_pinned: bool) -> Rewrite | None:
    """`is_pinned`: the block belongs directly in the definition that the region is."""
    is_python = location.path.endswith(".py")
    if region.occurrences(block.removed):
        return _replace(block, region, is_pinned, is_python)
    if not region.wanted(block.removed):
        return insert_python(block, region, location, is_pinned) if is_python else insert_text(block, region)
    rewrite = replace_other_version(block, region)
    if rewrite is None and is_python:
        return _drop_definition(block, location) or replace_changed(block, region)
    if rewrite is None and _only_lengthens_a_line(block, region):
        return replace_changed(block, region)
    return rewrite


def _only_lengthens_a_line(block: Block, region: Region) -> bool:
    """Such as by one more flag or file in a list."""
    old, new = region.wanted(block.removed), region.wanted(block.added)
    return len(block.removed) == len(block.added) == 1 and sum(common_ends(old, new)) == len(old)


def _replace(block: Block, region: Region, is_pinned: bool, is_python: bool) -> Rewrite | None:
    """The lines to be removed are still there, if perhaps laid out anew."""

    def agreement(found: range) -> int:
        start, end = region.tokens[found[0]].line, region.tokens[found[-1]].line + 1
        return sum(region.agreement(block.before, start, end, block.after))

    places = region.occurrences(block.removed)
    places = [found for found in places if region.as_lines(found)] or places
    is_telling = len("".join(region.wanted(block.removed))) > 25
    least = 0 if is_telling else 6 - 3 * is_pinned  # words of context
    found = clear_winner({found: agreement(found) for found in places[:200]}, least)
    if found is None:
        return None
    if lines := region.as_lines(found):
        return _replace_lines(block, region, lines)
    if is_python and len(found) > 5:
        return exchange(block, region, dict(enumerate(region.tokens[found.start : found.stop])))
    return None


def _replace_lines(block: Block, region: Region, lines: range) -> Rewrite:
    """Comments and blank lines at either end of the block go too, as far as they are still there."""
    coded = [at for at, line in enumerate(block.removed) if region.wanted([line])]
    start, end = lines.start, lines.stop
    for line in reversed(block.removed[: coded[0]]):
        start -= start > 0 and region.lines[start - 1].strip() == line.strip()
    for line in block.removed[coded[-1] + 1 :]:
        end += end < len(region.lines) - 1 and region.lines[end].strip() == line.strip()
    return Rewrite(start, end, shifted(block.added, block.removed[coded[0]], region.lines[lines.start]))


def _drop_definition(block: Block, location: Location) -> Rewrite | None:
    """A test that the patch takes out whole goes, whatever has become of its body."""
    _, outline, opener = location
    if opener is None or code_of(block.added):
        return None
    old = Outline([*block.removed, *block.after], is_whole_file=False)
    first = next(at for at, line in enumerate(block.removed) if code_of([line]))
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
