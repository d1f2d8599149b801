"""`--refs`: what open pull requests have is suggested, and the working tree stays as it is."""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import snapshot
from tests.helpers import BARE, commit_all, easyconfig, excluding, git, patch, sha, write
from tests.software.fakes import install_torch, suites
from tests.support import parsed

FOLDER = "easybuild/easyconfigs/p/PyTorch"
FIX = "PyTorch-2.5.0_fix-rounding.patch"
REFS = ("--refs", "origin/pr/*", *BARE)


@contextmanager
def pull_request(number):
    git("checkout", "-q", "--detach")
    yield
    commit_all()
    git("update-ref", f"refs/remotes/origin/pr/{number}", "HEAD")
    git("checkout", "-q", "main")


@pytest.fixture
def mine():
    path = easyconfig(toolchain="foss/2025a", folder=FOLDER)
    commit_all()
    return path


def sibling(*patches, **options):
    return easyconfig(patches=patches, folder=FOLDER, **options)


def suggested(ecgen, *arguments):
    result = ecgen.one(*arguments, *REFS)
    return {change["value"]: change["reason"] for change in result["suggestions"]}


def kit(name, version, toolchain, rest=""):
    text = f"name = '{name}'\nversion = '{version}'\ntoolchain = {{'name': 'GCCcore', 'version': '{toolchain}'}}\n"
    return write(f"easybuild/easyconfigs/{name[0]}/{name}/{name}-{version}-GCCcore-{toolchain}.eb", text + rest)


def test_a_fix_is_suggested_with_its_ref_and_brings_its_file(ecgen, mine):
    with pull_request(7):
        checksum = sha(fix := patch(f"{FOLDER}/{FIX}"))
        sibling(fix, body=excluding("test_slow"))
    before = snapshot()
    reason = "PyTorch-2.5.0-foss-2023a.eb has it on origin/pr/7"
    assert suggested(ecgen, "update", mine) == {FIX: reason, "test_slow": reason}
    assert snapshot() == before
    ecgen("update", mine, "--accept", f"patch:{FIX}", *REFS)
    assert parsed(mine)["patches"] == [FIX] and sha(fix) == checksum
    ecgen("check", mine, *BARE)


@pytest.mark.parametrize("pattern", ["origin/pr/7", "origin/pr", "refs/remotes/origin/pr/?", "remotes/*/pr/*"])
def test_a_pattern_may_be_typed_in_several_ways(ecgen, mine, pattern):
    with pull_request(7):
        sibling(patch(f"{FOLDER}/{FIX}"))
    assert len(ecgen.one("update", mine, "--refs", pattern, *BARE)["suggestions"]) == 1


def test_the_newest_state_of_a_ref_counts(ecgen, mine):
    with pull_request(7):
        sibling(patch(f"{FOLDER}/{FIX}"), patch(f"{FOLDER}/PyTorch-2.5.0_first-try.patch", "test/test_b.py"))
        commit_all()
        sibling(patch(f"{FOLDER}/{FIX}", new="a = 3"))
    ecgen("update", mine, "--accept", "all", *REFS)
    assert parsed(mine)["patches"] == [FIX] and "+a = 3" in Path(FOLDER, FIX).read_text()


def test_what_is_no_news_or_not_for_this_build_is_left_out(ecgen, mine):
    dropped = patch(f"{FOLDER}/PyTorch-2.5.0_dropped-since.patch", "test/test_b.py")
    sibling(dropped)
    commit_all()
    with pull_request(1):
        sibling(dropped, body=excluding("test_new"))
    with pull_request(2):
        sibling(patch(f"{FOLDER}/PyTorch-2.5.0_fix-nccl.patch", "test/test_c.py"), cuda="12.1.1")
        sibling(patch(f"{FOLDER}/PyTorch-2.6.0_other.patch", "test/test_d.py"), version="2.6.0")
        sibling(patch(f"{FOLDER}/PyTorch-2.5.0_twin.patch", description="Again.\n\n"), toolchain="foss/2024a")
    sibling()
    easyconfig(toolchain="foss/2025a", folder=FOLDER, patches=[patch(f"{FOLDER}/{FIX}")])
    commit_all()
    assert list(suggested(ecgen, "update", mine)) == ["test_new"]


def test_what_cannot_be_used_is_said(ecgen, mine):
    with pull_request(7):
        sibling(patch(f"{FOLDER}/{FIX}"))
        Path(FOLDER, FIX).unlink()
        write(f"{FOLDER}/PyTorch-2.5.0-foss-2024a.eb", "name = (")
    first, second = ecgen.one("update", mine, *REFS)["warnings"]
    assert first.startswith("PyTorch-2.5.0-foss-2024a.eb on origin/pr/7 is not used")
    assert second == f"{FIX} is listed on origin/pr/7, but its file is not there"


def test_refs_that_are_not_there_are_refused(ecgen):
    assert "is in no git checkout" in ecgen.refuses("update", path := easyconfig(), *REFS)
    commit_all()
    assert "origin/pr/* matches no ref" in ecgen.refuses("update", path, *REFS)


def test_a_bump_of_any_software_hears_of_patches_and_dependencies(ecgen):
    old = kit("kit", "1.0", "13.2.0", "dependencies = [('lib', '3')]\n")
    kit("lib", "3", "13.2.0")
    compiler = "name = 'GCCcore'\nversion = '14.2.0'\ntoolchain = SYSTEM\n"
    write("easybuild/easyconfigs/g/GCCcore/GCCcore-14.2.0.eb", compiler)
    commit_all()
    with pull_request(8):
        kit("lib", "3", "14.2.0")
        patch("easybuild/easyconfigs/k/kit/kit-1.0_fix.patch")
        kit("kit", "1.0", "13.3.0", "patches = ['kit-1.0_fix.patch']\n")
    result = ecgen.one("bump", old, "--toolchain", "GCCcore/14.2.0", *REFS)
    assert [change["value"] for change in result["suggestions"]] == ["kit-1.0_fix.patch"]
    refs = {step["file"]: step["ref"] for step in result["prerequisites"]}
    assert refs["lib-3-GCCcore-14.2.0.eb"] == "origin/pr/8"


def test_a_patch_for_a_failure_is_found_proved_and_still_only_suggested(ecgen, mine, monkeypatch):
    install_torch(monkeypatch)
    error = "AssertionError: the rounding of the kernel is wrong"
    suites(test_x=f"a = 1\ndef test_a():\n    assert a == 2, {error.partition(': ')[2]!r}\n")
    log = write("build.log", f"FAILED test_x.py::test_a - {error}\ntest_x failed!\n")
    commit_all()
    with pull_request(7):
        patch(f"{FOLDER}/{FIX}", "test/test_x.py", description=f"Fixes\n> {error}\n\n")
    assert "from origin/pr/7" in (out := ecgen("triage", log, *REFS).out) and "--refs 'origin/pr/*'" in out
    rerun = ("rerun", log, "--source", "src", "--python", sys.executable, "--times", 1, "--output", "rerun.json")
    best = ecgen.json(*rerun, *REFS)["runs"][0]["failures"][0]["fixes"][0]
    assert (best["value"], best["proved"]) == (FIX, True)
    assert FIX in suggested(ecgen, "update", mine, "--log", "rerun.json")
    ecgen("update", mine, "--log", "rerun.json", "--accept", best["id"], *REFS)
    assert parsed(mine)["patches"] == [FIX]
    ecgen("check", mine, *BARE)
