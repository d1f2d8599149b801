"""Gathers the skips of single cases into patches."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.errors import EcgenError
from ecgen.fixes.skip_test import fails_on, skip_patch, skip_reason, tests_of
from ecgen.suites import CaseId
from ecgen.workspace.revision import Revision


def skip_patches(cases: dict[CaseId, Proposal], arch: str, revision: Revision, policy: Policy) -> Iterator[Proposal]:
    """One patch for the cases of a suite that --accept names, and one for the rest."""
    cases = {case: it for case, it in cases.items() if not policy.rejects(it, revision)}
    cases = {case: it for case, it in cases.items() if it.certainty is not Certainty.ON_REQUEST or policy.names(it)}
    if not cases:
        return
    named = {_in_full(revision, case): proposal for case, proposal in cases.items() if policy.names(proposal)}
    if revision.tests() is None:
        yield from cases.values()
        revision.warnings.append(
            f"a patch that skips the new failures needs {revision.software.name}'s source; pass --source"
        )
        return
    yield from _skip_patch(named, arch, revision, Certainty.ASKED)
    rest = {}
    for case, proposal in cases.items():
        try:
            if not policy.names(proposal):
                rest[_in_full(revision, case)] = proposal
        except EcgenError as error:
            revision.warnings.append(error.message)
    yield from _skip_patch(rest, arch, revision, Certainty.GUESS)


def _in_full(revision: Revision, case: CaseId) -> CaseId:
    """An id from a log is of a real test, whether or not the source can confirm it."""
    return tests_of(revision).confirm(case)[0]


def _skip_patch(
    cases: dict[CaseId, Proposal], arch: str, revision: Revision, certainty: Certainty
) -> Iterator[Proposal]:
    reasons = {proposal.reason for proposal in cases.values()}
    reason = reasons.pop() if len(reasons) == 1 else fails_on(arch)
    links = tuple(dict.fromkeys(link for proposal in cases.values() for link in proposal.links))
    if patch := skip_patch(revision, list(cases), reason, links, arch):
        proposal = Proposal(patch, skip_reason(patch, reason), links, certainty)
        if all(it.proved for it in cases.values()):
            proposal = proposal._replace(proved=True, proof="; ".join(it.proof for it in cases.values()))
        yield proposal
