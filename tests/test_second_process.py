"""The program has a second process do some of its work, which must change nothing but the time."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.helpers import DATA, FLAGSHIP, easyconfig, flagship, write


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "ecgen", *map(str, arguments)], capture_output=True, text=True)


def test_the_result_is_the_same(ecgen):
    flagship()
    done = run("update", FLAGSHIP, "--dry-run")
    assert (done.stdout, done.stderr) == (ecgen("update", FLAGSHIP, "--dry-run").out, "")
    assert "+ patch" in done.stdout


def test_a_refusal_is_the_same(ecgen):
    path = easyconfig("deep = " + "[" * 60 + "]" * 60)
    done = run("add", path, "--parameter", "maxparallel=2")
    assert (done.returncode, done.stderr) == (2, ecgen("add", path, "--parameter", "maxparallel=2", status=2).err)
    assert "nested deeper" in done.stderr


def test_a_big_log_is_the_same(ecgen):
    """It has pages to scout, enough errors to share out, and an easyconfig that is named on the way."""
    real = (DATA / "runs" / "2.6.0-pipelogs-xml" / "run_test.log").read_text()
    pieces = [re.sub(r"\btest_\w+", rf"\g<0>_{number}", real) for number in range(20)]
    pieces[9] += "rootdir: /build/PyTorch/2.6.0/foss-2024a/pytorch-v2.6.0\n"
    pieces[15] += "".join(f"FAILED test_x.py::A::test_{at} - KeyError: no key {at}\n" for at in range(1200))
    log = write("big.log", "".join(pieces))
    done = run("triage", log, "--json")
    assert (done.stdout, done.stderr) == (ecgen("triage", log, "--json").out, "")
    result = json.loads(done.stdout)
    assert done.stdout == json.dumps(result, indent=2) + "\n"
    assert (result["runs"][0]["version"], len(result["runs"][0]["failures"])) == ("2.6.0", 20 * 8 + 1200)


QUESTIONS = """
import os
from ecgen import second_process

with second_process.started():
    assert second_process.ask(os.getpid)() not in (None, os.getpid())
    second_process.ask(str, "x" * 5_000_000)  # nobody waits for this answer
    assert second_process.ask(len, "x" * 5_000_000)() == 5_000_000
    assert second_process.ask(int, "no number")() is None
    assert list(second_process.mapped(abs, [(-at,) for at in range(3500)])) == list(range(3500))
"""


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs a second core")
def test_it_answers_the_last_question_and_may_end_at_any_time():
    done = subprocess.run([sys.executable, "-c", QUESTIONS], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
