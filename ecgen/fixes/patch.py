"""A patch that the knowledge names, such as one of upstream's."""

import os
from collections.abc import Iterable
from typing import Annotated, Optional

from msgspec import Meta

from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Label, Materials, TrialChange
from ecgen.kb.schema import Claim, Observation, PatchName, Sha256
from ecgen.results import Change
from ecgen.trials.model import NotTriable
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import position_of


class KnownPatch(Fix, tag="patch", frozen=True):
    """Its file is looked up as EasyBuild would."""

    name: PatchName
    sha256: Optional[Sha256] = None
    level: Optional[Annotated[int, Meta(ge=0, le=20)]] = None

    @classmethod
    def observed_in(cls, seen: Observation) -> Iterable[Fix]:
        return [cls(name, checksum, seen.patch_levels.get(name)) for name, checksum in seen.patches.items()]

    @property
    def label(self) -> Label:
        return Label("patch", self.name)

    def content(self, revision: Revision) -> Optional[bytes]:
        """The first copy that is the patch which the knowledge means."""
        checksums = {self.sha256, *(seen.patches[self.name] for seen in revision.siblings.with_patch(self.name))}
        for path in revision.finder.copies(self.name):
            content = read_bytes(path, MAX_PATCH_BYTES)
            if self.sha256 is None or sha256(content) in checksums:
                return content
        return None

    def is_in(self, revision: Revision) -> bool:
        return self.name in revision.patch_names or self.twin(revision) is not None

    def twin(self, revision: Revision, counts_ports: bool = True) -> Optional[str]:
        """The listed patch that is the same fix: it has the same bytes, makes the same edits, or is a port of it."""
        siblings, subject_of = revision.siblings, revision.software.subject_of
        companions = self._companions(revision)
        for name in revision.patch_names:
            if name in companions:
                continue
            edits = siblings.facts(self.name).fingerprint
            if self.sha256 in revision.easyconfig.checksums_of(name):
                return name
            if edits and edits == siblings.facts(name).fingerprint:
                return name
            if counts_ports and subject_of(name) == subject_of(self.name):
                return name
        return None

    def _companions(self, revision: Revision) -> set[str]:
        """The patches that it has been seen together with."""
        return {name for seen in revision.siblings.with_patch(self.name) for name in seen.patches}

    def apply(self, revision: Revision, why: Change) -> bool:
        content = self.content(revision)
        if content is not None:
            revision.add_patch(self.name, content, self.level)
            return True
        if other := next(revision.finder.copies(self.name), None):
            raise EcgenError(f"has another checksum than {why.id} knows; `ecgen add --patch` takes it as it is", other)
        if self.sha256 is None:
            revision.warnings.append(f"{self.name} is left out: neither its file nor its checksum was found")
            return False
        release = revision.workspace.knowledge.release_with(self.name, revision.easyconfig.version)
        revision.missing_patches[self.name] = release
        position = position_of(self.name, revision.patch_names, revision.siblings)
        revision.draft.add_patch(self.name, self.sha256, position, self.level)
        return True

    def remove(self, revision: Revision) -> bool:
        count = revision.patch_names.count(self.name)
        for _ in range(count):
            revision.draft.remove_patch(self.name)
        conflict = None if count else revision.conflict_over(self.name)
        if conflict and os.path.basename(conflict.patch) == self.name:
            revision.settled_conflicts.append(conflict)
            return True
        return count > 0

    def for_trial(self, materials: Materials) -> TrialChange:
        content = materials.read_patch(self.name, self.sha256)
        if content is None:
            raise NotTriable("its file is not on the robot path")
        return TrialChange(content)

    def is_at_hand(self, revision: Revision) -> bool:
        return self.content(revision) is not None

    def doubt(self, revision: Revision) -> Optional[str]:
        # What the source has shown outweighs what was observed.
        return revision.find_misfit(self.name, self.content(revision), self.level) or self._rival(revision)

    def _rival(self, revision: Revision) -> Optional[str]:
        siblings, companions = revision.siblings, self._companions(revision)
        for other in revision.patch_names:
            is_suspect = other not in companions and siblings.overlap(self.name, other)
            if is_suspect and siblings.patch(self.name).competes_with(siblings.patch(other)):
                return f"It changes the same lines as {other}"
        return None

    def claim(self) -> Optional[Claim]:
        return Claim(self.name, "sha256", self.sha256, is_absolute=True) if self.sha256 else None
