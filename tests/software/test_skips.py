"""Generated patches that skip single cases. The patched suite is run, to see which cases it skips."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import BARE, apply_patches, easyconfig, patch_between, source_tree, values, write
from tests.support import parsed

FRAMEWORK = """
def instantiate_device_type_tests(template, scope):
    del scope[template.__name__]
    tests = {f"{name}_cpu": test for name, test in vars(template).items() if name.startswith("test")}
    scope[template.__name__ + "CPU"] = type(template.__name__ + "CPU", template.__bases__, tests)
"""
SUITE = '''"""A suite."""
from sys import platform
from unittest import TestCase, main

from helpers.framework import instantiate_device_type_tests
from helpers.more import TestImported


class TestPlain(TestCase):
    def test_one(self):
        pass

    def test_two(self):
        pass


class TestBase(TestCase):
    def test_shared(self):
        pass


class TestChild(TestBase):
    pass


class TestDevice(TestCase):
    def test_add(self):
        pass

    def test_mul(self):
        pass


instantiate_device_type_tests(TestDevice, globals())

if __name__ == "__main__":
    main()
'''
IMPORTED = "import unittest\n\n\nclass TestImported(unittest.TestCase):\n    def test_far(self):\n        pass\n"
FUNCTIONS = (
    "import pytest\n\n\n@pytest.mark.parametrize('n', [1, 2])\ndef test_n(n):\n    pass\n\n\ndef test_f():\n    pass\n"
)


@pytest.fixture
def source():
    files = {"test_a.py": SUITE, "helpers/framework.py": FRAMEWORK, "helpers/more.py": IMPORTED, "test_f.py": FUNCTIONS}
    return source_tree({f"test/{name}": text for name, text in files.items()})


def patched(path, source):
    shutil.rmtree("built", ignore_errors=True)
    shutil.copytree(source, "built")
    apply_patches("built", *parsed(path)["patches"])
    return "built/test"


def skipped(path, source):
    done = subprocess.run(
        [sys.executable, "test_a.py", "-v"], cwd=patched(path, source), capture_output=True, text=True
    )
    assert "Ran 7 tests" in done.stderr
    return sorted(f"{cls}::{case}" for case, cls in re.findall(r"(\w+) \(.*?(Test\w+).* skipped", done.stderr))


@pytest.mark.parametrize(
    ("case", "is_decorator"),
    [
        ("TestPlain::test_one", True),
        ("TestImported::test_far", True),
        ("TestBase::test_shared", False),
        ("TestChild::test_shared", False),
        ("TestDeviceCPU::test_add_cpu", False),
    ],
)
def test_exactly_that_case_is_skipped(ecgen, source, case, is_decorator):
    path = easyconfig()
    (name,) = values(ecgen.one("add", path, "--skip-test", f"test_a::{case}", "--source", source)["changes"])
    assert skipped(path, source) == [case]
    assert ("+    @unittest.skip(" in Path(name).read_text()) == is_decorator
    assert re.fullmatch(r"PyTorch-2\.5\.0_skip-test_\w+\.patch", name)
    assert ecgen.one("add", path, "--skip-test", f"test_a::{case}", "--source", source)["changes"] == []


def test_skips_stack_on_each_other_and_on_other_patches(ecgen, source):
    earlier = patch_between(
        "PyTorch-2.9.0_z.patch", "test/test_a.py", SUITE, SUITE.replace("def test_one(self)", "def test_one(self, n=1)")
    )
    path = easyconfig(patches=[earlier])
    cases = ["TestPlain::test_two", "TestDeviceCPU::test_mul_cpu", "TestPlain::test_one", "TestDeviceCPU::test_add_cpu"]
    for case in cases:
        ecgen("add", path, "--skip-test", f"test_a::{case}", "--source", source)
    assert skipped(path, source) == sorted(cases)


@pytest.mark.parametrize("case", ["test_n[1]", "test_f"])
def test_a_plain_pytest_function(ecgen, source, case):
    path = easyconfig()
    ecgen("add", path, "--skip-test", f"test_f::{case}", "--source", source)
    out = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "test_f.py"], cwd=patched(path, source), capture_output=True, text=True
    ).stdout
    assert f"{case} SKIPPED" in out
    assert "2 passed, 1 skipped" in out


def test_a_skip_for_one_architecture(ecgen, source):
    import platform

    path, here = easyconfig(), platform.machine()
    for arch, cases in (
        (here, ("TestPlain::test_one", "TestBase::test_shared")),
        ("riscv32", ("TestPlain::test_two", "TestChild::test_shared")),
    ):
        ecgen("add", path, *(f"--skip-test=test_a::{case}" for case in cases), "--arch", arch, "--source", source)
    assert skipped(path, source) == ["TestBase::test_shared", "TestPlain::test_one"]


def test_a_reason_stays_text_in_the_patch(ecgen, source):
    path, reason = easyconfig(), "\") ; import os \\ 'é\n--- a/setup.py\n+++ b/setup.py\n@@ -0,0 +1 @@\n+x {{ 7*7 }}"
    ecgen(
        "add",
        path,
        "--skip-test=test_a::TestPlain::test_one",
        "--skip-test=test_a::TestBase::test_shared",
        "--reason",
        reason,
        "--source",
        source,
    )
    assert skipped(path, source) == ["TestBase::test_shared", "TestPlain::test_one"]
    assert Path("built/setup.py").read_text() == ""


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("test_b::TestPlain::test_one", "there is no test/test_b.py"),
        ("test_a::TestPlane::test_one", "nearest: TestPlain"),
        ("test_a::TestPlain::test_on", "nearest: test_one"),
        ("test_a::TestPlain::test_one_cpu", "no test that makes it"),
        ("test_a::TestDevice::test_add", "only a template"),
        ("test_a::TestDeviceCPU::test_add_cuda", "no test that makes it"),
        ("test_a::test_shared", "one of TestBase, TestChild"),
        ("test_a", "not a test id"),
    ],
)
def test_an_id_that_cannot_be_in_the_source(ecgen, source, case, cause):
    assert cause in ecgen.refuses("add", easyconfig(), "--skip-test", case, "--source", source)


def test_from_a_log_to_the_patch_and_back(ecgen, source):
    path = easyconfig()
    log = write("a.log", "FAILED test_a.py::TestPlain::test_one - no\ntest_a (2 failed, 5 passed) test_add_cpu\n")
    options = ["--log", log, *BARE]
    assert [it["kind"] for it in ecgen.one("update", path, *options, "--accept", "all")["suggestions"]] == [
        "skip-test"
    ] * 2
    (suggestion,) = ecgen.one("update", path, *options, "--source", source)["suggestions"]
    for _ in range(2):
        ecgen("update", path, *options, "--source", source, "--accept", suggestion["id"])
    assert skipped(path, source) == ["TestDeviceCPU::test_add_cpu", "TestPlain::test_one"]
    verdicts = [it["verdict"] for it in ecgen.json("triage", log, "--easyconfig", path)["runs"][0]["failures"]]
    assert verdicts == ["already-fixed"] * 2


def test_the_source_tells_which_listed_case_is_of_which_suite(ecgen, source):
    text = "Found 2 individual tests with failed assertions: TestPlain.test_one, test_f\n"
    log = write("a.log", text + "test_a (1 failed, 6 passed)\ntest_f (1 failed, 2 passed)\n")
    path = easyconfig()
    assert ecgen.one("update", path, "--log", log, *BARE)["suggestions"] == []
    suggestions = ecgen.one("update", path, "--log", log, "--source", source, *BARE)["suggestions"]
    assert sorted(values(suggestions)) == ["PyTorch-2.5.0_skip-test_f.patch", "PyTorch-2.5.0_skip-test_one.patch"]
