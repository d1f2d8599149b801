"""Skipping single cases, which takes a patch on top of the easyconfig's others."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Optional, Union

from msgspec import Meta, field
from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, Reach, TrialChange, require_source
from ecgen.fixes.patch import NewPatch, compose_patch
from ecgen.kb.schema import Text, as_list
from ecgen.patches.diff import encode
from ecgen.results import Change
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.text import listing, slug
from ecgen.when import describe_limits, parse_conditions, slug_of_limits
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.software import Tests

_SEVERAL = "-tests-in-"  # in the name of a patch that skips several cases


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


class CaseFix(Fix, frozen=True):
    """A change of one case, before there is a patch for it."""

    kind: ClassVar[str]

    case: CaseId
    arch: str = ""
    when: tuple[str, ...] = ()  # conditions, which must all hold

    @property
    def subject(self) -> str:
        """How the name of its patch goes on after the version."""
        raise NotImplementedError

    def make_diff(self, tests: "Tests", reason: str) -> str:
        """Return the edit of the tests, which is empty if they have it."""
        raise NotImplementedError

    def make_patch(self, revision: Revision, reason: str, evidence: Sequence[str]) -> Optional[NewPatch]:
        raise NotImplementedError

    @property
    def label(self) -> Label:
        return Label(self.kind, str(self.case), self.arch, " ".join(self.when))

    def described(self, change: Change) -> Change:
        return replace(change, when=self.when)

    def is_in(self, revision: Revision) -> bool:
        if revision.easyconfig.excludes(self.case.suite, self.arch):
            return True
        # The source is slow to open, and only a patch of ecgen's can have it.
        subject = self.subject  # worked out once, since thousands of failures may ask
        may_have_it = any(subject in name or _SEVERAL in name for name in revision.patch_names)
        tests = revision.tests() if may_have_it else None
        try:
            return tests is not None and not self.make_diff(tests, "")
        except EcgenError:
            return False

    def apply(self, revision: Revision, why: Change) -> bool:
        try:
            case = confirm_case(revision, self.case)
        except EcgenError as error:
            revision.warnings.append(f"{why} is left out: {error.message}")
            return False
        patch = replace(self, case=case).make_patch(revision, why.reason, why.evidence)
        return patch is not None and patch.apply(revision, why)

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(encode(replace(self, arch="").make_diff(materials.tests, fails_on("", self.when))))

    def is_at_hand(self, revision: Revision) -> bool:
        return revision.patched_source() is not None


class SkipTest(CaseFix, frozen=True):
    """The skip of one case."""

    kind: ClassVar[str] = "skip-test"
    reach: ClassVar[Reach] = Reach.CASE

    @property
    def subject(self) -> str:
        return _subject(self.case.case)

    def make_diff(self, tests: "Tests", reason: str) -> str:
        return tests.skip_diff([self.case], reason, self.arch, self.when)

    def make_patch(self, revision: Revision, reason: str, evidence: Sequence[str]) -> Optional[NewPatch]:
        return skip_patch(revision, [self.case], reason, evidence, self.arch, self.when)

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        return SkipTests(str(self.case), list(self.when)), {}


def tests_of(revision: Revision) -> "Tests":
    """Return the tests in the patched source, with a warning if that may not be what the build sees."""
    if not revision.software.has_knowledge:
        cause = f"does not build {KNOWN.name} from source, so it has no {KNOWN.name} test to change"
        raise EcgenError(cause, revision.destination.origin)
    require_source(revision, f"a skip or a tolerance for one case takes a patch, which needs {KNOWN.name}'s source")
    if missing := listing(name for name in revision.patch_names if revision.finder.read(name) is None):
        revision.warnings.append(f"the patch is made without {missing}, not found, and may not apply after that")
    tests = revision.tests()
    assert tests is not None  # it has a source
    return tests


def confirm_case(revision: Revision, case: CaseId) -> CaseId:
    """Return the id in full, or refuse one that cannot exist."""
    case, doubt = tests_of(revision).confirm(case)
    if doubt:
        revision.warnings.append(doubt)
    return case


def skip_patch(
    revision: Revision, cases: Sequence[CaseId], reason: str, evidence: Sequence[str], arch: str, when: tuple[str, ...]
) -> Optional[NewPatch]:
    """Return the patch that skips confirmed cases of one suite, or None if there is nothing left to skip."""
    diff = tests_of(revision).skip_diff(cases, reason, arch, when) if cases else ""
    if not diff:
        return None
    heading, subject = "Skip this test", cases[0].case
    if len(cases) > 1:
        heading, subject = "Skip these tests", f"{len(cases)}{_SEVERAL}{cases[0].suite}"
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
