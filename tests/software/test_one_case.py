"""A skip or a tolerance reaches its case and no other. The patched suites are run."""

import platform
import subprocess
import sys

import pytest

from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from tests.software.fakes import apply, install_torch, outcomes, reader, suites

SHARED = """import unittest

import pytest


class TestCalls(unittest.TestCase):
    def test_small(self):
        pass

    def test_threads(self):
        self.test_small()


class TestTop(unittest.TestCase):
    def test_shared(self):
        pass


class TestLeft(TestTop):
    pass


class TestRight(TestTop):
    def test_shared(self):
        super().test_shared()
        self.fail()


class TestBottom(TestLeft, TestRight):
    pass


class TestA:
    @pytest.mark.parametrize("size", [1, 2])
    def test_add(self, size):
        pass

    def test_plain(self):
        pass


class TestB(TestA):
    pass


class TestAlone(unittest.TestCase):
    def test_alone(self):
        pass


def test_function():
    pass


def test_caller():
    test_function()
"""
CLOSE = """import unittest

import pytest
from torch.testing._comparison import assert_close


class TestA(unittest.TestCase):
    def test_near(self):
        assert_close(1.001, 1.0)
        assert_close(1.001, 1.0, rtol=0, atol=1e-9)
        assert_close(1.4, 1.0, rtol=0, atol=0.5)

    def test_caller(self):
        self.test_near()

    def test_integers(self):
        assert_close(5001, 5000)

    def test_narrowed(self):
        assert_close(1.001, 1.0)

    def test_skipped(self):
        assert False


class TestB(TestA):
    test_caller = test_integers = test_narrowed = test_skipped = None


@pytest.mark.parametrize("n", [1, 2, 3])
def test_function(n):
    assert_close(1.001, 1.0)
"""
FAILING = dict.fromkeys(["TestRight::test_shared", "TestBottom::test_shared"], "FAILED")


def case(name, suite="test_x"):
    return CaseId.parse(f"{suite}::{name}")


def skip(source, *cases, arch=""):
    apply(source, reader(source).skip_diff(cases, "Fails", arch))
    assert reader(source).skip_diff(cases, "Another reason", arch) == ""


def widen(source, name, atol, rtol=0, arch=""):
    apply(source, reader(source).tolerance_diff(case(name), atol, rtol, "Misses\nby a little é", arch))
    assert reader(source).tolerance_diff(case(name), atol, rtol, "Another reason", arch) == ""


def test_a_skip_reaches_no_caller_subclass_namesake_or_importer():
    source = suites(test_x=SHARED, test_y="from test_x import *\n")
    names = ["TestCalls::test_small", "TestTop::test_shared", "TestA::test_add[1]"]
    names += ["TestA::test_plain", "TestAlone::test_alone", "test_function"]
    skip(source, *map(case, names))
    assert outcomes(source, "test_x") == FAILING | dict.fromkeys(names, "SKIPPED")
    assert outcomes(source, "test_y") == FAILING


def test_a_skip_in_the_importing_suite_leaves_the_imported_one():
    source = suites(test_x=SHARED, test_y="from test_x import *\n")
    skip(source, case("TestAlone::test_alone", "test_y"), case("test_caller", "test_y"))
    assert outcomes(source, "test_y") == FAILING | dict.fromkeys(["TestAlone::test_alone", "test_caller"], "SKIPPED")
    assert outcomes(source, "test_x") == FAILING


ALONE = "from base import Base\n\nclass TestA(Base):\n    def test_a(self):\n        pass\n"


@pytest.mark.parametrize(
    ("files", "is_decorator"),
    [
        ({}, True),
        ({"test_x": "from helpers.more import TestA\n", "helpers/more": ALONE}, True),
        ({"test_x": "from test_y import TestA\n", "test_y": ALONE}, False),
        ({"test_x": ALONE + "    def test_b(self):\n        self.test_a()\n"}, False),
        ({"test_x": ALONE + "    def test_b(self):\n        getattr(self, f'test_{x}')()\n"}, False),
        ({"test_x": ALONE + "    test_b = test_a\n"}, False),
        ({"test_x": ALONE + "copy_tests(TestA, Other)\n"}, False),
        ({"test_x": ALONE + "for cls in Base.__subclasses__(): copy(cls)\n"}, False),
        ({"base": "class Base(TestCase):\n    def test_b(self):\n        self.test_a()\n"}, False),
        ({"test_y": "import test_x\nclass TestB(test_x.TestA): pass\n"}, False),
        ({"test_y": "from test_x import *\n"}, False),
    ],
)
def test_a_decorator_is_used_only_where_nothing_shares_the_function(files, is_decorator):
    source = suites(**{"test_x": ALONE, "base": "class Base(TestCase): pass\n", **files})
    assert ("@unittest.skip(" in reader(source).skip_diff([case("TestA::test_a")], "Fails", "")) == is_decorator


def test_a_case_that_the_main_block_makes_is_skipped():
    main = "if __name__ == '__main__':\n\tsetattr(TestA, 'test_late', lambda self: 1 / 0)\n\tunittest.main()\n"
    source = suites(test_x=f"import unittest\nclass TestA(unittest.TestCase):\n\tpass\n{main}".replace("\n", "\r\n"))
    skip(source, case("TestA::test_late"), arch=platform.machine())
    done = subprocess.run([sys.executable, "test_x.py"], cwd=source / "test", capture_output=True, text=True)
    assert "OK (skipped=1)" in done.stderr


def test_a_tolerance_reaches_its_case_and_the_last_one_counts(monkeypatch):
    install_torch(monkeypatch)
    source = suites(test_x=CLOSE)
    for name, first, second in (("TestA::test_near", 1e-4, 2e-3), ("TestA::test_narrowed", 2e-3, 1e-4)):
        widen(source, name, first)
        widen(source, name, second)
    for name, first, second in (("test_function[1]", 1e-4, 2e-3), ("test_function[2]", 2e-3, 1e-4)):
        widen(source, name, first)
        widen(source, name, second, arch=platform.machine())
    widen(source, "test_function[3]", 1, arch="riscv32")
    widen(source, "TestA::test_integers", 2, 0.1)
    skip(source, case("TestA::test_skipped"))
    widen(source, "TestA::test_skipped", 1)
    failing = ["TestA::test_caller", "TestA::test_integers", "TestA::test_narrowed", "TestB::test_near"]
    failing += ["test_function[2]", "test_function[3]"]
    assert outcomes(source, "test_x") == dict.fromkeys(failing, "FAILED") | {"TestA::test_skipped": "SKIPPED"}
    assert (source / "test/test_x.py").read_text().count("def _wider_tolerance") == 1


@pytest.mark.parametrize("tolerance", [(0, 0), (-1, 1), (float("nan"), 1), (1, float("inf"))])
def test_a_tolerance_that_means_nothing_is_refused(tolerance):
    with pytest.raises(EcgenError, match="finite"):
        reader(suites(test_x=CLOSE)).tolerance_diff(case("TestA::test_near"), *tolerance, "")


def test_a_version_that_compares_in_another_way_is_refused():
    source = suites(test_x=CLOSE)
    (source / "torch/testing/_comparison.py").unlink()
    with pytest.raises(EcgenError, match="no get_tolerances"):
        reader(source).tolerance_diff(case("TestA::test_near"), 1e-3, 0, "")


def obstacle(body, base="TestCase", decorator=""):
    source = suites(
        test_x=f"import unittest\nclass A({base}):\n    {decorator}\n    def test_a(self):\n        {body}\n"
    )
    try:
        return reader(source).confirm_tolerance(case("A::test_a"), 1e-3, 0)
    except EcgenError as error:
        return error.message


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            "self.assertTrue(torch.allclose(a.sum(), b))",
            "can do nothing for test_x::A::test_a: it compares with torch.",
        ),
        ("self.assertAlmostEqual(a, b)", "can do nothing"),
        ("np.testing.assert_array_almost_equal(a, b)", "can do nothing"),
        ("assert abs(a - b) < 1e-9", "can do nothing for test_x::A::test_a: it makes no comparison"),
        ("self.assertEqual(a, b, atol=0.1, rtol=0)", "can do nothing for test_x::A::test_a: its own comparisons allow"),
        ("self.assertEqual(a, b); assert a.allclose(b)", "may do nothing"),
        ("self.assertTrue(torch.allclose(model(a), b))", "may do nothing"),
        ("self.common(a, b)", "may do nothing"),
        ("helpers.go(self)", "may do nothing"),
    ],
)
def test_a_tolerance_that_cannot_work_is_refused_and_a_doubt_is_told(body, said):
    assert said in obstacle(body)


@pytest.mark.parametrize(
    "body", ["self.assertEqual(a, b, atol=1e-5, rtol=1)", "gradcheck(f, a)", "np.testing.assert_allclose(a, b)"]
)
def test_a_tolerance_that_reaches_a_comparison_is_taken_unless_the_case_is_skipped(body):
    assert obstacle(body) is None
    assert "it is skipped" in obstacle(body, decorator="@unittest.skip('Slow')")


def test_the_assert_equal_of_unittest_has_no_tolerance():
    assert "can do nothing" in obstacle("self.assertEqual(a, b)", base="unittest.TestCase")


MADE = """import os, unittest

import pytest
from torch.testing._comparison import assert_close


class TestA(unittest.TestCase):
    def test_near(self):
        assert_close(1.001, 1.0)

    def test_wide(self):
        assert_close(1.4, 1.0, rtol=0, atol=0.5)


for name in os.environ.get("OPS", "add").split():
    setattr(TestA, f"test_op_{name}", lambda self: 1 / 0)


@pytest.mark.parametrize("n", os.environ.get("SIZES", "1 2").split())
def test_function(n):
    assert_close(1.001, 1.0)
"""


def test_a_patch_that_had_no_effect_says_so_when_the_suite_runs(monkeypatch):
    install_torch(monkeypatch)
    source = suites(test_x=MADE)
    skip(source, *map(case, ["TestA::test_op_add", "TestA::test_op_ad", "test_function[1]", "test_function[7]"]))
    for name in ("TestA::test_near", "TestA::test_wide", "TestA::test_op_mul", "test_function[2]", "test_function[8]"):
        widen(source, name, 2e-3)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_x.py"]
    done = subprocess.run(command, cwd=source / "test", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    idle = ["TestA::test_op_ad", "TestA::test_op_mul", "TestA::test_wide", "test_function[7]", "test_function[8]"]
    assert sorted(line.split()[3] for line in done.stderr.splitlines()) == idle
