"""What unittest prints, in its short and its verbose form."""

from __future__ import annotations

import re

from ecgen.logs.formats.excerpts import explain_from_above, explain_from_below
from ecgen.logs.names import CASE, is_easybuilds_own
from ecgen.logs.state import AwaitedWord, Log, Reader

READER = Reader(
    starts=(r"test(?!.*(?:\.\.\. ok|%\])\n)[\w.-]* ?\((?!.*\.\.\. (?:skip|expected failure))", "OK", "UNEXPECTED"),
    words=("FAIL", "ERROR", "ft(?<=num_retries_left)"),
    awaited=[AwaitedWord(r"k\n(?<=[ \n]ok\n)", lambda log: log.results.awaits_a_pass)],
)
_TEST = rf"(?P<case>{CASE}) ?\((?P<owner>[\w*][\w.*-]{{0,700}})\)"
_DIES = re.compile(
    r"$|Fatal Python|Segmentation|Aborted|Killed|terminate called|free\(\)|double free"
    r"|Command took|Got exit code|\S+ (\d+/\d+ )?failed!"
)


def _class_of(match: re.Match[str]) -> str | None:
    """Give the class that a line names, or None if it is no test of PyTorch's."""
    owner = match["owner"].removesuffix("." + match["case"])  # Python 3.11 repeats the name
    cls = owner.rpartition(".")[2]
    return None if is_easybuilds_own(owner, cls) or not re.search(r"[A-Z.]", owner) else cls


@READER.on(" (", rf"(?:^|(?<=[\s`'\"]))(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[0-9.]{{1,12}}s\])?: {_TEST}")
def heading(log: Log, match: re.Match[str]) -> None:
    if cls := _class_of(match):
        is_new = (None, cls, match["case"]) not in log.results.pending
        case = log.case_failed(None, cls, match["case"])
        # unittest rules off its own headings. A test may print one too.
        case.is_hearsay = (is_new or case.is_hearsay) and not log.previous.startswith("=====")
        case.package = match["owner"].partition(".")[0]
        explain_from_below(log, case)


@READER.on("test", rf"^{_TEST}(?: [\[(].{{0,300}}?[\])])?(?: \.\.\.(?P<rest>.*))?$")
def progress_line(log: Log, match: re.Match[str]) -> None:
    if cls := _class_of(match):
        log.results.case_starts(None, cls, match["case"])
        log.case_output = log.end - 1 - len(match["rest"] or "")
        if match["rest"] is not None:
            _verdict(log, match["rest"].strip())
        else:
            log.continuation = lambda line: _after_docstring(log, line)


def _after_docstring(log: Log, line: str) -> bool:
    """The first line of a docstring comes between the name and its verdict."""
    text, dots, rest = line.partition(" ...")
    if dots and not text.startswith("test"):
        _verdict(log, rest.strip())
    else:
        log.results.started = None
    return False


def _verdict(log: Log, text: str) -> None:
    results, case = log.results, log.results.started
    if case is None:
        return
    if re.match(r"(FAIL|ERROR|unexpected success)(?:$| +[(#<-])", text):
        log.case_failed(None, case.cls, case.name)
    elif re.match(r"(ok|expected failure|skip(ped)?)\b", text):
        results.case_passed(None, case.cls, case.name)
    elif not _DIES.match(text):
        results.started, results.talking = None, case  # it printed something, and its verdict may be anywhere below


@READER.on("FAIL", r"^FAIL$")
@READER.on("ERROR", r"^ERROR$")
def verdict_after_output(log: Log, match: re.Match[str]) -> None:
    if case := log.results.talking or log.results.started:  # the latter, if its output began with a new line
        failed = log.case_failed(None, case.cls, case.name)
        failed.is_hearsay = True
        explain_from_above(log, failed, log.start)


@READER.on("ok", r"^ok$")
def passed_after_output(log: Log, match: re.Match[str]) -> None:
    log.results.talking = None


@READER.on("num_retries_left", r"(test\w{1,400}) succeeded - num_retries_left")
def passed_on_retry(log: Log, match: re.Match[str]) -> None:
    log.results.name_recovered(match[1])


@READER.on("OK", r"^OK(?: \([a-z =,0-9]+\))?$")
@READER.on("FAILED (", r"^FAILED \([a-z =,0-9]+\)")
def totals(log: Log, match: re.Match[str]) -> None:
    log.results.summary(is_good=match[0].startswith("OK"))
