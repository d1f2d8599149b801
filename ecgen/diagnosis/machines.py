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
from ecgen.fixes.skip_test import SkipTest
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Failure, Run, TestId
from ecgen.results import Change, Machine, Outcome, Reproduction, Step, Trial, TrialResult
from ecgen.suites import CaseId
from ecgen.target import Host, find_arch, gpu_model
from ecgen.text import listing
from ecgen.when import parse_conditions

_NO_DEVICES = 6  # the exit code of nvidia-smi in a job that was given no GPU
_NO_GPU = "none"
_NO_TRAIT = "No trait that a test can check tells apart the machines that fail and pass"
_PASSED_IN_BUILD = Trial(TrialResult.PASSES, 1, 0, "in the build")
_FAILED_IN_BUILD = Trial(TrialResult.FAILS, 1, 1, "in the build")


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
    gpus = host.gpus * host.gpu_count if host.gpus and len(host.gpus) == 1 and host.gpu_count else host.gpus
    return Machine(slurm, host.name, host.arch, host.cpu_target, gpus, trial)


def fails_as_in_the_build(trial: Trial | None) -> bool:
    return trial is not None and trial.result is TrialResult.FAILS and trial.reproduction is not Reproduction.OTHER


def _split_machines(machines: Sequence[Machine]) -> tuple[list[Machine], list[Machine]]:
    """Return those where the test fails, and those where it passes. One where it has another error is neither."""
    failing = [one for one in machines if one.trial.failed and one.trial.reproduction is not Reproduction.OTHER]
    return failing, [machine for machine in machines if machine.trial.result is TrialResult.PASSES]


def tell_apart(machines: Sequence[Machine], run: Run) -> tuple[str, ...]:
    """Return the simplest conditions that hold wherever the test fails, and nowhere else, if there are any."""
    failing, passing = _split_machines(machines)
    if not (failing and passing):
        return ()
    traits = [trait for name, trait in _TRAITS.items() if run.target.has_cuda or not name.startswith("gpu")]
    choices = []
    for read, spell in traits:
        bad, good = set(map(read, failing)), set(map(read, passing))
        if None in bad | good or bad & good:
            continue
        # The build has failed too, perhaps on a kind of machine that no trial was on.
        bad |= {read(make_machine(run.host, _FAILED_IN_BUILD))} - good - {None}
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
    if not (when and isinstance(fix, (SkipTest, Tolerance))) or fix.when or when == (f"arch={fix.arch}",):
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


def fails_only_elsewhere(failure: Failure) -> bool:
    """Tell whether the test passes in this result and fails in another one, which then has the fix."""
    passes = failure.trial is not None and failure.trial.result is TrialResult.PASSES
    return passes and any(machine.trial.failed for machine in failure.machines)


def pool_machines(runs: Sequence[Run]) -> list[Run]:
    """Let each test that `rerun` has had also count the machines of the other results, such as another site's."""
    if not any(failure.trial for run in runs for failure in run.failures):
        return list(runs)
    indexed = [(run, {failure.id: failure for failure in run.failures}) for run in runs]
    pooled = []
    for run in runs:
        others = [(other, by_id) for other, by_id in indexed if other is not run and _is_same_target(run, other)]
        run = run._replace(failures=[_pool_failure(failure, run, others) for failure in run.failures])
        earlier_notes = tuple(note for note in run.saved_notes if not note.startswith(_NO_TRAIT))
        pooled.append(run._replace(notes=[*run.notes, *_note_lack_of_trait(run)], saved_notes=earlier_notes))
    return pooled


def _is_same_target(run: Run, other: Run) -> bool:
    parts = zip((run.software, *run.target), (other.software, *other.target))
    return all(mine == theirs for mine, theirs in parts if mine and theirs)


def _ran_all_tests(run: Run) -> bool:
    """Tell whether the build has named each test that failed."""
    has_all = run.failed_tests is not None and len(run.failures) >= run.failed_tests
    return run.passed_its_tests or (run.outcome is Outcome.FAILED and run.step is Step.TEST and has_all)


def _pool_failure(failure: Failure, run: Run, others: Sequence[tuple[Run, dict[TestId, Failure]]]) -> Failure:
    namesakes = [(by_id[failure.id], other) for other, by_id in others if failure.id in by_id]
    if not (others and any(test.trial and test.trial.runs for test, _ in [(failure, run), *namesakes])):
        return failure
    own = failure.machines or _find_machines(failure, run)
    known = [*own, *(machine for test, other in namesakes for machine in _find_machines(test, other))]
    # A build that got by with luck does not count for a host that has had a trial.
    names = {machine.host for machine in known}
    passed = [other.host for other, by_id in others if _has_passed(failure.id, other, by_id)]
    known += [make_machine(host, _PASSED_IN_BUILD) for host in passed if host.name not in names]
    machines = tuple(dict.fromkeys(known))
    failing = [(test, other) for test, other in [(failure, run), *namesakes] if fails_as_in_the_build(test.trial)]
    case = CaseId(failure.suite or "", failure.cls, failure.case or "")
    tried = [_pool_verdicts(fix, case, failing) for fix in failure.tried]
    if len(machines) == len(own):
        return failure._replace(tried=tuple(tried))
    when = tell_apart(machines, run)
    if when != failure.when:  # which fewer machines gave
        tried = [
            replace(fix, when=()) if fix.when == failure.when and fix.found_by != "condition" else fix for fix in tried
        ]
    return failure._replace(machines=machines, when=when, tried=tuple(tried))


def _find_machines(failure: Failure, run: Run) -> tuple[Machine, ...]:
    """Return the machines that have run a test, or else that of the build."""
    if machines := tuple(machine for machine in failure.machines if machine.trial.runs):
        return machines
    # The first release did not save where its trials ran, which as a rule was where the build did.
    trial = failure.trial if failure.trial and failure.trial.runs else _FAILED_IN_BUILD
    return (make_machine(run.host, trial),) if run.host.arch else ()


def _has_passed(test: TestId, run: Run, failures: dict[TestId, Failure]) -> bool:
    return bool(run.host.arch) and _ran_all_tests(run) and test not in failures and TestId(test.suite) not in failures


def _pool_verdicts(fix: Change, case: CaseId, failing: Sequence[tuple[Failure, Run]]) -> Change:
    """Keep the proof of a fix only if it has worked in each result where the test fails. A skip always does."""
    if not fix.proved or fix.kind == "skip-test":
        return fix
    verdicts: list[Change] = []
    tried_on: set[str] = set()
    fails_on: list[str] = []
    for test, run in failing:
        same = [other for other in test.tried if (other.kind, other.value) == (fix.kind, fix.value)]
        if disproof := next((other for other in same if other.proved is False), None):
            return replace(fix, proved=False, effect=disproof.effect, proof=f"on another machine, {disproof.proof}")
        names = [str(machine) for machine in _find_machines(test, run) if fails_as_in_the_build(machine.trial)]
        fails_on += names
        if proofs := [other for other in same if other.proved and not was_edited(other, case)]:
            verdicts += proofs
            tried_on.update(names)
    if untried := listing(name for name in dict.fromkeys(fails_on) if name not in tried_on):
        return replace(fix, proved=None, proof=f"{fix.proof}; it is not proved on {untried}, where the test fails too")
    if len({(other.atol, other.rtol) for other in verdicts}) > 1:
        widest, reason = widen_to_all(case, verdicts)
        proof = f"{fix.proof}; it is as wide as each of the results needed"
        return replace(fix, atol=widest.atol, rtol=widest.rtol, reason=reason, proof=proof)
    return fix


def _note_lack_of_trait(run: Run) -> list[str]:
    names = [str(test) for test in run.failures if not test.when and all(_split_machines(test.machines))]
    return [f"{_NO_TRAIT} {listing(names)}, so a skip or tolerance would hold on all"] if names else []
