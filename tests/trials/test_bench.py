"""Trials of small suites, with a stand-in for torch."""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ecgen.suites import CaseId
from ecgen.trials.bench import open_bench
from ecgen.trials.environment import Environment
from ecgen.trials.model import Ending, NotTriable, Stopped
from tests.conftest import snapshot
from tests.helpers import write
from tests.software.fakes import find_tolerance, install_torch, reader, suites

SUITE = """import atexit, os, signal, subprocess, sys, time, unittest
import torch
from torch.testing._comparison import assert_close

class TestA(unittest.TestCase):
    def test_a_fails(self):
        atexit.register(os._exit, 0)
        open(__file__, "a").write("# written by the test")
        self.assertEqual(os.environ.get("CURE"), "yes")

    def test_b_crashes(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def test_c_exits(self):
        os._exit(0)

    def test_d_skips(self):
        self.skipTest("no GPU")

    def test_e_needs_a_patch(self):
        self.assertTrue(torch.MENDED)

    def test_f_near(self):
        assert_close(100.00021, 100.0)
        assert_close(0.00105, 0.001)
"""
ENDINGS = """import atexit, os, signal, unittest

class TestA(unittest.TestCase):
    def test_exits_late(self):
        atexit.register(os._exit, 3)

    def test_skips_and_dies(self):
        atexit.register(os.kill, os.getpid(), signal.SIGABRT)
        self.skipTest("no GPU")

    @unittest.expectedFailure
    def test_expected(self):
        self.fail()

    def test_bytes(self):
        assert b"a" != "a"

    def parts(self, skipped=(), failing=()):
        for number in range(2):
            with self.subTest(number=number):
                if number in skipped:
                    self.skipTest("no part")
                assert number not in failing, "a part"

    def test_one_part_skipped(self):
        self.parts(skipped=[0])

    def test_all_parts_skipped(self):
        self.parts(skipped=[0, 1])

    def test_one_part_fails(self):
        self.parts(skipped=[0], failing=[1])
"""
WITH_SUBTESTS = pytest.mark.skipif(pytest.version_tuple < (9,), reason="it ends a case at its first skipped subtest")
HANGS = """import os, subprocess, time

def test_hangs():
    children = [subprocess.Popen(["/bin/sleep", "600"], start_new_session=own, env={}) for own in (False, True)]
    with open(os.environ["PIDS"], "w") as pids:
        print(os.getpid(), *(child.pid for child in children), file=pids)
    time.sleep(600)
"""


@pytest.fixture
def bench(monkeypatch):
    install_torch(monkeypatch)
    source = suites(test_x=SUITE, test_end=ENDINGS, test_hang=HANGS, test_broken="import parameterized_\n")
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=Path.cwd()))
    before = snapshot()
    environment = Environment(sys.executable, dict(os.environ), Path("site").resolve())
    yield open_bench(reader(source).runner(), environment)
    Path("pids").unlink(missing_ok=True)
    assert snapshot() == before


def case(name):
    return CaseId("test_x", "TestA", name)


def added(path, line):
    return f"--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n".encode()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


@pytest.mark.parametrize(
    ("name", "ending", "message"),
    [
        ("test_x::TestA::test_a_fails", Ending.FAILED, "AssertionError: None != 'yes'"),
        ("test_x::TestA::test_b_crashes", Ending.CRASHED, "killed by SIGKILL"),
        ("test_x::TestA::test_c_exits", Ending.CRASHED, "exited with 0 and no report"),
        ("test_x::test_d_skips", Ending.SKIPPED, "no GPU"),
        ("test_x::TestA::test_a", Ending.NOT_FOUND, "no such case"),
        ("test_end::test_exits_late", Ending.CRASHED, "after the case, Python ended badly: exited with 3"),
        ("test_end::test_skips_and_dies", Ending.CRASHED, "killed by SIGABRT"),
        ("test_end::test_expected", Ending.FAILED_AS_EXPECTED, ""),
        ("test_end::test_bytes", Ending.FAILED, "BytesWarning"),
        pytest.param("test_end::test_one_part_skipped", Ending.PASSED, "", marks=WITH_SUBTESTS),
        ("test_end::test_all_parts_skipped", Ending.SKIPPED, "no part"),
        pytest.param("test_end::test_one_part_fails", Ending.FAILED, "a part", marks=WITH_SUBTESTS),
        ("doctests::test_a", Ending.NOT_FOUND, "no file"),
        ("test_broken::test_a", Ending.NOT_IMPORTED, "No module named 'parameterized_'"),
    ],
)
def test_how_a_case_ends(bench, name, ending, message):
    trial = bench.run(CaseId.parse(name))
    assert (trial.ending, message in trial.message) == (ending, True), trial


def test_a_variable_reaches_the_case(bench):
    assert bench.with_variables({"CURE": "yes"}).run(case("test_a_fails")).ending is Ending.PASSED


def test_a_suite_goes_on_after_each_crash(bench):
    result = bench.run_suite("test_x")
    endings = {failed.case[5]: str(trial.ending) for failed, trial in result.failures.items()}
    assert endings == {"a": "failed", "b": "crashed", "c": "crashed", "e": "failed", "f": "failed"}
    assert (result.cases_run, result.problem) == (6, None)


def test_stopping_ends_every_process_of_a_trial(bench):
    pids = Path("pids").resolve()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.with_variables({"PIDS": str(pids)}).run, CaseId("test_hang", None, "test_hangs"))
        try:
            wait_for(lambda: pids.exists() and pids.read_text())
        finally:
            bench.stopped.set()
    assert isinstance(running.exception(), Stopped)
    wait_for(lambda: all(map(is_gone, pids.read_text().split())))


def test_a_hang_ends_at_the_timeout(bench):
    trial = bench.with_variables({"PIDS": os.devnull}).run(CaseId("test_hang", None, "test_hangs"), timeout=1)
    assert trial.message == "no result after 1 s"


def test_a_patch_of_the_package_is_laid_over_the_installation(bench):
    patched = bench.patched(added("torch/__init__.py", "MENDED = True"))
    assert patched.run(case("test_e_needs_a_patch")).ending is Ending.PASSED


@pytest.mark.parametrize(
    "path", ["aten/Add.cpp", "torch/csrc/a.py", "tools/gen.py", "test/cpp/a.h", "test/run_test.py"]
)
def test_a_patch_that_takes_a_build_is_not_tried(bench, path):
    with pytest.raises(NotTriable, match=path):
        bench.patched(added("test/new.py", "a") + added(path, "a"))


def test_the_tolerance_grows_until_the_case_passes(bench):
    near, tests = case("test_f_near"), reader(Path("src"))
    fix = find_tolerance(bench, tests, near, bench.run(near))
    assert (fix.atol, fix.rtol) == (6e-5, 3e-6)


def test_which_cases_run_alone():
    source = suites(test_a="@serialTest()\n@dtypes(torch.half)\ndef test_big(self): pass\ndef test_dumps(self): pass\n")
    write(source / "test/run_test.py", "CI_SERIAL_LIST = ['test_nn'] + MORE\nCUSTOM_HANDLERS = {'test_own': handler}\n")
    alone = ["test_nn::test_a", "test_own::test_a", "distributed/test_a::test_a", "test_a::TestCUDA::test_a_cuda"]
    alone.append("test_a::TestCPU::test_big_cpu_float16")
    ids = [*alone, "test_a::TestCPU::test_dumps_cpu"]
    assert [name for name in ids if reader(source).runner().must_run_alone(CaseId.parse(name))] == alone


def test_python_gets_the_options_that_this_runner_gives_it():
    source = suites(test_a="", test_own="")
    write(source / "test/run_test.py", "executable = [sys.executable]\n")
    assert "-bb" not in reader(source).runner().arguments("test_a")
    runner = 'executable = [sys.executable, "-bb"]\nCUSTOM_HANDLERS = {"test_own": run_test_with_subprocess}\n'
    write(source / "test/run_test.py", runner)
    assert ["-bb" in reader(source).runner().arguments(suite) for suite in ("test_a", "test_own")] == [True, False]
