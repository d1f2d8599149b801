"""The second reader of `gone`: looks through the whole source for what a block meant, under whatever name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ecgen.patches.context import words_of
from ecgen.patches.outline import Kind, Outline, Scope, indent_of, routines
from ecgen.patches.patch import encode
from ecgen.patches.placement import Change, outline_of
from ecgen.patches.porting.locating import Locator


class Trace(NamedTuple):
    """Where the code may be now."""

    path: str
    lines: range | None = None
    name: str = ""  # of a definition

    def __str__(self) -> str:
        return f"{self.name} in {self.path}" if self.name else self.path


def trace_of(change: Change, path: str, locator: Locator) -> Trace | None:
    """`path` is where the block was."""
    named = [scope for scope in change.scopes if scope.kind is not Kind.CLASS] or change.scopes
    trace = _definition(change, (routines(change.scopes) or named)[0], path, locator) if named else None
    if trace or (named and locator.path_exists(path) and change.scopes[-1].is_test):
        return trace
    return _text(change, path, locator)


def _telling(lines: Iterable[str]) -> set[str]:
    """Each line that says something, as its words."""
    return {text for line in lines if len(text := " ".join(words_of([line]))) > 2}


def _share(wanted: set[str], lines: Sequence[str]) -> float:
    text = f" {' '.join(words_of(lines))} "
    return sum(f" {line} " in text for line in wanted) / len(wanted) if wanted else 0


def _text(change: Change, path: str, locator: Locator) -> Trace | None:
    """A file that has the lines of the hunk, or else the name of the one that is gone."""
    wanted = _telling(change.hunk.old)
    keys = [encode(max(line.split(), key=len)) for line in wanted]
    shares = {}
    for other, content in locator.contents(like=path):
        if sum(key in content for key in keys) >= 0.6 * len(keys):
            shares[other] = _share(wanted, outline_of(content).lines)
    if shares and max(shares.values()) >= 0.6:
        return Trace(max(shares, key=shares.__getitem__))
    namesakes = [] if locator.path_exists(path) else locator.namesakes(path)
    return Trace(namesakes[0]) if namesakes else None


def _definition(change: Change, scope: Scope, path: str, locator: Locator) -> Trace | None:
    """A definition with much the same body: of the same name anywhere, or of another in the same file."""
    body = _telling(_body(change, scope))
    old = None if change.old_content is None else outline_of(change.old_content)
    needle = encode(scope.name.partition(".")[0])
    for other, content in locator.contents(like=path):
        if other != path and needle not in content:
            continue
        outline = outline_of(content)
        for opener, found in _candidates(outline, scope, is_same_file=other == path):
            lines = range(outline.start_of(opener), outline.end_of(opener))
            share = _share(body, outline.lines[lines.start : lines.stop])
            is_related = old is not None or scope.name in found.name or found.name in scope.name
            if share < (0.5 if is_related else 1):
                continue
            if old is None or other != path or not _was_there(old, outline, opener, found):
                return Trace(other, lines, found.name)
    return None


def _was_there(old: Outline, new: Outline, opener: int, scope: Scope) -> bool:
    scopes = new.scopes(new.chain(opener))
    return any(old.scopes(old.chain(at)) == scopes for at in old.find(scope))


def _candidates(outline: Outline, scope: Scope, is_same_file: bool) -> Iterator[tuple[int, Scope]]:
    for at in range(len(outline.lines)) if is_same_file else outline.find(scope):
        found = outline.opened_by(at)
        if found and found.kind is scope.kind:
            yield at, found


def _body(change: Change, scope: Scope) -> list[str]:
    """As much of the old definition as is known, less the line with its name."""
    block = change.block
    lines = [*block.before, *block.removed, *block.after]
    known = Outline(lines, is_whole_file=False)
    openers = sorted(known.find(scope), key=lambda at: abs(at - len(block.before)))
    if not openers:
        return [line for line in change.hunk.old if indent_of(line)]
    return lines[openers[0] + 1 : known.end_of(openers[0])]
