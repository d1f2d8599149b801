"""Times triage on big logs, beside the log parser of the PyTorch easyblock."""

from __future__ import annotations

import hashlib
import re
import resource
import sys
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path

from benchmarks.harness import Command, cost, report
from tests.support import ROOT

MB = 1 << 20
_PEER = """
import sys
from easybuild.easyblocks.pytorch import find_failed_test_names, parse_test_log
text = open(sys.argv[1]).read()
find_failed_test_names(text), parse_test_log(text)
"""
_READING = "import sys; from ecgen.logs.inputs import read_runs; read_runs(sys.argv[1:])"
_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_REAL_RUN = ROOT / "tests" / "data" / "runs" / "2.6.0-pipelogs-xml" / "run_test.log"


def _passing_suite(number: int) -> str:
    """In the form of the real run: every case is listed once before it runs, and once as it passes."""
    suite = f"inductor/test_suite_{number}"
    cases = [f"{suite}.py::TestOpsCPU::test_comprehensive_op{case}_cpu_float32" for case in range(2000)]
    return (
        f"Running {suite} 1/1 ... [2026-01-01 00:00:00]\nPRINTING LOG FILE of {suite} 1/1 (test-reports/a.log)\n"
        f"Running {len(cases)} items in this shard: test/{', test/'.join(cases)}\n\n"
        + "".join(f"{case} PASSED [0.0123s] [{at // 20:3}%]\n" for at, case in enumerate(cases))
        + (
            f"===== {len(cases)} passed in 12.30s =====\n\n"
            f"FINISHED PRINTING LOG FILE of {suite} 1/1 (test-reports/a.log)\n"
        )
    )


@cache
def _failing_suites() -> str:
    return _REAL_RUN.read_text()


@cache
def _around_numbers() -> list[str]:
    """The real run, cut where a name or an error is to get its number."""
    text = re.sub(r"\btest_\w+", "\\g<0>_\0", _failing_suites())
    return re.sub(r"(?m)^\w+Error: .*", "\\g<0> (\0)", text).split("\0")


def mostly_passing(number: int) -> str:
    return _failing_suites() + "".join(_passing_suite(10 * number + at) for at in range(10))


def all_failing(number: int) -> str:
    return _failing_suites()


def all_different(number: int) -> str:
    """Every suite, case and error has a name of its own."""
    return str(number).join(_around_numbers())


def only_short_failures(number: int) -> str:
    """The worst case: no line can be passed over, and each error has words of its own."""
    suite, frame = (
        f"test_suite_{number}",
        '  File "/a/torch/testing/_internal/common_utils.py", line 1, in f\n    g()\n',
    )
    words = (hashlib.sha256(f"{number} {case}".encode()).hexdigest().translate(_LETTERS) for case in range(50))
    errors = {f"test_{number}_{case}": f"RuntimeError: no {it[:9]} for {it[9:18]}" for case, it in enumerate(words)}
    return (
        f"Running {suite} 1/1 ... [2026-01-01 00:00:00]\n===== FAILURES =====\n"
        + "".join(
            f"___ A.{case} ___\nTraceback (most recent call last):\n{frame * 12}{it}\n" for case, it in errors.items()
        )
        + "".join(f"FAILED [0.01s] {suite}.py::A::{case} - {it}\n" for case, it in errors.items())
        + f"===== 50 failed in 1.00s =====\n{suite} 1/1 failed!\n"
    )


def compiling(number: int) -> str:
    """A build step that never gets to the tests."""
    return "".join(
        f"[{number}/9999] Building CXX object a/b{at}.cpp.o\n"
        f"g++ -O2 -Wall -Werror=format -Ia -o a/b{at}.cpp.o -c a/b{at}.cpp\n"
        for at in range(1000)
    )


def write_log(path: Path, megabytes: int, piece: Callable[[int], str]) -> Path:
    with path.open("w") as stream:
        for number in count():
            if stream.tell() >= megabytes * MB:
                break
            stream.write(piece(number))
    return path


def _cpu_seconds(command: Command, cwd: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost(command, cwd)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _kind(piece: Callable[[int], str]) -> str:
    return piece.__name__.replace("_", " ")


def run(scratch: Path) -> None:
    log = scratch / "build.log"
    triage = ["ecgen", "triage", log, "--json"]
    targets = {mostly_passing: 5, compiling: 5, all_failing: 1, all_different: 1, only_short_failures: 1}
    for piece, target in targets.items():
        write_log(log, 200, piece)
        commands = triage, [sys.executable, "-c", _READING, log], [sys.executable, "-c", _PEER, log]
        ours, reading, peer = (_cpu_seconds(command, scratch) for command in commands)
        figure = f"{ours:.1f} s, {peer / ours:.1f} times as fast as the easyblock's parser ({peer:.1f} s)"
        figure += f"; reading alone {reading:.1f} s, {peer / reading:.1f} times"
        report(f"200 MB log, {_kind(piece)}", figure, peer / ours >= target, str(target))
    for piece in (all_different, only_short_failures):
        write_log(log, 1024, piece)
        peak = cost(triage, scratch).megabytes
        report(f"1 GB log, {_kind(piece)}", f"{peak:.0f} MB", peak < 300, "under 300 MB")
