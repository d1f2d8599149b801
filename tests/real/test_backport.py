"""The backport of the manual, on the real torch 2.6.0 and a clone that is made from the release trees."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.helpers import apply_patches, commit_all, committed, easyconfig, git, write
from tests.support import ROOT, torch_python, tree

pytestmark = pytest.mark.real

SUITE = "test/test_public_bindings.py"
LOG = """== processing EasyBuild easyconfig PyTorch-2.6.0-foss-2024a.eb
FAILED test_public_bindings.py::TestPublicBindings::test_modules_can_be_imported - AssertionError: String comparison \
failed: '' != "torch.distributed._tools.sac_ilp failed [342 chars]kage"
"""


def make_clone(clone):
    git("init", "-q", clone)
    for version in ("2.6.0", "2.7.1"):
        for path, content in ((SUITE, (tree(version) / SUITE).read_bytes()), ("version.txt", f"{version}a0")):
            write(clone / path, content)
            git("add", "-A", cwd=clone)
            git("commit", "-qm", f"Update {path} (#1)", cwd=clone)
        git("tag", f"v{version}", cwd=clone)
    return git("rev-parse", "HEAD~1", cwd=clone)


def test_the_backport_of_the_manual(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    cure = make_clone(clone)
    write("build.log", LOG)
    easyconfig(version="2.6.0", toolchain="foss/2024a")
    commit_all()
    page = (ROOT / "docs" / "cures.md").read_text()
    # Upstream has a patch for this failure.
    script = "".join(f"{line} --no-builtin-knowledge --robot-paths ''\n" for line in re.findall(r"(?m)^\$ (.*)", page))
    places = {"SOURCE": str(tree("2.6.0")), "PYTHON": str(torch_python()), "CLONE": str(clone)}
    done = subprocess.run(["bash", "-ec", script], env=os.environ | places, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    out = " ".join(done.stdout.split())
    assert "PyTorch 2.7.1 changes test_modules_can_be_imported" in out and "[proved] backport" in out

    (name,) = [file for file in committed() if file.endswith(".patch")]
    patch = Path(name).read_text()
    assert name in page and f"Commit {cure[:12]} by " in patch and "Pull request #1" in patch
    assert re.findall(r"(?m)^[-+] .*", patch) == re.findall(r"(?m)^\+ .*", page)
    assert "with this fix it passed 1 of 1" in " ".join(git("log", "-1").split())
    write(f"src/{SUITE}", (tree("2.6.0") / SUITE).read_bytes())
    apply_patches("src", name)
