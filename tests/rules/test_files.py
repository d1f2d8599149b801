"""The rules for the files that an easyconfig names: patches and test scripts."""

from pathlib import Path

import pytest

from tests.helpers import commit_all, easyconfig, patch, sha, write
from tests.rules.samples import PLACES, SUM, codes, findings, kit, listing
from tests.support import EASYCONFIGS


@pytest.mark.parametrize(
    ("description", "expected"),
    [("", "error"), ("diff --git a/a b/a\n", "warning"), (None, "error")],
    ids=["bare", "git", "missing"],
)
def test_a_patch_file(ecgen, description, expected):
    path = easyconfig(patches=[patch(description=description or "")])
    if description is None:
        Path("fix.patch").unlink()
    ((code, severity, message),) = findings(ecgen, path)
    assert (code, severity, message.split()[0]) == (
        "patch-missing" if description is None else "patch-description",
        expected,
        "fix.patch",
    )


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("parameter", ["patches", "postinstallpatches", "post_install_patches"])
def test_a_missing_patch_is_found_on_its_line(ecgen, place, parameter):
    path = listing(place, **{parameter: ["gone.patch"]}, checksums=[SUM, SUM])
    (found,) = ecgen.json("check", path, status=1)["findings"]
    assert found["code"] == "patch-missing"
    assert "gone.patch" in path.read_text().splitlines()[found["line"] - 1]


@pytest.mark.parametrize(
    "entry", ["fix.diff", ("fix.patch", True), {"name": "fix.patch", "lvl": 1}, {"name": "a", "copy": ".", "level": 1}]
)
def test_an_entry_that_easybuild_rejects(ecgen, entry):
    from easybuild.tools.build_log import EasyBuildError
    from easybuild.tools.filetools import create_patch_info

    with pytest.raises(EasyBuildError):
        create_patch_info(entry)
    assert "error patch-entry" in codes(ecgen, listing(patches=[entry], checksums=[SUM, SUM]))


@pytest.mark.parametrize(
    ("entry", "options", "expected"),
    [
        ("https://example.org/fix.patch", {}, "warning not-checked"),
        (("data.tgz", "."), {"source_urls": ["https://example.org"]}, "warning not-checked"),
        (("data.tgz", "."), {}, "error patch-missing"),
        ("fix.patch", {"source_urls": ["https://example.org"]}, "error patch-missing"),
        ("fix-%(cudaarch)s.patch", {}, "warning not-checked"),
    ],
)
def test_a_patch_that_is_not_at_hand(ecgen, entry, options, expected):
    assert codes(ecgen, listing(patches=[entry], checksums=[SUM, SUM], **options)) == [expected]


def test_alt_location_is_looked_up_in_the_files_own_tree(ecgen):
    taken = patch("tree/t/Tools/fix.patch")
    patch("tree/k/Kit/fix.patch", new="a = 3")
    entry = {"name": "fix.patch", "alt_location": "Tools"}
    assert codes(ecgen, listing(folder="tree/k/Kit", patches=[entry], checksums=[SUM, sha(taken)])) == []


@pytest.mark.parametrize(
    ("entry", "options", "cause"),
    [
        (lambda name: {"name": name, "alt_location": "Gone"}, [], "the robot path has no folder Gone"),
        (lambda name: f"gone/{name}", [], "there is no folder gone"),
        (str, ["--robot-paths", "/gone"], "the robot path's folder /gone does not exist"),
    ],
)
def test_a_missing_folder_is_reported_once(ecgen, entry, options, cause):
    path = listing(patches=[entry("a.patch"), entry("b.patch")], checksums=[SUM] * 3)
    ((code, _, message),) = findings(ecgen, path, *options)
    assert code == "patch-missing"
    assert "a.patch" in message and message.endswith(f"b.patch are not found: {cause}")


def test_an_easyconfig_that_was_copied_without_its_patches_has_one_finding(ecgen):
    path = listing(patches=[f"{number}.patch" for number in range(37)], checksums=[SUM] * 38)
    ((_, _, message),) = findings(ecgen, path)
    assert message.endswith("9.patch and 27 more are neither beside the easyconfig nor on the robot path")


def test_a_patch_that_the_checkout_lacks_is_named_and_not_hashed(ecgen):
    elsewhere = patch("robot/k/Kit/fix.patch")
    path = listing(folder="easybuild/easyconfigs/k/Kit", patches=["fix.patch"], checksums=[SUM, sha(elsewhere)])
    commit_all()
    assert codes(ecgen, path, "--robot-paths", "robot") == ["warning patch-elsewhere"]
    patch(elsewhere, new="a = 3")
    assert "error checksum-wrong" in codes(ecgen, path, "--robot-paths", "robot", "--fix")


def test_a_released_patch_without_a_description_is_only_a_warning(ecgen):
    assert set(codes(ecgen, EASYCONFIGS / "h/HPL/HPL-2.0.15-intel-2022a-CUDA-11.7.0.eb")) == {
        "warning patch-description"
    }


def test_test_scripts(ecgen):
    write("here.py", "")
    path = kit("tests = ['here.py', '%(installdir)s/bin/try', ('own', 'form'), 'gone.py', '/gone.py']")
    assert codes(ecgen, path) == ["error test-missing", "warning test-missing"]


def test_a_bundle_takes_no_files_of_its_own(ecgen):
    body = f"sources = ['a.tgz']\npatches = ['fix.patch']\nchecksums = ['{SUM}', '{sha(patch())}']"
    assert codes(ecgen, kit(body, "PythonBundle")) == ["warning bundle-files", "error bundle-files"]
    assert codes(ecgen, kit(body, "CargoPythonBundle")) == []
