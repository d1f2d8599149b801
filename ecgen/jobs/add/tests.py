"""`--exclude`, `--tolerance` and `--skip-test`: what each means for one easyconfig."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ecgen.decide.proposal import Proposal
from ecgen.errors import EcgenError
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.skip_test import confirmed, fails_on, skip_patch, skip_reason, tests_of
from ecgen.fixes.tolerance import Tolerance
from ecgen.suites import CaseId, parse_suite
from ecgen.workspace.revision import Revision


def for_exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str]) -> Iterator[Proposal]:
    software = revision.software
    for arch in archs:
        for spelling in spellings:
            suite = software.exclusion_name(parse_suite(spelling), revision.easyconfig.version)
            if suite != spelling:
                revision.warnings.append(f"{spelling!r} is taken as {suite}, the name that {software.runner} knows")
            yield Proposal(Exclusion(suite, arch), fails_on(arch))


def for_tolerances(
    revision: Revision, tolerances: Sequence[Tolerance], archs: Sequence[str], reason: str
) -> Iterator[Proposal]:
    for tolerance in tolerances:
        case = confirmed(revision, tolerance.case)
        if doubt := tests_of(revision).confirm_tolerance(case, tolerance.atol, tolerance.rtol):
            revision.warnings.append(doubt)
        for arch in archs:
            _refuse_excluded(revision, case.suite, arch)
            fix = replace(tolerance, case=case, arch=arch)
            why = f"{fix.summary}. {reason or fails_on(arch)}"
            if patch := fix.patch(revision, why):
                yield Proposal(patch, why)


def for_skips(revision: Revision, cases: Sequence[CaseId], archs: Sequence[str], reason: str) -> Iterator[Proposal]:
    for suite in dict.fromkeys(case.suite for case in cases):
        ids = [confirmed(revision, case) for case in cases if case.suite == suite]
        for arch in archs:
            _refuse_excluded(revision, suite, arch)
            why = reason or fails_on(arch)
            if patch := skip_patch(revision, ids, why, (), arch):
                yield Proposal(patch, skip_reason(patch, why))


def _refuse_excluded(revision: Revision, suite: str, arch: str) -> None:
    if revision.easyconfig.excludes(suite, arch):
        cause = f"excludes all of {suite}, so a patch for one case would do nothing"
        raise EcgenError(f"{cause}; first run `ecgen remove --exclude {suite}`", revision.place.origin)
