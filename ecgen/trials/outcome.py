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
# E   RuntimeError: out of memory
_EXCEPTION = re.compile(r"^(?:E +)?([A-Za-z_][\w.]*(?:Error|Exception|Failed|Exit)\b(?::.*)?)$", re.M)


class Journal:
    """What the plugin noted in one run of pytest."""

    def __init__(self, path: Path) -> None:
        self._events: dict[str, dict[str, str]] = {}
        for line in path.read_text().splitlines():
            with suppress(ValueError):  # the process may die in the middle of a line
                event, name, text = json.loads(line)
                self._events.setdefault(event, {}).setdefault(name, text)

    def entries(self, event: str) -> dict[str, str]:
        """Return the cases that had this event, as `Class::case`, each with its text."""
        return self._events.get(event, {})

    @property
    def running(self) -> str | None:
        """The case that began and did not end."""
        return next((name for name in self.entries("started") if name not in self.entries("finished")), None)

    def failures(self, suite: str) -> dict[CaseId, Trial]:
        return {case_of(suite, name): _failed_trial(text) for name, text in self.entries("failed").items()}


def judge_case(journal: Journal, ended: Exit, timeout: float) -> Trial:
    """Return how the one case of a run ended."""
    if problem := _judge_start(journal, ended, timeout):
        return problem
    picked = journal.entries("picked")
    if len(picked) > 1:
        return Trial(Ending.NOT_FOUND, f"the name fits several cases: {listing(picked)}")
    if not picked:
        return Trial(Ending.NOT_FOUND, "the suite has no such case on this machine")
    (name,) = picked
    if name not in journal.entries("finished"):
        return judge_exit(ended, timeout)
    subtests = {} if name in journal.entries("failed-as-expected") else journal.entries("subtest-failed")
    if errors := [*journal.entries("failed").values(), *subtests.values()]:
        return _failed_trial(errors[0])._replace(signal=ended.signal, failed_subtests=frozenset(subtests))
    if ended.status != 0:
        trial = judge_exit(ended, timeout)
        return trial._replace(message=f"after the case, Python ended badly: {trial.message}")
    return _judge_unfailed_case(name, journal)


def judge_suite(journal: Journal, ended: Exit, timeout: float) -> Trial | None:
    """Return what went wrong before the first case of a suite, between two, or after the last."""
    if problem := _judge_start(journal, ended, timeout):
        return problem
    is_complete = len(journal.entries("finished")) == len(journal.entries("picked"))
    fitting = (0, 1) if journal.entries("failed") else (0, NO_TESTS)
    return None if is_complete and ended.status in fitting else judge_exit(ended, timeout)


def judge_exit(ended: Exit, timeout: float) -> Trial:
    """Return the trial of a process that hung, died or exited with no failure to show for it."""
    if ended.status is None:
        return Trial(Ending.TIMED_OUT, f"no result after {timeout:g} s", ended.output, is_hang=True)
    message = f"killed by {ended.signal}" if ended.signal else f"exited with {ended.status} and no report of a failure"
    return Trial(Ending.CRASHED, message, ended.output, ended.signal)


def case_of(suite: str, name: str) -> CaseId:
    """Return the id of a case that the journal names."""
    function, bracket, parameters = name.partition("[")
    cls, _, case = function.rpartition("::")
    return CaseId(suite, cls or None, case + bracket + parameters)


def _judge_start(journal: Journal, ended: Exit, timeout: float) -> Trial | None:
    """Return what kept the suite from running any case, if something did."""
    if error := journal.entries("not-imported").get(""):
        return Trial(Ending.NOT_IMPORTED, _find_error_line(error), error)
    if journal.entries("collected"):
        return None
    if ended.status == 0:
        return Trial(Ending.NOT_FOUND, "the suite runs no tests on this machine", ended.output)
    if ended.status is None or ended.signal:
        return judge_exit(ended, timeout)._replace(ending=Ending.NOT_IMPORTED)
    errors = _EXCEPTION.findall(ended.output)
    return Trial(Ending.NOT_IMPORTED, errors[-1] if errors else ended.last_line, ended.output)


def _judge_unfailed_case(name: str, journal: Journal) -> Trial:
    skipped_subtests = journal.entries("subtest-skipped")
    if name in journal.entries("failed-as-expected"):
        return Trial(Ending.FAILED_AS_EXPECTED, "it is expected to fail, and does")
    if skipped_subtests and journal.entries("subtest-passed"):
        return Trial(Ending.PASSED, skipped_subtests=frozenset(skipped_subtests))
    if reasons := [*skipped_subtests.values(), *journal.entries("skipped").values()]:
        return Trial(Ending.SKIPPED, reasons[0].removeprefix("Skipped: "))
    if name in journal.entries("passed"):
        return Trial(Ending.PASSED)
    return Trial(Ending.NOT_FOUND, "pytest did not run the case")


def _failed_trial(text: str) -> Trial:
    return Trial(Ending.FAILED, _find_error_line(text), text)


def _find_error_line(text: str) -> str:
    """Return the line of the first exception, which in a chain is the cause, or else the last line."""
    exception = _EXCEPTION.search(text)
    return exception[1] if exception else text.strip().rpartition("\n")[2]
