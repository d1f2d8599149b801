"""Times triage on big logs, beside the log parser of the PyTorch easyblock."""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path

from benchmarks.harness import cost, report, side_by_side
from tests.support import ROOT

MB = 1 << 20
_PEER = """
import sys
from easybuild.easyblocks.pytorch import find_failed_test_names, parse_test_log
text = open(sys.argv[1]).read()
find_failed_test_names(text), parse_test_log(text)
"""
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


def mostly_passing(number: int) -> str:
    return _failing_suites() + "".join(_passing_suite(10 * number + at) for at in range(10))


def all_failing(number: int) -> str:
    return _failing_suites()


def all_different(number: int) -> str:
    """Every suite, case and error has a name of its own."""
    text = re.sub(r"\btest_\w+", rf"\g<0>_{number}", _failing_suites())
    return re.sub(r"(?m)^\w+Error: .*", rf"\g<0> ({number})", text)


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


def run(scratch: Path) -> None:
    log = scratch / "build.log"
    triage = ["ecgen", "triage", log, "--json"]
    for piece in (mostly_passing, all_failing, all_different, only_short_failures, compiling):
        write_log(log, 200, piece)
        ours, peer = side_by_side([triage, [sys.executable, "-c", _PEER, log]], lambda: scratch, rounds=3)
        ratio = peer.seconds / ours.seconds
        figure = f"{ours.seconds:.1f} s, {ratio:.1f} times as fast as the easyblock's parser ({peer.seconds:.1f} s)"
        report(f"200 MB log, {piece.__name__.replace('_', ' ')}", figure, ratio >= 8, "8")
    big = cost(["ecgen", "triage", write_log(log, 1024, all_different), "--json"], scratch)
    report(
        "1 GB log, all different", f"{big.seconds:.1f} s, {big.megabytes:.0f} MB", big.megabytes < 150, "under 150 MB"
    )
    times = []
    for megabytes in (50, 200):
        log.write_bytes(b"FAILED a/test_b.py::C::test_d (1 failed) test_x failed " * (megabytes * MB // 55))
        times.append(cost(triage, scratch).seconds)
    report(
        "one line of 50 MB and of 200 MB",
        f"{times[0]:.1f} s and {times[1]:.1f} s",
        times[1] < 5 * times[0],
        "in proportion",
    )
