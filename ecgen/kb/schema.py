"""The formats of knowledge files. docs/knowledge.md describes them for those who write one."""

# msgspec evaluates these annotations, on Python 3.9 too, so they use Optional and Union.
import re
from typing import Annotated, Any, Final, Literal, NamedTuple, Optional, Union

from msgspec import Meta, Struct, field, structs

from ecgen.results import CauseKind, Step, Word
from ecgen.suites import SUITE_NAME
from ecgen.target import Target, Toolchain

SCHEMA: Final = 1
SOFTWARE: Final = "PyTorch"  # it names the files of the observed layer, and the key for its version
VERSION_KEY: Final = SOFTWARE.lower()

Text = Annotated[str, Meta(min_length=1, max_length=10_000)]
Choice = Union[Text, Annotated[list[Text], Meta(min_length=1)], None]
Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,150}\Z")]
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
Suite = Annotated[str, Meta(pattern=rf"\A{SUITE_NAME}\Z")]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Line = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]*\Z", max_length=10_000)]
# EasyBuild hands the path of a patch to the shell unquoted.
PATCH_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+,=@-]{0,200}\.patch"
PatchName = Annotated[str, Meta(pattern=rf"\A{PATCH_NAME}\Z")]


def as_list(choice: Union[str, list[str], None]) -> list[str]:
    return [choice] if isinstance(choice, str) else choice or []


class Strict(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """A mistyped key is an error."""


class When(Strict, frozen=True):
    """The builds that an entry is about."""

    version: Choice = field(default=None, name=VERSION_KEY)
    toolchain: Choice = None
    gcc: Choice = None
    python: Choice = None
    cuda: Choice = None
    arch: Choice = None
    cpu_target: Choice = None
    gpu: Choice = None
    gpu_count: Choice = None

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values of each key that is set."""
        keys = zip(self.__struct_encode_fields__, structs.astuple(self))
        return {key: as_list(choice) for key, choice in keys if choice}


class Difference(Word):
    """How far apart the numbers are that a test compared."""

    ROUNDING = "rounding"
    UNCLEAR = "unclear"
    LARGE = "large"
    NOT_FINITE = "not-finite"
    UNMEASURED = "unmeasured"


class Symptom(Strict, frozen=True):
    """How a failure is recognised."""

    suite: Choice = None
    case: Choice = None
    message: Optional[Text] = None
    signal: Optional[Text] = None
    pattern: Optional[Text] = None
    wording: Optional[Text] = None
    near: Choice = None  # wordings, of which one must stand near the error
    difference: Optional[Difference] = None
    example: Optional[Text] = None

    @property
    def names_error(self) -> bool:
        return bool(self.message or self.pattern or self.wording or self.difference)

    @property
    def names_test(self) -> bool:
        return bool(self.suite or self.case or self.signal)

    def __post_init__(self) -> None:
        if not (self.suite or self.case or self.names_error):
            raise ValueError("a symptom needs a suite, a case, a wording, a message or a pattern")
        for wording in as_list(self.wording) + as_list(self.near):
            names = re.findall(r"\{(\w+)\*?\}", wording)
            if len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
                raise ValueError("each name of a wording must start with a letter, and may stand only once")
        try:
            re.compile(self.pattern or "", re.I)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"the pattern is no regular expression: {error}") from None


class Claim(NamedTuple):
    """What a fix says about a variable or a file, and another entry might contradict."""

    name: str
    key: str
    value: str
    scope: str = ""
    is_absolute: bool = False  # it holds whatever the target


class StoredFix(Strict, tag_field="kind", frozen=True):
    """One of an entry's fixes. The kinds are in `fixes/`."""

    def claim(self) -> Optional[Claim]:
        return None

    def contradiction(self) -> Optional[tuple[str, str]]:
        """The key at fault and the cause, if the fix contradicts itself."""
        return None


# Entries and observations compare by identity, so that what is worked out from one can be remembered.
class Entry(Strict, frozen=True, eq=False):
    """A known problem: why it fails, where, how it shows, and its fixes, best first."""

    schema: Literal[1]
    id: Id
    reason: Text
    evidence: list[Text] = field(default_factory=list)
    advice: Optional[Text] = None
    tolerated: bool = False
    kind: Optional[CauseKind] = None
    step: Union[Step, list[Step], None] = None
    software: Choice = None
    skippable: bool = False  # a test may be skipped for it, though the fault is not the test's
    on_failure: bool = False  # its fixes are only for a build that shows a symptom
    when: When = When()
    symptoms: list[Symptom] = field(default_factory=list)
    fixes: list[StoredFix] = field(default_factory=list)

    @property
    def steps(self) -> list[Step]:
        return [self.step] if isinstance(self.step, Step) else self.step or list(Step)

    def is_about(self, software: str) -> bool:
        """Tell whether the entry holds for this software. Versions and fixes are of SOFTWARE by default."""
        if self.software:
            return software.lower() in map(str.lower, as_list(self.software))
        return software == SOFTWARE or not (self.when.version or self.fixes)


class EntryFile(Strict, frozen=True):
    """A file with several entries, which share its `schema`."""

    schema: Literal[1]
    entries: list[dict[str, Any]]


class PatchFacts(Strict, frozen=True):
    """What a patch is about."""

    sha256: Optional[Sha256] = None
    fingerprint: str = ""
    files: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)  # test functions
    names: list[str] = field(default_factory=list)  # tests that it mentions


class Observation(Strict, frozen=True, eq=False):
    """The facts of one easyconfig."""

    file: str
    release: Optional[str]
    version: str = field(name=VERSION_KEY)
    toolchain: Annotated[str, Meta(pattern="/")]
    gcc: Optional[str] = None
    python: Optional[str] = None
    cuda: Optional[str] = None
    sources: dict[str, Sha256] = field(default_factory=dict)
    patches: dict[PatchName, Optional[Sha256]] = field(default_factory=dict)  # in order
    patch_levels: dict[str, int] = field(default_factory=dict)
    exclusions: dict[str, list[Suite]] = field(default_factory=dict)
    environment: dict[Name, Line] = field(default_factory=dict)
    build_environment: dict[Name, Line] = field(default_factory=dict)
    cuda_dependencies: list[tuple[str, str, str, bool]] = field(default_factory=list)  # name, version, suffix, SYSTEM

    @property
    def target(self) -> Target:
        return Target(self.version, Toolchain(*self.toolchain.split("/", 1)), self.gcc, self.python, self.cuda)

    @property
    def evidence(self) -> str:
        return f"{self.file} in EasyBuild {self.release}" if self.release else self.file


class Observed(Strict, frozen=True):
    """One file of the observed layer: all that is known of one version."""

    schema: Literal[1]
    easyconfigs: list[Observation]
    patches: dict[str, PatchFacts]
