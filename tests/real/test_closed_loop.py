"""Plant failing tests in PyTorch 2.6.0, run its runner, give ecgen the log, apply the patches, and run again."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import BARE, apply_patches, easyconfig, write
from tests.support import parsed, torch_python, tree

pytestmark = pytest.mark.real

PLANTED = {
    "test_type_info": """
class TestPlanted(TestCase):
    def test_plain(self):
        self.fail("planted")

    def test_crash(self):
        import ctypes
        ctypes.string_at(0)

    def test_sibling(self):
        pass
""",
    "test_complex": """
from torch.testing._internal.common_utils import parametrize
from planted.cases import TestImported  # noqa: F401

class TestPlanted(TestCase):
    @dtypes(torch.float32, torch.float64)
    def test_generic(self, device, dtype):
        self.assertNotEqual(dtype, torch.float32)

    @parametrize("n", [1, 2])
    def test_param(self, device, n):
        self.assertEqual(n, 1)

instantiate_device_type_tests(TestPlanted, globals())
""",
}
IMPORTED = """from torch.testing._internal.common_utils import TestCase

class TestImported(TestCase):
    def test_imported(self):
        self.fail("planted")

    def test_imported_sibling(self):
        pass
"""
FAILING = {"test_plain", "test_crash", "test_generic_cpu_float32", "test_param_n_2_cpu", "test_imported"}
SIBLINGS = {"test_sibling", "test_generic_cpu_float64", "test_param_n_1_cpu", "test_imported_sibling"}


def run_tests(log):
    environment = {name: value for name, value in os.environ.items() if name != "CI" and not name.startswith("PYTEST")}
    command = [
        torch_python(),
        "run_test.py",
        "--continue-through-error",
        "--pipe-logs",
        "--verbose",
        "-i",
        *PLANTED,
    ]
    shutil.rmtree("src/test/test-reports", ignore_errors=True)
    with open(log, "w") as stream:
        settings = environment | {"SANDCASTLE": "1", "PATH": f"{torch_python().parent}:{os.environ['PATH']}"}
        return subprocess.run(command, cwd="src/test", env=settings, stdout=stream, stderr=subprocess.STDOUT).returncode


def test_the_loop_closes(ecgen):
    for part in ("test", "tools"):
        shutil.copytree(tree("2.6.0") / part, Path("src", part), symlinks=True)
    shutil.copy(tree("2.6.0") / "pytest.ini", "src")
    write("src/test/planted/cases.py", IMPORTED)
    for suite, tests in PLANTED.items():
        path = Path(f"src/test/{suite}.py")
        path.write_text(re.sub(r"(?m)^(?=if __name__ ==)", tests + "\n", path.read_text()))

    assert run_tests("first.log") != 0
    assert {failure["case"] for failure in ecgen.json("triage", "first.log")["runs"][0]["failures"]} == FAILING
    path = easyconfig(version="2.6.0", toolchain="foss/2024a")
    ecgen("update", path, "--log", "first.log", "--source", "src", "--accept", "all-and-skips", *BARE)
    assert "excluded_tests" not in parsed(path)
    apply_patches("src", *parsed(path)["patches"])

    assert run_tests("second.log") == 0, Path("second.log").read_text()[-3000:]
    output = "".join(log.read_text() for log in Path("src/test/test-reports").glob("*.log"))
    results = dict(re.findall(r"::(test_\w+)(?: <- \S+)? (PASSED|SKIPPED)", output))
    assert {case: results[case] for case in FAILING | SIBLINGS} == dict.fromkeys(FAILING, "SKIPPED") | dict.fromkeys(
        SIBLINGS, "PASSED"
    )
