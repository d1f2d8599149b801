"""The steps of a build and EasyBuild's messages: where it is, or has stopped."""

from __future__ import annotations

import re
from itertools import islice

from ecgen.logs.formats.excerpts import suite_output_ends
from ecgen.logs.names import STAMP
from ecgen.logs.patterns import Reader
from ecgen.logs.state import Log
from ecgen.results import Outcome, Step

READER = Reader()
# Each step's name, its words on the console, and the step that a user would call it. Some have no such name.
_STEPS = (
    ("fetch", "fetching files(?: and verifying checksums)?", Step.FETCH),
    ("ready", "creating build dir, resetting environment", None),
    ("extract", "unpacking", None),
    ("source", "unpacking", None),
    ("patch", "patching", Step.PATCH),
    ("prepare", "preparing", None),
    ("configure", "configuring", Step.CONFIGURE),
    ("build", "building", Step.BUILD),
    ("test", "testing", Step.TEST),
    ("install", "installing", Step.INSTALL),
    ("extensions", "taking care of extensions", Step.INSTALL),
    ("postiter", "restore after iterating", Step.INSTALL),
    ("postproc", "postprocessing", Step.INSTALL),
    ("sanitycheck", "sanity checking", Step.SANITYCHECK),
    ("cleanup", "cleaning up", Step.INSTALL),
    ("module", "creating module", Step.INSTALL),
    ("permissions", "permissions", Step.INSTALL),
    ("package", "packaging", Step.INSTALL),
    ("testcases", "running test cases", Step.TEST),
)
_BY_NAME = {name: step for name, _, step in _STEPS}
_ON_THE_CONSOLE = "|".join(f"(?P<{name}>{words})" for name, words, _ in _STEPS)
# EasyBuild's messages that tell the step by themselves: a word of each, and the whole.
_MESSAGES = (
    (
        "dependencies",
        r"(?:Missing|Missing modules for(?: one or more)?|Irresolvable) dependencies(?: \(use| encountered|:)",
        Step.RESOLVE,
    ),
    (
        "easyconfig",
        r"Failed to process easyconfig|unknown easyconfig parameters|Parsing easyconfig file failed",
        Step.PARSE,
    ),
    ("easyblock", r"No software-specific easyblock|Failed to obtain class for \S+ easyblock", Step.PARSE),
    ("Couldn't ", r"Couldn't (?:find|download) file \S+ anywhere", Step.FETCH),
    (
        "hecksum",
        r"Checksum verification for .{1,1000} failed|Missing checksum for|Invalid checksum spec",
        Step.CHECKSUM,
    ),
    (" patch", r"Couldn't apply patch file|Can't determine patch level", Step.PATCH),
    ("Sanity check", r"Sanity check failed", Step.SANITYCHECK),
)
_RAISED = r"[\w.]{0,40}EasyBuildError: ['\"]?"
_MESSAGE_LINES = 60


@READER.on("== ", rf"^== (?:({STAMP})\S* \S+ ([A-Z]+) )?")
def own_line(log: Log, found: re.Match[str]) -> None:
    if log.is_muted:
        log.mute(False)
    suite_output_ends(log, log.results.running)
    log.build.has_easybuild_lines = True
    log.build.last_stamp = found[1] or log.build.last_stamp


@READER.on("ERROR", r"^(?:== \S+ \S+ \S+ ERROR |ERROR: (?!test))")
@READER.on("FAILED", r"^== .{0,200}FAILED")
def error_message(log: Log, found: re.Match[str]) -> None:
    if log.page.is_skimmed and not log.is_muted:
        log.build.output.tell(islice(log.page.lines(log.start, _end_of_message(log)), _MESSAGE_LINES))


def _end_of_message(log: Log) -> int:
    """Where EasyBuild's next line starts or, if that is far, the end of a line on the way."""
    text = log.page.text
    limit = min(len(text), log.end + _MESSAGE_LINES * 200)
    newline = text.find("\n== ", log.end - 1, limit)
    if newline < 0:
        newline = text.rfind("\n", log.start, limit)
    return newline + 1 if newline >= 0 else limit


@READER.on("== ", rf"^== (?:\S+ \S+ \S+ INFO )?(?:{_ON_THE_CONSOLE})(?:\.\.\.| \[skipped\])")
def announced(log: Log, found: re.Match[str]) -> None:
    _step_begins(log, _BY_NAME[found.lastgroup or ""], is_in_log=" INFO " in found[0])


@READER.on(" step", r" INFO Starting (?P<name>[a-z]+) step")
def started(log: Log, found: re.Match[str]) -> None:
    _step_begins(log, _BY_NAME.get(found["name"]), is_in_log=True)


@READER.on("Running method", r"Running method (?P<method>\w+) part of step (?P<name>[a-z]+)")
def method_started(log: Log, found: re.Match[str]) -> None:
    step = Step.CHECKSUM if found["method"] == "checksum_step" else _BY_NAME.get(found["name"])
    _step_begins(log, step, is_in_log=True)


def _step_begins(log: Log, step: Step | None, is_in_log: bool) -> None:
    if log.has_failed:
        return
    log.work_begins()
    log.keep_output()
    build = log.build
    # What stands above the first step on the console is no output, but what somebody has pasted there.
    if build.step_line or is_in_log:
        build.output.drop_from(build.step_line or 0)
    build.step, build.step_line = step, log.number
    build.command, build.tool_failed = None, False
    build.tests_began |= step is Step.TEST and not build.is_other_software and not is_in_log


@READER.on("installing extension", r"^== (?:\S+ \S+ \S+ INFO )?installing extension ")
def extension_begins(log: Log, found: re.Match[str]) -> None:
    log.build.likely_step = log.build.likely_step or Step.INSTALL


@READER.on("resolving", r"^== (?:\S+ \S+ \S+ INFO )?resolving dependencies")
def resolving(log: Log, found: re.Match[str]) -> None:
    if not log.build.step_line:
        log.build.likely_step = Step.RESOLVE


@READER.on("easyconfig ", r"^== (?:\S+ \S+ \S+ INFO )?processing EasyBuild easyconfig ")
def resolved(log: Log, found: re.Match[str]) -> None:
    log.build.likely_step = None


@READER.on(" step", r"failed with exit code .{1,40} in ([a-z]+) step|An error was raised during ([a-z]+) step")
def failed_step(log: Log, found: re.Match[str]) -> None:
    log.build.step = _BY_NAME.get(found[1] or found[2])


@READER.on("_step", r"easybuild/\S+\.py:\d+ in _?(\w+)_step\b|called from +-> +'(\w+)_step'")
def raised_in(log: Log, found: re.Match[str]) -> None:
    name = (found[1] or found[2]).replace("_", "")
    log.build.likely_step = _BY_NAME.get(name) or log.build.likely_step


def _declare(needle: str, message: str, step: Step) -> None:
    @READER.on(
        needle, rf"^(?:== .{{0,400}}?(?:ERROR|FAILED|failed).{{0,400}}?|ERROR:? .{{0,400}}?|{_RAISED}|)(?:{message})"
    )
    def stopped(log: Log, found: re.Match[str]) -> None:
        is_of_a_tool = not found[0].startswith(("==", "ERROR")) and (log.build.step_line or log.build.tests_began)
        if not (is_of_a_tool or log.is_muted):
            log.build.step = step
            log.conclude(Outcome.FAILED)


for _message in _MESSAGES:
    _declare(*_message)
