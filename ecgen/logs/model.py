"""What was read: one run for each build."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from ecgen.results import Change, Machine, Outcome, Step, Trial
from ecgen.target import Host, Target

PYTORCH = "PyTorch"
MAX_EXCERPT_LINES = 20


class Line(NamedTuple):
    """A line of a log."""

    number: int  # from 1, as `less` shows it. Lines that were escaped into one share its number
    text: str  # as printed, with its indentation, less colours and quoting, and cut to a bound


class Excerpt(NamedTuple):
    """Some numbered lines of a log, and the one among them to point at."""

    lines: tuple[Line, ...]  # in order, and at most MAX_EXCERPT_LINES
    error: Line


class TestId(NamedTuple):
    """As much of the name of a test as a log gives. Without a case it stands for a whole suite."""

    suite: str | None
    cls: str | None = None
    case: str | None = None

    def matches(self, other: TestId) -> bool:
        """Tell whether both may name one test: they have the same case, and agree on each other part that both give."""
        if self.case != other.case:
            return False
        if self.case is None:
            return self.suite == other.suite
        return all(mine == theirs for mine, theirs in zip(self, other) if mine and theirs)

    def merge(self, other: TestId) -> TestId:
        """Fill in the parts that only the other id gives."""
        return TestId(self.suite or other.suite, self.cls or other.cls, self.case or other.case)

    def __str__(self) -> str:
        return "::".join(part for part in self if part)


def fullest_ids(ids: Iterable[TestId]) -> dict[TestId, TestId]:
    """Map each id of a case to the merger of it and the fuller ids that it matches."""
    groups: dict[str | None, list[list[TestId]]] = {}  # by case. Each group begins with its merger
    for test in sorted(dict.fromkeys(ids), key=lambda test: (test.suite is None, test.cls is None)):
        namesakes = groups.setdefault(test.case, [])
        is_partial = None in test
        group = next((group for group in namesakes if group[0].matches(test)), None) if is_partial else None
        if group:
            group[:] = [group[0].merge(test), *group[1:], test]
        else:
            namesakes.append([test, test])
    return {test: group[0] for namesakes in groups.values() for group in namesakes for test in group[1:]}


class Failure(NamedTuple):
    """A test of PyTorch's that failed. It has a suite, a case, or both."""

    suite: str | None
    cls: str | None = None
    case: str | None = None
    signal: str | None = None  # as printed: the runner calls SIGABRT SIGIOT
    error: str | None = None  # the line of the real exception, and not of one that wraps it
    line: int | None = None  # of that error in `file`, or else of the failure
    where: str | None = None  # the innermost file:line
    details: tuple[str, ...] = ()  # the rest of the message, chained exceptions, and errors that the test printed
    command: str | None = None  # the "To execute this test" hint, with its variables
    timed_out: bool = False
    file: str | None = None  # the log or report that it was read from
    trial: Trial | None = None  # if `rerun` has had it
    tried: tuple[Change, ...] = ()  # the fixes that `rerun` has tried, or could not
    excerpt: Excerpt | None = None  # the end of its own traceback
    machines: tuple[Machine, ...] = ()  # that `rerun` has had it on
    when: tuple[str, ...] = ()  # the conditions that tell those where it fails from those where it passes

    @property
    def is_crash(self) -> bool:
        return bool(self.signal or self.timed_out)

    @property
    def id(self) -> TestId:
        return TestId(self.suite, self.cls, self.case)

    def __str__(self) -> str:
        return str(self.id)


class Running(NamedTuple):
    """The suite, case or command that was going when a log just ends."""

    what: str
    since: datetime | None = None
    last_seen: datetime | None = None  # the last time that the log gives


class Run(NamedTuple):
    """One build, of any software."""

    origin: str  # the file that it was read from, in which `output` and `easyblock_verdict` stand
    easyconfig: str | None
    target: Target  # has a version only for PyTorch
    host: Host
    outcome: Outcome | None
    failures: list[Failure]
    uncounted: list[str]  # suites whose failures the easyblock could not count
    software: str | None
    step: Step | None  # where it stopped or, with no outcome, where it was. None on success
    output: list[Line]  # what the failed command printed, less EasyBuild's frame; or else the text. Empty on success
    message: list[Line]  # EasyBuild's own final error, once and uncut, without prefix or trailer
    command: str | None  # that failed
    extension: str | None  # or component, that was being installed when it failed
    failed_tests: int | None  # as the easyblock counts
    allowed_failures: int | None  # max_failed_tests
    easyblock_verdict: Line | None  # its own sentence on why it failed the test step
    uncounted_are_allowed: bool  # by allow_missing_failures
    ignores_failures: bool  # it ran with --ignore-test-failure
    tests_began: bool
    skips_tests: bool  # EasyBuild left the test step out, so a success says nothing about the tests
    rejected_suite: str | None  # an exclusion that run_test.py does not know
    failed_dependency: str | None  # what failed before PyTorch had its turn
    gist: str | None  # the link to the full test report
    running: Running | None
    passed_suites: frozenset[str]  # those seen to finish well
    shell: str | None  # the cmd.sh of the test command
    source_folder: str | None  # the unpacked source
    notes: list[str]  # what was cut off, not read or dropped
    saved_errors: tuple[tuple[str, Excerpt], ...] = ()  # of the step, as the result that it was read from has them
    saved_notes: tuple[str, ...] = ()  # all that the result which it was read from had to say
    modules: tuple[str, ...] = ()  # the dependencies that were loaded for the build, such as zlib/1.3-GCCcore-13.2.0
    import_names: tuple[tuple[str, str], ...] = ()  # a package and each name at the top of its wheel

    @property
    def passed_its_tests(self) -> bool:
        return self.outcome is Outcome.SUCCESS and not (self.ignores_failures or self.skips_tests)
