"""Each failure has its own error, wherever in a log it stands."""

import json

import pytest

from ecgen.logs import verdicts
from ecgen.logs.inputs import read_runs
from tests.helpers import DATA
from tests.logs.samples import FILLER, run_of

TRACEBACK = 'Traceback (most recent call last):\n  File "/b/test/{}.py", line 7, in test_a\n    f(x)\n'.format
FRAMES = TRACEBACK("test_x")
BANNER = "_______ A.test_a _______\n"
SUMMARY = "\nFAILED [0.1s] test_x.py::A::test_a - Runtim...\ntest_x 1/1 failed!\n"
HEADING = "=" * 70 + "\nERROR: test_a (__main__.A)\n" + "-" * 70 + "\n"
CHAIN = "\n\nThe above exception was the direct cause of the following exception:\n\n"

ERRORS = {
    "any type": (f"{HEADING}{FRAMES}Flaky: gave two results\ntest_x failed!", "Flaky: gave two results"),
    "no message": (f"{BANNER}{FRAMES}StopIteration{SUMMARY}", "StopIteration"),
    "dotted": (f"{BANNER}{FRAMES}torch._dynamo.exc.Unsupported: call{SUMMARY}", "torch._dynamo.exc.Unsupported: call"),
    "sample input": (
        f"{BANNER}{FRAMES}KeyError: 1{CHAIN}{FRAMES}Exception: Caused by sample input at index 1{SUMMARY}",
        "KeyError: 1",
    ),
    "process": (
        f"{HEADING}{FRAMES}RuntimeError: Process 1 exited with error code 10 and exception:\n{FRAMES}OSError: no\n"
        "test_x failed!",
        "OSError: no",
    ),
    "chain": (f"{BANNER}{FRAMES}KeyError: 1{CHAIN}{FRAMES}ValueError: 2{SUMMARY}", "ValueError: 2"),
    "printed below": (
        f"{BANNER}{FRAMES}KeyError: 1\n---- Captured stderr call ----\nValueError: 2{SUMMARY}",
        "KeyError: 1",
    ),
    "long form": (
        f'{BANNER}\n    def test_a():\n        """\n        TypeError: never\n>       f()\nE       OSError: no\n\n'
        f"/b/test/test_x.py:7: OSError{SUMMARY}",
        "OSError: no",
    ),
    "assert": (f"{BANNER}/b/test/test_x.py:7: in test_a\n    assert x\nE   assert 1 == 2{SUMMARY}", "assert 1 == 2"),
    "no heading": (f"{FRAMES}OSError: no{SUMMARY}", "OSError: no"),
    "import": (f"Running test_x ...\n{FRAMES}ImportError: no\ntest_x failed!", "ImportError: no"),
    "below the runner's own": (
        f'{FRAMES}ImportError: no\nTraceback (most recent call last):\n  File "run_test.py", line 1, in main\n'
        "RuntimeError: test_x failed!",
        "ImportError: no",
    ),
    "collection": (
        "____ ERROR collecting test_x.py ____\n/b/test/test_x.py:7: in <module>\nE   ImportError: no\n"
        "ERROR test_x.py\ntest_x failed!",
        "ImportError: no",
    ),
    "crash": (
        "test_x.py::A::test_a terminate called after throwing an instance of 'c10::Error'\n  what():  no\n"
        'Fatal Python error: Aborted\n\nCurrent thread 0x1 (most recent call first):\n  File "/b/test/test_x.py", '
        'line 7 in test_a\n  File "/a.py", line 1 in run\ntest_x 1/1 failed! Received signal: SIGIOT',
        "what():  no",
    ),
}


@pytest.mark.parametrize("filler", ["", FILLER], ids=["small", "big"])
@pytest.mark.parametrize("kind", ERRORS)
def test_the_real_error(kind, filler):
    text, error = ERRORS[kind]
    text = f"{filler}{text}\n{filler[:85_000]}"
    (failure,) = run_of(text).failures
    assert (failure.suite, failure.error, failure.where) == ("test_x", error, "/b/test/test_x.py:7")
    assert text.split("\n")[failure.line - 1].endswith(error)


def test_details_and_the_command():
    text = (
        f"test_x.py::A::test_a Could not load library a.so\n-- noise\nFAILED [0.1s] [ 5%]\n{BANNER}{FRAMES}"
        "AssertionError: not close!\n\nGreatest difference: 2\n\n"
        "To execute this test, run the following from the base repo dir:\n"
        f"    A=1 python test/test_x.py A.test_a\n{SUMMARY}"
    )
    (failure,) = run_of(text).failures
    assert failure.details == ("Greatest difference: 2", "Could not load library a.so")
    assert failure.command == "A=1 python test/test_x.py A.test_a"


@pytest.mark.parametrize("start", ["test_x.py::A::test_a ", "test_a (__main__.A) ... ", "Running test_x 1/1 ...\n"])
def test_a_timeout(start):
    (failure,) = run_of(f"{start}Command took >30min, returning 124\ntest_x 1/1 failed!\n").failures
    assert failure.timed_out


@pytest.mark.parametrize("heading", ["", HEADING], ids=["suites", "cases"])
def test_errors_above_the_closing_list_go_to_their_own_suites(heading):
    suites = ["test_y", "distributed/test_z", "test_x"]
    text = "".join(f"{heading.replace('test_a', 'test_' + it[-1])}{TRACEBACK(it)}OSError: in {it}\n" for it in suites)
    failures = run_of(text + "".join(f"{suite} failed!\n" for suite in sorted(suites))).failures
    assert {failure.suite: failure.error for failure in failures} == {suite: f"OSError: in {suite}" for suite in suites}


@pytest.mark.parametrize(("file", "suite"), [("distributed/test_z", "distributed/test_z"), ("jit/test_z", "test_jit")])
def test_a_traceback_names_the_suite(file, suite):
    assert run_of(f"{HEADING}{TRACEBACK(file)}OSError: no\n").failures[0].suite == suite


@pytest.mark.parametrize(
    "text",
    [
        "test_a (__main__.A) ... expected\nOSError: no\nok\ntest_x failed! Received signal: SIGSEGV",
        f"{HEADING}{FRAMES}test_x failed!",
        f"{BANNER}{FRAMES}--- Captured log call ---\nKeyError: expected{SUMMARY}",
        "FAILED test_x.py::A::test_a\n\nI once saw this too:\n\nERROR: Installation of a.eb",
    ],
)
def test_no_error_is_better_than_a_wrong_one(text):
    assert [failure.error for failure in run_of(text).failures] == [None]


def test_what_a_passing_suite_prints_explains_nothing():
    text = f"Running test_y ...\n{FRAMES.replace('_x', '_y')}OSError: no\nOK\nRunning test_x ...\ntest_x failed!\n"
    assert [(it.suite, it.error) for it in run_of(text).failures] == [("test_x", None)]


def test_too_many_failures_are_mentioned(monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_CASES", 2)
    run = run_of("".join(f"FAILED test_x.py::A::test_{number} - no\n" for number in range(5)) + "test_y failed!\n")
    assert list(map(str, run.failures)) == ["test_y", "test_x::A::test_0", "test_x::A::test_1"]
    assert "only that many are listed" in run.notes[0]


EXPECTED = f"{FRAMES}KeyError: expected\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"{BANNER}Unexpected success\n--- Captured stderr call ---\n{EXPECTED}{SUMMARY}", "Unexpected success"),
        (f"{BANNER}{FRAMES}OSError: no\n--- Captured log call ---\n{CHAIN}{EXPECTED}{SUMMARY}", "OSError: no"),
        (
            f"test_x.py::A::test_a {EXPECTED}FAILED [0.1s] [ 5%]\nFAILED test_x.py::A::test_a - OSError: no",
            "OSError: no",
        ),
        (f"test_x.py::A::test_a {EXPECTED}Command took >30min, returning 124", "Command took >30min, returning 124"),
        (f"test_x.py::A::test_a {EXPECTED}Fatal Python error: Aborted\n", "Fatal Python error: Aborted"),
        (f"test_x.py::A::test_a {EXPECTED}Got exit code -9 (SIGKILL)\n", None),
    ],
)
def test_its_own_error_beats_what_a_test_printed(text, error):
    (failure,) = run_of(text).failures
    assert failure.error == error and "KeyError: expected" in failure.details


def test_the_excerpt_is_the_end_of_the_traceback():
    frames = "".join(f'  File "a.py", line {number}, in f\n    f()\n' for number in range(3000))
    text = f"{BANNER}Traceback (most recent call last):\n{frames}OSError: no\nway\n"
    text += f"--- Captured log call ---\nlater{SUMMARY}"
    (failure,) = run_of(text).failures
    assert failure.excerpt.error == (6003, "OSError: no")
    assert failure.excerpt.lines == tuple(enumerate(text.split("\n"), 1))[5996:6004]


@pytest.mark.parametrize("start", ["Running test_x ...\n", ""])
def test_an_error_far_above_its_verdict(start):
    (failure,) = run_of(f"{start}{FRAMES}ImportError: no\n{FILLER}test_x failed!\n").failures
    assert (failure.error, failure.where) == ("ImportError: no", "/b/test/test_x.py:7")


def test_a_runner_that_cannot_start():
    run = run_of(
        'Traceback (most recent call last):\n  File "/b/test/run_test.py", line 3, in <module>\nImportError: no'
    )
    assert (run.software, run.outcome, run.step, run.output[-1]) == (
        "PyTorch",
        "failed",
        "test",
        (3, "ImportError: no"),
    )


@pytest.mark.parametrize("path", sorted((DATA / "failures").glob("*.log")), ids=lambda path: path.stem)
def test_real_failures_of_pytorch(path):
    *test, error = json.loads(path.with_suffix(".json").read_text()).values()
    (run,) = read_runs([str(path)])
    assert (run.outcome, run.step) == ("failed", "test")
    if any(test):
        assert [(*failure.id, failure.error) for failure in run.failures] == [(*test, error)]
    else:
        assert (run.failures, run.output[-1].text) == ([], error)
