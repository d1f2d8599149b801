"""What a way to look for a cure has to work with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.model import Cause
from ecgen.fixes.base import Fix
from ecgen.logs.model import Failure, Run
from ecgen.patches.apply import PatchedSource
from ecgen.results import Effect
from ecgen.suites import CaseId
from ecgen.trials.environment import Environment
from ecgen.trials.model import Trial

if TYPE_CHECKING:
    from ecgen.cures.backport.releases import Release
    from ecgen.software import Tests


class Attempt(NamedTuple):
    """One trial with a fix."""

    effect: Effect | None  # None if the fix cannot be tried or the trial cannot tell, and its message then says why
    trial: Trial


class Search(NamedTuple):
    """One failure that also fails alone, and the means to try fixes on it.

    A way runs while no other does, except during `try_once`, so it may use readers that keep what they have parsed.
    """

    test: CaseId  # it has no case if the suite does not import, or the runner does not start
    cause: Cause
    run: Run
    context: BuildContext
    source: PatchedSource  # with the easyconfig's patches
    tests: Tests
    environment: Environment
    first_trial: Trial  # its text has the traceback
    newer: Sequence[Release]
    packages: Sequence[Path]
    try_once: Callable[[Fix], Attempt]  # runs what `Fix.for_trial` gives
    note: Callable[[str], None]  # for the user, beside the result of the trials

    @property
    def failure(self) -> Failure:
        return self.cause.failure
