"""Adds to and removes from every easyconfig of upstream's, and lets EasyBuild's parser judge the result."""

from __future__ import annotations

from collections import defaultdict
from multiprocessing import Pool
from pathlib import Path

from benchmarks.harness import report
from tests.easyconfig.trials import all_easyconfigs, verdicts


def run(_: Path) -> None:
    paths = all_easyconfigs()
    files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with Pool() as pool:
        for path, found in zip(paths, pool.imap(verdicts, paths, chunksize=50)):
            for trial, verdict in found.items():
                files[trial][verdict].append(path.name)
    for trial, by_verdict in sorted(files.items()):
        total, wrong, refused = sum(map(len, by_verdict.values())), by_verdict["wrong"], by_verdict["refused"]
        report(f"{trial} on {total} easyconfigs, wrong", _count(wrong), not wrong, "none")
        report("  refused", _count(refused), len(refused) < 0.05 * total, "under 5%")
        report("  right, but with a new pycodestyle finding", _count(by_verdict["restyled"]))
        report("  right, but laid out otherwise after add and remove", _count(by_verdict["inexact"]))


def _count(names: list[str]) -> str:
    return f"{len(names)}, such as {', '.join(names[:3])}" if names else "0"
