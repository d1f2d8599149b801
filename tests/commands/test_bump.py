"""`ecgen bump`, on small sources of our own and on EasyBuild's real dependencies."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.helpers import (
    BARE,
    INDUCTOR,
    RUNTEST,
    SOURCE_SUM,
    easyconfig,
    excluding,
    patch_between,
    sha,
    shipped,
    source_tree,
    values,
    write,
)
from tests.support import EASYCONFIGS, PYTORCH, parsed, style_errors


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


def test_untried_patches_that_upstream_has_given_up_are_named(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.6.0-foss-2024a.eb"), "--version", "2.7.1", "--cuda", "12.6.0")
    [warning] = (text for text in result["warnings"] if "upstream builds 2.7.1 without" in text)
    named = re.findall(r"PyTorch-\S+\.patch", warning)
    assert named and set(named) <= set(parsed(Path(result["path"]))["patches"])
    assert set(named).isdisjoint(parsed(PYTORCH / Path(result["path"]).name)["patches"])


def test_a_variable_whose_entry_ends_is_dropped(ecgen):
    path = easyconfig(RUNTEST.replace("%(python)s", "OMP_NUM_THREADS=1 %(python)s"), "1.3.1", "foss/2019b")
    assert "OMP_NUM_THREADS" not in Path(ecgen.one("bump", path, "--version", "1.5.0")["path"]).read_text()


def test_values_tied_to_the_old_release_are_pointed_out(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.9.1-foss-2025b.eb"), "--version", "2.10.0")
    assert any("six-1.11.0.tar.gz" in text and "local_disabled_tests_S3_ID" in text for text in result["warnings"])
    assert parsed(Path(result["path"]))["checksums"][1] == parsed(Path(result["origin"]))["checksums"][1]


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """Upstream's easyconfigs, less the answers."""
    left_out = shutil.ignore_patterns("PyTorch", "*.patch", "__pycache__")
    return shutil.copytree(EASYCONFIGS, tmp_path_factory.mktemp("robot") / "robot", ignore=left_out)


@pytest.mark.parametrize(
    ("version", "old", "new"), [("2.0.1", "2022a", "2022b"), ("2.1.2", "2023a", "2023b"), ("2.9.1", "2025a", "2025b")]
)
def test_a_new_toolchain_gets_upstreams_dependencies(ecgen, robot, version, old, new):
    start = shipped(f"PyTorch-{version}-foss-{old}.eb")
    options = ("--toolchain", f"foss/{new}", "--robot-paths", robot, "--no-builtin-knowledge")
    path = Path(ecgen.one("bump", start, *options)["path"])
    ours, theirs = (
        {name: version for name, version, *_ in values["dependencies"] + values["builddependencies"]}
        for values in (parsed(path), parsed(PYTORCH / path.name))
    )
    assert {name: theirs.get(name, ours[name]) for name in ours} == ours
    assert set(re.findall("# .*", start.read_text())) <= set(re.findall("# .*", path.read_text()))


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


def test_the_tarball_of_another_release_is_refused(ecgen):
    with tarfile.open("pytorch-v2.5.0.tar.gz", "w:gz") as archive:
        archive.add(source_tree({}, "2.5.0a0"), "pytorch")
    message = ecgen.refuses("bump", easyconfig(), "--version", "2.5.1", "--source", "pytorch-v2.5.0.tar.gz", *BARE)
    assert "not of PyTorch 2.5.1" in message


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
