"""Finds the smallest round tolerance with which a case passes."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, Context
from typing import NamedTuple

from ecgen.results import MAX_TOLERANCE
from ecgen.suites import CaseId
from ecgen.trials.bench import TIMEOUT, Bench
from ecgen.trials.model import Difference, Ending, Trial

MAX_ROUNDS = 6  # a case stops at its first bad comparison, so each round may show another
_MAX_FACTOR = 100  # times what the test allowed
_LEAST_ALLOWED = 1e-7  # what the factor applies to, where a test allowed less or nothing
_HEADROOM = 1.1  # the next machine will not miss by just the same
_CAP = f"{_MAX_FACTOR} times what the test allows, and {MAX_TOLERANCE} at most"


class Tolerance(NamedTuple):
    """The least that each comparison is to allow. 0 leaves that part as the test has it."""

    atol: float = 0.0
    rtol: float = 0.0


class Search(NamedTuple):
    """What came of looking for a tolerance."""

    tolerance: Tolerance | None  # the case passed with it
    differences: list[Difference]  # as measured, one for each round
    refusal: str = ""  # why there is none


def smallest_tolerance(
    bench: Bench,
    case: CaseId,
    failed: Trial,
    patch_for: Callable[[Tolerance], bytes],
    timeout: float = TIMEOUT,
) -> Search:
    """Widen the tolerance of a failed case until it passes. Each round tries the very patch that would be offered."""
    trial, tolerance = failed, Tolerance()
    differences: list[Difference] = []
    while len(differences) < MAX_ROUNDS:
        difference = bench.runner.difference(trial.text) if trial.ending is Ending.FAILED else None
        if difference is None:
            return Search(None, differences, f"it ends in no comparison that a tolerance reaches: {trial.message}")
        differences.append(difference)
        if difference.is_of_integers or not math.isfinite(difference.absolute):
            return Search(None, differences, "the values that differ are integers, NaN or infinite")
        if difference.atol < tolerance.atol or difference.rtol < tolerance.rtol:
            return Search(None, differences, "a wider tolerance does not reach this comparison")
        wider = _widen_tolerance(tolerance, difference, differences[0])
        if wider is None:
            return Search(None, differences, f"{difference} is beyond the cap of {_CAP}")
        tolerance = wider
        trial = bench.patched(patch_for(tolerance)).run(case, timeout)
        if trial.ending is Ending.PASSED:
            return Search(tolerance, differences)
    return Search(None, differences, f"it still fails after {MAX_ROUNDS} rounds")


def round_up(value: float) -> float:
    """Round a number up to one significant digit."""
    return float(Context(prec=1, rounding=ROUND_CEILING).create_decimal(f"{value:.12g}"))


def _widen_tolerance(tolerance: Tolerance, difference: Difference, first: Difference) -> Tolerance | None:
    """Widen the part that has to grow less, within the cap. Either part alone would cover the difference."""
    atol = round_up(_HEADROOM * difference.absolute)
    rtol = round_up(_HEADROOM * difference.relative)
    options = []
    for needed, allowed, wider in (
        (atol, first.atol, tolerance._replace(atol=max(atol, tolerance.atol))),
        (rtol, first.rtol, tolerance._replace(rtol=max(rtol, tolerance.rtol))),
    ):
        growth = needed / max(allowed, _LEAST_ALLOWED)
        if wider != tolerance and needed <= MAX_TOLERANCE and round(growth, 6) <= _MAX_FACTOR:
            options.append((growth, wider))
    return min(options)[1] if options else None
