"""Gives each failure the error in the text that belongs to it: below its heading, or above its verdict."""

from __future__ import annotations

import re

from ecgen.logs.names import CASE, SUITE_PATH
from ecgen.logs.state import MAX_RECORD, Log
from ecgen.logs.tracebacks import NO_TRACE, Source, Trace, may_tell, read_death, read_trace, suite_in
from ecgen.logs.verdicts import Case

# The next heading or verdict, at which the text below the heading of a failure ends.
_NEXT_RECORD = re.compile(
    r"\n(?!  File |    (?:return|self|raise|\^)) *(?! )"
    r"(?:_+ (?!_)|== |=====|!!!!|- generated xml|Ran \d+ test|(?:SUB)?FAILED[ (\[]|FAIL[: ]|ERROR(?: \[\S+)?: test"
    r"|[\[(].{0,300}[\])] SUBFAIL "
    r"|ERROR \S+\.py|Running \S+ (?:\d+/\d+ )?\.\.\.|Executing \[|FINISHED |PRINTING |Got exit code|Test report by|```"
    r"|(?=[a-z])(?:[\w/.-]+(?:\.py::| (?:\d+/\d+ )?(?:failed!|\(\d))|test\w+ \(\w+\.)|WARNING: \d|The following tests)"
)
_PASSED = (" PASSED ", " ok\n", "\nok\n")
_ERROR_TO_KEEP = re.compile(r"Traceback \(most recent call last\):(?:\n .*)*(?:\n(?!Traceback).*){0,12}|rror:.*")
_MAX_ERRORS_TO_KEEP = 100
_NO_REMARK = re.compile(r"\(at |\[Errno|\(took | -x ")
_COMPARISON = re.compile(r"\b(?:as|like|than|see|and also in|cf\.?) test_\w+")  # with another suite
_REMARKED_CASE = re.compile(
    r"(?<![\w/.-])(?:([A-Z]\w{0,200})(?:\.|::))?(test_\w{1,400})(?![\w/]|\.py|\.\.\.|…| \d+/\d)"
)
_MESSAGE_GOES_ON = re.compile(r"\n(?:.|\s*\n *(?:Mismatched|Expected|Greatest|Absolute|Traceback|To execute))")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):(?:\n .*)*")
_NEXT_TRACEBACK = re.compile(
    r"(?P<chained>(?:following exception|exception occurred):\s{1,20})?Traceback \(most recent call last\):"
)
_HINTED_CASE = re.compile(
    rf"base repo dir:\s{{1,40}}.{{0,300}}?python test/(?P<suite>{SUITE_PATH})\.py (?:-k )?"
    rf"(?:(?P<cls>[A-Z_]\w{{0,200}})\.)?(?P<case>{CASE})"
)
_FRAME_OF_A_CASE = re.compile(rf'/test/(?P<suite>{SUITE_PATH})\.py", line \d{{1,9}}, in (?P<case>test_\w{{1,400}})')
_GENERATES = re.compile(r"common_device_type\.py|instantiated_test")


def find_end_of_record(log: Log) -> int:
    following = log.search(_NEXT_RECORD, log.end - 1)
    return following.start() + 1 if following else min(len(log.page.text), log.end + MAX_RECORD)


def _read_between(log: Log, start: int, end: int, takes_last: bool = False) -> Trace:
    if start >= end:
        return NO_TRACE
    page = log.page
    return read_trace(page.text[start:end], lambda place: page.number(start + place), takes_last)


def explain_from_below(log: Log, case: Case, start: int | None = None) -> None:
    """Read up to the next heading or verdict, from the next line or from `start`."""
    if case.trace.source is not Source.TRACEBACK and not log.results.is_full:
        case.explain(_read_between(log, start or log.end, find_end_of_record(log)))


def explain_death(log: Log, case: Case, end: int) -> None:
    """Read what a case printed before it crashed or timed out."""
    page, start = log.page, log.case_output
    case.has_died, case.line = True, case.line or log.number
    case.explain(read_death(page.text[start:end], lambda place: page.number(start + place)))


def explain_collection(log: Log, suite: str, message: str | None) -> None:
    """pytest could not import the suite."""
    trace = _read_between(log, log.end, find_end_of_record(log))
    if message and not message.endswith("..."):
        trace = trace.joined(Trace(Source.SUMMARY, message[:2000], log.number))
    log.results.explain_suite(suite, trace)


def explain_from_summary(log: Log, case: Case, message: str) -> None:
    """pytest's summary has the start of the exception, and may go on below."""
    if case.trace.source is Source.TRACEBACK:
        return
    is_cut = message.endswith("...")
    if message and not (is_cut and len(message.partition(": ")[2]) < 20):
        case.explain(Trace(Source.SUMMARY, message, log.number))
    place = log.page.text.find(message, log.start, log.end)
    if log.results.is_full or not _MESSAGE_GOES_ON.match(log.page.text, log.end - 1):
        return
    if not _NEXT_RECORD.match(log.page.text, log.end - 1):
        explain_from_below(log, case, place if message and place >= 0 and not is_cut else None)


def explain_from_above(log: Log, case: Case, end: int) -> None:
    """Read what the case printed between its name and its verdict."""
    start = log.case_output
    if end - start > 20 and may_tell(log.page.text[start:end]):
        trace = _read_between(log, start, end)
        if trace.error:  # a test may well print an exception that it expects
            printed = (trace.error, *trace.details) if trace.source is Source.TRACEBACK else trace.details
            case.explain(trace._replace(source=Source.OUTPUT, details=printed))


def suite_output_ends(log: Log, suite: str | None, is_sure: bool = False) -> None:
    """An error above that no case has claimed is why the suite failed, if it did."""
    start, end = log.suite_output, log.start
    log.suite_output = log.end
    results = log.results
    cases = results.take_recent()
    if end - start < len("Killed") or results.ended_well or len(cases) > 1 or results.is_full:
        return
    if cases and (cases[0].trace.source is Source.TRACEBACK or cases[0].has_died):
        return
    text = log.page.text
    is_a_paste = not (cases or results.has_suites or log.is_own_log or log.is_muted or log.build.is_other_software)
    if is_a_paste and _explain_unnamed_cases(log, start, end):
        return
    start = _after_last_pass(text, start, end)
    if not (suite or cases or text.find("Traceback", start, end) >= 0) or not may_tell(text[start:end]):
        return
    if cases:
        _explain_only_case(log, cases[0], _read_between(log, start, end))
        return
    # Suites that run side by side print in any order, but a traceback names its own.
    owner = suite
    for match in () if is_sure else _TRACEBACK.finditer(text, start, end):
        named = suite_in(match[0])
        if named and not (owner or "").startswith(named):
            if _TRACEBACK.search(text, start, match.start()):
                _explain_suite(log, owner, start, match.start())
                start = match.start()
            results.stands_in(named, owner)
            owner = named
    _explain_suite(log, owner, start, end)


def _after_last_pass(text: str, start: int, end: int) -> int:
    """Give where the last test passed, since what was printed before that did no harm."""
    for verdict in _PASSED:
        start = max(start, text.rfind(verdict, start, end))
    return start


def find_errors_to_keep(log: Log, end: int) -> list[tuple[int, int]]:
    """Give the spans above `end` that a verdict still to come may need, however much is printed before it."""
    page, results = log.page, log.results
    if not (results.running or results.started or results.talking or page.text.find("Traceback", log.suite_output) > 0):
        return []
    start = _after_last_pass(page.text, log.suite_output, log.end)
    spans: list[tuple[int, int]] = []
    for match in _ERROR_TO_KEEP.finditer(page.text, start, end):
        span = page.line_start(match.start()), page.line_end(match.end() - 1)
        spans.append((max(span[0], spans[-1][1]) if spans else span[0], span[1]))
    half = _MAX_ERRORS_TO_KEEP // 2
    return spans if len(spans) <= _MAX_ERRORS_TO_KEEP else spans[:half] + spans[-half:]


def suite_output_pauses(log: Log) -> None:
    """Another suite is announced. That happens so often that only a plain error is looked for."""
    text = log.page.text[log.suite_output : log.start]
    if not ("rror" in text or "Traceback" in text or "Command took" in text):
        log.suite_output = log.start
    suite_output_ends(log, log.results.running)


def _explain_unnamed_cases(log: Log, start: int, end: int) -> bool:
    """People paste a traceback without its heading. Its hint or its frames may still name the case."""
    text, is_found = log.page.text, False
    if text.find("test/", start, end) < 0:
        return False
    places = [match.start() for match in _NEXT_TRACEBACK.finditer(text, start, end) if not match["chained"]]
    for begin, stop in zip([start, *places], [*places, end]):
        hint = _HINTED_CASE.search(text, begin, stop)
        named = hint or _frame_of_a_case(log, begin, stop)
        if named and (trace := _read_between(log, begin, stop)).error:
            case = log.case_failed(named["suite"], hint and hint["cls"], named["case"], is_listed=True)
            if not hint and case.line == log.page.number(log.start):
                case.is_whole = False  # it may be how the names of generated cases begin
            case.explain(trace)
            is_found = True
    return is_found


def _frame_of_a_case(log: Log, start: int, end: int) -> re.Match[str] | None:
    """The function of a generated case stands for many, perhaps thousands, which a thread has often named above."""
    frame = _FRAME_OF_A_CASE.search(log.page.text, start, end)
    if frame is None or _GENERATES.search(log.page.text, start, end):
        return None
    earlier = (build.results.last_failed for build in log.builds)
    if any(case and case.name.startswith(f"{frame['case']}_") for case in earlier):
        return None
    return frame


def _explain_only_case(log: Log, case: Case, trace: Trace) -> None:
    """Give a case a traceback without a heading, unless the summary has named another error."""
    named = case.trace.error if case.trace.source is Source.SUMMARY else None
    if (trace.error or "").startswith((named or "").removesuffix("...")):
        case.explain(trace)


def _explain_suite(log: Log, suite: str | None, start: int, end: int) -> None:
    ignored = log.page.text.find("\nException ignored ", start, end)  # while the process exits
    trace = _read_between(log, start, ignored if ignored >= 0 else end, takes_last=True)
    if suite and trace is not NO_TRACE:
        log.results.explain_suite(suite, trace)


def read_remark(log: Log, suite: str, remark: str) -> None:
    """Read the cases that somebody has added to the line of a failed suite."""
    if "test_" not in remark:
        return
    remark = _COMPARISON.sub("", _NO_REMARK.split(remark[:2000])[0])
    for cls, case in _REMARKED_CASE.findall(remark):
        if case != suite.rpartition("/")[2] and case not in log.results.suites:
            log.case_failed(suite, cls or None, case).is_certain = True
