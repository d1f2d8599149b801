"""An editing command changes all of its files or none, whatever happens to it. These run real processes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from ecgen.jobs import update
from tests.conftest import snapshot
from tests.helpers import FLAGSHIP, INDUCTOR, commit_all, committed, easyconfig, flagship, git, write
from tests.support import PYTORCH, parsed

# Sends itself a signal just before its n-th step that leaves a trace.
DIES_AT_STEP = """
import os, sys
from ecgen.cli import main
left, number = int(sys.argv[1]), int(sys.argv[2])
def step(event, arguments):
    global left
    writes = event == "open" and "ecgen-" in str(arguments[0]) and arguments[1] in ("x", "xb")
    changes_git = event == "subprocess.Popen" and {"checkout", "add", "commit", "log"} & set(arguments[1][:2])
    if writes or changes_git or event == "os.rename" or (event == "os.remove" and os.path.exists(arguments[0])):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), number)
sys.addaudithook(step)
sys.exit(main(sys.argv[3:]))
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "outside git"])
def test_a_signal_at_any_step(ecgen, number, in_git, tmp_path, monkeypatch):
    new = (PYTORCH / FLAGSHIP).read_bytes()
    for step in count(1):
        monkeypatch.chdir(write(tmp_path / str(step) / "notes", "1").parent)
        old = flagship().read_bytes()
        if in_git:
            commit_all(), write("notes", "2"), git("add", "notes")
        before = snapshot()
        done = subprocess.run(
            [sys.executable, "-c", DIES_AT_STEP, str(step), str(int(number)), "update", FLAGSHIP], capture_output=True
        )
        if done.returncode == 0:
            break
        assert b"Traceback" not in done.stderr
        assert Path(FLAGSHIP).read_bytes() in (old, new)
        if number == signal.SIGINT and Path(FLAGSHIP).read_bytes() == old:
            assert snapshot() == before
        ecgen("update", FLAGSHIP)
        assert Path(FLAGSHIP).read_bytes() == new
        assert set(os.listdir()) - {".git"} == {FLAGSHIP, INDUCTOR, "notes"}, step
        if in_git:
            assert (committed(), git("rev-list", "--count", "HEAD")) == ([FLAGSHIP, INDUCTOR], "2")
            assert git("status", "--porcelain", "-b") == "## ecgen/PyTorch-2.0.1-foss-2022a\nM  notes"
    assert step > 4


def test_edits_made_after_a_kill_are_not_taken_for_ecgens(ecgen):
    flagship(), commit_all()
    write(".git/hooks/pre-commit", "#!/bin/sh\nrm $0; kill -9 $(cat .git/pid); exit 1\n").chmod(0o755)
    subprocess.run(f"echo $$ > .git/pid; exec ecgen update {FLAGSHIP}", shell=True)
    write(FLAGSHIP, Path(FLAGSHIP).read_text() + "# mine\n")
    while Path(".git/index.lock").exists():
        pass  # the git that outlived it
    ecgen("add", FLAGSHIP, "--exclude", "test_a", status=2)
    assert Path(FLAGSHIP).read_bytes() == (PYTORCH / FLAGSHIP).read_bytes() + b"# mine\n"
    assert Path(INDUCTOR).exists()


@pytest.mark.parametrize("in_git", [True, False])
def test_a_full_disk(in_git):
    flagship()
    if in_git:
        commit_all()
    before = snapshot()

    def limit():  # room for the patch, but not for the easyconfig
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = subprocess.run(["ecgen", "update", FLAGSHIP], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, snapshot()) == (2, before)
    assert "File too large" in done.stderr
    assert "ecgen: /" in done.stderr


@pytest.mark.parametrize("what", ["folder", f"folder/{FLAGSHIP}"])
def test_something_read_only(what):
    write(f"folder/{FLAGSHIP}", flagship().read_bytes())
    Path(what).chmod(0o555)
    before = snapshot()
    # Root may write anywhere, unless it gives that up.
    is_root = os.geteuid() == 0
    if is_root and not shutil.which("setpriv"):
        pytest.skip("needs setpriv when run as root")
    wrapper = ["setpriv", "--bounding-set=-dac_override"] if is_root else []
    done = subprocess.run([*wrapper, "ecgen", "update", "folder"], capture_output=True, text=True)
    assert (done.returncode, snapshot()) == (2, before), done.stderr
    assert "folder/PyTorch" in done.stderr


def test_a_file_that_changed_after_it_was_read(ecgen, monkeypatch):
    theirs = flagship().read_text() + "# theirs\n"
    deliver = update.deliver
    monkeypatch.setattr(update, "deliver", lambda *arguments: write(FLAGSHIP, theirs) and deliver(*arguments))
    assert "has changed since it was read" in ecgen("update", FLAGSHIP, status=2).err
    assert (os.listdir(), Path(FLAGSHIP).read_text()) == ([FLAGSHIP], theirs)


@pytest.mark.parametrize("in_git", [True, False])
def test_two_runs_at_once_lose_nothing(in_git):
    path = easyconfig()
    if in_git:
        commit_all()
    runs = {
        suite: subprocess.Popen(["ecgen", "add", path, "--exclude", suite], stdout=subprocess.DEVNULL)
        for suite in ("test_a", "test_b")
    }
    succeeded = [suite for suite, run in runs.items() if run.wait() == 0]
    assert sorted(parsed(path)["excluded_tests"][""]) == succeeded != []
