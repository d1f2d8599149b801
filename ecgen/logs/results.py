"""Keeps track of the tests of one build, and decides in the end which of them failed."""

from __future__ import annotations

from ecgen.logs.model import Failure

MAX_CASES = 50_000  # keeps the memory bounded, whatever the log
_CaseKey = tuple["str | None", "str | None", str]


class Case:
    """A test that has started or failed, and how far to trust that."""

    def __init__(self, suite: str | None, cls: str | None, name: str) -> None:
        self.suite = suite
        self.cls = cls
        self.name = name
        self.block: str | None = None  # the suite whose output it was printed in
        self.package = (suite or "").partition("/")[0]  # of its file: test_jit runs all of jit/
        self.signal: str | None = None
        self.message: str | None = None
        self.is_summed = False  # a failing summary followed it
        self.is_certain = False  # the runner says that it fails every time
        self.is_hearsay = False  # the line may be no more than what a test printed
        self.is_whole = True  # False if the text may stop within the name
        self.passed = False  # later on


class Results:
    """The suites and cases of one build."""

    def __init__(self) -> None:
        self.suites: dict[str, str | None] = {}  # the failed ones, with their signals
        self.uncounted: dict[str, None] = {}
        self.errors: dict[str, None] = {}
        self.running: str | None = None
        self.printing: str | None = None
        self.started: Case | None = None  # the test that has begun and not ended
        self.talking: Case | None = None  # the same, once it has printed something
        self.latest: Case | None = None  # the failure that the next message belongs to
        self.last_failed: Case | None = None
        self.is_retrying = False
        self.in_reruns = False
        self._cases: dict[_CaseKey, Case] = {}
        self._pending: dict[_CaseKey, Case] = {}  # not yet known to belong to any suite
        self._recovered: set[_CaseKey] = set()
        self._rerun: tuple[str | None, str] | None = None
        self._passed_on_rerun: set[tuple[str | None, str]] = set()
        self._clean: set[str] = set()  # suites that ended on a good summary
        self._last_summary_was_good = False
        self._error: str | None = None
        self._signal: str | None = None  # of a process whose test is not named yet
        self._messages: dict[str, str] = {}
        self._maybe_cut: set[str] = set()

    # Suites

    def suite_begins(self, suite: str, is_printed: bool) -> None:
        if is_printed or not self.printing:  # suites run side by side, and announce it at any time
            if self.running and not self.printing and not is_printed:
                self.suite_ends(self.running)
            self.running = suite
            self.printing = suite if is_printed else None
            self._error = None

    def suite_ends(self, suite: str) -> None:
        self._assign_pending(suite)
        if self._last_summary_was_good:
            self._clean.add(suite)
        self._last_summary_was_good = self.is_retrying = self.in_reruns = False
        self.running = self.printing = self.latest = self.talking = None

    def runner_says_failed(self, suite: str, signal: str | None, is_whole: bool) -> None:
        started = self.started
        if signal and started and (started.suite or started.block or suite) == suite:
            self.crash(signal)
        if self._error:
            self._messages.setdefault(suite, self._error)
        if self.printing in (None, suite):
            self.suite_ends(suite)
        self.started = self._error = self._signal = None
        self.suite_failed(suite, signal, is_whole)
        if signal and self.last_failed and self.last_failed.signal and self.last_failed.suite == suite:
            self.last_failed.signal = signal  # the runner calls SIGABRT SIGIOT

    def suite_failed(self, suite: str, signal: str | None = None, is_whole: bool = True) -> None:
        if not is_whole and suite not in self.suites:
            self._maybe_cut.add(suite)
        if len(self.suites) < MAX_CASES:
            self.suites[suite] = signal or self.suites.get(suite)

    def summary(self, is_good: bool) -> None:
        """The closing line of one run of unittest or pytest."""
        # If a failure is properly told, so are all.
        told = (*self._pending.values(), *filter(None, [self.last_failed]))
        is_told = any(not case.is_hearsay for case in told)
        for key, case in list(self._pending.items()):
            if (is_good or (case.is_hearsay and is_told)) and not (case.is_summed or case.signal):
                del self._pending[key]  # only something that a passing test printed
            case.is_summed = True
        self._last_summary_was_good = is_good
        self.started = self.talking = self.latest = None
        self.in_reruns = False

    def _assign_pending(self, suite: str | None) -> None:
        for case in self._pending.values():
            case.suite = case.suite or suite
            known = self._cases.setdefault((case.suite, case.cls, case.name), case)
            known.signal, known.message = known.signal or case.signal, known.message or case.message
        self._pending = {}

    # Cases

    def case_starts(self, suite: str | None, cls: str | None, name: str) -> None:
        self.started, self.talking, self._signal = Case(suite, cls, name), None, None
        self.started.block = self.printing

    def is_pending(self, cls: str | None, name: str) -> bool:
        return (None, cls, name) in self._pending

    def case_failed(self, suite: str | None, cls: str | None, name: str, is_listed: bool = False) -> Case:
        """`is_listed` is for a name in a closing list, which need not be of the suite that ran last."""
        cases = self._cases if suite or is_listed else self._pending
        case = cases.get((suite, cls, name))
        if case is None:
            case = Case(suite, cls, name)
            case.block = self.printing
            if len(self._cases) + len(self._pending) < MAX_CASES:
                cases[suite, cls, name] = case
        if suite and (banner := self._pending.pop((None, cls, name), None)):
            case.message = banner.message or case.message
        case.passed, case.signal, self._signal, self.talking = False, case.signal or self._signal, None, None
        self.started, self.latest, self.last_failed = None, case, case
        return case

    def case_is_detailed(self, cls: str | None, name: str) -> None:
        """pytest gives a traceback under a banner, also for attempts that do not count."""
        self.latest = None
        if not self.in_reruns and (cls, name) not in self._passed_on_rerun:
            self.case_failed(None, cls, name)

    def case_reruns(self, cls: str | None, name: str) -> None:
        self.started, self._rerun = None, (cls, name)

    def case_passed(self, suite: str | None, cls: str | None, name: str) -> None:
        self.started = None
        if self._rerun == (cls, name):
            self._passed_on_rerun.add((cls, name))
        if case := (self._cases if suite else self._pending).get((suite, cls, name)):
            # The same id may run again under another backend, which is no second chance.
            case.passed = True
            if self.is_retrying:
                self.case_recovered(suite or self.running, cls, name)

    def case_recovered(self, suite: str | None, cls: str | None, name: str) -> None:
        self._recovered.update({(suite, cls, name), (None, cls, name), (None, None, name)})
        self._pending.pop((None, cls, name), None)

    def name_recovered(self, name: str) -> None:
        for _, cls, _ in [key for key in self._pending if key[2] == name]:
            self.case_recovered(self.running, cls, name)

    def crash(self, signal: str) -> None:
        if started := self.started:
            self.case_failed(started.suite, started.cls, started.name).signal = signal
        elif self.latest and self.latest.signal:
            self.latest.signal = signal
        else:
            self._signal = signal

    def exception(self, line: str) -> None:
        self._error = line[:500]
        if len(self.errors) < 200:
            self.errors[self._error] = None
        if self.latest:
            self.latest.message = self._error

    # The verdict

    def failures(self) -> list[Failure]:
        self._assign_pending(self.running)
        suites = {suite: signal for suite, signal in self.suites.items() if not self._is_half(suite)}
        cases = [case for case in self._cases.values() if self._counts(case)]
        names = {case.name for case in cases}
        cases = [case for case in cases if case.is_whole or not _begins_another(case.name, names)]
        for case in cases:
            if f"test_{case.package}" in suites and (case.suite not in suites or "/" not in str(case.suite)):
                case.suite = f"test_{case.package}"
            elif case.suite not in suites and case.block in suites:
                case.suite = case.block  # the suite runs another file
        found: dict[str | None, list[Failure]] = {suite: [] for suite in suites}
        for case in _merged(cases):
            suite = case.suite or (next(iter(suites)) if len(suites) == 1 and not self.uncounted else None)
            found.setdefault(suite, []).append(Failure(suite, case.cls, case.name, case.signal, case.message))
        for suite, signal in suites.items():
            if not found[suite] or (signal and not any(failure.signal for failure in found[suite])):
                found[suite].append(Failure(suite, signal=signal, message=self._messages.get(suite)))
        return [failure for failures in found.values() for failure in failures]

    def _counts(self, case: Case) -> bool:
        if case.is_certain:
            return True
        if (case.suite, case.cls, case.name) in self._recovered:
            return False
        suite_failed = case.suite in self.suites or case.block in self.suites
        return suite_failed or not (case.passed or (case.block or case.suite) in self._clean)

    def _is_half(self, suite: str) -> bool:
        return suite in self._maybe_cut and any(
            other != suite and (other.startswith(suite) or other.endswith(suite)) for other in self.suites
        )


def _begins_another(name: str, names: set[str]) -> bool:
    return any(other != name and other.startswith(name) for other in names)


def _merged(cases: list[Case]) -> list[Case]:
    """One case may be named several times, with more or less of its id. The fullest stays."""
    by_name: dict[str, list[Case]] = {}
    for case in sorted(cases, key=lambda case: (case.suite is None, case.cls is None)):
        fuller = by_name.setdefault(case.name, [])
        if case.suite and case.cls:
            fuller.append(case)
        elif same := next((it for it in fuller if _agree(it.suite, case.suite) and _agree(it.cls, case.cls)), None):
            same.cls, same.message, same.signal = (
                same.cls or case.cls,
                same.message or case.message,
                same.signal or case.signal,
            )
        else:
            fuller.append(case)
    return [case for fuller in by_name.values() for case in fuller]


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other
