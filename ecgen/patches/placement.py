"""Whether a hunk landed in the definition that it was written for. With fuzz, GNU patch takes any that looks alike."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from ecgen.patches.applying import FileResult, FileState, HunkResult, PatchResult
from ecgen.patches.outline import Kind, Outline, Scope, Scopes, describe, heading_scope, hunk_scope, routines
from ecgen.patches.patch import Block, Hunk, decode


class Change(NamedTuple):
    """One block of a hunk, and where it is meant to go."""

    hunk: Hunk
    block: Block
    scopes: Scopes
    is_complete: bool  # from the old source. Else the scopes are only those that the hunk shows.
    landing: HunkResult

    @property
    def landed_at(self) -> int | None:
        return None if self.landing.start is None else self.landing.start + self.block.offset


@lru_cache(maxsize=16)
def outline_of(content: bytes) -> Outline:
    return Outline(decode(content).split("\n"))


def changes_of(file: FileResult, old: FileResult | None, words: str) -> Iterator[Change]:
    """`old` is the same diff on the source that it was known to fit. `words` are the patch's name and description."""
    is_python = file.path.endswith(".py")
    landings = file.landings or [HunkResult(None)] * len(file.diff.hunks)
    meant = list(changes_of(old, None, words)) if old and old.state is FileState.APPLIED and is_python else []
    count = 0
    for hunk, landing in zip(file.diff.hunks, landings):
        for block in hunk.blocks:
            earlier, count = meant[count] if meant else None, count + 1
            if old and earlier and earlier.landed_at is not None and not wrong_place(earlier, old.before, words):
                outline, at = outline_of(old.before), earlier.landed_at
                scopes = outline.scopes(outline.openers_of(at, block))
                end = at + len(block.removed)
                wider = block._replace(
                    before=list(outline.lines[max(0, at - 100) : at]), after=list(outline.lines[end : end + 100])
                )
                yield Change(hunk, wider, scopes, True, landing)
                continue
            scopes = hunk_scope(hunk, block) if is_python else ()
            heading = heading_scope(hunk, block) if is_python else None
            if heading and heading.kind is Kind.DEF and b" def %s(" % heading.name.encode() in file.before:
                heading = None  # with git's Python driver it is the nearest def at any depth, which says little
            yield Change(
                hunk, block, (heading, *scopes) if heading and heading not in scopes else scopes, False, landing
            )


def misplacement(trial: PatchResult, name: str, old: PatchResult | None = None) -> str | None:
    """How the first misplaced hunk of a patch went astray."""
    words = f"{name} {trial.patch.description}"
    for at, file in enumerate(trial.files):
        is_doubtful = any(landing.fuzz for landing in file.landings) or (old and old.files[at].before != file.before)
        if file.state is FileState.APPLIED and file.path.endswith(".py") and is_doubtful:
            for change in changes_of(file, old and old.files[at], words):
                if cause := wrong_place(change, file.before, words):
                    return f"{cause}, in {file.path}"
    return None


def wrong_place(change: Change, content: bytes, words: str) -> str | None:
    if change.landed_at is None or not (change.landing.fuzz or change.is_complete):
        return None
    outline = outline_of(content)
    actual = outline.scopes(outline.openers_of(change.landed_at, change.block))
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
    if any(opener for opener in outline.find(meant[-1]) if set(meant) <= set(outline.scopes(outline.chain(opener)))):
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
