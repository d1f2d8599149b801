"""What PyTorch's `run_test.py` prints around the suites, from 1.x on."""

from __future__ import annotations

import re

from ecgen.logs.formats.excerpts import explain_from_above, suite_output_ends, suite_output_pauses
from ecgen.logs.names import CASE, NODE, SHARD, STAMP, SUITE, node_of, plain_suite
from ecgen.logs.patterns import Reader
from ecgen.logs.remarks import read_remark
from ecgen.logs.state import Log
from ecgen.results import Step

READER = Reader()
_NODE = re.compile(rf"""['"] ?{NODE}(?=['"])""", re.ASCII)
_QUALIFIED = re.compile(rf"(?:\w{{1,200}}\.){{0,8}}(\w{{1,200}})\.({CASE})", re.ASCII)
_SIGNALS = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGIOT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM", "SIGINT", "SIGHUP")


@READER.on("Running ", rf"^Running (?P<suite>{SUITE}){SHARD} \.\.\.(?: \[(?P<stamp>{STAMP}))?", is_frequent=True)
def suite_is_announced(log: Log, found: re.Match[str]) -> None:
    if log.build.is_other_software and not found["stamp"]:
        return  # other runners say this too
    _tests_go_on(log)
    log.build.last_stamp = found["stamp"] or log.build.last_stamp
    log.results.suite_is_announced(found["suite"], found["stamp"])


@READER.on(
    "Executing [",
    rf"^Executing \['[^']*'(?:, '[^']*'){{0,8}}?, '(?P<suite>{SUITE})\.py'(?P<part>, '-m', 'serial')?",
    is_frequent=True,
)
def suite_is_executed(log: Log, found: re.Match[str]) -> None:
    """This stands for the announcement where that is missing."""
    results, suite = log.results, found["suite"]
    if not ((results.running or "").startswith(suite) or results.is_open(suite)):
        _tests_go_on(log)
        stamp = re.search(STAMP, found.string[-40:])
        log.build.last_stamp = stamp[0] if stamp else log.build.last_stamp
        log.results.suite_is_announced(suite, stamp and stamp[0])
    if found["part"]:
        log.results.runs_in_part(suite)


@READER.on("PRINTING", rf"^PRINTING LOG FILE of (?P<suite>{SUITE})", is_shortcut=True)
@READER.on("LOG FILE", rf"(?<!FINISHED )PRINTING (?:BEGINNING OF )?LOG FILE of (?P<suite>{SUITE})")
def suite_is_printed(log: Log, found: re.Match[str]) -> None:
    if log.results.printing != found["suite"]:
        _tests_go_on(log)
        log.results.suite_is_printed(found["suite"])


def _tests_go_on(log: Log) -> None:
    if not log.results.printing:
        suite_output_pauses(log)
    build = log.build
    if build.outcome or not build.results.has_suites:
        is_an_excerpt = log.has_failed and build.step in (Step.TEST, None) and not build.results.has_suites
        if not is_an_excerpt:
            log.work_begins()
        log.is_about_pytorchs_tests()
        log.build.tests_began = True


@READER.on("FINISHED", rf"FINISHED PRINTING LOG FILE of (?P<suite>{SUITE})(?= )", is_frequent=True)
def suite_ends(log: Log, found: re.Match[str]) -> None:
    suite_output_ends(log, found["suite"], is_sure=True)
    log.results.suite_ends(found["suite"])
    log.results.suite_is_over(found["suite"])


@READER.on(" was successful", rf"^(?P<suite>{SUITE}){SHARD} was successful", is_frequent=True)
def suite_passed(log: Log, found: re.Match[str]) -> None:
    results = log.results
    results.suite_passed(found["suite"])
    results.suite_is_over(found["suite"])
    if results.running == found["suite"]:
        log.suite_output = log.end
        results.suite_ends(found["suite"])


@READER.on("failed!", rf"^(?P<suite>{SUITE}){SHARD} failed!$", is_shortcut=True)
def plainly_failed(log: Log, found: re.Match[str]) -> None:
    _failed(log, plain_suite(found["suite"]), None, is_whole=True)


@READER.on(
    "failed!", rf"(?P<suite>{SUITE})(?P<shard>{SHARD}) failed!(?: ?Received ?signal: ?(?P<signal>SIG[A-Z0-9]{{2,6}}))?"
)
def suite_failed(log: Log, found: re.Match[str]) -> None:
    before = found.string[max(0, found.start() - 20) : found.start()]
    rest = found.string[found.end() : found.end() + 2000]
    signal = found["signal"]
    if re.search(r"\w $", before) and not (found["shard"] or signal):
        return  # somebody's sentence
    if signal and log.is_last_line and not rest and signal not in _SIGNALS:
        signal = None  # the text stops within its name
    suite = plain_suite(found["suite"])
    _failed(log, suite, signal, is_whole=bool(before) or not log.is_first_line)
    if "failed!" not in rest:
        read_remark(log, suite, rest)


def _failed(log: Log, suite: str, signal: str | None, is_whole: bool) -> None:
    results = log.results
    log.build.runner_failed = True
    started = results.started
    if signal and started and (started.suite or started.block or suite) == suite:
        _crashed(log, signal)
    signal = signal or results.signal_of(suite)
    if results.printing in (None, suite):
        suite_output_ends(log, results.printer_before(suite), is_sure=bool(results.printing))
    results.runner_says_failed(suite, signal)
    log.suite_failed(suite, signal, is_whole)


def _crashed(log: Log, signal: str) -> None:
    if case := log.results.crash(signal):
        case.line = case.line or log.number
        explain_from_above(log, case, log.start)


# A test that is killed does not end its line, so these may follow its name.
@READER.on("Got exit code", r"^Got exit code -\d+ \((SIG\w{2,6})\)$", is_shortcut=True)
@READER.on("Got exit code", r"Got exit code -\d+ \((SIG\w{2,6})\)")
def killed(log: Log, found: re.Match[str]) -> None:
    _crashed(log, found[1])


@READER.on("Command took", r"Command took >\d+ ?min")
def timed_out(log: Log, found: re.Match[str]) -> None:
    if case := log.results.started:
        explain_from_above(log, log.case_failed(case.suite, case.cls, case.name), log.end)


@READER.on("etrying", r"^Retrying|^(?:Command|Got exit code) .{0,200}[Rr]etrying")
def retrying(log: Log, found: re.Match[str]) -> None:
    log.results.is_retrying = True
    if "single test" not in found.string:  # only that kind says how it went
        log.lines_wanted = 100


@READER.on("in new process", r"^Test succee+ded in new process")
def retry_passed(log: Log, found: re.Match[str]) -> None:
    if case := log.results.last_failed:
        log.results.case_recovered(case.suite, case.cls, case.name)


@READER.on("The following tests", r"The following tests failed (and then succeeded|consistently)", is_frequent=True)
def retry_totals(log: Log, found: re.Match[str]) -> None:
    def read(line: str) -> bool:
        for node in map(node_of, _NODE.finditer(line)):
            if found[1] == "consistently":
                log.case_failed(*node).is_certain = True
            else:
                log.results.case_recovered(*node)
        return line.endswith((",", ":", "process"))

    if read(found.string):
        log.continuation = read


@READER.on("CONSISTENTLY", rf"FAILED CONSISTENTLY: {NODE}(?P<rest>.?)")
def failed_consistently(log: Log, found: re.Match[str]) -> None:
    case = log.case_failed(*node_of(found))
    case.is_whole = bool(found["rest"]) or not log.is_last_line or case.is_summed
    case.is_certain = True


@READER.on("unit test(s)", r"\d+ unit test\(s\) failed:")
def subprocess_list(log: Log, found: re.Match[str]) -> None:
    def read(line: str) -> bool:
        if name := _QUALIFIED.match(line):
            case = log.case_failed(None, name[1], name[2])
            case.is_summed, case.is_whole = True, not log.is_last_line or name.end() < len(line)
        return bool(name) or not line

    log.continuation = read


@READER.on("invalid choice", r"argument -x/--exclude: invalid choice: '([^']{1,300})'")
def unknown_exclusion(log: Log, found: re.Match[str]) -> None:
    log.build.rejected_suite = found[1]
