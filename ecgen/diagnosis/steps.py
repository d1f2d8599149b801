"""Why a build stopped, where no test is to blame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ecgen.diagnosis import causes
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.fixes import FixFinder
from ecgen.diagnosis.model import Diagnosis, breaks_the_build
from ecgen.diagnosis.symptoms import Fit, Match, error_fits, names_error, steps_of
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Entry, Symptom
from ecgen.logs.errors import BuildError, first_error, signature
from ecgen.logs.model import Run
from ecgen.results import CauseKind, Outcome, Step

_EXCERPT = 60  # lines
_NEAR = 15  # lines on each side of an error, in which an entry's symptom may stand


class _Sighting(NamedTuple):
    """A line that has the symptom of an entry."""

    match: Match
    at: int
    rank: tuple[bool, int]


def diagnose_step(run: Run, context: BuildContext) -> Diagnosis | None:
    if run.outcome is Outcome.SUCCESS:
        return None
    lines = [line.text for line in run.framed_output]
    is_about_tests = bool(run.failures) and run.step in (None, Step.TEST)
    if is_about_tests and run.outcome and any(failure.error for failure in run.failures):
        return None
    is_excerpt = len(lines) <= _EXCERPT and not (run.failures or run.tests_began or run.running)
    error = first_error(lines, run.outcome is Outcome.FAILED and not is_about_tests, is_excerpt)
    if is_about_tests and error and not _is_behind_the_failures(error, run):
        error = None
    found = _entry_for(run, lines, error, context)
    if found is None and error is None:
        return None

    explanation = error.explanation if error else None
    if found:
        match, at, _ = found
        cause = causes.of_entry(match.entry, explanation)
        if error is None or not error_fits(match.symptom, error.text.lower()):
            cause = cause._replace(error=lines[at].strip(), line=run.framed_output[at].number)
        if explanation and explanation.kind is cause.kind is CauseKind.PATCH:
            cause = cause._replace(summary=explanation.summary, advice=explanation.advice)  # it knows which patch
    elif error:
        cause = causes.of_explanation(error.explanation, signature(error.text))
    if error and cause.error is None:
        cause = cause._replace(error=error.text, line=run.framed_output[error.index].number)
    cause = cause._replace(log=run.origin, step=explanation.step if explanation else None)
    return FixFinder(run, [run], context).for_step(cause, found.match if found else None)


def _is_behind_the_failures(error: BuildError, run: Run) -> bool:
    """Tests print errors that they expect. So one counts only if no failure has its own, or it ends the log."""
    if not breaks_the_build(error.explanation.kind) or any(it.error and it.error in error.text for it in run.failures):
        return False
    if any(failure.error or failure.signal for failure in run.failures):
        ends_the_log = run.outcome is None and error.index >= len(run.framed_output) - 3
        return ends_the_log and error.explanation.kind is CauseKind.MACHINE
    return True


def _entry_for(run: Run, lines: Sequence[str], error: BuildError | None, context: BuildContext) -> _Sighting | None:
    """The entry that has this error. A site's may name one that no reader would pick, and comes first."""
    everywhere = range(len(lines))
    near = sorted(everywhere, key=lambda at: abs(at - error.index))[: 2 * _NEAR + 1] if error else []
    is_open = error is None or error.explanation.kind is CauseKind.UNKNOWN
    sightings = []
    for entry, symptom in _symptoms_of_steps(run, error, context):
        is_shipped = entry.id not in context.knowledge.site_entries
        places = near if is_shipped and not is_open else [*near, *everywhere]
        at = next((at for at in places if error_fits(symptom, _text(lines, at, error))), None)
        if at is not None:
            distance = abs(at - error.index) if error else at
            sightings.append(_Sighting(Match(Fit.ERROR, entry, symptom), at, (is_shipped, distance)))
    return min(sightings, key=lambda it: it.rank, default=None)


def _symptoms_of_steps(run: Run, error: BuildError | None, context: BuildContext) -> Iterator[tuple[Entry, Symptom]]:
    """Those that name an error and no test, of the entries that may hold for this build."""
    step = run.step or (error.explanation.step if error else None)
    for entry in context.knowledge.entries_for(context.target.version):
        is_for_any_software = not (entry.when.version or entry.fixes)
        if not (context.software.has_knowledge or is_for_any_software):
            continue
        if (step and step not in steps_of(entry)) or holds(entry.when, context.target, run.host) is False:
            continue
        for symptom in entry.symptoms:
            if names_error(symptom) and not (symptom.suite or symptom.case or symptom.signal):
                yield entry, symptom


def _text(lines: Sequence[str], at: int, error: BuildError | None) -> str:
    """The error itself may be joined from several lines."""
    return f"{lines[at]}\n{error.text}".lower() if error and at == error.index else lines[at].lower()
