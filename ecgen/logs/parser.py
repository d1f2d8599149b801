"""Reads a text of any size a page at a time, and hands each line that has a cue to the formats that know it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

from ecgen.logs.formats import easyblock, easybuild, frame, github, paths, pytest, run_test, unittest
from ecgen.logs.formats.excerpts import find_errors_to_keep, suite_output_ends
from ecgen.logs.paste import as_printed
from ecgen.logs.state import MARGIN, AwaitedWord, Log, Pattern
from ecgen.logs.text import Piece, Text, find_all

# Those that say which build a line is about come first, and a case comes before the verdict on its suite.
_READERS = [module.READER for module in (frame, github, easybuild, paths, unittest, pytest, run_test, easyblock)]
_MAX_HINTS = 200  # lines that are read for one word
# pytest's list of all that it is about to run is half of a log.
_LIST = re.compile(r"shard: (?<= items in this shard: ).*")
# No other format has anything to find in these lines of pytest and the runner.
_OF_THE_TESTS = re.compile(r"___|===|(?:FAILED (?:\[\S+\] )?)?[\w/]+\.py::|Executing \[|PRINTING |FINISHED |Got exit")
_COMMENT = re.compile(r"(?:['\"][^#]{0,200},\s*)?# (?!\{|Test result)")  # as in an easyconfig


def _by_initial(cues: Iterable[str]) -> list[str]:
    """Join the cues that begin alike, so that the regex engine tries few of them at each place."""
    groups: dict[str, list[str]] = {}
    for cue in dict.fromkeys(cues):
        size = 2 if cue[0] == "\\" else 1
        groups.setdefault(cue[:size], []).append(cue[size:])
    return [f"{initial}(?:{'|'.join(rests)})" for initial, rests in groups.items()]


_STARTS = _by_initial(start for reader in _READERS for start in reader.starts)
_CUES = [
    re.compile(rf"\n[ \t]*(?=[^ \t])(?:{'|'.join(_STARTS)})", re.ASCII),
    *(re.compile(f"{words}.*") for words in _by_initial(word for reader in _READERS for word in reader.words)),
]


class _Watch:
    """Looks out for an awaited word."""

    def __init__(self, word: AwaitedWord) -> None:
        self.is_awaited = word.when
        self.place = 0  # in the page, before which the word does not stand
        self._regex = re.compile(word.regex, re.ASCII)
        self._lines_left = _MAX_HINTS if word.is_a_hint else float("inf")

    def find_line(self, log: Log, before: int) -> int:
        """Give the start of the next line with the word, or else `before`."""
        text = log.page.text
        match = self._regex.search(text, max(self.place, log.end)) if self._lines_left else None
        self.place = match.start() if match else len(text)
        if self.place >= before:
            return before
        self._lines_left -= 1
        return log.page.line_start(self.place)


def read_log(text: Text) -> Log:
    blocks = (
        [Piece(number, _LIST.sub("shard", lines)) for number, lines in block] for block in as_printed(text.blocks())
    )
    log = Log(text.path, blocks)
    watches = [_Watch(word) for reader in _READERS for word in reader.awaited]
    log.read_on()
    while log.has_more:
        _read_page(log, watches, stop=log.page.line_start(max(0, len(log.page.text) - MARGIN)))
        start = log.page.line_start(max(1, log.end - MARGIN))
        log.turn_page(find_errors_to_keep(log, start), start)
    _read_page(log, watches, stop=len(log.page.text))
    log.start = log.end
    suite_output_ends(log, log.results.running, is_sure=bool(log.results.printing))
    log.keep_output()
    return log


def _read_page(log: Log, watches: list[_Watch], stop: int) -> None:
    cues: list[int] = []
    for watch in watches:
        watch.place = 0
    while log.end < stop:
        if log.skipped_until:
            start = _skip(log, log.skipped_until, stop)
        elif log.continuation or log.end < log.message_end:
            start = log.end
        else:
            cues = cues or _find_cues(log, stop)
            start = cues[bisect_left(cues, log.end)]
            for watch in watches if start > log.end else ():
                if watch.place < start and watch.is_awaited(log):
                    start = watch.find_line(log, start)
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
    log.suite_output = start
    return start


def _find_cues(log: Log, stop: int) -> list[int]:
    """Give the starts of the lines that have a cue, in order, and then `stop`."""
    text = log.page.text
    matches = (match for cue in _CUES for match in find_all(cue, text, log.end - 1, stop))
    return sorted({stop, *(text.rfind("\n", 0, match.start() + 1) + 1 for match in matches)})


def _read_line(log: Log) -> None:
    line = frame.read_line(log)
    if (continuation := log.continuation) and not continuation(line) and log.continuation is continuation:
        log.continuation = None
        log.in_summary = log.in_own_list = False
    if not line or _COMMENT.match(line):
        return
    for needle, pattern in _patterns_for(line[0], bool(_OF_THE_TESTS.match(line))):
        if needle in line and (match := pattern.regex.search(line)):
            pattern.handler(log, match)


@cache
def _patterns_for(initial: str, is_of_the_tests: bool) -> list[tuple[str, Pattern]]:
    readers = [module.READER for module in (paths, pytest, run_test)] if is_of_the_tests else _READERS
    patterns = (pattern for reader in readers for pattern in reader.patterns)
    return [(pattern.needle, pattern) for pattern in patterns if pattern.initial in (None, initial)]
