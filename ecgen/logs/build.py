"""What a text has told of one build so far, and the run that this comes to."""

from __future__ import annotations

import re
from datetime import datetime
from pathlib import Path

from ecgen.logs.model import PYTORCH, Failure, Line, Run, Running
from ecgen.logs.names import BATCH_SYSTEM, easyconfig_of, software_of
from ecgen.logs.text import MAX_ERRORS, Output
from ecgen.logs.verdicts import MAX_CASES, Results
from ecgen.results import Outcome, Step
from ecgen.target import Host, Target

_BLAMES_A_COMMAND = re.compile(r"exit(?:ed with)? code|command '.*' failed|pip check")
# In a path that a tool prints about its own work. Elsewhere, it may be compiled into a library's message.
_BUILD_FOLDER = re.compile(
    r'(?:/|File "|rootdir|FAILED: |make|working).*?(?<=/)(?!PyTorch/)([A-Za-z][\w+-]{0,60})/(\d[\w.]{0,30})/'
    r"((?:foss|fosscuda|gfbf|gompi|GCC|GCCcore|intel|intel-compilers|iimpi|iimkl|NVHPC|system)-(?:\d|system)[\w.-]*)/"
)


class Build:
    """The facts of one build, which the readers fill in."""

    def __init__(self) -> None:
        self.easyconfig: str | None = None
        self.file_name: str | None = None  # of the easyconfig that EasyBuild was given. A draft may have any
        self.software: str | None = None
        self.typed: str | None = None  # the easyconfig on the command line
        self.target = Target()
        self.host = Host()  # as a test report gives it
        self.host_in_log = Host()  # as the log and its paths give it away
        self.source_folder: str | None = None
        self.log_path: Path | None = None  # of its own log, as the console names it
        self.started: str | None = None

        self.report: list[Build] = []  # the builds of the same test report, if it is in one
        self.author: str | None = None
        self.gist: str | None = None
        self.marks: dict[str, str] = {}  # texts that one build prints in only one way

        self.outcome: Outcome | None = None
        self.is_settled = False  # a report has given the outcome, and no log line changes it
        self.has_ended = False
        self.has_easybuild_lines = False
        self.tool_failed = False  # a command has, such as make or ninja
        self.is_sane = False  # it passed the sanity check
        self.failed_dependency: str | None = None

        self.step: Step | None = None
        self.has_steps = False  # EasyBuild has announced one
        self.likely_step: Step | None = None  # by the command or its output
        self.extension: str | None = None
        self.is_preparing = False  # so it loads the dependencies
        self.modules: dict[str, None] = {}
        self.import_names: list[tuple[str, str]] = []
        self.command: str | None = None  # the latest
        self.running: tuple[str, str | None] | None = None  # the command that has not ended, and since when
        self.script: str | None = None  # the cmd.sh of the latest command
        self.last_stamp: str | None = None
        self.preamble: Output | None = None  # what somebody has pasted above the console
        self.forget_output()

        self.results = Results()
        self.tests_began = False
        self.skips_tests = False
        self.runner_failed = False  # run_test.py has called a suite failed, or could not start
        self.shell: str | None = None
        self.rejected_suite: str | None = None
        self.failed_tests: int | None = None
        self.allowed_failures: int | None = None
        self.easyblock_verdict: Line | None = None
        self.uncounted_are_allowed = False
        self.ignores_failures = False

    def forget_output(self) -> None:
        """Drop all that was printed, since the build has got past it."""
        self.loose_output = Output()  # the text that EasyBuild says nothing about
        self.failed_output: Output | None = None  # of the last command that it says has failed
        self.failed_command: str | None = None
        self.has_gone_on = False  # to another command since
        self.message: list[Line] = []
        self.is_message_cut = False

    @property
    def names(self) -> tuple[str | None, str | None]:
        return self.easyconfig, self.file_name

    @property
    def is_other_software(self) -> bool:
        return self.software not in (None, PYTORCH)

    @property
    def is_blank(self) -> bool:
        is_named = self.software or self.file_name
        return not (is_named or self.outcome or self.report or self.marks or self.results.has_failures)

    def set_easyconfig(self, easyconfig: str) -> None:
        self.easyconfig, self.software = easyconfig, software_of(easyconfig)

    def settle(self, outcome: Outcome) -> None:
        """Take a report's word on the outcome, which no line of a log changes."""
        self.outcome, self.is_settled = outcome, True

    def run(self, origin: str, title: Target) -> Run:
        """Give the run. `title` is what the title of the thread says."""
        message = self.message if self.outcome is Outcome.FAILED else []
        command, output = (None, []) if self.outcome is Outcome.SUCCESS else self._blame(message)
        if not (self.software or self.tests_began or self.runner_failed or self.marks.get("count")):
            self._guess_easyconfig(output)
        results = Results() if self.is_other_software else self.results
        failures = results.failures(origin)
        is_pytorch = failures or self.tests_began or title.version
        outcome = self.outcome or self._likely_outcome(failures)
        has_passed = outcome is Outcome.SUCCESS
        return Run(
            origin=origin,
            easyconfig=self.easyconfig or self.file_name,
            target=self._target(title),
            host=self.host.filled_from(self.host_in_log),
            outcome=outcome,
            failures=failures,
            uncounted=list(results.uncounted),
            software=self.software or (PYTORCH if is_pytorch else None),
            step=None if has_passed else self._step(failures),
            output=output,
            message=message,
            command=command,
            extension=None if has_passed else self.extension,
            failed_tests=self.failed_tests,
            allowed_failures=self.allowed_failures,
            easyblock_verdict=self.easyblock_verdict,
            uncounted_are_allowed=self.uncounted_are_allowed,
            ignores_failures=self.ignores_failures,
            tests_began=self.tests_began or bool(failures),
            skips_tests=self.skips_tests,
            rejected_suite=self.rejected_suite,
            failed_dependency=self.failed_dependency,
            gist=self.gist,
            running=None if self.outcome else self._running(results),
            passed_suites=frozenset(results.passed_suites() - {failure.suite for failure in failures}),
            shell=self.shell,
            source_folder=self.source_folder,
            notes=self._notes(results, has_passed),
            modules=tuple(self.modules),
            import_names=tuple(self.import_names),
        )

    def _blame(self, message: list[Line]) -> tuple[str | None, list[Line]]:
        """Give the command that failed, and the output in which to look for the error."""
        loose = _trimmed(self.loose_output.lines())
        blames_a_command = bool(message and _BLAMES_A_COMMAND.search(message[0].text))
        if self.has_gone_on and not (blames_a_command or (self.tests_began and self.step is Step.TEST)):
            return None, loose  # EasyBuild also runs commands that may fail
        if self.failed_output:
            # A batch system writes into the midst of any output.
            from_outside = [line for line in loose if re.match(BATCH_SYSTEM, line.text)]
            return self.failed_command, _trimmed(self.failed_output.lines()) + from_outside
        if self.preamble and not loose and (blames_a_command or not message):
            return self.failed_command, _trimmed(self.preamble.lines())
        return self.failed_command, loose

    def _guess_easyconfig(self, output: list[Line]) -> None:
        folders = (_BUILD_FOLDER.match(line.text.lstrip()) for line in output)
        if name := self.typed or next(map(easyconfig_of, filter(None, folders)), None):
            self.set_easyconfig(name)

    def _likely_outcome(self, failures: list[Failure]) -> Outcome | None:
        if failures or self.runner_failed:
            has_easyblock = self.has_easybuild_lines or self.failed_tests is not None  # which may tolerate them
            return Outcome.FAILED if self.runner_failed and not has_easyblock else None
        if self.rejected_suite or (self.tool_failed and not self.tests_began):
            return Outcome.FAILED
        return None

    def _step(self, failures: list[Failure]) -> Step | None:
        if self.step or self.has_steps:
            return self.step
        return Step.TEST if failures or self.rejected_suite else self.likely_step

    def _target(self, title: Target) -> Target:
        if self.is_other_software:
            named = Target.from_file_name(self.easyconfig or "", self.software or "")
            return named._replace(version=None, toolchain=self.target.toolchain or named.toolchain)
        named = Target.from_file_name(self.easyconfig or "", PYTORCH)
        other = named if named.version else title
        return other._replace(**{part: value for part, value in self.target._asdict().items() if value})

    def _running(self, results: Results) -> Running | None:
        going = results.unfinished() or self.running
        if going is None:
            return None
        what, since = going
        return Running(what, _time(since), _time(self.last_stamp))

    def _notes(self, results: Results, has_passed: bool) -> list[str]:
        if results.is_full:
            return [f"More than {MAX_CASES:,} tests failed, and only that many are listed"]
        if not (has_passed or results.has_failures or (self.failed_output or self.loose_output).errors_left):
            return [f"Between the start and the end of a long output, only the first {MAX_ERRORS} errors were read"]
        return []


def blank_run(origin: str) -> Run:
    return Build().run(origin, Target())


def _trimmed(lines: list[Line]) -> list[Line]:
    """Drop the blank lines at both ends."""
    filled = [index for index, line in enumerate(lines) if line.text]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _time(stamp: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(stamp or "")
    except ValueError:
        return None
