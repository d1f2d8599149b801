"""Runs trials. Each has a fresh copy of the tests, so it depends on nothing but the source, the change and the case."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from ecgen.errors import TMPDIR_ADVICE, EcgenError, MachineError
from ecgen.files import MB
from ecgen.suites import CaseId
from ecgen.text import listing
from ecgen.trials import outcome, plugin, process, scratch
from ecgen.trials.environment import Environment
from ecgen.trials.model import Ending, Runner, Stopped, SuiteTrial, Trial
from ecgen.trials.outcome import Journal

TIMEOUT = 900.0
_MAX_CRASHES = 20  # in one suite, since each costs a new start
_PLUGIN = "ecgen_trial"
_NO_FILE = Trial(Ending.NOT_FOUND, "the suite is no file of the tests, so only the runner itself can run it")
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|File too large|No usable temporary directory")
# Programs keep their state where these say, or else in HOME, in TMPDIR or beside the tests.
_PLACES_FOR_STATE = re.compile(r"XDG_\w+_HOME|TMP|TEMP|HYPOTHESIS_STORAGE_DIRECTORY|\w*_CACHE_(?:DIR|PATH)")


def open_bench(runner: Runner, environment: Environment, stopped: Event | None = None) -> Bench:
    """Return a bench with the tests as they are, and with a shield for the source if this machine allows one."""
    source, temporary = runner.source.resolve(), Path(tempfile.gettempdir()).resolve()
    if temporary.is_relative_to(source):
        raise EcgenError("TMPDIR lies in the source, which the trials must not change; set it to another", temporary)
    installed = (environment.site.resolve(), (environment.site / runner.package).resolve())
    paths = {source, *filter(Path.exists, installed), *scratch.find_outside_paths(source)}
    shielded = sorted(path for path in paths if not temporary.is_relative_to(path))
    bench = Bench(runner, environment, shielded, stopped=stopped or Event())
    with scratch.scratch_folder() as folder:
        scratch.check_room(folder)
        try:
            process.run(process.Command([sys.executable, "-Sc", ""], folder, os.environ, shielded), folder, TIMEOUT)
        except MachineError:
            too_big = [name for name in scratch.find_big_folders(source) if name != runner.tests_folder]
            return replace(bench, shielded=(), too_big=too_big)
    return bench


@dataclass(frozen=True)
class Bench:
    """A source, an environment, and a change to them. Several threads may run trials on it.

    Trouble of the machine raises MachineError, and is never the result of a trial.
    """

    runner: Runner
    environment: Environment
    shielded: Sequence[Path]  # empty if the machine allows no shield
    too_big: Sequence[str] = ()  # the folders of the source that the trials then do without
    patches: Sequence[bytes] = ()
    files: Mapping[str, bytes | None] = field(default_factory=dict)  # as the patches leave them
    variables: Mapping[str, str] = field(default_factory=dict)
    packages: Sequence[Path] = ()  # folders that come before the installed packages
    stopped: Event = field(default_factory=Event)  # ends the trials of all threads, and each raises Stopped

    @property
    def caveat(self) -> str | None:
        if self.shielded:
            return None
        less = f", less {listing(self.too_big)} (over {scratch.MOST_COPIED // MB} MB)" if self.too_big else ""
        return f"This machine allows no mount namespace, so each trial had a copy of the source{less}"

    def patched(self, *patches: bytes, traceback: str = "") -> Bench:
        """Return another bench, with these patches on top. Raises NotTriable."""
        patches = (*self.patches, *patches)
        return replace(self, patches=patches, files=self.runner.changes(patches, self.environment.site, traceback))

    def with_variables(self, variables: Mapping[str, str]) -> Bench:
        return replace(self, variables={**self.variables, **variables})

    def with_package(self, folder: Path) -> Bench:
        return replace(self, packages=(folder, *self.packages))

    def run(self, case: CaseId, timeout: float = TIMEOUT) -> Trial:
        """Run one case, alone in a new process."""
        if self.runner.arguments(case.suite) is None:
            return _NO_FILE
        name = "::".join(filter(None, (case.cls, case.case)))
        return outcome.judge_case(*self._run_pytest(case.suite, name, [], timeout), timeout)

    def run_suite(self, suite: str, timeout: float = TIMEOUT, most: int | None = None) -> SuiteTrial:
        """Run all cases of a suite, or `most` from all over it. After a crash or a hang, a new process goes on."""
        if self.runner.arguments(suite) is None:
            return SuiteTrial({}, 0, _NO_FILE)
        if suite == self.runner.name:
            journal, ended = self._run_pytest(suite, None, [], timeout)
            return SuiteTrial({}, 0, outcome.judge_suite(journal, ended, timeout) if ended.status != 0 else None)
        failures: dict[CaseId, Trial] = {}
        done: list[str] = []
        passes = 0
        for _ in range(_MAX_CRASHES):
            try:
                journal, ended = self._run_pytest(suite, None, done, timeout, most)
            except Stopped as stopped:
                raise Stopped(failures | stopped.failures) from None
            done += journal.entries("started")
            passes += len(journal.entries("passed"))
            failures |= journal.failures(suite)
            if journal.running is None:
                return SuiteTrial(failures, len(done), outcome.judge_suite(journal, ended, timeout), passes)
            failures[outcome.case_of(suite, journal.running)] = outcome.judge_exit(ended, timeout)
            if len(journal.entries("started")) == len(journal.entries("picked")):
                return SuiteTrial(failures, len(done), None, passes)
        gave_up = Trial(Ending.CRASHED, f"{_MAX_CRASHES} cases crashed or hung, and the rest were not run")
        return SuiteTrial(failures, len(done), gave_up, passes)

    def _run_pytest(
        self, suite: str, only: str | None, done: list[str], timeout: float, most: int | None = None
    ) -> tuple[Journal, process.Exit]:
        if self.stopped.is_set():
            raise Stopped
        with scratch.scratch_folder() as folder:
            journal_file = folder / "journal"
            try:
                journal_file.touch()
                orders = {"only": only, "done": done, "most": most, "journal": str(journal_file)}
                (folder / "orders").write_text(json.dumps(orders))
                self._fill_scratch_folder(folder)
                command = self._make_command(suite, folder)
            except OSError as error:
                raise MachineError(f"cannot copy the tests to TMPDIR, {folder.parent}: {error}") from error
            try:
                ended = process.run(command, folder, timeout, self.stopped, None if only else journal_file)
            except Stopped:
                raise Stopped(Journal(journal_file).failures(suite)) from None
            journal = Journal(journal_file)
            if ended.status != 0 or journal.entries("failed") or not journal.entries("passed"):
                self._check_machine(folder, journal, ended)
        return journal, ended

    def _fill_scratch_folder(self, folder: Path) -> None:
        source, tests = self.runner.source.resolve(), self.runner.tests_folder
        package_files = {path: content for path, content in self.files.items() if self.runner.is_installed(path)}
        source_files = {path: content for path, content in self.files.items() if path not in package_files}
        copied = {tests, *(path.partition("/")[0] for path in source_files)}
        left_out = {source / tests / self.runner.reports_folder, *(source / name for name in self.too_big)}
        scratch.copy_source(source, folder / "source", copied, left_out, bool(self.shielded))
        scratch.write_over(folder / "source", source_files)
        scratch.overlay_packages(self.environment.site, folder / "site", package_files)
        shutil.copyfile(plugin.__file__, folder / "site" / f"{_PLUGIN}.py")
        for name in ("home", "tmp"):
            (folder / name).mkdir()

    def _make_command(self, suite: str, folder: Path) -> process.Command:
        variables = dict(self.environment.variables)
        variables |= dict.fromkeys(filter(_PLACES_FOR_STATE.fullmatch, variables), str(folder / "home"))
        if "HOME" in variables:  # packages may be installed there
            variables.setdefault("PYTHONUSERBASE", os.path.join(variables["HOME"], ".local"))
        variables |= {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        variables = {**self.runner.variables(suite, variables, folder), **self.variables}
        search_path = [str(folder / "site"), *map(str, self.packages), variables.get("PYTHONPATH")]
        variables |= {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "PYTHONDONTWRITEBYTECODE": "1",
            plugin.VARIABLE: str(folder / "orders"),
        }
        options = ["-p", _PLUGIN, "-p", "no:xdist", "--tb=native", "--color=no"] if suite != self.runner.name else []
        words = [self.environment.python, *(self.runner.arguments(suite) or ()), *options]
        shielded = [*self.shielded, *self.packages] if self.shielded else []
        return process.Command(words, folder / "source" / self.runner.tests_folder, variables, shielded)

    def _check_machine(self, folder: Path, journal: Journal, ended: process.Exit) -> None:
        """Raise MachineError if the machine may be why a trial did not pass."""
        scratch.check_room(folder)
        texts = [ended.output, *journal.entries("failed").values(), *journal.entries("not-imported").values()]
        complaint = _NO_ROOM.search("\n".join(texts)) if ended.status != 0 else None
        if complaint or ended.was_disk_full:
            cause = complaint[0] if complaint else "No space left on device"
            raise MachineError(f"a trial ran out of room, in {folder.parent} or elsewhere: {cause}. {TMPDIR_ADVICE}")
        if not journal.entries("started") and ended.status not in (0, outcome.NO_TESTS):
            self.environment.check(self.runner.package, self.stopped)
