"""Replays the six real bumps from 1.12.1 to 2.7.1, and compares the verdicts with what the maintainers did."""

from __future__ import annotations

import ast
import re
import shutil
import subprocess
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import ecgen, fresh, report, side_by_side
from tests.support import PYTORCH, parsed, tree

# Each step: the file to start from, and the version of the tree that stands for it.
STEPS = [
    ("PyTorch-1.12.1-foss-2022a.eb", "1.12.1"),
    ("PyTorch-1.13.1-foss-2022a.eb", "1.13.1"),
    ("PyTorch-2.0.1-foss-2022a.eb", "2.0.0"),
    ("PyTorch-2.1.2-foss-2023b.eb", "2.1.2"),
    ("PyTorch-2.3.0-foss-2023b.eb", "2.3.0"),
    ("PyTorch-2.6.0-foss-2024a.eb", "2.6.0"),
    ("PyTorch-2.7.1-foss-2024a-CUDA-12.6.0.eb", "2.7.1"),
]
# conda-forge's own edits of its trees make these fail.
SPOILT = ("fix-cuda-gcc-version-check", "do-not-checkout-nccl")


class Judged(NamedTuple):
    version: str
    name: str
    verdict: str
    detail: str
    theirs: str  # "kept", "remade" or "dropped"
    strays: set[str]  # definitions that the port changes, and neither the old patch nor the maintainers' did


def subject(name: str) -> str:
    return name.split("_", 1)[-1]


def alone(easyconfig: str, folder: Path) -> Path:
    """A folder with one easyconfig and its patches, and nothing else in reach."""
    for name in (easyconfig, *parsed(PYTORCH / easyconfig)["patches"]):
        shutil.copy(PYTORCH / name, folder)
    return folder


def definitions(source: str, lines: set[int]) -> set[str]:
    """The outermost functions and OpInfos around some lines, by Python's own parser and not by ecgen's outline."""
    found, stack = set(), [ast.parse(source)]
    while stack:
        node = stack.pop()
        name = node.name if isinstance(node, ast.FunctionDef) else None
        if isinstance(node, ast.Call) and re.fullmatch(r"(?!Decorate)\w*Info", ast.unparse(node.func)) and node.args:
            name = ast.unparse(node.args[0])
        if name is None:
            stack += ast.iter_child_nodes(node)
        elif lines & set(
            range(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))), node.end_lineno + 1)
        ):
            found.add(name)
    return found


def apply_series(patches: list[Path], source: Path, scratch: Path, watch: set[str]) -> dict[str, set[str] | None]:
    """With GNU patch, on copies. For a watched patch, the definitions that it changed. None for one that failed."""
    results: dict[str, set[str] | None] = {}
    for patch in patches:
        paths = [
            re.sub(r"^(?:[ab]|pytorch[^/]*)/", "", name)
            for name in re.findall(r"(?m)^\+\+\+ (\S+)", patch.read_text(errors="replace"))
        ]
        level = int(f"+++ {paths[0]}" not in patch.read_text(errors="replace"))
        below = paths[0].partition("/")[2]
        if "/" in below and not (source / paths[0]).exists() and (source / below).is_file():  # eb strips that far too
            paths, level = [path.partition("/")[2] for path in paths], level + 1
        for path in paths:
            if (source / path).is_file() and not (scratch / path).exists():
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / path, scratch / path)
        before = {
            path: (scratch / path).read_text() for path in paths if path.endswith(".py") and (scratch / path).exists()
        }
        done = subprocess.run(
            ["patch", f"-p{level}", "-N", "-t", "-i", patch], cwd=scratch, capture_output=True, check=False
        )
        results[patch.name] = changed = None if done.returncode else set()
        for path, old in before.items() if patch.name in watch and changed is not None else ():
            new = (scratch / path).read_text()
            edits = [
                edit
                for edit in SequenceMatcher(None, old.split("\n"), new.split("\n")).get_opcodes()
                if edit[0] != "equal"
            ]
            changed |= definitions(old, {line + 1 for edit in edits for line in range(*edit[1:3])})
            changed |= definitions(new, {line + 1 for edit in edits for line in range(*edit[3:5])})
    return results


def stand_in(real_version: str, version: str, scratch: Path) -> Path:
    """A tree that calls itself `version`, since `bump` refuses the source of another."""
    if real_version == version:
        return tree(version)
    folder = scratch / version
    if not folder.exists():
        shutil.copytree(tree(real_version), folder, symlinks=True)
        (folder / "torch" / "version.py").write_text(f"__version__ = '{version}'\n")
    return folder


def replay(step: int, scratch: Path, with_old_source: bool = True) -> tuple[list[Judged], list[str]]:
    """The verdicts of one bump, and what is wrong with its result."""
    (old_file, old_tree), (new_file, new_tree) = STEPS[step : step + 2]
    version = new_file.split("-")[1]
    folder = alone(old_file, fresh(scratch))
    options = ["--source", stand_in(new_tree, version, scratch), "--no-builtin-knowledge", "--robot-paths", folder]
    sources = ["--old-source", stand_in(old_tree, old_file.split("-")[1], scratch)] if with_old_source else []
    result = ecgen("bump", old_file, "--version", version, *sources, *options, cwd=folder)["easyconfigs"][0]
    theirs = list(
        dict.fromkeys(name for path in PYTORCH.glob(f"PyTorch-{version}-*.eb") for name in parsed(path)["patches"])
    )
    ports = {patch["name"]: patch["new_name"] for patch in result["patches"] if patch["new_name"]}
    remade = {name: other for name in ports for other in theirs if subject(other) == subject(name)}

    series = [folder / name for name in parsed(Path(result["path"]))["patches"]]
    ours = apply_series(series, tree(new_tree), fresh(scratch), set(ports.values()))
    old = apply_series(
        [PYTORCH / name for name in parsed(PYTORCH / old_file)["patches"]], tree(old_tree), fresh(scratch), set(ports)
    )
    upstream = apply_series(
        [PYTORCH / name for name in parsed(PYTORCH / new_file)["patches"]],
        tree(new_tree),
        fresh(scratch),
        set(remade.values()),
    )
    judged = []
    for patch in result["patches"]:
        name = patch["name"]
        fate = "kept" if name in theirs else "remade" if subject(name) in map(subject, theirs) else "dropped"
        strays = (
            (ours.get(ports.get(name)) or set()) - (old.get(name) or set()) - (upstream.get(remade.get(name)) or set())
        )
        judged.append(Judged(version, name, patch["verdict"], patch["detail"], fate, strays))

    partial = {patch["new_name"] or patch["name"] for patch in result["patches"] if patch["verdict"] == "unverified"}
    findings = ecgen("check", result["path"], *options, cwd=folder)["findings"]
    partial |= {
        name
        for name in ours
        for finding in findings
        if finding["code"] == "source-unverified" and name in finding["message"]
    }
    faults = [f"{name} does not apply" for name, changed in ours.items() if changed is None and name not in partial]
    faults += [
        found["message"]
        for found in findings
        if found["severity"] == "error"
        and found["code"] != "patch-conflict"
        and ".tar.gz has no checksum" not in found["message"]
        and not any(found["message"] in warning for warning in result["warnings"])  # a pin, which bump has told of
    ]
    return judged, faults


def verdicts(scratch: Path) -> None:
    for with_old_source in (True, False):
        label = "bump" if with_old_source else "bump without --old-source"
        replays = [replay(step, scratch, with_old_source) for step in range(len(STEPS) - 1)]
        judged = [
            it
            for found, _ in replays
            for it in found
            if it.verdict != "unverified" and not any(word in it.name for word in SPOILT)
        ]
        count = Counter((it.theirs, it.verdict) for it in judged)
        theirs, ours = Counter(it.theirs for it in judged), Counter(it.verdict for it in judged)
        precision = count["kept", "kept"] / ours["kept"]
        recall = (count["kept", "kept"] + count["kept", "ported"]) / theirs["kept"]
        strays = [f"{it.name} on {it.version}: {sorted(it.strays)}" for it in judged if it.strays]
        faults = [fault for _, found in replays for fault in found]
        singular = next(it.verdict for it in judged if it.version == "2.7.1" and "singular-grad" in it.name)
        report(
            f"{label}, verdicts on {len(judged)} patches",
            ", ".join(f"{number} {verdict}" for verdict, number in ours.most_common()),
        )
        report(
            f"{label}, kept that maintainers kept",
            f"{precision:.3f} (copying: {theirs['kept'] / len(judged):.3f})",
            precision >= 0.92,
            "0.92",
        )
        report(f"{label}, their kept that are kept or ported", f"{recall:.3f} (copying: 1.000)", recall >= 0.97, "0.97")
        report(
            f"{label}, their remade that are ported",
            f"{count['remade', 'ported']} of {theirs['remade']}",
            count["remade", "ported"] >= 11,
            "11, aiming for 18",
        )
        report(f"{label}, ports that change another definition", str(strays or 0), not strays, "none")
        report(f"{label}, the singular-grad patch on 2.7.1", singular, singular != "kept", "not kept")
        report(f"{label}, faults in the new files", str(faults or 0), not faults, "none")


def speed(scratch: Path) -> None:
    name = STEPS[-2][0]
    ours = ["ecgen", "bump", name, "--version", "2.7.1", "--source", tree("2.7.1"), "--old-source", tree("2.6.0")]
    peer = ["eb", name, "--try-software-version", "2.7.1", "--copy-ec", "new.eb"]
    mine, theirs = side_by_side([ours, peer], lambda: alone(name, fresh(scratch)), rounds=3)
    ratio = mine.seconds / theirs.seconds
    report(
        "bump 2.6.0 to 2.7.1",
        f"{mine.seconds:.1f} s, {ratio:.1f} times eb --try-software-version ({theirs.seconds:.1f} s)",
        ratio <= 3,
        "at most 3",
    )
