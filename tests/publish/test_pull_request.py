"""The printed commands, run by the real eb, open the pull request that was meant."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.helpers import git, patch, sha, write
from tests.publish.github import GitHub

pytestmark = pytest.mark.slow

TREE = Path("easybuild/easyconfigs")
KIT = TREE / "k/Kit"
OLD, SIBLING, NEW = "Kit-1.0.eb", "Kit-1.1.eb", "Kit-2.0.eb"
OWN, SHARED, FIX = "Kit-1.0_own.patch", "Kit-1.0_shared.patch", "Kit-1.0_fix.patch"
EDIT = ("--parameter", "maxparallel=1")


def kit(folder, version, *patches, name="Kit", rest=""):
    """An easyconfig. Its patches are written beside it, unless they are there."""
    paths = [Path(folder, file) for file in patches]
    checksums = "".join(f"    {{'{path.name}': '{sha(path if path.exists() else patch(path))}'}},\n" for path in paths)
    text = (
        f"easyblock = 'Tarball'\n\nname = '{name}'\nversion = '{version}'\n\nhomepage = 'https://example.org'\n"
        f"description = 'For tests'\n\ntoolchain = SYSTEM\n\nsources = [SOURCE_TAR_GZ]\npatches = {list(patches)}\n"
        f"checksums = [\n    '{'ab' * 32}',\n{checksums}]\n\n{rest}\nmoduleclass = 'tools'\n"
    )
    return write(Path(folder, f"{name}-{version}.eb"), text)


def commit(folder=".", subject="Work"):
    git("init", "-q", cwd=folder), git("add", "-A", cwd=folder), git("commit", "-qm", subject, cwd=folder)


def in_kit(**letters):
    """The changes of a pull request, from the files for each letter."""
    return {f"k/Kit/{name}": letter for letter, names in letters.items() for name in names}


@pytest.fixture
def develop(tmp_path_factory):
    """A checkout of upstream's maintainers."""
    folder = tmp_path_factory.mktemp("develop")
    kit(folder / KIT, "1.0", OWN, SHARED), kit(folder / KIT, "1.1", SHARED)
    commit(folder), git("branch", "-m", "develop", cwd=folder)
    return folder


@pytest.fixture
def github(develop, tmp_path_factory):
    return GitHub(tmp_path_factory.mktemp("github"), develop)


@pytest.fixture
def fork(github):
    """The working folder is a clone of the user's fork, on develop."""
    git("clone", "-q", "git@github.com:me/easybuild-easyconfigs.git", ".")


@pytest.fixture
def release(develop, tmp_path_factory, monkeypatch):
    """Installs an EasyBuild that has what develop has when this is called."""

    def install():
        prefix = tmp_path_factory.mktemp("release")
        shutil.copytree(develop / TREE, prefix / TREE)
        monkeypatch.setenv("EBROOTEASYBUILD", str(prefix))

    return install


@pytest.fixture
def fix(tmp_path_factory):
    return patch(tmp_path_factory.mktemp("patches") / FIX, new="a = 3")


def merged_upstream(github, develop, subject="Work"):
    commit(develop, subject), git("push", "-q", github.upstream, "develop", cwd=develop)


def fetch_upstream():
    git("remote", "add", "-f", "theirs", "https://github.com/easybuilders/easybuild-easyconfigs.git")


def opened(github, result):
    """Run the commands up to the one for later rounds."""
    for command in result["next"]:
        if "--update-pr" not in command:
            github.run(command)
    return github.changes()


def updated(github, result):
    github.run(result["next"][-1])
    return github.changes()


def warnings(result):
    return " ".join(warning for easyconfig in result["easyconfigs"] for warning in easyconfig["warnings"])


# A fork


@pytest.mark.parametrize("options", [[], ["--no-branch"], ["--branch", "develop"]], ids=" ".join)
@pytest.mark.parametrize("has_remote", [True, False])
def test_two_runs_in_a_fork(ecgen, github, fork, fix, options, has_remote):
    if not has_remote:
        git("remote", "remove", "origin")
    ecgen("add", KIT / OLD, "--patch", fix, *options)
    result = ecgen.json("add", KIT / OLD, *EDIT, *options)
    assert opened(github, result) == in_kit(M=[OLD], A=[FIX])


@pytest.mark.parametrize("options", [[], ["--no-branch"], ["--branch", "develop"]], ids=" ".join)
def test_a_patch_that_an_earlier_run_deleted(ecgen, github, fork, options):
    ecgen("remove", KIT / OLD, "--patch", OWN, *options)
    assert opened(github, ecgen.json("add", KIT / OLD, *EDIT, *options)) == in_kit(M=[OLD], D=[OWN])


def test_round_after_round(ecgen, github, fork, fix):
    path = KIT / OLD
    assert opened(github, ecgen.json("add", path, "--patch", fix)) == in_kit(M=[OLD], A=[FIX])
    assert updated(github, ecgen.json("remove", path, "--patch", OWN)) == in_kit(M=[OLD], A=[FIX], D=[OWN])
    result = ecgen.json("remove", path, "--patch", FIX)
    assert updated(github, result) == in_kit(M=[OLD], D=[OWN])
    assert f"give --update-pr :{KIT / OWN}" in warnings(result)
    assert FIX not in result["next"][0].partition("--pr-commit-msg")[0]


def test_an_edit_that_is_undone_leaves_nothing_to_open(ecgen, github, fork, fix):
    opened(github, ecgen.json("add", KIT / OLD, "--patch", fix))
    result = ecgen.json("remove", KIT / OLD, "--patch", FIX)
    assert (len(result["next"]), updated(github, result)) == (1, {})


def test_a_bump_and_then_an_edit_of_its_origin(ecgen, github, fork):
    result = ecgen.json("bump", KIT / OLD, "--version", "2.0")
    assert opened(github, result) == in_kit(A=[NEW])
    assert github.request["title"] == "{tools}[system/system] Kit v2.0"
    result = ecgen.json("add", KIT / OLD, KIT / NEW, *EDIT)
    assert updated(github, result) == in_kit(A=[NEW], M=[OLD])


def test_a_changed_patch_goes_with_all_its_users(ecgen, github, fork, fix):
    changed = fix.rename(fix.with_name(SHARED))
    result = ecgen.json("add", KIT, "--patch", changed)
    assert opened(github, result) == in_kit(M=[OLD, SIBLING, SHARED])


def test_ones_own_branch_with_a_renamed_easyconfig(ecgen, github, fork):
    git("checkout", "-qb", "mine"), (KIT / SIBLING).unlink(), kit(KIT, "2.0", SHARED, FIX), write("notes", "")
    commit(subject='-100% of $(this) isn\'t "code"')
    result = ecgen.json("add", KIT / NEW, *EDIT)
    assert (result["branch"], opened(github, result)) == ("mine", in_kit(A=[NEW, FIX], D=[SIBLING]))
    assert github.request["title"].startswith('100% of $(this) isn\'t "code"; add ')
    assert "leave out notes" in warnings(result)


def test_ones_own_branch_for_something_else_stays_out(ecgen, github, fork):
    git("checkout", "-qb", "mine"), kit(KIT, "2.0", FIX), commit()
    assert opened(github, ecgen.json("add", KIT / OLD, *EDIT)) == in_kit(M=[OLD])


@pytest.mark.parametrize("state", ["not pushed", "pushed", "no remote"])
def test_ones_own_commit_on_develop_is_not_upstreams(ecgen, github, fork, state):
    kit(KIT, "2.0", FIX), commit()
    if state == "no remote":
        git("remote", "remove", "origin")
    elif state == "pushed":
        git("push", "-q"), fetch_upstream()
    assert opened(github, ecgen.json("add", KIT / NEW, *EDIT)) == in_kit(A=[NEW, FIX])


def test_new_dependencies_come_with_their_patches(ecgen, github, fork):
    kit(TREE / "t/Tool", "1", "Tool-1_a.patch", name="Tool", rest="dependencies = [('Base', '1'), ('Kit', '1.1')]\n")
    kit(TREE / "b/Base", "1", name="Base"), kit(TREE / "b/Base", "2", name="Base")
    result = ecgen.json("add", kit(KIT, "2.0"), "--build-dependency", "Tool/1")
    added = ["b/Base/Base-1.eb", f"k/Kit/{NEW}", "t/Tool/Tool-1.eb", "t/Tool/Tool-1_a.patch"]
    assert opened(github, result) == dict.fromkeys(added, "A")


def test_the_patches_of_extensions_and_of_other_architectures(ecgen, github, fork):
    for name in (FIX, "Kit-2.0_riscv.patch", "ext-1_a.patch"):
        patch(KIT / name)
    rest = "exts_list = [('ext', '1', {'patches': ['%(name)s-%(version)s_a.patch']})]\n"
    path = kit(KIT, "2.0", FIX, rest=f"{rest}if ARCH == 'riscv64':\n    patches += ['Kit-2.0_riscv.patch']\n")
    result = ecgen.json("add", path, *EDIT)
    assert "Kit-2.0_riscv.patch" in git("show", "--name-only")
    assert opened(github, result) == in_kit(A=[NEW, FIX, "Kit-2.0_riscv.patch", "ext-1_a.patch"])


def test_eb_names_a_file_after_its_content(ecgen, github, fork):
    result = ecgen.json("add", KIT / OLD, "--parameter", "versionsuffix=-site")
    assert opened(github, result) == in_kit(A=["Kit-1.0-site.eb"])


@pytest.mark.parametrize("name", ["draft.eb", ":a b.eb", "-a.eb"])
def test_a_copy_under_another_name(ecgen, github, release, develop, name):
    release(), shutil.copy(develop / KIT / OLD, name)
    assert opened(github, ecgen.json("add", f"./{name}", *EDIT)) == in_kit(M=[OLD])


def test_two_files_that_eb_would_give_one_name(ecgen):
    path = kit(".", "2.0")
    result = ecgen.json("add", path, write("draft.eb", path.read_text() + "# more\n"), *EDIT)
    assert (result["next"], "the same name" in warnings(result)) == ([], True)


# Files that eb cannot send


def with_checksums_json(folder):
    path = kit(folder, "1.1", SHARED)
    write(path, path.read_text().partition("checksums = [")[0] + "moduleclass = 'tools'\n")
    write(Path(folder, "checksums.json"), json.dumps({"Kit-1.1.tar.gz": "ab" * 32, SHARED: sha(path.parent / SHARED)}))
    return path


def test_a_fork_sends_checksums_json_with_its_branch(ecgen, github, fork, fix):
    git("checkout", "-qb", "ecgen/kit"), with_checksums_json(KIT), commit()
    result = ecgen.json("add", KIT / SIBLING, "--patch", fix)
    assert opened(github, result) == in_kit(M=[SIBLING], A=[FIX, "checksums.json"])
    assert "git push" in ecgen("add", KIT / SIBLING, *EDIT).out


@pytest.mark.parametrize("name", ["checksums.json", "helper.py", "site.cfg"])
def test_elsewhere_there_is_no_command_for_half_a_pull_request(ecgen, name):
    if name == "checksums.json":
        path = with_checksums_json(".")
    else:
        write(name, "a = 1\n")
        path = kit(".", "2.0", name)
        write(path, path.read_text().replace(f"['{name}']", f"[('{name}', '.')]"))
    result = ecgen.json("add", path, *EDIT)
    assert (result["next"], f"cannot send {name}" in warnings(result)) == ([], True)


# A fork that is behind


def test_what_upstream_has_changed_since_is_not_undone(ecgen, github, fork, develop, fix):
    write(develop / KIT / OLD, "# Theirs\n" + (KIT / OLD).read_text()), kit(develop / KIT, "2.0")
    merged_upstream(github, develop), fetch_upstream()
    result = ecgen.json("add", KIT / OLD, "--patch", fix)
    assert result["next"][0] == "git merge theirs/develop"
    assert opened(github, result) == in_kit(M=[OLD], A=[FIX])
    assert github.text(f"k/Kit/{OLD}").startswith("# Theirs")
    new_pr, _ = ecgen.json("add", KIT / OLD, *EDIT)["next"]
    assert NEW not in new_pr


def test_an_earlier_round_that_upstream_has_merged_needs_no_merge(ecgen, github, fork, develop, fix):
    ecgen("add", kit(KIT, "2.0"), *EDIT)
    shutil.copy(KIT / NEW, develop / KIT), merged_upstream(github, develop), fetch_upstream()
    result = ecgen.json("add", KIT / NEW, "--patch", fix)
    assert (len(result["next"]), opened(github, result)) == (2, in_kit(M=[NEW], A=[FIX]))


def test_a_release_that_is_newer_than_the_fork(ecgen, github, fork, develop, release):
    kit(develop / KIT, "2.0", FIX), merged_upstream(github, develop), release()
    result = ecgen.json("add", NEW, *EDIT, "--repo", ".")
    assert (opened(github, result), FIX in result["next"][0]) == (in_kit(M=[NEW]), False)


def test_a_bump_to_what_a_newer_release_has_says_so(ecgen, github, fork, develop, release):
    kit(develop / KIT, "2.0", FIX), merged_upstream(github, develop), release()
    assert f"upstream has {NEW} already" in warnings(ecgen.json("bump", KIT / OLD, "--version", "2.0"))
    assert "already" not in warnings(ecgen.json("bump", KIT / OLD, "--version", "3.0"))


def test_a_fork_deletes_no_patch_that_a_newer_release_needs(ecgen, github, fork, develop, release):
    kit(develop / KIT, "2.0", OWN), merged_upstream(github, develop), release()
    assert opened(github, ecgen.json("remove", KIT / OLD, "--patch", OWN)) == in_kit(M=[OLD])


def test_a_release_that_ships_what_develop_has_archived(ecgen, github, fork, develop, release):
    release(), (develop / KIT / OLD).unlink(), (develop / KIT / OWN).unlink()
    merged_upstream(github, develop), git("pull", "-q", github.upstream, "develop"), git("push", "-q")
    assert opened(github, ecgen.json("add", OLD, *EDIT, "--repo", ".")) == in_kit(A=[OLD, OWN])


def test_a_fork_that_was_synced_after_the_last_fetch_from_upstream(ecgen, github, fork, develop):
    fetch_upstream(), kit(develop / KIT, "2.0"), merged_upstream(github, develop, "Merge pull request #2 from a/b")
    git("push", "-q", github.fork, "develop", cwd=develop), git("pull", "-q")
    assert opened(github, ecgen.json("add", KIT / NEW, *EDIT)) == in_kit(M=[NEW])


# No fork


@pytest.mark.parametrize("place", ["no git", "site", "--repo"])
def test_two_runs_on_a_released_easyconfig(ecgen, github, release, fix, place):
    release()
    options = ["--repo", "new"] if place == "--repo" else []
    if place == "site":
        write("README", ""), commit()
    ecgen("add", OLD, "--patch", fix, *options)
    assert opened(github, ecgen.json("add", OLD, *EDIT, *options)) == in_kit(M=[OLD], A=[FIX])


@pytest.mark.parametrize(("folder", "branch"), [(".", "main"), (KIT, "main"), (KIT, "develop")])
def test_an_easyconfig_that_only_the_site_has(ecgen, github, release, folder, branch, monkeypatch):
    release(), kit(folder, "2.0", FIX, "Kit-2.0_site.patch"), commit(), git("branch", "-M", branch)
    git("remote", "add", "origin", "git@example.org:hpc/software.git")
    monkeypatch.setenv("EASYBUILD_ROBOT_PATHS", f"{TREE.resolve()}:")
    result = ecgen.json("remove", Path(folder, NEW), "--patch", "Kit-2.0_site.patch")
    assert opened(github, result) == in_kit(A=[NEW, FIX])
    assert updated(github, ecgen.json("remove", Path(folder, NEW), "--patch", FIX)) == in_kit(A=[NEW])


@pytest.mark.parametrize(("name", "deleted"), [(OWN, [OWN]), (SHARED, [])])
def test_a_site_deletes_no_patch_that_upstream_still_needs(ecgen, github, release, name, deleted):
    release(), kit(".", "1.0", OWN, SHARED), commit()
    assert opened(github, ecgen.json("remove", OLD, "--patch", name)) == in_kit(M=[OLD], D=deleted)


def test_a_site_changes_no_patch_that_upstream_still_needs(ecgen, release, fix):
    release(), kit(".", "1.0", OWN, SHARED), commit()
    result = ecgen.json("add", OLD, "--patch", fix.rename(fix.with_name(SHARED)))
    assert (result["next"], f"upstream's {SIBLING} would fail" in warnings(result)) == ([], True)


def test_a_clone_of_upstream_on_the_robot_path(ecgen, github, develop):
    write(develop / TREE / "TEMPLATE.eb", "")
    result = ecgen.json("add", kit(".", "1.1", SHARED), *EDIT, "--robot-paths", develop / TREE)
    assert opened(github, result) == in_kit(M=[SIBLING])


def test_repo_asks_the_fork_that_the_easyconfig_comes_from(ecgen, github, fork, tmp_path_factory):
    result = ecgen.json("add", KIT / OLD, *EDIT, "--repo", tmp_path_factory.mktemp("repo"))
    assert opened(github, result) == in_kit(M=[OLD])


def test_the_screen_shows_both_commands_whole(ecgen):
    names = [f"{letter}{'x' * 100}.patch" for letter in "abcdefg"]
    patch("unlisted.patch")
    lines = [line for line in ecgen("add", kit(".", "2.0", *names), *EDIT).out.splitlines() if line.startswith("  eb ")]
    assert [set(names) <= set(shlex.split(line)) for line in lines] == [True, True]
