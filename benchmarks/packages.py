"""Replays real bumps of other software than PyTorch, with their sources from PyPI."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.harness import ecgen, fresh, report
from tests.support import EASYCONFIGS, parsed, sdist

# The easyconfig to start from, the package, its old and new version, and the patches that maintainers made anew.
STEPS = [
    ("CVXOPT-1.3.1-foss-2022a.eb", "CVXOPT", "1.3.1", "1.3.2", []),
    ("hypothesis-6.133.2-GCCcore-14.2.0.eb", "hypothesis", "6.133.2", "6.136.6", []),
    ("optree-0.14.1-GCCcore-13.3.0.eb", "optree", "0.14.1", "0.17.0", []),
    ("sympy-1.12-gfbf-2023b.eb", "sympy", "1.12", "1.13.3", []),
    ("unittest-xml-reporting-3.1.0-GCCcore-14.2.0.eb", "unittest-xml-reporting", "3.1.0", "3.2.0", []),
    ("unittest-xml-reporting-3.2.0-GCCcore-14.3.0.eb", "unittest-xml-reporting", "3.2.0", "4.0.0", []),
    (
        "SciPy-bundle-2023.07-iimkl-2023a.eb",
        "numpy",
        "1.25.1",
        "1.26.2",
        ["numpy-1.25.1_fix_selected_kind_for_ifort.patch"],
    ),
    ("SciPy-bundle-2023.11-gfbf-2023b.eb", "numpy", "1.26.2", "1.26.4", []),
    ("grpcio-1.57.0-GCCcore-12.3.0.eb", "grpcio", "1.57.0", "1.67.1", ["grpcio-1.57.0_use-ebroot.patch"]),
    ("matplotlib-3.7.2-gfbf-2023a.eb", "matplotlib", "3.7.2", "3.8.2", ["matplotlib-3.7.2-fix_setup.patch"]),
    ("python-mujoco-2.2.2-foss-2022a.eb", "mujoco", "2.2.2", "3.1.4", ["python-mujoco-2.2.2_use_eb_deps.patch"]),
    (
        "scikit-build-0.15.0-GCCcore-11.3.0.eb",
        "scikit-build",
        "0.15.0",
        "0.17.6",
        ["scikit-build-0.12.0_fix-cmake-version-compat.patch"],
    ),
    (
        "scikit-build-0.17.6-GCCcore-13.3.0.eb",
        "scikit-build",
        "0.17.6",
        "0.18.1",
        ["scikit-build-0.17.0_fix-cmake-version-compat.patch"],
    ),
    ("PyTables-3.8.0-foss-2023a.eb", "tables", "3.8.0", "3.9.2", ["PyTables-3.8.0_fix-find-blosc2-library-path.patch"]),
    (
        "QCG-PilotJob-0.13.1-gfbf-2023b.eb",
        "trove-classifiers",
        "2024.1.8",
        "2024.10.13",
        ["trove-classifiers-2024.1.8_fix_setup.patch"],
    ),
    ("ASE-3.22.1-gfbf-2023a.eb", "ase", "3.22.1", "3.23.0", []),
]


def section(values: dict[str, Any], package: str) -> dict[str, Any]:
    """The options of the extension, or else the whole file."""
    return next((entry[2] for entry in values.get("exts_list", ()) if entry[0] == package), values)


def listed_patches(values: dict[str, Any]) -> list[tuple[str, int | None]]:
    return [(entry, None) if isinstance(entry, str) else tuple(entry) for entry in values.get("patches", ())]


def failing(patches: list[tuple[Path, int | None]], tarball: Path, scratch: Path) -> list[str]:
    """With GNU patch, at the level that EasyBuild's own code guesses."""
    from easybuild.tools.filetools import det_patched_files, guess_patch_level

    if not patches:
        return []
    subprocess.run(["tar", "-xf", tarball, "-C", scratch], check=True)
    [top], failed = scratch.iterdir(), []
    for path, stated in patches:
        level = guess_patch_level(det_patched_files(str(path)), str(top)) if stated is None else stated
        command = ["patch", f"-p{level}", "--forward", "--batch", "-i", path]
        if subprocess.run(command, cwd=top, capture_output=True, check=False).returncode:
            failed.append(path.name)
    return failed


def replay(step: tuple[str, str, str, str, list[str]], scratch: Path, with_old_source: bool) -> Counter[str]:
    name, package, old_version, version, remade = step
    folder, old, source = fresh(scratch), next(EASYCONFIGS.glob(f"*/*/{name}")), sdist(package, version)
    start = parsed(Path(shutil.copy(old, folder)))
    own = section(start, package)
    templates = {"name": own.get("name", package), "version": old_version}
    patches = [(old.with_name(it % templates), level) for it, level in listed_patches(own)]
    for path, _ in patches:
        shutil.copy(path, folder)
    options = ["--version", version, "--source", source, "--robot-paths", folder]
    options += ["--old-source", sdist(package, old_version)] if with_old_source else []
    options += [] if start["version"] == old_version else ["--extension", package]
    result = ecgen("bump", name, *options, cwd=folder)["easyconfigs"][0]

    new = section(parsed(Path(result["path"])), package)
    count = Counter(patch["verdict"] for patch in result["patches"])
    series = [(folder / (it % (templates | {"version": version})), level) for it, level in listed_patches(new)]
    count["faults"] = len(failing(series, source, fresh(scratch)))
    count["faults"] += hashlib.sha256(source.read_bytes()).hexdigest() not in str(new["checksums"][0])
    ported = {patch["name"] for patch in result["patches"] if patch["verdict"] == "ported"}
    broken = set(failing(patches, source, fresh(scratch))) & set(remade) if remade else set()
    count.update({"remade": len(remade), "remade and ported": len(ported & set(remade))})
    count.update({"broken": len(broken), "broken and ported": len(broken & ported)})
    return count


def run(scratch: Path) -> None:
    for with_old_source in (True, False):
        label = f"{len(STEPS)} bumps of other software" + ("" if with_old_source else " without --old-source")
        count = sum((replay(step, scratch, with_old_source) for step in STEPS), Counter[str]())
        verdicts = ("kept", "ported", "upstream", "gone", "conflict", "unverified")
        report(f"{label}, verdicts", ", ".join(f"{count[verdict]} {verdict}" for verdict in verdicts))
        report(f"{label}, wrong checksums and patches that fail", str(count["faults"]), not count["faults"], "none")
        report(f"{label}, their remade that are ported", f"{count['remade and ported']} of {count['remade']}")
        ported, broken = count["broken and ported"], count["broken"]
        report(f"{label}, of those that no longer apply", f"{ported} of {broken}", 2 * ported >= broken, "half")
