"""Makes easyconfigs that upstream merged anew, each from the nearest earlier one and with no source."""

from __future__ import annotations

import random
import re
from collections import Counter
from collections.abc import Iterator
from operator import le
from pathlib import Path
from typing import Any, NamedTuple

import ecgen
from benchmarks.clone import Checkout, find_clone
from benchmarks.harness import report
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.model import Easyconfig
from ecgen.results import BumpedEasyconfig, Finding
from ecgen.text import natural
from tests.support import parsed

# Of the shuffled new easyconfigs. No rule was written with an eye on the second part.
PARTS = {"studied": slice(0, 170), "held-out": slice(170, 470)}
LISTS = ("dependencies", "builddependencies")


class Case(NamedTuple):
    """An easyconfig that a merge added."""

    merge: str
    file: str


def sample_cases(checkout: Checkout, part: slice) -> list[Case]:
    cases = [
        Case(merge, file)
        for merge, files in checkout.list_additions().items()
        for file in files
        if file.endswith(".eb") and "__archive__" not in file
    ]
    sample = random.Random(1).sample(cases, len(cases))[part]
    return [case for case in cases if case in sample]


def find_start(goal: Easyconfig) -> Easyconfig | None:
    """Return the nearest earlier easyconfig: the newest that is no newer, and of the same kind if there is one."""

    def kind(easyconfig: Easyconfig) -> str:
        return re.sub(r"-(%\(\w+\)s|[0-9][0-9.]*)", "", easyconfig.get("versionsuffix", ""))

    def age(easyconfig: Easyconfig) -> tuple[Any, Any]:
        return natural(easyconfig.version), natural(easyconfig.toolchain.gcc or "")

    def likeness(start: Easyconfig) -> tuple[object, ...]:
        return kind(start) == kind(goal), age(start), start.toolchain.name == goal.toolchain.name

    others = map(Easyconfig.read, sorted(goal.path.parent.glob("*.eb")))
    earlier = (other for other in others if all(map(le, age(other), age(goal))))
    return max(earlier, key=likeness, default=None)


def find_options(start: Easyconfig, goal: Easyconfig) -> dict[str, str]:
    old, new = (
        {"version": file.version, "toolchain": str(file.toolchain), "cuda": str(ArchBlocks(file).rest.target.cuda)}
        for file in (start, goal)
    )
    return {option: value for option, value in new.items() if value != old[option]}


def without_checksums(value: Any) -> Any:
    if isinstance(value, dict):
        kept = (key for key in value if key != "checksums" and not str(key).startswith(("local_", "_")))
        return {key: without_checksums(value[key]) for key in kept}
    return [without_checksums(item) for item in value] if isinstance(value, (list, tuple)) else value


def compare(text: bytes, merged: bytes) -> Iterator[str]:
    """Yield in what EasyBuild reads the same from the two."""
    ours, theirs = without_checksums(parsed(text)), without_checksums(parsed(merged))
    if ours == theirs:
        yield "file"
    if all(sorted(map(str, ours.get(name, ()))) == sorted(map(str, theirs.get(name, ()))) for name in LISTS):
        yield "dependencies"


def replay(checkout: Checkout, case: Case) -> Iterator[str]:
    """Yield the marks of one case. The robot path has the same pull request's other software."""
    if not checkout.git("ls-tree", f"{case.merge}^", str(Path(case.file).parent)):
        return  # new software
    checkout.git("read-tree", "-u", "--reset", case.merge)
    goal = Easyconfig.read(checkout.folder / case.file)
    checkout.git("restore", "--staged", "--worktree", f"--source={case.merge}^", "--", str(goal.path.parent))
    start = find_start(goal)
    if start is None or not (options := find_options(start, goal)):
        return
    yield "bump"
    yield from (f"copied {mark}" for mark in compare(copy_with_header(start, goal), goal.text))
    robot = checkout.folder / "easybuild" / "easyconfigs"
    try:
        [made] = ecgen.bump(start.path, **options, no_branch=True, robot_paths=robot).easyconfigs
    except ecgen.EcgenError:
        yield "refused"
        return
    yield from compare(Path(made.path).read_bytes(), goal.text)
    for finding in ecgen.check(made.path, contrib=True, robot_paths=robot).findings:
        if finding.severity == "error" and not is_in_report(finding, made):
            print(f"  {goal.path.name}: {finding.code}: {finding.message}")
            yield "untold error"
    checkout.git("clean", "-qf", "--", str(goal.path.parent))


def is_in_report(finding: Finding, made: BumpedEasyconfig) -> bool:
    """Whether the report of the bump has said that this is left to do."""
    if finding.code == "dependency-missing" and made.prerequisites:
        return True
    words = "eb --inject-checksums" if finding.code == "checksum-missing" else finding.message
    return any(words in warning for warning in made.warnings)


def copy_with_header(start: Easyconfig, goal: Easyconfig) -> bytes:
    return start.text + f"\nversion = {goal.version!r}\ntoolchain = {goal.values['toolchain']!r}\n".encode()


def run(scratch: Path) -> None:
    if not (clone := find_clone("real bumps")):
        return
    checkout = Checkout(clone, scratch)
    for label, part in PARTS.items():
        marks = Counter(mark for case in sample_cases(checkout, part) for mark in replay(checkout, case))
        total = marks["bump"]
        report(f"{total} {label} real bumps, refused", str(marks["refused"]))
        for mark, target in (("file", 0.57), ("dependencies", 0.83)):
            figure = f"{marks[mark]} ({marks[mark] / total:.0%}); of a copy, {marks[f'copied {mark}']}"
            report(f"  {mark} as merged", figure, marks[mark] >= target * total, f"{target:.0%}")
        untold = marks["untold error"]
        report("  errors of check --contrib that the report leaves out", str(untold), not untold, "none")
