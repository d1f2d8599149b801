"""Finds the error in what one test or suite printed: a traceback in Python's or pytest's form, or a crash."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import islice

from ecgen.logs.names import SUITE, SUITE_PATH
from ecgen.logs.trace import MAX_DETAILS, NO_TRACE, Source, Trace

_MAX_ERROR = 1000
_MAX_DETAIL = 400
_MESSAGE_LINES = 5
_RAISED = re.compile(
    r"\n(?!  File |    (?:return|self|raise|\^))(?P<margin>(?:\[rank\d+\]:)? *(?! )(?:E +)?)"
    r"(?=[A-Za-z_][\w.]*(?::|$))"
    r"(?P<line>(?P<type>(?:\w{1,60}\.){0,8}_?[A-Z]\w{0,80}|\w{1,60}\.(?:error|timeout|gaierror))(?::(?: .*)?)?)$",
    re.M | re.A,
)
_ASSERTED = re.compile(r"\n(?P<margin> *E +)(?P<line>(?P<type>assert) .*)")
_KNOWN_TYPE = re.compile(r".*(?:Error|Exception|Exceeded|Expired|Interrupt)|Failed|(?:[a-z_]\w*\.)+[A-Z]\w*[a-z]")
# These only pass on another exception, which is printed next to them.
_WRAPPER = re.compile(
    r"\S+ (?:Caused by \w+ input|Process \d+ exited with error code|Caught \w+ in |On WorkerInfo|.{0,200} raised:$)"
    r"|\S*(?:ProcessRaisedException|RemoteTraceback|ChildFailedError)"
)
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
    r"|---|_ _ |\S+\.py:\d+: \w*\n)"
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


def may_tell(text: str) -> bool:
    """Whether some output may have an error in it."""
    return "Traceback" in text or "Error" in text or any(map(text.__contains__, _TELLING))


def read_trace(text: str, number_at: Callable[[int], int], takes_last: bool = False) -> Trace:
    """Of unrelated exceptions, a test has failed for the first and a whole process has died of the last."""
    text = "\n" + text
    raised = _exceptions(text)
    if not raised:
        return _without_exception(text, number_at)
    real = [found for found in raised if not _WRAPPER.match(found["line"])] or raised
    chosen = real[-1] if takes_last else _end_of_chain(text, real)
    message, printed = _below(text, chosen.end())
    others = [found["line"][:_MAX_DETAIL] for found in real if found is not chosen]
    first = text.find("Traceback (", 0, chosen.start())
    above = text[: first if first >= 0 else chosen.start()]
    telling = [line for part in (above, printed) for _, line in _telling_lines(part)]
    details = tuple(dict.fromkeys(message + others[:3] + telling))[:MAX_DETAILS]
    hint = _HINT.search(text, chosen.end())
    error = chosen["line"][:_MAX_ERROR].rstrip()
    line = number_at(chosen.start())
    return Trace(Source.TRACEBACK, error, line, _where(text, chosen), details, hint and hint[1].strip(), suite_in(text))


def suite_in(text: str) -> str | None:
    """The first test file that a traceback passes through."""
    found = _TEST_FILE.search(text)
    if not (found or "/test/" in text):
        found = _BARE_TEST_FILE.search(text)
    return found["suite"] if found else None


def _exceptions(text: str) -> list[re.Match[str]]:
    found = [it for it in _RAISED.finditer(text) if _is_exception(text, it) and not _OF_THE_RUNNER.match(it["line"])]
    if "E  " not in text:
        return found
    # pytest marks them, and also shows source code that may look like one.
    return [it for it in found if "E" in it["margin"]] or list(_ASSERTED.finditer(text))[:1] or found


def _is_exception(text: str, found: re.Match[str]) -> bool:
    """By its name, or by standing where a traceback ends."""
    if found["type"].endswith("Error") or _KNOWN_TYPE.fullmatch(found["type"]):
        is_code = found["line"] == found["type"] and found["margin"].startswith("    ") and "E" not in found["margin"]
        return not is_code
    if "E" in found["margin"]:
        above = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        return not above.lstrip().startswith("E")
    frame = text.rfind('File "', max(0, found.start() - 2000), found.start())
    if frame < 0:
        return False
    indentation = frame - text.rfind("\n", 0, frame) - 1
    between = text[frame : found.start()].split("\n")[1:]
    return len(found["margin"]) < indentation and all(not line[:indentation].strip() for line in between)


def _end_of_chain(text: str, raised: list[re.Match[str]]) -> re.Match[str]:
    chosen = raised[0]
    for following in raised[1:]:
        if text.find("he above exception", chosen.end(), following.start()) < 0:
            break
        chosen = following
    return chosen


def _below(text: str, start: int) -> tuple[list[str], str]:
    """The first lines of the rest of an exception's message, and the other output below it."""
    found = _MESSAGE_END.search(text, start)
    end = found.start() if found else len(text)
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
    if not telling:
        return trace if frame or hint else NO_TRACE
    place, error = next((it for it in telling if it[1].startswith("what():")), telling[0])
    details = tuple(dict.fromkeys(line for _, line in telling))
    return trace._replace(source=Source.OUTPUT, error=error, line=number_at(max(0, place - 1)), details=details)


def _telling_lines(text: str) -> list[tuple[int, str]]:
    """The first few lines that look like an error, each with its place."""
    if len(text) < len("Killed"):
        return []
    lines = dict(line for word in _TELLING if word in text for line in islice(_lines_with(text, word), MAX_DETAILS))
    return sorted(lines.items())[:MAX_DETAILS]


def _lines_with(text: str, word: str) -> Iterator[tuple[int, str]]:
    end = 0
    while (place := text.find(word, end)) >= 0:
        start = text.rfind("\n", 0, place) + 1
        end = text.find("\n", place) + 1 or len(text)
        shown = start if place - start < _MAX_DETAIL else place - _MAX_DETAIL // 2
        line = text[shown : min(end, shown + _MAX_DETAIL)].strip()
        if not (_HARMLESS.search(line) or _WRAPPER.match(line)):
            yield start, line
