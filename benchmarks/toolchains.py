"""Bumps easyconfigs to a sibling's toolchain and CUDA, and compares the dependencies with upstream's."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ecgen, fresh, report, side_by_side
from tests.support import EASYCONFIGS, PYTORCH, ROOT, SOURCE_BUILDS, parsed

# No rule was written with an eye on the bumps that end in these.
HELD_OUT = ("2022b", "2025a")


class Compared(NamedTuple):
    """One new file against upstream's."""

    shared: int  # how many dependencies both have
    wrong: list[str]
    lacking: list[str]  # those that only upstream's has
    lost_comments: set[str]


def robot_path_without_pytorch(folder: Path) -> Path:
    shutil.copytree(EASYCONFIGS, folder / "robot", ignore=shutil.ignore_patterns("PyTorch", "*.patch", "__pycache__"))
    return folder / "robot"


def knowledge_without(target: Path, folder: Path) -> Path:
    """The observed layer, less the easyconfig that is to be made."""
    shutil.copytree(ROOT / "knowledge" / "observed", folder / "observed")
    for path in (folder / "observed").iterdir():
        layer = json.loads(path.read_text())
        layer["easyconfigs"] = [seen for seen in layer["easyconfigs"] if seen["file"] != target.name]
        path.write_text(json.dumps(layer))
    return folder


def _versions(path: Path) -> dict[str, str]:
    values = parsed(path)
    return {entry[0]: entry[1] for entry in values["dependencies"] + values["builddependencies"]}


def compare(old: Path, new: Path, robot: Path, scratch: Path) -> Compared:
    start, theirs = Path(shutil.copy(old, fresh(scratch))), _versions(new)
    options = ["--version", parsed(new)["version"], "--toolchain", f"foss/{parsed(new)['toolchain']['version']}"]
    options += ["--cuda", theirs.get("CUDA", "none"), "--robot-paths", robot]
    options += ["--no-builtin-knowledge", "--knowledge", knowledge_without(new, fresh(scratch))]
    path = Path(ecgen("bump", start, *options)["easyconfigs"][0]["path"])
    ours = _versions(path)
    shared = ours.keys() & theirs.keys()
    wrong = [f"{name} {ours[name]}, not {theirs[name]}" for name in sorted(shared) if ours[name] != theirs[name]]
    lost = set(re.findall("# .*", start.read_text())) - set(re.findall("# .*", path.read_text()))
    has_same_cuda = ("CUDA" in _versions(old)) == ("CUDA" in theirs)
    return Compared(len(shared), wrong, sorted(theirs.keys() - shared), lost if has_same_cuda else set())


def pairs(is_held_out: bool) -> list[tuple[Path, Path]]:
    """Each way from one easyconfig to another of its version."""
    return [
        (old, new)
        for old, new in permutations(SOURCE_BUILDS, 2)
        if old.name.split("-")[1] == new.name.split("-")[1] and any(map(new.name.count, HELD_OUT)) == is_held_out
    ]


def dependencies(scratch: Path) -> None:
    robot = robot_path_without_pytorch(scratch)
    for label, is_held_out in (("studied", False), ("held-out", True)):
        results = [compare(old, new, robot, scratch) for old, new in pairs(is_held_out)]
        total, wrong = sum(it.shared for it in results), Counter(text for it in results for text in it.wrong)
        right = total - sum(wrong.values())
        lacking = Counter(name for it in results for name in it.lacking)
        name = f"{len(results)} {label} bumps"
        report(f"{name}, versions as upstream's", f"{right} of {total} {dict(wrong)}", right >= 0.97 * total, "97%")
        both = [(_versions(old), _versions(new)) for old, new in pairs(is_held_out)]
        same = [old[each] == new[each] for old, new in both for each in old.keys() & new.keys()]
        report(f"{name}, versions that a copy has right", f"{sum(same)} of {len(same)}")
        report(f"{name}, files with every version right", str(sum(not it.wrong for it in results)))
        report(f"{name}, dependencies that only upstream's has", f"{sum(lacking.values())} {dict(lacking)}")
        lost = sum(len(it.lost_comments) for it in results)
        report(f"{name}, comments lost", str(lost), not lost, "none")


def speed(scratch: Path) -> None:
    name = "PyTorch-2.1.2-foss-2023a.eb"
    ours = ["ecgen", "bump", name, "--toolchain", "foss/2023b"]
    peer = ["eb", name, "--try-toolchain", "foss,2023b", "--try-update-deps", "--experimental", "--copy-ec", "new.eb"]
    mine, theirs = side_by_side(
        [ours, peer], lambda: Path(shutil.copy(PYTORCH / name, fresh(scratch))).parent, rounds=3
    )
    ratio = theirs.seconds / mine.seconds
    figure = f"{mine.seconds:.1f} s, {ratio:.0f} times as fast as eb --try-update-deps ({theirs.seconds:.0f} s)"
    report("bump to a new toolchain", figure, ratio >= 10, "10")
