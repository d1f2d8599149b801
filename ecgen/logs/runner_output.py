"""What PyTorch's `run_test.py` prints around the suites, from 1.x on."""

from __future__ import annotations

import re

from ecgen.logs.log import Log
from ecgen.logs.patterns import CASE, NODE, SHARD, SUITE, Reader, node_of, plain_suite, read_note

READER = Reader()
_NODE = re.compile(NODE + r"(?=['\"])", re.ASCII)
_QUALIFIED = re.compile(rf"(?:\w{{1,200}}\.){{0,8}}(\w{{1,200}})\.({CASE})", re.ASCII)


@READER.on("Running ", rf"^Running (?P<suite>{SUITE}){SHARD} \.\.\.")
@READER.on("LOG FILE", rf"(?<!FINISHED )PRINTING (?:BEGINNING OF )?LOG FILE of (?P<suite>{SUITE})")
def suite_begins(log: Log, found: re.Match[str]) -> None:
    log.work_begins()
    log.note("tests-began")
    log.results.suite_begins(found["suite"], is_printed=found[0][0] == "P")


@READER.on("FINISHED", rf"FINISHED PRINTING LOG FILE of (?P<suite>{SUITE})(?= )")
def suite_ends(log: Log, found: re.Match[str]) -> None:
    log.results.suite_ends(found["suite"])


@READER.on(
    "failed!", rf"(?P<suite>{SUITE})(?P<shard>{SHARD}) failed!(?: ?Received ?signal: ?(?P<signal>SIG[A-Z0-9]{{2,6}}))?"
)
def suite_failed(log: Log, found: re.Match[str]) -> None:
    before, rest = (
        found.string[max(0, found.start() - 20) : found.start()],
        found.string[found.end() : found.end() + 2000],
    )
    signal = found["signal"]
    if re.search(r"\w $", before) and not (found["shard"] or signal):
        return  # somebody's sentence
    if signal and log.is_last_line and not rest and signal not in _SIGNALS:
        signal = None
    suite = plain_suite(found["suite"])
    log.note("raw")
    log.results.runner_says_failed(suite, signal, is_whole=bool(before) or not log.is_first_line)
    if "failed!" not in rest:
        read_note(log, suite, rest)


_SIGNALS = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGIOT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTERM", "SIGINT", "SIGHUP")


# A test that is killed does not end its line, so these may follow its name.
@READER.on("Got exit code", r"Got exit code -\d+ \((SIG\w{2,6})\)")
def killed(log: Log, found: re.Match[str]) -> None:
    log.results.crash(found[1])


@READER.on("Command took", r"Command took >\d+ ?min")
def timed_out(log: Log, found: re.Match[str]) -> None:
    if case := log.results.started:
        log.results.case_failed(case.suite, case.cls, case.name).message = "timed out"


@READER.on("etrying", r"^Retrying|^(?:Command|Got exit code) .{0,200}[Rr]etrying")
def retrying(log: Log, found: re.Match[str]) -> None:
    log.results.is_retrying = True
    if "single test" not in found.string:  # only that kind says how it went
        log.lines_wanted = 100


@READER.on("in new process", r"^Test succee+ded in new process")
def retry_passed(log: Log, found: re.Match[str]) -> None:
    if case := log.results.last_failed:
        log.results.case_recovered(case.suite, case.cls, case.name)


@READER.on("The following tests", r"The following tests failed (and then succeeded|consistently)")
def retry_totals(log: Log, found: re.Match[str]) -> None:
    def read(line: str) -> bool:
        for node in map(node_of, _NODE.finditer(line)):
            if found[1] == "consistently":
                log.results.case_failed(*node).is_certain = True
            else:
                log.results.case_recovered(*node)
        return line.endswith((",", ":", "process"))

    if read(found.string):
        log.continuation = read


@READER.on("CONSISTENTLY", rf"FAILED CONSISTENTLY: {NODE}(?P<rest>.?)")
def failed_consistently(log: Log, found: re.Match[str]) -> None:
    case = log.results.case_failed(*node_of(found))
    case.is_whole = bool(found["rest"]) or not log.is_last_line or case.is_summed
    case.is_certain = True


@READER.on("unit test(s)", r"\d+ unit test\(s\) failed:")
def subprocess_list(log: Log, found: re.Match[str]) -> None:
    def read(line: str) -> bool:
        if name := _QUALIFIED.match(line):
            case = log.results.case_failed(None, name[1], name[2])
            case.is_summed, case.is_whole = True, not log.is_last_line or name.end() < len(line)
        return bool(name) or not line

    log.continuation = read


@READER.on("invalid choice", r"argument -x/--exclude: invalid choice: '([^']{1,300})'")
def unknown_exclusion(log: Log, found: re.Match[str]) -> None:
    log.note("rejected", found[1])
