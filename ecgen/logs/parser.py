"""Reads a text of any size a page at a time, and hands each line that has a cue to the formats that know it."""

from __future__ import annotations

import re
from bisect import bisect_left

from ecgen.logs.formats import easyblock, easybuild, frame, github, paths, pytest, run_test, unittest
from ecgen.logs.formats.excerpts import find_errors_to_keep, suite_output_ends
from ecgen.logs.paste import as_printed
from ecgen.logs.state import MARGIN, Log
from ecgen.logs.text import Text

# Those that say which build a line is about come first, and a case comes before the verdict on its suite.
_READERS = [module.READER for module in (github, easybuild, paths, unittest, pytest, run_test, easyblock)]
_PATTERNS = [(pattern.needle, pattern) for reader in _READERS for pattern in reader.patterns]
_AWAITED = [cue for reader in _READERS for cue in reader.awaited]
_STARTS = "|".join([frame.STARTS, *(reader.starts for reader in _READERS if reader.starts)])
_CUES = [
    re.compile(rf"\n[ \t]*(?![ \t])(?:{_STARTS})", re.ASCII),
    *(re.compile(f"{word}.*") for word in dict.fromkeys(word for reader in _READERS for word in reader.words)),
]
# pytest's list of all that it is about to run, and a comment as in an easyconfig.
_TELLS_NOTHING = re.compile(r"Running \d+ items in this shard|(?:['\"][^#]{0,200},\s*)?# (?!\{|Test result)")


def read_log(text: Text) -> Log:
    log = Log(text.path, as_printed(text.blocks()))
    while True:
        log.read_on()
        if not log.has_more:
            break
        _read_page(log, stop=log.page.line_start(max(0, len(log.page.text) - MARGIN)))
        start = log.page.line_start(max(1, log.end - MARGIN))
        log.turn_page(find_errors_to_keep(log, start), start)
    _read_page(log, stop=len(log.page.text))
    log.start = log.end
    suite_output_ends(log, log.results.running, is_sure=bool(log.results.printing))
    log.keep_output()
    return log


def _read_page(log: Log, stop: int) -> None:
    cues: list[int] | None = None
    while log.end < stop:
        if log.skipped_until:
            start = _skip(log, log.skipped_until, stop)
        elif log.continuation or log.end < log.message_end:
            start = log.end
        else:
            cues = cues or _find_cues(log, stop)
            start = _find_awaited(log, cues[bisect_left(cues, log.end)])
        if start == stop:
            log.end = stop
            return
        log.start, log.end = start, log.page.text.find("\n", start) + 1
        _read_line(log)


def _skip(log: Log, until: re.Pattern[str], stop: int) -> int:
    match = until.search(log.page.text, log.end - 1)
    start = min(match.start() + 1, stop) if match else stop
    if start < stop:
        log.skipped_until = None
    if log.is_muted:
        log.suite_output = start
    return start


def _find_cues(log: Log, stop: int) -> list[int]:
    """Give the starts of the lines that have a cue, in order, and then `stop`."""
    text = log.page.text
    matches = (match for cue in _CUES for match in cue.finditer(text, log.end - 1, stop))
    return sorted({stop, *(text.rfind("\n", 0, match.start() + 1) + 1 for match in matches)})


def _find_awaited(log: Log, next_cue: int) -> int:
    """Give the start of the next line to read, which may come before the next cue."""
    for is_awaited, word in _AWAITED:
        if log.end < next_cue and is_awaited(log) and (match := word.search(log.page.text, log.end, next_cue)):
            next_cue = log.page.line_start(match.start())
    return next_cue


def _read_line(log: Log) -> None:
    line = frame.read_line(log)
    if (continuation := log.continuation) and not continuation(line) and log.continuation is continuation:
        log.continuation = None
        log.in_summary = log.in_own_list = False
    if not line or _TELLS_NOTHING.match(line):
        return
    for needle, pattern in _PATTERNS:
        if needle in line and (match := pattern.regex.search(line)):
            pattern.handler(log, match)
