"""The shell commands of a build: which one is running, and whose output has succeeded."""

from __future__ import annotations

import re

from ecgen.logs.names import STAMP
from ecgen.logs.pages import MAX_LINE
from ecgen.logs.patterns import Reader
from ecgen.logs.state import Log
from ecgen.results import Step

READER = Reader()
_BY_COMMAND = (
    (re.compile(r"run_test\.py|\b(?:make|ninja)\b.{0,40} (?:test|check)\b|\b(?:ctest|pytest)\b"), Step.TEST),
    (re.compile(r"\b(?:make|ninja|pip|setup\.py)\b.{0,40} install\b|cmake --install"), Step.INSTALL),
    (re.compile(r"setup\.py build|cmake --build|(?:^|[ \"])(?:make|ninja|bazel)(?:[ \"]|$)"), Step.BUILD),
    (re.compile(r"/configure\b|(?:^|[ \"])(?:cmake|meson) "), Step.CONFIGURE),
)
_RUNS_THE_SUITES = re.compile(r"(?:^|[ /])run_test\.py(?:[ '\"]|$)")


@READER.on("Script to start", r"Script to start debug shell")
def script_follows(log: Log, found: re.Match[str]) -> None:
    log.lines_wanted = max(log.lines_wanted, 2)


@READER.on("will be saved to", r"will be saved to (/\S{1,500}?/run-shell-cmd-output/[^\s/]{1,200})")
def script(log: Log, found: re.Match[str]) -> None:
    log.build.script = found[1] + "/cmd.sh"


@READER.on("run-shell-cmd", r"(?:state saved to|shell script +->) +(/\S{1,500}?/run-shell-cmd-output/[^\s/\]]{1,200})")
def script_below_its_command(log: Log, found: re.Match[str]) -> None:
    if log.build.command and _is_the_test_command(log, log.build.command[0]):
        log.build.shell = found[1] + "/cmd.sh"


@READER.on("unning ", r"(?:INFO|^|>>) ?[Rr]unning (?:interactive )?(?:shell command|command|cmd)(?: in \S+)?:? *(.*)")
@READER.on("full command", r"^full command +-> +(.*)")
def command_begins(log: Log, found: re.Match[str]) -> None:
    def read(line: str) -> bool:
        if line and not line.startswith("["):  # the time and the folders may come first
            _command(log, line)
            return False
        return True

    if not (found[1] or found[0].rstrip().endswith(":")) or (found[0][0] in "rR" and found[1]):
        return  # setuptools and others say this too
    if found[1]:
        _command(log, re.sub(r"^'(.*)'(?: in \S+)?$", r"\1", found[1]))
    else:
        log.continuation = read


@READER.on("[started at", rf"^\[started at: ({STAMP})")
def command_started_at(log: Log, found: re.Match[str]) -> None:
    build = log.build
    build.last_stamp = found[1]
    if build.command:
        build.command = build.command[0], found[1]


@READER.on('cmd "', r'cmd "(.*?)(?:" exited with exit code (?!0)|$)(?<!and output:)')
def command_failed(log: Log, found: re.Match[str]) -> None:
    if "exit code 0" not in found[1]:
        _command(log, found[1])
    log.build.command = None


@READER.on("run_test.py", r"^(?:\$ )?(\S{0,300}python\S{0,10} (?:test/)?run_test\.py.*)")
def typed_command(log: Log, found: re.Match[str]) -> None:
    _command(log, found[1])


def _command(log: Log, command: str) -> None:
    build, command = log.build, command[: 10 * MAX_LINE]
    build.command = " ".join(command.split())[:MAX_LINE], build.last_stamp
    build.likely_step = next((step for regex, step in _BY_COMMAND if regex.search(command)), build.likely_step)
    if _is_the_test_command(log, command):
        build.shell = build.script or build.shell
        if not build.is_other_software:
            build.tests_began, build.step = True, Step.TEST


def _is_the_test_command(log: Log, command: str) -> bool:
    if log.build.is_other_software:
        return log.build.step is Step.TEST
    return "python" in command and bool(_RUNS_THE_SUITES.search(command))


@READER.on("Output of ", r" INFO Output of .{1,300} shell command")
def output_follows(log: Log, found: re.Match[str]) -> None:
    log.build.command_line = log.number


@READER.on("completed successfully", r"^== .{0,100}[Ss]hell command completed successfully( \(see output above)?")
@READER.on("exit code 0", r'^== .{0,100}cmd ".*" exited with exit code 0()')
def command_succeeded(log: Log, found: re.Match[str]) -> None:
    log.mute(True)
    if found[1]:
        log.build.output.drop_from(log.build.command_line)
    log.build.command = None


@READER.on("parse_log_for_error", r"^== .{0,100}parse_log_for_error \(some may be harmless")
@READER.on("in command output", r"^== .{0,100}Found \d+ (?:potential )?errors in command output")
def lookalikes(log: Log, found: re.Match[str]) -> None:
    """EasyBuild 4 repeats every line of a command that has a word such as "failed" in it."""

    def read(line: str) -> bool:
        log.mute(bool(line))
        return bool(line) and not line.startswith("== ")

    log.mute(True)
    log.continuation = read


@READER.on("command FAILED", r"^== .{0,100}command FAILED")
@READER.on("command completed", r"command completed: exit ")
def command_ended(log: Log, found: re.Match[str]) -> None:
    log.build.command = None


@READER.on("ninja: ", r"^ninja: build stopped")
@READER.on("*** ", r"^g?make(?:\[\d+\])?: \*\*\* (?!.*\(ignored\))")
@READER.on("Configuring incomplete", r"^-- (Configuring) incomplete, errors occurred")
@READER.on("configure: error", r"^(configure): error")
def tool_failed(log: Log, found: re.Match[str]) -> None:
    if not log.is_muted:
        log.build.tool_failed = True
        log.build.likely_step = log.build.likely_step or (Step.CONFIGURE if found.lastindex else Step.BUILD)


@READER.on("Building C", r"^\[ *\d+(?:/\d+|%)\] Building C")
@READER.on("error", r"^(?:\S{1,500}(?::\d+|\(\d+\)): (?:fatal )?error|nvcc error|collect2: error)")
@READER.on("compilation terminated", r"^compilation terminated")
def compiling(log: Log, found: re.Match[str]) -> None:
    log.build.likely_step = log.build.likely_step or Step.BUILD


@READER.on("Cloning into", r"^Cloning into '")
def cloning(log: Log, found: re.Match[str]) -> None:
    log.build.likely_step = log.build.likely_step or Step.FETCH


@READER.on("pip check", r"pip check\W{0,2} (?:failed|exited with exit code [1-9])")
def pip_check_failed(log: Log, found: re.Match[str]) -> None:
    log.build.likely_step = Step.SANITYCHECK
