"""Weighs in what `rerun` has found. A proof only ever attaches to a fix that the diagnosis itself offers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ecgen.decide.proposal import Basis, Proposal, Rank
from ecgen.diagnosis.model import Cause, Diagnosed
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


def with_proofs(proposals: Iterable[Proposal], failure: Failure) -> list[Proposal]:
    """Give each what the trials showed. Those that are proved come first, and those that are disproved last."""
    return sorted((_with_proof(proposal, failure) for proposal in proposals), key=lambda proposal: proposal.standing)


def with_trial(cause: Cause) -> Cause:
    failure = cause.failure
    if failure.trial is None:
        return cause
    if cause.advice == RUN_IT_ALONE:
        cause = cause._replace(advice=_AFTER_RUNNING.get(failure.trial.result, cause.advice))
    proposals = [_with_proof(proposal, failure) for proposal in cause.proposals]
    if tolerance := _tolerance(failure):
        proposals.append(tolerance._replace(rank=Rank(Basis.TRIAL)))
    return cause._replace(proposals=tuple(proposals))


def with_any_proof(proposals: Iterable[Proposal], builds: Sequence[Diagnosed]) -> Iterator[Proposal]:
    """A fix that the easyconfig gets whatever has failed has its proof told as well."""
    offered = (proposal for build in builds for cause in build.failures for proposal in cause.proposals)
    proofs = {proposal.label: proposal.proof for proposal in offered if proposal.proved}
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
