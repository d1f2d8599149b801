"""Finds the error in what one test or suite printed: a traceback in Python's or pytest's form, or a crash."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from itertools import accumulate, islice
from sys import intern
from typing import NamedTuple

from ecgen.logs.model import Excerpt, Failure, Line
from ecgen.logs.names import SUITE, SUITE_PATH

MAX_DETAILS = 10
_TIMED_OUT = re.compile(r"(?:Command took|Timeout) >|TimeoutExpired|Timing out after|terminated or timed out")
_MAX_ERROR = 1000
_MAX_DETAIL = 400
_MESSAGE_LINES = 5
_FRAME_LINES = 6  # above the error, in its excerpt
_CAPTURED = re.compile(r"\n *-+ Captured ")
_RAISED = re.compile(
    r"\n(?!  File |    (?:return|self|raise|\^))(?P<margin>(?:\[rank\d+\]:)? *(?! )(?:E +)?)"
    r"(?=[A-Za-z_][\w.]*(?::| *$))"
    r"(?P<line>(?P<type>(?:\w{1,60}\.){0,8}_?[A-Z]\w{0,80}|\w{1,60}\.(?:error|timeout|gaierror))(?::(?: .*)?)?) *$",
    re.M | re.A,
)
_ASSERTED = re.compile(r"\n(?P<margin> *E +)(?P<line>(?P<type>assert) .*)")
_KNOWN_TYPE = re.compile(r".*(?:Error|Exception|Exceeded|Expired|Interrupt)|Failed|(?:[a-z_]\w*\.)+[A-Z]\w*[a-z]")
# These only pass on another exception, which is printed next to them.
_WRAPPER = re.compile(
    r"\S+ (?:Caused by \w+ input|Process \d+ exited with error code|Caught \w+ in |On WorkerInfo|.{0,200} raised: *$)"
    r"|\S*(?:ProcessRaisedException|RemoteTraceback|ChildFailedError)"
)
_PRINTED = re.compile(r"[A-Za-z_][\w.]*(?:Error|Exception): ")
_OF_THE_RUNNER = re.compile(r"\S+ (?:\S+ (?:\d+/\d+ )?failed!|\d+ unit test\(s\))")
_FRAME = re.compile(r'File "(?P<file>[^"\n]{1,500})", line (?P<line>\d{1,9})')
_PYTEST_FRAME = re.compile(
    r"\n *(?P<file>[\w/.+-]{1,500}\.py):(?P<line>\d{1,9}):(?: in \S+| \w*(?<!Warning))? *$", re.M
)
_TEST_FILE = re.compile(rf"/test/(?P<suite>{SUITE_PATH})\.py", re.A)
_BARE_TEST_FILE = re.compile(rf'\n *(?! )(?:File ")?(?=[\w.-][\w./-]{{0,600}}\.py[":])(?P<suite>{SUITE})\.py[":]', re.A)
_HINT = re.compile(r"To execute this test, run the following from the base repo dir:\s+(?:E\s+)?(.{1,1000})")
_MESSAGE_END = re.compile(
    r"\n *(?:E +)?(?:To execute this|Traceback \(|The above exception|During handling|Got exit"
    r"|---|_ _ |\S+\.py:\d+: \w* *\n)"
)
# Plain texts, since searching for each is many times faster than one regular expression for all.
_TELLING = (
    *("rror:", "ERROR:", "Exception:", "atal error", "Could not load", "undefined reference", "undefined symbol"),
    *("cannot open shared", "cannot find -l", "error while loading", "terminate called", "what():", "NCCL WARN"),
    *("Segmentation fault", "Illegal instruction", "Bus error", "Killed", "double free", "free(): ", "' failed."),
    *("No space left", "Too many open files", "out of memory", "annot allocate"),
    *("Command took >", "Timing out after", "Unexpected success", "` failed."),
)
_HARMLESS = re.compile(
    r"Warning: |\bwarning: |^(?:raise|except|with|File|self\.|FAILED .{0,500}\.py::\w+)\b|failed!|unit test\(s\)"
    r"|^ERROR: (?:test|setUp|tearDown|Build of|Installation of|Shell command)"
)


class Source(IntEnum):
    """What an error was taken from. A later one is better."""

    NOTHING = 0
    OUTPUT = 1
    SUMMARY = 2
    TRACEBACK = 3


class Trace(NamedTuple):
    """The error of one failure, and what stands around it."""

    source: Source = Source.NOTHING
    error: str | None = None
    line: int | None = None
    where: str | None = None
    details: tuple[str, ...] = ()
    command: str | None = None
    suite: str | None = None  # of the outermost test file in the traceback
    excerpt: Excerpt | None = None

    def joined(self, other: Trace) -> Trace:
        """Give the better of two accounts of one failure, with what the other adds. Of equals the first counts."""
        if self is NO_TRACE or other is NO_TRACE:
            return other if self is NO_TRACE else self
        is_better = (bool(other.error), other.source) > (bool(self.error), self.source)
        best, rest = (other, self) if is_better else (self, other)
        details = best.details
        if rest.source is Source.OUTPUT or not details:
            details = tuple(dict.fromkeys(details + rest.details))[:MAX_DETAILS]
        where, command, suite = best.where or rest.where, best.command or rest.command, best.suite or rest.suite
        return Trace(best.source, best.error, best.line, where, details, command, suite, best.excerpt)

    def explains(self, failure: Failure) -> Failure:
        """Give that failure with this error."""
        details = tuple(detail for detail in self.details if detail != self.error)
        text = "\n".join((self.error or "", *details))
        timed_out = ("im" in text or "took" in text) and bool(_TIMED_OUT.search(text))
        return failure._replace(
            error=self.error,
            line=self.line or failure.line,
            where=self.where,
            details=details,
            command=self.command,
            timed_out=timed_out,
            excerpt=self.excerpt,
        )


NO_TRACE = Trace()


def may_tell(text: str) -> bool:
    """Tell whether some output may have an error in it."""
    return "Traceback" in text or "Error" in text or any(map(text.__contains__, _TELLING))


def read_trace(text: str, number_at: Callable[[int], int], takes_last: bool = False) -> Trace:
    """Find the error. Of unrelated exceptions, a test has failed for the first and a process has died of the last."""
    text = "\n" + text
    raised = _own_exceptions(text, takes_last)
    if not raised:
        return _without_exception(text, number_at)
    real = [match for match in raised if not _WRAPPER.match(match["line"])] or raised
    chosen = real[-1] if takes_last else _end_of_chain(text, real)
    message, printed = _below(text, chosen.end())
    others = [match["line"][:_MAX_DETAIL].rstrip() for match in real if match is not chosen]
    first = text.find("Traceback (", 0, chosen.start())
    above = text[: first if first >= 0 else chosen.start()]
    telling = [line for part in (above, printed) for _, line in _telling_lines(part)]
    details = tuple(dict.fromkeys(message + others[:3] + telling))[:MAX_DETAILS]
    hint = _HINT.search(text, chosen.end())
    error = chosen["line"][:_MAX_ERROR].rstrip()
    excerpt = _excerpt(text, chosen.start() + 1, number_at, len(message))
    where, command = _where(text, chosen), hint and hint[1].strip()
    return Trace(Source.TRACEBACK, error, excerpt.error.number, where, details, command, suite_in(text), excerpt)


def read_death(text: str, number_at: Callable[[int], int]) -> Trace:
    """Find why a test crashed or timed out. An exception that it printed is one that it has survived."""
    return _without_exception("\n" + text, number_at)


def _own_exceptions(text: str, takes_last: bool) -> list[re.Match[str]]:
    """Find the exceptions. One that a test only printed counts where its own just reports that of another process."""
    captured = None if takes_last or "- Captured " not in text else _CAPTURED.search(text)
    own = _exceptions(text, captured.start() if captured else len(text))
    if captured and own and all(_WRAPPER.match(match["line"]) for match in own):
        return _exceptions(text, len(text))
    return own


def _excerpt(text: str, start: int, number_at: Callable[[int], int], lines_below: int) -> Excerpt:
    """Give the line that starts there, with the last frames above it and the rest of its message."""
    first, end = start, text.find("\n", start) + 1 or len(text)
    for _ in range(_FRAME_LINES):
        first = text.rfind("\n", 0, max(1, first - 1)) + 1
    for _ in range(2 * lines_below):
        if not _MESSAGE_END.match(text, end - 1):
            end = text.find("\n", end) + 1 or len(text)
    texts = text[first:end].removesuffix("\n").split("\n")
    top = number_at(first - 1)
    numbers: Iterable[int] = range(top, top + len(texts))
    if number_at(end - 2) != top + len(texts) - 1:  # a paste had them on more lines, or on fewer
        numbers = map(number_at, accumulate((len(line) + 1 for line in texts[:-1]), initial=first - 1))
    lines = list(map(Line, numbers, [intern(line[:_MAX_ERROR].rstrip()) for line in texts]))  # frames recur
    return Excerpt(tuple(lines), lines[text.count("\n", first, start)])


def suite_in(text: str) -> str | None:
    """Give the first test file that a traceback passes through."""
    match = _TEST_FILE.search(text)
    if not (match or "/test/" in text):
        match = _BARE_TEST_FILE.search(text)
    return match["suite"] if match else None


def _exceptions(text: str, end: int) -> list[re.Match[str]]:
    matches = _RAISED.finditer(text, 0, end)
    raised = [match for match in matches if _is_exception(text, match) and not _OF_THE_RUNNER.match(match["line"])]
    if "E  " not in text:
        return raised
    # pytest marks them, and also shows source code that may look like one.
    return [match for match in raised if "E" in match["margin"]] or list(_ASSERTED.finditer(text, 0, end))[:1] or raised


def _is_exception(text: str, match: re.Match[str]) -> bool:
    """Tell an exception by its name, or by its standing where a traceback ends."""
    if match["type"].endswith("Error") or _KNOWN_TYPE.fullmatch(match["type"]):
        is_code = match["line"] == match["type"] and match["margin"].startswith("    ") and "E" not in match["margin"]
        return not is_code
    if "E" in match["margin"]:
        above = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        return not above.lstrip().startswith("E")
    frame = text.rfind('File "', max(0, match.start() - 2000), match.start())
    if frame < 0:
        return False
    indentation = frame - text.rfind("\n", 0, frame) - 1
    between = text[frame : match.start()].split("\n")[1:]
    return len(match["margin"]) < indentation and all(not line[:indentation].strip() for line in between)


def _end_of_chain(text: str, raised: list[re.Match[str]]) -> re.Match[str]:
    chosen = raised[0]
    for following in raised[1:]:
        if text.find("he above exception", chosen.end(), following.start()) < 0:
            break
        chosen = following
    return chosen


def _below(text: str, start: int) -> tuple[list[str], str]:
    """Give the first lines of the rest of an exception's message, and the other output below it."""
    match = _MESSAGE_END.search(text, start)
    end = match.start() if match else len(text)
    lines = [line.strip().removeprefix("E ").strip() for line in text[start:end].split("\n", 4 * _MESSAGE_LINES)]
    message = [line for line in lines if line and line != "E"]
    captured = text.find("- Captured ", end)
    printed = "\n".join(message[_MESSAGE_LINES:]) + (text[captured:] if captured >= 0 else "")
    return [line[:_MAX_DETAIL] for line in message[:_MESSAGE_LINES] if "\n" not in line], printed


def _where(text: str, raised: re.Match[str]) -> str | None:
    frame = None
    if "E" not in raised["margin"]:
        frame = _FRAME.match(text, max(0, text.rfind('File "', 0, raised.start())))
    frame = frame or _pytest_frame(text, raised)
    return frame and f"{frame['file']}:{frame['line']}"


def _pytest_frame(text: str, raised: re.Match[str]) -> re.Match[str] | None:
    """pytest's long form gives the place below the exception, with its type. The short form gives it above."""
    above = None
    for frame in _PYTEST_FRAME.finditer(text):
        if frame.start() >= raised.start():
            names_the_type = frame[0].endswith(raised["type"].rpartition(".")[2])
            return frame if names_the_type or above is None else above
        above = frame
    return above


def _without_exception(text: str, number_at: Callable[[int], int]) -> Trace:
    crash = text.find("most recent call first")
    telling = _telling_lines(text[:crash] if crash >= 0 else text)
    frame = _FRAME.search(text, crash) if crash >= 0 else _FRAME.match(text, max(0, text.rfind('File "')))
    if frame and frame["file"].endswith("run_test.py"):
        frame = None  # where the runner reports the failure
    where = frame and f"{frame['file']}:{frame['line']}"
    hint = _HINT.search(text)
    trace = Trace(where=where, command=hint and hint[1].strip(), suite=frame and suite_in(text))
    details = tuple(dict.fromkeys(line for _, line in telling))
    if captured := _CAPTURED.search(text):  # pytest's own words are above that, such as "Unexpected success"
        own = text[: captured.start()].strip()
        telling = [(text.index(own), own[:_MAX_ERROR])] if own and "\n" not in own else []
    # The last words of a process come before an exception that it has printed, and so survived.
    telling.sort(key=lambda pair: not pair[1].startswith(("what():", "Command took")))
    errors = [(place, line) for place, line in telling if captured or not _PRINTED.match(line)]
    if not errors:
        return trace._replace(source=Source.OUTPUT, details=details) if frame or hint or details else NO_TRACE
    place, error = errors[0]
    excerpt = _excerpt(text, text.rfind("\n", 0, place + 1) + 1, number_at, _MESSAGE_LINES)
    return trace._replace(
        source=Source.OUTPUT, error=error, line=excerpt.error.number, details=details, excerpt=excerpt
    )


def _telling_lines(text: str) -> list[tuple[int, str]]:
    """Give the first few lines that look like an error, each with its place."""
    if len(text) < len("Killed"):
        return []
    lines = dict(line for word in _TELLING if word in text for line in islice(_lines_with(text, word), MAX_DETAILS))
    return sorted(lines.items())[:MAX_DETAILS]


def _lines_with(text: str, word: str) -> Iterator[tuple[int, str]]:
    end = 0
    while (place := text.find(word, end)) >= 0:
        start = text.rfind("\n", 0, place) + 1
        end = text.find("\n", place) + 1 or len(text)
        first = start if place - start < _MAX_DETAIL else place - _MAX_DETAIL // 2
        line = text[first : min(end, first + _MAX_DETAIL)].strip()
        if not (_HARMLESS.search(line) or _WRAPPER.match(line)):
            yield start, line
