"""Finds a definition again in a new source, also if it has moved to another class or file."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.patches.apply import FileResult, FileState, PatchedSource
from ecgen.patches.diff import encode
from ecgen.patches.outline import Outline, Scopes, routines
from ecgen.patches.placement import Change, outline_of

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
        return range(self.outline.start_of(self.opener), self.outline.end_of(self.opener))


class Locator:
    """Searches the new source for what a block was written for."""

    def __init__(self, tree: PatchedSource) -> None:
        self._tree = tree
        self.path_exists = tree.is_file

    def find(self, change: Change, file: FileResult) -> list[Location]:
        """Each place that a block may mean. None at all if what it meant is gone."""
        scopes = change.scopes
        paths = [path] if (path := self.path_now(file)) else []
        if locations := [location for path in paths if scopes for location in self._in_file(path, scopes)]:
            return locations
        is_only_a_hint = bool(scopes) and not change.is_complete and not routines(scopes[-1:])
        if not scopes or (is_only_a_hint and paths):
            return [Location(path, self._outline(path)) for path in paths]
        name = (routines(scopes) or scopes[-1:])[0].name
        folder = self._tree.source.layout.neighbourhood(file.path)
        needle = encode(name.partition(".")[0])
        others = (path for path, content in self.contents(file.path, folder) if needle in content)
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

    def path_now(self, file: FileResult) -> str | None:
        """A file has plainly moved if just one of its name lies in a folder above or below its old one."""
        if file.state is not FileState.ABSENT:
            return file.path
        old = _folder_words(file.path)
        folders = {other: _folder_words(other) for other in self.namesakes(file.path)}
        moved = [other for other, new in folders.items() if (old and old <= new) or (new and new <= old)]
        return moved[0] if len(moved) == 1 else None

    def namesakes(self, path: str) -> list[str]:
        """None for a name such as `__init__.py` or `CMakeLists.txt`, which so many have that it says nothing."""
        name = posixpath.basename(path)
        found = [other for other in self._paths("", path) if posixpath.basename(other) == name]
        return found if len(found) <= _FEW else []

    def contents(self, like: str, folder: str = "") -> Iterator[tuple[str, bytes]]:
        """The files of the same language as that one."""
        language = _language(like)
        for path in self._paths(folder, like):
            if _language(path) == language:
                with suppress(EcgenError):  # a file that is too large holds no hand-written code
                    yield path, self._tree.read(path) or b""

    def _paths(self, folder: str, like: str) -> list[str]:
        """Code does not move between the package and those that it ships."""
        is_vendored = self._tree.source.layout.is_vendored
        wanted = is_vendored(like)
        return [path for path in self._tree.files_in(folder) if is_vendored(path) == wanted]


def _folder_words(path: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", posixpath.dirname(path).lower()))


def _language(path: str) -> str:
    suffix = posixpath.splitext(path.lower().removesuffix(".in").replace("cmakelists.txt", "x.cmake"))[1]
    if suffix in _C_FAMILY:
        return ".c"
    return re.sub(r"^\.f([0-9]+|or)$", ".f", suffix)
