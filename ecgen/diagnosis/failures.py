"""Gives each failed test its cause, its verdict and the fixes that may be offered for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ecgen.diagnosis import causes, proofs
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.fixes import FixFinder
from ecgen.diagnosis.model import NO_ERROR, Cause, Diagnosis, Signs, breaks_the_build
from ecgen.diagnosis.symptoms import Fit, Match, Symptoms, error_fits, names_error, steps_of
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.schema import Entry
from ecgen.logs.errors import Explanation, explain_place
from ecgen.logs.meanings import Error, Meaning, meaning_of, meanings_of
from ecgen.logs.model import Failure, Run
from ecgen.results import CauseKind, Step, Verdict
from ecgen.target import NO_CUDA

_WIDESPREAD = 3  # suites, and different tests
_NOT_KNOWN = Explanation(
    CauseKind.UNKNOWN,
    "ecgen does not know this error",
    proofs.RUN_IT_ALONE,
    None,
    "unknown-error",
)
_NOT_KNOWN_BUT_WIDESPREAD = _NOT_KNOWN._replace(
    summary="Unrelated tests of several suites have this error, so the fault is most likely not theirs",
    advice="Look for what they share, such as a dependency, a plugin or a setting. Skipping them would hide it",
)
_NOT_KNOWN_OF_A_SUITE = _NOT_KNOWN._replace(
    advice="No case is named. Run the suite alone, and read the traceback: if it fails on import, look for a "
    "dependency that is missing or of another version"
)
_NEED_A_GPU = ("no-gpu", "cuda-missing")
_ASSUMES_A_GPU = Explanation(
    CauseKind.TEST,
    "The test needs a GPU, and this is a build without CUDA",
    "Add a patch that skips this case without a GPU",
    None,
    "assumes-gpu",
)
_NO_ERROR = Cause(
    NO_ERROR,
    CauseKind.UNKNOWN,
    "This text shows no error for these failures",
    "Their cases and errors are in EasyBuild's full log, and in test/test-reports of the build folder. "
    "Give either to `ecgen triage`, or let `ecgen rerun` find them",
)


def diagnose_failures(run: Run, runs: Sequence[Run], context: BuildContext, step: Diagnosis | None) -> list[Diagnosis]:
    """In the order of the run. Those that show an error go first, since they may explain the others."""
    if not run.failures:
        return []
    triage, signs = _Triage(run, runs, context), _signs_of(run.failures, context.target.cuda == NO_CUDA)
    shown = [triage.diagnose(each) if each.error else None for each in signs]
    broken = [it for it in filter(None, [step, *shown]) if breaks_the_build(it.cause.kind)]
    sweeping = _sweeping([it for it in broken if it.verdict is not Verdict.RESOURCES])
    diagnoses = [it or triage.diagnose_unseen(each, sweeping) for it, each in zip(shown, signs)]
    return list(map(proofs.with_trial, diagnoses))


def _error_of(failure: Failure) -> str | None:
    if failure.signal and (not failure.error or failure.signal == "SIGKILL"):
        return f"Received signal: {failure.signal}"
    if failure.timed_out and not failure.error:
        return "The test timed out"
    return failure.error


def _signs_of(failures: Sequence[Failure], is_for_cpus: bool) -> list[Signs]:
    meanings = meanings_of((error, it.details) for it in failures if (error := _error_of(it)))
    signs = [_signs_of_one(failure, meanings, is_for_cpus) for failure in failures]
    sharing: dict[str, list[Failure]] = {}
    for each in signs:
        if each.is_telling or (each.failure.signal and not each.failure.case):
            sharing.setdefault(each.signature, []).append(each.failure)
    widespread = {mark for mark, alike in sharing.items() if len(alike) >= _WIDESPREAD and _are_unrelated(alike)}
    for at, each in enumerate(signs):
        if each.signature in widespread and each.kind is not CauseKind.TEST:
            signs[at] = each._replace(is_widespread=True)
    return signs


def _signs_of_one(failure: Failure, meanings: dict[Error, Meaning], is_for_cpus: bool) -> Signs:
    error = _error_of(failure)
    if not error:
        return Signs(failure, None)
    mark, explanation, tells = meanings[error, failure.details]
    if explanation is None and not failure.signal:
        explanation = explain_place(error, failure.where)
    if is_for_cpus and explanation and explanation.reader in _NEED_A_GPU:
        explanation = _ASSUMES_A_GPU
    return Signs(failure, error, mark, explanation, tells)


def _are_unrelated(failures: Sequence[Failure]) -> bool:
    """Some suites run the same tests, as test_jit and test_jit_legacy do."""
    suites, tests = {it.suite for it in failures}, {it.case or it.suite for it in failures}
    return min(len(suites), len(tests)) >= _WIDESPREAD


def _sweeping(broken: Sequence[Diagnosis]) -> Diagnosis | None:
    """The fault of the build that hits the most suites."""
    suites: dict[str, set[str | None]] = {}
    for diagnosis in broken:
        suites.setdefault(diagnosis.cause.id, set()).add(diagnosis.failure and diagnosis.failure.suite)
    return max(broken, key=lambda it: len(suites[it.cause.id]), default=None)


class _Triage:
    """Diagnoses the failures of one run."""

    def __init__(self, run: Run, runs: Sequence[Run], context: BuildContext) -> None:
        self._run = run
        self._context = context
        self._finder = FixFinder(run, runs, context)
        entries = context.knowledge.entries_for(context.target.version)
        self._symptoms = Symptoms([entry for entry in entries if Step.TEST in steps_of(entry)], context.target.version)

    def diagnose_unseen(self, signs: Signs, sweeping: Diagnosis | None) -> Diagnosis:
        """In a broken build, a failure without an error of its own is not put down to its test or suite."""
        if sweeping is None:
            return self.diagnose(signs)
        reason = f"The log shows no error of its own, but the build is broken. {sweeping.cause.told}"
        return sweeping._replace(failure=signs.failure, reason=reason)

    def diagnose(self, signs: Signs) -> Diagnosis:
        matches, perhaps = self._matches(signs)
        entry = matches[0].entry if matches else None
        cause = self._at_its_line(_cause(signs, entry), signs, entry)
        return self._finder.for_failure(signs, cause, matches, perhaps)

    def _matches(self, signs: Signs) -> tuple[list[Match], list[Entry]]:
        """The entries that fit, best first, and those that fit but for what the log does not tell."""
        matches, perhaps, target = [], [], self._context.target
        for match in self._symptoms.matches(signs.failure):
            entry = match.entry
            verdict = holds(entry.when, target, self._run.host)
            if verdict is False or self._says_otherwise(signs, match):
                continue
            # A suite alone says little. Any of a thousand cases may have failed.
            knows_version = version_holds(entry.when, target.version) is True
            if verdict or match.fit is not Fit.SUITE or (entry.fixes and knows_version):
                matches.append(match)
            else:
                perhaps.append(entry)
        return sorted(matches, key=self._finder.rank), perhaps

    def _says_otherwise(self, signs: Signs, match: Match) -> bool:
        """Whether the error shows that an entry about this test or suite is about something else."""
        entry = match.entry
        if match.fit is Fit.ERROR:
            return False
        if match.symptom.signal:
            return signs.is_widespread
        if signs.is_crash and entry.tolerated:
            return True
        if breaks_the_build(signs.kind) and signs.kind is not entry.kind:
            return True
        if match.fit is Fit.CASE:
            return signs.is_widespread
        if signs.is_widespread or (signs.kind is CauseKind.BUG and entry.kind is CauseKind.TEST):
            return True
        # A site knows its own suites. Others' word on a suite yields to an error that can be acted on.
        is_shipped = entry.id not in self._context.knowledge.site_entries
        return is_shipped and (signs.is_telling or (signs.kind is not CauseKind.UNKNOWN and not entry.tolerated))

    def _at_its_line(self, cause: Cause, signs: Signs, entry: Entry | None) -> Cause:
        """The cause may show in what the test printed, and not in the exception that follows from it."""
        if not (signs.error and signs.failure.details) or (entry and not breaks_the_build(cause.kind)):
            return cause
        if not (entry or signs.explanation):
            return cause
        line = next((line for line in (signs.error, *signs.failure.details) if _shows(line, signs, entry)), signs.error)
        if line == signs.error:
            return cause
        return cause._replace(error=line.strip(), line=self._numbers.get(line.strip()), log=self._run.origin)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {line.text.strip(): line.number for line in reversed(self._run.framed_output)}


def _cause(signs: Signs, entry: Entry | None) -> Cause:
    if entry:
        cause = causes.of_entry(entry, signs.explanation)
    elif signs.error is None:
        cause = _NO_ERROR
    elif signs.is_widespread and signs.explanation is None:
        cause = causes.of_explanation(_NOT_KNOWN_BUT_WIDESPREAD, signs.signature)
    elif signs.failure.case is None and signs.explanation is None:
        cause = causes.of_explanation(_NOT_KNOWN_OF_A_SUITE, signs.signature)
    else:
        cause = causes.of_explanation(signs.explanation or _NOT_KNOWN, signs.signature)
    return cause._replace(error=signs.error, line=signs.failure.line, log=signs.failure.file)


def _shows(line: str, signs: Signs, entry: Entry | None) -> bool:
    if entry:
        return any(names_error(symptom) and error_fits(symptom, line.lower()) for symptom in entry.symptoms)
    return meaning_of(line, ()).explanation == signs.explanation
