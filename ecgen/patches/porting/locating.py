"""Finds a definition again in a new source, also if it has moved to another class or file."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from ecgen.patches.applying import FileResult, FileState, PatchedSource
from ecgen.patches.outline import Outline, Scopes, routines
from ecgen.patches.patch import encode
from ecgen.patches.placement import Change, outline_of

_TELLING_NAME = 25  # characters; a shorter name in another file and class may be another test altogether


class Location(NamedTuple):
    """A definition, or a whole file, in the new source."""

    path: str
    outline: Outline
    opener: int | None = None  # the line of the definition; None is the whole file


class Locator:
    """Searches the new source for what a block was written for."""

    def __init__(self, tree: PatchedSource) -> None:
        self._tree = tree

    def find(self, change: Change, file: FileResult) -> list[Location]:
        """Each place that a block may mean. None at all if what it meant is gone."""
        scopes = change.scopes
        paths = [file.path] if file.state is not FileState.ABSENT else self._moved(file.path)
        if locations := [location for path in paths if scopes for location in self._in_file(path, scopes)]:
            return locations
        is_only_a_hint = bool(scopes) and not change.is_complete and not routines(scopes[-1:])
        if not scopes or (is_only_a_hint and paths):
            return [Location(path, self._outline(path)) for path in paths]
        name = (routines(scopes) or scopes[-1:])[0].name
        folder = self._tree.source.layout.neighbourhood(file.path)
        needle = encode(name.partition(".")[0])
        nearby = (path for path in self._tree.files_in(folder) if path.endswith(".py"))
        others = (path for path in nearby if needle in (self._tree.read(path) or b""))
        return [location for path in others for location in self._in_file(path, scopes, len(name) < _TELLING_NAME)]

    def _outline(self, path: str) -> Outline:
        return outline_of(self._tree.read(path) or b"")

    def _in_file(self, path: str, scopes: Scopes, needs_same_class: bool = False) -> list[Location]:
        outline = self._outline(path)
        chains = {at: set(outline.scopes(outline.chain(at))) for at in outline.find(scopes[-1])}
        openers = [at for at, chain in chains.items() if set(scopes) <= chain]
        if not openers and not needs_same_class:
            openers = [at for at, chain in chains.items() if set(routines(scopes)) <= chain]
        return [Location(path, outline, at) for at in openers]

    def _moved(self, path: str) -> list[str]:
        """The files of that name, under the same top folder, whose folder is most like the old one."""
        top, name = path.partition("/")[0], posixpath.basename(path)
        words = set(re.findall(r"[a-z0-9]+", posixpath.dirname(path))) - {top}
        same = [other for other in self._tree.files_in(top) if other.endswith(f"/{name}") and name.endswith(".py")]
        likeness = {other: len(words & set(re.findall(r"[a-z0-9]+", other))) for other in same}
        return [other for other in same if likeness[other] == max(likeness.values()) and (likeness[other] or not words)]
