"""Answers the hooks file at each point of a build."""

from __future__ import annotations

import copy
import json
import os
import posixpath
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ecgen.commands.check import check
from ecgen.commands.hook.archive import edit_for_archive, name_fix
from ecgen.commands.hook.protocol import Answer, Build, Event
from ecgen.commands.rerun import rerun
from ecgen.commands.triage import triage
from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.compare import this_machine
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import MB, read_bytes, sha256
from ecgen.patches.apply import PatchResult
from ecgen.patches.diff import Patch, strip
from ecgen.publish.atomic import save_report
from ecgen.redaction import redact, redact_fields, redact_secrets
from ecgen.resources import render
from ecgen.results import TriageResult
from ecgen.rules import exclusion_py, runtest_percent, suite_unknown
from ecgen.rules.inputs import BuildInputs
from ecgen.software import KNOWN, software_of
from ecgen.suites import SUITE_NAME
from ecgen.text import listing, one_line
from ecgen.workspace.revision import Destination, Revision
from ecgen.workspace.series import apply_series

# eb has acted on these by the time that the source is unpacked.
_TOO_LATE = {
    *("dependencies", "builddependencies", "hiddendependencies", "osdependencies", "toolchain", "toolchainopts"),
    *("name", "version", "versionprefix", "versionsuffix", "easyblock", "moduleclass", "buildininstalldir"),
    *("sources", "source_urls", "exts_list", "postinstallpatches", "tests", "parallel", "maxparallel", "use_pip"),
}
_PATCH_LISTS = ("patches", "checksums")  # eb gets the files themselves
_PATCH_KEYS = ("name", "level", "sourcepath", "copy", "opts")


def sure_fixes(build: Build) -> Answer:
    written = build.as_written()
    # A package that is only unpacked and copied has no use for upstream's fixes, but the site may have a patch for it.
    is_compiled = software_of(written).has_knowledge
    is_unpacked = not written.is_bundle and build.source and os.path.isdir(build.source)
    site_entries = build.workspace().knowledge.site_entries
    if not (is_compiled or (is_unpacked and site_entries)):
        return Answer()
    amendment = _Amendment(build, written)
    host = this_machine()._replace(arch=build.arch)
    for proposal in known_fixes(amendment.revision, [build.arch], host):
        if is_compiled or (proposal.entry in site_entries and proposal.label.kind == "patch"):
            amendment.consider(proposal)
    return amendment.answer()


class _Amendment:
    """Takes in one fix after another, and none that could fail a build which would have passed."""

    def __init__(self, build: Build, written: Easyconfig) -> None:
        self._build = build
        self._policy = Policy(archs=[build.arch])
        workspace, place = build.workspace(), Destination(written.path, written.path, written.text)
        self._as_written = Revision(workspace, place, written)
        fetched = [patch for patch in build.patches if not patch.get("postinstall")]
        contents = {patch["name"]: read_bytes(Path(patch["path"]), MAX_PATCH_BYTES) for patch in fetched}
        built = build.as_built(written)
        self._before = built.with_values(built.values | _patch_lists(built, fetched, contents))
        self.revision = Revision(workspace, place, self._before)
        self.revision.finder.planned |= contents
        source = workspace.sources.open(self._before, self.revision.finder)
        if source is None:
            raise EcgenError("has no source to try fixes on", written.path)
        self._source = apply_series(self._before, self.revision.finder, source).source
        self._patches: list[PatchSpec] = []
        self._applied: list[Proposal] = []
        self._notes: list[str] = []

    def consider(self, proposal: Proposal) -> None:
        # If the file has it and the build does not, the site's hooks have taken it out.
        if not proposal.is_sure or proposal.fix.is_in(self._as_written):
            return
        revision = self.revision
        draft, count = copy.copy(revision.draft), len(revision.changes)
        draft.edits = list(draft.edits)
        try:
            self._policy.follow([proposal], revision)
            if len(revision.changes) > count:
                self._verify(draft.now, revision.easyconfig)
                self._applied.append(proposal)
                self._notes.append(f"applied {name_fix(proposal)}")
        except EcgenError as obstacle:
            revision.draft = draft
            del revision.changes[count:]
            revision.warnings.clear()
            self._notes.append(f"warning: left out {name_fix(proposal)}: {obstacle.message}")
        self._notes += [f"warning: {warning}" for warning in revision.warnings]
        revision.warnings.clear()

    def _verify(self, before: Easyconfig, after: Easyconfig) -> None:
        """Raises what keeps a change from this build."""
        for name in _changed(before, after):
            if name in _TOO_LATE:
                raise EcgenError(f"a hook comes too late to change {name}; `ecgen update` edits the easyconfig")
            if name not in self._build.parameters:
                raise EcgenError(f"this EasyBuild has no parameter {name}")
        if any(patch not in after.patches for patch in before.patches):
            raise EcgenError("it takes out a patch; `ecgen update` edits the easyconfig")
        if excluded := _excluded(after) - _excluded(before):
            if not after.test_command.uses_exclusions:
                raise EcgenError("runtest lacks %(excluded_tests)s")
            suites = self.revision.software.tests(self._source, after.version).suite_names() or set()
            if excluded - suites:
                raise EcgenError(f"this source shows no suite {listing(sorted(excluded - suites))}")
        for patch in after.patches:
            if patch not in before.patches:
                self._put_on_top(patch)

    def _put_on_top(self, spec: PatchSpec) -> None:
        """After all others, so that it can keep none of them from applying."""
        content = self.revision.finder.read(spec.name)
        if content is None:
            raise EcgenError("its file is not on the robot path")
        trial = self._source.attempt(Patch.parse(content), spec.level)
        if trial.problem or trial.unverified or not trial.files:
            problem = trial.problem or f"the source lacks {listing(trial.unverified, 1) or 'what it changes'}"
            raise EcgenError(f"it does not apply: {problem}")
        self._source.keep(trial)
        self._patches.append(spec._replace(level=_level(trial)))

    def answer(self) -> Answer:
        after = self.revision.easyconfig
        parameters = {name: self._build.defaults[name] for name in _changed(self._before, after)}
        parameters |= {name: ascii(after.values[name]) for name in parameters if name in after.values}
        doubted = [f"warning: left out {change}: {change.reason}" for change in self.revision.suggestions]
        notes = [*self._notes, *doubted] or ["no sure fix is missing for this machine"]
        if not self._applied:
            return Answer(notes)
        folder = Path(tempfile.mkdtemp(prefix="ecgen-", dir=self._build.tmpdir))
        patches = [self._hand_over(spec, folder) for spec in self._patches]
        checksums = [patch["checksum"] for patch in patches]
        text, comment = edit_for_archive(self._as_written, self._applied, list(zip(self._patches, checksums)))
        archived = folder / self._before.path.name
        archived.write_bytes(text + comment.encode())
        shutil.copymode(self._before.path, archived)  # eb passes the mode on
        return Answer(notes, parameters=parameters, patches=patches, archived=str(archived), comment=comment)

    def _hand_over(self, spec: PatchSpec, folder: Path) -> dict[str, Any]:
        """In the form in which eb keeps a patch that it has fetched."""
        content = self.revision.finder.read(spec.name) or b""
        (folder / spec.name).write_bytes(content)
        fetched = {"path": str(folder / spec.name), "checksum": sha256(content), "postinstall": False}
        return {"name": spec.name, "level": spec.level, **fetched}


def _patch_lists(built: Easyconfig, fetched: list[dict[str, Any]], contents: dict[str, bytes]) -> dict[str, Any]:
    """The patches that eb is about to apply, however they came into the build."""
    patches = [{key: patch[key] for key in _PATCH_KEYS if key in patch} for patch in fetched]
    hashes = [sha256(contents[patch["name"]]) for patch in fetched]
    checksums = [None] * len(built.sources) + hashes + [None] * len(built.post_install_patches)
    return {"patches": patches, "checksums": checksums}


def _changed(before: Easyconfig, after: Easyconfig) -> list[str]:
    names = [name for name in before.values | after.values if name not in _PATCH_LISTS]
    return [name for name in names if before.values.get(name) != after.values.get(name)]


def _excluded(easyconfig: Easyconfig) -> set[str]:
    return {suite for suites in easyconfig.exclusions.values() for suite in suites}


def _level(trial: PatchResult) -> int | None:
    """The level at which it was tried, so that eb does not guess another."""
    file = trial.files[0]
    levels = range(file.diff.path.count("/") + 1)
    return next((level for level in levels if posixpath.normpath(strip(file.diff.path, level)) == file.path), None)


_STEPS_BEFORE_TESTS = ("configure", "build")
# Site's hooks that name one of these may have changed it, or may yet.
_ABOUT_THE_COMMAND = ("runtest", "skipsteps", "skip_test_step", "test_step", "pre_run_shell_cmd_hook")
_ABOUT_EXCLUSIONS = ("excluded_tests", "ignore_test_failure")


def findings(build: Build) -> list[str]:
    settings = build.settings
    result = check(
        build.easyconfig,
        source=build.source,
        knowledge=settings.knowledge,
        no_builtin_knowledge=settings.no_builtin_knowledge,
        robot_paths=build.search_path,
    )
    name = Path(build.easyconfig).name
    notes = [f"warning: {name}:{it.line or 1}: {it.code}: {it.message}" for it in result.findings]
    return notes or [f"checked {name} on its source, and found nothing"]


def certain_failures(build: Build) -> list[str]:
    """The faults of the easyconfig that the build still has, and that nothing can make harmless any more."""
    written = build.as_written()
    built = build.as_built(written)
    if not software_of(built).has_own_easyblock(built) or not _runs_tests(build, built):
        return []
    if _site_names(build, _ABOUT_THE_COMMAND):
        return []
    in_file = set(_faults(build, written))
    return [fault for fault in _faults(build, built) if fault in in_file]


def _runs_tests(build: Build, built: Easyconfig) -> bool:
    is_skipped = "skip_test_step" in build.options or "test" in built.values.get("skipsteps", ())
    return not is_skipped and built.values.get("stop") not in _STEPS_BEFORE_TESTS


def _site_names(build: Build, words: tuple[str, ...]) -> bool:
    text = read_bytes(Path(build.settings.chain), 16 * MB) if build.settings.chain else b""
    return any(word.encode() in text for word in words)


def _faults(build: Build, easyconfig: Easyconfig) -> Iterator[str]:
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
    """The names that reach the runner as they stand, if its refusal fails the build."""
    if "ignore_test_failure" in build.options or _site_names(build, _ABOUT_EXCLUSIONS):
        return []
    runner = re.escape(software_of(easyconfig).runner)
    if not re.search(rf"{runner}[^;|&#\n]*%\(excluded_tests\)s[^;|\n]*\Z", easyconfig.test_command.text):
        return []
    names = [name for arch in ("", build.arch) for item in easyconfig.exclusions.get(arch, ()) for name in item.split()]
    # After an option or a word that the shell expands, there is no telling what the runner gets.
    are_plain = all(re.fullmatch(rf"{SUITE_NAME}(\.py)?", name) for name in names)
    return names if are_plain else []


def _cannot_be_formatted(command: str) -> bool:
    """Python takes one `% s`, as in `50% slower`, for a conversion."""
    rest = re.sub(r"%%|%\(\w+\)s", "/", command)
    return "%" in re.sub(r"%[-+ #0-9.]*[sra]", "", rest, count=1)


def shell_of_the_tests(build: Build) -> Path | None:
    """None if the test command did not run, or what it tested is gone."""
    if not build.test_installation or not Path(build.test_installation).is_dir():
        return None
    words = (build.test_installation, KNOWN.runner)
    if build.test_command and all(word in build.test_command for word in words):
        return _written(build.test_command, build)
    scripts = Path(build.tmpdir, "run-shell-cmd-output").glob("*/cmd.sh")
    fitting = [path for path in scripts if all(word in os.fsdecode(path.read_bytes()) for word in words)]
    return max(fitting, key=lambda path: path.stat().st_mtime, default=None)


def _written(command: str, build: Build) -> Path:
    """As EasyBuild 5 would leave it. The variables may hold secrets, so the folder is the user's alone."""
    folder = Path(tempfile.mkdtemp(prefix="ecgen-shell-", dir=build.tmpdir))
    variables = [(name, value) for name, value in build.environment.items() if re.fullmatch(r"(?a)[^\W\d]\w*", name)]
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables)
    (folder / "env.sh").write_bytes(os.fsencode(f"unset BASH_ENV\n{exports}"))
    script = render("cmd.sh.j2", command=shlex.quote(command), variables=shlex.quote(str(folder / "env.sh")))
    (folder / "cmd.sh").write_bytes(os.fsencode(script))
    return folder / "cmd.sh"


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


@plain_errors()
def answer(build: Build, views: Views) -> Answer:
    """Answer one event. The notes go into the log, which `eb --upload-test-report` publishes."""
    reply = _answer_event(build, views)
    return replace(reply, notes=[one_line(redact(note)) for note in reply.notes])


def _answer_event(build: Build, views: Views) -> Answer:
    if build.event is Event.PATCH:
        return _before_patching(build)
    if build.event is Event.CONFIGURE:
        return _before_configuring(build)
    if build.event is Event.FAILURE:
        return diagnose_failure(build, views)
    return rerun_failed_tests(build, views)


def _before_patching(build: Build) -> Answer:
    """A patch that does not apply is only a warning: eb's next step is the better judge, and takes seconds."""
    notes = findings(build)
    if not build.settings.apply:
        return Answer(notes)
    try:
        applied = sure_fixes(build)
    except EcgenError as error:
        return Answer([*notes, f"warning: no fix is applied: {error}"])
    return replace(applied, notes=notes + applied.notes)


def _before_configuring(build: Build) -> Answer:
    faults = certain_failures(build)
    if not faults:
        return Answer()
    heading = "ecgen stops this build before it compiles, since the test step is certain to fail"
    return Answer(stop=one_line(f"{heading}: {'; '.join(faults)}"))
