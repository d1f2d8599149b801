"""How many of upstream's patches are found from the error that they quote, in a made-up failure of another test."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import ecgen
from benchmarks.harness import report
from ecgen.diagnosis.group import is_telling
from tests.support import PYTORCH

_QUOTE = re.compile(r"(?:[\w.]*(?:Error|Exception|Exceeded)|error): .*")
_DIFF_BEGINS = re.compile(r"(?m)^(?:diff |--- \S|Index: )")


def _log_with(error: str) -> str:
    if error.startswith("error"):
        return f"FAILED: a.o\n/b/made_up.cpp:1:2: {error}\nninja: build stopped: subcommand failed.\n"
    return f"FAILED test_made_up.py::TestMadeUp::test_made_up - {error}\n"


def run(scratch: Path) -> None:
    descriptions = {it.name: _DIFF_BEGINS.split(it.read_text(errors="replace"))[0] for it in PYTORCH.glob("*.patch")}
    log, counts = scratch / "build.log", Counter[str]()
    for name, description in descriptions.items():
        if not (quote := _QUOTE.search(description)):
            continue
        error = quote[0].strip().rstrip('"`')
        log.write_text(_log_with(error))
        cause = ecgen.triage(log, no_builtin_knowledge=True, robot_paths=PYTORCH.parents[1]).runs[0].causes[0]
        offered = [fix.value for fix in cause.fixes if fix.kind == "patch"]
        if name in offered:
            counts["found"] += 1
        else:
            counts[f"not offered, kind {cause.kind}" if is_telling(error) else "the quote tells nothing"] += 1
        start = error.partition(": ")[2][:25]
        counts["offers of a patch that lacks the quote"] += sum(start not in descriptions[it] for it in offered)
    for what, count in sorted(counts.items()):
        report(what, str(count))
