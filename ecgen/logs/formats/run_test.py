"""What PyTorch's `run_test.py` prints around the suites, from 1.x on."""

from __future__ import annotations

import re

from ecgen.logs.formats.excerpts import explain_death, read_remark, suite_output_ends, suite_output_pauses
from ecgen.logs.names import CASE, FAILED, NODE, SHARD, STAMP, SUITE, node_of, plain_suite
from ecgen.logs.state import AwaitedWord, Log, Reader
from ecgen.results import Step

READER = Reader(
    starts=(
        *("Running [a-z]", r"Executing \[", "PRINTING", "FINISHED", "#", "Retrying", "Test succ", "Got exit code"),
        "Command took",
        r"run_test\.py: ",
    ),
    words=("FAIL", FAILED, "ful(?<= was successful)"),
    awaited=[
        AwaitedWord("Got exit code -", lambda log: log.results.started or log.results.talking),
        AwaitedWord("Command took >", lambda log: log.results.started or log.results.talking),
        AwaitedWord(r"n_test\.py", lambda log: not log.results.has_suites, is_a_hint=True),
    ],
)
_NODE = re.compile(rf"""['"] ?{NODE}(?=['"])""", re.ASCII)
_QUALIFIED = re.compile(rf"(?:\w{{1,200}}\.){{0,8}}(\w{{1,200}})\.({CASE})", re.ASCII)
_AFTER_A_RETRY = re.compile(
    r"\n(?:(?P<verdict>Test succee+ded|FAILED CONS|Test failed cons)|Got exit code -|FINISHED|== |Retrying)"
)
_SIGNALS = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGIOT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM", "SIGINT", "SIGHUP")


@READER.on("Running ", rf"^Running (?P<suite>{SUITE}){SHARD} \.\.\.(?: \[(?P<stamp>{STAMP}))?")
def suite_is_announced(log: Log, match: re.Match[str]) -> None:
    if log.build.is_other_software and not match["stamp"]:
        return  # other runners say this too
    _tests_go_on(log)
    log.build.last_stamp = match["stamp"] or log.build.last_stamp
    log.results.suite_is_announced(match["suite"], match["stamp"])


@READER.on(
    "Executing [", rf"^Executing \['[^']*'(?:, '[^']*'){{0,8}}?, '(?P<suite>{SUITE})\.py'(?P<part>, '-m', 'serial')?"
)
def suite_is_executed(log: Log, match: re.Match[str]) -> None:
    """This stands for the announcement where that is missing."""
    results, suite = log.results, match["suite"]
    if not ((results.running or "").startswith(suite) or suite in results.open):
        _tests_go_on(log)
        stamp = re.search(STAMP, match.string[-40:])
        log.build.last_stamp = stamp[0] if stamp else log.build.last_stamp
        log.results.suite_is_announced(suite, stamp and stamp[0])
    if match["part"]:
        log.results.runs_in_part(suite)


@READER.on("LOG FILE", rf"(?<!FINISHED )PRINTING (?:BEGINNING OF )?LOG FILE of (?P<suite>{SUITE})")
def suite_is_printed(log: Log, match: re.Match[str]) -> None:
    if log.results.printing != match["suite"]:
        _tests_go_on(log)
        log.results.suite_is_printed(match["suite"])


def _tests_go_on(log: Log) -> None:
    if not log.results.printing:
        suite_output_pauses(log)
    build = log.build
    if build.outcome or not build.results.has_suites:
        is_an_excerpt = log.has_failed and build.step in (Step.TEST, None) and not build.results.has_suites
        if not is_an_excerpt:
            log.work_begins()
        log.turn_to_pytorchs_tests()
        log.build.tests_began = True


@READER.on("FINISHED", rf"FINISHED PRINTING LOG FILE of (?P<suite>{SUITE})(?= )")
def suite_ends(log: Log, match: re.Match[str]) -> None:
    suite_output_ends(log, match["suite"], is_sure=True)
    log.results.suite_ends(match["suite"])
    log.results.open.pop(match["suite"], None)


@READER.on(" was successful", rf"^(?P<suite>{SUITE}){SHARD} was successful")
def suite_passed(log: Log, match: re.Match[str]) -> None:
    results = log.results
    results.suite_passed(match["suite"])
    results.open.pop(match["suite"], None)
    if results.running == match["suite"]:
        log.suite_output = log.end
        results.suite_ends(match["suite"])


@READER.on(
    "failed!", rf"(?P<suite>{SUITE})(?P<shard>{SHARD}) failed!(?: ?Received ?signal: ?(?P<signal>SIG[A-Z0-9]{{2,6}}))?"
)
def suite_failed(log: Log, match: re.Match[str]) -> None:
    before = match.string[max(0, match.start() - 20) : match.start()]
    rest = match.string[match.end() : match.end() + 2000]
    signal = match["signal"]
    if re.search(r"\w $", before) and not (match["shard"] or signal):
        return  # somebody's sentence
    if signal and log.is_last_line and not rest and signal not in _SIGNALS:
        signal = None  # the text stops within its name
    suite = plain_suite(match["suite"])
    results, started = log.results, log.results.started
    log.build.runner_failed = True
    if signal and started and (started.suite or started.block or suite) == suite:
        _crashed(log, signal)
    signal = signal or results.signal_of(suite)
    if results.printing in (None, suite):
        suite_output_ends(log, results.printer_before(suite), is_sure=bool(results.printing))
    results.runner_says_failed(suite, signal)
    results.suite_failed(suite, log.number, signal, is_whole=bool(before) or not log.is_first_line)
    if "failed!" not in rest:
        read_remark(log, suite, rest)


def _crashed(log: Log, signal: str) -> None:
    if case := log.results.crash(signal):
        explain_death(log, case, log.start)


# A test that is killed does not end its line, so these may follow its name.
@READER.on("Got exit code", r"Got exit code -\d+ \((SIG\w{2,6})\)")
def killed(log: Log, match: re.Match[str]) -> None:
    _crashed(log, match[1])


@READER.on("Command took", r"Command took >\d+ ?min")
def timed_out(log: Log, match: re.Match[str]) -> None:
    if case := log.results.started:
        explain_death(log, log.case_failed(case.suite, case.cls, case.name), log.end)


@READER.on("etrying", r"^Retrying|^(?:Command|Got exit code) .{0,200}[Rr]etrying")
def retrying(log: Log, match: re.Match[str]) -> None:
    is_single, case = "single test" in match.string, log.results.last_failed
    log.results.retry_begins(says_how_it_went=is_single)
    following = log.search(_AFTER_A_RETRY, log.end - 1) if is_single and case and case.trace.error else None
    if following and following["verdict"]:
        log.end = following.start() + 1  # the attempt prints all of it again


@READER.on("in new process", r"^Test succee+ded in new process")
def retry_passed(log: Log, match: re.Match[str]) -> None:
    if case := log.results.last_failed:
        log.results.case_recovered(case.suite, case.cls, case.name)


@READER.on("The following tests", r"The following tests failed (and then succeeded|consistently)")
def retry_totals(log: Log, match: re.Match[str]) -> None:
    def read(line: str) -> bool:
        for node in map(node_of, _NODE.finditer(line)):
            if match[1] == "consistently":
                log.case_failed(*node).is_certain = True
            else:
                log.results.case_recovered(*node)
        return line.endswith((",", ":", "process"))

    if read(match.string):
        log.continuation = read


@READER.on("CONSISTENTLY", rf"FAILED CONSISTENTLY: {NODE}(?P<rest>.?)")
def failed_consistently(log: Log, match: re.Match[str]) -> None:
    case = log.case_failed(*node_of(match))
    case.is_whole = bool(match["rest"]) or not log.is_last_line or case.is_summed
    case.is_certain = True


@READER.on("unit test(s)", r"\d+ unit test\(s\) failed:")
def subprocess_list(log: Log, match: re.Match[str]) -> None:
    def read(line: str) -> bool:
        if name := _QUALIFIED.match(line):
            case = log.case_failed(None, name[1], name[2])
            case.is_summed, case.is_whole = True, not log.is_last_line or name.end() < len(line)
        return bool(name) or not line

    log.continuation = read


@READER.on("run_test.py", r'^File "(?:\S*/test/)?run_test\.py", line \d+, in <module>')
def runner_dies(log: Log, match: re.Match[str]) -> None:
    """Before any suite, it fails on its own imports."""
    if not (log.build.is_other_software or log.is_muted):
        log.build.runner_failed = log.build.tests_began = True
        log.build.step = log.build.step or Step.TEST


@READER.on("invalid choice", r"argument -x/--exclude: invalid choice: '([^']{1,300})'")
def unknown_exclusion(log: Log, match: re.Match[str]) -> None:
    log.build.rejected_suite = match[1]
