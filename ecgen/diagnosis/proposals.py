"""What a failed build adds to an update: the known fixes, and a suggestion for each new failure."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Sequence

from msgspec.structs import replace

from ecgen.decide.catalogue import best_of, is_in
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.diagnosis.notes import explain
from ecgen.diagnosis.remedies import Remedy
from ecgen.diagnosis.verdicts import Diagnosis, Triage
from ecgen.errors import EcgenError
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.skip_test import SkipTest, confirmed, fails_on, skip_patch, skip_reason
from ecgen.logs.model import Failure, Run
from ecgen.patches.placement import misplacement
from ecgen.results import Verdict
from ecgen.software.base import Tests
from ecgen.suites import SUITE_NAME, CaseId, dropped_with
from ecgen.text import did_you_mean, listing
from ecgen.workspace.revision import Revision


def diagnose_for(revision: Revision, runs: Sequence[Run]) -> list[Diagnosis]:
    knowledge, name, version = revision.workspace.knowledge, revision.software.name, revision.easyconfig.version
    runs = [_with_suites(run, revision) for run in runs]
    triage, diagnoses = Triage(runs, knowledge, revision), []
    for run in runs:
        if run.target.version in (None, version):
            diagnoses += triage.diagnose(run)
        elif run.failures:
            other = f"{name} {run.target.version}"
            revision.warnings.append(f"{run.origin} has a build of {other}, not {version}, which is not used")
    if not any(run.failures for run in runs):
        revision.warnings += [note for run in runs for note in explain(run, run.target, knowledge)][:1]
    return diagnoses


def _with_suites(run: Run, revision: Revision) -> Run:
    """The easyblock lists suites and cases apart. The source tells which go together."""
    tests = revision.tests() if any(failure.suite is None for failure in run.failures) else None
    if tests is None:
        return run
    suites = dict.fromkeys(failure.suite for failure in run.failures if failure.suite)
    failures = []
    for failure in run.failures:
        having = [suite for suite in suites if not failure.suite and _has_case(tests, suite, failure)]
        failures += [failure._replace(suite=suite) for suite in having] or [failure]
    named = {failure.suite for failure in failures if failure.case} - set(run.uncounted)
    return run._replace(failures=[it for it in failures if it.case or it.signal or it.suite not in named])


def _has_case(tests: Tests, suite: str, failure: Failure) -> bool:
    return tests.file_of(CaseId(suite, failure.cls, str(failure.case))) is not None


def fixes_for(diagnoses: Sequence[Diagnosis], revision: Revision, policy: Policy) -> Iterator[Proposal]:
    skips: dict[tuple[str, str], dict[CaseId, Proposal]] = {}
    for diagnosis in diagnoses:
        failure, narrowest = diagnosis.failure, diagnosis.narrowest
        if diagnosis.verdict not in (Verdict.KNOWN, Verdict.NEW):
            revision.warnings.append(f"{failure} ({diagnosis.verdict}): {diagnosis.cause.told}")
            case = CaseId(failure.suite or "", failure.cls, failure.case or "")
            yield from (Proposal(fix, certainty=Certainty.MOOT) for fix in (SkipTest(case), Exclusion(case.suite)))
        elif (yield from _known(diagnosis.remedies, revision)):
            continue
        elif narrowest is None:
            if not diagnosis.remedies:
                doubt = "the log does not tell which new case is of which suite"
                revision.warnings.append(f"{doubt}; --source or the XML reports would")
        elif re.fullmatch(SUITE_NAME, failure.suite or ""):
            for arch in [narrowest.label.arch] if narrowest.label.arch else policy.archs or [""]:
                fix = replace(narrowest.fix, arch=arch)
                if isinstance(fix, SkipTest):
                    skips.setdefault((fix.case.suite, arch), {})[fix.case] = narrowest._replace(fix=fix)
                else:
                    yield _checked_exclusion(narrowest._replace(fix=fix), revision, policy)
    for (suite, arch), cases in skips.items():
        if not revision.easyconfig.excludes(suite, arch):
            yield from _skips(cases, arch, revision, policy)


def _known(remedies: Sequence[Remedy], revision: Revision) -> Generator[Proposal, None, bool]:
    """Proposes them in turn. True once one is in the easyconfig."""
    for remedy in remedies:
        yield from (proposal.being(Certainty.MOOT) for group in remedy.alternatives for proposal in group)
        best, is_sure = best_of(remedy.alternatives, revision), remedy.is_sure
        if best and remedy.is_foreign:
            fits = _fits(best[0].label.value, revision)
            if fits is False:
                continue
            is_sure = bool(fits)
        yield from (proposal.sure_if(is_sure) for proposal in best)
        if is_in(best, revision):
            return True
    return False


def _fits(name: str, revision: Revision) -> bool | None:
    """Whether a patch of another version applies here, to what it meant. None if that cannot be tried."""
    source = revision.patched_source() if revision.finder.read(name) else None
    if source is None:
        return None
    result = source.attempt(revision.siblings.patch(name))
    if result.problem or misplacement(result, name):
        return False
    return None if result.unverified else True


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


def _skips(cases: dict[CaseId, Proposal], arch: str, revision: Revision, policy: Policy) -> Iterator[Proposal]:
    """One patch for the cases of a suite that --accept names, and one for the rest."""
    yield from (proposal.being(Certainty.MOOT) for proposal in cases.values())
    cases = {case: proposal for case, proposal in cases.items() if not policy.rejects(proposal, revision)}
    named = {confirmed(revision, case): proposal for case, proposal in cases.items() if policy.names(proposal)}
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
                rest[confirmed(revision, case)] = proposal
        except EcgenError as error:
            revision.warnings.append(error.message)
    yield from _skip_patch(rest, arch, revision, Certainty.GUESS)


def _skip_patch(
    cases: dict[CaseId, Proposal], arch: str, revision: Revision, certainty: Certainty
) -> Iterator[Proposal]:
    reasons = {proposal.reason for proposal in cases.values()}
    reason = reasons.pop() if len(reasons) == 1 else fails_on(arch)
    links = tuple(dict.fromkeys(link for proposal in cases.values() for link in proposal.links))
    if patch := skip_patch(revision, list(cases), reason, links, arch):
        yield Proposal(patch, skip_reason(patch, reason), links, certainty)
