"""One build is one run, however many files it left, and no file is dropped in silence."""

import bz2
import gzip
from pathlib import Path

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import write
from tests.logs.samples import EC, FILLER, own_log, xml

NAME = "easybuild-PyTorch-2.1.2-20250301.100000"
FAILED = "FAILED test_x.py::A::test_a - OSError: no\ntest_x failed!\n"
STARTED = own_log("INFO Running shell command 'cd test && python run_test.py'")
ENDED = STARTED + FAILED + "== 2025-03-01 11:00:00,000 a.py:1 ERROR EasyBuild encountered an error: Test ended\n"
FAILURE = (
    '<failure message="cut">Traceback (most recent call last):\n  File "a.py", line 3, in f\nKeyError: 1</failure>'
)
REPORT = "build/test-reports/python-pytest/test_x/test_x-1.xml"


def ids(*inputs):
    return [list(map(str, run.failures)) for run in read_runs(inputs)]


def test_a_temporary_folder():
    write(f"eb-a1/{NAME}.AbCdE.log", ENDED)
    write("eb-a1/easybuild-x1y2.log", f"== processing EasyBuild easyconfig /a/{EC}\n{ENDED}")
    write("eb-a1/run-shell-cmd-output/cd-1/out.txt", FAILED)
    write("eb-a1/run-shell-cmd-output/pytest-2/out.txt", "FAILED test_of_a_dependency.py::test_b - no\n")
    write("eb-a1/run-shell-cmd-output/make-3/out.txt", "make: *** [all] Error 1\n")
    write(f"eb-a1/reprod_1/{EC}", "max_failed_tests = 7\n")
    (run,) = read_runs(["eb-a1"])
    assert (Path(run.origin).name, run.allowed_failures) == (f"{NAME}.AbCdE.log", 7)
    assert list(map(str, run.failures)) == ["test_x::A::test_a"]
    assert run.notes == [f"Passed over 1 file in eb-a1, as no log or report: reprod_1/{EC}"]


def test_the_output_of_a_test_command_that_is_still_running():
    write(f"eb-a1/{NAME}.AbCdE.log", STARTED)
    write("eb-a1/run-shell-cmd-output/cd-1/out.txt", FAILED + "Running test_y 1/1 ... [2025-03-01 12:00:00]\n")
    (run,) = read_runs(["eb-a1"])
    assert (run.outcome, run.running.what, run.failures[0].error) == (None, "test_y", "OSError: no")


def test_the_folder_of_an_installation():
    log = STARTED + FAILED + "== 2025-03-01 11:00:00,000 a.py:1 INFO Collecting build stats...\n"
    write(f"a/easybuild/{NAME}.log.bz2", bz2.compress(log.encode()))
    write(f"a/easybuild/{NAME}_test_report.md", f"#### Test result\n * **SUCCESS** _{EC}_\n * _cpu model:_ EPYC\n")
    (run,) = read_runs(["a"])
    assert (run.outcome, run.host.cpu, len(run.failures)) == ("success", "EPYC", 1)


def test_the_console_and_the_log_that_it_names():
    console = f"== FAILED: Installation ended unsuccessfully\n== Results can be found in the log file(s) /t/{NAME}.log"
    assert ids(str(write("slurm-1.out", console)), str(write(f"{NAME}.log", ENDED))) == [["test_x::A::test_a"]]


def test_two_builds_in_one_folder_stay_two():
    write(f"eb-a1/{NAME}.AbCdE.log", ENDED)
    write(f"eb-a1/{NAME}.FgHiJ.log", ENDED)
    write("logs/a.log", ENDED)
    write("logs/b.log", ENDED.replace("x86_64", "aarch64"))
    assert len(read_runs(["eb-a1", "logs"])) == 4


def test_a_report_gives_the_error_that_the_log_lacks():
    write("build/a.log", "test_x failed!\ntest_y failed! Received signal: SIGSEGV\n")
    write(REPORT, xml(("test_b", ""), ("test_a_-1", FAILURE.replace("f\n", "f\x1b\0\n"))))
    failure, crash = read_runs(["build"])[0].failures
    assert (failure.case, failure.error, failure.where) == ("test_a_-1", "KeyError: 1", "a.py:3")
    assert (failure.file, failure.line, crash.signal) == (REPORT, 6, "SIGSEGV")


@pytest.mark.parametrize("filler", [FILLER[:200], FILLER], ids=["small", "big"])
def test_a_packed_log_that_is_cut_off(filler):
    (run,) = read_runs([str(write("a.gz", gzip.compress((FAILED + filler).encode())[:-12]))])
    assert len(run.failures) == 1 and "a.gz is a packed file that is cut off" in run.notes[0]


@pytest.mark.parametrize("content", [b"", b"<testsuite", b"\x1f\x8bjunkjunkjunk", b"PK\x03\x04", b"\x7fELF"])
def test_a_file_in_a_folder_that_cannot_be_read(content):
    write("build/a.log", FAILED)
    write(REPORT, content)
    (run,) = read_runs(["build"])
    assert len(run.failures) == 1 and run.notes[0].startswith(f"Not read: {REPORT}")


def test_linked_folders_are_read_once():
    write("real/a.log", FAILED)
    Path("top").mkdir()
    for link, target in (("top/one", "../real"), ("top/two", "../real"), ("real/loop", "../top")):
        Path(link).symlink_to(target)
    assert ids("top") == [["test_x::A::test_a"]]


def test_the_report_of_a_draft_is_of_the_same_build():
    write(f"eb-a1/{NAME}.AbCdE.log", ENDED)
    write(f"eb-a1/{NAME}.AbCdE_test_report.md", "#### Test result\n * **FAIL** _draft.eb_\n * _cpu model:_ EPYC\n")
    (run,) = read_runs(["eb-a1"])
    assert (run.easyconfig, run.host.cpu) == (EC, "EPYC")
