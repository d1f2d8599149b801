"""New content for a patch that the easyconfig lists."""

from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Label
from ecgen.fixes.patch import KnownPatch
from ecgen.publish.history import is_committed
from ecgen.results import Change
from ecgen.workspace.revision import Revision


class ChangedPatch(Fix, frozen=True):
    """Its file gets the content, and its checksum follows."""

    name: str
    content: bytes
    is_beside: bool = True  # otherwise the file is that of another folder, and only the checksum is edited here

    @property
    def label(self) -> Label:
        return Label("changed-patch", self.name)

    def is_in(self, revision: Revision) -> bool:
        return sha256(self.content) in revision.easyconfig.checksums_of(self.name)

    def apply(self, revision: Revision, why: Change) -> bool:
        revision.draft.replace_patch(self.name, self.name, sha256(self.content))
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
        level = next(patch.level for patch in revision.easyconfig.patches if patch.name == self.name)
        return KnownPatch(self.name, sha256(self.content), level), {self.name: self.content}
