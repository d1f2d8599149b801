"""A fix for one extension or component."""

from msgspec.structs import replace

from ecgen.fixes.base import Fix, Label
from ecgen.results import Change
from ecgen.workspace.revision import Revision


class InPart(Fix, frozen=True):
    """The fix is made in the entry of `exts_list` or `components` that has the name `part`."""

    fix: Fix
    part: str

    @property
    def label(self) -> Label:
        return self.fix.label._replace(scope=self.part)

    def described(self, change: Change) -> Change:
        return replace(change, extension=self.part)

    def suits(self, revision: Revision) -> bool:
        return [part.name for part in revision.easyconfig.parts].count(self.part) == 1

    def is_in(self, revision: Revision) -> bool:
        if not self.suits(revision):
            return False
        with revision.within(revision.draft.original.part(self.part)):
            return self.fix.is_in(revision)

    def apply(self, revision: Revision, why: Change) -> bool:
        with revision.within(revision.draft.original.part(self.part)):
            return self.fix.apply(revision, why)
