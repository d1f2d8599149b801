"""An easyconfig while a job revises it. Nothing here writes a file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.conflicts import ConflictComment, conflicts_of, patches_above
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.robot import RobotIndex
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.publish.history import is_shallow, removed_lines
from ecgen.results import Change, EditedEasyconfig
from ecgen.software import software_of
from ecgen.text import listing
from ecgen.workspace import Workspace
from ecgen.workspace.series import Series, apply_series, prepared_for
from ecgen.workspace.siblings import Siblings, position_of

if TYPE_CHECKING:
    from ecgen.software import Tests


class Destination(NamedTuple):
    """Where an easyconfig is read from, and where the result goes."""

    origin: Path
    path: Path
    before: bytes | None  # what lay at `path` when it was read

    @property
    def folders(self) -> tuple[Path, Path]:
        """The folders in which the easyconfig's own patches and neighbours are looked for."""
        return self.path.parent, self.origin.parent


class Preference(NamedTuple):
    """The version that is taken of a dependency, and the others that there are."""

    name: str
    version: str | None
    others: Sequence[str] = ()
    reason: str = ""

    def __str__(self) -> str:
        warning = f"{self.name} {self.version} is preferred to {listing(self.others)}"
        return f"{warning}: {self.reason}" if self.reason else warning


class Revision:
    """The draft of one easyconfig, the files that go beside it, and the account of what was done."""

    is_bump = False  # a bump makes another easyconfig, so it is not held to what the old one had
    is_in_folder = False  # the user named only its folder, so what does not suit it is left out

    def __init__(self, workspace: Workspace, destination: Destination, easyconfig: Easyconfig) -> None:
        self.workspace = workspace
        self.destination = destination
        self.software = software_of(easyconfig)
        self.draft = Draft(easyconfig)
        self.initial_text = easyconfig.text  # of the whole file, as the job read it
        self.arch_blocks: ArchBlocks | None = None  # they are not in the draft, and go back into the result
        self.finder = workspace.finder(easyconfig, *destination.folders)
        # The file that a bump starts from has another name, and is a sibling like any other.
        own_paths = [destination.path, destination.origin.with_name(destination.path.name)]
        self.siblings = Siblings(easyconfig, workspace.knowledge, workspace.folders, self.finder, own_paths)

        self.changes: list[Change] = []
        self.suggestions: list[Change] = []
        self.warnings: list[str] = []
        self.missing_patches: dict[str, str | None] = {}  # listed without their files, and the release that has each
        self.renewed_patches: list[str] = []  # their files get new content, as the user asked
        self.awaited_patches: list[str] = []  # their files get new content from another revision
        self.deleted_patches: list[str] = []  # their files go
        self.new_ignores: list[str] = []  # the ids for new `# ecgen: ignore` comments
        self.settled_conflicts: list[ConflictComment] = []  # they go, since their patches are mended or given up
        self.synced_to: bytes | None = None  # the text of upstream's file that a site's copy now builds on

        self._preferences: dict[str, Preference] = {}  # those among the warnings, by the dependency
        self._mended: dict[str, ConflictComment] = {}
        self._applied: list[PatchSpec] | None = None
        self._series: Series | None = None
        self._tests: Tests | None = None

    @property
    def easyconfig(self) -> Easyconfig:
        """The easyconfig with the changes so far."""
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
        return self.workspace.generation(self.easyconfig, *self.destination.folders)

    @cached_property
    def removed_code(self) -> str:
        """All that commits took out of the file."""
        return self.code_in(removed_lines(self.destination.path))

    @cached_property
    def lacks_old_commits(self) -> bool:
        return self.destination.before is not None and is_shallow(self.destination.path)

    def code_in(self, lines: Iterable[str]) -> str:
        """Return lines of the file without their comments, and with their templates filled in."""
        return "\n".join(self.easyconfig.resolve(line.partition("#")[0]) for line in lines)

    def patched_source(self) -> PatchedSource | None:
        """Return the source as the build would see it, with the changes so far."""
        if self._applied != self.easyconfig.patches:
            source = self.workspace.sources.open(self.easyconfig, self.finder)
            self._series = apply_series(self.easyconfig, self.finder, source) if source else None
            self._applied, self._tests = self.easyconfig.patches, None
        return self._series.source if self._series else None

    def find_misfit(
        self, name: str, content: bytes | None, level: int | None, position: int | None = None
    ) -> str | None:
        """Return why a further patch would not fit the named source, at that position or its usual one."""
        if not content or not self.workspace.sources.named:
            return None
        source = self.workspace.sources.open(self.easyconfig, self.finder)
        if source is None:
            return None
        if position is None and (conflict := self.conflict_over(name)):
            position = self.position_kept_by(conflict)
        elif position is None:
            position = position_of(name, self.patch_names, self.siblings)
        from ecgen.patches.placement import misplacement

        patch = Patch.parse(content)
        patched = prepared_for(patch, self.patch_names[:position], self.easyconfig, self.finder, source)
        result = patched.attempt(patch, level)
        if result.problem:
            return f"It does not apply to this source: {result.problem}"
        cause = misplacement(result, name)
        return f"It applies only with fuzz, and {cause}" if cause else None

    def edited(self, old: Easyconfig) -> Easyconfig:
        """Return the whole file with the edits made and proved."""
        return rewrite(old, self.draft.edits)

    def prefer(self, preference: Preference) -> None:
        """Warn if there was a choice, and take back the warning about a version that this one overrules."""
        earlier = self._preferences.get(preference.name)
        if earlier and earlier.version != preference.version:
            self.warnings[:] = (warning for warning in self.warnings if warning != str(earlier))
        if preference.others:
            self._preferences[preference.name] = preference
            self.warnings.append(str(preference))

    def has_dropped_patch(self, name: str) -> bool:
        return any(change.id == f"dropped-patch:{name}" for change in self.changes)

    def lacks_suite(self, suite: str) -> bool:
        """Whether the job has learnt from a source that the suite is gone."""
        return False

    def has_explained(self, code: str, file: str | None) -> bool:
        """Whether the job accounts for what the rule with this code finds about the file."""
        return file in self.missing_patches or file in self.awaited_patches

    def complete_report(self, report: EditedEasyconfig) -> EditedEasyconfig:
        """Return the report of a changed easyconfig, with what only this kind of job has to add."""
        return report

    def tests(self) -> Tests | None:
        """Return the tests in the patched source."""
        if (patched := self.patched_source()) and self._tests is None:
            self._tests = self.software.tests(patched)
        return self._tests

    def place_file(self, name: str, content: bytes) -> None:
        """Have the file written beside the easyconfig."""
        path = self.destination.path.with_name(name)
        existing = read_bytes(path, MAX_PATCH_BYTES) if os.path.lexists(path) else self.finder.planned.get(name)
        if existing not in (None, content):
            raise EcgenError(
                "exists with other content, and is never overwritten; rename or remove one of the two", path
            )
        self.finder.planned[name] = content

    def add_patch(self, name: str, content: bytes, level: int | None = None, is_on_top: bool = False) -> None:
        """List the patch, and have its file written. `is_on_top` is for one made from the patched source."""
        self.place_file(name, content)
        self.list_patch(name, content, level, is_on_top)

    def list_patch(self, name: str, content: bytes, level: int | None, is_on_top: bool) -> None:
        if not is_on_top and (conflict := self.conflict_over(name)):
            self.list_mended_patch(conflict, name, content, level)
            return
        position = position_of(name, self.patch_names, self.siblings, is_on_top)
        self.draft.add_patch(name, sha256(content), position, level)

    def conflict_over(self, name: str) -> ConflictComment | None:
        """Return the comment that a bump has left for this patch, or else for the same patch of another version."""
        subject_of = self.software.subject_of
        conflicts = (comment for comment in conflicts_of(self.draft.original) if comment not in self.settled_conflicts)
        alike = (comment for comment in conflicts if subject_of(os.path.basename(comment.patch)) == subject_of(name))
        return max(alike, key=lambda comment: os.path.basename(comment.patch) == name, default=None)

    def position_kept_by(self, conflict: ConflictComment) -> int:
        """Return the position among the patches that the comment keeps."""
        above = patches_above(self.draft.original, conflict)
        above += (name for name, comment in self._mended.items() if comment.number < conflict.number)
        return max((position for position, name in enumerate(self.patch_names, 1) if name in above), default=0)

    def list_mended_patch(self, conflict: ConflictComment, name: str, content: bytes, level: int | None) -> None:
        self.draft.add_patch(name, sha256(content), self.position_kept_by(conflict), level, below=conflict.text)
        self._mended[name] = conflict
        self.settled_conflicts.append(conflict)

    def free_name(self, subjects: Sequence[str], content: bytes) -> str:
        """Return a patch name that neither replaces nor shadows another. The last subject may get a number."""
        numbered = (f"{subjects[-1]}-{number}" for number in range(2, 1000))
        for subject in (*subjects, *numbered):
            name = self.software.patch_name(self.easyconfig.version, subject)
            is_upstreams = any(other.patches[name] != sha256(content) for other in self.siblings.with_patch(name))
            if name not in self.patch_names and self.finder.read(name) in (None, content) and not is_upstreams:
                return name
        raise EcgenError(f"has no free name for a patch such as {name}", self.destination.path)
