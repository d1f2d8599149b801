"""`ecgen bump`, on small sources of our own and on EasyBuild's real dependencies."""

import shutil
import tarfile
from pathlib import Path

import pytest

from benchmarks import toolchains
from benchmarks.material import PYTORCH, parsed, style_errors
from tests.helpers import (
    BARE,
    INDUCTOR,
    RUNTEST,
    SOURCE_SUM,
    apply_patches,
    commit_all,
    committed,
    easyconfig,
    excluding,
    git,
    patch_between,
    sha,
    shipped,
    source_tree,
    values,
    write,
)

OLD = """import os
import unittest


class TestOps(unittest.TestCase):
    def test_add(self):
        first = make('add', size=10)
        self.assertEqual(first, expected('add'), atol=1e-5)
        cleanup(first)

    def test_mul(self):
        second = make('mul', size=10)
        self.assertEqual(second, expected('mul'), atol=1e-5)
        cleanup(second)
"""
SKIP = OLD.replace("    def test_mul", "    @unittest.skip('Flaky')\n    def test_mul")
TOLERANCE = OLD.replace("expected('mul'), atol=1e-5", "expected('mul'), atol=1e-3")
MUL = OLD[OLD.index("\n    def test_mul") :]
HELPERS = "\n\ndef make(*_, **__): pass\ndef expected(_): pass\ndef cleanup(_): pass\n"


def reformatted(text):
    return text.replace("'", '"').replace("(self):", "(self) -> None:").replace("size=10", "size=20")


def bumped(ecgen, fixed, files, with_old_source=True):
    """The verdict on one patch, and the new source with the new easyconfig's patches on it."""
    path = easyconfig(patches=[patch_between("PyTorch-2.5.0_fix.patch", "test/test_ops.py", OLD, fixed)])
    old = ["--old-source", source_tree({"test/test_ops.py": OLD}, folder="old")] * with_old_source
    result = ecgen.one("bump", path, "--version", "2.8.0", "--source", source_tree(files, "2.8.0"), *old, *BARE)
    apply_patches("src", *parsed(Path(result["path"]))["patches"])
    return result["patches"][0], {name: Path("src", name).read_text() for name in files}


@pytest.mark.parametrize("with_old_source", [True, False])
@pytest.mark.parametrize(
    ("fixed", "before", "verdict", "after"),
    [
        (SKIP, "# new\n" + OLD, "kept", "# new\n" + SKIP),
        (SKIP, SKIP, "upstream", SKIP),
        (SKIP, reformatted(SKIP), "upstream", reformatted(SKIP)),
        (SKIP, OLD.replace(MUL, ""), "gone", OLD.replace(MUL, "")),
        (SKIP, reformatted(OLD), "ported", reformatted(SKIP).replace('"Flaky"', "'Flaky'")),
        (
            TOLERANCE,
            reformatted(OLD) + HELPERS,
            "ported",
            reformatted(TOLERANCE).replace('expected("mul")', "expected('mul')") + HELPERS,
        ),
        (TOLERANCE, OLD.replace("self.assertEqual(second, expected('mul'), atol=1e-5)", "other()"), "conflict", None),
    ],
    ids=["kept", "upstream", "upstream, reformatted", "gone", "ported decorator", "ported line", "conflict"],
)
def test_verdicts(ecgen, fixed, before, verdict, after, with_old_source):
    found, files = bumped(ecgen, fixed, {"test/test_ops.py": before}, with_old_source)
    assert (found["verdict"], files["test/test_ops.py"]) == (verdict, after or before)
    if verdict == "ported":
        head = Path(found["new_name"]).read_text().partition("diff --git")[0]
        assert head == (
            "Mends a test.\n\nAuthor: The tests\n\nPorted to PyTorch 2.8.0 by ecgen, from PyTorch-2.5.0_fix.patch\n\n"
        )
        assert found["new_name"] == "PyTorch-2.8.0_fix.patch"


def test_a_test_that_moved_to_another_file_takes_its_import_along(ecgen):
    moved = "import base\n\n\nclass TestOps(base.Case):" + MUL
    found, files = bumped(ecgen, SKIP, {"test/test_ops.py": OLD.replace(MUL, ""), "test/ops/test_mul.py": moved})
    assert found["verdict"] == "ported"
    assert files["test/ops/test_mul.py"] == moved.replace("base\n", "base\nimport unittest\n").replace(
        "    def", "    @unittest.skip('Flaky')\n    def"
    )


def test_a_port_that_would_use_a_name_that_is_gone_is_a_conflict(ecgen):
    found, _ = bumped(ecgen, TOLERANCE, {"test/test_ops.py": reformatted(OLD)})
    assert (found["verdict"], found["detail"]) == (
        "conflict",
        "its new lines use expected, which the file no longer has",
    )


def test_code_that_the_patch_once_added_is_not_deleted_by_its_port(ecgen):
    helper = "def helper():\n    prepare_the_worker(everything=True)\n"
    old = f"{helper}\n\nclass TestOps:\n    def test_add(self):\n        run(helper)\n"
    new = (
        "class TestOps:\n    def test_add(self):\n        count = how_many_workers_there_are()\n"
        "        def helper():\n            prepare_the_worker(count)\n        run(helper)\n"
    )
    path = easyconfig(patches=[patch_between("a.patch", "test/test_ops.py", old, new)])
    source = source_tree(
        {"test/test_ops.py": "import os\n\n\n" + new.replace("run(helper)", "run(helper, 2)")}, "2.8.0"
    )
    assert ecgen.one("bump", path, "--version", "2.8.0", "--source", source, *BARE)["patches"][0]["verdict"] in (
        "upstream",
        "conflict",
    )


def test_fuzz_into_another_test_is_seen_by_bump_and_by_check(ecgen):
    def suite(*names, extra=""):
        return "class TestA:\n" + "".join(
            f"    def test_{name}(self):\n        a = 1\n        b = 2\n"
            f"{extra}        c = 3\n        d = 4\n        e = {name!r}\n\n"
            for name in names
        )

    fix = patch_between("a.patch", "test/test_a.py", suite("gone"), suite("gone", extra="        wait()\n"))
    source = source_tree({"test/test_a.py": suite("other")}, "2.8.0")
    assert (
        ecgen.one("bump", easyconfig(patches=[fix]), "--version", "2.8.0", "--source", source, "--dry-run")["patches"][
            0
        ]["verdict"]
        == "gone"
    )
    (finding,) = ecgen.json("check", easyconfig(version="2.8.0", patches=[fix]), "--source", source)["findings"]
    assert (finding["code"], finding["severity"]) == ("patch-misplaced", "warning")
    assert "TestA.test_other where it meant TestA.test_gone" in finding["message"]


def test_the_report_and_the_commit_show_a_conflict(ecgen):
    path = easyconfig(patches=[patch_between("a.patch", "test/test_ops.py", OLD, TOLERANCE)])
    source = source_tree(
        {"test/test_ops.py": OLD.replace("self.assertEqual(second, expected('mul'), atol=1e-5)", "other()")}, "2.8.0"
    )
    commit_all()
    out = ecgen("bump", path, "--version", "v2.8.0", "--source", source, *BARE).out
    for text in (out, git("log", "-1")):
        assert all(
            part in text for part in ("1 conflict", "+        self.assertEqual(second", "other()", "--inject-checksums")
        )
    assert (committed(), git("branch", "--show-current")) == (
        ["PyTorch-2.8.0-foss-2023a.eb"],
        "ecgen/PyTorch-2.8.0-foss-2023a",
    )
    assert "eb --new-pr PyTorch-2.8.0-foss-2023a.eb\n" in out


def test_without_a_source_all_stays_and_is_said_to_be_unverified(ecgen):
    path = easyconfig(excluding("test_a"), patches=[patch_between("PyTorch-2.5.0_a.patch", "a.py", "1\n", "2\n")])
    write(path, path.read_text().replace("    'PyTorch-2.5.0_a", "    '%(name)s-%(version)s_a"))
    result = ecgen.one("bump", path, "--version", "2.8.0", *BARE)
    new = parsed(Path(result["path"]))
    assert [(it["name"], it["verdict"]) for it in result["patches"]] == [("PyTorch-2.5.0_a.patch", "unverified")]
    assert (new["patches"], new["checksums"][0]) == (["PyTorch-2.5.0_a.patch"], {"pytorch-v2.8.0.tar.gz": None})
    assert SOURCE_SUM not in Path(result["path"]).read_text()


def test_the_checksum_comes_from_the_tarball(ecgen):
    with tarfile.open("new.tar.gz", "w:gz") as archive:
        archive.add(source_tree({}, "2.8.0"), "pytorch")
    result = ecgen.one("bump", easyconfig(), "--version", "2.8.0", "--source", "new.tar.gz", *BARE)
    assert parsed(Path(result["path"]))["checksums"] == [{"pytorch-v2.8.0.tar.gz": sha("new.tar.gz")}]


def test_exclusions_follow_the_new_runner(ecgen):
    path = easyconfig(
        excluding("test_stays", "test_gone", "a/_b/test_public", "x/test_same_name").replace(
            "        'test_gone'", "        # Why\n        'test_gone'"
        )
    )
    source = source_tree(
        {f"test/{name}.py": "" for name in ("test_stays", "a/b/test_public", "y/test_same_name")}, "2.8.0"
    )
    new = Path(ecgen.one("bump", path, "--version", "2.8.0", "--source", source, *BARE)["path"])
    assert parsed(new)["excluded_tests"] == {"": ["test_stays", "a/b/test_public"]}
    assert "# Why" in new.read_text()


def test_knowledge_ends_fixes_and_brings_those_of_the_new_version(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.0.1-foss-2022a.eb"), "--version", "2.1.2")
    new, theirs = parsed(Path(result["path"])), parsed(PYTORCH / "PyTorch-2.1.2-foss-2022a.eb")
    assert INDUCTOR not in new["patches"]
    assert set(theirs["patches"]) <= {*new["patches"], *values(result["suggestions"])}
    assert new["checksums"][0] == theirs["checksums"][0]
    ecgen("check", result["path"])


def test_a_variable_whose_entry_ends_is_dropped(ecgen):
    path = easyconfig(RUNTEST.replace("%(python)s", "OMP_NUM_THREADS=1 %(python)s"), "1.3.1", "foss/2019b")
    assert "OMP_NUM_THREADS" not in Path(ecgen.one("bump", path, "--version", "1.5.0")["path"]).read_text()


def test_values_tied_to_the_old_release_are_pointed_out(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.9.1-foss-2025b.eb"), "--version", "2.10.0")
    assert any("six-1.11.0.tar.gz" in text and "local_disabled_tests_S3_ID" in text for text in result["warnings"])
    assert parsed(Path(result["path"]))["checksums"][1] == {"PyTorch-2.10.0-disabled-tests.json": None}


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return toolchains.robot_path_without_pytorch(tmp_path_factory.mktemp("robot"))


def test_a_new_toolchain_gets_upstreams_dependencies(robot):
    results = [toolchains.compare(*bump, robot, Path.cwd()) for bump in toolchains.BUMPS]
    assert sum(len(wrong) for _, wrong, _ in results) <= 0.05 * sum(count for count, _, _ in results)
    assert [lost for _, _, lost in results] == [set()] * 3


def test_cuda_comes_and_goes(ecgen):
    cpu, cuda = "PyTorch-2.1.2-foss-2023a.eb", "PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb"
    for start, option, end in ((cpu, "12.1.1", cuda), (cuda, "none", cpu)):
        path = Path(
            ecgen.one("bump", shutil.copy(PYTORCH / start, write(f"{option}/.keep", "").parent), "--cuda", option)[
                "path"
            ]
        )
        ours, theirs = parsed(path), parsed(PYTORCH / end)
        assert (path.name, style_errors(path.read_bytes())) == (end, [])
        for key in ("versionsuffix", "dependencies", "patches", "excluded_tests"):
            assert ours.get(key) == theirs.get(key), key


def test_all_three_at_once_and_what_has_no_easyconfig(ecgen):
    path = shipped("PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb")
    result = ecgen.one("bump", path, "--version", "2.3.0", "--toolchain", "foss-2023b", "--cuda", "12.99.0")
    assert Path(result["path"]).name == "PyTorch-2.3.0-foss-2023b-CUDA-12.99.0.eb"
    assert "Python/3.11.5" in values(result["changes"], "dependency")
    assert any("no easyconfig yet" in text and "NCCL" in text for text in result["warnings"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "say where to"),
        (["--version", "2.5.0"], "already"),
        (["--version", "2.4.0"], "never overwritten"),
        (["--version", "../x"], "not a version"),
        (["--toolchain", "foss/2099a"], "no easyconfig"),
    ],
)
def test_refusals(ecgen, arguments, cause):
    easyconfig(version="2.4.0")
    assert cause in ecgen.refuses("bump", easyconfig(), *arguments)


def test_a_port_that_would_call_what_a_module_has_lost_is_a_conflict(ecgen):
    fixed = OLD.replace("    def test_mul", "    @torch.helpers.slow\n    def test_mul")
    found, _ = bumped(
        ecgen, fixed, {"test/test_ops.py": "import torch\n" + reformatted(OLD), "torch/helpers.py": "a = 1\n"}
    )
    assert (found["verdict"], "torch.helpers.slow" in found["detail"]) == ("conflict", True)


def test_the_tarball_of_another_release_gives_no_checksum(ecgen):
    with tarfile.open("pytorch-v2.5.0.tar.gz", "w:gz") as archive:
        archive.add(source_tree({}, "2.5.0a0"), "pytorch")
    result = ecgen.one("bump", easyconfig(), "--version", "2.5.1", "--source", "pytorch-v2.5.0.tar.gz", *BARE)
    assert parsed(Path(result["path"]))["checksums"] == [{"pytorch-v2.5.1.tar.gz": None}]


@pytest.mark.parametrize(
    ("cuda", "expected"), [("none", {"Python"}), ("11.7.0", {"Python", "CUDA", "cuDNN", "magma", "NCCL"})]
)
def test_leaving_fosscuda(ecgen, cuda, expected):
    path = easyconfig(version="1.12.1", toolchain="fosscuda/2020b")
    write(path, path.read_text().replace("dependencies = [\n", "dependencies = [\n    ('magma', '2.5.4'),\n"))
    new = Path(ecgen.one("bump", path, "--toolchain", "foss/2022a", "--cuda", cuda)["path"])
    assert {entry[0] for entry in parsed(new)["dependencies"]} == expected


def test_cmake_stays_at_3(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.9.1-foss-2025a.eb"), "--toolchain", "foss/2025b", "--dry-run")
    assert "CMake/3.31.8" in values(result["changes"])
