"""What trials need to know about one package."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ecgen.suites import CaseId
from ecgen.trials.model import Difference


class Runner(ABC):
    """How a package's own runner starts its suites, which pytest must be able to run."""

    package: str  # what the tests import
    tests_folder: str  # in the source
    reports_folder: str  # what a build leaves among the tests, and a copy can do without

    def __init__(self, source: Path) -> None:
        self.source = source

    @abstractmethod
    def arguments(self, suite: str) -> list[str] | None:
        """For Python, in the folder of the tests. pytest's options follow them. None if the suite is no file."""

    @abstractmethod
    def default_variables(self, cores: int) -> dict[str, str]:
        """What the easyblock sets unless the user has, for trials outside the environment of a build."""

    @abstractmethod
    def variables(self, suite: str, inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
        """The whole environment of a suite, with retries off. It may keep files in `folder`, which is new."""

    @abstractmethod
    def must_run_alone(self, case: CaseId) -> bool:
        """Whether it could disturb a trial that runs at the same time, or be disturbed by one."""

    @abstractmethod
    def changes(self, patches: Sequence[bytes], site: Path) -> dict[str, bytes | None]:
        """The files of the tests, and of the packages in `site`, as these patches leave them. Raises NotTriable."""

    @abstractmethod
    def difference(self, error: str) -> Difference | None:
        """What a failed comparison measured, if it is one that a patch of the tolerance reaches."""
