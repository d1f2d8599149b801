"""`ecgen bump` follows what the new source requires, and says what has to be made first."""

import shlex
from pathlib import Path

import pytest

from tests.helpers import BARE, easyconfig, entry, excluding, exclusion_fix, patch, sha, shipped, source_tree, write
from tests.packages import needing, recipe, requiring, robot, unpacked, with_source
from tests.support import parsed

WHEELS = """REQUIREMENTS = {
    "11.8": (
        "nvidia-cudnn-cu11==9.1.0.70; platform_system == 'Linux' | "
    ),
    "12.6": (
        "nvidia-cudnn-cu12==9.5.1.17; platform_system == 'Linux' | "
        "nvidia-cusparselt-cu12==0.6.3; platform_system == 'Linux' | "
    ),
}
"""


def versions(result):
    new = parsed(Path(result["path"]))
    return {name: version for name, version, *_ in new["dependencies"] + new.get("builddependencies", [])}


def bump(ecgen, files, packages, *options):
    path = recipe("foo", "1.0", with_source(("bar", "1.0")))
    source = unpacked("foo-2.0", files)
    return ecgen.one("bump", path, "--version", "2.0", "--source", source, *robot(("bar", "1.0"), *packages), *options)


@pytest.mark.parametrize(("pin", "is_told"), [("bar>=2", True), ("bar<3", False)])
def test_a_choice_that_a_pin_overrules_is_not_told(ecgen, pin, is_told):
    recipe("GCCcore", "13.2.0", toolchain="", folder="robot")
    path = recipe("foo", "1.0", with_source(("bar", "1.0")), toolchain="GCCcore-12.3.0")
    options = ("--toolchain", "GCCcore/13.2.0", "--source", unpacked("foo-1.0", requiring(pin)))
    result = ecgen.one("bump", path, *options, *robot(("bar", "2.1"), ("bar", "3.0")))
    assert versions(result)["bar"] == ("3.0" if is_told else "2.1")
    assert any("bar 3.0 is preferred to 2.1" in warning for warning in result["warnings"]) == is_told


def test_a_version_that_meets_the_pin_is_set(ecgen):
    result = bump(ecgen, requiring("bar>=2,<3"), [("bar", "2.1"), ("bar", "3.0")])
    assert versions(result)["bar"] == "2.1"
    assert "setup.py:4" in result["changes"][-1]["reason"]


def test_one_that_has_no_easyconfig_is_to_be_made_first(ecgen):
    result = bump(ecgen, requiring("bar==2.1"), [])
    [step] = result["prerequisites"]
    assert (versions(result)["bar"], step["file"]) == ("1.0", "bar-2.1-GCCcore-13.2.0.eb")
    assert Path(ecgen.one(*shlex.split(step["command"])[1:])["path"]).name == step["file"]


def test_additions_and_removals_are_suggested_with_evidence(ecgen):
    packages = [("PyYAML", "6.0"), ("big-bundle", "1", "exts_list = [('filelock', '3.0')]\n", "PythonBundle")]
    old = unpacked("foo-1.0", requiring("bar"))
    result = bump(ecgen, requiring("pyyaml", "filelock", "typing-extensions", "nowhere"), packages, "--old-source", old)
    assert [(it["id"], it["evidence"]) for it in result["suggestions"]] == [
        ("dependency:PyYAML/6.0", ["setup.py:4"]),
        ("dependency:big-bundle/1", ["setup.py:5"]),
        ("dropped-dependency:bar", ["setup.py:4"]),
    ]
    assert set(versions(result)) == {"Python", "bar"}
    assert any("setup.py:7 wants nowhere" in text for text in result["warnings"])


def test_a_suggestion_can_be_accepted(ecgen):
    assert versions(bump(ecgen, requiring("pyyaml"), [("PyYAML", "6.0")], "--accept", "all"))["PyYAML"] == "6.0"


def test_the_printed_commands_apply_the_suggestions(ecgen):
    path = easyconfig(needing(("pytest-shard", "0.1.2"), parameter="builddependencies"))
    runner = 'def check_pip_packages():\n    packages = [\n        "pytest-flakefinder",\n    ]\n'
    source = source_tree({"test/run_test.py": runner + "def main():\n    check_pip_packages()\n"}, "2.8.0")
    lines = ecgen("bump", path, "--version", "2.8.0", "--source", source, "--no-builtin-knowledge").out.splitlines()
    for line in (line for line in lines if "those dependencies: " in line):
        ecgen(*shlex.split(line.partition(": ecgen ")[2]))
    assert parsed(Path("PyTorch-2.8.0-foss-2023a.eb"))["builddependencies"] == [("pytest-flakefinder", "1.1.0")]


def test_cudas_libraries_follow_the_knowledge_to_a_new_version(ecgen):
    ours = versions(ecgen.one("bump", shipped("PyTorch-2.7.1-foss-2024a-CUDA-12.6.0.eb"), "--version", "2.9.1"))
    assert (ours["NCCL"], ours["cuDNN"], ours["Triton"]) == ("2.27.5", "9.10.2.21", "3.5.0")


def test_cudas_libraries_follow_the_pins_of_the_source(ecgen):
    suffix = "-CUDA-%(cudaver)s"
    listed = f"    ('NCCL', '2.22.3', '{suffix}'),\n    ('cuDNN', '9.5.0.50', '{suffix}', SYSTEM),\n"
    listed += f"    ('cuSPARSELt', '0.8.0.4', '{suffix}', SYSTEM),\n    ('Triton', '3.1.0', '{suffix}'),\n"
    path = easyconfig(toolchain="foss/2024a", cuda="12.6.0")
    write(path, path.read_text().replace("    ('Python', '3.11.3')", listed + "    ('Python', '3.12.3')"))
    files = {".github/scripts/generate_binary_build_matrix.py": WHEELS, ".ci/docker/triton_version.txt": "3.99.0\n"}
    source = source_tree(files | {".ci/docker/ci_commit_pins/nccl-cu12.txt": "v2.26.2-1\n"}, "2.8.0")
    result = ecgen.one("bump", path, "--version", "2.8.0", "--source", source, "--no-builtin-knowledge")
    ours = versions(result)
    assert (ours["NCCL"], ours["cuDNN"], ours["cuSPARSELt"]) == ("2.26.2", "9.5.1.17", "0.6.3.2")
    assert any("triton_version.txt:1 tests with Triton 3.99.0" in text for text in result["warnings"])

    result = ecgen.one("bump", path, "--version", "2.8.0", "--cuda", "12.99.0", "--source", source)
    assert "Triton-3.99.0-gfbf-2024a-CUDA-12.99.0.eb" in [step["file"] for step in result["prerequisites"]]


def test_what_has_to_be_made_first_comes_in_order_and_its_commands_make_it(ecgen):
    recipe("GCCcore", "14.2.0", toolchain="", folder="robot")
    recipe("base", "1.0", easyblock="ConfigureMake", folder="robot")
    recipe("middle", "2.0", needing(("base", "1.0")), "ConfigureMake", folder="robot")
    path = recipe("foo", "1.0", needing(("middle", "2.0"), ("unheard-of", "3")), "ConfigureMake")
    options = ("--robot-paths", Path("robot").resolve())
    steps = ecgen.one("bump", path, "--toolchain", "GCCcore/14.2.0", *options)["prerequisites"]
    assert [(step["file"].partition("-GCC")[0], step["needed_by"][:3]) for step in steps] == [
        ("base-1.0", "mid"),
        ("middle-2.0", "foo"),
        ("unheard-of-3", "foo"),
    ]
    assert steps[2]["command"] is None
    for step in steps[:2]:
        made = ecgen.one(*shlex.split(step["command"])[1:], *options)
        assert (Path(made["path"]).name, made["prerequisites"]) == (step["file"], [])


@pytest.mark.parametrize(
    ("name", "description", "is_questioned"),
    [
        ("foo-1.0_output-of-z3-4.13.0.patch", "Mends a test.", True),
        ("foo-1.0_fix.patch", "Z3 4.13 prints it otherwise.", True),
        ("foo-1.0_fix.patch", "Z3 4 prints it otherwise.", False),
        ("foo-1.0_z3-4.13.patch", "Since Z3 4.13 it is printed otherwise.", False),
        ("foo-1.0_find-z3.patch", "Finds Z3.", False),
    ],
)
def test_a_patch_for_one_version_of_a_dependency_is_questioned(ecgen, name, description, is_questioned):
    file = patch(name, description=f"{description}\n\n")
    recipe("Z3", "4.15.1", toolchain="GCCcore-14.2.0", folder="robot")
    path = recipe("foo", "1.0", f"patches = ['{name}']\nchecksums = ['{sha(file)}']\n" + needing(("Z3", "4.13.0")))
    result = ecgen.one("bump", path, "--toolchain", "GCCcore/14.2.0", "--robot-paths", "robot")
    assert any(name in text and "4.15.1" in text for text in result["warnings"]) == is_questioned


def test_leaving_cuda_drops_no_fix_that_the_knowledge_brings_back(ecgen):
    path = easyconfig(excluding("test_site").replace("        '", "        # Why\n        '"), cuda="12.1.1")
    easyconfig(excluding("test_site"), toolchain="foss/2023b", cuda="12.4.0")
    easyconfig(toolchain="foss/2023b")
    result = ecgen.one("bump", path, "--cuda", "none", "--knowledge", entry(rest=exclusion_fix()), *BARE)
    assert [change["kind"] for change in result["changes"]] == ["cuda"]
    assert "# Why" in Path(result["path"]).read_text()


def test_the_dependencies_of_one_architecture_follow_the_toolchain(ecgen):
    block = "if ARCH == 'x86_64':\n    dependencies += [('bar', '{}'), ('baz', '1.0')]\n"
    path = recipe("foo", "1.0", with_source() + block.format("1.0"), toolchain="GCCcore-12.3.0")
    result = ecgen.one("bump", path, "--toolchain", "GCCcore/13.2.0", *robot(("bar", "2.1")))
    assert block.format("2.1") in Path(result["path"]).read_text()
    assert result["prerequisites"][-1]["file"] == "baz-1.0-GCCcore-13.2.0.eb"


@pytest.mark.parametrize(("language", "offers"), [("Python", ["Some-bundle/1.0"]), ("R", [])])
def test_a_bundle_is_offered_only_for_a_package_of_python(ecgen, language, offers):
    packages = f"exts_defaultclass = '{language}Package'\nexts_list = [('zoo', '2.0')]\n"
    result = bump(ecgen, requiring("bar", "zoo"), [("Some-bundle", "1.0", packages, "Bundle")])
    assert [suggestion["value"] for suggestion in result["suggestions"]] == offers
