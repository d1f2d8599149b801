"""What a text has told of one build so far, and the run that this comes to."""

from __future__ import annotations

from datetime import datetime

from ecgen.logs.frame import Frame
from ecgen.logs.model import PYTORCH, Failure, Line, Run, Running
from ecgen.logs.names import software_of
from ecgen.logs.output import MAX_ERRORS, Output
from ecgen.logs.suites import MAX_CASES
from ecgen.logs.test_results import Results
from ecgen.results import Outcome, Step
from ecgen.target import Host, Target


class Build:
    """The readers fill these in."""

    def __init__(self) -> None:
        self.easyconfig: str | None = None
        self.software: str | None = None
        self.folder_of: str | None = None  # an easyconfig of other software whose build folder is in a path
        self.target = Target()
        self.host = Host()  # as a test report gives it
        self.host_in_log = Host()  # as the log and its paths give it away
        self.source_folder: str | None = None
        self.log_name: str | None = None  # of its own log, as the console names it
        self.started: str | None = None

        self.report: list[Build] = []  # the builds of the same test report, if it is in one
        self.author: str | None = None
        self.gist: str | None = None
        self.marks: dict[str, str] = {}  # texts that one build prints in only one way

        self.outcome: Outcome | None = None
        self.is_settled = False  # a report has given the outcome, and no log line changes it
        self.has_ended = False
        self.has_easybuild_lines = False
        self.tool_failed = False  # make or ninja has given up
        self.is_sane = False  # it passed the sanity check
        self.failed_dependency: str | None = None

        self.step: Step | None = None
        self.step_line: int | None = None  # where EasyBuild announced it
        self.likely_step: Step | None = None  # by the command or its output
        self.command: tuple[str, str | None] | None = None  # that has not ended, and since when
        self.command_line = 0  # where its output begins
        self.script: str | None = None  # the cmd.sh of the latest command
        self.last_stamp: str | None = None
        self.output = Output()

        self.results = Results()
        self.tests_began = False
        self.runner_failed = False  # run_test.py has called a suite failed
        self.shell: str | None = None
        self.rejected_suite: str | None = None
        self.failed_tests: int | None = None
        self.allowed_failures: int | None = None
        self.easyblock_verdict: Line | None = None
        self.uncounted_are_allowed = False
        self.ignores_failures = False

    @property
    def is_other_software(self) -> bool:
        return self.software not in (None, PYTORCH)

    @property
    def is_blank(self) -> bool:
        return not (self.software or self.outcome or self.report or self.marks or self.results.has_failures)

    def is_of(self, easyconfig: str) -> None:
        self.easyconfig, self.software = easyconfig, software_of(easyconfig)

    def run(self, origin: str, subject: Target) -> Run:
        """`subject` is what the title of the thread says."""
        if self.folder_of and not (self.software or self.tests_began or self.runner_failed or self.marks.get("count")):
            self.is_of(self.folder_of)
        results = Results() if self.is_other_software else self.results
        failures = results.failures(origin)
        is_pytorch = failures or self.tests_began or subject.version
        outcome = self.outcome or self._likely_outcome(failures)
        has_passed = outcome is Outcome.SUCCESS
        lines = [] if has_passed else self.output.lines()
        frame = Frame(lines)
        return Run(
            origin=origin,
            easyconfig=self.easyconfig,
            target=self._target(subject),
            host=self._host(),
            outcome=outcome,
            failures=failures,
            uncounted=list(results.uncounted),
            software=self.software or (PYTORCH if is_pytorch else None),
            step=None if has_passed else self._step(failures),
            output=frame.output,
            message=frame.message,
            command=frame.command,
            extension=frame.extension,
            framed_output=lines,
            failed_tests=self.failed_tests,
            allowed_failures=self.allowed_failures,
            easyblock_verdict=self.easyblock_verdict,
            uncounted_are_allowed=self.uncounted_are_allowed,
            ignores_failures=self.ignores_failures,
            tests_began=self.tests_began or bool(failures),
            rejected_suite=self.rejected_suite,
            failed_dependency=self.failed_dependency,
            gist=self.gist,
            running=None if self.outcome else self._running(results),
            passed_suites=frozenset(results.passed_suites() - {failure.suite for failure in failures}),
            shell=self.shell,
            source_folder=self.source_folder,
            notes=self._notes(results, has_passed),
        )

    def _likely_outcome(self, failures: list[Failure]) -> Outcome | None:
        if failures:
            has_easyblock = self.has_easybuild_lines or self.failed_tests is not None  # which may tolerate them
            return Outcome.FAILED if self.runner_failed and not has_easyblock else None
        if self.rejected_suite or (self.tool_failed and not self.tests_began):
            return Outcome.FAILED
        return None

    def _step(self, failures: list[Failure]) -> Step | None:
        if self.step or self.step_line:
            return self.step
        return Step.TEST if failures or self.rejected_suite else self.likely_step

    def _target(self, subject: Target) -> Target:
        if self.is_other_software:
            return Target.from_file_name(self.easyconfig or "", self.software or "")._replace(version=None)
        named = Target.from_file_name(self.easyconfig or "", PYTORCH)
        other = named if named.version else subject
        return other._replace(**{part: value for part, value in self.target._asdict().items() if value})

    def _host(self) -> Host:
        return self.host_in_log._replace(**{part: it for part, it in self.host._asdict().items() if it is not None})

    def _running(self, results: Results) -> Running | None:
        going = results.unfinished() or self.command
        if going is None:
            return None
        what, since = going
        return Running(what, _time(since), _time(self.last_stamp))

    def _notes(self, results: Results, has_passed: bool) -> list[str]:
        notes = []
        if results.is_full:
            notes.append(f"Only the first {MAX_CASES:,} failed cases and suites of this build were kept")
        if results.lacks_details:
            notes.append("The errors are so many and long that the later ones were kept only in short")
        if self.output.is_thinned and not (has_passed or results.has_failures):
            notes.append(f"Of a long output, only the first and the last {MAX_ERRORS} errors were kept")
        return notes


def _time(stamp: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(stamp or "")
    except ValueError:
        return None
