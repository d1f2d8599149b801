"""Branches and commits, in every state that a checkout can be in."""

import os
import shlex
import stat
from pathlib import Path

import pytest

from tests.helpers import FLAGSHIP, INDUCTOR, commit_all, committed, easyconfig, flagship, git, patch, write
from tests.support import GIT_IDENTITY, PYTORCH, parsed

BRANCH = "ecgen/PyTorch-2.0.1-foss-2022a"


@pytest.fixture
def checkout():
    flagship(), write("notes", "1")
    commit_all()


def hook(name, body):
    write(f".git/hooks/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)


def test_other_staged_and_changed_files_stay_as_they_were(ecgen, checkout):
    write("notes", "2"), git("add", "notes"), write("notes", "3"), write("untracked", "")
    ecgen("update", FLAGSHIP)
    assert committed() == [FLAGSHIP, INDUCTOR]
    assert git("status", "--porcelain") == "MM notes\n?? untracked"


def test_a_second_commit_goes_on_the_branch_and_the_commands_cover_both(ecgen, checkout):
    ecgen("update", FLAGSHIP, "--branch", "mine")
    document = ecgen.json("add", easyconfig(), "--exclude", "test_a")
    assert (document["branch"], git("rev-list", "--count", "main..")) == ("mine", "2")
    assert shlex.split(document["next"][0])[2:6] == [
        FLAGSHIP,
        "PyTorch-2.5.0-foss-2023a.eb",
        INDUCTOR,
        "--pr-commit-msg",
    ]


def test_outside_a_checkout_and_with_no_branch_git_is_left_alone(ecgen):
    assert "Made no branch" in ecgen("update", flagship()).out
    commit_all()
    assert ecgen.json("add", FLAGSHIP, "--exclude", "test_a", "--no-branch")["branch"] is None
    assert git("status", "--porcelain", "--branch") == f"## main\n M {FLAGSHIP}"


def test_repo_is_created_and_built_upon(ecgen):
    path = easyconfig(patches=[patch()])
    before = path.read_bytes()
    for suite in ("test_a", "test_b", "test_b"):
        result = ecgen.one("add", path, "--exclude", suite, "--repo", "new/repo")
    assert result["path"] == str(Path.cwd() / "new/repo/easybuild/easyconfigs/p/PyTorch" / path.name)
    assert parsed(Path(result["path"]))["excluded_tests"] == {"": ["test_a", "test_b"]}
    assert Path(result["path"]).with_name("fix.patch").exists()
    assert (git("rev-list", "--count", "HEAD", cwd="new/repo"), path.read_bytes()) == ("2", before)


def test_a_detached_head(ecgen, checkout):
    git("checkout", "-q", "--detach")
    assert ecgen.json("update", FLAGSHIP)["branch"] == BRANCH
    assert git("rev-parse", "HEAD^") == git("rev-parse", "main")


def test_a_linked_worktree(ecgen, checkout, tmp_path_factory):
    linked = tmp_path_factory.mktemp("linked")
    git("worktree", "add", "-q", linked, "-b", "other")
    ecgen("update", linked / FLAGSHIP)
    assert (git("branch", "--show-current", cwd=linked), git("status", "-sb")) == (BRANCH, "## main")


def test_no_commit_yet(ecgen):
    flagship(), git("init", "-q")
    assert ecgen.json("update", FLAGSHIP)["branch"] == BRANCH
    assert committed() == [FLAGSHIP, INDUCTOR]


def test_a_branch_of_that_name_is_left_alone(ecgen, checkout):
    git("branch", BRANCH)
    assert "exists already" in ecgen.refuses("update", FLAGSHIP, "--branch", BRANCH)
    assert ecgen.json("update", FLAGSHIP)["branch"] == f"{BRANCH}-2"
    assert git("rev-parse", BRANCH) == git("rev-parse", "main")


def test_an_ignored_patch_is_committed_all_the_same(ecgen, checkout):
    write(".git/info/exclude", "*.patch\n")
    ecgen("update", FLAGSHIP)
    assert committed() == [FLAGSHIP, INDUCTOR]


@pytest.mark.parametrize("name", ["a b", "-x", "a..b", "HEAD", "$(id)\n"])
def test_a_bad_branch_name(ecgen, checkout, name):
    assert "not a valid name" in ecgen.refuses("update", FLAGSHIP, f"--branch={name}")


def test_uncommitted_edits_in_the_easyconfig(ecgen, checkout):
    write(FLAGSHIP, Path(FLAGSHIP).read_text() + "# mine\n")
    assert "--no-branch" in ecgen.refuses("update", FLAGSHIP)


@pytest.mark.parametrize("start", [["status"], ["checkout", "-q", "--detach"], ["checkout", "-q", "--orphan", "none"]])
def test_a_hook_that_rejects_the_commit(ecgen, checkout, start):
    git(*start), hook("pre-commit", "echo not today; exit 1")
    assert "not today" in ecgen.refuses("update", FLAGSHIP)


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_a_merge_or_rebase_under_way(ecgen, checkout, operation):
    git("checkout", "-qb", "side"), write("notes", "2"), commit_all()
    git("checkout", "-q", "main"), write("notes", "3"), commit_all()
    os.system(f"git {operation} side >/dev/null 2>&1")
    assert f"a {operation} is under way" in ecgen.refuses("update", FLAGSHIP)


def test_no_identity(ecgen, checkout, monkeypatch):
    for name in GIT_IDENTITY:
        monkeypatch.delenv(name)
    git("config", "--global", "user.useConfigOnly", "true")
    assert "user.name" in ecgen.refuses("update", FLAGSHIP)
    assert "user.name" in ecgen.refuses("update", FLAGSHIP, "--repo", "new")
    assert not Path("new").exists()


def test_no_git_at_all(ecgen, checkout, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert "git is not on the PATH" in ecgen.refuses("update", FLAGSHIP)
    ecgen("update", FLAGSHIP, "--no-branch")
    assert Path(INDUCTOR).exists()


def test_a_lock_of_gits_is_named(ecgen, checkout):
    write(".git/index.lock", "")
    assert ".git/index.lock" in ecgen.refuses("update", FLAGSHIP)


def test_a_link_stays_a_link_and_modes_stay(ecgen):
    real = write(f"real/{FLAGSHIP}", flagship().read_bytes())
    real.chmod(0o664)
    Path(FLAGSHIP).unlink()
    Path(FLAGSHIP).symlink_to(real)
    umask = os.umask(0o077)
    try:
        ecgen("update", FLAGSHIP)
    finally:
        os.umask(umask)
    assert Path(FLAGSHIP).is_symlink()
    assert real.read_bytes() == (PYTORCH / FLAGSHIP).read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (real, real.with_name(INDUCTOR))] == [0o664, 0o644]


def test_a_dangling_link_in_place_of_the_patch(ecgen):
    flagship(), Path(INDUCTOR).symlink_to("nowhere")
    assert INDUCTOR in ecgen.refuses("update", FLAGSHIP)


def test_from_a_detached_head_the_commands_list_only_what_changed(ecgen, checkout):
    easyconfig(), commit_all(), git("checkout", "-q", "--detach")
    assert shlex.split(ecgen.json("update", FLAGSHIP)["next"][0])[2:5] == [FLAGSHIP, INDUCTOR, "--pr-commit-msg"]


def test_naming_the_current_branch_does_not_make_it_ecgens(ecgen, checkout):
    assert ecgen.json("update", FLAGSHIP, "--branch", "main")["branch"] == "main"
    assert ecgen.json("add", FLAGSHIP, "--exclude", "test_a")["branch"] == BRANCH


def test_an_untracked_easyconfig_brings_its_untracked_patch(ecgen, checkout):
    path = easyconfig(patches=[patch()])
    assert "fix.patch" in ecgen.json("add", path, "--exclude", "test_a")["next"][0]
    assert committed() == [path.name, "fix.patch"]


def test_repo_replaces_only_a_copy_that_git_can_bring_back(ecgen, checkout):
    mine = write(f"easybuild/easyconfigs/p/PyTorch/{FLAGSHIP}", Path(FLAGSHIP).read_text().replace("doctests", "mine"))
    assert "is not committed" in ecgen.refuses("update", FLAGSHIP, "--repo", ".", "--no-branch")
    commit_all()
    assert "replaces another version" in ecgen.one("update", FLAGSHIP, "--repo", ".")["warnings"][0]
    assert mine.read_bytes() == (PYTORCH / FLAGSHIP).read_bytes()


def test_a_hook_that_edits_the_file_and_rejects_loses_nothing(ecgen, checkout):
    hook("pre-commit", f"echo '# mine' >> {FLAGSHIP}; exit 1")
    assert "changes stay" in ecgen("update", FLAGSHIP, status=2).err
    assert Path(FLAGSHIP).read_bytes() == (PYTORCH / FLAGSHIP).read_bytes() + b"# mine\n"
