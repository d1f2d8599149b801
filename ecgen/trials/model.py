"""What a trial shows."""

from __future__ import annotations

from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.results import Word
from ecgen.suites import CaseId


class Ending(Word):
    """How one run of one case ended."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    FAILED_AS_EXPECTED = "failed-as-expected"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    NOT_FOUND = "not-found"
    NOT_IMPORTED = "not-imported"  # the suite stops before it has any tests


class Trial(NamedTuple):
    """One run of one case."""

    ending: Ending
    message: str = ""  # in one line: the error, the reason of a skip, or what happened
    text: str = ""  # the traceback, or else the end of the output
    signal: str | None = None  # such as SIGSEGV, if that ended it
    is_hang: bool = False  # the time ran out, in the case or while its suite was imported
    failed_subtests: frozenset[str] = frozenset()  # by their numbers
    skipped_subtests: frozenset[str] = frozenset()

    @property
    def is_failure(self) -> bool:
        """The case itself ran, and went wrong."""
        return self.ending in (Ending.FAILED, Ending.CRASHED, Ending.TIMED_OUT)


class SuiteTrial(NamedTuple):
    """One run of all the cases of a suite."""

    failures: dict[CaseId, Trial]
    cases_run: int
    problem: Trial | None = None  # what went wrong outside any case, or why not all of them were run
    cases_passed: int = 0


class Difference(NamedTuple):
    """By how much a comparison missed, and what it allowed."""

    absolute: float
    relative: float
    atol: float
    rtol: float
    is_of_integers: bool = False

    def __str__(self) -> str:
        return (
            f"absolute difference {self.absolute:.3g} ({self.atol:.3g} allowed), "
            f"relative difference {self.relative:.3g} ({self.rtol:.3g} allowed)"
        )


class NotTriable(EcgenError):
    """Only a new build can show what this fix does."""


class DoesNotApply(NotTriable):
    """The patch does not fit this source."""


class Stopped(Exception):
    """The trial was ended by `Bench.stop`."""

    def __init__(self, failures: dict[CaseId, Trial] | None = None) -> None:
        super().__init__()
        self.failures = failures or {}  # the cases of a whole suite that had failed by then
