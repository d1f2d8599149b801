"""What a rule looks at, and what it reports."""

from __future__ import annotations

import ast
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.entries import CHECKSUMS_JSON, ChecksumEntry, parse_json
from ecgen.easyconfig.model import Easyconfig, Part, PatchSpec
from ecgen.easyconfig.search_paths import EASYCONFIGS, PatchFinder, tree_of
from ecgen.files import sha256
from ecgen.patches.apply import FileState
from ecgen.patches.source import Source
from ecgen.results import Finding
from ecgen.software import software_of
from ecgen.text import STRING_OR_COMMENT
from ecgen.workspace.series import apply_series
from ecgen.workspace.sources import owner_of


class Pairing:
    """Which entry of `checksums` belongs to which source or patch: by name, then by hash, then by position.

    `position` counts the files, and `slot` the entries.
    """

    def __init__(self, easyconfig: Easyconfig, hashes: Mapping[str, str]) -> None:
        self._easyconfig = easyconfig
        self.files = easyconfig.checksummed_files
        self.keys = [name and posixpath.basename(name) for name in self.files]  # as a dict must name them
        self.entries = [ChecksumEntry(value, easyconfig.resolve) for value in easyconfig.checksums]
        self.entry_of: dict[int, int] = {}  # by the position of the file
        self._free = dict.fromkeys(range(len(self.entries)))
        self._pair_by([entry.names for entry in self.entries], self.keys)
        if hashes:
            sums = [[str(checksum.value) for checksum in entry.checksums()] for entry in self.entries]
            self._pair_by(sums, [hashes.get(name or "") for name in self.files])
        self._pair_the_rest()

    def _pair(self, position: int, slot: int) -> None:
        self.entry_of[position] = slot
        del self._free[slot]

    def _pair_by(self, marks_of_entries: list[list[str]], marks_of_files: Sequence[str | None]) -> None:
        having: dict[str | None, list[int]] = {}
        for slot, marks in enumerate(marks_of_entries):
            for mark in marks:
                having.setdefault(mark, []).append(slot)
        for position, wanted in enumerate(marks_of_files):
            free = [slot for slot in having.get(wanted, ()) if slot in self._free]
            if free and position not in self.entry_of:
                self._pair(position, position if position in free else free[0])

    def _pair_the_rest(self) -> None:
        """Pair by position, counted from the nearest pair above."""
        above: int | None = -1
        for position in range(len(self.files)):
            if position not in self.entry_of and above is not None and above + 1 in self._free:
                self._pair(position, above + 1)
            above = self.entry_of.get(position)
        if len(self.files) == len(self.entries):
            unpaired = [position for position in range(len(self.files)) if position not in self.entry_of]
            for position, slot in zip(unpaired, self.surplus):
                self._pair(position, slot)

    @property
    def surplus(self) -> list[int]:
        return list(self._free)

    @property
    def is_complete(self) -> bool:
        return len(self.entry_of) == len(self.files) == len(self.entries)

    def line_of(self, slot: int, key: str | None = None) -> int | None:
        entry = self.entries[slot]
        texts = entry.names + [str(checksum.value) for checksum in entry.checksums()]
        return self._easyconfig.line_of("checksums", key if key in texts else next(iter(texts), None))


class AppliedSeries:
    """How each patch fared, and whether that says how it fares in the build."""

    def __init__(self, easyconfig: Easyconfig, finder: PatchFinder, source: Source) -> None:
        self._easyconfig = easyconfig
        self.series = apply_series(easyconfig, finder, source)
        self.results = self.series.results

    def excuse(self, name: str) -> str | None:
        """Say why a patch that fails here may apply in the build."""
        names = [patch.name for patch in self._easyconfig.patches]
        earlier = self._easyconfig.patches[: names.index(name)]
        failed = [file for file in self.results[name].files if file.state in (FileState.ABSENT, FileState.FAILED)]
        failed_names = {posixpath.basename(file.path) for file in failed}
        for patch in earlier:
            if patch.is_copied and posixpath.basename(patch.name) in failed_names:
                return f"it changes {patch.name}, which is copied into the source"
            if not patch.is_copied and self._was_not_tried(patch):
                return f"it fails, but may need {patch.name}, which was not tried"
        is_one_of_several = len(self._easyconfig.sources) > 1 and not software_of(self._easyconfig).has_knowledge
        if is_one_of_several and failed and all(file.state is FileState.ABSENT for file in failed):
            return f"{failed[0].path} is not in this source, but may be in one of the others"
        return None

    def may_lack_change(self, path: str) -> bool:
        """Whether a patch that was not applied here may change the file in the build."""
        for patch in self._easyconfig.patches:
            result = self.results.get(patch.name)
            if result is None and (not patch.is_copied or posixpath.basename(patch.name) == path):
                return True
            if result and (result.doubt or (result.problem and path in result.paths)):
                return True
        return False

    def _was_not_tried(self, patch: PatchSpec) -> bool:
        """A `.patch` that is plainly missing does not count: the build stops there too."""
        if patch.name in self.results:
            return self.results[patch.name].doubt is not None
        return patch.is_url or "%(" in patch.name or not patch.name.endswith(".patch")

    def missing_folder(self, path: str) -> str | None:
        """Return the topmost folder on the way to a file that the source lacks."""
        parts = path.split("/")
        folders = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
        return next((folder for folder in folders if not self.series.source.source.has_folder(folder)), None)


Repair = Callable[[Draft], None]


class Fault(NamedTuple):
    """What a rule has found."""

    line: int | None
    message: str
    is_error: bool = False  # it would break a build, or upstream's CI
    repair: Repair | None = None  # where there is only one right answer
    file: str = ""  # the patch at fault
    shared_cause: str = ""  # ends a sentence about several files, which `check` says in place of one for each
    part: Part | None = None  # the extension or component at fault
    new_lines: Mapping[int, bytes | None] | None = None  # a repair of the text, by line number; None takes a line out

    @property
    def can_mend(self) -> bool:
        return bool(self.repair or self.new_lines)


def error(
    line: int | None, message: str, repair: Repair | None = None, new_lines: Mapping[int, bytes | None] | None = None
) -> Fault:
    return Fault(line, message, is_error=True, repair=repair, new_lines=new_lines)


class ReportedFault(NamedTuple):
    """A fault, and how it is reported."""

    finding: Finding
    fault: Fault


class Excluded(NamedTuple):
    """One item of `excluded_tests`."""

    arch: str
    name: str  # as written
    occurrence: int  # how often the same text came before


class BuildInputs:
    """All that eb would read to build one easyconfig, or one part of it: the file, its patches and its source."""

    def __init__(self, easyconfig: Easyconfig, finder: PatchFinder, source: Source | None = None) -> None:
        self.easyconfig = easyconfig
        self.finder = finder
        self.software = software_of(easyconfig)
        self.source = source
        self._whole: BuildInputs | None = None  # of a part

    def of_part(self, part: Part) -> BuildInputs:
        inputs = BuildInputs(part, self.finder, self.source if part is self.owner_of_source else None)
        inputs._whole = self
        return inputs

    # The text

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.easyconfig.text.splitlines(keepends=True)

    def nodes_around(self, pattern: re.Pattern[bytes]) -> Iterator[ast.AST]:
        """Yield the nodes of each statement in which the pattern is found. Most files are spared the walk."""
        if not pattern.search(self.easyconfig.text):
            return
        for statement in self.easyconfig.tree.body:
            if pattern.search(b"".join(self._lines[statement.lineno - 1 : statement.end_lineno])):
                yield from ast.walk(statement)

    def pieces_of(self, node: ast.expr) -> list[str]:
        """Return the literals that a string is written as, less their quotes. Any other node has none."""
        if not isinstance(node, ast.JoinedStr) and not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            return []
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        code = b"".join(lines)[node.col_offset :].decode(errors="replace")
        literals = (token for token in STRING_OR_COMMENT.findall(code) if not token.startswith("#"))
        return [literal[3:-3] if literal.startswith(literal[0] * 3) else literal[1:-1] for literal in literals]

    # Patches

    @cached_property
    def patches(self) -> list[PatchSpec]:
        """The patches, but for those whose name an unknown template decides."""
        return [patch for patch in self.easyconfig.all_patches if "%(" not in patch.name + (patch.location or "")]

    @cached_property
    def patch_files(self) -> dict[str, bytes | None]:
        """The content of each patch, or None if it is not found."""
        return {patch.name: self.finder.read(patch) for patch in self.patches}

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: sha256(content) for name, content in self.patch_files.items() if content is not None}

    def is_downloaded(self, patch: PatchSpec) -> bool:
        """Whether a patch is meant to come from elsewhere. Upstream's CI wants only a `.patch` in the repository."""
        if self.patch_files[patch.name] is not None:
            return False
        return patch.is_url or (not patch.name.endswith(".patch") and self.sets("source_urls", "download_instructions"))

    def sets(self, *parameters: str) -> bool:
        """Whether one of the parameters is set, be it for the whole file."""
        values = self.easyconfig.values | self.easyconfig.whole_file.values
        return any(parameter in values for parameter in parameters)

    @cached_property
    def strays(self) -> dict[str, Path]:
        """The patches that the easyconfig's checkout lacks, and where they are found instead."""
        whole = self.easyconfig.whole_file
        tree = tree_of(whole.path.parent, whole.name) if self.hashes else None
        if tree is None or tree.parts[-2:] != EASYCONFIGS.parts or not os.path.exists(tree.parent.parent / ".git"):
            return {}
        names = self.hashes.keys() - self.finder.planned.keys()
        copies = {patch.name: list(self.finder.copies(patch)) for patch in self.patches if patch.name in names}
        return {
            name: paths[0]
            for name, paths in copies.items()
            if name.endswith(".patch") and not any(tree in Path(os.path.abspath(path)).parents for path in paths)
        }

    def patch_fault(self, name: str, message: str, is_error: bool = False, shared_cause: str = "") -> Fault:
        parameter = next(patch.parameter for patch in self.easyconfig.all_patches if patch.name == name)
        return Fault(self.easyconfig.line_of(parameter, name), message, is_error, file=name, shared_cause=shared_cause)

    # Checksums

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.easyconfig, self.hashes)

    def entry_in_json(self, name: str | None) -> ChecksumEntry:
        """Return what EasyBuild falls back on for a file that `checksums` has nothing for."""
        if name and self.easyconfig.is_extension:
            name = posixpath.basename(name)
        return ChecksumEntry((self._whole or self)._json_checksums.get(name or ""))

    @cached_property
    def _json_checksums(self) -> dict[str, Any]:
        content = self.finder.read(CHECKSUMS_JSON)
        if content is None:
            return {}
        return parse_json(content, next(self.finder.copies(CHECKSUMS_JSON), Path(CHECKSUMS_JSON)))

    def sure_hash(self, name: str | None) -> str | None:
        """Return the hash that --fix may write for a patch. A stray's may be that of an older file of the same name."""
        if name not in self.hashes or name in self.strays:
            return None
        return self.hashes[name]

    # Exclusions

    @property
    def exclusions(self) -> Iterator[Excluded]:
        repeats: Counter[str] = Counter()
        for arch, names in self.easyconfig.exclusions.items():
            for name in names:
                yield Excluded(arch, name, repeats[name])
                repeats[name] += 1

    def line_of(self, excluded: Excluded) -> int | None:
        return self.easyconfig.line_of("excluded_tests", excluded.name, excluded.occurrence)

    # The source

    @cached_property
    def owner_of_source(self) -> Easyconfig | None:
        """The easyconfig or the part that the source is of."""
        if self.source is None:
            return None
        if self.easyconfig.whole_file is not self.easyconfig:
            return self.easyconfig
        return owner_of(self.source, self.easyconfig)

    @cached_property
    def applied(self) -> AppliedSeries | None:
        """The patches on the source, if there is one of this version."""
        if self.source is None or self.owner_of_source is not self.easyconfig:
            return None
        if not self.source.is_of_series(self.easyconfig.version):
            return None
        return AppliedSeries(self.easyconfig, self.finder, self.source)

    @cached_property
    def suites(self) -> set[str] | None:
        """The names that the test runner takes, if a source tells."""
        if self.applied is None:
            return None
        return self.software.suite_names(self.applied.series.source)
