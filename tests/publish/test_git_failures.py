"""A git that cannot do its work is an error. It never means that there is no history, or no repository."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import FLAGSHIP, INDUCTOR, commit_all, flagship, git, write
from tests.support import BIN

pytestmark = pytest.mark.slow


@pytest.fixture
def removed(ecgen):
    """A checkout whose history alone keeps `update` from adding a patch."""
    flagship(), commit_all(), ecgen("update", FLAGSHIP), ecgen("remove", FLAGSHIP, "--patch", INDUCTOR)
    assert ecgen.one("update", FLAGSHIP, "--dry-run")["changes"] == []


def lose(revision):
    name = git("rev-parse", revision)
    Path(".git/objects", name[:2], name[2:]).unlink()


DAMAGE = {
    "a lost commit": lambda: lose("HEAD~"),
    "a lost tip": lambda: lose("HEAD"),
    "a lost file": lambda: lose(f"HEAD~:{FLAGSHIP}"),
    "a damaged branch": lambda: write(f".git/{git('symbolic-ref', 'HEAD')}", "nonsense\n"),
    "an empty HEAD": lambda: write(".git/HEAD", ""),
    "no HEAD": lambda: Path(".git/HEAD").unlink(),
    "damaged settings": lambda: write(".git/config", "[core\n"),
    "a later format": lambda: git("config", "core.repositoryFormatVersion", "9"),
    "a worktree whose repository has moved": lambda: (shutil.rmtree(".git"), write(".git", "gitdir: /nowhere\n")),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_repository(ecgen, removed, damage):
    damage()
    assert "git" in ecgen.refuses("update", FLAGSHIP, "--no-branch")
    assert "git" in ecgen.refuses("update", FLAGSHIP)


def test_a_repository_further_up_does_not_answer_for_a_damaged_one(ecgen, monkeypatch):
    write("notes", ""), commit_all()
    monkeypatch.chdir(write("inner/notes", "").parent)
    flagship(), commit_all(), write(".git/HEAD", "")
    assert "git" in ecgen.refuses("update", FLAGSHIP, "--no-branch")


def test_a_stray_folder_is_no_repository(ecgen):
    Path(".git").mkdir()
    assert ecgen.json("update", flagship())["branch"] is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_a_colleagues_checkout(ecgen, removed):
    os.chown(".", 12345, -1)
    if subprocess.run(["git", "status"], capture_output=True).returncode == 0:
        pytest.skip("this git reads anybody's checkout")
    assert "safe.directory" in ecgen.refuses("update", FLAGSHIP, "--no-branch")


def run_with_git(script, *arguments):
    """ecgen in a process of its own, whose only git is that script."""
    folder = Path(".git/bin").resolve()
    if script:
        write(folder / "git", f"#!/bin/sh\n{script}\n").chmod(0o755)
    environment = os.environ | {"PATH": str(folder)}
    return subprocess.run([BIN / "ecgen", *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "git is not on the PATH"),
        ("echo 'cannot open shared object file' >&2; exit 127", "does not work"),
        ('[ "$1" = version ] && echo git version 1.8.3.1 || exit 129', "git 1.8 is too old"),
        ('[ "$1" = version ] && echo git version 2.40.0 || kill -9 $$', "exit code -9"),
    ],
    ids=["missing", "broken", "old", "killed"],
)
def test_a_git_that_does_not_work(removed, script, cause):
    done = run_with_git(script, "update", FLAGSHIP, "--no-branch")
    assert (done.returncode, cause in done.stderr, git("status", "--porcelain")) == (2, True, ""), done.stderr


def test_an_edit_that_needs_no_history_needs_no_git():
    flagship(), commit_all()
    done = run_with_git(None, "add", FLAGSHIP, "--exclude", "test_a", "--no-branch")
    assert (done.returncode, git("status", "--porcelain")) == (0, f"M {FLAGSHIP}")
    assert "no command to open a pull request" in done.stdout


@pytest.mark.parametrize("ref_format", ["files", "reftable"])
@pytest.mark.parametrize(
    "commands",
    [
        ["cherry-pick HEAD~"],
        ["revert HEAD~"],
        ["cherry-pick HEAD~ HEAD~2", "commit -a --no-edit"],
        ["merge side"],
        ["merge --squash side"],
        ["rebase side"],
        ["format-patch -1 side", "am 0001-start.patch"],
        ["bisect start"],
    ],
    ids=lambda commands: commands[-1],
)
def test_an_operation_under_way(ecgen, ref_format, commands, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", ref_format)
    flagship(), write("notes", "0"), commit_all(), git("branch", "side")
    if ref_format == "reftable" and not Path(".git/reftable").exists():
        pytest.skip("needs git 2.45")
    git("checkout", "-q", "side"), write("notes", "side"), commit_all(), git("checkout", "-q", "-")
    for text in "123":
        write("notes", text), commit_all()
    for command in commands:
        subprocess.run(["git", *command.split()], capture_output=True)
    assert "is under way" in ecgen.refuses("update", FLAGSHIP)
