"""Finds a definition again in a new source: moved to another class or file, or else as a trace for a person."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.apply import FileResult, FileState, PatchedSource
from ecgen.patches.diff import encode
from ecgen.patches.outline import Kind, Outline, Scope, Scopes, indent_of, routines
from ecgen.patches.placement import Change, outline_of, words_of

_C_FAMILY = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx")
_FEW = 3  # files of one name
_TELLING_NAME = 25  # characters; a shorter name in another file and class may be another test altogether


class Location(NamedTuple):
    """A definition, or a whole file, in the new source."""

    path: str
    outline: Outline
    opener: int | None = None  # the line of the definition; None is the whole file

    @property
    def lines(self) -> range:
        if self.opener is None:
            return range(len(self.outline.lines))
        return self.outline.lines_of(self.opener)


class Trace(NamedTuple):
    """Where the code may be now."""

    path: str
    lines: range | None = None
    name: str = ""  # of a definition

    def __str__(self) -> str:
        return f"{self.name} in {self.path}" if self.name else self.path


class DefinitionFinder:
    """Searches the new source for what a block was written for."""

    def __init__(self, tree: PatchedSource) -> None:
        self._tree = tree
        self.path_exists = tree.is_file
        # Several blocks, and several patches, ask for the same.
        self._files_like = cache(self._list_files)
        self.files_defining = cache(self._search_files)

    def find(self, change: Change, file: FileResult) -> list[Location]:
        """List each place that a block may mean, and none if what it meant is gone."""
        scopes = change.scopes
        paths = [path] if (path := self.path_now(file)) else []
        if locations := [location for path in paths if scopes for location in self._find_in_file(path, scopes)]:
            return locations
        is_only_a_hint = bool(scopes) and not change.is_complete and not routines(scopes[-1:])
        if not scopes or (is_only_a_hint and paths):
            return [Location(path, self.outline(path)) for path in paths]
        scope = (routines(scopes) or scopes[-1:])[0]
        others = self.files_defining(scope, file.path, self._tree.source.layout.neighbourhood(file.path))
        needs_same_class = len(scope.name) < _TELLING_NAME
        return [location for path in others for location in self._find_in_file(path, scopes, needs_same_class)]

    def outline(self, path: str) -> Outline:
        return outline_of(self._tree.read(path) or b"")

    def _find_in_file(self, path: str, scopes: Scopes, needs_same_class: bool = False) -> list[Location]:
        outline = self.outline(path)
        chains = {opener: set(outline.scopes_at(opener)) for opener in outline.find(scopes[-1])}
        openers = [opener for opener, chain in chains.items() if set(scopes) <= chain]
        if not openers and not needs_same_class:
            openers = [opener for opener, chain in chains.items() if set(routines(scopes)) <= chain]
        return [Location(path, outline, opener) for opener in openers]

    def path_now(self, file: FileResult) -> str | None:
        """Return where a file is now. It has moved if just one of its name lies above or below its old folder."""
        if file.state is not FileState.ABSENT:
            return file.path
        old = _folder_words(file.path)
        folders = {other: _folder_words(other) for other in self.namesakes(file.path)}
        moved = [other for other, new in folders.items() if (old and old <= new) or (new and new <= old)]
        return moved[0] if len(moved) == 1 else None

    def namesakes(self, path: str) -> list[str]:
        """List the files of the same name, unless so many have it that it says nothing, as with `__init__.py`."""
        name = posixpath.basename(path)
        paths = [other for other in self.files_like(path) if posixpath.basename(other) == name]
        return paths if len(paths) <= _FEW else []

    def _search_files(self, scope: Scope, old_path: str, folder: str) -> list[str]:
        """List the files in a folder that have the words of a name. Those of `det.singular` need not stand together."""
        paths = [path for path in self.files_like(old_path) if not folder or path.startswith(f"{folder}/")]
        if scope.is_test and "test" in old_path.lower():  # a test stays among tests
            paths = [path for path in paths if "test" in path.lower()]
        words = [encode(word) for word in re.findall(r"\w+", scope.name)] + [b"Info("] * (scope.kind is Kind.INFO)
        return [path for path, content in self.contents(paths) if all(word in content for word in words)]

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        for path in paths:
            with suppress(EcgenError):  # a file that is too large holds no hand-written code
                yield path, self._tree.read(path) or b""

    def files_like(self, path: str) -> list[str]:
        """List the files of its language and on its side: code does not move between a package and those it ships."""
        return self._files_like(_language(path), self._tree.source.layout.is_vendored(path))

    def _list_files(self, language: str, is_vendored: bool) -> list[str]:
        paths = (path for path in self._tree.files_in("") if self._tree.source.layout.is_vendored(path) == is_vendored)
        return [path for path in paths if _language(path) == language]


def _folder_words(path: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", posixpath.dirname(path).lower()))


def _language(path: str) -> str:
    suffix = posixpath.splitext(path.lower().removesuffix(".in").replace("cmakelists.txt", "x.cmake"))[1]
    if suffix in _C_FAMILY:
        return ".c"
    return re.sub(r"^\.f([0-9]+|or)$", ".f", suffix)


def trace_of(change: Change, path: str, finder: DefinitionFinder) -> Trace | None:
    """Find where the code of a block that seems gone from `path` may be now."""
    named = [scope for scope in change.scopes if scope.kind is not Kind.CLASS] or change.scopes
    trace = _trace_definition(change, (routines(change.scopes) or named)[0], path, finder) if named else None
    if trace or (named and finder.path_exists(path) and change.scopes[-1].is_test):
        return trace
    return _trace_text(change, path, finder)


def _trace_definition(change: Change, scope: Scope, path: str, finder: DefinitionFinder) -> Trace | None:
    """Find a definition with much the same body: of the same name anywhere, or of another in the same file."""
    body = _telling_lines(_old_body(change, scope))
    old = None if change.old_content is None else outline_of(change.old_content)
    for other in dict.fromkeys([path, *finder.files_defining(scope, path, "")]):
        outline = finder.outline(other)
        for opener, candidate in _candidates(outline, scope, is_same_file=other == path):
            lines = outline.lines_of(opener)
            share = _share_present(body, outline.lines[lines.start : lines.stop])
            is_related = old is not None or scope.name in candidate.name or candidate.name in scope.name
            if share < (0.5 if is_related else 1):
                continue
            if old is None or other != path or not old.has_scopes(outline.scopes_at(opener)):
                return Trace(other, lines, candidate.name)
    return None


def _trace_text(change: Change, path: str, finder: DefinitionFinder) -> Trace | None:
    """Find a file that has the lines of the hunk, or else the name of the one that is gone."""
    wanted = _telling_lines(change.hunk.old)
    keys = [encode(max(line.split(), key=len)) for line in wanted]
    shares = {}
    for other, content in finder.contents(sorted({*finder.files_like(path), path})):
        if sum(key in content for key in keys) >= 0.6 * len(keys):
            shares[other] = _share_present(wanted, outline_of(content).lines)
    if shares and max(shares.values()) >= 0.6:
        return Trace(max(shares, key=shares.__getitem__))
    namesakes = [] if finder.path_exists(path) else finder.namesakes(path)
    return Trace(namesakes[0]) if namesakes else None


def _candidates(outline: Outline, scope: Scope, is_same_file: bool) -> Iterator[tuple[int, Scope]]:
    for index in range(len(outline.lines)) if is_same_file else outline.find(scope):
        candidate = outline.opened_by(index)
        if candidate and candidate.kind is scope.kind:
            yield index, candidate


def _old_body(change: Change, scope: Scope) -> list[str]:
    """Return as much of the old definition as is known, less the line with its name."""
    block = change.block
    lines = [*block.before, *block.removed, *block.after]
    known = Outline(lines, is_whole_file=False)
    openers = sorted(known.find(scope), key=lambda index: abs(index - len(block.before)))
    if not openers:
        return [line for line in change.hunk.old if indent_of(line)]
    return lines[openers[0] + 1 : known.end_of(openers[0])]


def _telling_lines(lines: Iterable[str]) -> set[str]:
    """Return each line that says something, as its words."""
    return {text for line in lines if len(text := " ".join(words_of([line]))) > 2}


def _share_present(wanted: set[str], lines: Sequence[str]) -> float:
    text = f" {' '.join(words_of(lines))} "
    return sum(f" {line} " in text for line in wanted) / len(wanted) if wanted else 0
