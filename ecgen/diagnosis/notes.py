"""Why a build as a whole ended as it did, and where to look if no test is to blame."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.kb.conditions import holds
from ecgen.kb.knowledge import Knowledge
from ecgen.logs.model import Run
from ecgen.software import KNOWN
from ecgen.target import Target
from ecgen.text import listing, plural

_FULL_LOG = f"EasyBuild's full log (easybuild-{KNOWN.name}-*.log)"
_MORE = f"{_FULL_LOG}, or test/test-reports in the build folder, would tell more"


def explain(run: Run, target: Target, knowledge: Knowledge) -> list[str]:
    notes = list(_test_causes(run) if run.failures else _other_causes(run))
    if "ignored" in run.facts:
        notes.append("It ran with --ignore-test-failure, so its success says nothing about the tests")
    if not run.failures and run.outcome != "success":
        errors = "\n".join(run.errors).lower()
        for entry in knowledge.entries:
            messages = (symptom.message for symptom in entry.symptoms if not (symptom.suite or symptom.case))
            if (
                any(text and text.lower() in errors for text in messages)
                and holds(entry.when, target, run.host) is not False
            ):
                notes.append(" ".join(filter(None, (entry.reason.rstrip(".") + ".", entry.advice, *entry.evidence))))
    return notes


def _test_causes(run: Run) -> Iterator[str]:
    count, limit = run.facts.get("count"), run.facts.get("limit")
    if run.outcome == "success":
        yield "The build passed all the same" + (
            f": {count} failed, and max_failed_tests is {limit}" if count and limit else ""
        )
        return
    crashed = [failure.suite for failure in run.failures if failure.signal and failure.suite and run.outcome]
    # Where the easyblock has counted, its own list holds. Early ones overlooked a crash.
    blocking = [] if "allowed" in run.facts else list(dict.fromkeys(crashed * (count is None) + run.uncounted))
    if run.facts.get("step", "test") != "test":
        yield f"These failures are not why the build failed: the {run.facts['step']} step did"
    elif blocking:
        yield f"{listing(blocking)} crashed or could not be counted. That fails a build whatever max_failed_tests is"
    if count and limit and int(count) > int(limit):
        yield f"Too many failed tests: {count}, and max_failed_tests is {limit}"
    elif count and run.outcome and not (blocking or limit) and run.facts.get("step", "test") == "test":
        yield f"The easyblock counted {plural(int(count), 'failure')}. More than max_failed_tests fail a build"
    if run.outcome is None:
        yield "The text does not say how the build ended"
    if any(not failure.case or not failure.suite for failure in run.failures if not failure.signal):
        yield f"Not every failure has its suite and case here. {_MORE}"


def _other_causes(run: Run) -> Iterator[str]:
    facts = run.facts
    if run.outcome == "success":
        return
    if "rejected" in facts:
        yield f"No test ran: {KNOWN.runner} knows no suite {facts['rejected']}. `ecgen check --source` finds such names"
    elif "compiler" in facts:
        advice = "It probably ran out of memory: lower --parallel." if "Killed" in facts["compiler"] else ""
        yield f"No test ran: the compiler failed ({facts['compiler'].rstrip('.')}). {advice} {_FULL_LOG} has more"
    elif "dependency" in facts:
        yield f"No {KNOWN.name} test is to blame: {facts['dependency']} failed, and its log would tell more"
    elif facts.get("step", "test") != "test":
        yield f"No test is to blame: the {facts['step']} step failed. {_FULL_LOG} has the error"
    elif "gist" in facts:
        yield f"The report names no test. The partial log linked from {facts['gist']} would tell more"
    elif run.outcome is None and "tests-began" in facts:
        yield f"No test failed so far, but the log stops with no outcome: the run hung, was killed or goes on. {_MORE}"
    else:
        yield f"The text names no failed test. {_MORE}"
