"""EasyBuild itself as the judge: its checks and its easyblock."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import FLAGSHIP, easyconfig, patch, write
from tests.support import PYTORCH, stripped

RUN_TEST_STEP = """
import os, sys
from easybuild.tools.options import set_up_configuration
set_up_configuration(args=["--fetch"], silent=True)
from easybuild.easyblocks.pytorch import EB_PyTorch
from easybuild.framework.easyconfig.easyconfig import EasyConfig
block = EB_PyTorch(EasyConfig(sys.argv[1]))
block.python_cmd, block.testinstall, block.cfg.parallel = sys.executable, False, 1
block.cfg.generate_template_values()
block.cfg.template_values["builddir"] = "/build"
block.test_step()
"""
STAND_IN = "import json, os, sys\njson.dump([sys.argv[1:], dict(os.environ)], open(os.environ['SEEN'], 'w'))\n"


def eb(*arguments):
    done = subprocess.run(["eb", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_results_pass_check_contrib(ecgen):
    originals = [PYTORCH / name for name in ("PyTorch-1.12.0-foss-2022a.eb", FLAGSHIP, "PyTorch-2.9.1-foss-2025b.eb")]
    paths = [write(original.name, stripped(original)) for original in originals]
    ecgen("update", *paths)
    ecgen(
        "add", *paths, "--env", "OMP_NUM_THREADS=1", "--build-env", "USE_A=0", "--patch", patch(), "--exclude", "test_a"
    )
    assert "All SHA256 checksums checks PASSed" in eb("--fetch", "--check-contrib", *paths)


@pytest.mark.parametrize(
    "command",
    ["runtest = 'cd test && %(python)s run_test.py %(excluded_tests)s'\n", "runtest = 'sh go %(excluded_tests)s'\n"],
)
def test_exclusions_and_variables_arrive_in_the_real_test_step(ecgen, command, monkeypatch):
    from easybuild.tools.systemtools import get_cpu_architecture

    wanted = {"A": "1", "B": 'it\'s "50%" of $(id) `x` \\ {y}', "C": "%(name)s %% %s", "D": ""}
    path = easyconfig(command)
    ecgen("add", path, "--exclude", "test_all", *(f"--env={name}={value}" for name, value in wanted.items()))
    ecgen("add", path, "--env", "E=%(builddir)s/a b")
    ecgen("add", path, "--exclude", "test_here", "--arch", get_cpu_architecture())
    ecgen("add", path, "--exclude", "test_elsewhere", "--arch", "riscv32")
    write("test/run_test.py", STAND_IN), write("go", f'exec {sys.executable} test/run_test.py "$@"')
    monkeypatch.setenv("SEEN", str(Path.cwd() / "seen.json"))
    subprocess.run([sys.executable, "-c", RUN_TEST_STEP, path], check=True)
    arguments, environment = json.loads(Path("seen.json").read_text())
    assert arguments == ["-x", "test_all", "test_here"]
    assert {name: environment[name] for name in (*wanted, "E")} == {**wanted, "E": "/build/a b"}
