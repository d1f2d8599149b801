"""Scores `triage` on whole logs of real failed builds, beside `tail` and buildlog-consultant.

The logs are in the history of vscentrum/vsc-software-stack. real_logs.json has their blobs, and model-made labels.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import ecgen
from benchmarks.harness import report

_LABELS = Path(__file__).with_suffix(".json")
_CLONE_COMMAND = "git clone https://github.com/vscentrum/vsc-software-stack"
_TAIL = 20  # lines, as many as an excerpt may have
_AT_LEAST = {"the line is right": 0.85, "the excerpt has the line": 0.95, "the kind is right": 0.75}
_AT_MOST = {"the kind is wrong": 0.03}


def _consultants_lines(lines: list[str]) -> list[int]:
    from buildlog_consultant.common import find_build_failure_description

    match, _ = find_build_failure_description([f"{line[:1000]}\n" for line in lines])  # it panics on very long ones
    return getattr(match, "linenos", [match.lineno]) if match else []  # those of its Rust part have only one


def _judge(label: dict[str, Any], log: Path) -> dict[str, bool]:
    marked = {number for first, last in label["lines"] for number in range(first, last + 1)}
    lines = log.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
    causes = [cause for build in ecgen.triage(log).runs for cause in build.causes]
    cause = next(iter(causes), None)
    fixes = {fix.id.partition("/")[0] for offering in causes for fix in offering.fixes}  # in any version
    kind = cause.kind if cause else "unknown"
    return {
        "the line is right": cause is not None and cause.line in marked,
        "the excerpt has the line": cause is not None and any(line.line in marked for line in cause.excerpt),
        "the kind is right": kind in label["kinds"],
        "the kind is wrong": kind not in (*label["kinds"], "unknown"),
        "a fix is offered": bool(fixes),
        "a fix is offered that the label does not have": not fixes <= set(label.get("fixes", ())),
        f"tail -n {_TAIL} has the line": max(marked) > len(lines) - _TAIL,
        "buildlog-consultant has the line": not marked.isdisjoint(_consultants_lines(lines)),
    }


def run(scratch: Path) -> None:
    clone = os.environ.get("ECGEN_LOG_CLONE")
    if not clone:
        report("real logs", f"NOT MEASURED. Run `{_CLONE_COMMAND}`, and name that folder with LOG_CLONE=")
        return
    labels, log, counts = json.loads(_LABELS.read_text()), scratch / "build.log", Counter[str]()
    for label in labels:
        blob = subprocess.run(["git", "-C", clone, "cat-file", "blob", label["blob"]], capture_output=True, check=False)
        if blob.returncode:
            report("real logs", f"{clone} lacks the log {label['blob']}", False, "a clone with all branches")
            return
        log.write_bytes(blob.stdout)
        counts.update({mark: int(holds) for mark, holds in _judge(label, log).items()})
    for mark, count in counts.items():
        share = count / len(labels)
        figure = f"{count} of {len(labels)} ({share:.0%})"
        if mark in _AT_LEAST:
            report(mark, figure, share >= _AT_LEAST[mark], f"at least {_AT_LEAST[mark]:.0%}")
        elif mark in _AT_MOST:
            report(mark, figure, share <= _AT_MOST[mark], f"at most {_AT_MOST[mark]:.0%}")
        else:
            report(mark, figure)
