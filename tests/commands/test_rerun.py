"""`rerun` on small suites with a stand-in for torch, and what `update` makes of its result."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import ecgen as package
from ecgen.commands.rerun.investigation import SAMPLE_SIZE
from ecgen.trials import outcome
from ecgen.trials.bench import Bench
from ecgen.trials.model import Ending, Trial
from ecgen.trials.process import Exit
from tests.conftest import snapshot
from tests.helpers import BARE, RUNTEST, apply_patches, commit_all, easyconfig, git, patch, values, write
from tests.software.fakes import install_torch, outcomes, suites

SUITE = """MENDED = False
import os, pathlib, signal, time, unittest
from torch.testing._comparison import assert_close

class TestA(unittest.TestCase):
    def test_plain(self):
        self.assertTrue(MENDED or os.environ.get("CURE") == "yes", "not mended")

    def test_near(self):
        assert_close(0.00105, 0.001)

    def test_far(self):
        assert_close(0.04, 0.001)

    def test_crash(self):
        os.kill(os.getpid(), signal.SIGSEGV)

    def test_flaky(self):
        mark = pathlib.Path(os.environ["MARK"])
        was_there = mark.exists()
        mark.touch()
        self.assertTrue(was_there, "not ready")

    def test_fine(self):
        pass

    @unittest.skip("no GPU")
    def test_gpu(self):
        pass

    def test_hangs(self):
        pathlib.Path(os.environ["PID"]).write_text(str(os.getpid()))
        time.sleep(600)
"""
BARE_SUITE = "def test_good(): pass\ndef test_bad(): raise KeyError('planted')\n"
ERRORS = {"plain": "AssertionError: False is not true : not mended"}
ERRORS |= dict.fromkeys(("near", "far"), "AssertionError: Scalars are not close!")
NEAR = "test_x::TestA::test_near"
SITE = ("--knowledge", "site", *BARE)
HERE = ("--source", "src", "--python", sys.executable)


@pytest.fixture(autouse=True)
def source(monkeypatch):
    install_torch(monkeypatch)
    return suites(test_x=SUITE, test_bare=BARE_SUITE, test_broken="import parameterized_\n")


def log(*cases, bare=()):
    lines = [f"FAILED test_x.py::TestA::test_{it} - {ERRORS.get(it, f'RuntimeError: the {it} one')}" for it in cases]
    lines += [f"{suite} failed!" for suite in (*bare, *(["test_x"] if cases else []))]
    return write("build.log", "\n".join(lines) + "\n")


def by_name(document):
    return {it["case"] or it["suite"]: it for it in document["runs"][0]["failures"]}


def proofs(failure):
    return [(fix["kind"] if "::" in fix["value"] else fix["value"], fix["proved"]) for fix in failure["fixes"]]


def known(name, *fixes):
    symptom = '[[symptoms]]\nsuite = "test_x"\ncase = "test_plain"\n'
    listed = "".join(f"[[fixes]]\n{fix}\n" for fix in fixes)
    write(f"site/{name}.toml", f'schema = 1\nid = "{name}"\nreason = "Known"\non_failure = true\n{symptom}{listed}')


def test_each_kind_of_failure_is_told_apart_and_nothing_is_changed(ecgen, monkeypatch, tmp_path_factory):
    log("crash", "flaky", "fine", "gpu", "gone", bare=["test_bare", "test_broken"])
    monkeypatch.setattr(tempfile, "tempdir", str(write("tmp/keep", "").parent.resolve()))
    monkeypatch.setenv("MARK", str(tmp_path_factory.mktemp("outside") / "mark"))
    before = snapshot()
    found = by_name(ecgen.json("rerun", "build.log", *HERE, "--times", 2, *BARE))
    assert {name: tuple(it["trial"].values())[:3] for name, it in found.items()} == {
        "test_crash": ("fails", 2, 2),
        "test_flaky": ("flaky", 2, 1),
        "test_fine": ("passes", 2, 0),
        "test_gpu": ("not-run", 0, 0),
        "test_gone": ("not-run", 0, 0),
        "test_bad": ("fails", 2, 2),
        "test_broken": ("fails", 2, 2),
    }
    assert "no GPU" in found["test_gpu"]["trial"]["note"]
    assert "in another way than in the build" in found["test_crash"]["trial"]["note"]
    assert (found["test_bad"]["error"], proofs(found["test_bad"])) == ("KeyError: 'planted'", [("skip-test", None)])
    assert "No module named 'parameterized_'" in found["test_broken"]["error"]
    assert proofs(found["test_flaky"]) == [("skip-test", None)]
    assert snapshot() == before and os.listdir("tmp") == ["keep"]


def test_a_case_that_hangs_is_not_run_again(ecgen, monkeypatch):
    hangs = []
    ended = Exit(None, "")
    monkeypatch.setattr(Bench, "run", lambda *_, **__: hangs.append(1) or outcome.judge_exit(ended, 900))
    trial = by_name(
        ecgen.json("rerun", write("build.log", "FAILED test_x.py::TestA::test_hangs\n"), *HERE, "--times", 3, *BARE)
    )["test_hangs"]["trial"]
    assert (trial["result"], trial["runs"], len(hangs)) == ("fails", 1, 2)  # once alone, and once with its skip
    assert "not run again" in trial["note"]


def test_known_fixes_are_tried_and_update_applies_the_proved_one(ecgen):
    patch("site/useless.patch", "test/test_x.py", "MENDED = False", "MENDED = 0")
    patch("site/compiled.patch", "aten/a.cpp")
    write("src/aten/a.cpp", "a = 1\n")
    fixes = [f'kind = "patch"\nname = "{name}.patch"' for name in ("useless", "compiled")]
    known("cures", *fixes, 'kind = "env"\nname = "CURE"\nvalue = "yes"')
    path = easyconfig()
    out = ecgen("rerun", log("plain"), *HERE, "--times", 1, "--output", "rerun.json", *SITE).out
    assert "[proved] env CURE=yes" in out and "--log rerun.json --accept cures --source src" in out
    saved = json.loads(Path("rerun.json").read_text())
    assert proofs(by_name(saved)["test_plain"]) == [
        ("CURE=yes", True),
        ("compiled.patch", None),
        ("useless.patch", False),
    ]
    assert ecgen.json("triage", "rerun.json", *SITE)["runs"] == saved["runs"]

    commit_all()
    result = ecgen.one("update", path, "--log", "build.log", "--log", "rerun.json", *SITE)
    assert (values(result["changes"]), result["suggestions"]) == (["CURE=yes"], [])
    proof = "test_plain failed 1 of 1 run alone on an installed torch; with this fix it passed 1 of 1"
    assert f"Proved by ecgen rerun: {proof}" in " ".join(git("log", "-1", "--format=%b").split())


def test_a_skip_is_tried_once_the_known_fix_has_failed(ecgen):
    known("useless", 'kind = "env"\nname = "CURE"\nvalue = "no"')
    found = ecgen.json("rerun", log("plain"), *HERE, "--times", 1, "--output", "rerun.json", *SITE)
    assert proofs(by_name(found)["test_plain"]) == [("skip-test", True), ("CURE=no", False)]
    result = ecgen.one("update", easyconfig(), "--log", "rerun.json", "--source", "src", *SITE)
    assert result["changes"] == [] and [it["proved"] for it in result["suggestions"]] == [True]
    assert "env CURE=no is no cure" in result["warnings"][0]


def test_a_tolerance_is_found_within_the_cap_and_only_suggested(ecgen, source):
    found = by_name(ecgen.json("rerun", log("near", "far"), *HERE, "--times", 1, "--output", "rerun.json", *BARE))
    assert proofs(found["test_near"]) == [("tolerance", True), ("skip-test", True)]
    assert "beyond the cap" in found["test_far"]["trial"]["note"] and proofs(found["test_far"]) == [("skip-test", True)]
    fix = found["test_near"]["fixes"][0]
    assert (fix["atol"], fix["rtol"]) == (6e-5, 0) and "absolute difference 5e-05 (1e-05 allowed)" in fix["reason"]

    update = ("update", easyconfig(), "--log", "rerun.json", *BARE)
    suggested = ecgen.one(*update)
    assert suggested["changes"] == [] and suggested["suggestions"][0] == fix
    assert "pass --source" in ecgen.refuses(*update, "--accept", f"tolerance:{NEAR}")
    changes = ecgen.one(*update, "--source", "src", "--accept", "all")["changes"]
    assert len(changes) == 1  # a big difference may be a bug, which a skip would hide
    changes += ecgen.one(*update, "--source", "src", "--accept", "skip-test:test_x::TestA::test_far")["changes"]
    assert values(changes) == ["PyTorch-2.5.0_increase-tolerance-test_near.patch", "PyTorch-2.5.0_skip-test_far.patch"]
    again = ecgen.one(*update, "--source", "src")
    assert (again["changes"], again["suggestions"]) == ([], [])
    apply_patches(source, *values(changes))
    assert subprocess.call([sys.executable, "-m", "pytest", "-q", "src/test/test_x.py::TestA::test_near"]) == 0


def test_a_fresh_source_gets_the_patches_and_variables_of_the_easyconfig(ecgen):
    mends = patch("mends.patch", "test/test_bare.py", "def test_good(): pass", "def test_good(): assert 0")
    path = easyconfig(RUNTEST.replace("%(python)s", "CURE=yes %(python)s"), patches=[mends])
    write("build.log", "FAILED test_bare.py::test_good - assert 0\nFAILED test_x.py::TestA::test_plain - KeyError: 1\n")
    found = by_name(ecgen.json("rerun", "build.log", *HERE, "--times", 1, "--easyconfig", path, *BARE))
    assert [found[name]["trial"]["result"] for name in ("test_good", "test_plain")] == ["fails", "passes"]


def test_a_signal_keeps_what_is_done_and_leaves_no_process(monkeypatch):
    monkeypatch.setenv("PID", str(Path("pid").resolve()))
    monkeypatch.setenv("TMPDIR", str(write("tmp/keep", "").parent.resolve()))
    write(
        "build.log", "".join(f"FAILED test_x.py::TestA::test_{it} - KeyError: 1\n" for it in ("fine", "hangs", "near"))
    )
    command = ["ecgen", "rerun", "build.log", *HERE, "--times", "1", "--jobs", "1", "--json", *BARE]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        while child.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.05)
        child.send_signal(signal.SIGTERM)
        document = json.loads(child.stdout.read())
    assert (child.returncode, document["interrupted"]) == (130, True)
    assert [it["trial"]["result"] for it in by_name(document).values()] == ["passes", "not-run", "not-run"]
    assert not Path("/proc", Path("pid").read_text()).exists() and os.listdir("tmp") == ["keep"]


def test_of_thousands_of_failures_each_cause_is_sampled_across_its_suites(monkeypatch):
    ran = []
    monkeypatch.setattr(Bench, "run", lambda self, case, *_, **__: ran.append(case) or Trial(Ending.PASSED))
    many = [f"FAILED test_{n // 300}.py::T::test_{n} - KeyError: 'shared'\n" for n in range(3000)]
    write("build.log", "".join(many) + "FAILED test_x.py::T::test_rare - ValueError: rare\n")
    run = package.rerun("build.log", source="src", python=sys.executable, times=1, no_builtin_knowledge=True).runs[0]
    assert len({case.suite for case in ran}) == len(ran) == SAMPLE_SIZE + 1
    notes = {failure.trial.note for failure in run.failures if failure.trial.result == "not-run"}
    assert "test_rare" in [case.case for case in ran] and notes == {"it is not in the sample of its cause"}


def test_nothing_runs_because_a_log_names_it(ecgen):
    trap = f"open({str(Path('trapped').resolve())!r}, 'w')\n"
    write("src/test/helpers/tool.py", trap), write("src/test_outside.py", trap)
    script = write("run-shell-cmd-output/export-1/cmd.sh", f"touch {Path('trapped').resolve()}\n").resolve()
    document = ecgen.json("triage", log("near", "far"))
    document["runs"][0]["shell"] = str(script)
    for failure, suite in zip(document["runs"][0]["failures"], ("helpers/tool", "../test_outside")):
        failure.update(suite=suite, rerun=f"sh {script}")
    found = by_name(ecgen.json("rerun", write("a.json", json.dumps(document)), "--source", "src"))
    assert {it["trial"]["result"] for it in found.values()} == {"not-run"} and not Path("trapped").exists()


@pytest.mark.parametrize(
    "options, said",
    [
        (["--source", "gone"], "gone:None: no such folder"),
        (["--source", "site"], "a folder that has test/"),
        (["--source", "src", "--python", "missing"], "is not a program"),
        (["--source", "src", "--shell", "build.log"], "is not a cmd.sh"),
        ([*HERE, "--shell", "cmd.sh"], "cannot go together"),
        ([*HERE, "--times", "0"], "--times must be a number above 0"),
        ([*HERE, "--timeout", "nan"], "--timeout must be"),
        ([*HERE, "--output", "build.log"], "is not overwritten"),
        ([*HERE, "--output", "gone/rerun.json"], "cannot be written"),
    ],
)
def test_refusals(ecgen, options, said):
    assert said in ecgen.refuses("rerun", log("plain"), *options)


def test_the_source_of_another_version_is_refused(ecgen):
    write("build.log", "== processing EasyBuild easyconfig PyTorch-2.1.2-foss-2023a.eb\ntest_x failed!\n")
    assert "is of PyTorch 2.5.0, not 2.1.2" in ecgen.refuses("rerun", "build.log", *HERE)


def test_with_no_failed_test_nothing_is_started(ecgen):
    assert "nothing was run again" in ecgen("rerun", write("a.log", "text\n"), "--source", "src", "--python", "no").out


# The result as input


@pytest.fixture
def saved(ecgen):
    document = ecgen.json("triage", log("near"), *BARE)
    (failure,) = document["runs"][0]["failures"]
    failure["trial"] = {"result": "fails", "runs": 3, "failed": 3}
    failure["fixes"] = [{"id": "", "kind": "tolerance", "value": NEAR, "proved": True, "proof": "seen", "atol": 6e-5}]
    return json.dumps(document, indent=2)


@pytest.mark.parametrize(
    "old, new, said",
    [
        ("6e-05", "0.5", "<= 0.1 - at `$.runs[0].failures[0].fixes[0].atol`"),
        ("6e-05", "NaN", "is not valid JSON"),
        ("6e-05", "0", "neither atol nor rtol"),
        ('"fails"', '"passes"', 'failed 3 of 3 runs, which is not "passes"'),
        ('"fails"', '"broken"', "trial.result"),
        ('"proved": true', '"proved": "yes"', "fixes[0].proved"),
        ('"value": "test_x::TestA::test_near"', '"value": "test_x::TestA::test_far"', "is for another case"),
        ('"schema": 1', '"schema": 2', "has schema 2"),
        ('"schema": 1', '"schema": 1, "error": {"message": "no torch"}', "this refusal of ecgen's: no torch"),
        ('"runs": [', '"findings": [', "missing required field `runs`"),
        ('"runs": [', '"runs": [], "rest": [', "holds no build"),
        ('"arch": null', '"arch": "\'; x"', "is no architecture"),
        ('"runs": 3,', '"runs": 3', "is not valid JSON"),
    ],
)
def test_an_edited_result_gets_a_clear_message(ecgen, saved, old, new, said):
    assert old in saved
    message = ecgen.refuses("update", easyconfig(), "--log", write("rerun.json", saved.replace(old, new)))
    assert message.startswith("rerun.json:") and said in message


def test_a_result_that_is_empty_or_cut_off_is_refused(ecgen, saved):
    assert "is empty" in ecgen.refuses("triage", write("rerun.json", ""))
    assert "is not valid JSON" in ecgen.refuses("triage", write("rerun.json", saved[:500]))


def test_a_result_reads_the_same_however_it_is_saved(ecgen, saved):
    plain = ecgen.json("triage", write("a.json", saved))
    forms = (saved.encode("utf-16"), saved.replace("\n", "\r\n"), json.dumps(json.loads(saved), sort_keys=True))
    assert [ecgen.json("triage", write("pasted", form)) for form in forms] == [plain] * 3


def test_a_result_cannot_bring_in_a_fix_of_its_own(ecgen, saved):
    patch("own.patch")
    forged = saved.replace('"tolerance"', '"patch"').replace(f'"value": "{NEAR}"', '"value": "own.patch"')
    result = ecgen.one("update", easyconfig(), "--log", write("rerun.json", forged), *BARE)
    assert result["changes"] == [] and values(result["suggestions"], "patch") == []


# A tolerance by hand


def test_add_writes_a_tolerance_once(ecgen):
    source = suites(test_y=SUITE.partition("    def test_crash")[0])
    add = ("add", easyconfig(), "--tolerance", "test_y::TestA::test_near", "--atol", "1e-4", "--source", "src", *BARE)
    (name,) = values(ecgen.one(*add)["changes"], "patch")
    assert ecgen.one(*add)["changes"] == []
    apply_patches(source, name)
    assert set(outcomes(source, "test_y")) == {"TestA::test_plain", "TestA::test_far"}


@pytest.mark.parametrize(
    "options, said",
    [
        (["--tolerance", NEAR], "needs --atol, --rtol or both"),
        (["--exclude", "test_x", "--atol", "1"], "--tolerance names the case"),
        (["--tolerance", NEAR, "--atol", "-1"], "not negative"),
        (["--tolerance", NEAR, "--rtol", "nan"], "must be finite"),
        (["--tolerance", NEAR, "--atol", "1e-4"], "pass --source"),
        (["--tolerance", NEAR + "r", "--atol", "1e-4", "--source", "src"], "cannot find the test"),
    ],
)
def test_add_refuses_a_tolerance(ecgen, options, said):
    assert said in ecgen.refuses("add", easyconfig(), *options)
