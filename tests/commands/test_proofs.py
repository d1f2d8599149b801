"""What `rerun` calls proved, and that it loses no result."""

import errno
import json
import os
import sys
from pathlib import Path

import pytest

from ecgen.commands.rerun.comparison import compare
from ecgen.errors import MachineError
from ecgen.logs.model import Failure
from ecgen.suites import CaseId
from ecgen.trials.bench import Bench
from ecgen.trials.model import Ending, Stopped, Trial
from tests.helpers import BARE, easyconfig, patch, write
from tests.software.fakes import install_torch, suites

ERROR = "AssertionError: not mended"
FAILS = Trial(Ending.FAILED, ERROR, ERROR)
CURE = 'kind = "env"\nname = "CURE"\nvalue = "1"'
RERUN = ("rerun", "--source", "src", "--python", sys.executable, "--times", 1, "--jobs", 1, *BARE)
RERUN += ("--knowledge", "known")
SUITE = """import os, pytest, unittest
CURE = os.environ.get("CURE")
# room for a patch

class TestA(unittest.TestCase):
    def test_a(self):
        {}
"""


@pytest.fixture(autouse=True)
def source(monkeypatch):
    install_torch(monkeypatch)
    know(CURE)
    return suites(test_x=SUITE.format("pass"))


def know(fix):
    head = 'schema = 1\nid = "cure"\nreason = "Known"\non_failure = true\n[[symptoms]]\nsuite = "test_x"\n'
    write("known/cure.toml", f"{head}[[fixes]]\n{fix}\n")


def log(error=ERROR, cases=("test_a",), name="build.log"):
    lines = [f"FAILED test_x.py::TestA::{case}{f' - {error}' if error else ''}\n" for case in cases]
    return write(name, "".join(lines) + "test_x failed!\n")


def cure_in(document, run=0):
    (failure,) = document["runs"][run]["failures"]
    return next(fix for fix in failure["fixes"] if fix["id"] == "cure")


@pytest.fixture
def cured(monkeypatch):
    """Trials that start no process. A case passes with CURE, and test_last raises what the test puts in the list."""
    errors = []

    def run(bench, case, _):
        if errors and case.case == "test_last":
            raise errors[0]
        return Trial(Ending.PASSED) if "CURE" in bench.variables else FAILS

    monkeypatch.setattr(Bench, "run", run)
    return errors


@pytest.mark.parametrize(
    "logged, text, signal, expected",
    [
        ({"error": "RuntimeError: 3 of 8 at /a/b"}, "RuntimeError: 5 of 8 at /c/d", None, "same"),
        ({"error": "RuntimeError: no kernel"}, "RuntimeError: no device", None, "other"),
        ({"error": "KeyError: no kernel"}, "RuntimeError: no kernel", None, "other"),
        ({"error": "RuntimeError: no ker..."}, "RuntimeError: no kernel", None, "same"),
        ({"error": "RuntimeError: 3 shapes do n..."}, "RuntimeError: 5 shapes do not fit", None, "same"),
        ({"error": "RuntimeError: no ker..."}, "RuntimeError: no device", None, "other"),
        ({"error": "RuntimeErr..."}, "RuntimeError: no kernel", None, "unknown"),
        ({"error": "assert 1 == 2"}, "AssertionError: assert 1 == 2", None, "same"),
        ({}, "RuntimeError: no kernel", None, "unknown"),
        (
            {"error": "Exception: Caused by sample input at index 3"},
            "KeyError: 'a'\n\nThe above exception was the cause\n\nException: Caused by sample input at index 0",
            None,
            "unknown",
        ),
        ({"signal": "SIGIOT"}, "", "SIGABRT", "same"),
        ({"signal": "SIGSEGV"}, "", "SIGILL", "other"),
        ({"signal": "SIGIOT", "error": "what():  bad alloc"}, "  what():  no device", "SIGABRT", "other"),
        ({"timed_out": True}, "", "SIGSEGV", "other"),
    ],
)
def test_whether_a_trial_fails_as_the_build_did(logged, text, signal, expected):
    trial = Trial(Ending.CRASHED if signal else Ending.FAILED, "", text, signal)
    assert compare(Failure("test_x", **logged), trial) == expected


def test_a_proof_holds_only_for_the_build_that_had_this_error(ecgen, cured):
    logs = log(), log("KeyError: 'other'", name="other.log"), log("", name="bare.log")
    for number, path in enumerate(logs):
        write(path, f"== processing EasyBuild easyconfig PyTorch-2.5.0-foss-202{number}a.eb\n{path.read_text()}")
    document = ecgen.json(*RERUN, *logs)
    assert [run["failures"][0]["trial"]["reproduction"] for run in document["runs"]] == ["same", "other", "unknown"]
    assert [cure_in(document, run)["proved"] for run in range(3)] == [True, None, None]
    assert "it passed 1 of 1" in cure_in(document, 2)["proof"]


def test_the_error_of_a_trial_does_not_become_the_builds_by_way_of_a_file(ecgen, cured):
    first = ecgen.json(*RERUN, log(""), "--output", "rerun.json")
    assert first["runs"][0]["failures"][0]["error"] == ERROR
    assert cure_in(ecgen.json(*RERUN, "rerun.json"))["proved"] is None


def test_a_case_that_stops_failing_by_itself_is_flaky_and_proves_nothing(ecgen, monkeypatch):
    trials = [FAILS]
    monkeypatch.setattr(Bench, "run", lambda *_: trials.pop() if trials else Trial(Ending.PASSED))
    document = ecgen.json(*RERUN, log(), "--output", "rerun.json")
    assert (document["runs"][0]["failures"][0]["trial"]["result"], cure_in(document)["proved"]) == ("flaky", None)
    assert cure_in(ecgen.json("triage", "rerun.json", "--knowledge", "known", *BARE))["proved"] is None


@pytest.mark.parametrize(
    "body",
    [
        "self.skipTest('off') if CURE else self.fail('not mended')",
        "pytest.xfail('off') if CURE else self.fail('not mended')",
        "for n in 0, 1:\n          with self.subTest(): n or (self.skipTest('') if CURE else self.fail('not mended'))",
    ],
)
def test_a_variable_that_keeps_the_failing_code_from_running_is_no_proved_cure(ecgen, source, body):
    write(source / "test/test_x.py", SUITE.format(body))
    fix = cure_in(ecgen.json(*RERUN, log()))
    assert fix["proved"] is None and "shows no cure" in fix["proof"]


def test_a_known_patch_that_is_a_skip_is_proved_as_one(ecgen, source):
    write(source / "test/test_x.py", "import pytest\n" + "pytestmark = []\ndef test_a(): assert 0, 'not mended'\n")
    patch("known/skip.patch", "test/test_x.py", "pytestmark = []", "pytestmark = pytest.mark.skip")
    know('kind = "patch"\nname = "skip.patch"')
    fix = cure_in(ecgen.json(*RERUN, write("build.log", f"FAILED test_x.py::test_a - {ERROR}\n")))
    assert fix["proved"] and fix["proof"].endswith("it is skipped")


@pytest.mark.parametrize(
    "note, ending, proved",
    [
        ("", "it passed 3 of 3", True),
        ("it fails in another way than in the build: KeyError: 1", "it passed 3 of 3", None),
        ("", "it is skipped", None),
    ],
)
def test_a_proof_of_the_first_release_holds_unless_the_file_belies_it(ecgen, note, ending, proved):
    site = ("--knowledge", "known", *BARE)
    document = ecgen.json("triage", log(), *site)
    document["runs"][0]["failures"][0]["trial"] = {"result": "fails", "runs": 3, "failed": 3, "note": note}
    cure_in(document).update(proved=True, proof=f"test_a failed 3 of 3 runs alone; with this fix {ending}")
    result = ecgen.one("update", easyconfig(), "--log", write("old.json", json.dumps(document)), *site)
    assert [fix["proved"] for fix in result["changes"] + result["suggestions"] if fix["id"] == "cure"] == [proved]


# No result is lost


def results_in(document):
    return [failure["trial"]["result"] for failure in document["runs"][0]["failures"]]


def test_trouble_of_the_machine_is_an_error_that_keeps_the_trials_so_far(ecgen, cured):
    cured.append(MachineError("the disk is full"))
    assert "the disk is full" in ecgen.refuses(*RERUN, log(cases=["test_last"]), "--output", "rerun.json")
    document = ecgen.json(*RERUN, log(cases=["test_a", "test_last"]), "--output", "rerun.json", status=2)
    assert (results_in(document), document["error"]["message"]) == (["fails", "not-run"], "the disk is full")
    for path in ("rerun.json", write("printed.json", json.dumps(document))):
        assert results_in(ecgen.json("triage", path)) == ["fails", "not-run"]


def test_a_result_that_cannot_be_saved_is_printed(ecgen, cured, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    done = ecgen(*RERUN, log(), "--output", "rerun.json", status=2)
    assert "[proved] env CURE=1" in done.out and "--log rerun.json" not in done.out
    assert "rerun.json: cannot be written" in done.err


def test_an_earlier_result_is_never_lost(ecgen, cured):
    save = (*RERUN, "--output", "rerun.json")
    both = log(cases=["test_a", "test_last"])
    ecgen(*save, both), ecgen(*save, both)
    first = Path("rerun.json").read_text()
    assert list(Path().glob("rerun.*.json")) == []

    assert ecgen.json(*save, both, "--sample", 1)["saved_as"] == "rerun.1.json"
    cured.append(KeyboardInterrupt())
    assert "--log rerun.2.json" in ecgen(*save, both, status=130).out
    assert Path("rerun.json").read_text() == first

    of_the_next_build = ecgen.json(*save, log(cases=["test_b"]))
    assert json.loads(Path("rerun.json").read_text()) == of_the_next_build
    assert Path(of_the_next_build["earlier_saved_as"]).read_text() == first


def test_an_interrupted_suite_keeps_the_cases_that_have_failed(ecgen, monkeypatch):
    def run_suite(bench, *_):
        os.kill(os.getpid(), 2)
        assert bench.stopped.wait(60)
        raise Stopped({CaseId("test_x", "TestA", "test_a"): FAILS})

    monkeypatch.setattr(Bench, "run_suite", run_suite)
    failures = ecgen.json(*RERUN, log(cases=[]), status=130)["runs"][0]["failures"]
    assert [(failure["case"], failure["error"]) for failure in failures] == [(None, None), ("test_a", ERROR)]
