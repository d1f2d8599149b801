"""Keeps track of the suites and cases of one build, and decides in the end which of them failed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection

from ecgen.logs.model import Failure, TestId, fullest_ids
from ecgen.logs.tracebacks import NO_TRACE, Trace

MAX_CASES = 50_000  # more than the largest suite has. It keeps the memory bounded, whatever the log
_CaseKey = tuple["str | None", "str | None", str]

# One suite runs all files of these folders.
_RUN_BY = {"jit": "test_jit", "fx": "test_fx", "quantization": "test_quantization", "package": "test_package"}


class Case:
    """A test that has started or failed, and how far to trust that."""

    signal: str | None = None
    line: int | None = None  # that first says that it failed
    trace = NO_TRACE
    is_placed = True  # False if its suite is only the one that was called failed next
    is_summed = False  # a failing summary followed it
    is_certain = False  # the runner says that it fails every time
    is_hearsay = False  # the line may be no more than what a test printed
    is_whole = True  # False if the text may stop within the name
    has_died = False  # it crashed or timed out, and what it printed before has been read
    passed = False  # later on

    def __init__(self, suite: str | None, cls: str | None, name: str, block: str | None) -> None:
        self.suite = suite
        self.cls = cls
        self.name = name
        self.block = block  # the suite whose output it was printed in
        self.package = (suite or "").partition("/")[0]  # of its file: test_jit runs all of jit/

    def absorb(self, other: Case) -> None:
        """Take what another mention of the same case knows."""
        self.cls = self.cls or other.cls
        self.signal = self.signal or other.signal
        self.line = self.line or other.line
        self.explain(other.trace)

    def explain(self, trace: Trace) -> None:
        self.trace = self.trace.joined(trace)

    def find_suite(self, failed: Collection[str]) -> None:
        """Correct its suite, now that all suites that failed are known."""
        if self.trace.suite and not (self.suite and self.is_placed):
            self.suite = self._suite_by_file(self.trace.suite, failed)
        if f"test_{self.package}" in failed and (self.suite not in failed or "/" not in str(self.suite)):
            self.suite = f"test_{self.package}"
        elif self.suite not in failed and self.block in failed:
            self.suite = self.block  # the suite runs another file

    def _suite_by_file(self, file: str, failed: Collection[str]) -> str | None:
        runner = _RUN_BY.get(file.partition("/")[0], file)
        if file in failed:
            return file
        if self.suite and self.suite.startswith(runner):  # such as test_jit_legacy, which imports test_jit
            return self.suite
        return runner if runner in failed or not (failed or self.suite) else self.suite


class Results:
    """The suites of one build, and their cases."""

    def __init__(self) -> None:
        self.suites: dict[str, str | None] = {}  # the failed ones, with their signals
        self.uncounted: dict[str, None] = {}  # those of them whose failures the easyblock could not count
        self.open: dict[str, str | None] = {}  # the suites that have begun and not ended, and since when
        self.running: str | None = None
        self.printing: str | None = None
        self.has_suites = False
        self.ended_well = False  # by the last summary
        self.is_full = False
        self._lines: dict[str, int] = {}  # that first call each suite failed
        self._traces: dict[str, Trace] = {}  # errors outside any case
        self._clean: set[str] = set()  # the suites that ended on a good summary
        self._partly_run: set[str] = set()
        self._importers: dict[str, str] = {}
        self._maybe_cut: set[str] = set()
        self._with_cases: set[str | None] = set()
        self._died: dict[str | None, str] = {}  # the signals of suites that crashed outside any test

        self.started: Case | None = None  # the test that has begun and not ended
        self.talking: Case | None = None  # the same, once it has printed something
        self.last_failed: Case | None = None
        self.pending: dict[_CaseKey, Case] = {}  # not yet known to belong to any suite
        self.in_section = False  # below one of pytest's headings, such as FAILURES
        self.in_reruns = False
        self._is_retrying = False
        self._cases: dict[_CaseKey, Case] = {}
        self._unsummed: list[_CaseKey] = []  # the pending ones since the last summary
        self._recent: dict[tuple[str | None, str], Case] = {}
        self._recovered: set[_CaseKey] = set()
        self._retried: set[tuple[str | None, str]] = set()  # the cases whose second attempt is yet to come
        self._rerun: tuple[str | None, str] | None = None
        self._passed_on_rerun: set[tuple[str | None, str]] = set()
        self._crashed: Case | None = None  # the runner has yet to give its name for the signal
        self._signal: str | None = None  # of a process whose test is not named yet

    @property
    def has_failures(self) -> bool:
        return bool(self.suites or self._cases or self.pending)

    @property
    def awaits_a_pass(self) -> bool:
        """Whether the next test that passes may change anything."""
        return bool(self.started or self.talking or self._rerun or self._retried)

    # Suites

    def suite_is_announced(self, suite: str, stamp: str | None) -> None:
        self.has_suites = True
        if len(self.open) < MAX_CASES:
            self.open[suite] = stamp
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

    def retry_begins(self, says_how_it_went: bool) -> None:
        self._is_retrying = True
        self._retried = set() if says_how_it_went else set(self._recent)

    def suite_ends(self, suite: str) -> None:
        """Take note that the output of a suite ends here."""
        if self.pending:
            self._assign_pending(suite)
        if self.ended_well:
            self.suite_passed(suite)
        self.ended_well = self._is_retrying = self.in_reruns = False
        self.running = self.printing = self.talking = self._crashed = self._rerun = None
        self._retried = set()

    def suite_passed(self, suite: str) -> None:
        self._traces.pop(suite, None)
        if len(self._clean) < MAX_CASES:
            self._clean.add(suite)

    def suite_failed(
        self, suite: str, line: int, signal: str | None = None, *, is_whole: bool = True, is_uncounted: bool = False
    ) -> None:
        """Take note of a failed suite. Unless `is_whole`, the text may start or stop within its name."""
        if suite not in self.suites:
            if len(self.suites) >= MAX_CASES:
                self.is_full = True
                return
            self._lines[suite] = line
            if not is_whole:
                self._maybe_cut.add(suite)
        self.suites[suite] = signal or self.suites.get(suite)
        if is_uncounted:
            self.uncounted[suite] = None

    def explain_suite(self, suite: str, trace: Trace) -> None:
        if len(self._traces) < MAX_CASES:
            self._traces[suite] = self._traces.get(suite, NO_TRACE).joined(trace)

    def stands_in(self, file: str, suite: str | None) -> None:
        """A traceback of that file stood in the output of this suite, which may have imported it."""
        if suite and len(self._importers) < MAX_CASES:
            self._importers[suite] = file

    def printer_before(self, failed: str) -> str:
        """Name the suite whose output stands above the line that calls one failed, which may open the closing list."""
        if self.printing:
            return self.printing
        is_explained = failed in self._traces or failed in self._with_cases
        return self.running if self.running and is_explained else failed

    def signal_of(self, suite: str) -> str | None:
        """Give what ended a suite's last process, on import or on exit. The runner does not always repeat that."""
        return self._died.pop(suite, None) if self._signal else None

    def runner_says_failed(self, suite: str, signal: str | None) -> None:
        if self.printing in (None, suite):
            self.suite_ends(self.printer_before(suite))
        self.started = self._signal = None
        self.open.pop(suite, None)
        if signal and self.last_failed and self.last_failed.signal and self.last_failed.suite == suite:
            self.last_failed.signal = signal  # the runner calls SIGABRT SIGIOT

    def summary(self, is_good: bool) -> None:
        """Take note of the closing line of one run of unittest or pytest."""
        if self._unsummed:
            self._sum_up(is_good)
        self.ended_well = is_good
        self._died.pop(self.printing or self.running, None)  # it was only a child process
        self.started = self.talking = self._crashed = None
        self.in_section = self.in_reruns = False
        if not self.printing:
            self.open.pop(self.running or "", None)

    def _sum_up(self, is_good: bool) -> None:
        cases = {key: self.pending[key] for key in self._unsummed if key in self.pending}
        # If one failure has a proper heading, so have all.
        has_proper_heading = any(case and not case.is_hearsay for case in (*cases.values(), self.last_failed))
        for key, case in cases.items():
            if (is_good or (case.is_hearsay and has_proper_heading)) and not (case.is_summed or case.signal):
                del self.pending[key]  # only something that a passing test printed
            case.is_summed = True
        self._unsummed = []

    def _assign_pending(self, suite: str | None) -> None:
        for case in self.pending.values():
            case.suite, case.is_placed = suite, case.block is not None
            known = self._cases.setdefault((suite, case.cls, case.name), case)
            if known is not case:
                known.absorb(case)
        self._with_cases.add(suite)
        self.pending, self._unsummed = {}, []

    # Cases

    def case_starts(self, suite: str | None, cls: str | None, name: str) -> None:
        self.started, self.talking, self._signal = Case(suite, cls, name, self.printing), None, None
        self.ended_well = False

    def case_failed(self, suite: str | None, cls: str | None, name: str, is_listed: bool = False) -> Case:
        """`is_listed` is for a name in a closing list, which need not be of the suite that ran last."""
        key = suite, cls, name
        cases = self._cases if suite or is_listed else self.pending
        case = cases.get(key)
        if case is None:
            case = Case(suite, cls, name, self.printing)
            if len(self._cases) + len(self.pending) >= MAX_CASES:
                self.is_full = True
                return case
            cases[key] = case
            if cases is self.pending:
                self._unsummed.append(key)
        if suite:
            self._with_cases.add(suite)
            if banner := self.pending.pop((None, cls, name), None):
                case.absorb(banner)
        if not is_listed:
            self._recent[cls, name] = case
        case.passed, case.signal = False, case.signal or self._signal
        self.started = self.talking = self._signal = self._crashed = self._rerun = None
        self._retried.discard((cls, name))
        self.last_failed, self.ended_well = case, False
        return case

    def take_recent(self) -> list[Case]:
        """Give the cases that have failed since this was last asked."""
        recent, self._recent = self._recent, {}
        return list(recent.values())

    def attempt_counts(self, cls: str | None, name: str) -> bool:
        """pytest gives a traceback under a banner, also for attempts that do not count."""
        return not self.in_reruns and (cls, name) not in self._passed_on_rerun

    def case_reruns(self, cls: str | None, name: str) -> None:
        self.started, self._rerun = None, (cls, name)

    def case_passed(self, suite: str | None, cls: str | None, name: str) -> None:
        self.started = None
        if self._rerun == (cls, name):
            self._passed_on_rerun.add((cls, name))
        self._rerun = None
        self._retried.discard((cls, name))
        if case := (self._cases if suite else self.pending).get((suite, cls, name)):
            # The same id may run again under another backend, which is no second chance.
            case.passed = True
            if self._is_retrying:
                self.case_recovered(suite or self.running, cls, name)

    def case_recovered(self, suite: str | None, cls: str | None, name: str) -> None:
        if len(self._recovered) < 3 * MAX_CASES:
            self._recovered.update({(suite, cls, name), (None, cls, name), (None, None, name)})
        self.pending.pop((None, cls, name), None)

    def name_recovered(self, name: str) -> None:
        for _, cls, _ in [key for key in self.pending if key[2] == name]:
            self.case_recovered(self.running, cls, name)

    def crash(self, signal: str) -> Case | None:
        """Give the case that has died of a signal, if that is news."""
        if started := self.started:
            self._crashed = self.case_failed(started.suite, started.cls, started.name)
            self._crashed.signal = signal
            return self._crashed
        if self._crashed:
            self._crashed.signal = signal
        else:
            self._signal = self._died[self.printing or self.running] = signal
        return None

    # The verdict

    def unfinished(self) -> tuple[str, str | None] | None:
        """Give the case, or else the oldest suite, that has begun and not ended, and since when its suite has run."""
        if case := self.started or self.talking:
            suite = case.suite or self.running
            return str(TestId(suite, case.cls, case.name)), self.open.get(suite or "")
        return next(iter(self.open.items()), None)

    def passed_suites(self) -> set[str]:
        last = {self.running} if self.running and self.ended_well else set()
        return (self._clean | last).difference(self._partly_run, self.open, self.suites)

    def failures(self, file: str) -> list[Failure]:
        self._assign_pending(self.running)
        suites = {suite: signal for suite, signal in self.suites.items() if not self._is_half(suite)}
        cases = [case for case in self._cases.values() if self._counts(case)]
        names = sorted({case.name for case in cases})
        cases = [case for case in cases if case.is_whole or not _begins_another(case.name, names)]
        for case in cases:
            case.find_suite(suites)
        only_suite = next(iter(suites)) if len(suites) == 1 and not self.uncounted else None
        by_suite: dict[str | None, list[Failure]] = {suite: [] for suite in suites}
        for case in _merged(cases):
            failure = Failure(case.suite or only_suite, case.cls, case.name, case.signal, line=case.line, file=file)
            by_suite.setdefault(failure.suite, []).append(case.trace.explains(failure))
        for suite, signal in suites.items():
            if not by_suite[suite] or (signal and not any(failure.signal for failure in by_suite[suite])):
                failure = Failure(suite, signal=signal, line=self._lines[suite], file=file)
                by_suite[suite].append(self._trace_of(suite).explains(failure))
        return [failure for failures in by_suite.values() for failure in failures]

    def _is_half(self, suite: str) -> bool:
        return suite in self._maybe_cut and any(
            other != suite and (other.startswith(suite) or other.endswith(suite)) for other in self.suites
        )

    def _trace_of(self, suite: str) -> Trace:
        file = self._importers.get(suite)
        is_of_import = suite not in self._traces and file not in self.suites
        return self._traces.get(file if file and is_of_import else suite, NO_TRACE)

    def _counts(self, case: Case) -> bool:
        if case.is_certain:
            return True
        if (case.suite, case.cls, case.name) in self._recovered:
            return False
        suite_failed = case.suite in self.suites or case.block in self.suites
        return suite_failed or not (case.passed or (case.block or case.suite) in self._clean)


def _begins_another(name: str, sorted_names: list[str]) -> bool:
    after = bisect_right(sorted_names, name)
    return after < len(sorted_names) and sorted_names[after].startswith(name)


def _merged(cases: list[Case]) -> list[Case]:
    """Give each case once, under the fullest of its ids."""
    ids = [TestId(case.suite, case.cls, case.name) for case in cases]
    fullest = fullest_ids(ids)
    kept: dict[TestId, Case] = {}
    for test, case in sorted(zip(ids, cases), key=lambda pair: fullest[pair[0]] != pair[0]):
        if kept.setdefault(fullest[test], case) is not case:
            kept[fullest[test]].absorb(case)
    for test, case in kept.items():
        case.suite, case.cls = test.suite, test.cls
    return list(kept.values())
