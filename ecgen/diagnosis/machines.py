"""Finds the trait that tells the machines where a test fails from those where it passes."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ecgen.decide.proposal import Proposal
from ecgen.errors import EcgenError
from ecgen.fixes.skip_test import CaseFix
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Run
from ecgen.results import Change, Machine, Reproduction, Trial, TrialResult
from ecgen.suites import CaseId
from ecgen.target import Host, find_arch, gpu_model
from ecgen.when import parse_conditions

_NO_DEVICES = 6  # the exit code of nvidia-smi in a job that was given no GPU
_MOST_GPUS = 256  # a log may claim any number
_NO_GPU = "none"
FAILED_IN_BUILD = Trial(TrialResult.FAILS, 1, 1, "in the build")


def this_machine() -> Host:
    import archspec.cpu

    arch, cpu_target, gpus = find_arch(platform.machine()), archspec.cpu.host().name, _list_gpus()
    if gpus is None:
        return Host(platform.node(), arch, None, cpu_target)
    return Host(platform.node(), arch, None, cpu_target, tuple(dict.fromkeys(gpus)), len(gpus))


def _list_gpus() -> list[str] | None:
    """List the GPUs that this process may use. None if the driver does not answer."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        gpus = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError) as error:
        return [] if getattr(error, "returncode", None) == _NO_DEVICES else None
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")  # 0,1 or GPU-8932f937
    return gpus if visible is None else gpus[: len(re.findall(r"(?:^|,)(?:\d|GPU-|MIG-)", visible))]


def make_machine(host: Host, trial: Trial, slurm: str | None = None) -> Machine:
    gpus = host.gpus
    if gpus and len(gpus) == 1 and host.gpu_count:
        gpus *= min(host.gpu_count, _MOST_GPUS)
    return Machine(slurm, host.name, host.arch, host.cpu_target, gpus, trial)


def fails_as_in_the_build(trial: Trial | None) -> bool:
    return trial is not None and trial.result is TrialResult.FAILS and trial.reproduction is not Reproduction.OTHER


def split_machines(machines: Sequence[Machine]) -> tuple[list[Machine], list[Machine]]:
    """Return those where the test fails, and those where it passes. One where it has another error is neither."""
    failing = [one for one in machines if one.trial.failed and one.trial.reproduction is not Reproduction.OTHER]
    return failing, [machine for machine in machines if machine.trial.result is TrialResult.PASSES]


def tell_apart(machines: Sequence[Machine], run: Run) -> tuple[str, ...]:
    """Return the simplest conditions that hold wherever the test fails, and nowhere else, if there are any."""
    failing, passing = split_machines(machines)
    if not (failing and passing):
        return ()
    traits = [trait for name, trait in _TRAITS.items() if run.target.has_cuda or not name.startswith("gpu")]
    choices = []
    for read, spell in traits:
        bad, good = set(map(read, failing)), set(map(read, passing))
        if None in bad | good or bad & good:
            continue
        # The build has failed too, perhaps on a kind of machine that no trial was on.
        bad |= {read(make_machine(run.host, FAILED_IN_BUILD))} - good - {None}
        with suppress(EcgenError):  # a name that no condition can hold
            choices.append(parse_conditions(spell(sorted(map(str, bad)), sorted(map(str, good)))))
    return min(filter(None, choices), key=lambda when: ("!=" in when[0], len(when)), default=())


def _read_gpu(machine: Machine) -> str | None:
    if machine.gpus is None:
        return None
    models = set(map(gpu_model, machine.gpus)) or {_NO_GPU}
    return models.pop() if len(models) == 1 else None


def _read_cpu(machine: Machine) -> str | None:
    """Return the vector instructions that the tests will use. They cannot tell one model of CPU from another."""
    from archspec.cpu import TARGETS  # slow to import

    target = TARGETS.get(machine.cpu_target or "")
    if target is None or machine.arch != "x86_64":
        return None
    return "avx512" if "avx512vl" in target else "avx2" if "avx2" in target else "default"


def _spell_choice(subject: str) -> Callable[[list[str], list[str]], list[str]]:
    return lambda bad, good: [f"{subject}={bad[0]}"] if len(bad) == 1 else [f"{subject}!={value}" for value in good]


def _spell_gpu(bad: list[str], good: list[str]) -> list[str]:
    if _NO_GPU in bad:
        return ["no-cuda"] if len(bad) == 1 else []
    return _spell_choice("gpu")(bad, [model for model in good if model != _NO_GPU])


def _spell_count(bad: list[str], good: list[str]) -> list[str]:
    failing, passing = list(map(int, bad)), list(map(int, good))
    if min(failing) > max(passing):
        return [f"gpus>{max(passing)}"]
    if max(failing) < min(passing):
        return [f"gpus<{min(passing)}"]
    return _spell_choice("gpus")(bad, good)


# How to read each trait of a machine, and to spell its failing values against its passing ones. The simplest first.
_TRAITS: dict[str, tuple[Callable[[Machine], object], Callable[[list[str], list[str]], list[str]]]] = {
    "arch": (lambda machine: machine.arch, _spell_choice("arch")),
    "gpu": (_read_gpu, _spell_gpu),
    "gpus": (lambda machine: None if machine.gpus is None else len(machine.gpus), _spell_count),
    "cpu": (_read_cpu, _spell_choice("cpu")),
}


def limit_fix(proposal: Proposal, when: tuple[str, ...]) -> Proposal:
    """Limit a skip or tolerance that has no limit yet to these conditions."""
    fix = proposal.fix
    if not (when and isinstance(fix, CaseFix)) or fix.when or when == (f"arch={fix.arch}",):
        return proposal
    return proposal._replace(fix=replace(fix, when=when, arch=""), when=when)


def widen_to_all(case: CaseId, tolerances: Sequence[Change]) -> tuple[Tolerance, str]:
    """Return the tolerance that covers what each machine has needed, and its reason."""
    atol, rtol = max(fix.atol or 0.0 for fix in tolerances), max(fix.rtol or 0.0 for fix in tolerances)
    widest = Tolerance(case, atol=atol, rtol=rtol)
    measured = {part for fix in tolerances for part in fix.reason.partition(". Measured: ")[2].split("; and ") if part}
    return widest, f"{widest.summary}. Measured: {'; and '.join(sorted(measured))}" if measured else widest.summary


def was_edited(fix: Change, case: CaseId) -> bool:
    """Tell whether a saved fix is a tolerance whose values are no longer those that its reason names."""
    summary = Tolerance(case, atol=fix.atol or 0.0, rtol=fix.rtol or 0.0).summary
    return fix.kind == "tolerance" and fix.reason not in ("", summary) and not fix.reason.startswith(f"{summary}.")
