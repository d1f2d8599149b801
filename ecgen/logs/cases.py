"""A case that a log names, perhaps several times and with more or less of its id."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from ecgen.logs.trace import NO_TRACE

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
        self.trace = self.trace.joined(other.trace)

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


def merged(cases: list[Case]) -> list[Case]:
    """Each case once, under the fullest of its ids."""
    counts = Counter(case.name for case in cases)
    kept = set(_fullest([case for case in cases if counts[case.name] > 1]))
    return [case for case in cases if counts[case.name] == 1 or case in kept]


def _fullest(cases: list[Case]) -> Iterator[Case]:
    by_part: dict[tuple[str | None, str | None, str], Case] = {}
    without_class: dict[str, Case] = {}
    for case in sorted(cases, key=lambda case: (case.suite is None, case.cls is None)):
        same = by_part.get((case.suite, case.cls, case.name))
        if same is None and case.suite is None:
            same = without_class.pop(case.name, None)
        if same:
            same.absorb(case)
            continue
        yield case
        for suite in (case.suite, None):
            by_part.setdefault((suite, case.cls, case.name), case)
            by_part.setdefault((suite, None, case.name), case)
        if case.cls is None:
            without_class.setdefault(case.name, case)
