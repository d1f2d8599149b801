"""Reads whatever the user has: files, folders and standard input, as text or XML."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ecgen import progress
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes
from ecgen.logs.build import blank_run
from ecgen.logs.formats.junit import Reports, is_xml, reports_folder
from ecgen.logs.formats.saved import is_saved, read_saved
from ecgen.logs.merge import FileRun, log_name, merge_runs
from ecgen.logs.model import Run
from ecgen.logs.parser import read_log
from ecgen.logs.text import Text
from ecgen.results import Outcome
from ecgen.text import listing, plural

_NOT_TEXT = re.compile(r"PK\x03\x04|\x7fELF|.PNG|.{0,300}ustar(?:00|  )|(?:[^\x01-\x06]{0,100}[\x01-\x06]){8}")
# They name tests, but tell of no build.
_NO_LOGS = (".eb", ".patch", ".py", ".pyc", ".json", ".toml", ".sh", ".lua", ".triage.md", ".rerun.md")


def read_runs(names: Sequence[str]) -> list[Run]:
    """Give one run for each build, however many logs and reports it left."""
    inputs = _Inputs()
    for path in map(Path, dict.fromkeys(names)):
        if path.is_dir():
            inputs.read_folder(path)
        else:
            inputs.read_file(path, is_named=True)
    inputs.read_logs_that_consoles_name()
    runs = [_with_limit(run, inputs.easyconfigs) for run in merge_runs(inputs.files, inputs.reports)]
    runs = _with_saved(runs, inputs.saved) or [blank_run(names[0])]
    for folder, notes in inputs.notes.items():
        owner = next((run for run in runs if folder in Path(run.origin).parents), runs[0])
        owner.notes.extend(notes)
    return runs


def read_text(text: Text) -> list[FileRun]:
    log = read_log(text)
    files = [
        FileRun(text.path, build.run(str(text.path), log.subject), build.log_path, build.started)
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
        names = {log_name(file.path) for file in self.files}
        for console in list(self.files):
            path, notes = console.log_path, console.run.notes
            if path is None or log_name(path) in names or console.run.outcome is Outcome.SUCCESS:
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
                limit = re.search(rb"(?m)^max_failed_tests = (\d{1,9})\b", read_bytes(path, MB))
            except EcgenError:
                continue  # it is among the files that are said to be passed over
            run = run._replace(allowed_failures=int(limit[1]) if limit else None)
    return run
