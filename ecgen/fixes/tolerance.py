"""A wider tolerance for one case, which takes a patch on top of the easyconfig's others."""

import math
from collections.abc import Sequence
from typing import ClassVar, Optional

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, Reach, TrialChange
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.fixes.skip_test import CaseFixes, can_patch, is_patched, tests_of
from ecgen.kb.schema import as_list
from ecgen.patches.diff import encode
from ecgen.results import Change
from ecgen.software.base import Tests
from ecgen.suites import CaseId
from ecgen.text import slug
from ecgen.when import describe_limits, parse_conditions, slug_of_limits
from ecgen.workspace.revision import Revision


class Tolerances(CaseFixes, tag="tolerance", frozen=True):
    """One tolerance for some cases, as an entry has it."""

    atol: float = 0.0
    rtol: float = 0.0

    def parts(self, archs: Sequence[str], version: Optional[str]) -> Sequence[Fix]:
        tolerances, when = Tolerance.parse(as_list(self.test), self.atol, self.rtol), parse_conditions(self.when)
        return [replace(tolerance, arch=arch, when=when) for tolerance in tolerances for arch in archs]


class Tolerance(Fix, frozen=True):
    """The least that each comparison in the case is to allow. 0 leaves that part as the test has it."""

    reach: ClassVar[Reach] = Reach.TOLERANCE

    case: CaseId
    atol: float = 0.0
    rtol: float = 0.0
    arch: str = ""
    when: tuple[str, ...] = ()  # conditions, which must all hold

    @classmethod
    def parse(cls, spellings: Sequence[str], atol: Optional[float], rtol: Optional[float]) -> list["Tolerance"]:
        given = [value for value in (atol, rtol) if value is not None]
        if bool(spellings) != bool(given):
            raise EcgenError("--tolerance names the case, and needs --atol, --rtol or both")
        if given and not (any(given) and all(math.isfinite(value) and value >= 0 for value in given)):
            raise EcgenError("--atol and --rtol must be finite and not negative, and one of them above 0")
        return [cls(case, atol or 0.0, rtol or 0.0) for case in dict.fromkeys(map(CaseId.parse, spellings))]

    @property
    def label(self) -> Label:
        return Label("tolerance", str(self.case), self.arch, " ".join(self.when))

    @property
    def summary(self) -> str:
        parts = [f"{name}={value:g}" for name, value in (("atol", self.atol), ("rtol", self.rtol)) if value]
        return f"Allows {' and '.join(parts)} in {self.case.case}"

    def described(self, change: Change) -> Change:
        return replace(change, atol=self.atol, rtol=self.rtol, when=self.when)

    def is_in(self, revision: Revision) -> bool:
        if revision.easyconfig.excludes(self.case.suite, self.arch):
            return True
        return is_patched(revision, self._subject, lambda tests: self._make_diff(tests, ""))

    def apply(self, revision: Revision, why: Change) -> bool:
        patch = self.patch(revision, why.reason) if can_patch(revision, self.case, why) else None
        return patch is not None and patch.apply(revision, why)

    def is_at_hand(self, revision: Revision) -> bool:
        return revision.patched_source() is not None

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(
            encode(materials.tests.tolerance_diff(self.case, self.atol, self.rtol, self.summary, "", self.when))
        )

    def patch(self, revision: Revision, reason: str) -> Optional[NewPatch]:
        """Return its patch, or None if the case has this tolerance already."""
        diff = self._make_diff(tests_of(revision), reason)
        if not diff:
            return None
        where = describe_limits(self.arch, self.when)
        content = compose_patch(
            revision, [f"Increase the tolerance of this test{where}:", str(self.case), reason], diff
        )
        name = revision.free_name([self._subject + slug_of_limits(self.arch, self.when)], content)
        recipe = Tolerances(str(self.case), list(self.when), self.atol, self.rtol)
        return NewPatch(name, content, cases=(self.case,), arch=self.arch, when=self.when, recipe=recipe)

    @property
    def _subject(self) -> str:
        return f"increase-tolerance-{slug(slug(self.case.case)[:64])}"

    def _make_diff(self, tests: Tests, reason: str) -> str:
        return tests.tolerance_diff(self.case, self.atol, self.rtol, reason, self.arch, self.when)
