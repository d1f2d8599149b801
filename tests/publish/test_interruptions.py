"""An editing command changes all of its files or none, whatever happens to it. These run real processes."""

import os
import resource
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path

import pytest

from ecgen.cli import main
from ecgen.commands import update
from ecgen.publish.journal import journal_path
from tests.conftest import snapshot
from tests.helpers import BARE, FLAGSHIP, INDUCTOR, commit_all, committed, easyconfig, flagship, git, patch, write
from tests.publish.killing import signalled_at
from tests.support import PYTORCH, parsed

pytestmark = pytest.mark.slow


def run(*arguments):
    return lambda: main(list(arguments))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
@pytest.mark.parametrize("in_git", [True, False], ids=["in git", "outside git"])
def test_a_signal_at_any_step(ecgen, number, in_git, tmp_path, monkeypatch):
    path = easyconfig()
    command, old = ["add", str(path), "--patch", str(patch("fix.patch").resolve()), *BARE], path.read_bytes()
    ecgen(*command)  # also loads the modules once for all the steps
    new = path.read_bytes()
    for step in count(1):
        monkeypatch.chdir(write(tmp_path / str(step) / "notes", "1").parent)
        write(path, old)
        if in_git:
            commit_all(), write("notes", "2"), git("add", "notes")
        before = snapshot()
        status = signalled_at(step, run(*command), number)
        if status == 0:
            break
        assert status in (-signal.SIGKILL, 130)
        assert path.read_bytes() in (old, new)
        if number == signal.SIGINT and path.read_bytes() == old:
            assert snapshot() == before
        ecgen(*command)
        assert path.read_bytes() == new != old
        assert set(os.listdir()) - {".git"} == {path.name, "fix.patch", "notes"}, step
        if in_git:
            assert (set(committed()), git("rev-list", "--count", "HEAD")) == ({path.name, "fix.patch"}, "2")
            assert git("status", "--porcelain", "-b") == f"## ecgen/{path.stem}\nM  notes"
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


def killed_before_its_commit(*arguments):
    assert signalled_at(1, run(*arguments), only="commit") == -signal.SIGKILL


@pytest.mark.parametrize("where", [[], ["--repo", "new"], ["--branch", "mine"]], ids=" ".join)
def test_the_same_command_finishes_the_job(ecgen, where):
    path, fix = easyconfig(), patch("elsewhere/fix.patch")
    commit_all()
    command = ["add", str(path), "--patch", str(fix), *where]
    killed_before_its_commit(*command)
    assert "fix.patch" in ecgen.json(*command)["next"][0]
    assert git("status", "--porcelain", cwd="new" if "new" in where else None) == ""


@pytest.mark.parametrize(
    "since",
    [
        lambda: git("add", FLAGSHIP),
        lambda: git("switch", "-qc", "mine"),
        lambda: git("commit", "-qm", "without the patch", FLAGSHIP),
        lambda: write(INDUCTOR, "mine"),
        lambda: shutil.copy(FLAGSHIP, "other.eb"),
    ],
    ids=["staged", "switched", "half committed", "patch edited", "built upon"],
)
def test_what_was_touched_since_a_kill_is_named_once_and_left(ecgen, since):
    flagship(), commit_all()
    killed_before_its_commit("update", FLAGSHIP)
    since()
    assert "an interrupted run" in ecgen.refuses("update", FLAGSHIP)
    assert not journal_path(Path()).exists()


def test_a_commit_finished_by_hand_needs_no_word(ecgen):
    flagship(), commit_all()
    killed_before_its_commit("update", FLAGSHIP)
    git("commit", "-qam", "by hand")
    assert ecgen.one("update", FLAGSHIP)["changes"] == []


def test_a_patch_spoilt_in_a_commit_that_was_never_read_back_is_named(ecgen):
    flagship(), commit_all()
    killed_before_its_commit("update", FLAGSHIP)
    write(INDUCTOR, "spoilt"), git("commit", "-qam", "as a hook would")
    assert INDUCTOR in ecgen.refuses("update", FLAGSHIP)


def test_a_damaged_journal(ecgen):
    flagship(), commit_all(), write(journal_path(Path()), "[1")
    assert "damaged journal" in ecgen.refuses("update", FLAGSHIP)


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
