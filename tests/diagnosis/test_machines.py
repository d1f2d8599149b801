"""The condition that machines give, and the results of several sites together."""

import json
import operator
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.diagnosis.machines import tell_apart, this_machine
from ecgen.logs.build import blank_run
from ecgen.results import Machine, Trial, TrialResult
from ecgen.target import Host, Target
from ecgen.trials.bench import Bench
from ecgen.trials.model import Ending
from ecgen.trials.model import Trial as OneTrial
from tests.helpers import BARE, easyconfig, values, write
from tests.software.fakes import install_torch, suites

A100, H100, V100 = "NVIDIA A100-SXM4-40GB", "NVIDIA H100 PCIe", "Tesla V100-SXM2-32GB"
VECTORS = {"zen2": "avx2", "zen3": "avx2", "icelake": "avx512", "zen4": "avx512", "ivybridge": "default"}
RUN = blank_run("build.log")


def machine(fails, arch="x86_64", cpu="zen3", gpus=()):
    return Machine(None, "node", arch, cpu, gpus and tuple(gpus), Trial(TrialResult.of(1, fails), 1, int(fails)))


@pytest.mark.parametrize(
    "failing, passing, when",
    [
        ([{"arch": "POWER", "gpus": [V100]}], [{"gpus": [A100]}], "arch=POWER"),
        ([{"arch": "POWER"}, {"arch": "AArch64"}], [{}], "arch!=x86_64"),
        ([{"gpus": [H100], "cpu": "zen4"}], [{"gpus": [A100]}, {}], "gpu=H100"),
        ([{"gpus": [H100]}, {"gpus": [V100]}], [{"gpus": [A100]}], "gpu!=A100"),
        ([{"gpus": [H100]}, {"gpus": [V100]}], [{}], "gpus>0"),
        ([{"gpus": [A100] * 8}], [{"gpus": [A100] * 4}, {"gpus": [A100]}], "gpus>4"),
        ([{"gpus": [A100]}], [{"gpus": [A100] * 2}], "gpus<2"),
        ([{}], [{"gpus": [A100]}], "no-cuda"),
        ([{"cpu": "icelake"}, {"cpu": "zen4"}], [{"cpu": "zen2"}], "cpu=avx512"),
        ([{"cpu": "zen2"}], [{"cpu": "zen3"}], None),
        ([{"gpus": None}], [{"gpus": [A100]}], None),
        ([{"arch": "POWER"}, {}], [{}], None),
        ([{"arch": "POWER"}], [], None),
    ],
)
def test_the_simplest_trait(failing, passing, when):
    machines = [machine(True, **facts) for facts in failing] + [machine(False, **facts) for facts in passing]
    assert tell_apart(machines, RUN) == ((when,) if when else ())


def test_a_build_without_cuda_sees_no_gpu():
    machines = [machine(True, cpu="zen4", gpus=[H100]), machine(False)]
    assert tell_apart(machines, RUN._replace(target=Target(cuda="none"))) == ("cpu=avx512",)


def test_the_machine_of_the_build_is_covered_too():
    machines = [machine(True, gpus=[H100]), machine(False, gpus=[A100])]
    assert tell_apart(machines, RUN._replace(host=Host(gpus=(V100,)))) == ("gpu!=A100",)


def holds(condition, one):
    if condition == "no-cuda":
        return not one.gpus
    subject, sign, value = re.fullmatch(r"(\w+)([<>=!]+)(.+)", condition).groups()
    compare = {"=": operator.eq, "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}[sign]
    if subject == "gpu":
        return bool(one.gpus) and compare(value in one.gpus[0], True)
    if subject == "gpus":
        return compare(len(one.gpus), int(value))
    return compare(one.arch if subject == "arch" else VECTORS[one.cpu_target], value)


GPUS = st.builds(lambda name, count: (name,) * count, st.sampled_from([A100, H100, V100]), st.integers(0, 3))
ARCHS = st.sampled_from(["x86_64", "x86_64", "POWER", "AArch64"])


@given(st.lists(st.builds(machine, st.booleans(), ARCHS, st.sampled_from(list(VECTORS)), GPUS), min_size=2, max_size=5))
def test_a_condition_holds_just_where_the_test_fails(machines):
    if when := tell_apart(machines, RUN):
        assert [all(holds(part, one) for part in when) for one in machines] == [m.trial.failed for m in machines]


@pytest.mark.parametrize("visible, count", [(None, 4), ("2,3", 2), ("GPU-8932f937", 1), ("", 0), ("NoDevFiles", 0)])
def test_a_job_counts_only_its_own_gpus(visible, count, monkeypatch):
    write("bin/nvidia-smi", "#!/bin/sh\n" + f"echo {A100}\n" * 4).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert this_machine().gpu_count == count


@pytest.fixture
def at_site(ecgen, monkeypatch):
    """Make the result of a site, whose trials start no process."""
    install_torch(monkeypatch)
    suites(test_x="import unittest\n\nclass TestA(unittest.TestCase):\n    def test_a(self):\n        pass\n")
    write("build.log", "FAILED test_x.py::TestA::test_a - KeyError: 'planted'\ntest_x failed!\n")

    def rerun(name, fails, **facts):
        failed = OneTrial(Ending.FAILED, "KeyError: 'planted'", "KeyError: 'planted'")
        plain = failed if fails else OneTrial(Ending.PASSED)
        monkeypatch.setattr(Bench, "run", lambda bench, *_: OneTrial(Ending.SKIPPED) if bench.patches else plain)
        host = Host(name, "x86_64", None, "zen3", ())._replace(**facts)
        monkeypatch.setattr("ecgen.commands.rerun.testbed.this_machine", lambda: host)
        ecgen("rerun", "build.log", "--source", "src", "--python", sys.executable, "--output", f"{name}.json", *BARE)
        return f"{name}.json"

    return rerun


def skip_in(document):
    return document["runs"][0]["failures"][0]["fixes"][0]


def test_sites_together_limit_the_skip_and_it_is_learnt(ecgen, at_site):
    results = at_site("a", True, arch="POWER"), at_site("b", False)
    assert skip_in(ecgen.json("triage", results[0], *BARE))["when"] == []
    skip = skip_in(ecgen.json("triage", *results, *BARE))
    assert (skip["when"], skip["proved"]) == (["arch=POWER"], True) and "had no trial" in skip["proof"]
    table = "| Test | a (POWER, zen3) | b (x86_64, zen3) | Fails when |\n|---|---|---|---|\n"
    table += "| test_x::TestA::test_a | fails | passes | arch=POWER |\n"
    assert table in ecgen("triage", *results, "--markdown", *BARE).out.replace("\\", "")

    update = ("update", easyconfig(), "--log", results[0], "--log", results[1], "--source", "src", *BARE)
    answer = ecgen.json(*update, "--learn", "--knowledge", "learnt")
    assert values(answer["easyconfigs"][0]["changes"]) == ["PyTorch-2.5.0_skip-test_a-when-arch-POWER.patch"]
    entry = Path(*answer["learnt"]).read_text()
    assert '"arch=POWER"' in entry and "Proved by ecgen rerun: test_a failed 3 of 3 runs" in entry
    ecgen("kb", "lint", "--knowledge", "learnt")
    assert ecgen.json(*update, "--learn", "--knowledge", "learnt")["learnt"] == []


def test_a_third_site_widens_the_condition(ecgen, at_site):
    write("two.json", ecgen("triage", at_site("a", True, arch="POWER"), at_site("b", False), "--json", *BARE).out)
    three = ecgen.json("triage", "two.json", at_site("c", True, arch="AArch64"), *BARE)
    assert skip_in(three)["when"] == ["arch!=x86_64"]


def test_like_machines_give_no_condition_and_a_skip_on_all_is_not_learnt_unasked(ecgen, at_site):
    logs = ("--log", at_site("a", True), "--log", at_site("b", False))
    answer = ecgen.json("update", easyconfig(), *logs, "--source", "src", "--learn", "--knowledge", "learnt", *BARE)
    (edited,) = answer["easyconfigs"]
    assert (answer["learnt"], edited["changes"]) == ([], [])
    assert "No trait" in edited["warnings"][0] and "nothing is learnt" in edited["warnings"][-1]


@pytest.fixture
def misses_at_site(ecgen, monkeypatch):
    """Make the result of a site where a comparison has this value for 0.001."""
    install_torch(monkeypatch)

    def rerun(name, value, cases=("test_a",), **facts):
        tests = "".join(f"    def {case}(self):\n        assert_close({value}, 0.001)\n" for case in cases)
        head = "import unittest\nfrom torch.testing._comparison import assert_close\n"
        suites(test_x=f"{head}class TestA(unittest.TestCase):\n{tests}")
        lines = (f"FAILED test_x.py::TestA::{case} - AssertionError: Scalars are not close!\n" for case in cases)
        host = Host(name, "x86_64", None, "zen3", ())._replace(**facts)
        monkeypatch.setattr("ecgen.commands.rerun.testbed.this_machine", lambda: host)
        here = ("--source", "src", "--python", sys.executable, "--times", 1, "--output", f"{name}.json")
        ecgen("rerun", write("build.log", "".join(lines)), *here, *BARE)
        return f"{name}.json"

    return rerun


def learn_from(ecgen, *results):
    """Return the changed easyconfig, and the text of each new entry."""
    logs = [word for result in results for word in ("--log", result)]
    answer = ecgen.json("update", easyconfig(), *logs, "--source", "src", "--learn", "--knowledge", "learnt", *BARE)
    return answer["easyconfigs"][0], [Path(path).read_text() for path in answer["learnt"]]


def test_a_tolerance_has_to_do_for_every_site(ecgen, misses_at_site):
    wide, narrow = misses_at_site("wide", 0.00125, arch="POWER"), misses_at_site("narrow", 0.00105)
    edited, entries = learn_from(ecgen, narrow, misses_at_site("far", 0.9))
    assert (edited["changes"], entries) == ([], [])
    assert "it is not proved on far" in ecgen("triage", narrow, "far.json", *BARE).out

    edited, entries = learn_from(ecgen, wide, narrow, misses_at_site("fine", 0.001, arch="AArch64"))
    assert values(edited["changes"]) == ["PyTorch-2.5.0_increase-tolerance-test_a-when-arch-not-AArch64.patch"]
    assert ["atol = 0.0003" in entry for entry in entries] == [True]
    assert not any("Two results differ" in warning for warning in edited["warnings"])

    write("forged.json", Path(wide).read_text().replace('"atol": 0.0003', '"atol": 0.009'))
    assert not skip_in(ecgen.json("triage", narrow, "forged.json", *BARE))["proved"]


def test_cases_whose_long_names_begin_alike_get_an_entry_each(ecgen, misses_at_site):
    name = "test_comprehensive_nn_functional_binary_cross_entropy_with_logits_and_weights_cuda_float"
    _, entries = learn_from(ecgen, misses_at_site("a", 0.00105, (f"{name}16", f"{name}32")))
    assert sorted(re.search(r"float(\d+)", entry)[1] for entry in entries) == ["16", "32"]
    ecgen("kb", "lint", "--knowledge", "learnt")


@pytest.mark.parametrize("failed_tests, when", [(1, ["arch=POWER"]), (2, []), (None, [])])
def test_a_site_whose_build_names_all_its_failures_has_passed_the_rest(ecgen, at_site, failed_tests, when):
    here, other = at_site("a", True, arch="POWER"), json.loads(Path(at_site("b", True)).read_text())
    other["runs"][0] |= {
        "host": "b",
        "arch": "x86_64",
        "outcome": "failed",
        "step": "test",
        "failed_tests": failed_tests,
    }
    other["runs"][0]["failures"][0] |= {"case": "test_other", "fixes": []}
    assert skip_in(ecgen.json("triage", here, write("b.json", json.dumps(other)), *BARE))["when"] == when


@pytest.mark.parametrize(
    "options, said", [("-p gpu", "srun is not on the PATH"), ("gpu", "options of sbatch"), ("-C 'a", "closing quot")]
)
def test_slurm_is_refused_plainly(ecgen, at_site, monkeypatch, options, said):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert said in ecgen.refuses("rerun", "build.log", "--source", "src", "--slurm", options, *BARE)
