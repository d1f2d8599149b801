"""A change that a later version has made, which takes a patch on top of the easyconfig's others."""

from typing import Optional

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.fixes.base import Fix, Label, Materials, TrialChange
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.patches.diff import Patch, encode
from ecgen.results import Change
from ecgen.text import slug
from ecgen.workspace.revision import Revision


class Backport(Fix, frozen=True):
    """The diff of a backport, before it has a name and a description."""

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
        return any((revision.finder.read(name) or b"").endswith(encode(self.diff)) for name in revision.patch_names)

    def apply(self, revision: Revision, why: Change) -> bool:
        patch = self.patch(revision, why.reason)
        return patch is not None and patch.apply(revision, why)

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
