"""Gives each failure the error in the text that belongs to it: below its heading, or above its verdict."""

from __future__ import annotations

import re

from ecgen.logs.cases import Case
from ecgen.logs.model import Line
from ecgen.logs.names import CASE, SUITE_PATH
from ecgen.logs.pages import MAX_LINE
from ecgen.logs.records import MAX_RECORD, NEXT_RECORD, trace_between, trace_of_record
from ecgen.logs.state import Log
from ecgen.logs.trace import NO_TRACE, Source, Trace
from ecgen.logs.tracebacks import may_tell, suite_in

_PASSED = (" ok\n", "\nok\n", " PASSED ")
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


def explain_from_below(log: Log, case: Case, start: int | None = None) -> None:
    """Read up to the next heading or verdict, from the next line or from `start`."""
    if case.trace.source is Source.TRACEBACK:
        return
    log.results.explain(case, _below(log, log.end if start is None else start))


def explain_collection(log: Log, suite: str, message: str | None) -> None:
    """pytest could not import the suite."""
    trace = _below(log, log.end)
    if message and not message.endswith("..."):
        trace = trace.joined(Trace(Source.SUMMARY, message[:MAX_LINE], log.number))
    log.results.explain_suite(suite, trace)


def _below(log: Log, start: int) -> Trace:
    if start == log.end and (trace := log.page.trace_at(start)):
        return trace
    return trace_of_record(log.page, max(start, log.start - MAX_RECORD), log.end)


def explain_from_summary(log: Log, case: Case, message: str) -> None:
    """pytest's summary has the start of the exception, and may go on below."""
    if case.trace.source is Source.TRACEBACK:
        return
    is_cut = message.endswith("...")
    if message and not (is_cut and len(message.partition(": ")[2]) < 20):
        log.results.explain(case, Trace(Source.SUMMARY, message, log.number))
    place = log.page.text.find(message, log.start, log.end)
    if _MESSAGE_GOES_ON.match(log.page.text, log.end - 1) and not NEXT_RECORD.match(log.page.text, log.end - 1):
        explain_from_below(log, case, place if message and place >= 0 and not is_cut else None)


def explain_from_above(log: Log, case: Case, end: int) -> None:
    """Read what the case printed between its name and its verdict."""
    start = max(log.case_output, end - MAX_RECORD)
    if end - start > 20 and may_tell(log.page.text[start:end]):
        trace = trace_between(log.page, start, end)
        if trace.error:  # a test may well print an exception that it expects
            printed = (trace.error, *trace.details) if trace.source is Source.TRACEBACK else trace.details
            log.results.explain(case, trace._replace(source=Source.OUTPUT, details=printed))


def suite_output_ends(log: Log, suite: str | None, is_sure: bool = False) -> None:
    """An error above that no case has claimed is why the suite failed, if it did."""
    start, end = max(log.suite_output, log.start - MAX_RECORD // 2), log.start
    log.suite_output = log.end
    results = log.results
    cases = results.take_recent()
    if end - start < len("Killed") or results.ended_well or len(cases) > 1 or results.is_full:
        return
    if cases and (cases[0].trace.source is Source.TRACEBACK or (cases[0].signal and cases[0].trace.error)):
        return
    text = log.page.text
    is_a_paste = not (cases or results.has_suites or log.page.is_skimmed or log.build.is_other_software)
    if is_a_paste and _explain_unnamed_cases(log, start, end):
        return
    start = max(start, *(text.rfind(verdict, start, end) for verdict in _PASSED))  # what came before did no harm
    if not (suite or cases or text.find("Traceback", start, end) >= 0) or not may_tell(text[start:end]):
        return
    if cases:
        _explain_only_case(log, cases[0], trace_between(log.page, start, end))
        return
    # Suites that run side by side print in any order, but a traceback names its own.
    owner = suite
    for found in () if is_sure else _TRACEBACK.finditer(text, start, end):
        named = suite_in(found[0])
        if named and not (owner or "").startswith(named):
            if _TRACEBACK.search(text, start, found.start()):
                _explain_suite(log, owner, start, found.start())
                start = found.start()
            results.stands_in(named, owner)
            owner = named
    _explain_suite(log, owner, start, end)


def suite_output_pauses(log: Log) -> None:
    """Another suite is announced. That happens so often that only a plain error is looked for."""
    text = log.page.text[log.suite_output : log.start]
    if not ("rror" in text or "Traceback" in text or "Command took" in text):
        log.suite_output = log.start
    suite_output_ends(log, log.results.running)


def _explain_unnamed_cases(log: Log, start: int, end: int) -> bool:
    """People paste a traceback without its heading. Its hint or its frames may still name the case."""
    text, is_found = log.page.text, False
    places = [found.start() for found in _NEXT_TRACEBACK.finditer(text, start, end) if not found["chained"]]
    for begin, stop in zip([start, *places], [*places, end]):
        hint = _HINTED_CASE.search(text, begin, stop)
        named = hint or _frame_of_a_case(log, begin, stop)
        if named and (trace := trace_between(log.page, begin, stop)).error:
            case = log.case_failed(named["suite"], hint and hint["cls"], named["case"], is_listed=True)
            if not hint and case.line == log.page.number(log.start):
                case.is_whole = False  # it may be how the names of generated cases begin
            log.results.explain(case, trace)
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
    """A traceback without a heading, unless the summary has named another error."""
    named = case.trace.error if case.trace.source is Source.SUMMARY else None
    if (trace.error or "").startswith((named or "").removesuffix("...")):
        log.results.explain(case, trace)


def _explain_suite(log: Log, suite: str | None, start: int, end: int) -> None:
    ignored = log.page.text.find("\nException ignored ", start, end)  # while the process exits
    trace = trace_between(log.page, start, ignored if ignored >= 0 else end, takes_last=True)
    if suite and trace is not NO_TRACE:
        log.results.explain_suite(suite, trace)
    if log.page.is_skimmed and trace.error and trace.line:
        log.build.output.tell(iter([Line(trace.line, trace.error)]))
