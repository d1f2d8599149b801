"""Looks for a condition that explains the failure, so that the test is skipped only where it cannot pass."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.fixes import may_skip
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.skip_test import SkipTest, fails_on
from ecgen.patches.apply import PatchedSource
from ecgen.results import CauseKind, Effect
from ecgen.software import KNOWN
from ecgen.when import LACKS, parse_conditions

MOST_TRIALS = 3


def find(search: Search) -> Iterator[Proposal]:
    """Yield the first likely skip whose conditions hold on this machine, which its trial shows."""
    if not search.test.case:
        return
    reasons: dict[tuple[str, ...], str] = {}
    for spellings, reason in (*_read_later_releases(search), *_read_error(search)):
        with suppress(EcgenError):  # --when cannot say all that code can
            reasons.setdefault(parse_conditions(spellings), reason)
    for when, reason in islice(reasons.items(), MOST_TRIALS):
        skip = SkipTest(search.test, when=when)
        if search.try_once(skip).effect is Effect.SKIPPED:
            yield Proposal(skip, f"{fails_on('', when)}: {reason}", when=when)
            return


def _read_later_releases(search: Search) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the conditions under which later releases have come to skip the test."""
    present = search.tests.find_skips(search.test)
    for release in search.newer:
        with suppress(EcgenError):  # the test may be gone
            skips = KNOWN.tests(PatchedSource(release.source)).find_skips(search.test)
            yield from ((when, f"{release.name} skips it then") for when in skips if when and when not in present)


def _read_error(search: Search) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield what the error points to, unless the machine is to be mended or a dependency would do."""
    cause, error = search.cause, search.first_trial.message
    has_dependency = any(isinstance(proposal.fix, SetDependency) for proposal in cause.proposals)
    is_built_so = cause.kind in (CauseKind.DEPENDENCY, CauseKind.SETTING) and not has_dependency
    if not (may_skip(cause) or (is_built_so and not cause.is_widespread)):
        return
    own = {LACKS + name for name in search.context.software.own_packages}
    for condition in search.tests.guess_conditions(search.test, error):
        if condition not in own:
            yield (condition,), error[:150]
