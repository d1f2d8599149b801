"""Numbers that differ: tells rounding from a wrong result, in the words of PyTorch, NumPy and unittest."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.logs.errors.lines import bare
from ecgen.logs.errors.message import Explanation
from ecgen.results import CauseKind

_COMPARISONS = (
    "are not close",
    "failed to compare as equal",
    "Not equal to tolerance",
    "not less than or equal to",
    "exceeded the margin of error",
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


class Difference(NamedTuple):
    """How far two results are apart, absolutely or relatively, and how far they may be."""

    found: float
    allowed: float

    @property
    def is_rounding(self) -> bool:
        """A few times the tolerance, or up to two digits more while that is still little."""
        return self.found <= min(5 * self.allowed, 0.5) or self.found <= min(100 * self.allowed, 0.05)


def explain(error: str, context: Sequence[str]) -> Explanation | None:
    if not _is_comparison(error, context):
        return None
    text = "\n".join([error, *map(bare, context)])
    absolute, relative = _difference(_ABSOLUTE, _ATOL, text), _difference(_RELATIVE, _RTOL, text)
    if absolute is None:
        return _UNMEASURED
    if not math.isfinite(absolute.found) or re.search(_NAN, text):
        return _NOT_FINITE
    if absolute.is_rounding or (relative and relative.is_rounding):
        return _ROUNDING
    if relative and relative.allowed >= _HALF_PRECISION and absolute.found <= min(3 * relative.allowed, 0.05):
        return _ROUNDING  # the last bits of numbers near 1, left over where they cancel
    if absolute.found >= 0.1 and (relative is None or relative.found >= 0.1):
        return _LARGE
    return _UNCLEAR


def _is_comparison(error: str, context: Sequence[str]) -> bool:
    if error == "AssertionError:":  # NumPy's message starts on the next line
        error = " ".join(context)
    return any(words in error for words in _COMPARISONS)


def _difference(found_pattern: str, allowed_pattern: str, text: str) -> Difference | None:
    found = _number(found_pattern, text)
    if found is None:
        return None
    return Difference(found, _number(allowed_pattern, text) or 0.0)


def _number(pattern: str, text: str) -> float | None:
    found = re.search(pattern, text)
    return float(next(filter(None, found.groups()))) if found else None


_ROUNDING = Explanation(
    CauseKind.TEST,
    "The result is a little over the test's tolerance, since rounding differs by BLAS, CPU and GPU",
    "Widen the tolerance of this one case with a patch. Skip it only if no small tolerance will do",
    None,
    "tolerance",
)
_UNMEASURED = Explanation(
    CauseKind.UNKNOWN,
    "Two results differ, and this text does not say by how much",
    "Look up the greatest difference in the full log. A small miss is rounding, and a patch may widen the tolerance "
    "of this case; a large one or NaN is a wrong result",
    None,
    "difference-unmeasured",
)
_UNCLEAR = Explanation(
    CauseKind.UNKNOWN,
    "The result is far over the test's tolerance, though not plainly wrong",
    "Rerun the case with full precision (`NVIDIA_TF32_OVERRIDE=0` on a GPU) or another BLAS (`FLEXIBLAS=netlib`). "
    "Widen its tolerance only if that shows rounding to be the cause",
    None,
    "difference-unclear",
)
_LARGE = Explanation(
    CauseKind.BUG,
    "The result is wrong: the difference is too large for rounding",
    "Find the faulty code before you skip anything: rerun the case with `ATEN_CPU_CAPABILITY=default` to try the "
    "vectorised code and the compiler, and with `FLEXIBLAS=netlib` to try the BLAS. Then look for an upstream patch",
    None,
    "wrong-result",
)
_NOT_FINITE = _LARGE._replace(summary="The result is wrong: it has NaN or infinity", reader="not-finite")
