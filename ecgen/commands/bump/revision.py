"""The revision of a bump, which also knows the new source and what became of the old patches."""

from __future__ import annotations

from msgspec.structs import asdict

from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.results import BumpedEasyconfig, CarriedPatch, EditedEasyconfig, PatchVerdict, Prerequisite
from ecgen.rules import source_unverified
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Destination, Revision

_STAYS = (PatchVerdict.KEPT, PatchVerdict.PORTED, PatchVerdict.UNVERIFIED)


class BumpRevision(Revision):
    """Judges known fixes by the source that the old patches were carried to."""

    is_bump = True

    def __init__(self, workspace: Workspace, destination: Destination, easyconfig: Easyconfig) -> None:
        super().__init__(workspace, destination, easyconfig)
        self.carried_patches: list[CarriedPatch] = []
        self.new_source: PatchedSource | None = None  # with the patches that are listed so far
        self.prerequisites: list[Prerequisite] = []
        self.excused_files: list[str] = []  # the warnings or verdicts already tell of their faults
        self.excused_rules = [source_unverified.CODE]

    def list_patch(self, name: str, content: bytes, level: int | None, is_on_top: bool) -> None:
        if self.new_source:
            self.new_source.apply(Patch.parse(content), level)
            is_on_top = True
        super().list_patch(name, content, level, is_on_top)

    def find_misfit(
        self, name: str, content: bytes | None, level: int | None, position: int | None = None
    ) -> str | None:
        if any(patch.name == name and patch.verdict not in _STAYS for patch in self.carried_patches):
            return "It does not fit this source"
        if self.new_source is None:
            return None
        problem = self.new_source.attempt(Patch.parse(content or b""), level).problem
        return f"It does not apply after the others: {problem}" if problem else None

    def lacks_suite(self, suite: str) -> bool:
        if self.new_source is None:
            return False
        suites = self.software.suite_names(self.new_source)
        return suite not in suites if suites else False

    def has_explained(self, code: str, file: str | None) -> bool:
        return code in self.excused_rules or file in self.excused_files or super().has_explained(code, file)

    def complete_report(self, report: EditedEasyconfig) -> BumpedEasyconfig:
        patches, prerequisites = tuple(self.carried_patches), tuple(self.prerequisites)
        return BumpedEasyconfig(**asdict(report), patches=patches, prerequisites=prerequisites)
