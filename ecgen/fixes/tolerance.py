"""A wider tolerance for one case, which takes a patch on top of the easyconfig's others."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Optional

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Reach
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.fixes.skip_test import CaseFix, CaseFixes, tests_of
from ecgen.kb.schema import as_list
from ecgen.results import Change
from ecgen.suites import CaseId
from ecgen.text import slug
from ecgen.when import describe_limits, parse_conditions, slug_of_limits
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.software import Tests


class Tolerances(CaseFixes, tag="tolerance", frozen=True):
    """One tolerance for some cases, as an entry has it."""

    atol: float = 0.0
    rtol: float = 0.0

    def parts(self, archs: Sequence[str], version: Optional[str]) -> Sequence[Fix]:
        tolerances, when = Tolerance.parse(as_list(self.test), self.atol, self.rtol), parse_conditions(self.when)
        return [replace(tolerance, arch=arch, when=when) for tolerance in tolerances for arch in archs]


class Tolerance(CaseFix, frozen=True, kw_only=True):
    """The least that each comparison in the case is to allow. 0 leaves that part as the test has it."""

    kind: ClassVar[str] = "tolerance"
    reach: ClassVar[Reach] = Reach.TOLERANCE

    atol: float = 0.0
    rtol: float = 0.0

    @classmethod
    def parse(cls, spellings: Sequence[str], atol: Optional[float], rtol: Optional[float]) -> list["Tolerance"]:
        given = [value for value in (atol, rtol) if value is not None]
        if bool(spellings) != bool(given):
            raise EcgenError("--tolerance names the case, and needs --atol, --rtol or both")
        if given and not (any(given) and all(math.isfinite(value) and value >= 0 for value in given)):
            raise EcgenError("--atol and --rtol must be finite and not negative, and one of them above 0")
        cases = dict.fromkeys(map(CaseId.parse, spellings))
        return [cls(case, atol=atol or 0.0, rtol=rtol or 0.0) for case in cases]

    @property
    def subject(self) -> str:
        return f"increase-tolerance-{slug(slug(self.case.case)[:64])}"

    @property
    def summary(self) -> str:
        parts = [f"{name}={value:g}" for name, value in (("atol", self.atol), ("rtol", self.rtol)) if value]
        return f"Allows {' and '.join(parts)} in {self.case.case}"

    def described(self, change: Change) -> Change:
        return replace(change, atol=self.atol, rtol=self.rtol, when=self.when)

    def make_diff(self, tests: "Tests", reason: str) -> str:
        return tests.tolerance_diff(self.case, self.atol, self.rtol, reason, self.arch, self.when)

    def patch(self, revision: Revision, reason: str) -> Optional[NewPatch]:
        return self.make_patch(revision, reason, ())

    def make_patch(self, revision: Revision, reason: str, evidence: Sequence[str]) -> Optional[NewPatch]:
        diff = self.make_diff(tests_of(revision), reason)
        if not diff:
            return None
        heading = f"Increase the tolerance of this test{describe_limits(self.arch, self.when)}:"
        content = compose_patch(revision, [heading, str(self.case), reason, *evidence], diff)
        name = revision.free_name([self.subject + slug_of_limits(self.arch, self.when)], content)
        recipe, _ = self.stored(revision)
        return NewPatch(name, content, cases=(self.case,), arch=self.arch, when=self.when, recipe=recipe)

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return Tolerances(str(self.case), list(self.when), self.atol, self.rtol), {}
