"""Skipping single cases, which takes a patch on top of the easyconfig's others."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Optional, Union

from msgspec import Meta, field
from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, Reach, TrialChange
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.kb.schema import Text, as_list
from ecgen.patches.diff import encode
from ecgen.results import Change
from ecgen.software import KNOWN
from ecgen.software.base import Tests
from ecgen.suites import CaseId
from ecgen.text import listing, slug
from ecgen.when import describe_limits, parse_conditions, slug_of_limits
from ecgen.workspace.revision import Revision


class CaseFixes(Fix, frozen=True):
    """What an entry says of single cases. Their patch is written anew for each source."""

    test: Union[Text, Annotated[list[Text], Meta(min_length=1)]]
    when: list[Text] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            self.parts([""], None)
        except EcgenError as error:
            raise ValueError(error.message) from None


class SkipTests(CaseFixes, tag="skip-test", frozen=True):
    """Skips that go together, as an entry lists them."""

    def parts(self, archs: Sequence[str], version: Optional[str]) -> Sequence[Fix]:
        cases, when = map(CaseId.parse, as_list(self.test)), parse_conditions(self.when)
        return [SkipTest(case, arch, when) for case in cases for arch in archs]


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
        if revision.easyconfig.excludes(self.case.suite, self.arch):
            return True
        return is_patched(
            revision, _subject(self.case.case), lambda tests: tests.skip_diff([self.case], "", self.arch, self.when)
        )

    def apply(self, revision: Revision, why: Change) -> bool:
        if not can_patch(revision, self.case, why):
            return False
        case = confirm_case(revision, self.case)
        patch = skip_patch(revision, [case], why.reason, why.evidence, self.arch, self.when)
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


def is_patched(revision: Revision, subject: str, make_diff: Callable[[Tests], str]) -> bool:
    """Whether a patch with this subject is listed, and the source shows that nothing is left to do."""
    # The source is slow to open, and only a patch of ecgen's can have it.
    tests = revision.tests() if any(subject in name for name in revision.patch_names) else None
    try:
        return tests is not None and not make_diff(tests)
    except EcgenError:
        return False


def can_patch(revision: Revision, case: CaseId, why: Change) -> bool:
    """Whether the source is at hand and may have the case. If not, a warning says so."""
    try:
        tests_of(revision).confirm(case)
    except EcgenError as error:
        revision.warnings.append(f"{why} is left out: {error.message}")
        return False
    return True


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
    heading, subject = heading + describe_limits(arch, when), _subject(subject) + slug_of_limits(arch, when)
    content = compose_patch(revision, [f"{heading}:", *map(str, cases), reason, *evidence], diff)
    name, recipe = revision.free_name([subject], content), SkipTests(list(map(str, cases)), list(when))
    return NewPatch(name, content, cases=tuple(cases), arch=arch, when=when, recipe=recipe)


def _subject(skipped: str) -> str:
    return f"skip-{slug(skipped)[:64]}"


def skip_reason(patch: NewPatch, reason: str) -> str:
    return f"Skips {listing(case.case for case in patch.cases)} in {patch.cases[0].suite}. {reason}"


def fails_on(arch: str, when: Sequence[str] = ()) -> str:
    """Return the reason to give where no better one is known."""
    return f"Fails{describe_limits(arch, when)}"
