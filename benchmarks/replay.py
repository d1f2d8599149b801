"""Replays EasyBuild's releases: each new easyconfig gets its patches from the release before, and nothing later."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from pathlib import Path

from benchmarks.harness import ecgen, fresh, report
from benchmarks.releases import unpacked
from tests.support import parsed

RELEASES = """
    4.2.0 4.2.1 4.2.2 4.3.0 4.3.1 4.3.2 4.3.3 4.3.4 4.4.0 4.4.1 4.4.2 4.5.0 4.5.1 4.5.2 4.5.3 4.5.4 4.5.5 4.6.0 4.6.1
    4.6.2 4.7.0 4.7.1 4.7.2 4.8.0 4.8.1 4.8.2 4.9.0 4.9.1 4.9.2 4.9.3 4.9.4 5.0.0 5.1.0 5.1.1 5.1.2 5.2.0 5.2.1 5.3.0
    5.3.1 5.4.0 5.4.1
""".split()  # noqa: SIM905


def run(scratch: Path) -> None:
    count: Counter[str] = Counter()
    earlier: list[Path] = []
    seen: set[str] = set()
    for release in RELEASES:
        folder = unpacked(release, scratch) / "p" / "PyTorch"
        files = sorted(path for path in folder.glob("*.eb") if "-whl" not in path.name)
        for path in (path for path in files if seen and path.name not in seen):
            if siblings := [other for other in earlier if _version(other) == _version(path)]:
                count += _scores(path, siblings, fresh(scratch))
            else:
                count["first"] += 1
        earlier = files
        seen |= {path.name for path in files}

    report("new easyconfigs", f"{count['files']} with an earlier sibling; {count['first']} without are left out")
    for name, ours, theirs in (("precision", "applied", "copied"), ("recall", "truth", "truth")):
        value, baseline = count["right"] / count[ours], count["copied_right"] / count[theirs]
        report(name, f"{value:.3f} (copying the nearest sibling: {baseline:.3f})")
    report("recall with the suggestions", f"{count['named'] / count['truth']:.3f}")
    report("patches that no sibling had", f"{count['new']} of {count['truth']}")


def _scores(path: Path, siblings: list[Path], folder: Path) -> Counter[str]:
    for sibling in siblings:
        shutil.copy(sibling, folder)
    (folder / path.name).write_text(without_fixes(path))
    options = ("--dry-run", "--no-builtin-knowledge", "--robot-paths", siblings[0].parent)
    result = ecgen("update", folder / path.name, *options)["easyconfigs"][0]
    applied, suggested = (
        {change["value"] for change in result[key] if change["kind"] == "patch"} for key in ("changes", "suggestions")
    )
    truth, copied = patches_of(path), patches_of(nearest(path, siblings))
    return Counter(
        files=1,
        truth=len(truth),
        applied=len(applied),
        right=len(applied & truth),
        named=len((applied | suggested) & truth),
        copied=len(copied),
        copied_right=len(copied & truth),
        new=len(truth.difference(*map(patches_of, siblings))),
    )


def nearest(path: Path, siblings: list[Path]) -> Path:
    """The one that a maintainer would copy: alike in CUDA, then closest in its toolchain."""

    def distance(other: Path) -> tuple[bool, float]:
        return ("cuda" in other.name.lower()) != ("cuda" in path.name.lower()), abs(_year(other) - _year(path))

    return min(siblings, key=distance)


def _year(path: Path) -> float:
    year, half = re.search(r"-(20[0-9]{2})([ab])", path.name).groups()
    return int(year) + (half == "b") / 2


def _version(path: Path) -> str:
    return path.name.split("-")[1]


def patches_of(path: Path) -> set[str]:
    values = parsed(path)
    names = (entry if isinstance(entry, str) else entry[0] for entry in values.get("patches", ()))
    return {name.replace("%(name)s", "PyTorch").replace("%(version)s", values["version"]) for name in names}


def without_fixes(path: Path) -> str:
    """What says which build it is, and nothing that hints at its patches."""
    values = parsed(path)
    kept = ("name", "version", "versionsuffix", "toolchain", "dependencies", "runtest")
    lines = [f"{name} = {values[name]!r}\n" for name in kept if name in values]
    return "".join(lines) + f"sources = ['source.tar.gz']\nchecksums = [{'a' * 64!r}]\n"
