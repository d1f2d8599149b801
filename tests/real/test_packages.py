"""Another version of a package cures a test of the real torch."""

import os
import sys

import pytest

from tests.helpers import BARE, write
from tests.support import CACHE, fetch, torch_python, tree

pytestmark = pytest.mark.real

FAILED = "FAILED test_dynamic_shapes.py::TestPySymInt::test_sym_sum - ImportError: cannot import name '_args_sortkey'"


def test_a_failure_with_an_old_sympy_is_cured_by_the_right_one(ecgen, monkeypatch):
    pip, packages = (sys.executable, "-m", "pip", "--quiet"), CACHE / "packages" / "sympy-1.13.1"
    fetch(*pip, "download", "--no-deps", "-d", packages, "sympy==1.13.1")
    fetch(*pip, "install", "--no-deps", "--target", "old", "sympy==1.12")
    where = ("--source", tree("2.6.0"), "--python", torch_python())
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("old"))
    log = write("build.log", f"{FAILED} from 'sympy.core.basic' (/apps/sympy/core/basic.py)\n")

    (run,) = ecgen.json("rerun", log, *where, "--packages", packages, "--times", 1, *BARE)["runs"]
    assert run["causes"][0]["summary"] == "It fails with sympy 1.12, passes with 1.13.1"
    assert [(fix["kind"], fix["proved"], fix["effect"], fix["when"]) for fix in run["failures"][0]["fixes"]] == [
        ("dependency", True, "passes", []),
        ("skip-test", True, "skipped", ["sympy==1.12"]),
    ]
