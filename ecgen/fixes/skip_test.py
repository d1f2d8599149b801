"""Skipping single cases, which takes a patch on top of the easyconfig's others."""

from collections.abc import Sequence
from typing import ClassVar, Optional

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, Reach, TrialChange
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.patches.diff import encode
from ecgen.results import Change
from ecgen.software import KNOWN
from ecgen.software.base import Tests
from ecgen.suites import CaseId
from ecgen.text import listing, slug
from ecgen.when import describe_limits, slug_of_limits
from ecgen.workspace.revision import Revision


class SkipTest(Fix, frozen=True):
    """The skip of one case, before there is a patch for it."""

    reach: ClassVar[Reach] = Reach.CASE

    case: CaseId
    arch: str = ""
    when: tuple[str, ...] = ()  # conditions, which must all hold

    @property
    def label(self) -> Label:
        return Label("skip-test", str(self.case), self.arch, " ".join(self.when))

    def described(self, change: Change) -> Change:
        return replace(change, when=self.when)

    def is_in(self, revision: Revision) -> bool:
        return revision.easyconfig.excludes(self.case.suite, self.arch)

    def apply(self, revision: Revision, why: Change) -> bool:
        if not self.is_at_hand(revision):
            return False
        patch = skip_patch(
            revision, [confirm_case(revision, self.case)], why.reason, why.evidence, self.arch, self.when
        )
        return patch is not None and patch.apply(revision, why)

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(encode(materials.tests.skip_diff([self.case], fails_on("", self.when), "", self.when)))

    def is_at_hand(self, revision: Revision) -> bool:
        return revision.patched_source() is not None


def tests_of(revision: Revision) -> Tests:
    """Return the tests in the patched source, with a warning if that may not be what the build sees."""
    if not revision.software.has_knowledge:
        cause = f"does not build {KNOWN.name} from source, so it has no {KNOWN.name} test to change"
        raise EcgenError(cause, revision.destination.origin)
    patched, tests = revision.patched_source(), revision.tests()
    if patched is None or tests is None:
        cause = f"a skip or a tolerance for one case takes a patch, which needs {KNOWN.name}'s source"
        raise EcgenError(f"{cause}; pass --source with its folder or tarball", revision.destination.origin)
    if mismatch := patched.source.mismatch(revision.easyconfig.version):
        if not patched.source.is_of_series(revision.easyconfig.version):
            raise EcgenError(f"{mismatch}, so a patch that is made from it may not apply", revision.destination.origin)
        revision.warnings.append(mismatch)
    if missing := [name for name in revision.patch_names if revision.finder.read(name) is None]:
        revision.warnings.append(
            f"the patch is made without {listing(missing)}, not found, and may not apply after that"
        )
    return tests


def confirm_case(revision: Revision, case: CaseId) -> CaseId:
    """Return the id in full, or refuse one that cannot exist."""
    case, doubt = tests_of(revision).confirm(case)
    if doubt:
        revision.warnings.append(doubt)
    return case


def skip_patch(
    revision: Revision,
    cases: Sequence[CaseId],
    reason: str,
    evidence: Sequence[str],
    arch: str,
    when: tuple[str, ...] = (),
) -> Optional[NewPatch]:
    """Return the patch that skips confirmed cases of one suite, or None if there is nothing left to skip."""
    diff = tests_of(revision).skip_diff(cases, reason, arch, when) if cases else ""
    if not diff:
        return None
    heading, subject = "Skip this test", cases[0].case
    if len(cases) > 1:
        heading, subject = "Skip these tests", f"{len(cases)}-tests-in-{cases[0].suite}"
    heading, subject = heading + describe_limits(arch, when), f"skip-{slug(subject)[:64]}{slug_of_limits(arch, when)}"
    content = compose_patch(revision, [f"{heading}:", *map(str, cases), reason, *evidence], diff)
    return NewPatch(revision.free_name([subject], content), content, cases=tuple(cases), arch=arch, when=when)


def skip_reason(patch: NewPatch, reason: str) -> str:
    return f"Skips {listing(case.case for case in patch.cases)} in {patch.cases[0].suite}. {reason}"


def fails_on(arch: str, when: Sequence[str] = ()) -> str:
    """Return the reason to give where no better one is known."""
    return f"Fails{describe_limits(arch, when)}"
