"""What one later release has changed in the files of a source, and the patches that can be made of that."""

from __future__ import annotations

import ast
import builtins
import posixpath
import symtable
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from pathlib import PurePosixPath

from ecgen.cures.backport.edits import IMPORTS, Edit, Node, PythonFile, find_edits, words_in
from ecgen.cures.backport.releases import Commit, Release, Tree
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import unified_diff
from ecgen.patches.outline import DEFINITIONS, parse_python

_MOST_NEEDED = 30  # edits that come along; with more, it is a rewrite and no backport


def _parse(path: str, content: bytes | None) -> PythonFile | None:
    tree = None if content is None else parse_python(content)
    return PythonFile(path, content, tree) if content and tree else None


class Files:
    """The Python files of a source, each parsed once."""

    def __init__(self, source: PatchedSource) -> None:
        self.source = source
        self.parse = cache(lambda path: _parse(path, source.read(path)))

    def parse_tail(self, path: str) -> PythonFile | None:
        """Return the file that the end of a path names, wherever it was installed or copied to."""
        parts = PurePosixPath(posixpath.normpath(path)).parts
        tails = ("/".join(parts[start:]) for start in range(len(parts) - 1))
        tail = next(filter(self.source.is_file, tails), None)
        return self.parse(tail) if tail and tail.endswith(".py") else None


class Changes:
    """The difference between a source and a later release."""

    def __init__(self, files: Files, release: Release, version: str | None) -> None:
        self.files = files
        self.release = release
        self.unreadable: list[str] = []  # files of the release
        self.edits_in = cache(self._find_edits)
        self._version = version
        self._later_path = cache(self._find_later_path)
        self._edits_at = cache(self._find_meanings)

    def _find_later_path(self, path: str) -> str | None:
        """Return where a file is in the release. A folder may move, as when a private package is made public."""
        source = self.release.source
        if source.is_file(path):
            return path
        top, name = path.partition("/")[0], posixpath.basename(path)
        namesakes = [other for other in source.files_in(top) if posixpath.basename(other) == name]
        moved = [other for other in namesakes if not self.files.source.is_file(other)]
        public = [other for other in moved if other.replace("/_", "/") == path.replace("/_", "/")]
        return next(iter(public or moved)) if len(public or moved) == 1 else None

    def _find_edits(self, path: str) -> list[Edit]:
        later_path = self._later_path(path) if self.files.source.is_file(path) else None
        if not later_path or self.release.source.read(later_path) == self.files.source.read(path):
            return []
        old, new = self.files.parse(path), _parse(path, self.release.source.read(later_path))
        if not (old and new):
            self.unreadable.append(later_path)
        return find_edits(old, new) if old and new else []

    def lacks(self, path: str, function: str | None) -> bool:
        """Whether the release has dropped a file, or has no function of that name in it."""
        later_path = self._later_path(path)
        if later_path is None:
            return not self.release.source.lacks_part(path)
        return bool(function) and function not in words_in(self.release.source.read(later_path) or b"")

    def complete(self, edits: Sequence[Edit]) -> list[Edit] | None:
        """Add the imports and definitions that edits need. Return None if the result would still be broken."""
        chosen = list(edits)
        while len(chosen) <= len(edits) + _MOST_NEEDED:
            try:
                undefined = {path: _newly_undefined(before, after) for path, before, after in _edit_files(chosen)}
            except (SyntaxError, ValueError):
                return None
            needed = [edit for path, names in undefined.items() for name in names for edit in self._mend(path, name)]
            needed += (edit for user in chosen for edit in self._new_definitions_for(user))
            needed = [edit for edit in dict.fromkeys(needed) if edit not in chosen]
            if not needed:
                return None if any(undefined.values()) else chosen
            chosen += needed
        return None

    def _mend(self, path: str, name: str) -> list[Edit]:
        """Return the edits that define a name, or else those that do away with its uses."""
        edits = self.edits_in(path)
        defining = [edit for edit in edits if name in names_bound(edit.added) - names_bound(edit.removed)]
        if defining:
            return [edit for edit in defining if not edit.scope] or defining
        return [edit for edit in edits if name in _names_used(edit.removed) - _names_used(edit.added)]

    def _new_definitions_for(self, user: Edit) -> Iterator[Edit]:
        """Yield the new methods that an edit calls, and what is new to the modules that it imports from."""
        attributes = {part.attr for node in user.added for part in ast.walk(node) if isinstance(part, ast.Attribute)}
        for edit in self.edits_in(user.path) if attributes else ():
            is_method = edit.parents and isinstance(edit.parents[-1], ast.ClassDef) and not edit.removed
            if is_method and attributes & names_bound(edit.added):
                yield edit
        for node in user.added:
            if isinstance(node, ast.ImportFrom) and (path := self._module_of(node, user.path)):
                names = {alias.name for alias in node.names}
                edits = (edit for edit in self.edits_in(path) if not edit.scope and not edit.removed)
                is_new = names - words_in(self.files.source.read(path) or b"")
                yield from (edit for edit in edits if is_new & names_bound(edit.added))

    def _module_of(self, statement: ast.ImportFrom, importer: str) -> str | None:
        start = importer.split("/")[: -statement.level] if statement.level else []
        stem = "/".join([*start, *filter(None, (statement.module or "").split("."))])
        return next(filter(self.files.source.is_file, (f"{stem}.py", f"{stem}/__init__.py")), None)

    def find_commits(self, edits: Sequence[Edit]) -> list[Commit]:
        """Return the commits that made the edits, if the release is from a clone that has them."""
        tree = self.release.source
        if not isinstance(tree, Tree):
            return []
        base = tree.clone.tree_of(self._version)
        revisions = [tree.revision, f"^{base.revision}"] if base else [tree.revision]
        commits = {}
        for edit in edits:
            path = self._later_path(edit.path) or edit.path
            if commit := tree.clone.find_commit(revisions, path, partial(self._has_edit, edit)):
                commits[commit.id] = commit
        return list(commits.values())

    def _has_edit(self, edit: Edit, tree: Tree) -> bool:
        content = tree.read(self._later_path(edit.path) or edit.path) or tree.read(edit.path)
        return content is not None and edit.meaning in self._edits_at(edit.path, content)

    def _find_meanings(self, path: str, content: bytes) -> set[tuple[object, ...]]:
        old, new = self.files.parse(path), _parse(path, content)
        return {edit.meaning for edit in find_edits(old, new)} if old and new else set()


def names_bound(nodes: Iterable[Node], with_changed: bool = False) -> set[str]:
    """Return the names that code defines, imports or assigns, and if asked those whose values it changes."""
    names = set()
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, IMPORTS):
            names |= {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif with_changed and isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            names |= _names_used([node.value.func])
        elif with_changed and isinstance(getattr(node, "ctx", None), ast.Store):
            names |= _names_used([node])
        else:
            names |= names_bound(ast.iter_child_nodes(node), with_changed)
    return names


def _names_used(nodes: Iterable[Node]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def make_diff(edits: Sequence[Edit]) -> str:
    return "".join(unified_diff(*contents) for contents in _edit_files(edits))


def _edit_files(edits: Sequence[Edit]) -> Iterator[tuple[str, bytes, bytes]]:
    """Yield the path of each edited file, with its content before and after."""
    for path, file in sorted({edit.path: edit.file for edit in edits}.items()):
        yield path, file.original, file.edited(edit for edit in edits if edit.path == path)


def _newly_undefined(before: bytes, after: bytes) -> list[str]:
    return sorted(_undefined_names(after) - _undefined_names(before))


@lru_cache(maxsize=8)  # a table of operators takes half a second
def _undefined_names(content: bytes) -> set[str]:
    """Return the global names that a file uses and does not define. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tables = [symtable.symtable(content.decode("utf-8-sig"), "", "exec")]
    defined = {symbol.get_name() for symbol in tables[0].get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    used = set()
    for table in tables:
        tables += table.get_children()
        used |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return used - defined - set(dir(builtins))
