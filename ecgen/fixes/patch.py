"""The fixes that are a patch file: a known one, a new one, a backport, or new content for a listed one."""

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Optional

from msgspec import Meta
from msgspec.structs import replace

from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Label, Materials, TrialChange
from ecgen.kb.schema import Claim, Observation, PatchName, Sha256, Symptom
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, encode, with_diff, write_patch
from ecgen.publish.history import author, is_committed
from ecgen.results import Change, PatchVerdict
from ecgen.suites import CaseId
from ecgen.text import slug
from ecgen.trials.model import DoesNotApply, NotTriable
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import position_of


class KnownPatch(Fix, tag="patch", frozen=True):
    """A patch that the knowledge names, such as one of upstream's. Its file is looked up as EasyBuild would."""

    name: PatchName
    sha256: Optional[Sha256] = None
    level: Optional[Annotated[int, Meta(ge=0, le=20)]] = None

    @classmethod
    def observed_in(cls, observation: Observation) -> Iterable[Fix]:
        for name, checksum in observation.patches.items():
            yield cls(name, checksum, observation.patch_levels.get(name))

    @property
    def label(self) -> Label:
        return Label("patch", self.name)

    def content(self, revision: Revision) -> Optional[bytes]:
        """Return the first copy that is the patch which the knowledge means."""
        observed = {sibling.patches[self.name] for sibling in revision.siblings.with_patch(self.name)}
        checksums = {self.sha256, *observed}
        for path in revision.finder.copies(self.name):
            content = read_bytes(path, MAX_PATCH_BYTES)
            if self.sha256 is None or sha256(content) in checksums:
                return content
        return None

    def is_in(self, revision: Revision) -> bool:
        return self.name in revision.patch_names or self.find_twin(revision) is not None

    def find_twin(self, revision: Revision, counts_ports: bool = True, edits: str = "") -> Optional[str]:
        """Return the listed patch that has the same bytes, makes the same edits, or is a port of it.

        `edits` is its fingerprint, if its file is not at hand.
        """
        siblings, subject_of = revision.siblings, revision.software.subject_of
        companions = self._companions(revision)
        for name in revision.patch_names:
            if name in companions:
                continue
            edits = edits or siblings.facts(self.name).fingerprint
            if self.sha256 in revision.easyconfig.checksums_of(name):
                return name
            if edits and edits == siblings.facts(name).fingerprint:
                return name
            if counts_ports and subject_of(name) == subject_of(self.name):
                return name
        return None

    def _companions(self, revision: Revision) -> set[str]:
        """Return the patches that a sibling lists together with it."""
        return {name for sibling in revision.siblings.with_patch(self.name) for name in sibling.patches}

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
        return revision.find_misfit(self.name, self.content(revision), self.level) or self._find_rival(revision)

    def _find_rival(self, revision: Revision) -> Optional[str]:
        siblings, companions = revision.siblings, self._companions(revision)
        for other in revision.patch_names:
            is_suspect = other not in companions and siblings.overlap(self.name, other)
            if is_suspect and siblings.patch(self.name).competes_with(siblings.patch(other)):
                return f"It changes the same lines as {other}"
        return None

    def claim(self) -> Optional[Claim]:
        return Claim(self.name, "sha256", self.sha256, is_absolute=True) if self.sha256 else None

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        name = self.name if self.name in revision.patch_names else self.find_twin(revision)
        return _store_listed(name, revision) if name else (self, {})


class NewPatch(Fix, frozen=True):
    """A patch whose text is at hand: the user gave it, or ecgen wrote it."""

    name: str
    content: bytes
    level: Optional[int] = None
    cases: tuple[CaseId, ...] = ()  # those that it was made for, from the patched source
    arch: str = ""  # the only one that it acts on
    is_on_top: bool = False  # it was tried after all the other patches
    when: tuple[str, ...] = ()  # the conditions under which it acts
    recipe: Optional[Fix] = None  # the fix of an entry that would write it again

    @property
    def label(self) -> Label:
        return Label("patch", self.name, self.arch)

    def described(self, change: Change) -> Change:
        return replace(change, when=self.when or change.when)

    @property
    def _as_known(self) -> KnownPatch:
        return KnownPatch(self.name, sha256(self.content), self.level)

    def is_in(self, revision: Revision) -> bool:
        return self.name in revision.patch_names and revision.finder.read(self.name) is not None

    def apply(self, revision: Revision, why: Change) -> bool:
        source = revision.patched_source() if self.cases else None
        if source and (problem := source.attempt(Patch.parse(self.content)).problem):
            raise EcgenError(f"the generated {self.name} does not apply: {problem}", revision.destination.origin)
        revision.place_file(self.name, self.content)
        if self.name in revision.patch_names:
            return True  # only its file was missing
        if not self.cases and (twin := self._as_known.find_twin(revision, counts_ports=False)):
            del revision.finder.planned[self.name]
            revision.warnings.append(f"{self.name} is not added: {twin} makes the same change")
            return False
        revision.add_patch(self.name, self.content, self.level, is_on_top=self.is_on_top or bool(self.cases))
        return True

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(self.content)

    def symptoms(self) -> list[Symptom]:
        if not self.cases:
            return []
        return [Symptom(self.cases[0].suite, [case.case for case in self.cases])]

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        if self.recipe and self.when:
            return self.recipe, {}  # the entry then shows its conditions
        return self._as_known, {self.name: self.content}


class FoundPatch(Fix, frozen=True):
    """A patch of upstream's, of any version, that `rerun` has found by trial."""

    name: str
    sha256: str
    is_ported: bool = False  # so its edits are made anew, on the patched source

    @property
    def label(self) -> Label:
        return Label("patch", self.name)

    def described(self, change: Change) -> Change:
        return replace(change, sha256=self.sha256, ported=self.is_ported)

    def is_in(self, revision: Revision) -> bool:
        return KnownPatch(self.name, self.sha256).is_in(revision)

    def for_trial(self, materials: Materials) -> TrialChange:
        change = KnownPatch(self.name, self.sha256).for_trial(materials)
        diff = port_diff(self.name, change.patch, materials.source) if self.is_ported else None
        return TrialChange(encode(diff)) if diff else change

    def patch(self, revision: Revision, reason: str) -> Fix:
        content, origin = KnownPatch(self.name, self.sha256).content(revision), revision.destination.origin
        if content is None:
            raise EcgenError(f"the robot path lacks {self.name} as `ecgen rerun` has tried it", origin)
        source = revision.patched_source()
        if source is None and self.is_ported:
            raise EcgenError(f"{self.name} has to be ported; pass --source with the folder or tarball", origin)
        diff = port_diff(self.name, content, source) if source else None
        if diff is None:
            return NewPatch(self.name, content, is_on_top=True)
        note = f"Ported to {revision.easyconfig.name} {revision.easyconfig.version} by ecgen, from {self.name}"
        ported, subject = with_diff(Patch.parse(content), diff, note), revision.software.subject_of(self.name)
        return NewPatch(revision.free_name([subject, f"{subject}-ported"], ported), ported, is_on_top=True)

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return KnownPatch(self.name, self.sha256).stored(revision)


def port_diff(name: str, content: bytes, source: PatchedSource) -> Optional[str]:
    """Return the edits of a patch as they fit the source, or None if it fits as it is. Raises DoesNotApply."""
    from ecgen.patches.port import Porter

    judgement = Porter(source).judge(name, source.at_intended_level(source.attempt(Patch.parse(content))), None)
    if judgement.verdict not in (PatchVerdict.KEPT, PatchVerdict.PORTED):
        raise DoesNotApply(f"{name} cannot be ported to this source: {judgement.detail}")
    return judgement.diff or None


class Backport(Fix, frozen=True):
    """The diff of a change that a later version has made, before it has a name and a description."""

    subject: str
    diff: str
    credit: tuple[str, ...] = ()  # the commits that made it, and their pull requests

    @classmethod
    def restore(cls, change: Change) -> Optional["Backport"]:
        """Return the backport of a saved result, unless its diff is no longer the one that was tried."""
        backport = cls(change.value.rpartition("-")[0], change.diff or "", change.evidence)
        return backport if backport.label.value == change.value else None

    @property
    def label(self) -> Label:
        return Label("backport", f"{self._slug}-{sha256(encode(self.diff))[:7]}")

    @property
    def _slug(self) -> str:
        return slug(slug(self.subject)[:64])

    def described(self, change: Change) -> Change:
        return replace(change, diff=self.diff)

    def is_in(self, revision: Revision) -> bool:
        return bool(self._find_listed(revision))

    def _find_listed(self, revision: Revision) -> list[str]:
        return [
            name for name in revision.patch_names if (revision.finder.read(name) or b"").endswith(encode(self.diff))
        ]

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return _store_listed(self._find_listed(revision)[0], revision)

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(encode(self.diff))

    def patch(self, revision: Revision, reason: str) -> Optional[NewPatch]:
        """Return its patch, or None if the easyconfig has that."""
        if self.is_in(revision):
            return None
        source = revision.patched_source()
        if source is None:
            revision.warnings.append(f"{self.label.id} was not tried after this easyconfig's patches; --source would")
        elif problem := source.attempt(Patch.parse(encode(self.diff))).problem:
            cause = f"{self.label.id} does not apply after the other patches: {problem}"
            raise EcgenError(cause, revision.destination.origin)
        content = compose_patch(revision, [f"Backport: {reason}.", *self.credit], self.diff)
        return NewPatch(revision.free_name([f"backport-{self._slug}"], content), content, is_on_top=True)


class ChangedPatch(Fix, frozen=True):
    """New content for a patch that the easyconfig lists. Its file gets the content, and its checksum follows."""

    name: str
    content: bytes
    is_beside: bool = True  # otherwise the file is that of another folder, and only the checksum is edited here

    @property
    def label(self) -> Label:
        return Label("changed-patch", self.name)

    def is_in(self, revision: Revision) -> bool:
        return sha256(self.content) in revision.easyconfig.checksums_of(self.name)

    def apply(self, revision: Revision, why: Change) -> bool:
        revision.draft.rehash_patch(self.name, sha256(self.content))
        if not self.is_beside:
            return True
        path = revision.destination.path.with_name(self.name)
        if path.exists() and read_bytes(path, MAX_PATCH_BYTES) != self.content and not is_committed(path):
            cause = "exists with other content, and is never overwritten unless git has it"
            raise EcgenError(f"{cause}; copy the new patch over it, and add that", path)
        revision.finder.planned[self.name] = self.content
        revision.renewed_patches.append(self.name)
        return True

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return sha256(self.content) in removed_code

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return _store_listed(self.name, revision, self.content)


def _store_listed(name: str, revision: Revision, content: Optional[bytes] = None) -> tuple[Fix, dict[str, bytes]]:
    """Return one of the easyconfig's patches as an entry keeps it, with its file if that is at hand."""
    level = next(patch.level for patch in revision.easyconfig.patches if patch.name == name)
    content = content or revision.finder.read(name)
    return KnownPatch(name, sha256(content) if content else None, level), {name: content} if content else {}


def compose_patch(revision: Revision, paragraphs: Sequence[str], diff: str) -> bytes:
    """Return a whole patch, with its description and its author."""
    return write_patch(paragraphs, author(revision.destination.path.parent), diff)
