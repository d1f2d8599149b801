"""Makes each of upstream's easyconfigs from its twin with or without CUDA, and compares the dependencies."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ecgen
from benchmarks.harness import fresh, report
from tests.support import EASYCONFIGS, parsed


class Listed(NamedTuple):
    version: object
    has_cuda: bool


class Outcome(NamedTuple):
    """One direction of one pair."""

    has_pytorch: bool
    refusal: str = ""
    wrong: tuple[str, ...] = ()
    other_versions: tuple[str, ...] = ()
    also_following: tuple[str, ...] = ()  # they have both forms, but upstream's build with CUDA takes the plain one
    lacking: tuple[str, ...] = ()  # only upstream's file has them


def dependencies_of(path: Path) -> dict[str, Listed]:
    """As EasyBuild's own parser reads them."""
    values = parsed(path)
    entries = (*values.get("dependencies", ()), *values.get("builddependencies", ()))
    suffix = values.get("versionsuffix", "")
    return {
        name: Listed(version, "CUDA" in str(rest[:1]).replace("%(versionsuffix)s", suffix))
        for name, version, *rest in entries
    }


def followers(plain: Path, with_cuda: Path) -> set[str]:
    without, within = dependencies_of(plain), dependencies_of(with_cuda)
    return {name for name in without.keys() & within.keys() if within[name].has_cuda and not without[name].has_cuda}


def pairs(robot: Path) -> Iterator[tuple[Path, Path]]:
    """Those whose names differ only in CUDA, and that list some dependency in its two forms."""
    for with_cuda in sorted(robot.glob("*/*/*-CUDA-*.eb")):
        plain = with_cuda.with_name(re.sub(r"-CUDA-[0-9.]*[0-9]", "", with_cuda.name))
        if plain != with_cuda and plain.exists() and followers(plain, with_cuda):
            yield plain, with_cuda


def make(old: Path, new: Path, following: set[str], robot: Path, scratch: Path) -> Outcome:
    """The file that is to be made is off the robot path meanwhile."""
    start, before, theirs = shutil.copy(old, fresh(scratch)), dependencies_of(old), dependencies_of(new)
    hidden = new.rename(new.with_suffix(".hidden"))
    try:
        cuda = next(iter(re.findall(r"-CUDA-([0-9.]*[0-9])", new.name)), "none")
        [result] = ecgen.bump(start, cuda=cuda, robot_paths=robot, no_branch=True).easyconfigs
    except ecgen.EcgenError as error:
        return Outcome("PyTorch" in following, f"{old.name}: {error.message}")
    finally:
        hidden.rename(new)
    ours = dependencies_of(Path(result.path))
    shared = sorted(ours.keys() & theirs.keys())
    other_form = [name for name in shared if ours[name].has_cuda != theirs[name].has_cuda]
    wrong = [f"lost {name}" for name in before.keys() & theirs.keys() - ours.keys() - {"CUDA"}]
    wrong += [f"other form of {name}" for name in other_form if name in following]
    wrong += [f"{name} with CUDA" for name in ours if cuda == "none" and (ours[name].has_cuda or name == "CUDA")]
    wrong += [f"no {step.file}" for step in result.prerequisites]
    return Outcome(
        "PyTorch" in following,
        wrong=tuple(f"{new.name}: {fault}" for fault in wrong),
        other_versions=tuple(
            name for name in shared if name in following and ours[name].version != theirs[name].version
        ),
        also_following=tuple(name for name in other_form if name not in following),
        lacking=tuple(sorted(theirs.keys() - ours.keys())),
    )


def run(scratch: Path) -> None:
    robot = shutil.copytree(EASYCONFIGS, scratch / "robot", ignore=shutil.ignore_patterns("*.patch", "__pycache__"))
    outcomes = [
        make(old, new, followers(*pair), robot, scratch)
        for pair in list(pairs(robot))
        for old, new in (pair, pair[::-1])
    ]
    for label, has_pytorch in (("with PyTorch", True), ("without PyTorch", False)):
        group = [outcome for outcome in outcomes if outcome.has_pytorch == has_pytorch]
        name, refusals = f"{len(group) // 2} pairs {label}", [outcome.refusal for outcome in group if outcome.refusal]
        made = len(group) - len(refusals)
        report(f"{name}, made", f"{made} of {len(group)} {refusals}", made >= 0.95 * len(group), "95%")
        wrong = [fault for outcome in group for fault in outcome.wrong]
        report(f"{name}, wrong dependencies", f"{len(wrong)} {wrong}", not wrong, "none")
        for field in ("other_versions", "also_following", "lacking"):
            names = [names for outcome in group if (names := getattr(outcome, field))]
            report(f"{name}, files with {field.replace('_', ' ')}", f"{len(names)} {sorted(set(sum(names, ())))}")
