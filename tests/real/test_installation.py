"""Installed outside the checkout, without EasyBuild, on the oldest Python and the newest."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import DATA, git
from tests.support import CACHE, ROOT, fetch

pytestmark = pytest.mark.real


def python(wanted):
    prefix = CACHE / wanted.replace("=", "-")
    if not (prefix / "bin" / "python").exists():
        fetch("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", wanted, "pip")
    return prefix / "bin" / "python"


def wheel():
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", ROOT], check=True
    )
    return next(Path("dist").glob("eb_ecgen-*.whl"))


def git_url():
    for name in git("ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("clone", name))
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        git(*arguments, cwd="clone")
    return f"git+file://{Path('clone').resolve()}"


@pytest.mark.parametrize(("wanted", "package"), [("python=3.9", wheel), ("python", git_url)])
def test_the_main_job_runs(wanted, package):
    subprocess.run([python(wanted), "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/python", "-m", "pip", "install", "--quiet", package()], check=True)
    environment = os.environ | {"PATH": f"{Path('venv/bin').resolve()}:{os.defpath}", "TMPDIR": str(Path.cwd())}

    def run(*command):
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    assert "on branch ecgen/PyTorch-2.6.0-foss-2024a" in run("sh", ROOT / "examples" / "demo.sh")
    assert "test_ecgen_xpass" in run("ecgen", "triage", DATA / "runs" / "2.6.0-pipelogs-xml", "--markdown")
    assert "pre_patch" in run("ecgen", "hook")
    assert "0 errors" in run("ecgen", "kb", "lint")
