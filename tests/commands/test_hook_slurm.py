"""The hooks file under `eb --job`, on a real Slurm."""

import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers import BARE, write
from tests.real.test_hook import LMOD, eb, tiny  # noqa: F401 (a fixture)
from tests.support import parsed

pytestmark = pytest.mark.real


def wait_for(is_done):
    deadline = time.monotonic() + 180
    while not is_done():
        assert time.monotonic() < deadline, [path.read_text() for path in Path().glob("*.out")]
        time.sleep(0.5)


def test_a_diagnosis_outlives_a_job_that_fails_or_reaches_its_time_limit(ecgen, tiny, slurm):  # noqa: F811
    def ask(*words):
        return subprocess.check_output([slurm, *words], text=True).strip()

    write("hooks.py", ecgen("hook", *BARE).out)
    builds = {"late": tiny("late", "pretestopts = 'export LIMIT=1 && '")}
    builds["fails"] = tiny("fails", "pretestopts = 'export BREAK=1 && '")
    node = Path("node").resolve()  # stands for the node's own disk
    node.mkdir()
    options = ["--job", "--job-backend=Slurm", "--job-cores=1", f"--tmpdir={node}", f"--buildpath={node}"]
    status, out = eb(*options, *builds.values(), setup=f'{LMOD}; set -- {slurm} "$@"')
    assert status == 0, out

    wait_for(lambda: list(node.rglob("test_c-1.xml")))
    late = ask("squeue", "--noheader", "--format=%i", "--name=PyTorch-2.5.0-late")
    ask("scontrol", "update", f"jobid={late}", "TimeLimit=1")
    wait_for(lambda: not ask("squeue", "--noheader"))
    assert "JobState=TIMEOUT" in ask("scontrol", "show", "job", late)
    shutil.rmtree(node)

    for name, easyconfig in builds.items():
        (output,) = Path().glob(f"PyTorch-2.5.0-{name}-*.out")
        diagnosis = output.read_text().partition("== ecgen triage:")[2]
        assert "test_c::A::test_b" in diagnosis, output.read_text()
        assert ("time limit" in diagnosis) == (name == "late")
        (command,) = [line for line in diagnosis.splitlines() if line.startswith("  ecgen ")]
        assert str(node) not in command
        ecgen(*shlex.split(command.replace("SOURCE_TARBALL", "src.tar"))[1:])
        assert parsed(easyconfig)["patches"][-1].startswith("PyTorch-2.5.0_skip-test_b")
