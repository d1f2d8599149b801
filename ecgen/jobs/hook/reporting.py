"""After a failure: runs `ecgen triage` and `ecgen rerun` as a user would, and saves what they print."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.hook.protocol import Answer, Build
from ecgen.publish.writing import replace
from ecgen.software import KNOWN
from ecgen.text import printable

_RERUN_SECONDS = 55 * 60  # within the hour that the hooks file allows, so that the trials so far are kept


def diagnosis(build: Build) -> Answer:
    command = ["triage", build.log, "--this-machine", *_common_options(build)]
    notes = []
    try:
        document = _ecgen(*command, "--json", "--easyconfig", build.easyconfig)
        command += ["--easyconfig", build.easyconfig]
    except EcgenError as error:
        document = _ecgen(*command, "--json")
        if build.name == KNOWN.name:
            notes.append(f"warning: the diagnosis does without the easyconfig: {error}")
    return _report(build, "triage", document, command, notes)


def trials(build: Build) -> Answer:
    if build.step != "test" or build.source is None:
        return Answer()
    shell = _test_shell(build)
    if shell is None:
        cause = "the test command did not run, or this EasyBuild is older than 5.4.1 and has deleted what it tested"
        return Answer([f"warning: no test is run again: {cause}"])
    options = ["--easyconfig", build.easyconfig, *_common_options(build)]
    document = _ecgen(
        "rerun", build.log, "--source", build.source, "--shell", str(shell), *options, "--json", seconds=_RERUN_SECONDS
    )
    result = Path(build.tmpdir, f"{Path(build.log).name}.rerun.json")
    replace(result, document)
    return _report(build, "rerun", document, ["triage", str(result), *options], [])


def _test_shell(build: Build) -> Path | None:
    """The cmd.sh of the test command. It is looked up in eb's own folder, and never taken from the log."""
    if not build.test_installation or not Path(build.test_installation).is_dir():
        return None
    words = (build.test_installation, KNOWN.runner)
    scripts = Path(build.tmpdir, "run-shell-cmd-output").glob("*/cmd.sh")
    fitting = [path for path in scripts if all(word in path.read_text(errors="replace") for word in words)]
    return max(fitting, key=lambda path: path.stat().st_mtime, default=None)


def _report(build: Build, label: str, document: bytes, triage: Sequence[str], notes: list[str]) -> Answer:
    files = {f".{label}.json": document, f".{label}.md": _ecgen(*triage, "--markdown")}
    text = _ecgen(*triage).decode(errors="replace")
    log = Path(build.log)
    # eb lists and keeps each file whose name begins with that of the log.
    for folder in filter(None, [build.settings.reports, log.parent]):
        try:
            saved = _save(Path(folder, log.name), files)
        except EcgenError as error:
            notes.append(f"warning: the report is not saved: {error}")
            continue
        text += f"\nSaved as {' and '.join(saved)}"
        break
    return Answer(notes, printable(f"== ecgen {label}:\n{text}"))


@plain_errors()
def _save(stem: Path, files: dict[str, bytes]) -> list[str]:
    stem.parent.mkdir(parents=True, exist_ok=True)
    for ending, content in files.items():
        replace(Path(f"{stem}{ending}"), content)
    return [f"{stem}{ending}" for ending in files]


def _common_options(build: Build) -> list[str]:
    options = [f"--robot-paths={build.search_path}", *(f"--knowledge={site}" for site in build.settings.knowledge)]
    if build.settings.no_builtin_knowledge:
        options.append("--no-builtin-knowledge")
    return options


def _ecgen(*arguments: str, seconds: int | None = None) -> bytes:
    """What a command prints. At the time limit it is told to finish, as by Ctrl-C."""
    command = [sys.executable, "-m", "ecgen", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            out, err = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()
    if not out or process.returncode == 2:
        raise EcgenError(err.decode(errors="replace").strip().removeprefix("ecgen: ") or f"{arguments[0]} said nothing")
    return out
