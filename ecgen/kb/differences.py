"""Numbers that differ: tells rounding from a wrong result, in the words of assert_close, NumPy and unittest."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple

from ecgen.kb.schema import Difference

COMPARISON = re.compile(
    "are not close|failed to compare as equal|Not equal to tolerance|not less than or equal to"
    "|exceeded the margin of error|AssertionError:$"
)
_NUMBER = r"(\d{1,30}(?:\.\d{0,30})?(?:e[-+]?\d{1,3})?|nan|inf)"
_ABSOLUTE = (
    rf"(?:[Aa]bsolute difference(?: among violations)?:|greatest difference was|a difference of) {_NUMBER}"
    rf"|Error: (?:tensor\()?{_NUMBER}[^\n]{{0,80}} not less than or equal"
)
_RELATIVE = rf"[Rr]elative difference(?: among violations)?: {_NUMBER}"
_ATOL = rf"[Aa]bsolute difference[^\n]{{0,120}}\(up to {_NUMBER}|atol={_NUMBER}|than or equal to {_NUMBER}"
_RTOL = rf"[Rr]elative difference[^\n]{{0,120}}\(up to {_NUMBER}|rtol={_NUMBER}"
_HALF_PRECISION = 1e-3  # the rtol of float16. That of bfloat16 is larger
_NAN = r"nan location mismatch|including [1-9]\d{0,12} nan comparisons"


class _Distance(NamedTuple):
    """How far two results are apart, absolutely or relatively, and how far they may be."""

    measured: float
    allowed: float

    @property
    def is_rounding(self) -> bool:
        """Allow a few times the tolerance, or up to two digits more while that is still little."""
        return self.measured <= min(5 * self.allowed, 0.5) or self.measured <= min(100 * self.allowed, 0.05)


@lru_cache(maxsize=8)  # the entry of each size asks in turn
def judge_difference(error: str, surroundings: str) -> Difference | None:
    """Give the size of the difference, if the error is of a comparison of numbers."""
    if not COMPARISON.search(error):
        return None
    if error.endswith("AssertionError:") and "Not equal to tolerance" not in surroundings:
        return None  # NumPy's message starts on the next line
    absolute = _read_distance(_ABSOLUTE, _ATOL, surroundings)
    relative = _read_distance(_RELATIVE, _RTOL, surroundings)
    if absolute is None:
        return Difference.UNMEASURED
    if not math.isfinite(absolute.measured) or re.search(_NAN, surroundings):
        return Difference.NOT_FINITE
    if absolute.is_rounding or (relative and relative.is_rounding):
        return Difference.ROUNDING
    if relative and relative.allowed >= _HALF_PRECISION and absolute.measured <= min(3 * relative.allowed, 0.05):
        return Difference.ROUNDING  # the last bits of numbers near 1, left over where they cancel
    if absolute.measured >= 0.1 and (relative is None or relative.measured >= 0.1):
        return Difference.LARGE
    return Difference.UNCLEAR


def _read_distance(measured_pattern: str, allowed_pattern: str, text: str) -> _Distance | None:
    measured = _read_number(measured_pattern, text)
    if measured is None:
        return None
    return _Distance(measured, _read_number(allowed_pattern, text) or 0.0)


def _read_number(pattern: str, text: str) -> float | None:
    match = re.search(pattern, text)
    return float(next(filter(None, match.groups()))) if match else None
