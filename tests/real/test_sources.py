"""On real PyTorch source trees."""

import ast
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from ecgen.software.pytorch.runner import suite_names
from tests.helpers import apply_patches, easyconfig, flagship, shipped, values, write
from tests.support import PYTORCH, ROOT, parsed, tree

pytestmark = pytest.mark.real


def runners_own_names(source):
    """Runs just the part of PyTorch's code that makes the list."""
    path = next(
        path for path in (source / "tools/testing/discover_tests.py", source / "test/run_test.py") if path.exists()
    )
    wanted = (
        "TESTS",
        "discover_tests",
        "parse_test_module",
        "CPP_TEST_PREFIX",
        "CPP_TEST_PATH",
        "CPP_TESTS_DIR",
        "REPO_ROOT",
    )
    body = [
        node
        for node in ast.parse(path.read_text()).body
        if getattr(node, "name", None) in wanted
        or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in wanted)
    ]
    names = {"__file__": str(path.resolve()), "os": os, "sys": sys, "pathlib": pathlib, "Path": Path}
    exec("from __future__ import annotations\nimport glob\n" + "\n".join(map(ast.unparse, body)), names)
    return set(names["TESTS"])


# Nine of the names in 1.13.1 lie behind the link test/functorch.
@pytest.mark.parametrize(("version", "count"), [("1.13.1", 258), ("2.1.2", 497), ("2.6.0", 658)])
def test_suite_names_are_the_runners(version, count):
    names = suite_names(PatchedSource(Folder(tree(version), KNOWN.layout)))
    assert (names, len(names)) == (runners_own_names(tree(version)), count)


@pytest.mark.parametrize("version", ["1.13.1", "2.1.2", "2.3.0", "2.6.0"])
def test_check_finds_no_error_in_the_shipped_files(ecgen, version):
    findings = ecgen.json("check", *PYTORCH.glob(f"PyTorch-{version}-*.eb"), "--source", tree(version))["findings"]
    prefix = "excluding distributed/pipeline/sync/test_pipe also drops distributed/pipeline/sync/test_pipeline"
    assert [it["message"] for it in findings].count(prefix) == 2 * (version == "2.1.2")


def test_check_sees_the_hunk_in_the_wrong_opinfo(ecgen):
    findings = ecgen.json("check", "PyTorch-2.7.1-foss-2024a-CUDA-12.6.0.eb", "--source", tree("2.7.1"), status=None)[
        "findings"
    ]
    misplaced = [it["message"] for it in findings if it["code"] == "patch-misplaced"]
    assert any("singular-grad" in text and "linalg.eigvals" in text for text in misplaced)


def test_a_tarball_gives_what_its_folder_gives(ecgen):
    with tarfile.open("a.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(tree("1.13.1").resolve(), "pytorch-v1.13.1")
    path = shipped("PyTorch-1.13.1-foss-2022a.eb")
    ecgen("add", path, "--exclude", "functorch/test_dims")
    folder, tarball = (ecgen.json("check", path, "--source", source) for source in (tree("1.13.1"), "a.tar.gz"))
    assert folder == tarball


@pytest.mark.parametrize("has_source", [False, True])
def test_the_recipe_applies_to_the_real_file(ecgen, has_source):
    file = "test/inductor/test_torchinductor_opinfo.py"
    path = easyconfig(version="2.0.0") if has_source else flagship()
    (name,) = values(
        ecgen.one("update", path, "--robot-paths", "", *["--source", tree("2.0.0")] * has_source)["changes"], "patch"
    )
    copy = write(f"src/{file}", (tree("2.0.0") / file).read_bytes())
    apply_patches("src", name)
    assert "\nFAIL_ON_SUCCESS = False\n" in copy.read_text()


def test_the_walkthrough_runs_as_it_is_written():
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    script = "".join(block.partition("```")[0] for block in page.split("```sh\n")[1:])
    shutil.copy(ROOT / "benchmarks" / "failures" / "numpy-bool-271.log", "build.log")
    folder = Path("easybuild-easyconfigs/easybuild/easyconfigs/p/PyTorch")
    folder.mkdir(parents=True)
    start = PYTORCH / "PyTorch-2.6.0-foss-2024a.eb"
    for name in (start.name, *parsed(start)["patches"]):
        shutil.copy(PYTORCH / name, folder)
    setup = "(cd easybuild-easyconfigs && git init -q && git add . && git commit -qm start)\n"
    places = {"SOURCE": str(tree("2.7.1")), "OLD_SOURCE": str(tree("2.6.0")), "LOG": str(Path("build.log").resolve())}
    places["HOME"] = str(Path.cwd())
    done = subprocess.run(["bash", "-ec", setup + script], env=os.environ | places, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    last = [line for line in done.stdout.splitlines() if "eb --new-pr" in line][-1]
    sent = [path.name for word in last.split() if word.endswith(".patch") for path in folder.glob(word)]
    assert "PyTorch-2.7.1_skip-test_ctor_with_numpy_scalar_ctor_cpu-when-numpy-from-2.3.patch" in sent
    assert "PyTorch-2.7.1_fix-inductor-device-interface.patch" in sent
    assert "ecgen patch open PyTorch-2.7.1-foss-2024a.eb mend-fix-inductor-device-interface" in done.stdout


def test_the_knowledge_does_not_put_a_misplaced_patch_back(ecgen):
    path = shipped("PyTorch-2.6.0-foss-2024a.eb")
    result = ecgen.one("bump", path, "--version", "2.7.1", "--cuda", "12.6.0", "--source", tree("2.7.1"))
    assert "singular-grad" not in str(parsed(Path(result["path"]))["patches"])
