"""Replays upstream's commits that made one change in several easyconfigs, from one of those to another."""

from __future__ import annotations

import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import ecgen
from benchmarks.harness import report
from ecgen.easyconfig.entries import BOTH_LISTS, ChecksumEntry
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper

CLONE = "ECGEN_BENCH_EASYCONFIGS"
LAST, SINCE, SEED = "easybuild-easyconfigs-v5.3.1", "2020-01-01T00:00Z", 1
TUNED, HELD_OUT = 300, 300
_MOST_FILES = 60  # a commit with more is a sweep by a script, and slow to read


class Case(NamedTuple):
    """Two easyconfigs in which a commit added and removed the same lines."""

    commit: str
    lead: str
    target: str


def run(scratch: Path) -> None:
    if not os.environ.get(CLONE):
        report("sync", f"not run: set {CLONE} to a clone of easybuild-easyconfigs that has the tag {LAST}")
        return
    cases = list(islice(find_cases(), TUNED + HELD_OUT))
    for name, part in (("tuned on", cases[:TUNED]), ("held out", cases[TUNED:])):
        verdicts = [replay(case, scratch / case.commit) for case in part]
        ours, gits = (Counter(column) for column in zip(*verdicts))
        carried = f"{ours['carried']} ({ours['carried'] / len(part):.1%})"
        report(f"sync on {len(part)} commits {name}, carried", carried, ours["carried"] >= 0.95 * len(part), "95%")
        report("  suggested, in part or whole; refused", f"{ours['suggested']}; {ours['refused']}")
        report("  with upstream's items, in another order or without its repeats", str(ours["reordered"]))
        wrong = [case.commit[:10] for case, (verdict, _) in zip(part, verdicts) if verdict == "wrong"]
        report(
            "  other values than upstream's, and no suggestion", f"{len(wrong)} {' '.join(wrong)}", not wrong, "none"
        )
        report(
            "  git merge-file, carried; wrong",
            f"{gits['carried']} ({gits['carried'] / len(part):.1%}); {gits['wrong']}",
        )


def git(*arguments: str) -> bytes:
    return subprocess.run(["git", "-C", os.environ[CLONE], *arguments], check=True, capture_output=True).stdout


def find_cases() -> Iterator[Case]:
    """Yield one pair for each commit that has any, in a seeded order."""
    log = git(
        "log",
        "--no-merges",
        "--no-renames",
        "--diff-filter=M",
        "--name-only",
        "--format=%x00%H",
        f"--since={SINCE}",
        LAST,
    )
    commits = sorted(entry.split() for entry in log.decode().split("\0")[1:])
    random.Random(SEED).shuffle(commits)
    for commit, *names in commits:
        names = [name for name in names if name.endswith(".eb") and "__archive__" not in name]
        if not 2 <= len(names) <= _MOST_FILES:
            continue
        diff = git("diff-tree", "--patch", "--unified=0", f"{commit}^", commit, "--", *names).decode("latin-1")
        by_lines = defaultdict(list)
        for name, hunks in re.findall(r"(?m)^\+\+\+ b/(.*)\n((?:[-+@\\].*\n)*)", diff):
            by_lines[tuple(line for line in hunks.splitlines() if line[0] in "+-")].append(name)
        if groups := [group for group in by_lines.values() if len(group) > 1]:
            chance = random.Random(commit)
            yield Case(commit, *chance.sample(chance.choice(groups), 2))


def replay(case: Case, folder: Path) -> tuple[str, str]:
    """Return the verdicts on ecgen and on git. The robot path has the names of the commit's files that matter."""
    before, after = f"{case.commit}^", case.commit
    base, lead = _check_out(before, case.lead, folder / "base"), _check_out(after, case.lead, folder / "lead")
    target, wanted = _check_out(before, case.target, folder / "own"), _check_out(after, case.target, folder / "wanted")
    merged = subprocess.run(["git", "merge-file", "-p", target, base, lead], capture_output=True, check=False)
    by_git = "conflict" if merged.returncode else "carried" if _has_values(merged.stdout, wanted) else "wrong"
    _lay_out_files(case, lead, target, folder / "robot")
    try:
        result = ecgen.sync(target, from_=lead, base=base, no_branch=True, robot_paths=folder / "robot")
    except ecgen.EcgenError:
        return "refused", by_git
    if _has_values(target.read_bytes(), wanted):
        return "carried", by_git
    if _items_of(target) == _items_of(wanted):
        return "reordered", by_git
    return "suggested" if result.easyconfigs[0].suggestions else "wrong", by_git


def _items_of(path: Path) -> set[str]:
    values = {name: value for name, value in Easyconfig.read(path).values.items() if not is_helper(name)}
    return {repr(part) for part in parts_of(_plain(values)) if not isinstance(part, (list, tuple, dict))}


def _check_out(commit: str, name: str, folder: Path) -> Path:
    path = folder / Path(name).name
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(git("show", f"{commit}:{name}"))
    return path


def _lay_out_files(case: Case, lead: Path, target: Path, robot: Path) -> None:
    """Write the patches of both files, and the easyconfigs of the target's toolchain and the changed dependencies."""
    for path, name, commit in ((lead, case.lead, case.commit), (target, case.target, f"{case.commit}^")):
        text = path.read_text("latin-1")
        for patch in git("ls-tree", "--name-only", commit, f"{Path(name).parent}/").decode().splitlines():
            if not patch.endswith(".eb") and re.split(r"[-_0-9]", Path(patch).name)[-1] in text:
                _check_out(commit, patch, path.parent)
    added = git("diff", "--unified=0", f"{case.commit}^", case.commit, "--", case.lead).decode("latin-1")
    dependencies = re.findall(r"""\(['"]([\w.+-]+)['"], """, "\n".join(re.findall(r"(?m)^\+.*", added)))
    toolchain = re.search(r"""(?m)^toolchain = .*name['"]: ['"](\w+).*: ['"]([\w.-]+)""", target.read_text("latin-1"))
    robot.mkdir()
    if dependencies and toolchain:
        for software in dependencies[:20]:
            for name in git("ls-tree", "--name-only", case.commit, f"{_folder_of(software)}/").decode().splitlines():
                (robot / Path(name).name).touch()
        name = f"{_folder_of(toolchain[1])}/{toolchain[1]}-{toolchain[2]}.eb"
        if git("ls-tree", case.commit, name):
            _check_out(case.commit, name, robot)


def _folder_of(software: str) -> str:
    return f"easybuild/easyconfigs/{software[0].lower()}/{software}"


def _has_values(text: bytes, wanted: Path) -> bool:
    try:
        ours, theirs = Easyconfig.parse(wanted, text), Easyconfig.read(wanted)
    except ecgen.EcgenError:
        return False
    return _plain({name: value for name, value in ours.values.items() if not is_helper(name)}) == _plain(
        {name: value for name, value in theirs.values.items() if not is_helper(name)}
    )


def _plain(value: object, key: object = None) -> object:
    """Return a value that can be compared: dependencies in any order, and checksums without their files' names."""
    if isinstance(value, Unknown):
        return "unknown", value.error.cause
    if isinstance(value, dict):
        return {name: _plain(item, name) for name, item in value.items()}
    if key == "checksums" and isinstance(value, list) and value[-1:] == [None]:
        return _plain(value[:-1], key)
    if key in BOTH_LISTS and isinstance(value, list):
        return sorted(repr(_plain(entry)) for entry in value)
    if key == "checksums" and isinstance(value, list):
        return [[_plain(checksum.value) for checksum in ChecksumEntry(entry).checksums()] for entry in value]
    return type(value)(map(_plain, value)) if isinstance(value, (list, tuple)) else value
