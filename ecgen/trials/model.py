"""What a trial shows, and what it needs to know of a package's own runner."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.results import Word
from ecgen.suites import CaseId

#   File "/x/torch/fx/node.py", line 8, in bisect, and perhaps that line's code below
_FRAME = re.compile(r'File "([^"\n]+)", line ([0-9]{1,9}),? in (\S+)(?:\n(?:E )? {3,}(?!File ")(\S.*))?')


class Frame(NamedTuple):
    """One call in a traceback."""

    path: str
    line: int
    function: str
    code: str


def find_frames(traceback: str) -> list[Frame]:
    return [Frame(path, int(line), function, code) for path, line, function, code in _FRAME.findall(traceback)]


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
    def frames(self) -> list[Frame]:
        return find_frames(self.text)

    @property
    def is_failure(self) -> bool:
        """Whether the case itself ran, and went wrong."""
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
    """The trial was ended from outside."""

    def __init__(self, failures: dict[CaseId, Trial] | None = None) -> None:
        super().__init__()
        self.failures = failures or {}  # the cases of a whole suite that had failed by then


class JobLost(Stopped):
    """A batch system has refused or ended the job of a trial, which says nothing about the test."""

    def __init__(self, reason: str, ended_trial: Stopped | None = None) -> None:
        super().__init__(ended_trial.failures if ended_trial else None)
        self.reason = reason


class Runner(ABC):
    """How a package's own runner starts its suites, which pytest must be able to run."""

    name: str  # of its script among the tests, which stands for a suite if the runner itself does not start
    package: str  # what the tests import
    tests_folder: str  # in the source
    reports_folder: str  # what a build leaves among the tests, and a copy can do without

    def __init__(self, source: Path) -> None:
        self.source = source

    @abstractmethod
    def arguments(self, suite: str) -> list[str] | None:
        """Return Python's arguments for a suite, in the folder of the tests, or None if the suite is no file."""

    @abstractmethod
    def default_variables(self, cores: int) -> dict[str, str]:
        """Return what the easyblock sets unless the user has, for trials outside the environment of a build."""

    @abstractmethod
    def variables(self, suite: str, inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
        """Return the whole environment of a suite, with retries off. It may keep files in `folder`, which is new."""

    @abstractmethod
    def must_run_alone(self, case: CaseId) -> bool:
        """Whether a case could disturb a trial that runs at the same time, or be disturbed by one."""

    @abstractmethod
    def changes(self, patches: Sequence[bytes], site: Path, traceback: str = "") -> dict[str, bytes | None]:
        """Return the files of the source and of `site` that these patches change, as they end. Raises NotTriable.

        A Python file that the traceback shows to be in use can be tried wherever it lies.
        """

    @abstractmethod
    def is_installed(self, path: str) -> bool:
        """Whether the tests use the installed copy of this file of the source."""

    @abstractmethod
    def difference(self, error: str) -> Difference | None:
        """Return what a failed comparison measured, if it is one that a patch of the tolerance reaches."""
