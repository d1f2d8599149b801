"""Answers the hooks file at each point of a build."""

from __future__ import annotations

import json
import os
import re
import shlex
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ecgen.commands.check import check
from ecgen.commands.hook import Answer, Build, Event
from ecgen.commands.hook.amendment import Amendment
from ecgen.commands.rerun import rerun
from ecgen.commands.triage import triage
from ecgen.decide.known import known_fixes
from ecgen.diagnosis.machines import this_machine
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import MB, read_bytes
from ecgen.publish.atomic import save_report
from ecgen.redaction import redact, redact_fields, redact_secrets
from ecgen.resources import render
from ecgen.results import TriageResult
from ecgen.rules import exclusion_py, runtest_percent, suite_unknown
from ecgen.rules.inputs import BuildInputs
from ecgen.software import KNOWN, software_of
from ecgen.suites import SUITE_NAME
from ecgen.text import one_line

_STEPS_BEFORE_TESTS = ("configure", "build")
# Site's hooks that name one of these may have changed it, or may yet.
_ABOUT_THE_COMMAND = ("runtest", "skipsteps", "skip_test_step", "test_step", "pre_run_shell_cmd_hook")
_ABOUT_EXCLUSIONS = ("excluded_tests", "ignore_test_failure")
_SHARE_FOR_TRIALS = 0.9  # of the time that the hooks file allows, so that the trials so far are kept
_TERMINATED = "SIGTERM ended this build, as a batch system does at the time limit. This is what had failed by then"


class Views(NamedTuple):
    """How the command line shows a result."""

    text: Callable[[TriageResult, Sequence[str], Mapping[str, Any]], str]  # also by the logs and the options
    markdown: Callable[[TriageResult], str]


@plain_errors()
def answer(build: Build, views: Views) -> Answer:
    """Answer one event. The notes go into the log, which `eb --upload-test-report` publishes."""
    if build.event is Event.PATCH:
        reply = _before_patching(build)
    elif build.event is Event.CONFIGURE:
        reply = _before_configuring(build)
    elif build.event is Event.FAILURE:
        reply = _diagnose_failure(build, views)
    else:
        reply = _rerun_failed_tests(build, views)
    return replace(reply, notes=[one_line(redact(note)) for note in reply.notes])


def _before_patching(build: Build) -> Answer:
    """Check the easyconfig, and apply fixes. A patch that does not apply only warns: eb's next step judges it."""
    notes = _check_easyconfig(build)
    if not build.settings.apply:
        return Answer(notes)
    try:
        applied = _apply_sure_fixes(build)
    except EcgenError as error:
        return Answer([*notes, f"warning: no fix is applied: {error}"])
    return replace(applied, notes=notes + applied.notes)


def _check_easyconfig(build: Build) -> list[str]:
    settings = build.settings
    result = check(
        build.easyconfig,
        source=build.source,
        knowledge=settings.knowledge,
        no_builtin_knowledge=settings.no_builtin_knowledge,
        robot_paths=build.search_path,
    )
    name = Path(build.easyconfig).name
    notes = [f"warning: {name}:{fault.line or 1}: {fault.code}: {fault.message}" for fault in result.findings]
    return notes or [f"checked {name} on its source, and found nothing"]


def _apply_sure_fixes(build: Build) -> Answer:
    written = build.as_written()
    # A package that is only unpacked and copied has no use for upstream's fixes, but the site may have a patch for it.
    is_compiled = software_of(written).has_knowledge
    is_unpacked = not written.is_bundle and build.source and os.path.isdir(build.source)
    site_entries = build.workspace().knowledge.site_entries
    if not (is_compiled or (is_unpacked and site_entries)):
        return Answer()
    amendment = Amendment(build, written)
    host = this_machine()._replace(arch=build.arch)
    for proposal in known_fixes(amendment.revision, [build.arch], host):
        if is_compiled or (proposal.entry in site_entries and proposal.label.kind == "patch"):
            amendment.consider(proposal)
    return amendment.answer()


def _before_configuring(build: Build) -> Answer:
    """Stop a build that still has a fault of its easyconfig which nothing can make harmless any more."""
    written = build.as_written()
    built = build.as_built(written)
    if not software_of(built).has_own_easyblock(built) or not _runs_tests(build, built):
        return Answer()
    if _site_hooks_mention(build, _ABOUT_THE_COMMAND):
        return Answer()
    in_file = set(_find_faults(build, written))
    faults = [fault for fault in _find_faults(build, built) if fault in in_file]
    if not faults:
        return Answer()
    heading = "ecgen stops this build before it compiles, since the test step is certain to fail"
    return Answer(stop=one_line(f"{heading}: {'; '.join(faults)}"))


def _runs_tests(build: Build, built: Easyconfig) -> bool:
    is_skipped = "skip_test_step" in build.options or "test" in built.values.get("skipsteps", ())
    return not is_skipped and built.values.get("stop") not in _STEPS_BEFORE_TESTS


def _site_hooks_mention(build: Build, words: tuple[str, ...]) -> bool:
    text = read_bytes(Path(build.settings.chain), 16 * MB) if build.settings.chain else b""
    return any(word.encode() in text for word in words)


def _find_faults(build: Build, easyconfig: Easyconfig) -> Iterator[str]:
    # The source has its patches by now, so it shows the very suites that the runner will find.
    exclusions = {"": _effective_exclusions(build, easyconfig)}
    easyconfig = easyconfig.with_values(easyconfig.values | {"patches": [], "excluded_tests": exclusions})
    workspace = build.workspace()
    finder = workspace.finder(easyconfig)
    inputs = BuildInputs(easyconfig, finder, workspace.sources.open(easyconfig, finder))
    rules = [exclusion_py, suite_unknown]
    # This one crashes eb itself, which --ignore-test-failure does not catch.
    if _cannot_be_formatted(str(easyconfig.values.get("runtest"))):
        rules.append(runtest_percent)
    for rule in rules:
        yield from (fault.message for fault in rule.check(inputs))


def _effective_exclusions(build: Build, easyconfig: Easyconfig) -> list[str]:
    """Return the exclusions that reach the runner as they stand, if its refusal fails the build."""
    if "ignore_test_failure" in build.options or _site_hooks_mention(build, _ABOUT_EXCLUSIONS):
        return []
    runner = re.escape(software_of(easyconfig).runner)
    if not re.search(rf"{runner}[^;|&#\n]*%\(excluded_tests\)s[^;|\n]*\Z", easyconfig.test_command.text):
        return []
    names = [name for arch in ("", build.arch) for item in easyconfig.exclusions.get(arch, ()) for name in item.split()]
    # After an option or a word that the shell expands, there is no telling what the runner gets.
    are_plain = all(re.fullmatch(rf"{SUITE_NAME}(\.py)?", name) for name in names)
    return names if are_plain else []


def _cannot_be_formatted(command: str) -> bool:
    """Whether `%` formatting fails on a command. Python takes one `% s`, as in `50% slower`, for a conversion."""
    rest = re.sub(r"%%|%\(\w+\)s", "/", command)
    return "%" in re.sub(r"%[-+ #0-9.]*[sra]", "", rest, count=1)


def _diagnose_failure(build: Build, views: Views) -> Answer:
    notes: list[str] = []
    logs = _find_logs(build)
    result, options = _triage(logs, build, notes)
    if build.is_terminated:
        result = replace(result, runs=tuple(replace(run, notes=(_TERMINATED, *run.notes)) for run in result.runs))
    stem = f"{_report_stem(build, notes)}.triage"
    ending = _save_reports(result, stem, build, views)
    if build.job_folder and os.path.exists(f"{stem}.json"):
        logs = [f"{stem}.json"]
    report = f"== ecgen triage:\n{_render_text(result, logs, options, build, views)}\n{ending}"
    if build.settings.rerun and build.name == KNOWN.name and build.step == "test" and not build.is_terminated:
        report += "\n== ecgen: running the failed tests again..."
    return Answer(notes, report)


def _rerun_failed_tests(build: Build, views: Views) -> Answer:
    if build.step != "test" or build.source is None:
        return Answer()
    shell = find_test_shell(build)
    if shell is None:
        return Answer(["warning: no test is run again: the test command did not run, or what it tested is gone"])
    # The diagnosis has given the warnings.
    _, options = _triage([build.log], build, [])
    options.update(source=build.source, shell=shell)
    notes = []
    for option, paths in (("newer", build.settings.newer), ("packages", build.settings.packages)):
        # The build's folder is about to go, so the trials must not be lost for one of these.
        options[option] = [path for path in paths if Path(path).is_file() or any(Path(path).glob("*"))]
        notes += [f"warning: --{option} {path} is missing or empty" for path in paths if path not in options[option]]
    stem = f"{_report_stem(build, [])}.rerun"
    with _interrupted_after(_SHARE_FOR_TRIALS * build.seconds):
        result = rerun(build.log, **options)
    ending = _save_reports(result, stem, build, views)
    text = _render_text(result, [f"{stem}.json"], options, build, views)
    return Answer(notes, f"== ecgen rerun:\n{text}\n{ending}")


def _find_logs(build: Build) -> list[str]:
    """Return the log, and after SIGTERM the XML reports, since eb logs a command's output only at its end."""
    reports = Path(build.source or "", "test", "test-reports")
    has_reports = build.is_terminated and build.step == "test" and build.source and any(reports.rglob("*.xml"))
    return [build.log, str(reports)] if has_reports else [build.log]


def _triage(logs: list[str], build: Build, notes: list[str]) -> tuple[TriageResult, dict[str, Any]]:
    """Return the diagnosis, and the options that worked for it. eb can read easyconfigs that ecgen cannot."""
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
    """Return how the reports' paths begin. eb lists and keeps each file whose name begins with that of the log."""
    log, folder = Path(build.log), build.settings.reports or build.job_folder
    if folder is None:
        return log
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if os.path.isdir(folder) and os.access(folder, os.W_OK):
        return Path(folder, log.name)
    notes.append(f"warning: {folder} cannot be written to, so the report lies beside the log")
    return log


def _render_text(result: TriageResult, logs: list[str], options: dict[str, Any], build: Build, views: Views) -> str:
    """Show a result for the job's output, whose commands need real paths and the easyconfig that the user has."""
    if "easyconfig" in options:
        options = options | {"easyconfig": build.easyconfig}
    if build.job_folder:
        # They are read once the job has ended, and eb's temporary folder and the build's have gone with it.
        result = replace(result, runs=tuple(replace(run, source=None) for run in result.runs))
        roots = [root for root in options["robot_paths"].split(":") if not Path(root).is_relative_to(build.tmpdir)]
        options = options | {"robot_paths": ":".join(roots)}
        if Path(build.easyconfig).is_relative_to(build.tmpdir):  # as with --from-pr
            options["easyconfig"] = Path(build.easyconfig).name
    return views.text(redact_fields(result, redact_secrets), logs, options)


def _save_reports(result: TriageResult, stem: str, build: Build, views: Views) -> str:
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


def find_test_shell(build: Build) -> Path | None:
    """Return the cmd.sh of the test command, or None if that did not run or what it tested is gone."""
    if not build.test_installation or not Path(build.test_installation).is_dir():
        return None
    words = (build.test_installation, KNOWN.runner)
    if build.test_command and all(word in build.test_command for word in words):
        return _write_shell_script(build.test_command, build)
    scripts = Path(build.tmpdir, "run-shell-cmd-output").glob("*/cmd.sh")
    fitting = [path for path in scripts if all(word in os.fsdecode(path.read_bytes()) for word in words)]
    return max(fitting, key=lambda path: path.stat().st_mtime, default=None)


def _write_shell_script(command: str, build: Build) -> Path:
    """Write a cmd.sh as EasyBuild 5 would. The variables may hold secrets, so the folder is the user's alone."""
    folder = Path(tempfile.mkdtemp(prefix="ecgen-shell-", dir=build.tmpdir))
    variables = [(name, value) for name, value in build.environment.items() if re.fullmatch(r"(?a)[^\W\d]\w*", name)]
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables)
    (folder / "env.sh").write_bytes(os.fsencode(f"unset BASH_ENV\n{exports}"))
    script = render("cmd.sh.j2", command=shlex.quote(command), variables=shlex.quote(str(folder / "env.sh")))
    (folder / "cmd.sh").write_bytes(os.fsencode(script))
    return folder / "cmd.sh"
