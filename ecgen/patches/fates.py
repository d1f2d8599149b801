"""What becomes of each block of a patch on a new source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ecgen.patches.applying import FileResult, run_patch
from ecgen.patches.homes import Home, Homes
from ecgen.patches.imports import imported_by
from ecgen.patches.outline import describe, routines
from ecgen.patches.patch import encode
from ecgen.patches.placement import Intent, intents, outline_of, wrong_place
from ecgen.patches.redoing import Rewrite, aligned, is_present, redo
from ecgen.patches.tokens import Region, has_hash_comments, tokenize


class Fate(NamedTuple):
    # An import or a comment only goes along with the rest, and decides nothing.
    state: Literal["placed", "present", "gone", "conflict", "import", "comment"]
    intent: Intent
    path: str
    rewrite: Rewrite | None = None
    near: int | None = None  # a line of the new file to show with a conflict

    def __str__(self) -> str:
        return f"{describe(self.intent.scopes)} in {self.path}" if self.intent.scopes else self.path


def fates_of(file: FileResult, old: FileResult | None, words: str, homes: Homes) -> Iterator[Fate]:
    is_python = file.path.endswith(".py")
    is_upstream = file.state == "failed" and _applies_in_reverse(file, old, words)
    for intent in intents(file, old, words):
        block, at = intent.block, intent.landed_at
        if at is not None and is_python and wrong_place(intent, file.before, words):
            at = None
        in_place = None if at is None else Rewrite(at, at + len(block.removed), block.added)
        if is_upstream:
            yield Fate("present", intent, file.path)
        elif file.diff.creates:
            yield _new_file(intent, file)
        elif not tokenize([*block.removed, *block.added], 0, has_hash_comments(file.path)):
            yield Fate("comment", intent, file.path, in_place)
        elif at is not None and _is_there_already(intent, file, at):
            yield Fate("present", intent, file.path)
        elif is_python and imported_by(intent.hunk, block) is not None:
            yield Fate("import", intent, file.path, in_place)
        elif in_place:
            yield Fate("placed", intent, file.path, in_place)
        else:
            intent = intent._replace(block=aligned(block))
            yield _redone(intent, file.path, homes.of(intent, file))


def _applies_in_reverse(file: FileResult, old: FileResult | None, words: str) -> bool:
    """Exactly, and in the definitions that were meant."""
    reverse = run_patch(file.diff, file.path, file.before, ["--reverse", "--fuzz=0"])
    if reverse.state != "applied" or not file.path.endswith(".py"):
        return reverse.state == "applied"
    again = run_patch(file.diff, file.path, reverse.after, ["--fuzz=0"])
    return not any(wrong_place(intent, again.before, words) for intent in intents(again, old, words))


def _new_file(intent: Intent, file: FileResult) -> Fate:
    if not file.before:
        return Fate("placed", intent, file.path, Rewrite(0, 0, intent.block.added))
    is_same = file.before.strip() == encode("\n".join(intent.block.added)).strip()
    return Fate("present" if is_same else "conflict", intent, file.path)


def _is_there_already(intent: Intent, file: FileResult, at: int) -> bool:
    """With fuzz, a hunk that only adds lines also applies right beside its own result."""
    block, outline = intent.block, outline_of(file.before)
    if block.removed or not intent.landing.fuzz:
        return False
    openers = outline.openers_of(at, block) if file.path.endswith(".py") else []
    start, end = (outline.start_of(openers[-1]), outline.end_of(openers[-1])) if openers else (0, len(outline.lines))
    if not routines(outline.scopes(openers[-1:])) and not _is_top_level(intent, file.path):
        reach = len(block.added) + 10
        start, end = max(start, at - reach), min(end, at + reach)
    region = Region(outline.lines, start, end, has_hash_comments(file.path))
    return len(region.wanted(block.added)) > 1 and is_present(block, region, is_pinned=True)


def _redone(intent: Intent, path: str, homes: list[Home]) -> Fate:
    if not homes:
        return Fate("gone", intent, path)
    path, outline, opener = home = homes[0]
    conflict = Fate("conflict", intent, path, near=opener)
    if len(homes) > 1:
        return conflict
    bounds = (0, len(outline.lines)) if opener is None else (outline.start_of(opener), outline.end_of(opener))
    region = Region(outline.lines, *bounds, has_hash_comments(path))
    is_pinned = _is_pinned(intent, home)
    if is_present(intent.block, region, is_pinned or _is_top_level(intent, path) or not path.endswith(".py")):
        return Fate("present", intent, path)
    rewrite = redo(intent.block, region, outline, opener, is_pinned)
    return Fate("placed", intent, path, rewrite) if rewrite and _stays_at_home(intent, home, rewrite) else conflict


def _is_top_level(intent: Intent, path: str) -> bool:
    """Such a line means the same wherever in the file it stands."""
    first = next((line for line in intent.block.added if line.strip()), " ")
    return path.endswith(".py") and not intent.scopes and not first[0].isspace() and first[0] != "@"


def _is_pinned(intent: Intent, home: Home) -> bool:
    """Whether the block belongs directly in this definition, and not in one of the many within it."""
    if home.opener is None or intent.is_complete:
        return home.opener is not None
    kind = intent.scopes[-1].kind
    holds_infos = "Info(" in "".join(home.outline.lines[home.opener : home.opener + 3])
    return kind != "class" and not (kind == "table" and holds_infos)


def _stays_at_home(intent: Intent, home: Home, rewrite: Rewrite) -> bool:
    """The edit must not have slipped into a function or OpInfo within the one that was meant."""
    if not intent.is_complete:
        return True
    outline = home.outline
    removed = list(outline.lines[rewrite.start : rewrite.end])
    actual = outline.openers_of(rewrite.start, intent.block._replace(removed=removed, added=rewrite.lines))
    return routines(outline.scopes(actual)) == routines(intent.scopes)
