"""What pytest prints, in its short and its verbose form."""

from __future__ import annotations

import re

from ecgen.logs.formats.excerpts import (
    explain_collection,
    explain_death,
    explain_from_above,
    explain_from_below,
    explain_from_summary,
    find_end_of_record,
)
from ecgen.logs.names import CASE, NODE, is_easybuilds_own, node_of, plain_suite
from ecgen.logs.state import AwaitedWord, Log, Reader

READER = Reader(
    starts=("__* ", r"===(?!=*\n)", "--* Captured "),
    words=("FAIL", "ERROR", "Fatal Python", r"::(?<=\.py::)(?![^ ]{0,500} (?:<- [^ ]* )?(?:PASSED|SKIPPED|XFAIL))"),
    awaited=[AwaitedWord("ED(?:(?<=PASSED)|(?<=SKIPPED))", lambda log: log.results.awaits_a_pass)],
)
# What follows the captured output of a failure. A session of pytest's within that output is part of it.
_AFTER_CAPTURE = re.compile(
    r"\n *(?:(?P<nested>=+ test session starts)"
    r"|(?P<closed>=+ (?:short test|warnings summ|slowest|PASSES|\d+ \w+.* in \d)|-+ generated xml)"
    r"|(?P<banner>___+ \S+ ___+|_+ \S{60,} _+\n)|== \d{4}-|```|FINISHED PRINTING)"
)
_NEXT_SECTION = re.compile(
    r"\n(?:(?P<closed>=+ (?:FAILURES|ERRORS|short test|\d+ \w+.* in \d))|== |```|FINISHED|FAILED )"
)
_TOTALS = re.compile(r"\n *=+ (?:\d+ \w+|no tests ran).* in \d")
_BAD = r"(?<![A-Z])(?:SUB)?(?:FAIL(?:ED)?|ERROR)(?![A-Z])"
_VERDICT = re.compile(rf"{_BAD}(?!:)|(?P<good>PASSED|SKIPPED|XFAIL|XPASS)|(?P<rerun>RERUN)")
_LATE_VERDICT = re.compile(rf"SUBFAIL|(?:{_VERDICT.pattern}) \[ ?[0-9]")  # after what the test printed
_SUMMARY = (
    rf"(?:^|(?<=[\s`'\"]))(?:SUBFAIL(?:ED)?[\[(].{{0,600}}?[\])]|{_BAD}(?! CONS))"
    rf" (?: ?\[[0-9.]{{1,12}}s\] ?)?{NODE}(?P<rest>.{{0,1000}})"
)


@READER.on("FAIL", _SUMMARY)
@READER.on("ERROR", _SUMMARY)
def summary_line(log: Log, match: re.Match[str]) -> None:
    rest = match["rest"]
    if rest.startswith(("...", "…", "[", " [...]")) or is_easybuilds_own(match["file"], match["cls"]):
        return  # cut off within the name, or no test of PyTorch's
    started = log.results.started
    case = log.case_failed(*node_of(match))
    if started and started.name == case.name:  # its own line had no verdict
        explain_from_above(log, case, log.start)
    case.is_whole = bool(rest) or not log.is_last_line or case.is_summed
    case.is_summed = True
    explain_from_summary(log, case, rest[3:] if rest.startswith(" - ") else "")


@READER.on(".py::", rf"^{NODE}(?: <- \S{{1,300}})?(?P<rest>(?: .{{0,2000}})?)$")
def progress_line(log: Log, match: re.Match[str]) -> None:
    log.results.case_starts(*node_of(match))
    log.case_output = log.end - 1 - len(match["rest"])
    _verdict(log, match["rest"])


@READER.on("%]", r"^(?:FAILED|PASSED|SKIPPED|XFAIL|ERROR)\b[^:]{0,300}\[ {0,2}\d{1,3}%\]$")
def verdict_after_output(log: Log, match: re.Match[str]) -> None:
    _verdict(log, match[0])


def _verdict(log: Log, text: str) -> None:
    results, case = log.results, log.results.started
    verdict = _VERDICT.match(text.lstrip(" ('")) or _LATE_VERDICT.search(text)
    if case is None or verdict is None:
        return
    if verdict["good"]:
        results.case_passed(case.suite, case.cls, case.name)
    elif verdict["rerun"]:
        results.case_reruns(case.cls, case.name)
    else:
        failed = log.case_failed(case.suite, case.cls, case.name)
        failed.is_summed = True
        failed.is_certain |= "SUBFAIL" in text  # the case itself is then reported as passed
        explain_from_above(log, failed, log.end - 1 - len(text) + max(0, text.rfind(verdict[0])))


@READER.on(
    "_ ",
    rf"^_+ (?:ERROR at \w+ of )?(?:(?:\w+\.)?(?P<cls>[A-Z_]\w{{0,200}})\.)?(?P<case>{CASE})"
    r"(?: [\[(].{0,300}?)?(?P<end> _+)?$",
)
def banner(log: Log, match: re.Match[str]) -> None:
    is_whole = match["end"] or (match[0].startswith("___") and not log.is_last_line)  # its end may have been wrapped
    cls, name, case = match["cls"], match["case"], log.results.last_failed
    if not is_whole or name.endswith(".py") or is_easybuilds_own("", cls) or not log.results.attempt_counts(cls, name):
        return
    if not (case and case.suite and (case.cls, case.name) == (cls, name) and not case.trace.error):
        case = log.case_failed(None, cls, name)
    explain_from_below(log, case)


@READER.on("- Captured ", r"^-+ Captured \w+ \w+ -+$")
def captured_output(log: Log, match: re.Match[str]) -> None:
    """Pass over what a test printed, unless the text is a paste that has lost the end of it."""
    following = log.search(_AFTER_CAPTURE, log.end - 1)
    while following and following["nested"] and (totals := log.search(_TOTALS, following.end())):
        following = log.search(_AFTER_CAPTURE, totals.end())
    if following and (following["closed"] or (following["banner"] and log.results.in_section)):
        log.end = following.start() + 1


@READER.on("session starts", r"^=+ test session starts")
def session_starts(log: Log, match: re.Match[str]) -> None:
    log.results.ended_well = False


@READER.on("crashed while", rf"crashed while running '{NODE}'")
def worker_crashed(log: Log, match: re.Match[str]) -> None:
    log.case_failed(*node_of(match)).is_summed = True


@READER.on("ERROR", r"^(?:_+ ERROR collecting|ERROR) (?P<file>[\w/.-]{1,300})\.py(?: _+| - (?P<message>.*))?$")
def collection_error(log: Log, match: re.Match[str]) -> None:
    suite = log.results.printing or plain_suite(match["file"])
    log.results.suite_failed(suite, log.number)
    explain_collection(log, suite, match["message"])


@READER.on("= ", r"^=+ (RERUNS|XFAILURES|XPASSES|PASSES|FAILURES|ERRORS) =+$")
def section(log: Log, match: re.Match[str]) -> None:
    log.results.in_section = True
    log.results.in_reruns = match[1] not in ("FAILURES", "ERRORS")
    if log.results.in_reruns and (following := log.search(_NEXT_SECTION, log.end - 1)) and following["closed"]:
        log.end = following.start() + 1


@READER.on(" in ", r"^=+ (\d+ (?:subtests )?[a-z]+(?:, \d+ [a-z ]+){0,10}) in [0-9]")
def totals(log: Log, match: re.Match[str]) -> None:
    log.results.summary(is_good=" failed" not in match[1] and " error" not in match[1])


@READER.on("Fatal Python", r"Fatal Python error: (Segmentation|Aborted|Bus error|Illegal instr|Floating)")
def fatal_error(log: Log, match: re.Match[str]) -> None:
    signals = {"S": "SIGSEGV", "A": "SIGABRT", "B": "SIGBUS", "I": "SIGILL", "F": "SIGFPE"}
    if case := log.results.crash(signals[match[1][0]]):
        explain_death(log, case, find_end_of_record(log))
