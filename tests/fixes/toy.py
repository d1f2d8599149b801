"""A whole kind of fix, as small as one can be."""

from ecgen.fixes.base import Fix, Label


class ModuleClass(Fix, tag="module-class", frozen=True):
    to: str

    @property
    def label(self):
        return Label("module-class", self.to)

    def is_in(self, revision):
        return revision.easyconfig.get("moduleclass", "") == self.to

    def apply(self, revision, why):
        revision.draft.set("moduleclass", self.to)
        return True
