"""Does for a page of a big log all that takes no knowledge of the pages before, one page ahead of the readers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ecgen import second_process
from ecgen.logs.pages import Page
from ecgen.logs.records import traces_below_headings
from ecgen.logs.skimming import Wanted, line_starts
from ecgen.logs.trace import Trace


class _Findings(NamedTuple):
    """What the second process has found in a page."""

    wanted: Wanted
    starts: list[int]
    traces: dict[int, Trace]


def scouted(pages: Iterator[Page], wanted: Callable[[], Wanted]) -> Iterator[tuple[Page, list[int]]]:
    """Each page and, if it is to be skimmed, the starts of the lines that may matter."""
    page = next(pages)
    answer = _ask(page, wanted())
    for following in pages:
        findings = answer()
        answer = _ask(following, wanted())
        yield _with_starts(page, wanted(), findings)
        page = following
    yield _with_starts(page, wanted(), answer())


def _ask(page: Page, wanted: Wanted) -> Callable[[], _Findings | None]:
    if not page.is_skimmed:
        return lambda: None
    return second_process.ask(_scout, page, wanted)


def _scout(page: Page, wanted: Wanted) -> _Findings:
    starts = line_starts(page.text, wanted)
    return _Findings(wanted, starts, traces_below_headings(page, starts))


def _with_starts(page: Page, wanted: Wanted, findings: _Findings | None) -> tuple[Page, list[int]]:
    if not page.is_skimmed:
        return page, []
    if findings is None or findings.wanted != wanted:  # the page before may have changed what is wanted
        return page, line_starts(page.text, wanted)
    page.traces = findings.traces
    return page, findings.starts
