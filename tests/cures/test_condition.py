"""`rerun` limits a skip to the condition that the error, the machine or a later release shows."""

import sys
from pathlib import Path

import pytest

from tests.helpers import BARE, apply_patches, easyconfig, source_tree, values, write
from tests.software.fakes import install_torch, outcomes, suites
from tests.software.test_conditions import MACHINE

SUITE = """import unittest

class TestA(unittest.TestCase):
    {decorator}
    def {name}(self):
        raise {error}
"""
HERE = ("--source", "src", "--python", sys.executable, "--times", 1, *BARE)


@pytest.fixture
def rerun(ecgen, monkeypatch):
    install_torch(monkeypatch)
    write("site/torch/__init__.py", MACHINE)
    monkeypatch.setenv("GPUS", "0")

    def run(name, kind, message, *options):
        suites(test_x=SUITE.format(decorator="", name=name, error=f"{kind}({message!r})"))
        log = write("build.log", f"FAILED test_x.py::TestA::{name} - {kind}: {message}\n")
        (failure,) = ecgen.json("rerun", log, *HERE, "--output", "rerun.json", *options)["runs"][0]["failures"]
        return [fix for fix in failure["fixes"] if fix["proved"]]

    return run


@pytest.mark.parametrize(
    ("name", "kind", "message", "when"),
    [
        ("test_a", "AssertionError", "Torch not compiled with CUDA enabled", ["no-cuda"]),
        ("test_a", "ModuleNotFoundError", "No module named 'absent'", ["no-absent"]),
        ("test_mkl_fusion", "AssertionError", "0 != 1", ["no-mkl"]),
        ("test_mkldnn_fusion", "AssertionError", "0 != 1", []),  # this machine has it
    ],
)
def test_the_best_skip_has_the_condition_and_update_writes_it(ecgen, rerun, name, kind, message, when):
    best = rerun(name, kind, message)[0]
    assert (best["kind"], best["effect"], best["when"]) == ("skip-test", "skipped", when)
    edited = ecgen.one("update", easyconfig(), "--log", "rerun.json", "--source", "src", "--accept", best["id"], *BARE)
    (patch,) = values(edited["changes"])
    assert ("skipIf" in Path(patch).read_text(), edited["changes"][0]["when"]) == (bool(when), when)
    apply_patches("src", patch)
    assert outcomes(Path("src"), "test_x") == {f"TestA::{name}": "SKIPPED"}


def test_a_later_release_shows_the_condition_though_its_decorator_cannot_be_had(rerun):
    later = SUITE.format(decorator="@skipIfNoFBGEMM", name="test_a", error="AssertionError('0 != 1')")
    source_tree({"test/test_x.py": f"from new_helpers import *\n{later}"}, "2.6.0", "later")
    best = rerun("test_a", "AssertionError", "0 != 1", "--newer", "later")[0]
    assert (best["when"], "2.6.0" in best["reason"]) == (["no-fbgemm"], True)
