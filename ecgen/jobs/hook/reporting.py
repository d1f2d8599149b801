"""After a failure: runs `ecgen triage` and `ecgen rerun` as a user would, and saves what they print."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.hook.protocol import Answer, Build
from ecgen.jobs.hook.shell import shell_of_the_tests
from ecgen.publish.writing import replace
from ecgen.software import KNOWN
from ecgen.text import printable

_SHARE_FOR_TRIALS = 0.9  # of the time that the hooks file allows, so that the trials so far are kept


def diagnosis(build: Build) -> Answer:
    notes: list[str] = []
    options, document = _triaged(build, notes)
    markdown, text = _ecgen("triage", build.log, *options, "--markdown"), _ecgen("triage", build.log, *options)
    stem = _stem(build, notes)
    report = _report("triage", text, {Path(f"{stem}.triage.json"): document, Path(f"{stem}.triage.md"): markdown})
    if build.settings.rerun and build.name == KNOWN.name and build.step == "test":
        report += "\n== ecgen: running the failed tests again..."
    return Answer(notes, report)


def trials(build: Build) -> Answer:
    if build.step != "test" or build.source is None:
        return Answer()
    shell = shell_of_the_tests(build)
    if shell is None:
        return Answer(["warning: no test is run again: the test command did not run, or what it tested is gone"])
    (options, _), stem = _triaged(build, []), _stem(build, [])  # the diagnosis has given the warnings
    result = f"{stem}.rerun.json"
    command = ["rerun", build.log, "--source", build.source, "--shell", str(shell), *options]
    text = _ecgen(*command, "--output", result, seconds=_SHARE_FOR_TRIALS * build.seconds)
    markdown = _ecgen("triage", result, *options, "--markdown")
    return Answer(report=_report("rerun", text, {Path(f"{stem}.rerun.md"): markdown}, result))


def _stem(build: Build, notes: list[str]) -> Path:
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


def _report(label: str, text: bytes, files: dict[Path, bytes], *saved: str) -> str:
    """A full disk is a common cause of a failed build, and must not keep its diagnosis from the console."""
    try:
        with plain_errors():
            for path, content in files.items():
                replace(path, content)
        ending = f"Saved as {' and '.join([*saved, *map(str, files)])}"
    except EcgenError as error:
        ending = f"The report is not saved: {error}"
    return printable(f"== ecgen {label}:\n{text.decode(errors='replace')}\n{ending}")


def _triaged(build: Build, notes: list[str]) -> tuple[list[str], bytes]:
    """The options that work for this build, and the JSON that they give. eb can read easyconfigs that ecgen cannot."""
    options = ["--this-machine", f"--robot-paths={build.search_path}"]
    options += [f"--knowledge={site}" for site in build.settings.knowledge]
    if build.settings.no_builtin_knowledge:
        options.append("--no-builtin-knowledge")
    try:
        in_full = [*options, "--easyconfig", build.easyconfig]
        return in_full, _ecgen("triage", build.log, *in_full, "--json")
    except EcgenError as error:
        if build.name == KNOWN.name:
            notes.append(f"warning: the diagnosis does without the easyconfig: {error}")
        return options, _ecgen("triage", build.log, *options, "--json")


def _ecgen(*arguments: str, seconds: float | None = None) -> bytes:
    """What a command prints. At the time limit it is told to finish, as by Ctrl-C."""
    command = [sys.executable, "-m", "ecgen", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            out, err = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()
        except KeyboardInterrupt:
            process.communicate()  # it has had the same signal, and needs a moment to end its trials
            raise
    if not out or process.returncode == 2:
        raise EcgenError(err.decode(errors="replace").strip().removeprefix("ecgen: ") or f"{arguments[0]} said nothing")
    return out
