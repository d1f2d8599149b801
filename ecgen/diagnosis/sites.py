"""Weighs the results of `rerun` from several sites together, as if one had run on all their machines."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ecgen.diagnosis.machines import (
    FAILED_IN_BUILD,
    fails_as_in_the_build,
    make_machine,
    split_machines,
    tell_apart,
    was_edited,
    widen_to_all,
)
from ecgen.diagnosis.model import id_of
from ecgen.logs.model import Failure, Run, TestId
from ecgen.results import Change, Machine, Outcome, Step, Trial, TrialResult
from ecgen.suites import CaseId
from ecgen.text import listing

_NO_TRAIT = "No trait that a test can check tells apart the machines that fail and pass"
_PASSED_IN_BUILD = Trial(TrialResult.PASSES, 1, 0, "in the build")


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
    case = id_of(failure)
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
    trial = failure.trial if failure.trial and failure.trial.runs else FAILED_IN_BUILD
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
    names = [str(test) for test in run.failures if not test.when and all(split_machines(test.machines))]
    return [f"{_NO_TRAIT} {listing(names)}, so a skip or tolerance would hold on all"] if names else []
