"""Names the cause of an error, from the best that is known of it."""

from __future__ import annotations

from sys import intern

from ecgen.diagnosis.model import SKIPPABLE, Cause
from ecgen.files import sha256
from ecgen.kb.schema import Entry
from ecgen.logs.errors import Explanation
from ecgen.results import CauseKind


def of_entry(entry: Entry, explanation: Explanation | None) -> Cause:
    """An entry that names no kind has that of the error, or else one that fits what it does."""
    kind = entry.kind
    if kind is None and explanation and explanation.kind is not CauseKind.UNKNOWN:
        kind = explanation.kind
    if kind is None:
        kind = CauseKind.TEST if entry.tolerated else CauseKind.UNKNOWN
    advice = entry.advice
    if advice is None and explanation and explanation.kind is kind and not (entry.fixes or entry.tolerated):
        advice = explanation.advice
    return Cause(entry.id, kind, entry.reason, advice, tuple(entry.evidence), entry=entry)


def of_explanation(explanation: Explanation, signature: str) -> Cause:
    """A broken build is one cause in whatever words it shows. The errors of tests go by their signature."""
    is_particular = explanation.kind in (*SKIPPABLE, CauseKind.BUG)
    mark = f"{explanation.summary} {signature}" if is_particular else explanation.summary
    name = f"{explanation.reader}-{sha256(mark.encode(errors='replace'))[:10]}"
    return Cause(intern(name), explanation.kind, explanation.summary, explanation.advice)
