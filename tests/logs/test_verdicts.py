"""Which suites and cases have failed, in each form that the runner, pytest and unittest tell it."""

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import write
from tests.logs.samples import PASSING, run_of
from tests.support import ROOT


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            "FAIL: test_a (__main__.A.test_a) (i=1)\nFAIL: test_a (__main__.A.test_a) [two]\ntest_x failed!",
            ["test_x::A::test_a"],
        ),
        ("UNEXPECTED SUCCESS: test_a (__main__.A.test_a)\ntest_x failed!", ["test_x::A::test_a"]),
        ("test_a (__main__.A)\nDoes a thing. ... FAIL\ntest_b (__main__.A) ... expected failure", ["A::test_a"]),
        ("test_a (__main__.A) ... test_x failed! Received signal: SIGSEGV", ["test_x::A::test_a"]),
        ("ERROR: setUpClass (__main__.A)\ntest_x failed!", ["test_x"]),
        ("FAIL: test_inner (__main__.A)\nRan 2 tests in 1s\n\nOK\ntest_x failed!", ["test_x"]),
        ("test_x.py::A::test_a SUBFAIL [0.1s] [ 5%]\ntest_x.py::A::test_a PASSED [0.1s] [ 5%]", ["test_x::A::test_a"]),
        (
            "(i=1) SUBFAIL test_x.py::A::test_a - no\nSUBFAILED(i=2) test_x.py::A::test_b - no",
            ["test_x::A::test_a", "test_x::A::test_b"],
        ),
        ("[gw1] [ 50%] FAILED a/test_x.py::test_a[never-3]", ["a/test_x::test_a[never-3]"]),
        (
            "test_x.py::A::test_a some output\nFAILED [0.1s] [ 5%]\ntest_x.py::A::test_b XFAIL [0.1s] [ 9%]",
            ["test_x::A::test_a"],
        ),
        ("test_x.py::A::test_a FAILED [ 5%]\nRetrying...\ntest_x.py::A::test_a PASSED [ 5%]", []),
        ("ERROR test_x.py - ImportError", ["test_x"]),
        ("test_x.py::A::test_a Command took >30min, returning 124\ntest_x 1/1 failed!", ["test_x::A::test_a"]),
        ("___ test_x.py ___\nworker 'gw0' crashed while running 'test_x.py::A::test_a'", ["test_x::A::test_a"]),
        ("SUBFAILED[why] (shape=(1, 2)) test_x.py::A::test_a - no", ["test_x::A::test_a"]),
        (f"FAIL: test_{'a' * 60}\n(__main__.A)", [f"A::test_{'a' * 60}"]),
        ("test_a (__main__.A) ... a warning\nFAIL\ntest_x failed!", ["test_x::A::test_a"]),
        ("ERROR: test_in (__main__.B)\n======\nFAIL: test_a (__main__.A)\nFAILED (failures=1)", ["A::test_a"]),
        ("FAIL: test_a (jit.test_b.A)\ntest_x failed!\ntest_jit failed!", ["test_x", "test_jit::A::test_a"]),
        ("FAILED jit/test_b.py::A::test_a - no\ntest_jit 1/1 failed!", ["test_jit::A::test_a"]),
        ("FAILED test/easyconfigs/easyconfigs.py::EasyConfigTest::test_a - no", []),
        ("Found 1 individual tests with failed assertions: A.test_a\n+ test_x 1/1", ["A::test_a", "test_x"]),
        ("Found 3 individual tests with failed assertions: test_a, test_hal", ["test_a"]),
        ("FAILED test_x.py::test_f - no\nFound 1 new failed tests in XML files: test_x.test_f", ["test_x::test_f"]),
        ("== testing...\n\0\0\0\0\0\0\ntest_x failed!", ["test_x"]),
        ("Missing (2): test_x, test_hal [...]", ["test_x"]),
        ("5 tests (out of 500) failed:\n* test_x\n* test_hal", ["test_x"]),
        ("test_x failed! <- same as test_y", ["test_x"]),
        (
            "Skip test_x (2 failures on my laptop)\ntest_y (5 passed, "
            "1 xfailed)\nI excluded these:\n* test_z\n* test_w",
            [],
        ),
        (
            "12:test_x 1/1 (1 failed)\n13-a/test_y 1/1 (1 failed)\n    14\t+ test_z 1/1",
            ["test_x", "a/test_y", "test_z"],
        ),
        ("**test_x** (1 failed)\n[2024-03-12 16:32:55] + test_y 1/1", ["test_x", "test_y"]),
        ("FAILED test_x.py::A::test_cut_sho...", []),
        ("test_x.py::A::test_abc FAILED [ 5%]\nFAILED test_x.py::A::test_a", ["test_x::A::test_abc"]),
        ("test_x 1/1 (2 failed, 5 passed) <- test_a and A.test_b", ["test_x::test_a", "test_x::A::test_b"]),
        ("I think test_x failed! And test_a too.\nShell command failed!", []),
        (
            "Failed tests (suites/files): test_x (1 failed, 2 passed) test_y (1 failed) + test_z 1/1",
            ["test_x", "test_y", "test_z"],
        ),
        ("1 test (out of 500) failed:\n* test_x\n\ntest_y is fine", ["test_x"]),
        ("test_x (2 unit test(s) failed)\nMissing (2): test_y,\ntest_z", ["test_x", "test_y", "test_z"]),
    ],
)
def test_forms_of_output(text, ids):
    (run,) = read_runs([str(write("a.log", text))])
    assert sorted(map(str, run.failures)) == sorted(ids)


@pytest.mark.parametrize("start", ["test_x.py::A::test_a ", ""])
def test_a_case_that_is_killed_has_its_signal(start):
    text = f"{start}Got exit code -9 (SIGKILL)\nFAILED CONSISTENTLY: test/test_x.py::A::test_a\ntest_x 1/1 failed!\n"
    (failure,) = read_runs([str(write("a.log", text))])[0].failures
    assert failure[:4] == ("test_x", "A", "test_a", "SIGKILL")


SESSION = (
    "=== FAILURES ===\n___ A.test_a ___\nE   OSError: no\n--- Captured stdout call ---\n{}\n=== 1 failed in 1.0s ===\n"
)


@pytest.mark.parametrize(
    "captured",
    [
        "FAILED test_y.py::B::test_b - KeyError: 1",
        "test_y 1/1 failed! Received signal: SIGSEGV",
        "======\nFAIL: test_b (__main__.B)\n------\nKeyError: 1",
        "== FAILED: Installation ended unsuccessfully\nTest report by @a",
        "=== test session starts ===\n=== FAILURES ===\n___ B.test_b ___\nE   KeyError: 1\n=== 1 failed in 0.1s ===",
    ],
)
def test_what_a_test_prints_is_no_failure(captured):
    run = run_of(f"Running test_x 1/1 ...\n{SESSION.format(captured)}test_x 1/1 failed!\n")
    assert [(str(failure), failure.error) for failure in run.failures] == [("test_x::A::test_a", "OSError: no")]


def test_a_pass_long_after_the_retry_began_counts():
    attempt = "test_x.py::A::test_a {} [ 5%]\n".format
    assert run_of(f"{attempt('FAILED')}Retrying...\n{PASSING}{attempt('PASSED')}").failures == []


def test_a_crash_after_a_test_has_passed_is_not_that_tests():
    text = "Running test_x ...\ntest_x.py::A::test_a says\nso PASSED\ntest_x.py::A::test_b PASSED [ 9%]\n"
    assert list(map(str, run_of(text + "test_x failed! Received signal: SIGSEGV").failures)) == ["test_x"]


def test_a_subtest_with_a_long_name_has_its_traceback(ecgen):
    log = ROOT / "benchmarks" / "failures" / "sympy-eq-260.log"
    (run,) = ecgen.json("triage", log, "--no-builtin-knowledge", "--robot-paths", "")["runs"]
    assert (run["causes"][0]["line"], run["failures"][0]["details"]) == (48, [])
