"""Keeps track of the suites of one build: which are running, and which have passed or failed."""

from __future__ import annotations

from ecgen.logs.trace import NO_TRACE, Trace

MAX_CASES = 50_000  # more than the largest suite has. It keeps the memory bounded, whatever the log
_MAX_TRACE_CHARACTERS = 25_000_000  # likewise
_SHORT_ERROR = 200


class Suites:
    """The suites of one build."""

    def __init__(self) -> None:
        self.suites: dict[str, str | None] = {}  # the failed ones, with their signals
        self.lines: dict[str, int] = {}  # that first call them failed
        self.traces: dict[str, Trace] = {}  # errors outside any case
        self.uncounted: dict[str, None] = {}
        self.clean: set[str] = set()  # those that ended on a good summary
        self.running: str | None = None
        self.printing: str | None = None
        self.has_suites = False
        self.ended_well = False  # by the last summary
        self.is_full = False
        self.lacks_details = False
        self._open: dict[str, str | None] = {}  # begun and not ended, and since when
        self._partly_run: set[str] = set()
        self._importers: dict[str, str] = {}
        self._maybe_cut: set[str] = set()
        self._room = _MAX_TRACE_CHARACTERS

    def suite_is_announced(self, suite: str, stamp: str | None) -> None:
        self.has_suites = True
        if len(self._open) < MAX_CASES:
            self._open[suite] = stamp
        self._partly_run.discard(suite)
        if not self.printing:  # suites run side by side, and announce it at any time
            if self.running:
                self.suite_ends(self.running)
            self.running = suite

    def suite_is_printed(self, suite: str) -> None:
        self.running = self.printing = suite
        self.has_suites, self.ended_well = True, False

    def runs_in_part(self, suite: str) -> None:
        """The runner first takes the few cases that must run alone."""
        if len(self._partly_run) < MAX_CASES:
            self._partly_run.add(suite)

    def suite_ends(self, suite: str) -> None:
        """Its output ends here."""
        if self.ended_well:
            self.suite_passed(suite)
        self.ended_well = False
        self.running = self.printing = None

    def suite_is_over(self, suite: str) -> None:
        self._open.pop(suite, None)

    def suite_passed(self, suite: str) -> None:
        self.traces.pop(suite, None)
        if len(self.clean) < MAX_CASES:
            self.clean.add(suite)

    def suite_failed(self, suite: str, signal: str | None = None, is_whole: bool = True) -> None:
        if suite not in self.suites and len(self.suites) >= MAX_CASES:
            self.is_full = True
            return
        if not is_whole and suite not in self.suites:
            self._maybe_cut.add(suite)
        self.suites[suite] = signal or self.suites.get(suite)

    def cannot_be_counted(self, suite: str) -> None:
        """By the easyblock."""
        if suite in self.suites:  # else there were too many
            self.uncounted[suite] = None

    def explain_suite(self, suite: str, trace: Trace) -> None:
        if len(self.traces) < MAX_CASES:
            self.traces[suite] = self.traces.get(suite, NO_TRACE).joined(self.fitted(trace))

    def stands_in(self, file: str, suite: str | None) -> None:
        """A traceback of that file stood in the output of this suite, which may have imported it."""
        if suite and len(self._importers) < MAX_CASES:
            self._importers[suite] = file

    def trace_of(self, suite: str) -> Trace:
        file = self._importers.get(suite)
        if suite not in self.traces and file and file not in self.suites:
            return self.traces.get(file, NO_TRACE)
        return self.traces.get(suite, NO_TRACE)

    def fitted(self, trace: Trace) -> Trace:
        """The trace as it is kept: only its start, once all traces together have grown too big."""
        trace = trace.interned()
        self._room -= len(trace.error or "") + len(trace.command or "") + sum(map(len, trace.details))
        if self._room > 0:
            return trace
        self.lacks_details = True
        return trace._replace(error=trace.error and trace.error[:_SHORT_ERROR], details=(), command=None)

    def is_open(self, suite: str) -> bool:
        return suite in self._open

    def since(self, suite: str | None) -> str | None:
        return self._open.get(suite or "")

    def unfinished(self) -> tuple[str, str | None] | None:
        return next(iter(self._open.items()), None)

    def passed_suites(self) -> set[str]:
        last = {self.running} if self.running and self.ended_well else set()
        return (self.clean | last) - self._partly_run - self._open.keys() - self.suites.keys()

    def failed_suites(self) -> dict[str, str | None]:
        return {suite: signal for suite, signal in self.suites.items() if not self._is_half(suite)}

    def _is_half(self, suite: str) -> bool:
        return suite in self._maybe_cut and any(
            other != suite and (other.startswith(suite) or other.endswith(suite)) for other in self.suites
        )
