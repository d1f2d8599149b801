"""Whether a hunk landed in the definition that it was written for. With fuzz, GNU patch takes any that looks alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from ecgen.patches.apply import FileResult, FileState, HunkResult, PatchResult
from ecgen.patches.context import words_in, words_of
from ecgen.patches.diff import Block, Hunk, decode, encode
from ecgen.patches.outline import Kind, Outline, Scope, Scopes, describe, heading_scope, hunk_scope, routines

_WIDE = 100  # lines of context that are taken from the old source
# Shares of the context, as `Words.fit` gives them.
_SURE = 0.9
_CLEAR_LEAD = 0.15
_TOO_LITTLE = 0.2


class Change(NamedTuple):
    """One block of a hunk, and where it is meant to go."""

    hunk: Hunk
    block: Block
    scopes: Scopes
    landing: HunkResult
    is_exact: bool = False  # GNU patch found all of its context
    old_content: bytes | None = None  # the file that it was known to fit

    @property
    def is_complete(self) -> bool:
        """Whether scopes and context are from the old source. Else they are only what the hunk shows."""
        return self.old_content is not None

    @property
    def landed_at(self) -> int | None:
        return None if self.landing.start is None else self.landing.start + self.block.offset


@lru_cache(maxsize=16)
def outline_of(content: bytes) -> Outline:
    return Outline(decode(content).split("\n"))


def changes_of(file: FileResult, old: FileResult | None, words: str) -> Iterator[Change]:
    """`old` is the same diff on the source that it was known to fit. `words` are the patch's name and description."""
    if old is None or old.state is not FileState.APPLIED:
        yield from _as_shown(file)
        return
    outline = outline_of(old.before)
    for change, earlier in zip(_as_shown(file), _as_shown(old)):
        at, block = earlier.landed_at, change.block
        if at is None or wrong_place(earlier, old.path, old.before, words):
            yield change
            continue
        end = at + len(block.removed)
        before, after = (
            [line.removesuffix("\r") for line in lines]
            for lines in (outline.lines[max(0, at - _WIDE) : at], outline.lines[end : end + _WIDE])
        )
        scopes = outline.scopes(outline.openers_of(at, block)) if file.path.endswith(".py") else ()
        yield change._replace(block=block._replace(before=before, after=after), scopes=scopes, old_content=old.before)


def _as_shown(file: FileResult) -> Iterator[Change]:
    landings = file.landings or [HunkResult(None)] * len(file.diff.hunks)
    for hunk, landing in zip(file.diff.hunks, landings):
        is_exact = landing.start is not None and not landing.fuzz
        for block in hunk.blocks:
            scopes = _shown_scopes(hunk, block, file.before) if file.path.endswith(".py") else ()
            yield Change(hunk, block, scopes, landing, is_exact)


def _shown_scopes(hunk: Hunk, block: Block, content: bytes) -> Scopes:
    scopes, heading = hunk_scope(hunk, block), heading_scope(hunk, block)
    if heading is None or heading in scopes:
        return scopes
    if heading.kind is Kind.DEF and encode(f" def {heading.name}(") in content:
        return scopes  # with git's Python driver it is the nearest def at any depth, which says little
    return (heading, *scopes)


def misplacement(trial: PatchResult, name: str, old: PatchResult | None = None) -> str | None:
    """How the first misplaced hunk of a patch went astray."""
    if not trial.has_fuzz and (old is None or old.before == trial.before):
        return None
    words = f"{name} {trial.patch.description}"
    for file, old_file in trial.files_beside(old):
        for change in changes_of(file, old_file, words) if file.state is FileState.APPLIED else ():
            if cause := wrong_place(change, file.path, file.before, words):
                return f"{cause}, in {file.path}"
    return None


def wrong_place(change: Change, path: str, content: bytes, words: str) -> str | None:
    """What speaks against the place where GNU patch put a block."""
    at = change.landed_at
    if at is None or (change.is_exact and change.old_content in (None, content)):
        return None
    if path.endswith(".py") and (cause := _wrong_definition(change, at, content, words)):
        return cause
    if routines(change.scopes) or (path.endswith(".py") and _adds_a_name(change.block)):
        return None
    return _wrong_context(change, at, content)


def _adds_a_name(block: Block) -> bool:
    """A new import or definition at the top level of a module has no need of its neighbours."""
    first = next((line for line in block.added if line.strip()[:1] not in "#"), "")
    found = re.match(r"(?:import |from |def |class )|(\w+) = ", first)
    if block.removed or found is None:
        return False
    return not found[1] or found[1] not in words_of([*block.before, *block.after])


def _wrong_context(change: Change, at: int, content: bytes) -> str | None:
    """Where no function names the place, the text around it has to."""
    text, lines = words_in(content), range(at, at + len(change.block.removed))
    fit = text.fit(change.block, lines)
    if fit.share > _SURE:
        return None
    rival = text.rival(change.block, lines)
    if rival and rival.share > fit.share + _CLEAR_LEAD and rival.worse_side > _TOO_LITTLE:
        return f"changes line {at + 1} where its context is at line {rival.lines.start + 1}"
    is_telling = len(words_of(change.block.removed)) > 3
    if fit.share < _TOO_LITTLE and not change.is_exact and not is_telling:
        return f"changes line {at + 1}, where little of its context is"
    return None


def _wrong_definition(change: Change, at: int, content: bytes, words: str) -> str | None:
    outline = outline_of(content)
    actual = outline.scopes(outline.openers_of(at, change.block))
    meant = _other_than(actual, change, outline)
    if meant is None and not change.is_complete and not routines(change.scopes) and routines(actual):
        meant = _named_instead(actual, outline, words) or _better_place(actual, change, outline)
    return meant and f"changes {describe(actual)} where it meant {meant}"


def _other_than(actual: Scopes, change: Change, outline: Outline) -> str | None:
    """What was meant, if the landing contradicts it."""
    meant = change.scopes
    missed = [scope for scope in meant if scope not in actual]
    if not missed:
        is_deeper = change.is_complete and change.landing.fuzz and routines(actual) and not routines(meant)
        return describe(meant) if is_deeper else None
    if any(set(meant) <= set(outline.scopes(outline.chain(opener))) for opener in outline.find(meant[-1])):
        return describe(meant)  # it is still there, so this is another
    # It was renamed or moved. An exact fit vouches for the first, and the name of the function for the second.
    is_same_routine = bool(routines(meant)) and not routines(tuple(missed))
    is_loose_hint = not change.is_complete and not routines(meant) and not outline.find(meant[-1])
    return None if not change.landing.fuzz or is_same_routine or is_loose_hint else describe(meant)


def _named_instead(actual: Scopes, outline: Outline, words: str) -> str | None:
    """Another definition of the same kind, if the description speaks of that one and not of this."""
    mentions = re.findall(r"test_\w+", words)
    routine = routines(actual)[0]

    def is_mentioned(scope: Scope) -> bool:
        name = scope.name.replace(".", "_")
        return (
            any(f"_{name}_" in f"_{mention}_" for mention in mentions) if scope.kind is Kind.INFO else name in mentions
        )

    if not mentions or is_mentioned(routine) or any(mention.startswith(routine.name) for mention in mentions):
        return None
    word = "Info(" if routine.kind is Kind.INFO else "def test_"
    others = (outline.opened_by(at) for at, line in enumerate(outline.lines) if word in line)
    names = [scope.name for scope in others if scope and scope.kind == routine.kind and is_mentioned(scope)]
    return max(names, key=len, default=None) if routine.kind is Kind.INFO or routine.name.startswith("test") else None


def _better_place(actual: Scopes, change: Change, outline: Outline) -> str | None:
    """Another definition in which clearly more of the hunk's context is found."""
    old, start = [line.strip() for line in change.hunk.old], change.landing.start or 0
    block = change.block
    anchor = block.offset if block.removed or not block.offset else block.offset - 1

    def likeness(at: int) -> int:
        there = [line.strip() for line in outline.lines[max(0, at - 2) : at + len(old) + 2]]
        runs = SequenceMatcher(None, old, there, autojunk=False).get_matching_blocks()
        return sum(len(line) > 2 for run in runs for line in old[run.a : run.a + run.size])

    rivals = [at - anchor for at, line in enumerate(outline.lines) if anchor < len(old) and line.strip() == old[anchor]]
    best = max(rivals[:500], key=likeness, default=start)
    scopes = outline.scopes(outline.openers_of(best + block.offset, block))
    return describe(scopes) if likeness(best) > likeness(start) + 1 and scopes != actual else None
