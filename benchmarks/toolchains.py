"""Bumps three easyconfigs to the next toolchain, and compares the dependencies with upstream's."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from benchmarks.harness import ecgen, fresh, report, side_by_side
from tests.support import EASYCONFIGS, PYTORCH, parsed

BUMPS = [("2.0.1", "2022a", "2022b"), ("2.1.2", "2023a", "2023b"), ("2.9.1", "2025a", "2025b")]


def robot_path_without_pytorch(folder: Path) -> Path:
    shutil.copytree(EASYCONFIGS, folder / "robot", ignore=shutil.ignore_patterns("PyTorch", "*.patch", "__pycache__"))
    return folder / "robot"


def _versions(path: Path) -> dict[str, str]:
    values = parsed(path)
    return {entry[0]: entry[1] for entry in values["dependencies"] + values["builddependencies"]}


def compare(version: str, old: str, new: str, robot: Path, folder: Path) -> tuple[int, list[str], set[str]]:
    """How many dependencies both files have, those of them that differ, and the comments that were lost."""
    start = Path(shutil.copy(PYTORCH / f"PyTorch-{version}-foss-{old}.eb", folder))
    result = ecgen("bump", start, "--toolchain", f"foss/{new}", "--robot-paths", robot, "--no-builtin-knowledge")
    path = Path(result["easyconfigs"][0]["path"])
    ours, theirs = _versions(path), _versions(PYTORCH / path.name)
    shared = ours.keys() & theirs.keys()
    lost = set(re.findall("# .*", start.read_text())) - set(re.findall("# .*", path.read_text()))
    return (
        len(shared),
        [f"{name} {ours[name]}, not {theirs[name]}" for name in shared if ours[name] != theirs[name]],
        lost,
    )


def run(scratch: Path) -> None:
    robot = robot_path_without_pytorch(scratch)
    results = [compare(*bump, robot, fresh(scratch)) for bump in BUMPS]
    total, wrong = sum(count for count, _, _ in results), [text for _, texts, _ in results for text in texts]
    lost = sum(len(comments) for _, _, comments in results)
    share = 1 - len(wrong) / total
    report("dependency versions as upstream's", f"{total - len(wrong)} of {total} {wrong or ''}", share >= 0.95, "95%")
    report("comments lost", str(lost), not lost, "none")

    name = "PyTorch-2.1.2-foss-2023a.eb"
    ours = ["ecgen", "bump", name, "--toolchain", "foss/2023b"]
    peer = ["eb", name, "--try-toolchain", "foss,2023b", "--try-update-deps", "--experimental", "--copy-ec", "new.eb"]
    mine, theirs = side_by_side(
        [ours, peer], lambda: Path(shutil.copy(PYTORCH / name, fresh(scratch))).parent, rounds=3
    )
    ratio = theirs.seconds / mine.seconds
    figure = f"{mine.seconds:.1f} s, {ratio:.0f} times as fast as eb --try-update-deps ({theirs.seconds:.0f} s)"
    report("bump to a new toolchain", figure, ratio >= 10, "10")
