"""Leaves out each easyconfig that has a sibling, and predicts its patches from the others in its folder."""

from __future__ import annotations

import shutil
from collections import Counter
from pathlib import Path

from benchmarks.harness import ecgen, fresh, report
from benchmarks.replay import nearest
from tests.support import PYTORCH, SOURCE_BUILDS, parsed, stripped


def siblings_of(path: Path) -> list[Path]:
    return [other for other in SOURCE_BUILDS if other != path and other.name.split("-")[1] == path.name.split("-")[1]]


def run(scratch: Path) -> None:
    count: Counter[str] = Counter()
    left_out = [path for path in SOURCE_BUILDS if siblings_of(path)]
    for path in left_out:
        folder = fresh(scratch)
        for sibling in siblings_of(path):
            shutil.copy(sibling, folder)
        (folder / path.name).write_bytes(stripped(path))
        options = ("--dry-run", "--no-builtin-knowledge", "--robot-paths", PYTORCH)
        result = ecgen("update", folder / path.name, *options)["easyconfigs"][0]
        applied, suggested = (
            {change["value"] for change in result[key] if change["kind"] == "patch"}
            for key in ("changes", "suggestions")
        )
        truth, copied = (set(parsed(each)["patches"]) for each in (path, nearest(path, siblings_of(path))))
        known = {name for sibling in siblings_of(path) for name in parsed(sibling)["patches"]}
        count.update(truth=len(truth), applied=len(applied), right=len(applied & truth), copied=len(copied))
        count.update(copied_right=len(copied & truth), uncovered=len(known - applied - suggested))
    for name, ours, theirs in (("precision", "applied", "copied"), ("recall", "truth", "truth")):
        value, baseline = count["right"] / count[ours], count["copied_right"] / count[theirs]
        figure = f"{value:.3f} (copying the nearest sibling: {baseline:.3f})"
        report(f"{len(left_out)} files left out, {name}", figure, value >= 0.97, "0.97")
    report("patches of siblings neither applied nor suggested", str(count["uncovered"]), not count["uncovered"], "none")
