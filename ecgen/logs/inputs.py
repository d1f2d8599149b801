"""Reads the files and folders that the user has, and makes one run of all the logs and reports of each build."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.logs.build import blank_run
from ecgen.logs.formats.junit import Reports, is_xml, reports_folder
from ecgen.logs.formats.saved import is_saved, read_saved
from ecgen.logs.model import PYTORCH, Failure, Run, TestId, fullest_ids
from ecgen.logs.names import LIMIT_IN_EASYCONFIG
from ecgen.logs.parser import read_log
from ecgen.logs.text import Text
from ecgen.results import Outcome, Step
from ecgen.target import Target
from ecgen.text import listing, plural

_NOT_TEXT = re.compile(r"PK\x03\x04|\x7fELF|.PNG|.{0,300}ustar(?:00|  )|(?:[^\x01-\x06]{0,100}[\x01-\x06]){8}")
# They name tests, but tell of no build.
_NO_LOGS = (".eb", ".patch", ".py", ".pyc", ".json", ".toml", ".sh", ".lua", ".triage.md", ".rerun.md")
_OWN_LOG = re.compile(r"(easybuild-.+-\d{8}\.\d{6}(?:\.[A-Za-z]{5})?)(?:\.log|_test_report)")
_COMMANDS = "run-shell-cmd-output"


def read_runs(names: Sequence[str]) -> list[Run]:
    """Give one run for each build, however many logs and reports it left."""
    inputs = _Inputs()
    for path in map(Path, dict.fromkeys(names)):
        if path.is_dir():
            inputs.read_folder(path)
        else:
            inputs.read_file(path, is_named=True)
    inputs.read_logs_that_consoles_name()
    runs = [_with_limit(run, inputs.easyconfigs) for run in _merge_runs(inputs.files, inputs.reports)]
    runs = _with_saved(runs, inputs.saved) or [blank_run(names[0])]
    for folder, notes in inputs.notes.items():
        owner = next((run for run in runs if folder in Path(run.origin).parents), runs[0])
        owner.notes.extend(notes)
    return runs


def read_text(text: Text) -> list[FileRun]:
    log = read_log(text)
    files = [
        FileRun(text.path, build.run(str(text.path), log.title), build.log_path, build.started)
        for build in log.builds_that_matter()
    ]
    if text.is_truncated:
        files[-1].run.notes.append(f"{text.path} is a packed file that is cut off, and was read only up to there")
    return files


class _Inputs:
    """What the files have told so far."""

    def __init__(self) -> None:
        self.files: list[FileRun] = []
        self.saved: list[Run] = []  # from ecgen's own JSON
        self.reports: dict[Path, Reports] = {}
        self.easyconfigs: list[Path] = []
        self.notes: dict[Path, list[str]] = {}  # on what was not read, by the folder that the user named
        self._real_paths: set[str] = set()

    def read_logs_that_consoles_name(self) -> None:
        """Read the log of each build that has not succeeded, since a console lacks the output of the commands."""
        names = {_log_name(file.path) for file in self.files}
        for console in list(self.files):
            path, notes = console.log_path, console.run.notes
            if path is None or _log_name(path) in names or console.run.outcome is Outcome.SUCCESS:
                continue
            if not os.path.isfile(path):
                notes.append(f"The log that the console names is not on this machine: {path}")
                continue
            try:
                notes += self.read_file(path, is_named=False)
                notes.append(f"Also read the log that the console names: {path}")
            except EcgenError as error:
                notes.append(f"Not read: {error}")

    def read_folder(self, folder: Path) -> None:
        problems: list[str] = []
        files = list(_files(folder, problems))
        if not (files or problems):
            raise EcgenError("is an empty folder", folder)
        passed_over = []
        for path in files:
            if path.name.endswith(_NO_LOGS) or path.name.startswith(".") or not path.is_file():
                passed_over.append(path)
                continue
            try:
                problems += self.read_file(path, is_named=False)
            except EcgenError as error:
                problems.append(f"Not read: {error}")
        self.easyconfigs += [path for path in passed_over if path.suffix == ".eb"]
        if len(problems) > 20:
            problems[20:] = [f"{len(problems) - 20} more files in {folder} could not be read"]
        if passed_over:
            names = listing(str(path.relative_to(folder)) for path in passed_over)
            problems.append(f"Passed over {plural(len(passed_over), 'file')} in {folder}, as no log or report: {names}")
        self.notes[folder] = problems

    def read_file(self, path: Path, is_named: bool) -> list[str]:
        """Read a file, and give the notes that no run has taken."""
        if (real := os.path.realpath(path)) in self._real_paths:
            return []
        self._real_paths.add(real)
        with _opened(path) as text:
            if is_saved(text):
                self.saved += read_saved(text)
                return []
            if is_xml(text.head) or (path.suffix == ".xml" and not text.head):
                self.reports.setdefault(reports_folder(path), Reports()).read(path, text.blocks())
                return []
            if _NOT_TEXT.match(text.head):
                raise EcgenError("is not text, or is packed with something other than gzip, bzip2, xz or zstd", path)
            files = read_text(text)
        self.files += [file._replace(is_named=is_named) for file in files if is_named or _says_anything(file.run)]
        return [note for file in files if not _says_anything(file.run) for note in file.run.notes]


def _files(folder: Path, problems: list[str]) -> Iterator[Path]:
    """All files below, also behind links. A hidden folder, or one of installed packages, is given as one file."""
    visited = set()

    def refused(error: OSError) -> None:
        problems.append(f"Not read: {EcgenError.from_os(error)}")

    for parent, folders, files in os.walk(folder, onerror=refused, followlinks=True):
        visited.add(os.path.realpath(parent))
        hidden = [name for name in folders if name.startswith(".") or name == "site-packages"]
        folders[:] = sorted(
            name for name in {*folders} - {*hidden} if os.path.realpath(Path(parent, name)) not in visited
        )
        yield from (Path(parent, name) for name in sorted(files + hidden))


@contextmanager
def _opened(path: Path) -> Iterator[Text]:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else progress.display.get().reading(path) as stream:
            text = Text(stream, path)
            if text.is_truncated and not text.head:
                raise EcgenError("is a compressed file that stops before any text", path)
            yield text
    except OSError as error:
        raise EcgenError.from_os(error, path) from error


def _says_anything(run: Run) -> bool:
    of_the_tests = run.failures or run.passed_suites
    return bool(of_the_tests or run.outcome or run.step or run.gist or run.host.name or run.host.cpu)


def _with_saved(runs: list[Run], saved: list[Run]) -> list[Run]:
    """What `rerun` made of a log takes the place of that log."""
    names = {(Path(run.origin).name, run.easyconfig, run.host.name) for run in saved}
    return [run for run in runs if (Path(run.origin).name, run.easyconfig, run.host.name) not in names] + saved


def _with_limit(run: Run, easyconfigs: list[Path]) -> Run:
    """EasyBuild leaves a copy of the easyconfig beside its log."""
    for path in easyconfigs:
        if run.allowed_failures is None and path.name == run.easyconfig and Path(run.origin).parent in path.parents:
            try:
                limit = re.search(LIMIT_IN_EASYCONFIG.encode(), read_bytes(path, MB), re.M)
            except EcgenError:
                continue  # it is among the files that are said to be passed over
            run = run._replace(allowed_failures=int(limit[1]) if limit else None)
    return run


class FileRun(NamedTuple):
    """What one file tells of one build."""

    path: Path
    run: Run
    log_path: Path | None = None  # of the build's own log, if this is a console that names it
    started: str | None = None
    is_named: bool = True  # by the user, and not just found in a folder

    @property
    def own_name(self) -> str | None:
        """The name that EasyBuild gave to the log of this one build, if this is that log or its test report."""
        match = _OWN_LOG.match(self.path.name)
        return match and match[1]


def _log_name(path: Path) -> str:
    """Give the name of a log less its endings, since it may have been packed."""
    return path.name.partition(".log")[0]


def _merge_runs(files: list[FileRun], reports: dict[Path, Reports]) -> list[Run]:
    tests: dict[Path, list[Run]] = {}  # runs of the tests alone, by the folder that they were found in
    for folder, report in reports.items():
        run = blank_run(str(folder / "test-reports"))
        tests[folder] = [
            run._replace(failures=report.failures(), notes=report.notes, software=PYTORCH, tests_began=True)
        ]
    logs, commands = [], []
    for file in files:
        if "test-reports" in file.path.parts and file.path.suffix == ".log" and not file.is_named:
            tests.setdefault(reports_folder(file.path), []).append(file.run._replace(outcome=None, running=None))
        elif _COMMANDS in file.path.parts:
            commands.append(file)
        else:
            logs.append(file)
    builds = _one_for_each_build(logs)
    for command in commands:
        _add_command(builds, command)
    for folder, runs in tests.items():
        _add_tests(builds, folder, runs, is_only=len(tests) == 1)
    return [build.run for build in builds]


# Several logs of one build


def _one_for_each_build(files: list[FileRun]) -> list[FileRun]:
    builds: list[FileRun] = []
    paths: list[set[Path]] = []  # that each of them was made of
    by_key: dict[Hashable, list[int]] = {}
    names = {_log_name(file.path) for file in files}
    for file in files:
        keys = list(_keys(file, names))
        candidates = (index for key in keys for index in by_key.get(key, ()) if file.path not in paths[index])
        index = next((index for index in candidates if _may_be_one(builds[index], file)), len(builds))
        if index == len(builds):
            builds.append(file)
            paths.append(set())
        else:
            best, other = sorted((builds[index], file), key=_worth, reverse=True)
            builds[index] = best._replace(run=_complete(best.run, other.run), is_named=best.is_named or other.is_named)
        paths[index].add(file.path)
        for key in keys:
            by_key.setdefault(key, []).append(index)
    # A folder may also hold the logs of other software that was built well.
    kept = [build for build in builds if build.is_named or _is_pytorch(build.run) or build.run.outcome != "success"]
    return kept or builds


def _keys(file: FileRun, names: set[str]) -> Iterator[Hashable]:
    """Give what the files of one build may have in common."""
    if file.log_path and _log_name(file.log_path) in names:
        yield _log_name(file.log_path)
    if file.path.name.startswith("easybuild-"):
        yield file.own_name or _log_name(file.path)
    if home := _home(file.path):
        yield home
    if file.started:  # a copy
        yield file.path.parent, file.started, tuple(failure.id for failure in file.run.failures)


def _home(path: Path) -> Path | None:
    """Give the temporary folder of one call of `eb`, or the folder that it leaves in an installation."""
    path = path.absolute()
    if _COMMANDS in path.parts:
        return Path(*path.parts[: path.parts.index(_COMMANDS)])
    folder = path.parent
    is_home = folder.name.startswith("eb-") or folder.name == "easybuild" or (folder / _COMMANDS).is_dir()
    return folder if is_home and path.name.startswith("easybuild-") else None


def _may_be_one(one: FileRun, other: FileRun) -> bool:
    names = {file.own_name or (file.log_path and _log_name(file.log_path)) for file in (one, other)}
    if len(names) == 1 and (one.own_name or other.own_name):
        return True  # whatever they call the easyconfig, which may be a draft
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in zip(_facts(one), _facts(other)))


def _facts(file: FileRun) -> tuple[object, ...]:
    run = file.run
    short_host_name = run.host.name and run.host.name.partition(".")[0]
    return file.own_name, run.easyconfig, run.software, run.outcome, run.host.arch, short_host_name


def _worth(file: FileRun) -> tuple[bool, bool, int, int]:
    """Rank the files that a run may stand in. Only the console tells of a job that the batch system has ended."""
    run = file.run
    is_own_log = bool(file.own_name) and ".log" in file.path.name
    return bool(run.output or run.message or run.failures), is_own_log, len(run.failures), len(run.output)


def _is_pytorch(run: Run) -> bool:
    return run.software in (None, PYTORCH)


def _complete(run: Run, other: Run) -> Run:
    """Add what another log tells. The output and the message stay the run's own, which are numbered in its origin."""
    known = {field: value for field, value in run._asdict().items() if value is not None and value is not False}
    whole = _with_tests(other._replace(**known), other)._replace(
        target=Target._make(mine or theirs for mine, theirs in zip(run.target, other.target)),
        host=run.host.filled_from(other.host),
    )
    if whole.outcome is Outcome.SUCCESS:
        return whole._replace(step=None, output=[], message=[], running=None)
    return whole._replace(running=None) if whole.outcome else whole


# The output of commands, and test reports


def _add_command(builds: list[FileRun], command: FileRun) -> None:
    """Add the output of the test command, which is in no log while that runs."""
    home = _home(command.path)
    owners = [index for index, build in enumerate(builds) if _home(build.path) == home]
    if not owners:
        builds.append(command)
    for index in reversed(owners):
        run = builds[index].run
        if _is_pytorch(run) and _is_the_test_command(command, run):
            running = None if run.outcome else command.run.running or run.running
            builds[index] = builds[index]._replace(run=_with_tests(run, command.run)._replace(running=running))
            return


def _is_the_test_command(command: FileRun, run: Run) -> bool:
    if run.shell:
        return Path(run.shell).parent.name == command.path.parent.name
    # The tests of a dependency fail in the same words, but nothing calls their suites passed or failed.
    tests = command.run
    return _is_pytorch(tests) and bool(tests.running or tests.passed_suites or (tests.failures and tests.outcome))


def _add_tests(builds: list[FileRun], folder: Path, parts: list[Run], is_only: bool) -> None:
    logs = [build for build in builds if _is_pytorch(build.run) and build.path.name != "test-reports"]
    beside = [build for build in logs if build.path.parent == folder]
    owners = beside or [build for build in logs if build.path.parent == folder.parent] or (logs if is_only else [])
    if len(owners) != 1:
        owners = [FileRun(folder / "test-reports", blank_run(str(folder / "test-reports")))]
        builds += owners
    failures = [failure for part in parts for failure in part.failures]
    tests = parts[0]._replace(failures=failures, notes=[note for part in parts for note in part.notes])
    builds[builds.index(owners[0])] = owners[0]._replace(run=_with_tests(owners[0].run, tests))


def _with_tests(run: Run, other: Run) -> Run:
    failures = _unite(run.failures + other.failures)
    stopped_in_tests = bool(failures) and run.outcome is not Outcome.SUCCESS
    return run._replace(
        failures=failures,
        software=run.software or other.software,
        step=run.step or (Step.TEST if stopped_in_tests else None),
        uncounted=list(dict.fromkeys(run.uncounted + other.uncounted)),
        tests_began=run.tests_began or other.tests_began,
        passed_suites=(run.passed_suites | other.passed_suites) - {failure.suite for failure in failures},
        notes=list(dict.fromkeys(run.notes + other.notes)),
    )


def _unite(failures: list[Failure]) -> list[Failure]:
    """Give each failure once, under the fullest of its ids, and in the order of the suites."""
    fullest = fullest_ids(failure.id for failure in failures)
    cases = [failure for failure in failures if failure.case]
    failed = {fullest[case.id].suite for case in cases}
    crashed = {fullest[case.id].suite for case in cases if case.signal}
    united: dict[TestId, Failure] = {}
    for failure in failures:
        if failure.case or failure.suite not in (crashed if failure.signal else failed):
            test = fullest[failure.id]
            united[test] = _fill(united.get(test, failure), failure)._replace(suite=test.suite, cls=test.cls)
    order = {suite: index for index, suite in enumerate(dict.fromkeys(failure.suite for failure in failures))}
    return sorted(united.values(), key=lambda failure: order[failure.suite])


def _fill(one: Failure, other: Failure) -> Failure:
    """Join two accounts of a failure. An error comes with its own line, place and file."""
    best, rest = sorted((one, other), key=lambda failure: (not failure.error, not failure.where))
    return best._replace(
        signal=one.signal or other.signal,
        command=best.command or rest.command,
        details=best.details or rest.details,
        timed_out=one.timed_out or other.timed_out,
    )
