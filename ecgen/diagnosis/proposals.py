"""What a failed build adds to an update: the known fixes, and a suggestion for each new failure."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Basis, Certainty, Proposal, Standing, best_of, is_in
from ecgen.diagnosis import diagnose_runs
from ecgen.diagnosis.compare import name_other_build, only_archs
from ecgen.diagnosis.context import applies
from ecgen.diagnosis.fixes import describe_failure
from ecgen.diagnosis.machines import limit_fix
from ecgen.diagnosis.model import NO_ERROR, Cause, Diagnosed, group_by_source
from ecgen.diagnosis.report import note_on_newer, notes_on
from ecgen.diagnosis.sites import fails_only_elsewhere, pool_machines
from ecgen.errors import EcgenError
from ecgen.fixes.base import Reach
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.skip_test import SkipTest, fails_on, skip_patch, skip_reason, tests_of
from ecgen.logs.model import Failure, Run
from ecgen.results import CauseKind, Effect, Outcome, TrialResult, Verdict
from ecgen.suites import SUITE_NAME, CaseId, dropped_with
from ecgen.text import did_you_mean, listing
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.software import Tests


def diagnose_for(revision: Revision, runs: Sequence[Run]) -> list[Diagnosed]:
    """Diagnose the builds that are of this easyconfig's software and version."""
    own_runs = []
    for run in pool_machines(runs):
        revision.warnings += run.notes
        if not (other := name_other_build(run, revision)):
            tests = revision.tests() if any(failure.suite is None for failure in run.failures) else None
            own_runs.append(with_suites(run, tests) if tests else run)
        elif run.outcome is not Outcome.SUCCESS:
            revision.warnings.append(f"{run.origin} has a build of {other}, which is not used")
    builds = diagnose_runs(own_runs, revision.workspace, revision)
    if not any(build.causes or build.failures for build in builds):
        revision.warnings += [note for build in builds for note in notes_on(build)][:1]
    revision.warnings += filter(None, map(note_on_newer, builds))
    return builds


def fixes_for(
    builds: Sequence[Diagnosed], revision: Revision, policy: Policy, runs: Sequence[Run]
) -> Iterator[Proposal]:
    skips: dict[tuple[str, str, tuple[str, ...]], dict[CaseId, Proposal]] = {}
    unsettled: dict[str, list[Cause]] = {}
    archs = only_archs([build.run for build in builds])
    has_success = any(run.passed_its_tests for run in runs)
    for build in builds:
        for cause in [*build.errors, *build.failures]:
            is_settled = yield from _propose_cures(cause, revision, policy)
            if not cause.proposals and not any(map(fails_only_elsewhere, cause.failures)):
                unsettled.setdefault(f"{cause.verdict} {cause.id}", []).append(cause)
            for offer in _propose_giving_up(cause, build, is_settled, archs, has_success) if cause.failures else ():
                held = _held_back(offer, cause, policy) if offer.certainty is Certainty.GUESS else offer
                for arch in [held.label.arch] if held.label.arch else policy.archs or [""]:
                    proposal = held._replace(fix=replace(held.fix, arch=arch))
                    if isinstance(proposal.fix, SkipTest):
                        case = proposal.fix.case
                        alike = skips.setdefault((case.suite, arch, proposal.when), {})
                        alike[case] = min(proposal, alike.get(case, proposal), key=_rank_skip)
                    else:
                        yield _checked_exclusion(proposal, revision, policy)
    revision.warnings += map(_describe_unsettled, unsettled.values())
    for (suite, arch, _), cases in skips.items():
        if not revision.easyconfig.excludes(suite, arch):
            yield from _skip_patches(cases, arch, revision, policy)
        yield from (proposal.being(Certainty.MOOT) for proposal in cases.values())


def _rank_skip(proposal: Proposal) -> tuple[bool, bool]:
    """Of the skips that several builds give for one case, put first one that is offered, and proved."""
    return proposal.certainty is Certainty.ON_REQUEST, not proposal.proved


def _propose_cures(cause: Cause, revision: Revision, policy: Policy) -> Generator[Proposal, None, bool]:
    """Propose all but ecgen's own skips, and tell whether the cause has a fix by then. A cure beats a known guess."""
    discoveries = [fix for fix in cause.proposals if fix.found_by and not isinstance(fix.fix, SkipTest)]
    ahead = [fix for fix in discoveries if fix.cures and fix.fix.reach is Reach.NOTHING]
    is_settled = False
    for proposal in ahead:
        is_settled = yield from _propose_discovery(proposal, cause, is_settled, revision, policy)
    is_settled = yield from _propose_known(cause, is_settled, revision)
    for proposal in discoveries:
        if proposal not in ahead:
            is_settled = yield from _propose_discovery(proposal, cause, is_settled, revision, policy)
    return is_settled


def _held_back(proposal: Proposal, cause: Cause, policy: Policy) -> Proposal:
    """Keep `--accept all` from a fix that a trial has disproved, or that may hide a fault which is not the test's."""
    trial = cause.failure.trial
    is_flaky = trial is not None and trial.result in (TrialResult.FLAKY, TrialResult.PASSES)
    has_better = any(other.proof and other.standing < proposal.standing for other in cause.proposals)
    may_hide = policy.takes_any_skip or ((cause.kind is CauseKind.TEST or is_flaky) and not has_better)
    is_blind = bool(cause.failure.when) and proposal.fix.reach is Reach.CASE and not proposal.proved
    if proposal.proved is False or ((proposal.hides or is_blind) and not may_hide):
        return proposal.being(Certainty.LAST_RESORT)
    return proposal


def _describe_unsettled(alike: Sequence[Cause]) -> str:
    what = listing(str(failure) for cause in alike for failure in cause.failures) or "the build"
    return f"{what} ({alike[0].verdict}): {alike[0].reason or alike[0].summary_and_advice}"


def _propose_giving_up(
    cause: Cause, build: Diagnosed, is_settled: bool, archs: dict[str | None, str], has_success: bool
) -> Iterator[Proposal]:
    """Yield the skip and the exclusion of a failure. What the diagnosis does not offer, the user may still ask for."""
    failure = cause.failure
    if failure.suite is None or not re.fullmatch(SUITE_NAME, failure.suite):
        return
    own = (
        fix
        for fix in cause.proposals
        if fix.rank.basis is Basis.LAST_RESORT or (fix.found_by and isinstance(fix.fix, SkipTest))
    )
    offered = next(own, None)
    arch = offered.label.arch if offered else archs.get(failure.suite, "")
    reason = describe_failure(failure, arch)
    if offered:
        yield (offered.being(Certainty.ON_REQUEST) if is_settled or offered.proved is False else offered)
    elif failure.case:
        skip = SkipTest(CaseId(failure.suite, failure.cls, failure.case), arch)
        yield limit_fix(Proposal(skip, reason, (), Certainty.ON_REQUEST), failure.when)
    # Beside a build that passed, the runner's bare word on a suite is all that there is to go by.
    is_bare = cause.verdict is Verdict.NEW and cause.id == NO_ERROR and build.run.failed_tests is None
    certainty = Certainty.LAST_RESORT if is_bare and has_success and not failure.case else Certainty.ON_REQUEST
    suite = build.context.software.exclusion_name(failure.suite, build.context.target.version)
    yield Proposal(Exclusion(suite, arch), reason, (), certainty)


def _propose_known(cause: Cause, is_settled: bool, revision: Revision) -> Generator[Proposal, None, bool]:
    """Propose the fixes in turn, and tell whether one is in the easyconfig by then. The rest can still be named."""
    for choices in group_by_source(fix for fix in cause.proposals if fix.rank.basis < Basis.TRIAL):
        yield from (proposal.being(Certainty.MOOT) for choice in choices for proposal in choice)
        if is_settled:
            yield from (proposal.being(Certainty.ON_REQUEST) for proposal in best_of(choices, revision))
            continue
        disproved = [choice[0] for choice in choices if choice[0].proved is False]
        for proposal in disproved:
            if proposal.standing is Standing.OTHER_ERROR:
                yield proposal.being(Certainty.LAST_RESORT)
            else:
                revision.warnings.append(f"{proposal.change} is no cure: {proposal.proof}")
        fitting = [
            choice for choice in choices if choice[0] not in disproved and _fits(choice[0], revision) is not False
        ]
        if not fitting:
            continue
        best = best_of(fitting, revision)
        for proposal in best:
            yield proposal.sure_if(bool(proposal.proved or (proposal.is_sure and _fits(proposal, revision))))
        is_settled = is_in(best, revision)
    return is_settled


def _propose_discovery(
    proposal: Proposal, cause: Cause, is_settled: bool, revision: Revision, policy: Policy
) -> Generator[Proposal, None, bool]:
    """Propose it, as a patch once it is accepted, and tell whether the failure has a fix by then."""
    fix, proposal = proposal.fix, _held_back(proposal, cause, policy)
    if is_settled:
        is_proved = any(other.proved and other.fix.is_in(revision) for other in cause.proposals)
        proposal = proposal.being(Certainty.ON_REQUEST if is_proved else Certainty.LAST_RESORT)
    if not (policy.wants(proposal, revision) and policy.accepts(proposal)):
        yield proposal
        return is_settled or fix.is_in(revision)
    yield proposal.being(Certainty.MOOT)
    if not fix.is_in(revision) and (patch := fix.patch(revision, proposal.reason)):
        yield proposal._replace(fix=patch, certainty=Certainty.ASKED)
    return True


def _fits(proposal: Proposal, revision: Revision) -> bool | None:
    """A patch of another version has to apply here, to what it meant. None if that cannot be tried."""
    if not proposal.is_foreign or proposal.fix.is_in(revision):
        return proposal.applies is not False or proposal.fix.is_in(revision)
    name, source = proposal.label.value, revision.patched_source()
    return applies(revision.finder.read(name), name, source) if source else None


def _checked_exclusion(proposal: Proposal, revision: Revision, policy: Policy) -> Proposal:
    suite, warn = proposal.label.value, revision.warnings.append
    if not policy.wants(proposal, revision) or proposal.fix.is_in(revision):
        return proposal
    tests = revision.tests() if revision.workspace.sources.named else None
    suites = tests.suite_names() if tests else None
    if not suites:
        warn(f"excluding {suite} also drops each suite whose name begins so; --source would list them")
    elif suite not in suites:
        warn(f"{suite} fails, but {revision.software.runner} knows no such suite{did_you_mean(suite, suites)}")
        return proposal.being(Certainty.MOOT)
    elif (others := dropped_with(suite, suites)) and not policy.accepts(proposal):
        warn(f"excluding {suite} also drops {listing(others, 10)}")
    return proposal


def _skip_patches(cases: dict[CaseId, Proposal], arch: str, revision: Revision, policy: Policy) -> Iterator[Proposal]:
    """Make one patch for the cases of a suite that --accept names, and one for the rest."""
    cases = {
        case: skip
        for case, skip in cases.items()
        if not policy.rejects(skip, revision) and (skip.certainty is not Certainty.ON_REQUEST or policy.names(skip))
    }
    if not cases:
        return
    # An id from a log is of a real test, whether or not the source can confirm it.
    named = {tests_of(revision).confirm(case)[0]: skip for case, skip in cases.items() if policy.names(skip)}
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
                rest[tests_of(revision).confirm(case)[0]] = proposal
        except EcgenError as error:
            revision.warnings.append(error.message)
    for certainty in (Certainty.GUESS, Certainty.LAST_RESORT):
        alike = {case: proposal for case, proposal in rest.items() if proposal.certainty is certainty}
        yield from _skip_patch(alike, arch, revision, certainty)


def _skip_patch(
    cases: dict[CaseId, Proposal], arch: str, revision: Revision, certainty: Certainty
) -> Iterator[Proposal]:
    reasons = {proposal.reason for proposal in cases.values()}
    reason = reasons.pop() if len(reasons) == 1 else fails_on(arch)
    when = next((proposal.when for proposal in cases.values()), ())
    links = tuple(dict.fromkeys(link for proposal in cases.values() for link in proposal.links))
    if patch := skip_patch(revision, list(cases), reason, links, arch, when):
        proposal = Proposal(patch, skip_reason(patch, reason), links, certainty, when=when)
        if all(skip.proved for skip in cases.values()):
            proposal = proposal._replace(
                proved=True, proof="; ".join(skip.proof for skip in cases.values()), effect=Effect.SKIPPED
            )
        yield proposal


def with_suites(run: Run, tests: Tests) -> Run:
    """Give each case its suite. The easyblock lists the two apart, and the source tells which go together."""
    if all(failure.suite for failure in run.failures):
        return run
    suites = list(dict.fromkeys(failure.suite for failure in run.failures if failure.suite))
    failures = [placed for failure in run.failures for placed in _place_in_suites(failure, suites, tests)]
    # A suite whose cases are known now needs no failure of its own, unless it also crashed.
    named = {failure.suite for failure in failures if failure.case} - set(run.uncounted)
    return run._replace(failures=[test for test in failures if test.case or test.signal or test.suite not in named])


def _place_in_suites(failure: Failure, suites: list[str], tests: Tests) -> list[Failure]:
    """List the failure once for each failed suite that has the case."""
    if failure.suite or not failure.case:
        return [failure]
    having = [suite for suite in suites if tests.file_of(CaseId(suite, failure.cls, failure.case))]
    return [failure._replace(suite=suite) for suite in having] or [failure]
