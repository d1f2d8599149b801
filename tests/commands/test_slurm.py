"""`rerun --slurm` on a real Slurm. node2 has a stand-in for a GPU, which nvidia-smi and torch both see."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.helpers import BARE, apply_patches, easyconfig, patch_between, write
from tests.software.fakes import install_torch, suites

pytestmark = pytest.mark.real

SUITE = """import os, pathlib, time, unittest
import torch
from torch.testing._comparison import assert_close

NODE = os.uname().nodename

class TestA(unittest.TestCase):
    def test_gpu(self):
        assert NODE == "node1" or os.environ.get("CURE") or os.environ.get("ROUGH"), "planted"
        assert NODE == "node2" or not os.environ.get("ROUGH"), "broken by it"

    def test_near(self):
        assert_close(0.00105 if NODE == "node1" else 0.00125, 0.001)

    def test_near_on_gpu(self):
        assert_close(0.001 if NODE == "node1" else 0.00105, 0.001)

    def test_hangs(self):
        pathlib.Path(os.environ["MARK"]).write_text(os.environ["SLURM_JOB_ID"])
        time.sleep(600)

for number in range(6):
    setattr(TestA, f"test_fine_{number}", lambda self: None)
"""
TORCH = """import os, types
cuda = types.SimpleNamespace(is_available=lambda: os.uname().nodename == "node2", get_device_name=lambda: "NVIDIA H100")
"""
BOTH = ("--slurm=--partition=cpu", "--slurm", "-p gpu --time=5")
ERRORS = dict.fromkeys(("near", "near_on_gpu"), "AssertionError: Scalars are not close!")


@pytest.fixture(autouse=True)
def cluster(slurm, monkeypatch, tmp_path):
    install_torch(monkeypatch)
    write("site/torch/__init__.py", TORCH)
    write("bin/nvidia-smi", '#!/bin/sh\n[ "$(uname -n)" = node2 ] || exit 6\necho NVIDIA H100 80GB HBM3\n').chmod(0o755)
    (tmp_path / "tmp").mkdir()
    for name, value in {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "MARK": "mark", "TMPDIR": "tmp"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    suites(test_x=SUITE, test_bare="import os\ndef test_bad(): assert os.uname().nodename == 'node1', 'bare'\n")
    yield
    assert not on(slurm, "squeue", "--noheader", "--name=ecgen").stdout
    assert not os.listdir("tmp")


def on(slurm, *words):
    return subprocess.run([slurm, *words], capture_output=True, text=True, timeout=200)


def command(cases, *options):
    lines = [f"FAILED test_x.py::TestA::test_{case} - {ERRORS.get(case, 'AssertionError: planted')}" for case in cases]
    write("build.log", "\n".join(lines or ["test_bare failed!"]) + "\n")
    here = ("--source", "src", "--python", sys.executable, "--times", "1", "--output", "rerun.json")
    return ["ecgen", "rerun", "build.log", *here, *options, *BARE]


def saved():
    (run,) = json.loads(Path("rerun.json").read_text())["runs"]
    return {failure["case"]: failure for failure in run["failures"]}


def results(failure):
    return {machine["host"]: machine["trial"]["result"] for machine in failure["machines"]}


def start_and_wait_for_the_hang(slurm, *options):
    words = command(["fine_0", "hangs", "fine_1"], "--jobs", "1", *options)
    process = subprocess.Popen([slurm, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while not (Path("mark").exists() and Path("mark").read_text()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    return process, Path("mark").read_text()


def test_a_skip_and_a_tolerance_are_limited_to_the_gpu_and_become_knowledge(slurm, ecgen):
    done = on(slurm, *command(["gpu", "near_on_gpu", "near"], *BOTH))
    assert done.returncode == 0 and "runs on node2" in done.stderr, done.stderr
    assert ["test_x::TestA::test_gpu", "passes", "fails", "gpu=H100"] in map(str.split, done.stdout.splitlines())
    failures = saved()
    assert results(failures["test_gpu"]) == {"node1": "passes", "node2": "fails"}
    assert [machine["gpus"] for machine in failures["test_gpu"]["machines"]] == [[], ["NVIDIA H100 80GB HBM3"]]
    best = {case: failure["fixes"][0] for case, failure in failures.items()}
    assert {case: (fix["kind"], fix["proved"], fix["when"], fix["atol"]) for case, fix in best.items()} == {
        "test_gpu": ("skip-test", True, ["gpu=H100"], None),
        "test_near_on_gpu": ("tolerance", True, ["gpu=H100"], 6e-05),
        "test_near": ("tolerance", True, [], 3e-04),  # what node2 needs, and more than node1 does
    }
    assert all("on node1" in fix["proof"] and "on node2" in fix["proof"] for fix in best.values())

    options = ("--source", "src", "--knowledge", "learnt", *BARE)
    assert len(ecgen.json("update", easyconfig(), "--log", "rerun.json", "--learn", *options)["learnt"]) == 3
    fresh = ecgen.one("update", easyconfig(folder="fresh"), *options)
    assert len(fresh["changes"]) == 3
    apply_patches("src", *patches_of(fresh["path"]))
    for partition, summary in (("cpu", "3 passed"), ("gpu", "2 passed, 1 skipped")):
        tests = (
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "src/test/test_x.py",
            "-k",
            "gpu or near",
        )
        assert summary in on(slurm, "srun", "-p", partition, *tests).stdout


def patches_of(path):
    names = {}
    exec(Path(path).read_text(), {"SYSTEM": None}, names)
    return [Path(path).with_name(name) for name in names["patches"]]


def test_a_fix_that_breaks_another_machine_is_no_cure(slurm):
    fixes = "".join(f'[[fixes]]\nkind = "env"\nname = "{name}"\nvalue = "1"\n' for name in ("ROUGH", "CURE"))
    head = 'schema = 1\nid = "known"\nreason = "Known"\non_failure = true\n[[symptoms]]\ncase = "test_gpu"\n'
    write("knowledge/known.toml", head + fixes)
    on(slurm, *command(["gpu"], *BOTH, "--knowledge", "knowledge"))
    cure, *_, rough = saved()["test_gpu"]["fixes"]
    assert (cure["value"], cure["proved"], rough["value"], rough["proved"]) == ("CURE=1", True, "ROUGH=1", False)
    assert "on node1" in rough["proof"] and "broken by it" in rough["proof"]


def test_a_patch_that_cures_here_and_skips_there_is_no_cure(slurm):
    write(
        "src/test/test_x.py",
        broken := SUITE.replace("def test_gpu(self):", "def test_gpu(self):\n        assert 0, 'planted'"),
    )
    mended = broken.replace("assert 0, 'planted'", "return NODE == 'node2' and self.skipTest('no')")
    patch_between("knowledge/half.patch", "test/test_x.py", broken, mended)
    head = 'schema = 1\nid = "known"\nreason = "Known"\non_failure = true\n[[symptoms]]\ncase = "test_gpu"\n'
    write("knowledge/known.toml", head + '[[fixes]]\nkind = "patch"\nname = "half.patch"\n')
    on(slurm, *command(["gpu"], *BOTH, "--knowledge", "knowledge"))
    assert [fix["effect"] for fix in saved()["test_gpu"]["fixes"] if fix["kind"] == "patch"] == ["skipped"]


def test_it_says_so_if_no_trait_tells_the_machines_apart(slurm):
    Path("bin/nvidia-smi").unlink()
    done = on(slurm, *command([], *BOTH))
    assert "No trait" in done.stdout
    (failure,) = saved().values()
    assert (failure["case"], failure["when"]) == ("test_bad", [])
    assert results(failure) == {"node1": "passes", "node2": "fails"}


def test_a_condition_that_the_tests_do_not_see_is_not_offered(slurm):
    write("site/torch/__init__.py", TORCH.replace('== "node2"', "== None"))
    on(slurm, *command(["gpu"], *BOTH))
    failure = saved()["test_gpu"]
    assert (failure["when"], failure["fixes"][0]["when"]) == ([], []) and "gpu=H100" in failure["trial"]["note"]


def test_many_failures_are_shared_among_a_few_jobs(slurm):
    done = on(slurm, *command([f"fine_{number}" for number in range(6)], "--slurm=", "--times", "3"))
    assert done.stderr.count("runs on node1") == 2
    assert [failure["trial"]["runs"] for failure in saved().values()] == [3] * 6


def test_ctrl_c_cancels_what_runs_and_what_waits_and_keeps_what_is_done(slurm):
    process, _ = start_and_wait_for_the_hang(slurm, "--slurm=-pcpu", "--slurm=-pgpu --begin=now+1hour")
    time.sleep(1.5)
    on(slurm, "pkill", f"-{signal.SIGINT.value}", "--full", "ecgen rerun")
    _, told = process.communicate(timeout=60)
    assert process.returncode == 130 and "waits (BeginTime)" in told
    assert results(saved()["test_fine_0"]) == {"node1": "passes", None: "not-run"}
    assert saved()["test_hangs"]["trial"]["result"] == "not-run"


def test_a_job_that_is_cancelled_is_no_verdict_and_stays_cancelled(slurm):
    process, job = start_and_wait_for_the_hang(slurm, "--slurm=-pcpu")
    on(slurm, "scancel", job)
    _, told = process.communicate(timeout=60)
    assert process.returncode == 2 and f"job {job} ended early" in told
    trials = [failure["trial"] for failure in saved().values()]
    assert [trial["result"] for trial in trials] == ["passes", "not-run", "not-run"]
    assert "CANCELLED" in trials[1]["note"]


def test_a_job_that_is_out_of_time_is_replaced(slurm):
    process, job = start_and_wait_for_the_hang(slurm, "--slurm=-pcpu")
    write("src/test/test_x.py", SUITE.replace("600", "0"))
    on(slurm, "scontrol", "update", f"jobid={job}", "EndTime=now+2")
    _, told = process.communicate(timeout=150)
    assert process.returncode == 0 and "TIME LIMIT" in told
    assert [failure["trial"]["result"] for failure in saved().values()] == ["passes"] * 3


@pytest.mark.parametrize("file", ["src/test/test_x.py", "site/torch/__init__.py"], ids=["first trial", "probe"])
def test_a_job_that_is_preempted_at_its_start_is_replaced(slurm, file):
    text = Path(file).read_text()
    write(file, "import os, time\nos.system('echo 1 >$MARK')\ntime.sleep(600)\n")
    words = command(["fine_0"], "--slurm=-pcpu")
    process = subprocess.Popen([slurm, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while not Path("mark").exists() and process.poll() is None:
        time.sleep(0.1)
    write(file, text)
    on(slurm, "scontrol", "create", "PartitionName=urgent", "Nodes=node1", "PriorityTier=9")
    on(slurm, "srun", "--partition=urgent", "--exclusive", "true")
    _, told = process.communicate(timeout=150)
    assert process.returncode == 0 and "PREEMPT" in told, told
    assert results(saved()["test_fine_0"]) == {"node1": "passes"}


def test_a_job_that_is_cancelled_in_the_queue_costs_no_other_trial_and_shows_no_account(slurm):
    waiting = "--slurm=-pgpu -A p4711 --mail-user='p4711@example.org' --begin=now+1hour"
    process, _ = start_and_wait_for_the_hang(slurm, "--slurm=-pcpu --account=p4711", waiting, "--markdown")
    on(slurm, "scancel", "--partition=gpu")
    on(slurm, "scancel", "--signal=KILL", "--partition=cpu")
    report, _ = process.communicate(timeout=60)
    assert process.returncode == 2 and results(saved()["test_fine_0"]) == {"node1": "passes", None: "not-run"}
    assert "-A REDACTED" in report and "p4711" not in report + Path("rerun.json").read_text()


def test_options_that_change_the_tasks_or_their_output_do_no_harm(slurm):
    done = on(slurm, *command(["fine_0"], "--slurm=--label --ntasks=4 --mem=1G --exclusive"))
    assert done.returncode == 0 and results(saved()["test_fine_0"]) == {"node1": "passes"}, done.stderr


@pytest.mark.parametrize("options, said", [("-p gpu cpu", "refused the job"), ("--label --unbuffered", "garbled")])
def test_options_that_cannot_work_get_their_own_reason(slurm, options, said):
    done = on(slurm, *command(["fine_0"], f"--slurm={options}"))
    assert done.returncode == 2 and said in done.stderr and "Traceback" not in done.stderr, done.stderr


def test_a_job_that_is_refused_ends_all_at_once(slurm):
    done = on(slurm, *command(["hangs"], "--slurm=-pcpu", "--slurm=--partition=nowhere"))
    assert done.returncode == 2 and "Invalid partition name" in done.stderr and not Path("rerun.json").exists()


@pytest.mark.parametrize(
    ("hidden", "said"), [("src", "/src/v1: is out of this node's reach"), (sys.prefix, "own Python")]
)
def test_a_node_that_lacks_a_folder_says_so(slurm, hidden, said):
    """The nodes share their mounts with the login host, so ecgen gets a copy of those from before the folder goes."""
    Path("src").rename("v1")
    Path("src").mkdir()
    Path("v1").rename("src/v1")
    folder = Path(hidden).resolve()
    hide = f'nsenter --target 1 --mount mount -t tmpfs none {folder} && exec "$@"'
    done = on(slurm, "unshare", "--mount", "sh", "-c", hide, "-", *command(["gpu"], *BOTH, "--source", "src/v1"))
    on(slurm, "umount", folder)
    assert done.returncode == 2 and said in done.stderr, done.stderr
