"""Which idiom a case gets, and that the few new lines fit into any layout."""

import pytest

from ecgen.suites import CaseId
from tests.software.fakes import apply, install_torch, outcomes, reader, suites

CASE = CaseId("test_x", "TestA", "test_a")
HEAD = "import unittest\nfrom torch.testing._comparison import assert_close\n\nclass TestA(unittest.TestCase):\n"
HEIR = "\nclass TestB(TestA):\n    pass"


def added(diff):
    return [line[1:].strip() for line in diff.splitlines() if line.startswith("+") and not line.startswith("+++")]


@pytest.mark.parametrize(
    ("call", "rtol", "new"),
    [
        ("assert_close(1.001, 1.0, atol=1e-9, rtol=0)", 0, "assert_close(1.001, 1.0, atol=0.01, rtol=0)"),
        ("assert_close(1.4, 1.0, rtol=0.5, atol=0)  # é", 0.1, "assert_close(1.4, 1.0, rtol=0.5, atol=0.01)  # é"),
        ("assert_close(1.001, (1.0))", 0.1, "assert_close(1.001, (1.0), atol=0.01, rtol=0.1)"),
        ("assert_close(1.001, (1.0),)", 0.1, "assert_close(1.001, (1.0), atol=0.01, rtol=0.1,)"),
        ("assert_close(\n  1.001,\n  (1.0\n  ),  # one\n)", 0.1, "), atol=0.01, rtol=0.1,  # one"),
        ("assert_close(\n  1.001,\n  1.0,  # one\n)", 0.1, "1.0, atol=0.01, rtol=0.1,  # one"),
    ],
)
def test_a_tolerance_goes_into_the_arguments_of_the_comparison(monkeypatch, call, rtol, new):
    install_torch(monkeypatch)
    source = suites(test_x=f"{HEAD}    def test_a(self):\n        {call}\n")
    diff = reader(source).tolerance_diff(CASE, 0.01, rtol, "Near")
    assert added(diff) == [new]
    apply(source, diff)
    assert (outcomes(source, "test_x"), reader(source).tolerance_diff(CASE, 0.01, rtol, "Near")) == ({}, "")


@pytest.mark.parametrize(
    "method",
    [
        '    def test_a(self):\n        """Two\n        lines."""\n        pass\n',
        '    def test_a(self):\n        """Only this."""\n',
        "    def test_a(\n        self,\n    ):\n        # why\n        @staticmethod\n        def f(): pass\n",
        "\tdef test_a(self):\r\n\t\tpass\r\n",
    ],
)
def test_an_inherited_test_skips_itself_in_one_class(method):
    source = suites(test_x=f"import unittest\nclass TestA(unittest.TestCase):\n{method}{HEIR}")
    diff = reader(source).skip_diff([CASE], "os.name is 'é'", "")
    assert len(added(diff)) == 2
    apply(source, diff)
    assert outcomes(source, "test_x") == {"TestA::test_a": "SKIPPED"}


@pytest.mark.parametrize("body", [" pass", "\n        import sys"])
def test_the_wrapper_serves_where_no_statement_can_go_first(body):
    source = suites(test_x=f"import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self):{body}\n{HEIR}")
    apply(source, reader(source).skip_diff([CASE], "Fails", "", ["python>=3"]))
    assert outcomes(source, "test_x") == {"TestA::test_a": "SKIPPED"}
    assert reader(source).skip_diff([CASE], "Fails", "", ["python>=3"]) == ""


def test_a_name_that_the_suite_uses_for_something_else_is_written_in_full():
    head = '"""A suite."""\nfrom __future__ import annotations\nimport unittest\nVersion = 3\n'
    source = suites(test_x=f"{head}class TestA(unittest.TestCase):\n    def test_a(self):\n        pass\n")
    apply(source, reader(source).skip_diff([CASE], "Fails", "", ["pytest>=1"]))
    assert outcomes(source, "test_x") == {"TestA::test_a": "SKIPPED"}
