"""Finds the smallest round tolerance with which a case passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context

from msgspec.structs import replace

from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.fixes import may_skip
from ecgen.errors import EcgenError
from ecgen.fixes.tolerance import Tolerance
from ecgen.results import MAX_TOLERANCE, Effect
from ecgen.trials.model import Difference, Ending

MAX_ROUNDS = 6  # a case stops at its first bad comparison, so each round may show another
_MAX_FACTOR = 100  # times what the test allowed
_LEAST_ALLOWED = 1e-7  # what the factor applies to, where a test allowed less or nothing
_HEADROOM = 1.1  # the next machine will not miss by just the same
_CAP = f"{_MAX_FACTOR} times what the test allows, and {MAX_TOLERANCE} at most"


def find(search: Search) -> Iterator[Proposal]:
    """Widen the tolerance for the causes that a skip is for, since it too gives up a little of a test."""
    measure, trial = search.tests.runner().difference, search.first_trial
    if not (search.test.case and may_skip(search.cause) and measure(trial.text)):
        return
    fix = Tolerance(search.test)
    differences: list[Difference] = []
    while len(differences) < MAX_ROUNDS:
        difference = measure(trial.text) if trial.ending is Ending.FAILED else None
        if difference is None:
            raise EcgenError(f"it ends in no comparison that a tolerance reaches: {trial.message}")
        differences.append(difference)
        fix = _widen_tolerance(fix, difference, differences[0])
        effect, trial = search.try_once(fix)
        if effect is None:
            raise EcgenError(trial.message)
        if effect is Effect.PASSES:
            yield Proposal(fix, f"{fix.summary}. Measured: {'; then '.join(map(str, differences))}")
            return
    raise EcgenError(f"it still fails after {MAX_ROUNDS} rounds")


def round_up(value: float) -> float:
    """Round a number up to one significant digit."""
    return float(Context(prec=1, rounding=ROUND_CEILING).create_decimal(f"{value:.12g}"))


def _widen_tolerance(tolerance: Tolerance, difference: Difference, first: Difference) -> Tolerance:
    """Widen the part that has to grow less, within the cap. Either part alone would cover the difference."""
    if difference.is_of_integers or not math.isfinite(difference.absolute):
        raise EcgenError("the values that differ are integers, NaN or infinite")
    if difference.atol < tolerance.atol or difference.rtol < tolerance.rtol:
        raise EcgenError("a wider tolerance does not reach this comparison")
    atol = round_up(_HEADROOM * difference.absolute)
    rtol = round_up(_HEADROOM * difference.relative)
    options = []
    for needed, allowed, wider in (
        (atol, first.atol, replace(tolerance, atol=max(atol, tolerance.atol))),
        (rtol, first.rtol, replace(tolerance, rtol=max(rtol, tolerance.rtol))),
    ):
        growth = needed / max(allowed, _LEAST_ALLOWED)
        if wider != tolerance and needed <= MAX_TOLERANCE and round(growth, 6) <= _MAX_FACTOR:
            options.append((growth, wider))
    if not options:
        raise EcgenError(f"{difference} is beyond the cap of {_CAP}")
    return min(options, key=lambda option: (option[0], option[1].atol))[1]
