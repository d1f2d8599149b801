"""Runs in; causes and proposals out. Each error is located, grouped with its like, explained, and given fixes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.explain import StepExplainer, TestExplainer, make_entry
from ecgen.diagnosis.fixes import FixFinder
from ecgen.diagnosis.group import are_unrelated, is_telling, signature
from ecgen.diagnosis.locate import StepError, add_lines, locate_errors, point_at, strip_margin
from ecgen.diagnosis.model import NO_ERROR, Cause, Diagnosed, Fit, Match, breaks_the_build
from ecgen.diagnosis.proofs import RUN_IT_ALONE, with_trial
from ecgen.files import sha256
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.schema import Entry
from ecgen.kb.symptoms import fill_in
from ecgen.logs.model import Excerpt, Failure, Line, Run
from ecgen.results import CauseKind, Outcome, Step, Verdict
from ecgen.software import KNOWN
from ecgen.target import Target
from ecgen.text import group_by
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision

_MOST_ERRORS = 10  # of one step

_UNKNOWN_OF_A_TEST = make_entry("unknown-error", CauseKind.UNKNOWN, "ecgen does not know this error", RUN_IT_ALONE)
_UNKNOWN_OF_A_STEP = replace(
    _UNKNOWN_OF_A_TEST, advice="Search the issues of EasyBuild and of the software for its text"
)
_UNKNOWN_OF_A_SUITE = replace(
    _UNKNOWN_OF_A_TEST,
    advice="No case is named. Run the suite alone, and read the traceback: if it fails on import, look for a "
    "dependency that is missing or of another version",
)
_UNKNOWN_BUT_WIDESPREAD = replace(
    _UNKNOWN_OF_A_TEST,
    reason="Unrelated tests of several suites have this error, so the fault is most likely not theirs",
    advice="Look for what they share, such as a dependency, a plugin or a setting. Skipping them would hide it",
)
_NO_ERROR = Cause(
    NO_ERROR,
    CauseKind.UNKNOWN,
    "This text shows no error for these failures",
    "Their cases and errors are in EasyBuild's full log, and in test/test-reports of the build folder. "
    "Give either to `ecgen triage`, or let `ecgen rerun` find them",
)


def diagnose_runs(runs: Sequence[Run], workspace: Workspace, built: Revision | None = None) -> list[Diagnosed]:
    """Diagnose each run. `built` is the easyconfig that the runs are of, if the user named it."""
    contexts: dict[tuple[str, Target, bool], BuildContext] = {}
    targets = {run.target for run in runs if run.target.version}
    diagnosed = []
    for run in runs:
        software, target = run.software or KNOWN.name, run.target
        own = built if built and _is_of(run, built, targets) else None
        if own:
            software, target = own.easyconfig.name, own.easyconfig.target
            run = run._replace(easyconfig=run.easyconfig or Path(own.destination.origin).name)
        elif software == KNOWN.name and not target.version and len(targets) == 1:
            (target,) = targets  # a paste among logs of one target
        key = software, target, own is not None
        if key not in contexts:
            contexts[key] = BuildContext(workspace, software, target, own)
        diagnosed.append(_diagnose_run(run, runs, contexts[key]))
    return diagnosed


def _is_of(run: Run, built: Revision, targets: set[Target]) -> bool:
    """A thread may hold builds of other versions and of other software too."""
    if run.software and run.software.lower() != built.easyconfig.name.lower():  # a draft may be named in lower case
        return False
    version = built.easyconfig.version
    return run.target.version in (None, version) or all(target.version != version for target in targets)


def _diagnose_run(run: Run, runs: Sequence[Run], context: BuildContext) -> Diagnosed:
    """Diagnose `run`, which is one of `runs`."""
    finder = FixFinder(run, runs, context)
    errors = [finder.for_step(cause, match) for cause, match in _find_causes_of_step(run, context)]
    failures = _TestDiagnoser(run, context, finder).diagnose_all(errors) if run.failures else []
    return Diagnosed(run, context, errors, failures)


def _make_cause(curated: Match | None, explanation: Match | None, unknown: Entry, mark: str) -> Cause:
    """Name a cause by the best that is known of an error, whose signature is `mark`."""
    if curated:
        return _cause_of_curated(curated, explanation)
    entry, names = (explanation.entry, explanation.names) if explanation else (unknown, {})
    kind, summary = entry.kind or CauseKind.UNKNOWN, fill_in(entry.reason, names)
    # A broken machine, or one thing that is missing, is one cause in whatever words it shows.
    is_one_fault = kind is CauseKind.MACHINE or (breaks_the_build(kind) and summary != entry.reason)
    particulars = summary if is_one_fault else f"{summary} {mark}"
    name = entry.id
    if particulars != entry.reason:
        name = intern(f"{name}-{sha256(particulars.encode(errors='replace'))[:10]}")
    advice = entry.advice and fill_in(entry.advice, names)
    return Cause(name, kind, summary, advice, tuple(entry.evidence), entry=entry if explanation else None, names=names)


def _cause_of_curated(match: Match, explanation: Match | None) -> Cause:
    """Name the cause of an entry. One that names no kind has that of the error, or else one that fits what it does."""
    entry, kind = match.entry, match.entry.kind
    if kind is None and explanation and explanation.kind is not CauseKind.UNKNOWN:
        kind = explanation.kind
    if kind is None:
        kind = CauseKind.TEST if entry.tolerated else CauseKind.UNKNOWN
    advice = entry.advice and fill_in(entry.advice, match.names)
    if advice is None and explanation and explanation.kind is kind and not (entry.fixes or entry.tolerated):
        advice = explanation.entry.advice and fill_in(explanation.entry.advice, explanation.names)
    summary = fill_in(entry.reason, match.names)
    return Cause(entry.id, kind, summary, advice, tuple(entry.evidence), entry=entry, names=match.names)


def _find_causes_of_step(run: Run, context: BuildContext) -> list[tuple[Cause, Match | None]]:
    """List the different causes that stopped a build where no test is to blame, each with its curated entry."""
    is_about_tests = bool(run.failures) and run.step in (None, Step.TEST)
    if run.outcome is Outcome.SUCCESS or (is_about_tests and run.outcome and any(test.error for test in run.failures)):
        return []
    explainer = StepExplainer(run, context)
    causes: dict[str, tuple[Cause, Match | None]] = {}
    for error in [*explainer.find_sites_error(), *locate_errors(run)]:
        curated, explanation = explainer.explain(error)
        cause = _cause_of_step(error, curated, explanation, run)
        if is_about_tests:
            counts = curated is not None or _is_behind_the_failures(cause, run)
        else:
            is_known = curated is not None or cause.kind is not CauseKind.UNKNOWN
            # Mere last words stand in for an error only if they are those of a command that failed.
            is_last_resort = bool(run.message or run.command) and run.outcome is Outcome.FAILED and not causes
            counts = is_known or (error.is_certain and not run.running) or is_last_resort
        if counts:
            causes.setdefault(cause.id, (cause, curated))
    # A site knows best, and a machine that gives out brings about other errors.
    sites = context.knowledge.site_entries
    ordered = sorted(causes.values(), key=lambda pair: (pair[0].id not in sites, pair[0].kind is not CauseKind.MACHINE))
    return ordered[:_MOST_ERRORS]


def _cause_of_step(error: StepError, curated: Match | None, explanation: Match | None, run: Run) -> Cause:
    cause = _make_cause(curated, explanation, _UNKNOWN_OF_A_STEP, signature(error.text))
    match, text, excerpt = curated or explanation, error.text, error.excerpt
    if clue := next((clue for clue in error.clues if match and clue.text == match.line), None):
        text, excerpt = strip_margin(clue.text), point_at(clue, excerpt)
    # Each failed check has its own output, and EasyBuild's other errors may have no command behind them.
    is_of_command = run.step is not Step.SANITYCHECK and (run.command or excerpt.error not in run.message)
    if cause.kind is CauseKind.UNKNOWN and is_of_command:
        excerpt = add_lines(excerpt, run.output)
    steps = [known.entry.steps[0] for known in (curated, explanation) if known and len(known.entry.steps) == 1]
    step = steps[0] if steps and not (run.extension and run.step) else None
    return cause._replace(error=text, line=excerpt.error.number, log=run.origin, step=step, excerpt=excerpt)


def _is_behind_the_failures(cause: Cause, run: Run) -> bool:
    """Tell whether an error outside the tests explains them. Tests print errors that they expect, so few do."""
    errors = [failure.error for failure in run.failures if failure.error]
    if not breaks_the_build(cause.kind) or any(error in (cause.error or "") for error in errors):
        return False
    if errors or any(failure.signal for failure in run.failures):
        ends_the_log = run.outcome is None and cause.line in [line.number for line in run.output[-3:]]
        return ends_the_log and cause.kind is CauseKind.MACHINE
    return True


class _TestDiagnoser:
    """Diagnoses the failed tests of one run."""

    def __init__(self, run: Run, context: BuildContext, finder: FixFinder) -> None:
        self._run = run
        self._context = context
        self._finder = finder
        self._explainer = TestExplainer(run, context)

    def diagnose_all(self, step_errors: Sequence[Cause]) -> list[Cause]:
        """Diagnose the failures that show an error first, since they may explain the others."""
        causes = self._mark_widespread(list(map(self._explain, self._run.failures)))
        evident = [self._diagnose(cause) if _shows_an_error(cause) else None for cause in causes]
        sweeping = _find_sweeping_fault([*step_errors, *filter(None, evident)])
        diagnosed = (known or self._diagnose_unseen(cause, sweeping) for known, cause in zip(evident, causes))
        return list(map(with_trial, diagnosed))

    def _explain(self, failure: Failure, is_widespread: bool = False) -> Cause:
        """Give the cause that a failure's error has by itself, before any knowledge of its test."""
        error = failure.error
        if failure.signal and (not error or failure.signal == "SIGKILL"):
            error = f"Received signal: {failure.signal}"
        elif failure.timed_out and not error:
            error = "The test timed out"
        if not error:
            return _NO_ERROR._replace(failures=(failure,))
        unknown = _UNKNOWN_OF_A_TEST if failure.case else _UNKNOWN_OF_A_SUITE
        explanation = self._explainer.explain(error, failure)
        cause = _make_cause(None, explanation, _UNKNOWN_BUT_WIDESPREAD if is_widespread else unknown, signature(error))
        return cause._replace(error=error, explanation=explanation, is_widespread=is_widespread, failures=(failure,))

    def _mark_widespread(self, causes: list[Cause]) -> list[Cause]:
        """Mark the failures whose error unrelated tests share, unless it is known to be the fault of each."""
        telling = (
            cause
            for cause in causes
            if is_telling(cause.error or "") or (cause.failure.signal and not cause.failure.case)
        )
        sharing = group_by(telling, _signature_of)
        widespread = {mark for mark, alike in sharing.items() if are_unrelated([cause.failure for cause in alike])}
        return [
            self._explain(cause.failure, is_widespread=True)
            if _signature_of(cause) in widespread and cause.kind is not CauseKind.TEST
            else cause
            for cause in causes
        ]

    def _diagnose_unseen(self, cause: Cause, sweeping: Cause | None) -> Cause:
        """Diagnose a failure that shows no error. In a broken build it is not put down to its test or suite."""
        if sweeping is None:
            return self._diagnose(cause)
        reason = f"The log shows no error of its own, but the build is broken. {sweeping.summary_and_advice}"
        return sweeping._replace(failures=cause.failures, reason=reason)

    def _diagnose(self, own: Cause) -> Cause:
        matches, perhaps = self._weigh_curated(own)
        cause = own
        if matches:
            cause = _cause_of_curated(matches[0], own.explanation)._replace(
                error=own.error, explanation=own.explanation, is_widespread=own.is_widespread, failures=own.failures
            )
        return self._finder.for_failure(self._locate(cause, next(iter(matches), None)), matches, perhaps)

    def _weigh_curated(self, own: Cause) -> tuple[list[Match], list[Entry]]:
        """Give the entries that fit, best first, and those that fit but for what the log does not tell."""
        matches, perhaps, target = [], [], self._context.target
        for match in self._explainer.find_curated(own.failure):
            if self._is_about_something_else(match, own):
                continue
            # A suite alone says little. Any of a thousand cases may have failed.
            entry = match.entry
            is_for_this_version = entry.fixes and version_holds(entry.when, target.version)
            if match.fit is not Fit.SUITE or is_for_this_version or holds(entry.when, target, self._run.host):
                matches.append(match)
            else:
                perhaps.append(entry)
        return sorted(matches, key=self._finder.rank), perhaps

    def _is_about_something_else(self, match: Match, own: Cause) -> bool:
        """Tell whether the error shows that an entry about this test or suite has another failure in mind."""
        entry = match.entry
        if match.fit is Fit.ERROR:
            return False
        if match.symptom.signal:
            return own.is_widespread
        if own.failure.is_crash and entry.tolerated:
            return True
        if breaks_the_build(own.kind) and own.kind is not entry.kind:
            return True
        if match.fit is Fit.CASE:
            return own.is_widespread
        if own.is_widespread or (own.kind is CauseKind.BUG and entry.kind is CauseKind.TEST):
            return True
        # A site knows its own suites. Others' word on a suite yields to an error that can be acted on.
        is_shipped = entry.id not in self._context.knowledge.site_entries
        return is_shipped and (
            is_telling(own.error or "") or (own.kind is not CauseKind.UNKNOWN and not entry.tolerated)
        )

    def _locate(self, cause: Cause, curated: Match | None) -> Cause:
        """Point at the line that shows the cause, which the test may have printed before the exception that follows."""
        failure, match = cause.failure, curated or cause.explanation
        error, line, excerpt = cause.error, failure.line, failure.excerpt if cause.id != NO_ERROR else None
        if match and match.line and (breaks_the_build(cause.kind) or not curated):
            error = match.line.strip()
            printed = self._find_line(error, excerpt)
            line, excerpt = (printed.number, point_at(printed, excerpt)) if printed else (None, excerpt)
        elif error and line and not (excerpt and excerpt.error.number == line):
            excerpt = point_at(Line(line, error), excerpt)
        return cause._replace(error=error, line=line, log=failure.file, excerpt=excerpt)

    def _find_line(self, text: str, excerpt: Excerpt | None) -> Line | None:
        own_lines = (line for line in excerpt.lines if text in line.text) if excerpt else ()
        return next(iter(own_lines), None) or self._lines_by_text.get(text)

    @cached_property
    def _lines_by_text(self) -> dict[str, Line]:
        return {line.text.strip(): line for line in reversed(self._run.output)}


def _signature_of(cause: Cause) -> str:
    return signature(cause.error or "")


def _shows_an_error(cause: Cause) -> bool:
    """Tell whether there is more than the first line of a wrapper, such as `backend='inductor' raised:`."""
    return bool(cause.error and (cause.explanation or cause.failure.details or not cause.error.endswith(":")))


def _find_sweeping_fault(causes: Sequence[Cause]) -> Cause | None:
    """Find the fault of the build that hits the most suites."""
    broken = [cause for cause in causes if breaks_the_build(cause.kind) and cause.verdict is not Verdict.RESOURCES]
    suites: dict[str, set[str | None]] = {}
    for cause in broken:
        suites.setdefault(cause.id, set()).add(cause.failure.suite if cause.failures else None)
    return max(broken, key=lambda cause: len(suites[cause.id]), default=None)
