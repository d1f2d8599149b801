"""What the public functions return. The fields of each result are the keys of its command's JSON."""

# msgspec evaluates these annotations, on Python 3.9 too, so they use Optional.
from collections import Counter
from enum import Enum
from typing import Annotated, Optional

from msgspec import Meta, Struct, field

from ecgen.target import gpu_model

MAX_TOLERANCE = 0.1  # that ecgen ever suggests
_Tolerance = Annotated[float, Meta(ge=0, le=MAX_TOLERANCE)]
_Count = Annotated[int, Meta(ge=0)]


class Word(str, Enum):
    """One of a closed set of words. It equals its text, and prints as that."""

    def __str__(self) -> str:
        return str(self.value)


class Severity(Word):
    """An error would break a build or upstream's CI."""

    ERROR = "error"
    WARNING = "warning"


class Outcome(Word):
    """How a build ended."""

    SUCCESS = "success"
    FAILED = "failed"


class PatchVerdict(Word):
    """What becomes of a patch on a new source."""

    KEPT = "kept"
    PORTED = "ported"
    UPSTREAM = "upstream"
    GONE = "gone"
    CONFLICT = "conflict"
    UNVERIFIED = "unverified"


class Verdict(Word):
    """What is known of a failed test."""

    KNOWN = "known"
    TOLERATED = "tolerated"
    ADVICE = "advice"
    ALREADY_FIXED = "already-fixed"
    RESOURCES = "resources"
    NEW = "new"


class Step(Word):
    """Where a build can stop."""

    RESOLVE = "resolve"
    PARSE = "parse"
    FETCH = "fetch"
    CHECKSUM = "checksum"
    PATCH = "patch"
    CONFIGURE = "configure"
    BUILD = "build"
    TEST = "test"
    INSTALL = "install"
    SANITYCHECK = "sanitycheck"


class CauseKind(Word):
    """Where the fault lies."""

    EASYBUILD = "easybuild"
    EASYCONFIG = "easyconfig"
    DEPENDENCY = "dependency"
    FILE = "file"
    PATCH = "patch"
    SETTING = "setting"
    COMPILER = "compiler"
    MACHINE = "machine"
    RUNNER = "runner"
    TEST = "test"
    BUG = "bug"
    UNKNOWN = "unknown"


class TrialResult(Word):
    """What a failed test does when it runs alone."""

    FAILS = "fails"
    FLAKY = "flaky"
    PASSES = "passes"
    NOT_RUN = "not-run"

    @classmethod
    def of(cls, runs: int, failed: int) -> "TrialResult":
        if not failed:
            return cls.PASSES if runs else cls.NOT_RUN
        return cls.FAILS if failed == runs else cls.FLAKY


class Reproduction(Word):
    """Whether a test fails alone as it did in the build."""

    SAME = "same"
    OTHER = "other"
    UNKNOWN = "unknown"  # the log does not show the build's error


class Effect(Word):
    """What a trial saw with a fix."""

    PASSES = "passes"
    SKIPPED = "skipped"  # in whole or in part, or it is now expected to fail
    FAILS = "fails"
    OTHER_ERROR = "other-error"


class Change(Struct, frozen=True):
    """A change that was made or is suggested, and why."""

    id: str
    kind: str
    value: str
    arch: str = ""  # all architectures
    reason: str = ""
    evidence: tuple[str, ...] = ()
    found_in: tuple[str, ...] = ()  # the easyconfigs that have it
    not_in: tuple[str, ...] = ()  # their siblings that do without
    applies: Optional[bool] = None  # of a patch that triage tried on the source
    proved: Optional[bool] = None  # whether it ended the build's own error when `rerun` tried it
    proof: str = ""  # what the trials showed, or why there were none
    atol: Optional[_Tolerance] = None  # of a tolerance
    rtol: Optional[_Tolerance] = None
    extension: Optional[str] = None  # or component, if the change is made in one
    ref: Optional[str] = None  # of `--refs`, if the fix comes from there
    effect: Optional[Effect] = None
    when: tuple[str, ...] = ()  # the conditions of a skip or tolerance, which must all hold
    found_by: Optional[str] = None  # the way in which `rerun` came by it, if no diagnosis offers it
    sha256: Optional[str] = None  # of a patch that was found so
    ported: bool = False  # such a patch, since it does not apply as it is
    diff: Optional[str] = None  # of a backport, whose credit is its evidence

    @classmethod
    def of(cls, kind: str, value: str, reason: str, evidence: tuple[str, ...] = (), arch: str = "") -> "Change":
        """A change that no curated entry names."""
        return cls(f"{kind}:{value}", kind, value, arch, reason, evidence)

    def __str__(self) -> str:
        if self.arch:
            return f"{self.kind} {self.value} on {self.arch}"
        if self.extension:
            return f"{self.kind} {self.value} for {self.extension}"
        return f"{self.kind} {self.value}"


class CarriedPatch(Struct, frozen=True):
    """What `bump` did with one of the old patches."""

    name: str
    verdict: PatchVerdict
    new_name: Optional[str] = None
    detail: str = ""
    excerpt: str = ""  # of a conflict: the failing hunk, and what is there now
    command: Optional[str] = None  # of a conflict: the shell command that opens it for mending


class Prerequisite(Struct, frozen=True):
    """An easyconfig that has to be made before a bumped one can be built."""

    file: str
    command: Optional[str]  # None if there is no easyconfig to start from
    needed_by: str
    ref: Optional[str] = None  # of `--refs`, which has the file already


class EditedEasyconfig(Struct, frozen=True):
    """What was done to one easyconfig."""

    path: str
    changes: tuple[Change, ...]
    suggestions: tuple[Change, ...]
    warnings: tuple[str, ...]
    origin: str  # the file that was read
    diff: str


class BumpedEasyconfig(EditedEasyconfig, frozen=True):
    """The new easyconfig of a bump."""

    patches: tuple[CarriedPatch, ...]
    prerequisites: tuple[Prerequisite, ...] = ()  # in the order in which to make them


class Result(Struct, frozen=True, kw_only=True):
    """The whole answer of a command."""

    schema: int = 1


class EditResult(Result, frozen=True):
    """The answer of a command that edits easyconfigs."""

    easyconfigs: tuple[EditedEasyconfig, ...]
    branch: Optional[str] = None
    commit: Optional[str] = None
    next: tuple[str, ...] = ()  # shell commands
    learnt: tuple[str, ...] = ()  # new files in the site's knowledge


class BumpResult(EditResult, frozen=True):
    """The answer of `bump`."""

    easyconfigs: tuple[BumpedEasyconfig, ...]


class Marker(Struct, frozen=True):
    """A conflict marker in a working tree."""

    path: str  # from the top of the source
    line: int


class OpenResult(Result, frozen=True):
    """The answer of `patch open`."""

    folder: str
    easyconfig: str
    patch: Optional[str]  # the one that is left uncommitted
    applied: tuple[str, ...]  # the patches that are committed
    conflicts: tuple[Marker, ...]
    warnings: tuple[str, ...]
    next: tuple[str, ...]  # shell commands


class Finding(Struct, frozen=True):
    """A mistake in an easyconfig or in the knowledge."""

    path: str
    line: Optional[int]
    code: str
    severity: Severity
    message: str


class CheckResult(Result, frozen=True):
    """The answer of `check`."""

    findings: tuple[Finding, ...]
    fixed: tuple[Finding, ...] = ()
    checked: int = 0  # how many files
    diff: str = ""
    without_source: int = 0  # how many of them had none, so that their patches and suite names were not tried


class Trial(Struct, frozen=True):
    """What came of running a failed test again, alone."""

    result: TrialResult
    runs: _Count
    failed: _Count
    note: str = ""  # why it was not run, or what else showed
    reproduction: Optional[Reproduction] = None  # if it failed at all


class Machine(Struct, frozen=True):
    """Where a failed test ran again, and what it did there."""

    slurm: Optional[str]  # the options of `--slurm` that led there
    host: Optional[str]
    arch: Optional[str]
    cpu_target: Optional[str]
    gpus: Optional[tuple[str, ...]]  # the model of each that the trials could use; None if that is not known
    trial: Trial

    def __str__(self) -> str:
        """Such as `node2 (x86_64, zen3, 4 x H100)`."""
        gpus = [f"{count} x {model}" for model, count in Counter(map(gpu_model, self.gpus or ())).items()]
        traits = ", ".join(filter(None, (self.arch, self.cpu_target, *gpus)))
        return (self.host or self.slurm or "?") + (f" ({traits})" if traits else "")


class Failure(Struct, frozen=True):
    """A failed case or suite, and what to do about it."""

    suite: Optional[str]
    class_: Optional[str] = field(name="class")
    case: Optional[str]
    signal: Optional[str]
    verdict: Verdict
    fixes: tuple[Change, ...]  # best first
    reason: Optional[str]
    evidence: tuple[str, ...]
    error: Optional[str]  # the exception's line
    details: tuple[str, ...]  # other telling lines of it
    where: Optional[str]  # the innermost file:line
    cause: Optional[str]
    rerun: Optional[str]  # a shell command, for the top of the source
    is_new: Optional[bool]
    timed_out: bool = False
    trial: Optional[Trial] = None  # on the machine that shows the failure best
    machines: tuple[Machine, ...] = ()
    when: tuple[str, ...] = ()  # the conditions that hold on the machines where it fails, and not where it passes


class ExcerptLine(Struct, frozen=True):
    """A line of a log."""

    line: int
    text: str


class Cause(Struct, frozen=True):
    """What explains some failures, or a failed step."""

    id: str
    kind: CauseKind
    error: Optional[str]  # the line that shows it
    line: Optional[int]
    log: Optional[str]  # the file that has that line
    summary: str
    advice: Optional[str]
    failures: int
    evidence: tuple[str, ...]
    fixes: tuple[Change, ...]
    rerun: Optional[str] = None  # a shell command that shows it again, for the top of the source
    excerpt: tuple[ExcerptLine, ...] = ()  # at most 20 lines, with the error among them


class Run(Struct, frozen=True):
    """One build."""

    easyconfig: Optional[str]
    host: Optional[str]
    arch: Optional[str]
    cpu: Optional[str]
    cpu_target: Optional[str]
    gpus: tuple[str, ...]
    gpu_count: Optional[int]
    outcome: Optional[Outcome]
    step: Optional[Step]  # where it stopped
    failed_tests: Optional[int]
    allowed_failures: Optional[int]
    notes: tuple[str, ...]
    causes: tuple[Cause, ...]  # the most important first
    to_pass: Optional[tuple[str, ...]]  # the fewest causes to cure
    failures: tuple[Failure, ...]
    cured: Optional[tuple[str, ...]]
    log: str  # the file that it was read from
    gist: Optional[str]
    ignores_failures: bool  # it ran with --ignore-test-failure
    source: Optional[str]  # the folder that it was built in
    shell: Optional[str]  # the cmd.sh of its test command
    software: Optional[str] = None
    version: Optional[str] = None  # if the knowledge is about this software
    uncounted: tuple[str, ...] = ()  # suites that fail the build because the easyblock cannot count their failures
    accept: tuple[str, ...] = ()  # the ids with which `update --accept` makes the best of its fixes
    skips_tests: bool = False  # its test step was left out, as by --skip-test-step
    command: Optional[str] = None  # that failed
    extension: Optional[str] = None  # or component, that was being installed then


class TriageResult(Result, frozen=True):
    """The answer of `triage`."""

    runs: tuple[Run, ...]
    shared: Optional[str] = None  # what the failing hosts have in common


class RerunResult(TriageResult, frozen=True):
    """The answer of `rerun`."""

    interrupted: bool = False  # so some trials are missing
    problem: Optional[str] = None  # the trouble of the machine that ended the trials, or kept them from being saved
    saved_as: Optional[str] = None
    earlier_saved_as: Optional[str] = None  # where the result is that `output` held, if it has trials that this lacks
