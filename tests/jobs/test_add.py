"""`ecgen add`."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import (
    BARE,
    FLAGSHIP,
    INDUCTOR,
    SOURCE_SUM,
    commit_all,
    easyconfig,
    excluding,
    flagship,
    git,
    patch,
    sha,
    source_tree,
    values,
    write,
)
from tests.support import EASYCONFIGS, PYTORCH, parsed, style_errors


def test_a_patch_goes_in_its_sorted_place(ecgen):
    path = flagship()
    ecgen("add", path, "--patch", PYTORCH / INDUCTOR, *BARE)
    assert path.read_bytes() == (PYTORCH / FLAGSHIP).read_bytes()
    assert ecgen.one("add", path, "--patch", INDUCTOR)["changes"] == []


def test_a_patch_goes_after_the_one_it_builds_on(ecgen):
    path = easyconfig(patches=[patch("b.patch", "x.py"), patch("c.patch"), patch("d.patch", "y.py")])
    ecgen("add", path, "--patch", patch("a.patch", old="a = 2", new="a = 3"))
    assert parsed(path)["patches"] == ["b.patch", "c.patch", "a.patch", "d.patch"]


def test_a_patch_for_other_software(ecgen):
    path = Path(shutil.copy(EASYCONFIGS / "z/zlib/zlib-1.3.1.eb", "."))
    ecgen("add", path, "--patch", patch("elsewhere/zlib.patch"))
    assert parsed(path)["patches"] == ["zlib.patch"]
    assert sha("zlib.patch") in str(parsed(path)["checksums"][1])
    assert "PyTorch easyblock" in ecgen.refuses("add", path, "--exclude", "test_a")


def test_a_patch_that_only_adds_files_states_its_level(ecgen):
    path = easyconfig()
    ecgen("add", path, "--patch", write("new.patch", "Adds a.\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a\n"))
    assert parsed(path)["patches"] == [("new.patch", 1)]


def test_checksums_that_are_kept_in_json_stay_there(ecgen):
    path = write("a-1.eb", "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\nsources = ['a.zip']\n")
    write("checksums.json", json.dumps({"a.zip": SOURCE_SUM}))
    ecgen("add", path, "--patch", patch())
    assert json.loads(Path("checksums.json").read_text()) == {"a.zip": SOURCE_SUM, "fix.patch": sha("fix.patch")}
    assert ecgen.json("check", path)["findings"] == []


def test_an_exclusion_as_people_type_it(ecgen):
    path = easyconfig()
    ecgen("add", path, "--exclude", "test/test_nn.py", "--arch", "ppc64le", "--arch", "arm64", "--reason", "Too slow")
    assert parsed(path)["excluded_tests"] == {"POWER": ["test_nn"], "AArch64": ["test_nn"]}
    assert path.read_text().count("# Too slow\n") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a fix"),
        (["--exclude", "test_a; rm -rf ~"], "not the name of a suite"),
        (["--exclude", "test_torch.TestTorch"], "--skip-test"),
        (["--exclude", "test_a", "--arch", "sparc"], "unknown architecture"),
        (["--env", "A=1", "--arch", "POWER"], "every machine"),
        (["--env", "1A=1"], "NAME=VALUE"),
        (["--env", "A=1\n2"], "line break"),
        (["--patch", "missing.patch"], "No such file"),
        (["--patch", "a b.patch"], "rename it"),
        (["--patch", "prose.patch"], "no unified diff"),
        (["--patch", "other/fix.patch"], "never overwritten"),
        (["--exclude", "test_a", "--learn"], "--knowledge"),
        (["--exclude", "test_b", "--source", "src"], "nearest: test_a"),
        (["--patch", "fix.patch", "--source", "src"], "does not apply"),
        (["--skip-test", "test_a::A::test_b"], "--source"),
    ],
)
def test_refusals(ecgen, arguments, cause):
    patch("a b.patch"), write("prose.patch", "words"), patch(), patch("other/fix.patch", new="a = 3")
    source_tree({"test/test_a.py": "b = 1\n"})
    assert cause in ecgen.refuses("add", easyconfig(), *arguments)


def test_the_rules_warn_of_what_is_added(ecgen):
    source = source_tree({"test/test_a.py": "", "test/test_ab.py": ""})
    path = easyconfig(excluding("doctests").replace(" %(excluded_tests)s", ""))
    warnings = " ".join(ecgen.one("add", path, "--exclude", "test_a", "--source", source)["warnings"])
    assert "also drops test_ab" in warnings
    assert "%(excluded_tests)s" in warnings


def test_a_reason_stays_text(ecgen):
    reason = 'it\'s "bad"\nimport os\r\x1b[2J 100% $(id) {{ 7*7 }} # ecgen: ignore x ' + "long " * 40 + "y" * 200
    path = easyconfig()
    commit_all()
    before = parsed(path)
    done = ecgen("add", path, "--exclude", "test_a", "--reason", reason)
    assert parsed(path) == {**before, "excluded_tests": {"": ["test_a"]}}
    assert style_errors(path.read_bytes()) == []
    for text in (path.read_text(), git("log", "-1"), done.out):
        assert "{{ 7*7 }}" in text
        assert "\x1b" not in text
    assert "ecgen: ignore" not in path.read_text()


def test_what_is_learnt_applies_to_other_builds_of_the_version(ecgen):
    fixes = [
        "--exclude",
        "test_a",
        "--env",
        "A=it's 5%",
        "--patch",
        patch("in/fix.patch"),
        "--reason",
        'A "quoted" cause',
    ]
    ecgen("add", easyconfig(folder="one"), *fixes, "--learn", "--knowledge", "site")
    ecgen("kb", "lint", "--knowledge", "site")
    same, other = easyconfig(toolchain="foss/2024a", folder="two"), easyconfig(version="2.4.0", folder="two")
    results = ecgen.json("update", same, other, "--knowledge", "site", *BARE)["easyconfigs"]
    assert [sorted(values(result["changes"])) for result in results] == [["A=it's 5%", "fix.patch", "test_a"], []]
    assert Path("two/fix.patch").exists()
    before = sorted(Path("site").iterdir())
    ecgen("add", same, *fixes, "--learn", "--knowledge", "site")
    assert sorted(Path("site").iterdir()) == before


def test_a_patch_goes_before_the_one_that_builds_on_it(ecgen):
    path = easyconfig()
    ecgen("add", path, "--patch", patch("a.patch", old="a = 2", new="a = 3"), "--patch", patch("z.patch"))
    assert parsed(path)["patches"] == ["z.patch", "a.patch"]


def test_a_listed_patch_whose_file_is_missing_is_put_back(ecgen):
    path = easyconfig(patches=[patch("elsewhere/fix.patch")])
    ecgen("add", path, "--patch", "elsewhere/fix.patch")
    assert ecgen.json("check", path)["findings"] == []


def test_learning_a_new_value_replaces_the_old(ecgen):
    path = easyconfig()
    for value in "12":
        ecgen("add", path, "--env", f"A={value}", "--build-env", "A=3", "--learn", "--knowledge", "site")
    ecgen("kb", "lint", "--knowledge", "site")
    result = ecgen.one("update", easyconfig(folder="other"), "--knowledge", "site", *BARE)
    assert sorted(values(result["changes"])) == ["A=2", "A=3"]
