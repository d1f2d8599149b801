"""Weighs in what `rerun` has found. A proof only ever attaches to a fix that the diagnosis itself offers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import Diagnosed, Diagnosis, Remedy
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Failure
from ecgen.results import Change, Reproduction, Trial, TrialResult
from ecgen.suites import CaseId

FAILS_OTHERWISE = "it fails in another way than in the build"
RUN_IT_ALONE = (
    "Run the case again alone. If it passes, it is flaky. If not, read its traceback before you skip that one case"
)
_AFTER_RUNNING = {
    TrialResult.FAILS: "It fails alone too. Read its traceback before you skip that one case",
    TrialResult.FLAKY: "It is flaky. Let max_failed_tests allow for it, or skip that one case",
    TrialResult.PASSES: "It is flaky, or other tests or the load disturb it. Let max_failed_tests allow for it, "
    "or skip that one case",
}


def with_proofs(remedies: Sequence[Remedy], failure: Failure) -> list[Remedy]:
    """Those that are proved come first, and those that are disproved last."""
    if not failure.tried:
        return list(remedies)
    judged = []
    for remedy in remedies:
        groups = [[_with_proof(proposal, failure) for proposal in group] for group in remedy.alternatives]
        judged.append(remedy._replace(alternatives=sorted(groups, key=lambda group: group[0].standing)))
    return sorted(judged, key=lambda remedy: remedy.alternatives[0][0].standing if remedy.alternatives else 1)


def with_trial(diagnosis: Diagnosis) -> Diagnosis:
    failure, cause = diagnosis.failure, diagnosis.cause
    if failure is None or failure.trial is None:
        return diagnosis
    if cause.advice == RUN_IT_ALONE:
        cause = cause._replace(advice=_AFTER_RUNNING.get(failure.trial.result, cause.advice))
    last_resort = diagnosis.last_resort and _with_proof(diagnosis.last_resort, failure)
    return diagnosis._replace(cause=cause, last_resort=last_resort, tolerance=_tolerance(failure))


def with_any_proof(proposals: Iterable[Proposal], builds: Sequence[Diagnosed]) -> Iterator[Proposal]:
    """A fix that the easyconfig gets whatever has failed has its proof told as well."""
    diagnoses = [it for build in builds for it in build.failures if it.failure and it.failure.tried]
    proofs = {it.label: it.proof for diagnosis in diagnoses for it in diagnosis.proposals if it.proved}
    for proposal in proposals:
        if proposal.label in proofs:
            proposal = proposal._replace(proved=True, proof=proofs[proposal.label])
        yield proposal


def _with_proof(proposal: Proposal, failure: Failure) -> Proposal:
    for tried in _weighed(failure):
        if (tried.kind, tried.value) == proposal.label[:2]:
            return proposal._replace(proved=tried.proved, proof=tried.proof)
    return proposal


def _tolerance(failure: Failure) -> Proposal | None:
    for tried in _weighed(failure):
        if tried.kind == "tolerance" and failure.suite and failure.case:
            fix = Tolerance(CaseId(failure.suite, failure.cls, failure.case), tried.atol or 0.0, tried.rtol or 0.0)
            if tried.reason and not tried.reason.startswith(f"{fix.summary}."):
                return Proposal(fix, fix.summary, proof="its values were edited after the trials")
            return Proposal(fix, tried.reason or fix.summary, proved=tried.proved, proof=tried.proof)
    return None


def _weighed(failure: Failure) -> Iterator[Change]:
    """The fixes that were tried, less each verdict that says nothing about this build's error."""
    for fix in failure.tried:
        doubt = _doubt(fix, failure.trial) if failure.trial and fix.proved is not None else None
        yield replace(fix, proved=None, proof=f"{doubt}: {fix.proof}") if doubt else fix


def _doubt(fix: Change, trial: Trial) -> str | None:
    if trial.result is not TrialResult.FAILS:
        return "it is flaky"
    # Older saved results have only the note and the words of the proof to tell these two by.
    if trial.reproduction is Reproduction.OTHER or FAILS_OTHERWISE in trial.note:
        return FAILS_OTHERWISE
    if fix.kind == "env" and fix.proof.endswith(("it is skipped", "it runs no tests")):
        return "a skip is no cure"
    if trial.reproduction is Reproduction.UNKNOWN and fix.proved:
        return "the log has no error to compare with"
    return None
