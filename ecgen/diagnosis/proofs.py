"""Weighs in what `rerun` has found. A proof attaches to a fix that the diagnosis offers, or that its search found."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ecgen.decide.proposal import Basis, Proposal, Rank
from ecgen.diagnosis.machines import limit_fix, was_edited
from ecgen.diagnosis.model import Cause, Diagnosed, id_of
from ecgen.diagnosis.sites import fails_only_elsewhere
from ecgen.fixes.base import Fix, Reach
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.patch import Backport, FoundPatch
from ecgen.fixes.skip_test import SkipTest
from ecgen.fixes.tolerance import Tolerance
from ecgen.logs.model import Failure
from ecgen.results import CauseKind, Change, Reproduction, Trial, TrialResult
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
        return cause._replace(proposals=tuple(_with_limit(proposal, failure) for proposal in cause.proposals))
    if cause.advice == RUN_IT_ALONE:
        cause = cause._replace(advice=_AFTER_RUNNING.get(failure.trial.result, cause.advice))
    discoveries = _restore_discoveries(failure)
    ids = {proposal.label.id for proposal in discoveries}
    offered = [_with_proof(proposal, failure) for proposal in cause.proposals if proposal.label.id not in ids]
    if cure := next((fix for fix in discoveries if fix.cures and fix.fix.reach is Reach.NOTHING), None):
        cause = _with_cure(cause, cure)
    if cure or fails_only_elsewhere(failure):
        offered = [proposal for proposal in offered if proposal.rank.basis is not Basis.LAST_RESORT]
    return cause._replace(proposals=tuple(_with_limit(proposal, failure) for proposal in (*offered, *discoveries)))


def _with_limit(proposal: Proposal, failure: Failure) -> Proposal:
    """Limit ecgen's own skip or tolerance to the machines where the test fails."""
    limited = limit_fix(proposal, failure.when) if proposal.rank.basis >= Basis.TRIAL else proposal
    if limited.proved and limited.when != proposal.when:
        return limited._replace(proof=f"{limited.proof}; its condition is from other results, and had no trial")
    return limited


def _with_cure(cause: Cause, cure: Proposal) -> Cause:
    if isinstance(cure.fix, SetDependency):
        advice = "Depend on that version. If the toolchain must keep its own, patch the software for that one"
        return cause._replace(kind=CauseKind.DEPENDENCY, summary=cure.reason, advice=advice, reason=cure.reason)
    return cause._replace(advice=None) if cause.kind is CauseKind.UNKNOWN else cause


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
        if (tried.kind, tried.value) == proposal.label[:2] and not tried.found_by:
            return proposal._replace(proved=tried.proved, proof=tried.proof, effect=tried.effect, when=tried.when)
    return proposal


def _restore_discoveries(failure: Failure) -> list[Proposal]:
    """Return what the search has found, best first and one for each id."""
    case = id_of(failure)
    proposals: list[Proposal] = []
    for tried in _weighed(failure):
        found_by = tried.found_by or ("tolerance" if tried.kind == "tolerance" else None)  # the first release's
        fix = _restore_fix(tried, case) if found_by else None
        if fix is None:
            continue
        proposal = Proposal(fix, tried.reason, tried.evidence, rank=Rank(Basis.TRIAL, (len(proposals),)))
        proposal = proposal._replace(found_by=found_by, when=tried.when)
        if isinstance(fix, Tolerance) and not tried.reason.startswith(f"{fix.summary}."):
            proposal = proposal._replace(reason=fix.summary)
            if was_edited(tried, case):
                proposals.append(proposal._replace(proof="its values were edited after the trials"))
                continue
        proposals.append(proposal._replace(proved=tried.proved, proof=tried.proof, effect=tried.effect))
    by_id: dict[str, Proposal] = {}
    for proposal in sorted(proposals, key=lambda proposal: proposal.standing):
        by_id.setdefault(proposal.label.id, proposal)
    return list(by_id.values())


def _restore_fix(change: Change, case: CaseId) -> Fix | None:
    if change.kind == "tolerance" and case.case:
        return Tolerance(case, atol=change.atol or 0.0, rtol=change.rtol or 0.0, when=change.when)
    if change.kind == "skip-test" and case.case:
        return SkipTest(case, when=change.when)
    if change.kind in ("dependency", "build-dependency"):
        return SetDependency.parse(change.value, build=change.kind == "build-dependency")
    if change.kind == "patch" and change.sha256:
        return FoundPatch(change.value, change.sha256, change.ported)
    return Backport.restore(change) if change.kind == "backport" else None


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
