"""An easyconfig while a job revises it. Nothing here writes a file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.conflicts import ConflictComment, conflicts_of, patches_above
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.publish.history import removed_lines
from ecgen.results import CarriedPatch, Change, Prerequisite
from ecgen.software import software_of
from ecgen.software.base import Tests
from ecgen.workspace import Workspace
from ecgen.workspace.series import Series, apply_series, prepared_for
from ecgen.workspace.siblings import Siblings, position_of


class Destination(NamedTuple):
    """Where an easyconfig is read from, and where the result goes."""

    origin: Path
    path: Path
    before: bytes | None  # what lay at `path` when it was read


class BumpedPatches(NamedTuple):
    """What a bump has made of the old patches, and the new source with those that remain."""

    patches: list[CarriedPatch]
    source: PatchedSource | None = None


class Revision:
    """The draft of one easyconfig, the files that go beside it, and the account of what was done."""

    def __init__(self, workspace: Workspace, place: Destination, easyconfig: Easyconfig) -> None:
        self.workspace = workspace
        self.place = place
        self.software = software_of(easyconfig)
        self.draft = Draft(easyconfig)
        self.base = easyconfig.text  # what the job began with, which for a bump is the text before its first stage
        self.finder = workspace.finder(easyconfig, place.path.parent, place.origin.parent)
        # The file that a bump starts from has another name, and is a sibling like any other.
        own_paths = [place.path, place.origin.with_name(place.path.name)]
        self.siblings = Siblings(easyconfig, workspace, self.finder, own_paths)
        self.changes: list[Change] = []
        self.suggestions: list[Change] = []
        self.warnings: list[str] = []
        self.excused: list[str] = []  # files whose faults the warnings already tell of
        self.excused_rules: list[str] = []  # likewise, by their codes
        self.unfound: dict[str, str | None] = {}  # patches listed without their files, and the release that has each
        self.renewed: list[str] = []  # patches whose files get new content, as the user asked
        self.deleted: list[str] = []  # patches whose files go
        self.ignored: list[str] = []  # the ids for new `# ecgen: ignore` comments
        self.settled: list[ConflictComment] = []  # those that go, since their patches are mended or given up
        self.prerequisites: list[Prerequisite] = []
        self.arch_blocks: ArchBlocks | None = None  # they are not in the draft, and go back into the result
        self.carried: BumpedPatches | None = None
        self._mended: dict[str, ConflictComment] = {}
        self._applied: list[PatchSpec] | None = None
        self._series: Series | None = None
        self._tests: Tests | None = None

    @property
    def easyconfig(self) -> Easyconfig:
        """With the changes so far."""
        return self.draft.now

    @property
    def patch_names(self) -> list[str]:
        return [patch.name for patch in self.easyconfig.patches]

    @contextmanager
    def within(self, section: Easyconfig) -> Iterator[None]:
        """Turn to one part of the easyconfig for a while."""
        software, self.software = self.software, software_of(section)
        try:
            with self.draft.within(section):
                yield
        finally:
            self.software = software

    @property
    def generation(self) -> RobotIndex:
        """What the robot path has for its toolchain."""
        return self.workspace.generation(self.easyconfig, self.place.path.parent, self.place.origin.parent)

    @cached_property
    def removed_code(self) -> str:
        """All that commits took out of the file."""
        return self.code_in(removed_lines(self.place.path))

    def code_in(self, lines: Iterable[str]) -> str:
        """Lines of the file without their comments, and with their templates filled in."""
        return "\n".join(self.easyconfig.resolve(line.partition("#")[0]) for line in lines)

    def patched_source(self) -> PatchedSource | None:
        """The source as the build would see it, with the changes so far."""
        if self._applied != self.easyconfig.patches:
            source = self.workspace.sources.open(self.easyconfig, self.finder)
            self._series = apply_series(self.easyconfig, self.finder, source) if source else None
            self._applied, self._tests = self.easyconfig.patches, None
        return self._series.source if self._series else None

    def problem_with(self, name: str, content: bytes, level: int | None) -> str | None:
        """Why a further patch would not apply to the source that the user named."""
        source = self.workspace.sources.open(self.easyconfig, self.finder) if self.workspace.sources.named else None
        if source is None:
            return None
        conflict = self.conflict_over(name)
        position = self.place_of(conflict) if conflict else position_of(name, self.patch_names, self.siblings)
        earlier = self.patch_names[:position]
        patch = Patch.parse(content)
        return prepared_for(patch, earlier, self.easyconfig, self.finder, source).attempt(patch, level).problem

    def tests(self) -> Tests | None:
        """The tests in that source."""
        if (patched := self.patched_source()) and self._tests is None:
            self._tests = self.software.tests(patched, self.easyconfig.version)
        return self._tests

    def place_file(self, name: str, content: bytes) -> None:
        """Have the file written beside the easyconfig."""
        path = self.place.path.with_name(name)
        there = read_bytes(path, MAX_PATCH_BYTES) if os.path.lexists(path) else self.finder.planned.get(name)
        if there not in (None, content):
            raise EcgenError(
                "exists with other content, and is never overwritten; rename or remove one of the two", path
            )
        self.finder.planned[name] = content

    def add_patch(self, name: str, content: bytes, level: int | None = None, is_on_top: bool = False) -> None:
        """`is_on_top` is for a patch that was made from the patched source."""
        self.place_file(name, content)
        self.list_patch(name, content, level, is_on_top)

    def list_patch(self, name: str, content: bytes, level: int | None, is_on_top: bool) -> None:
        if self.carried and self.carried.source:
            self.carried.source.apply(Patch.parse(content), level)
            is_on_top = True
        if not is_on_top and (conflict := self.conflict_over(name)):
            self.list_mended_patch(conflict, name, content, level)
            return
        position = position_of(name, self.patch_names, self.siblings, is_on_top)
        self.draft.add_patch(name, sha256(content), position, level)

    def conflict_over(self, name: str) -> ConflictComment | None:
        """The comment that a bump has left for this patch, or else for the same patch of another version."""
        subject_of = self.software.subject_of
        conflicts = (comment for comment in conflicts_of(self.draft.original) if comment not in self.settled)
        alike = (comment for comment in conflicts if subject_of(os.path.basename(comment.patch)) == subject_of(name))
        return max(alike, key=lambda comment: os.path.basename(comment.patch) == name, default=None)

    def place_of(self, conflict: ConflictComment) -> int:
        """The position among the patches that the comment keeps."""
        above = patches_above(self.draft.original, conflict)
        above += (name for name, comment in self._mended.items() if comment.number < conflict.number)
        return max((position for position, name in enumerate(self.patch_names, 1) if name in above), default=0)

    def list_mended_patch(self, conflict: ConflictComment, name: str, content: bytes, level: int | None) -> None:
        self.draft.add_patch(name, sha256(content), self.place_of(conflict), level, below=conflict.text)
        self._mended[name] = conflict
        self.settled.append(conflict)

    def free_name(self, subjects: Sequence[str], content: bytes) -> str:
        """A name for a new patch that neither replaces nor shadows another. The last subject gets a number."""
        numbered = (f"{subjects[-1]}-{number}" for number in range(2, 1000))
        for subject in (*subjects, *numbered):
            name = self.software.patch_name(self.easyconfig.version, subject)
            is_upstreams = any(seen.patches[name] != sha256(content) for seen in self.siblings.with_patch(name))
            if name not in self.patch_names and self.finder.read(name) in (None, content) and not is_upstreams:
                return name
        raise EcgenError(f"has no free name for a patch such as {name}", self.place.path)
