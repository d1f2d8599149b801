"""Runs all the benchmarks, or those named. Exits with 1 if a target is missed."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    bumps,
    check,
    commands,
    contrib,
    cuda_pairs,
    cures,
    ecosystem,
    followups,
    harness,
    hook,
    logs,
    named_patches,
    packages,
    quotes,
    real_bumps,
    real_logs,
    refs,
    replay,
    siblings,
    skips,
    sync,
    toolchains,
)

BENCHMARKS = {
    "ecosystem": ecosystem.run,
    "check": check.run,
    "contrib": contrib.run,
    "followups": followups.run,
    "replay": replay.run,
    "refs": refs.run,
    "siblings": siblings.run,
    "named-patches": named_patches.run,
    "sync": sync.run,
    "quotes": quotes.run,
    "real-logs": real_logs.run,
    "cures": cures.run,
    "commands": commands.speed,
    "scaling": commands.scaling,
    "logs": logs.run,
    "hook": hook.run,
    "bumps": bumps.verdicts,
    "bump-speed": bumps.speed,
    "real-bumps": real_bumps.run,
    "packages": packages.run,
    "skips": skips.run,
    "toolchains": toolchains.dependencies,
    "cuda-pairs": cuda_pairs.run,
    "toolchain-speed": toolchains.speed,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="ecgen-bench-") as scratch:
            BENCHMARKS[name](Path(scratch))
    sys.exit(bool(harness.misses))
