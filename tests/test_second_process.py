"""The program edits in a second process, which must change nothing but the time."""

import subprocess
import sys

from tests.helpers import FLAGSHIP, easyconfig, flagship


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
