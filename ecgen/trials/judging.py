"""Tells how cases ended, by what pytest reported of them. An exit code of 0 proves nothing."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from ecgen.text import listing
from ecgen.trials.model import Ending, Trial
from ecgen.trials.process import Exit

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


def failure(text: str) -> Trial:
    return Trial(Ending.FAILED, _error_line(text), text)


def _error_line(text: str) -> str:
    """In a chain of exceptions, the first is the cause."""
    found = _EXCEPTION.search(text)
    return found[1] if found else text.strip().rpartition("\n")[2]


def cut_short(ended: Exit, timeout: float) -> Trial:
    """For a process that ended before pytest could report."""
    if ended.status is None:
        return Trial(Ending.TIMED_OUT, f"no result after {timeout:g} s", ended.output, is_hang=True)
    message = f"killed by {ended.signal}" if ended.signal else f"exited with {ended.status} and left no report"
    return Trial(Ending.CRASHED, message, ended.output, ended.signal)


def before_any_case(journal: Journal, ended: Exit, timeout: float) -> Trial | None:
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


def judge_case(report: Path, journal: Journal, ended: Exit, timeout: float) -> Trial:
    """For a run of one case."""
    if problem := before_any_case(journal, ended, timeout):
        return problem
    picked = journal.noted("picked")
    if len(picked) > 1:
        return Trial(Ending.NOT_FOUND, f"the name fits several cases: {listing(picked)}")
    if not picked:
        return Trial(Ending.NOT_FOUND, "the suite has no such case on this machine")
    try:
        cases = [case for case in ElementTree.parse(report).iter("testcase") if case.get("name")]
    except (OSError, ElementTree.ParseError):
        cases = []
    if not cases or journal.running:
        return cut_short(ended, timeout)
    remarks = [remark for case in cases for remark in case]
    if faults := [it for it in remarks if it.tag in ("failure", "error")]:
        return failure(faults[0].text or faults[0].get("message", ""))
    if skips := [it for it in remarks if it.tag == "skipped" and it.get("type") != "pytest.xfail"]:
        return Trial(Ending.SKIPPED, skips[0].get("message", ""))
    return Trial(Ending.PASSED)
