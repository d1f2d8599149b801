"""The place where trials run."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from ecgen.trials import judging, plugin, process, scratch
from ecgen.trials.environment import Environment
from ecgen.trials.model import Ending, Stopped, SuiteTrial, Trial
from ecgen.trials.runner import Runner

TIMEOUT = 900.0
MAX_CRASHES = 20  # in one suite, since each costs a new start
_PLUGIN = "ecgen_trial"
_NO_FILE = Trial(Ending.NOT_FOUND, "the suite is no file of the tests, so only the runner itself can run it")


@contextmanager
def open_bench(runner: Runner, environment: Environment) -> Iterator[Bench]:
    """A bench with the tests as they are. Leaving it removes all that the trials wrote."""
    with _bench(runner, environment, (), Event()) as bench:
        yield bench


@contextmanager
def _bench(runner: Runner, environment: Environment, patches: Sequence[bytes], stop: Event) -> Iterator[Bench]:
    changes = runner.changes(patches, environment.site)
    of_tests = {path: content for path, content in changes.items() if path.startswith(f"{runner.tests_folder}/")}
    of_packages = {path: content for path, content in changes.items() if path not in of_tests}
    with _folder() as folder:
        try:
            scratch.copy_tests(runner.source, runner.tests_folder, folder / "source", runner.reports_folder)
            scratch.write_over(folder / "source", of_tests)
            (folder / "site").mkdir()
            scratch.overlay(environment.site, folder / "site", of_packages)
            shutil.copyfile(plugin.__file__, folder / "site" / f"{_PLUGIN}.py")
        except OSError as error:
            raise EcgenError(f"cannot make a scratch copy of the tests: {error.strerror}", error.filename) from error
        yield Bench(runner, environment, folder, patches, stop)


@contextmanager
def _folder() -> Iterator[Path]:
    """Its name is short, since the path of a socket in it must be."""
    folder = Path(tempfile.mkdtemp(prefix="ecgen-"))
    try:
        yield folder
    finally:
        try:
            shutil.rmtree(folder, ignore_errors=True)
        except KeyboardInterrupt:  # it takes a while, so Ctrl-C may well come now
            shutil.rmtree(folder, ignore_errors=True)
            raise


class Bench:
    """A scratch copy of the tests. Several threads may run trials on it."""

    def __init__(
        self, runner: Runner, environment: Environment, folder: Path, patches: Sequence[bytes], stop: Event
    ) -> None:
        self.runner = runner
        self._environment = environment
        self._folder = folder
        self._patches = patches
        self._stop = stop

    @contextmanager
    def patched(self, *patches: bytes) -> Iterator[Bench]:
        """Another bench, with these patches on top. Raises NotTriable."""
        with _bench(self.runner, self._environment, (*self._patches, *patches), self._stop) as bench:
            yield bench

    def stop(self) -> None:
        """End the trials of all threads, here and on the patched benches. Each raises Stopped."""
        self._stop.set()

    def run(self, case: CaseId, variables: Mapping[str, str] | None = None, timeout: float = TIMEOUT) -> Trial:
        """One case, alone in a new process."""
        if self.runner.arguments(case.suite) is None:
            return _NO_FILE
        name = "::".join(filter(None, (case.cls, case.case)))
        with _folder() as folder:
            journal, ended = self._pytest(case.suite, name, [], variables or {}, timeout, folder)
            return judging.judge_case(folder / "report.xml", journal, ended, timeout)

    def run_suite(self, suite: str, variables: Mapping[str, str] | None = None, timeout: float = TIMEOUT) -> SuiteTrial:
        """All its cases, each within the timeout. After a crash or a hang, a new process goes on with the rest."""
        if self.runner.arguments(suite) is None:
            return SuiteTrial({}, 0, _NO_FILE)
        failures: dict[CaseId, Trial] = {}
        done: list[str] = []
        for _ in range(MAX_CRASHES):
            with _folder() as folder:
                journal, ended = self._pytest(suite, None, done, variables or {}, timeout, folder)
            done += journal.noted("started")
            failures |= {_case(suite, name): judging.failure(text) for name, text in journal.noted("failed").items()}
            if journal.running is None:
                return SuiteTrial(failures, len(done), _problem(journal, ended, timeout))
            failures[_case(suite, journal.running)] = judging.cut_short(ended, timeout)
            if len(journal.noted("started")) == len(journal.noted("picked")):
                return SuiteTrial(failures, len(done))
        gave_up = Trial(Ending.CRASHED, f"{MAX_CRASHES} cases crashed or hung, and the rest were not run")
        return SuiteTrial(failures, len(done), gave_up)

    def _pytest(
        self, suite: str, only: str | None, done: list[str], extra: Mapping[str, str], timeout: float, folder: Path
    ) -> tuple[judging.Journal, process.Exit]:
        if self._stop.is_set():
            raise Stopped
        journal, orders = folder / "journal", folder / "orders"
        journal.touch()
        orders.write_text(json.dumps({"only": only, "done": done, "journal": str(journal)}))
        variables = {**self.runner.variables(suite, self._environment.variables, folder), **extra}
        variables |= {
            "PYTHONPATH": os.pathsep.join(filter(None, (str(self._folder / "site"), variables.get("PYTHONPATH")))),
            "PYTHONDONTWRITEBYTECODE": "1",
            "TMPDIR": str(folder),
            plugin.VARIABLE: str(orders),
        }
        options = ["-p", _PLUGIN, "-p", "no:xdist", "--tb=native", "--color=no", f"--junitxml={folder / 'report.xml'}"]
        command = [self._environment.python, *(self.runner.arguments(suite) or ()), *options]
        tests = self._folder / "source" / self.runner.tests_folder
        heartbeat = None if only else journal
        ended = process.run(command, tests, variables, folder / "output", timeout, self._stop, heartbeat)
        return judging.Journal(journal), ended


def _case(suite: str, name: str) -> CaseId:
    function, bracket, parameters = name.partition("[")
    cls, _, case = function.rpartition("::")
    return CaseId(suite, cls or None, case + bracket + parameters)


def _problem(journal: judging.Journal, ended: process.Exit, timeout: float) -> Trial | None:
    """What went wrong before the first case of a suite, between two, or after the last."""
    if problem := judging.before_any_case(journal, ended, timeout):
        return problem
    is_complete = len(journal.noted("finished")) == len(journal.noted("picked"))
    if is_complete and ended.status is not None and not ended.signal:
        return None
    return judging.cut_short(ended, timeout)
