"""Gives `rerun` real failures of PyTorch that it knows nothing of, and judges the cures that `update` then writes."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.harness import ecgen, fresh, report
from ecgen import EcgenError, progress, rerun
from tests.support import CACHE, ROOT, fetch, parsed, tree

FAILURES = Path(__file__).with_name("failures")
# The next two that tools/pytorch-tree can fetch. It has none after 2.8.0.
NEWER = {"2.1.2": ["2.3.0", "2.5.1"], "2.3.0": ["2.5.1", "2.6.0"], "2.6.0": ["2.7.1", "2.8.0"], "2.7.1": ["2.8.0"]}
# The usual suspects, in older versions than each generation has, with wheels for its Python.
OLDER = {
    "2024a": "numpy==1.26.2 scipy==1.11.4 sympy==1.12 z3-solver==4.12.2.0 hypothesis==6.90.0 setuptools==68.2.2",
    "2025b": "numpy==2.2.6 scipy==1.14.1 sympy==1.13.3 z3-solver==4.13.0.0 hypothesis==6.103.1 setuptools==70.0.0",
}
VARIABLES = {"SANDCASTLE": "1", "OMP_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}
EASYCONFIG = """\
name = 'PyTorch'
version = '{version}'

homepage = 'https://pytorch.org/'
description = "A build with no patches."

toolchain = {{'name': 'foss', 'version': '{generation}'}}

sources = ['%(namelower)s-v%(version)s.tar.gz']
checksums = ['{checksum}']

dependencies = [
    ('Python', '{python}'),
]

runtest = 'cd test && %(python)s run_test.py --continue-through-error %(excluded_tests)s'

moduleclass = 'ai'
"""
Case = dict[str, Any]


class Build(NamedTuple):
    """What all the cases of one environment share."""

    version: str
    generation: str
    python: Path
    site: Path
    source: Path
    packages: Path


class Outcome(NamedTuple):
    """What came of one case."""

    verdict: str  # cured, skipped on its condition, false, missed or broken
    detail: str
    trials: int
    added_lines: int | None = None  # if a patch was written

    @property
    def is_right(self) -> bool:
        return self.verdict in ("cured", "skipped on its condition")


class TrialCounter(progress.Progress):
    """Counts the trials with a fix, by what the progress display would show."""

    trials = 0

    @contextmanager
    def showing(self, activity: str) -> Iterator[None]:
        self.trials += ": trying " in activity
        yield


@cache
def prepare_source(version: str, scratch: Path) -> Path:
    """Return a tree with a pytest.ini, which those from conda-forge lack."""
    if (tree(version) / "pytest.ini").exists():
        return tree(version)
    source = shutil.copytree(tree(version), scratch / f"pytorch-v{version}", symlinks=True)
    settings = (tree("2.6.0") / "pytest.ini").read_text()
    (source / "pytest.ini").write_text(re.sub(r".*pytest-shard\n", "", settings) if version == "2.1.2" else settings)
    return source


@cache
def prepare_build(environment: str, scratch: Path) -> Build:
    version, generation = environment.replace("setuptools70", "2024a").split("-")
    prefix, packages = CACHE / "envs" / environment, CACHE / "older-packages" / environment
    python = prefix / "bin" / "python"
    fetch(ROOT / "tools" / "torch-of", environment, prefix)
    if len(list(packages.glob("*.whl"))) < len(OLDER[generation].split()):
        fetch(python, "-m", "pip", "download", "-q", "--no-deps", "-d", packages, *OLDER[generation].split())
    for release in NEWER[version]:
        tree(release)
    site = next(prefix.glob("lib/python3.*/site-packages")).resolve()
    return Build(version, generation, python, site, prepare_source(version, scratch), packages)


def try_case(case: Case, build: Build, folder: Path) -> Outcome:
    """Take the failure from its log to an edited easyconfig, with the first fix that is proved, and judge that."""
    os.environ.pop("CI", None)
    os.environ.update(VARIABLES)
    easyconfig = folder / f"PyTorch-{build.version}-foss-{build.generation}.eb"
    python_version = build.site.parent.name.removeprefix("python")
    easyconfig.write_text(EASYCONFIG.format_map(build._asdict() | {"checksum": "0" * 64, "python": python_version}))
    saved, robot_path, counter = folder / "rerun.json", fresh(folder), TrialCounter()
    progress.display.set(counter)
    rerun(
        FAILURES / f"{case['name']}.log",
        source=build.source,
        python=build.python,
        easyconfig=easyconfig,
        newer=list(map(tree, NEWER[build.version])),
        packages=build.packages,
        times=1,
        output=saved,
        no_builtin_knowledge=True,
        robot_paths=robot_path,
    )
    failures = json.loads(saved.read_text())["runs"][0]["failures"]
    fix = next((fix for failure in failures for fix in failure["fixes"] if fix["proved"]), None)
    if fix is None:
        return Outcome("missed", "no fix is proved", counter.trials)
    if fix["effect"] == "skipped" and not fix["when"]:
        return Outcome("missed", f"only a skip on every machine, by {fix['kind']}", counter.trials)
    options = ["--source", build.source, "--no-branch", "--no-builtin-knowledge", "--robot-paths", robot_path]
    ecgen("update", easyconfig, "--log", saved, "--accept", fix["id"], *options)
    verdict, detail = judge_edit(case, build, easyconfig, fix)
    patches = "".join(patch.read_text() for patch in folder.glob("*.patch"))
    added_lines = len(re.findall(r"(?m)^\+(?!\+\+ )", patches)) if patches else None
    return Outcome(verdict, f"{' '.join([fix['id'], *fix['when']])}: {detail}", counter.trials, added_lines)


def judge_edit(case: Case, build: Build, easyconfig: Path, fix: dict[str, Any]) -> tuple[str, str]:
    """Run the case as the edited easyconfig would build it, with none of ecgen's code."""
    values, folder = parsed(easyconfig), fresh(easyconfig.parent)
    source = shutil.copytree(build.source, folder / "source", symlinks=True)
    patched: list[str] = []
    for name in values.get("patches", ()):
        command = ["patch", "-p1", "--forward", "--batch", "--fuzz=0", "-i", easyconfig.with_name(name)]
        done = subprocess.run(command, cwd=source, capture_output=True, text=True, check=False)
        if done.returncode:
            return "false", f"GNU patch rejects {name}"
        patched += re.findall(r"(?m)^patching file (.+)", done.stdout)
    for name, version, *_ in (*values["dependencies"], *values.get("builddependencies", ())):
        if name != "Python":
            install = [build.python, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-compile"]
            install += ["-f", build.packages, "--target", folder / "packages", f"{name}=={version}"]
            subprocess.run(install, capture_output=True, check=True)
    ending = run_test(case, build, folder, patched)
    if ending == "passes" and fix["kind"] == "backport" and case["backport_is_false"]:
        return "false", "it passes, but the later test has lost the failing inputs"
    if ending == "passes" and (fix["effect"] == "passes" or not case["case"]) and not is_wrong_skip(case, fix):
        return "cured" if fix["effect"] == "passes" else "skipped on its condition", "it passes"
    if ending == fix["effect"] == "skipped" and not is_wrong_skip(case, fix):
        return "skipped on its condition", "it is skipped"
    return "false", f"it {ending}" if ending != "skipped" else "it is skipped, and not on the labelled condition"


def is_wrong_skip(case: Case, fix: dict[str, Any]) -> bool:
    subjects = {re.split("[<>=!]", condition)[0] for condition in fix["when"]}
    return fix["effect"] == "skipped" and not subjects & set(case["conditions"])


def run_test(case: Case, build: Build, folder: Path, patched: list[str]) -> str:
    """Say whether it passes, is skipped or fails. The patched files of torch are mounted over the installed ones."""
    source = folder / "source"
    words = [build.python, "-bb", f"{case['suite']}.py", "--use-pytest", "-v", "-p", "no:xdist"]
    if not case["suite"]:
        words = [build.python, "run_test.py", "-i", "test_type_info"]
    elif selection := case["case"] or case.get("sample"):
        words += ["-k", " and ".join(filter(None, (case["class"], selection)))]
    mounts = [["mount", "--bind", source / path, build.site / path] for path in patched if path.startswith("torch/")]
    script = " && ".join(shlex.join(map(str, command)) for command in (*mounts, words))
    variables = {"PYTHONPATH": str(folder / "packages"), "PYTHONDONTWRITEBYTECODE": "1"}
    variables |= dict.fromkeys(("HOME", "TMPDIR"), str(fresh(folder)))
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", script],
        cwd=source / "test",
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    (folder.parent / "judged.log").write_text(done.stdout)
    shutil.rmtree(source)
    summary = "".join(re.findall(r"(?m)^=+ (.*) in [\d.]+s", done.stdout)[-1:])
    counts = Counter({word: int(count) for count, word in re.findall(r"(\d+) (\w+)", summary)})
    if done.returncode:
        return "fails"
    if not case["case"]:  # a suite that starts may well skip its cases here
        return "passes" if counts["passed"] or counts["skipped"] or not case["suite"] else "runs nothing"
    return "skipped" if counts["skipped"] or counts["xfailed"] else "passes" if counts["passed"] else "runs nothing"


def report_figures(label: str, outcomes: list[Outcome], share: float) -> None:
    right = [outcome for outcome in outcomes if outcome.is_right]
    figure, target = f"{len(right)} of {len(outcomes)}", f"{share:.0%}"
    report(f"{label}, cured or skipped on their condition", figure, len(right) / len(outcomes) >= share, target)
    for verdict in ("false", "broken"):
        count = sum(outcome.verdict == verdict for outcome in outcomes)
        report(f"{label}, {verdict}", str(count), not count, "none")
    if lines := [outcome.added_lines for outcome in right if outcome.added_lines is not None]:
        report(f"{label}, median lines that a patch adds", f"{median(lines):g}", median(lines) <= 10, "at most 10")
    if trials := [outcome.trials for outcome in right]:
        report(f"{label}, median trials of a cure", f"{median(trials):g}", median(trials) <= 8, "at most 8")


def run(scratch: Path) -> None:
    cases = {case["name"]: case for case in json.loads((FAILURES / "cases.json").read_text())}
    names = os.environ.get("ECGEN_CASES", "").split() or list(cases)
    if unknown := set(names) - set(cases):
        sys.exit(f"unknown case {min(unknown)}; there are {', '.join(cases)}")
    builds = {name: prepare_build(cases[name]["environment"], scratch) for name in names}
    outcomes: dict[str, Outcome] = {}
    with ProcessPoolExecutor(2) as pool:
        futures = {}
        for name, build in builds.items():
            (scratch / name).mkdir()
            futures[pool.submit(try_case, cases[name], build, scratch / name)] = name
        for future in as_completed(futures):
            try:
                outcome = future.result()
            except (EcgenError, RuntimeError, subprocess.CalledProcessError) as error:
                outcome = Outcome("broken", str(error).strip(), 0)
            outcomes[futures[future]] = outcome
            lines = "" if outcome.added_lines is None else f", +{outcome.added_lines} lines"
            report(futures[future], f"{outcome.verdict} ({outcome.trials} trials{lines}), {outcome.detail}")
    for label, is_held_out, share in (("studied failures", False, 11 / 18), ("held-out failures", True, 0.5)):
        if group := [outcome for name, outcome in outcomes.items() if cases[name]["held_out"] == is_held_out]:
            report_figures(label, group, share)
