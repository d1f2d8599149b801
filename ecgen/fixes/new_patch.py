"""A patch whose text is at hand: the user gave it, or ecgen wrote it."""

from collections.abc import Sequence
from typing import Optional

from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.fixes.base import Fix, Label
from ecgen.fixes.patch import KnownPatch
from ecgen.kb.schema import Symptom
from ecgen.patches.diff import Patch
from ecgen.results import Change
from ecgen.suites import CaseId
from ecgen.workspace.revision import Revision


class NewPatch(Fix, frozen=True):
    """One with `cases` was made for them from the patched source, and acts on `arch` alone if it has one."""

    name: str
    content: bytes
    level: Optional[int] = None
    cases: tuple[CaseId, ...] = ()
    arch: str = ""

    @property
    def label(self) -> Label:
        return Label("patch", self.name, self.arch)

    @property
    def as_known(self) -> KnownPatch:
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
        if not self.cases and (twin := self.as_known.twin(revision, counts_ports=False)):
            del revision.finder.planned[self.name]
            revision.warnings.append(f"{self.name} is not added: {twin} makes the same change")
            return False
        revision.add_patch(self.name, self.content, self.level, is_on_top=bool(self.cases))
        return True

    def symptoms(self) -> list[Symptom]:
        if not self.cases:
            return []
        return [Symptom(self.cases[0].suite, [case.case for case in self.cases])]

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return self.as_known, {self.name: self.content}


def described(revision: Revision, paragraphs: Sequence[str], diff: str) -> bytes:
    """A whole patch, with its description and its author."""
    from ecgen.patches.diff import write_patch
    from ecgen.publish.history import author

    return write_patch(paragraphs, author(revision.destination.path.parent), diff)
