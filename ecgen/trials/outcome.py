"""Tells how cases ended, by what pytest reported and how Python exited. Neither is enough for a pass."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

from ecgen.suites import CaseId
from ecgen.text import listing
from ecgen.trials.model import Ending, Trial
from ecgen.trials.process import Exit

NO_TESTS = 5  # an exit code of pytest's, which the runner takes for success
_EXCEPTION = re.compile(r"^(?:E +)?([A-Za-z_][\w.]*(?:Error|Exception|Failed|Exit)\b(?::.*)?)$", re.M)


class Journal:
    """What the plugin noted in one run of pytest."""

    def __init__(self, path: Path) -> None:
        self._events: dict[str, dict[str, str]] = {}
        for line in path.read_text().splitlines():
            with suppress(ValueError):  # the process may die in the middle of a line
                event, name, text = json.loads(line)
                self._events.setdefault(event, {}).setdefault(name, text)

    def noted(self, event: str) -> dict[str, str]:
        """The cases, as `Class::case`, each with its text."""
        return self._events.get(event, {})

    @property
    def running(self) -> str | None:
        """The case that began and did not end."""
        return next((name for name in self.noted("started") if name not in self.noted("finished")), None)

    def failures(self, suite: str) -> dict[CaseId, Trial]:
        return {case_of(suite, name): _failure(text) for name, text in self.noted("failed").items()}


def case_of(suite: str, name: str) -> CaseId:
    """The id of a case that the journal names."""
    function, bracket, parameters = name.partition("[")
    cls, _, case = function.rpartition("::")
    return CaseId(suite, cls or None, case + bracket + parameters)


def _failure(text: str) -> Trial:
    return Trial(Ending.FAILED, _error_line(text), text)


def _error_line(text: str) -> str:
    """In a chain of exceptions, the first is the cause."""
    exception = _EXCEPTION.search(text)
    return exception[1] if exception else text.strip().rpartition("\n")[2]


def cut_short(ended: Exit, timeout: float) -> Trial:
    """The trial of a process that hung, died or exited with no failure to show for it."""
    if ended.status is None:
        return Trial(Ending.TIMED_OUT, f"no result after {timeout:g} s", ended.output, is_hang=True)
    message = f"killed by {ended.signal}" if ended.signal else f"exited with {ended.status} and no report of a failure"
    return Trial(Ending.CRASHED, message, ended.output, ended.signal)


def _before_any_case(journal: Journal, ended: Exit, timeout: float) -> Trial | None:
    """What kept the suite from running any case, if something did."""
    if error := journal.noted("not-imported").get(""):
        return Trial(Ending.NOT_IMPORTED, _error_line(error), error)
    if journal.noted("collected"):
        return None
    if ended.status == 0:
        return Trial(Ending.NOT_FOUND, "the suite runs no tests on this machine", ended.output)
    if ended.status is None or ended.signal:
        return cut_short(ended, timeout)._replace(ending=Ending.NOT_IMPORTED)
    errors = _EXCEPTION.findall(ended.output)
    return Trial(Ending.NOT_IMPORTED, errors[-1] if errors else ended.last_line, ended.output)


def judge_case(journal: Journal, ended: Exit, timeout: float) -> Trial:
    """How the one case of a run ended."""
    if problem := _before_any_case(journal, ended, timeout):
        return problem
    picked = journal.noted("picked")
    if len(picked) > 1:
        return Trial(Ending.NOT_FOUND, f"the name fits several cases: {listing(picked)}")
    if not picked:
        return Trial(Ending.NOT_FOUND, "the suite has no such case on this machine")
    (name,) = picked
    if name not in journal.noted("finished"):
        return cut_short(ended, timeout)
    subtests = {} if name in journal.noted("failed-as-expected") else journal.noted("subtest-failed")
    if errors := [*journal.noted("failed").values(), *subtests.values()]:
        return _failure(errors[0])._replace(signal=ended.signal, failed_subtests=frozenset(subtests))
    if ended.status != 0:
        trial = cut_short(ended, timeout)
        return trial._replace(message=f"after the case, Python ended badly: {trial.message}")
    return _without_failure(name, journal)


def _without_failure(name: str, journal: Journal) -> Trial:
    skipped_subtests = journal.noted("subtest-skipped")
    if name in journal.noted("failed-as-expected"):
        return Trial(Ending.FAILED_AS_EXPECTED, "it is expected to fail, and does")
    if skipped_subtests and journal.noted("subtest-passed"):
        return Trial(Ending.PASSED, skipped_subtests=frozenset(skipped_subtests))
    if reasons := [*skipped_subtests.values(), *journal.noted("skipped").values()]:
        return Trial(Ending.SKIPPED, reasons[0].removeprefix("Skipped: "))
    if name in journal.noted("passed"):
        return Trial(Ending.PASSED)
    return Trial(Ending.NOT_FOUND, "pytest did not run the case")


def judge_suite(journal: Journal, ended: Exit, timeout: float) -> Trial | None:
    """What went wrong before the first case of a suite, between two, or after the last."""
    if problem := _before_any_case(journal, ended, timeout):
        return problem
    is_complete = len(journal.noted("finished")) == len(journal.noted("picked"))
    fitting = (0, 1) if journal.noted("failed") else (0, NO_TESTS)
    return None if is_complete and ended.status in fitting else cut_short(ended, timeout)
