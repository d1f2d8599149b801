"""Branches and commits, in every state that a checkout can be in."""

import os
import re
import shlex
import stat
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from ecgen.errors import EcgenError
from ecgen.publish.atomic import Write, content_of
from ecgen.publish.commit import commit
from ecgen.publish.history import easyconfigs_naming, is_committed, removed_lines
from tests.conftest import snapshot
from tests.helpers import FLAGSHIP, INDUCTOR, RUNTEST, commit_all, committed, easyconfig, flagship, git, patch, write
from tests.support import GIT_IDENTITY, PYTORCH, parsed

BRANCH = "ecgen/PyTorch-2.0.1-foss-2022a"
FOLDER = "easybuild/easyconfigs/p/PyTorch"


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


def test_no_identity(ecgen, checkout, monkeypatch):
    for name in GIT_IDENTITY:
        monkeypatch.delenv(name)
    git("config", "--global", "user.useConfigOnly", "true")
    assert "user.name" in ecgen.refuses("update", FLAGSHIP)
    assert "user.name" in ecgen.refuses("update", FLAGSHIP, "--repo", "new")
    assert not Path("new").exists()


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


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: hook("pre-commit", "sed -i 's/\r//' fix.patch; git add fix.patch"),
        lambda: hook("pre-commit", "git rm -qf --cached fix.patch"),
        lambda: git("config", "core.autocrlf", "input"),
        lambda: write(".git/info/attributes", "* text\n"),
        lambda: (write(".git/info/attributes", "*.patch filter=up\n"), git("config", "filter.up.clean", "tr a b")),
    ],
    ids=["hook edits", "hook drops", "autocrlf", "attribute", "filter"],
)
def test_a_patch_that_changes_on_its_way_is_not_committed(ecgen, checkout, spoil):
    fix = patch(".git/fix.patch", new="a = 2\r")
    spoil()
    assert "checksum would not hold" in ecgen("add", FLAGSHIP, "--patch", fix, status=2).err
    assert git("status", "--porcelain", "-b", "-uno") == "## main"
    assert git("branch") == "* main"


def test_a_hook_that_spoils_a_patch_of_another_commit(ecgen, checkout):
    patch(), commit_all(), hook("pre-commit", "echo >> fix.patch; git add fix.patch")
    assert "fix.patch: was changed" in ecgen("update", FLAGSHIP, status=2).err
    assert git("status", "--porcelain", "-b") == "## main\n M fix.patch"


def publish(*writes, branch=None):
    writes = [Write(Path(name).resolve(), content_of(Path(name)), after) for name, after in writes]
    return commit(Path.cwd(), writes, [each.path for each in writes], branch or "ecgen/x", bool(branch), "Subject")


def test_what_else_a_hook_does_is_told(checkout):
    hook("pre-commit", "echo 2 | tee -a a.eb b.eb notes; git add 'a.*' notes")
    assert publish(("a.eb", b"1\n"), ("b.eb", b"1\n")).warnings == [
        "a hook or filter changed a.eb in the commit",
        "a hook added notes to the commit",
        "a hook changed b.eb, and that change is not committed",
    ]
    assert git("status", "--porcelain", "a.eb") == ""


def test_a_commit_of_a_hooks_is_never_taken_back(checkout):
    hook("post-commit", "rm $0; echo 2 >> a.patch; git commit -qam theirs")
    done = publish(("a.patch", b"1\n"))
    assert (git("log", "--format=%s", "main.."), done.commit) == ("theirs\nSubject", git("rev-parse", "HEAD"))
    assert "checksum would not hold" in done.warnings[0]


def test_a_commit_stands_if_git_is_cut_short_after_it(checkout):
    hook("post-commit", "kill $PPID")
    assert publish(("a.eb", b"1\n")).commit == git("rev-parse", "ecgen/x")
    assert git("status", "--porcelain") == ""


def test_a_deletion_is_committed_or_taken_back(checkout):
    patch().chmod(0o755), commit_all(), hook("pre-commit", "rm $0; exit 1")
    before = snapshot()
    with pytest.raises(EcgenError, match="rejected"):
        publish(("fix.patch", None), ("a.eb", b"1\n"))
    assert snapshot() == before
    publish(("fix.patch", None), ("a.eb", b"1\n"))
    assert (git("status", "--porcelain"), committed()) == ("", ["a.eb", "fix.patch"])
    assert not Path("fix.patch").exists()


def test_what_git_lacks_is_not_deleted(checkout):
    patch()
    with pytest.raises(EcgenError, match="could not bring it back"):
        publish(("fix.patch", None))


def test_hundreds_of_files_with_odd_names(checkout):
    names = [f"{letter}/{letter} [{number}]*é.eb" for letter in ":-a" for number in range(100)]
    bystander = write("a/a 1é.eb", "matches one of them as a pattern")
    assert publish(*((name, b"1\n") for name in names)).warnings == []
    assert set(git("show", "--format=", "--name-only", "-z").split("\0")[:-1]) == set(names)
    assert git("ls-files", "--others", "-z") == f"{bystander}\0"


def test_a_branch_of_the_users_own_is_left_unless_it_is_named(checkout):
    assert not publish(("a.eb", b"1\n")).warnings
    git("switch", "-qc", "my-pr", "main"), write("mine.eb", "1"), commit_all()
    assert "left your branch my-pr" in publish(("a.eb", b"1\n")).warnings[0]
    git("switch", "-q", "my-pr")
    done = publish(("a.eb", b"1\n"), branch="my-pr")
    assert (done.branch, done.warnings, done.start) == ("my-pr", [], git("rev-parse", "main"))


def test_a_branch_that_changes_the_easyconfig_is_its_pull_requests(checkout):
    git("switch", "-qc", "my-pr"), write("mine.eb", "1"), commit_all()
    done = publish(("a.eb", b"1\n"), ("mine.eb", b"2\n"))
    assert (done.branch, done.warnings, done.start) == ("my-pr", [], git("rev-parse", "main"))
    assert publish(("mine.eb", b"3\n"), branch="another").branch == "another"


def test_what_a_branch_has_merged_from_a_trunk_is_not_its_own(checkout):
    git("switch", "-q", "--detach"), write("theirs.eb", "1"), commit_all()
    git("update-ref", "refs/remotes/upstream/develop", "HEAD")
    git("switch", "-qc", "my-pr", "main"), git("merge", "-q", "upstream/develop")
    assert "left your branch my-pr" in publish(("theirs.eb", b"2\n")).warnings[0]


def test_the_default_branch_of_a_remote_is_a_trunk(checkout):
    git("switch", "-qc", "production"), write("mine.eb", "1"), commit_all()
    git("update-ref", "refs/remotes/site/production", "main")
    git("symbolic-ref", "refs/remotes/site/HEAD", "refs/remotes/site/production")
    done = publish(("mine.eb", b"2\n"))
    assert (done.branch, done.warnings) == ("ecgen/x", [])


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_is_told_to_overlook(ecgen, checkout, flag):
    git("update-index", flag, FLAGSHIP), write(FLAGSHIP, Path(FLAGSHIP).read_text() + "# mine\n")
    assert flag[2:] in ecgen.refuses("update", FLAGSHIP)
    assert not is_committed(Path(FLAGSHIP))


@pytest.mark.parametrize("setting", ["index.version=4", "core.splitIndex=true", "core.autocrlf=input", "core.abbrev=4"])
def test_other_settings_of_git(checkout, setting):
    git("config", *setting.split("=")), Path(".git/index").unlink(), git("reset", "-q")
    assert publish(("a.eb", b"1\r\n"), ("a.patch", b"1\n")).warnings == []
    assert git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("attributes", "setting", "is_converted"),
    [
        ("*.patch eol=crlf", "core.autocrlf=false", True),
        ("", "core.autocrlf=true", True),
        ("*.patch filter=up", "filter.up.smudge=tr a b", True),
        ("*.patch -text", "core.autocrlf=true", False),
        ("*.patch eol=crlf\n*.patch -text", "core.autocrlf=false", False),
    ],
)
def test_a_patch_that_a_later_checkout_changes_is_refused(checkout, attributes, setting, is_converted):
    write(".git/info/attributes", attributes), git("config", *setting.split("="))
    with pytest.raises(EcgenError, match="on a later checkout") if is_converted else nullcontext():
        publish(("p/a.eb", b"a\n"), ("p/a.patch", b"a\n"))
    assert Path("p/a.patch").exists() != is_converted
    write("p/a.patch", "a\n"), git("add", "p"), Path("p/a.patch").unlink(), git("checkout", "p")
    assert (Path("p/a.patch").read_bytes() != b"a\n") == is_converted


@pytest.mark.parametrize("setting", ["color.ui=always", "submodule.recurse=true", "log.follow=true"])
def test_the_history_reads_the_same_under_any_setting(checkout, setting):
    git("config", *setting.split("=")), write(".git/info/attributes", "*.eb -diff")
    lines = [f"line {number}\n" for number in range(30)]
    for name, count in (("old.eb", 30), ("new.eb", 29), ("new.eb", 28)):
        write(name, "".join(lines[:count])), commit_all()
    assert removed_lines(Path("new.eb")) == ["line 28"]
    assert easyconfigs_naming(Path(), "line 29") == [Path("old.eb").resolve()]


def test_a_sha256_repository(ecgen):
    flagship(), git("init", "-q", "--object-format=sha256")
    hook("pre-commit", "rm $0; exit 1")
    assert "rejected" in ecgen.refuses("update", FLAGSHIP)
    assert ecgen.json("update", FLAGSHIP)["commit"] == git("rev-parse", "HEAD")


def test_a_variable_that_leads_git_elsewhere(ecgen, checkout, monkeypatch):
    git("init", "-q", "other")
    monkeypatch.setenv("GIT_DIR", str(Path("other/.git").resolve()))
    assert "GIT_DIR is set" in ecgen.refuses("update", FLAGSHIP)


@pytest.mark.parametrize("folder", [".", "easyconfigs"])
@pytest.mark.parametrize("ignored", ["*", "*\n!*/", None], ids=["all", "all files", "home"])
def test_a_repository_that_only_lies_around_the_folder(ecgen, folder, ignored, monkeypatch):
    write("notes", "1"), commit_all()
    if ignored:
        write(".git/info/exclude", ignored)
    else:
        monkeypatch.setenv("HOME", str(Path.cwd()))
    assert ecgen.json("add", easyconfig(folder=folder), "--exclude", "test_a")["branch"] is None
    assert (git("branch"), git("ls-files")) == ("* main", "notes")


def test_an_ignored_easyconfig_among_tracked_ones(ecgen, checkout):
    write(".git/info/exclude", easyconfig().name)
    assert "is ignored by git" in ecgen.refuses("add", easyconfig(), "--exclude", "test_a")


def test_a_sparse_checkout(ecgen, checkout):
    easyconfig(folder=FOLDER), write("docs/index.md", ""), commit_all(), git("sparse-checkout", "set", "docs")
    assert "sparse checkout" in ecgen.refuses("add", easyconfig(), "--exclude", "test_a", "--repo", ".", "--no-branch")
    assert "sparse-checkout" in ecgen.refuses("update", FLAGSHIP, "--repo", ".")
    ecgen("update", FLAGSHIP)
    assert committed() == [FLAGSHIP, INDUCTOR]


@pytest.mark.parametrize("options", [[], ["--no-branch"]])
def test_repo_does_not_lose_an_edit_that_only_deletes(ecgen, options):
    command = ("add", easyconfig(f"max_failed_tests = 50\n{RUNTEST}"), "--repo", "repo", *options, "--exclude")
    ecgen(*command, "test_a")
    assert "builds on the copy" in ecgen.one(*command, "test_b")["warnings"][0]
    easyconfig()
    assert "this file instead" in ecgen.refuses(*command, "test_c")


def test_repo_builds_on_its_copy_even_after_a_deletion_there(ecgen):
    command = ("add", easyconfig(f"max_failed_tests = 50\n{RUNTEST}"), "--repo", "repo", "--exclude")
    copy = Path(ecgen.one(*command, "test_a")["path"])
    write(copy, copy.read_text().replace("max_failed_tests = 50\n", "")), git("commit", "-qam", "less", cwd="repo")
    ecgen(*command, "test_b")
    assert "max_failed_tests" not in copy.read_text()
    assert parsed(copy)["excluded_tests"] == {"": ["test_a", "test_b"]}


def test_repo_does_not_lose_earlier_edits_once_the_original_has_changed(ecgen):
    command = ("add", easyconfig(), "--repo", "repo", "--exclude")
    ecgen(*command, "test_a")
    easyconfig(f"max_failed_tests = 50\n{RUNTEST}")
    assert "has edits that this lacks" in ecgen.refuses(*command, "test_b")


def test_a_file_that_is_staged_under_a_new_name(checkout):
    git("mv", FLAGSHIP, "new.eb")
    assert is_committed(Path("notes"))
    with pytest.raises(EcgenError, match=f"{FLAGSHIP}: has uncommitted edits"):
        publish((FLAGSHIP, b"1\n"), ("new.eb", b"1\n"))


def test_the_umask_may_let_the_group_write(checkout):
    umask = os.umask(0o002)
    try:
        publish(("new/a.patch", b"1\n"))
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("new", "new/a.patch")] == [0o775, 0o664]


@pytest.mark.parametrize("is_inside", [True, False])
def test_the_report_says_how_to_stay_on_the_users_branch_and_how_to_get_back(ecgen, checkout, is_inside, monkeypatch):
    git("switch", "-qc", "my-pr")
    root = Path.cwd()
    monkeypatch.chdir(root if is_inside else root.parent)
    told = ecgen("update", root / FLAGSHIP).out
    assert "pass --branch my-pr" in told
    subprocess.run(re.search("there now: (.*)", told)[1], shell=True, check=True, capture_output=True)
    monkeypatch.chdir(root)
    assert (git("branch", "--show-current"), git("rev-parse", "HEAD")) == ("my-pr", git("rev-parse", BRANCH))
    result = ecgen.json("add", FLAGSHIP, "--exclude", "test_a", "--branch", "my-pr")
    assert (result["branch"], result["easyconfigs"][0]["warnings"]) == ("my-pr", [])


def test_what_a_hook_did_to_the_commit_is_reported(ecgen, checkout):
    write(".git/hooks/pre-commit", "#!/bin/sh\necho 2 > notes; git add notes\n").chmod(0o755)
    assert ecgen.one("update", FLAGSHIP)["warnings"][0] == "a hook added notes to the commit"


@pytest.mark.parametrize("options", [[], ["--extension", "a"]])
def test_an_untracked_easyconfig_is_committed_with_the_patches_of_its_extensions(ecgen, checkout, options):
    body = f"exts_list = [('a', '1'), ('b', '1', {{'patches': ['{patch('b.patch')}']}})]\n{RUNTEST}"
    path = easyconfig(body, patches=[patch()])
    ecgen("add", path, "--parameter", "maxparallel=1", *options)
    assert committed() == [path.name, "b.patch", "fix.patch"]
