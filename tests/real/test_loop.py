"""From a failed build to one that passes, with the real eb, easyblock, runner and torch of tools/stand-in-build."""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.helpers import commit_all, git
from tests.support import BIN, EB_SETTINGS, GIT_IDENTITY, stand_in

pytestmark = pytest.mark.real

EASYCONFIG = "PyTorch-2.6.0-foss-2023a.eb"


class Site:
    """A folder with the files of one case, and a prefix of its own, so that two can build at a time."""

    def __init__(self, folder, case, *hook_options):
        self.folder = shutil.copytree(stand_in() / "cases" / case, folder / "work")
        self._variables = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(folder), **EB_SETTINGS, **GIT_IDENTITY}
        self._setup = f""". '{stand_in()}/env.sh'
            export EASYBUILD_PREFIX='{folder}' EASYBUILD_TMPDIR='{folder}' EASYBUILD_SOURCEPATH='{stand_in()}/sources'
            export EASYBUILD_HOOKS='{folder}/hooks.py' EASYBUILD_OUTPUT_STYLE=basic EASYBUILD_DISABLE_TRACE=1
        """
        self.run(f"ecgen hook {' '.join(hook_options)} >../hooks.py")

    def run(self, command, status=0):
        done = subprocess.run(
            ["bash", "-c", self._setup + command], cwd=self.folder, env=self._variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def fails_to_build(self):
        out = self.run(f"! eb {EASYCONFIG}")
        assert "steps aside" not in out
        return out


def printed(out, command):
    return re.findall(rf"(?m)^  (ecgen {command} .*)", out)[-1]


def tree_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def build_and_rerun_many(site):
    command = printed(site.fails_to_build(), "rerun")
    before = tree_of(site.folder.parent / "build"), tree_of(next(site.folder.parent.glob("eb-*")))
    out = site.run(f"{command} --times 2")
    assert (tree_of(site.folder.parent / "build"), tree_of(next(site.folder.parent.glob("eb-*")))) == before
    return out, json.loads((site.folder / "rerun.json").read_text())["runs"][0]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """It keeps one core busy, so it runs beside the other build."""
    site = Site(tmp_path_factory.mktemp("many"), "many")
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(build_and_rerun_many, site)


@pytest.mark.usefixtures("many")
def test_the_whole_loop(tmp_path, monkeypatch):
    # The stand-in lacks most of the files that upstream's patches change.
    site = Site(tmp_path, "near", "--rerun", "--no-builtin-knowledge", "--reports ../reports")
    monkeypatch.chdir(site.folder)
    commit_all()

    diagnosis, _, trials = site.fails_to_build().partition("== ecgen rerun:")
    assert "error[test]: AssertionError: Tensor-likes are not close!" in diagnosis
    assert "[proved] tolerance. Allows atol=4e-05 in test_finfo" in trials
    assert len(list(Path("../reports").iterdir())) == 4

    update = f"{printed(trials, 'update')} --robot-paths ''"
    assert "--accept tolerance:test_type_info::TestDTypeInfo::test_finfo" in update
    assert git("log", "--format=%s") == "start"
    site.run(update)
    assert "failed 3 of 3 runs alone; with this fix it passed 3 of 3" in " ".join(git("log", "-1").split())
    assert "PyTorch-2.6.0_increase-tolerance-test_finfo.patch" in git("show", "--name-only")

    out = site.run(f"eb {EASYCONFIG}")
    assert "Installation ended successfully" in out and "steps aside" not in out


def test_the_failures_of_many_are_told_apart(many):
    out, run = many.result()
    kinds = {cause["id"]: cause["kind"] for cause in run["causes"]}
    told = {
        it["case"] or it["suite"]: (it["trial"]["result"], it["signal"], kinds[it["cause"]], it["fixes"][0]["proved"])
        for it in run["failures"]
    }
    assert told == {
        "test_basics_opoverload": ("passes", None, "unknown", None),
        "test_out_schema": ("fails", "SIGSEGV", "unknown", True),
        "test_to_real": ("fails", None, "unknown", True),
        **dict.fromkeys(("test_comparison_utils", "test_itt", "test_logging"), ("fails", None, "dependency", None)),
    }
    assert [cause["failures"] for cause in run["causes"]] == [3, 1, 1, 1] and len(out.splitlines()) < 45
