"""After a failure: runs `triage` and `rerun`, and saves their reports, redacted."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.hook.protocol import Answer, Build
from ecgen.jobs.hook.shell import shell_of_the_tests
from ecgen.jobs.rerun import rerun
from ecgen.jobs.triage import triage
from ecgen.publish.writing import save_report
from ecgen.redaction import redact_fields, redact_secrets
from ecgen.results import TriageResult
from ecgen.software import KNOWN

_SHARE_FOR_TRIALS = 0.9  # of the time that the hooks file allows, so that the trials so far are kept
_TERMINATED = "SIGTERM ended this build, as a batch system does at the time limit. This is what had failed by then"


class Views(NamedTuple):
    """How the command line shows a result."""

    text: Callable[[TriageResult, Sequence[str], Mapping[str, Any]], str]  # also by the logs and the options
    markdown: Callable[[TriageResult], str]


def diagnose_failure(build: Build, views: Views) -> Answer:
    notes: list[str] = []
    logs = _find_logs(build)
    result, options = _triage(logs, build, notes)
    if build.is_terminated:
        result = replace(result, runs=tuple(replace(run, notes=(_TERMINATED, *run.notes)) for run in result.runs))
    ending = _save(result, f"{_report_stem(build, notes)}.triage", build, views)
    report = f"== ecgen triage:\n{_as_text(result, logs, options, build, views)}\n{ending}"
    if build.settings.rerun and build.name == KNOWN.name and build.step == "test" and not build.is_terminated:
        report += "\n== ecgen: running the failed tests again..."
    return Answer(notes, report)


def rerun_failed_tests(build: Build, views: Views) -> Answer:
    if build.step != "test" or build.source is None:
        return Answer()
    shell = shell_of_the_tests(build)
    if shell is None:
        return Answer(["warning: no test is run again: the test command did not run, or what it tested is gone"])
    # The diagnosis has given the warnings.
    _, options = _triage([build.log], build, [])
    options.update(source=build.source, shell=shell)
    stem = f"{_report_stem(build, [])}.rerun"
    with _interrupted_after(_SHARE_FOR_TRIALS * build.seconds):
        result = rerun(build.log, **options)
    ending = _save(result, stem, build, views)
    text = _as_text(result, [f"{stem}.json"], options, build, views)
    return Answer(report=f"== ecgen rerun:\n{text}\n{ending}")


def _find_logs(build: Build) -> list[str]:
    """eb logs a command's output only at its end, so after SIGTERM only the XML reports have the failures so far."""
    reports = Path(build.source or "", "test", "test-reports")
    has_reports = build.is_terminated and build.step == "test" and build.source and any(reports.rglob("*.xml"))
    return [build.log, str(reports)] if has_reports else [build.log]


def _triage(logs: list[str], build: Build, notes: list[str]) -> tuple[TriageResult, dict[str, Any]]:
    """Give the diagnosis, and the options that worked for it. eb can read easyconfigs that ecgen cannot."""
    options: dict[str, Any] = {
        "this_machine": True,
        "robot_paths": build.search_path,
        "knowledge": build.settings.knowledge,
        "no_builtin_knowledge": build.settings.no_builtin_knowledge,
    }
    try:
        in_full: dict[str, Any] = options | {"easyconfig": build.archived or build.easyconfig}
        return triage(logs, **in_full), in_full
    except EcgenError as error:
        if build.name == KNOWN.name:
            notes.append(f"warning: the diagnosis does without the easyconfig: {error}")
        return triage(logs, **options), options


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """Send this process SIGTERM if the block takes longer, at which `rerun` returns what is done."""
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGTERM))
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _report_stem(build: Build, notes: list[str]) -> Path:
    """eb lists and keeps each file whose name begins with that of the log."""
    log, folder = Path(build.log), build.settings.reports
    if folder is None:
        return log
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if os.path.isdir(folder) and os.access(folder, os.W_OK):
        return Path(folder, log.name)
    notes.append(f"warning: {folder} cannot be written to, so the report lies beside the log")
    return log


def _as_text(result: TriageResult, logs: list[str], options: dict[str, Any], build: Build, views: Views) -> str:
    """Show a result for the job's output, whose commands need real paths and the easyconfig that the user has."""
    if "easyconfig" in options:
        options = options | {"easyconfig": build.easyconfig}
    return views.text(redact_fields(result, redact_secrets), logs, options)


def _save(result: TriageResult, stem: str, build: Build, views: Views) -> str:
    """Save the reports, and say how that went. A full disk must not keep its own diagnosis from the console."""
    document = {"schema": result.schema, **msgspec.to_builtins(redact_fields(result))}
    reports = {f"{stem}.json": json.dumps(document, indent=2), f"{stem}.md": views.markdown(result)}
    try:
        with plain_errors():
            for path, text in reports.items():
                save_report(Path(path), f"{text}\n".encode(), [build.log])
    except EcgenError as error:
        return f"The report is not saved: {error}"
    return f"Saved as {' and '.join(reports)}"
