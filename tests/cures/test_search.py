"""The search for a cure, on small suites with a stand-in for torch, from the failure to the commit."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from ecgen.trials.bench import Bench
from tests.helpers import BARE, apply_patches, commit_all, easyconfig, git, values, write
from tests.software.fakes import install_torch, outcomes, suites

pytestmark = pytest.mark.slow

SUITE = """import unittest

import kit

LIMIT = 1


class TestA(unittest.TestCase):
    def test_one(self):
        kit.solve()

    def test_two(self):
        kit.solve()

    def test_limit(self):
        size = 2
        self.assertTrue(size <= LIMIT, "over the limit")
        self.assertTrue(size)
"""
BROKEN = "from tools.names import NAMES\n\n\ndef test_names():\n    assert NAMES\n"
TOOL = (
    "import os\n\n\ndef names():\n    listed = [nam for name in os.environ]\n    return listed\n\n\nNAMES = names()\n"
)
HERE = ("--source", "src", "--python", sys.executable, "--times", 1, "--output", "rerun.json")
UPSTREAM = ("--no-builtin-knowledge", "--robot-paths", "robot")
UNSOLVED = "ValueError: no solution"
OVER = "AssertionError: False is not true : over the limit"


def kit_files(version):
    body = "raise ValueError('no solution')" if version >= "2" else "pass"
    info = f"kit-{version}.dist-info"
    return {
        "kit/__init__.py": f"def solve():\n    {body}\n" + ("OLD = 1\n" if version < "2" else ""),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: Kit\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "kit/__init__.py,,\n",
    }


def wheel(version, tag="py3-none-any"):
    with zipfile.ZipFile(write(f"packages/kit-{version}-{tag}.whl", ""), "w") as archive:
        for name, text in kit_files(version).items():
            archive.writestr(name, text)


@pytest.fixture(autouse=True)
def source(monkeypatch):
    install_torch(monkeypatch)
    for name, text in kit_files("2.1.3").items():
        write(f"site/{name}", text)
    Path("robot").mkdir()
    folder = suites(test_x=SUITE, test_names=BROKEN)
    write("src/tools/names.py", TOOL)
    return folder


def log(error, *cases):
    lines = [f"FAILED test_x.py::TestA::{case} - {error}\n" for case in cases]
    return write("build.log", "".join(["== processing EasyBuild easyconfig PyTorch-2.5.0-foss-2023a.eb\n", *lines]))


def upstream_patch(name, path, *lines):
    old, new = (sum(not line.startswith(sign) for line in lines) for sign in "+-")
    diff = [f"--- a/{path}", f"+++ b/{path}", f"@@ -1,{old} +1,{new} @@", *lines]
    write(f"robot/p/PyTorch/PyTorch-2.9.1_{name}.patch", "\n".join(["Some words.", "", *diff, ""]))


def failures():
    return json.loads(Path("rerun.json").read_text())["runs"][0]["failures"]


def effects(failure):
    return [(fix["kind"], fix["effect"], fix["proved"]) for fix in failure["fixes"]]


def test_another_version_cures_all_failures_of_its_cause(ecgen, monkeypatch, source):
    wheel("1.9"), wheel("2.0"), wheel("1.9", "cp27-cp27m-win32"), write("packages/README", "")
    trials, run = [], Bench.run
    monkeypatch.setattr(Bench, "run", lambda self, case, *rest: trials.append(case.case) or run(self, case, *rest))
    out = ecgen("rerun", log(UNSOLVED, "test_one", "test_two"), *HERE, "--packages", "packages", *BARE).out
    assert "cause: It fails with Kit 2.1.3, passes with 1.9" in out and "error[dependency]" in out
    assert "[proved] dependency kit/1.9" in out and "[skips here] " in out
    for failure in failures():
        assert effects(failure) == [("dependency", "passes", True), ("skip-test", "skipped", True)]
        assert failure["fixes"][1]["when"] == ["kit==2.1.3"]
    assert trials.count("test_two") == trials.count("test_one") - 1  # it is spared 2.0
    assert ecgen.json("triage", "rerun.json", *BARE)["runs"] == json.loads(Path("rerun.json").read_text())["runs"]

    update = ("update", easyconfig(), "--log", "rerun.json", "--source", "src", *BARE)
    (name,) = values(ecgen.one(*update, "--accept", "skip-test:test_x::TestA::test_one")["changes"])
    apply_patches(source, name)
    assert outcomes(source, "test_x")["TestA::test_one"] == "SKIPPED" and "2.1.3" in Path(name).read_text()
    commit_all()
    assert values(ecgen.one(*update, "--accept", "all")["changes"]) == ["kit/1.9"]
    assert "passes with 1.9. Proved by ecgen rerun: test_one" in " ".join(git("log", "-1", "--format=%b").split())


def test_a_version_that_the_robot_path_has_needs_no_skip(ecgen):
    wheel("1.9")
    text = (
        "easyblock = 'PythonPackage'\nname = 'Kit'\nversion = '1.9'\ntoolchain = {'name': 'foss', 'version': '2023a'}\n"
    )
    write("robot/k/Kit/Kit-1.9-foss-2023a.eb", text)
    ecgen("rerun", log(UNSOLVED, "test_one"), *HERE, "--packages", "packages", *UPSTREAM)
    assert [fix["id"] for fix in failures()[0]["fixes"]] == ["dependency:Kit/1.9"]


@pytest.mark.parametrize("pins, wanted", [("", "'kit<2.1'"), ("kit==1.9\n", "kit==1.9")])
def test_without_packages_the_download_is_printed_and_all_takes_no_skip(ecgen, pins, wanted):
    write("src/.ci/docker/requirements-ci.txt", pins)
    out = ecgen("rerun", log(UNSOLVED, "test_one"), *HERE, *BARE).out
    assert f"-m pip download --no-deps -d packages {wanted}`" in out
    assert "[hides] a patch that skips" in out and "[proved]" not in out
    result = ecgen.one("update", easyconfig(), "--log", "rerun.json", "--source", "src", "--accept", "all", *BARE)
    assert result["changes"] == [] and values(result["suggestions"]) == ["PyTorch-2.5.0_skip-test_one.patch"]
    update = ("update", easyconfig(), "--log", "rerun.json", "--source", "src", "--accept", "all-and-skips", *BARE)
    assert [change["effect"] for change in ecgen.one(*update)["changes"]] == ["skipped"]


def test_a_folder_without_packages_is_refused(ecgen):
    rerun = ("rerun", log(UNSOLVED, "test_one"), *HERE, "--packages")
    assert "has no wheel or source archive" in ecgen.refuses(*rerun, "robot")
    assert "is not a folder" in ecgen.refuses(*rerun, "gone")


def test_a_runner_that_does_not_start_is_cured(ecgen):
    wheel("1.9")
    runner = write("src/test/run_test.py", "from kit import OLD\n")
    printed = subprocess.run([sys.executable, runner.resolve()], capture_output=True, text=True).stderr
    out = ecgen("rerun", write("build.log", printed), *HERE, "--packages", "packages", *BARE).out
    assert out.count("error[") == 1 and "passes with 1.9" in out
    assert [effects(failure) for failure in failures()] == [[("dependency", "passes", True)]]
    result = ecgen.one("update", easyconfig(), "--log", "rerun.json", "--accept", "dependency:kit/1.9", *BARE)
    assert "with this fix it starts" in result["changes"][0]["proof"]


def test_a_later_patch_is_ported_to_cure_an_import(ecgen, source):
    write("src/test/conftest.py", "import os, sys\nsys.path.insert(0, os.path.abspath('..'))\n")
    change = ("-    listed = [nam for name in os.environ]", "+    listed = [name for name in os.environ]")
    before, after = (" def names():", "     check()", "     log()"), ("     listed.sort()", "     return listed", " ")
    upstream_patch("fix-typo", "tools/names.py", *before, *change, *after)
    upstream_patch("elsewhere", "tools/other.py", *change)
    printed = subprocess.run([sys.executable, "src/tools/names.py"], capture_output=True, text=True).stderr
    ecgen("rerun", write("build.log", f"Running test_names ...\n{printed}test_names failed!\n"), *HERE, *UPSTREAM)
    (fix,) = failures()[0]["fixes"]
    assert (fix["id"], fix["proved"], fix["ported"]) == ("patch:PyTorch-2.9.1_fix-typo.patch", True, True)

    update = ("update", easyconfig(), "--log", "rerun.json", "--accept", fix["id"], *UPSTREAM)
    assert "pass --source" in ecgen.refuses(*update)
    assert values(ecgen.one(*update, "--source", "src")["changes"]) == ["PyTorch-2.5.0_fix-typo.patch"]
    assert ecgen.one(*update, "--source", "src")["changes"] == []
    apply_patches(source, "PyTorch-2.5.0_fix-typo.patch")
    assert outcomes(source, "test_names") == {}


def test_a_patch_that_leads_to_another_error_comes_before_the_skip(ecgen):
    upstream_patch("halfway", "test/test_x.py", " ", "-LIMIT = 1", "+LIMIT = 2", " ")
    write("src/test/test_x.py", SUITE.replace("self.assertTrue(size)", "raise OSError('no library')"))
    out = ecgen("rerun", log(OVER, "test_limit"), *HERE, *UPSTREAM).out
    assert effects(failures()[0]) == [("patch", "other-error", False), ("skip-test", "skipped", True)]
    assert "[another error] patch" in out and "OSError: no library" in out
    result = ecgen.one("update", easyconfig(), "--log", "rerun.json", "--source", "src", "--accept", "all", *UPSTREAM)
    assert result["changes"] == [] and result["suggestions"][0]["effect"] == "other-error"
