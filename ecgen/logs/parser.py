"""Hands each line of a text to the readers that know it. A new format is one module, and its name here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

from ecgen.logs import commands, steps
from ecgen.logs.cut_message import CutMessage
from ecgen.logs.formats import easyblock, easybuild, github, paths, pytest, run_test, unittest
from ecgen.logs.formats.excerpts import suite_output_ends
from ecgen.logs.pages import Page, pages
from ecgen.logs.paste import undress
from ecgen.logs.patterns import Handler
from ecgen.logs.scouting import scouted
from ecgen.logs.skimming import Wanted, skim
from ecgen.logs.state import Log
from ecgen.logs.text import Text

# Those that say which build a line is about come first, and a case comes before the verdict on its suite.
_READERS = (github, easybuild, paths, steps, commands, unittest, pytest, run_test, easyblock)
_PATTERNS = [(pattern.needle, pattern) for module in _READERS for pattern in module.READER if not pattern.is_shortcut]
_FREQUENT = [pattern for module in _READERS for pattern in module.READER if pattern.is_frequent]


def read_log(text: Text) -> Log:
    log, cut = Log(), CutMessage()

    def wanted() -> Wanted:
        return Wanted(cases=not log.results.is_full, path=not log.build.easyconfig)

    number = 1
    for page, starts in scouted(pages(text), wanted):
        page.first_number = number
        log.turn_to_page(page)
        if page.is_skimmed:
            _skim_page(log, cut, page.text, starts)
        else:
            _read_page(log, cut, page)
        log.start = log.end = len(page.text)
        suite_output_ends(log, log.results.running, is_sure=bool(log.results.printing))
        log.keep_output()
        number = page.next_number()
    return log


def _read_page(log: Log, cut: CutMessage, page: Page) -> None:
    end_of_text = len(page.text.rstrip())
    for log.start, log.end in _all_lines(page.text):
        log.is_first_line = page.is_first and log.start == 0
        log.is_last_line = page.is_last and log.start < end_of_text <= log.end
        _read_line(log, cut, page.text[log.start : log.end].strip())
    log.is_first_line = False


def _all_lines(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while end := text.find("\n", start) + 1:
        yield start, end
        start = end


def _skim_page(log: Log, cut: CutMessage, text: str, starts: list[int]) -> None:
    def wants_next() -> bool:
        return log.lines_wanted > 0 or log.continuation is not None or cut.left is not None

    for log.start, log.end in skim(text, starts, wants_next):
        raw = text[log.start : log.end].rstrip()
        if log.continuation or log.lines_wanted or cut.left is not None or not _read_frequent_line(log, raw):
            for line in undress(raw):
                _read_line(log, cut, line.strip())


def _read_frequent_line(log: Log, line: str) -> bool:
    for needle, match, handler in _frequent(line[:1]):
        if needle in line and (found := match(line)):
            handler(log, found)
            log.previous = line
            return True
    return False


@cache
def _frequent(initial: str) -> list[tuple[str, Callable[[str], re.Match[str] | None], Handler]]:
    """The frequent patterns that a line may match, the likeliest first."""
    patterns = [it for wanted in (initial, None) for it in _FREQUENT if it.initial == wanted]
    return [(it.needle, it.regex.match, it.handler) for it in patterns]


def _read_line(log: Log, cut: CutMessage, line: str) -> None:
    if cut.left is not None or "first 300" in line:
        line = cut.trim(line)
    if log.lines_wanted:
        log.lines_wanted -= 1
    if (continuation := log.continuation) and not continuation(line):
        log.continuation = None
        log.in_summary = log.in_own_list = False
    if not line or " items in this shard" in line[:40]:  # pytest's list of all that it is about to run
        return
    for needle, pattern in _PATTERNS:
        if needle in line and (found := pattern.regex.search(line)):
            pattern.handler(log, found)
    log.previous = line
