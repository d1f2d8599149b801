"""Times triage on big logs, beside the log parser of the PyTorch easyblock."""

from __future__ import annotations

import sys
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


def write_log(path: Path, megabytes: int, passing_per_failing: int) -> Path:
    """The real run with its planted faults, again and again, between suites that pass."""
    failing, count = _REAL_RUN.read_text(), 0
    with path.open("w") as stream:
        while stream.tell() < megabytes * MB:
            stream.write(failing + "".join(_passing_suite(count + at) for at in range(passing_per_failing)))
            count += passing_per_failing
    return path


def run(scratch: Path) -> None:
    log = scratch / "build.log"
    triage = ["ecgen", "triage", log, "--json"]
    for name, passing in (("mostly passing", 10), ("nothing but failing suites", 0)):
        write_log(log, 200, passing)
        ours, peer = side_by_side([triage, [sys.executable, "-c", _PEER, log]], lambda: scratch, rounds=3)
        ratio = peer.seconds / ours.seconds
        figure = f"{ours.seconds:.1f} s, {ratio:.1f} times as fast as the easyblock's parser ({peer.seconds:.1f} s)"
        report(f"200 MB log, {name}", figure, ratio >= 8, "8")
    big = cost(["ecgen", "triage", write_log(log, 1024, 10), "--json"], scratch)
    report("1 GB log", f"{big.seconds:.1f} s, {big.megabytes:.0f} MB", big.megabytes < 150, "under 150 MB")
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
