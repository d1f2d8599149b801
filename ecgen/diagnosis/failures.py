"""Gives each failed test its cause, its verdict and the fixes that may be offered for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis import causes, proofs
from ecgen.diagnosis.already_fixed import is_there, why_already_fixed
from ecgen.diagnosis.hosts import only_archs
from ecgen.diagnosis.model import NO_ERROR, SKIPPABLE, Basis, Cause, Diagnosis, Remedy, breaks_the_build
from ecgen.diagnosis.remedies import Remedies, Signs
from ecgen.diagnosis.setting import Setting
from ecgen.diagnosis.symptoms import error_fits, names_error
from ecgen.fixes.base import Fix
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.skip_test import SkipTest
from ecgen.kb.schema import Entry
from ecgen.logs.errors import Explanation, explain_place
from ecgen.logs.meanings import Error, Meaning, meaning_of, meanings_of
from ecgen.logs.model import Failure, Run
from ecgen.redaction import redact
from ecgen.results import CauseKind, TrialResult, Verdict
from ecgen.suites import CaseId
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
# These do not say what is wrong, but it is hardly the test: a compiler or NCCL failed, or somebody ended the run.
_NOT_THE_TEST = ("extension-failed", "link-failed", "nccl", "interrupted")
_DISK_FULL = ("No space left on device", "Disk quota exceeded")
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


def diagnose_failures(run: Run, runs: Sequence[Run], setting: Setting, step: Diagnosis | None) -> list[Diagnosis]:
    """In the order of the run. Those that show an error go first, since they may explain the others."""
    if not run.failures:
        return []
    triage, signs = _Triage(run, runs, setting), _signs_of(run.failures, setting.target.cuda == NO_CUDA)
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

    def __init__(self, run: Run, runs: Sequence[Run], setting: Setting) -> None:
        self._run = run
        self._setting = setting
        self._remedies = Remedies(setting)
        self._archs = only_archs([other for other in runs if other.target.version in (None, setting.target.version)])

    def diagnose_unseen(self, signs: Signs, sweeping: Diagnosis | None) -> Diagnosis:
        """In a broken build, a failure without an error of its own is not put down to its test or suite."""
        if sweeping is None:
            return self.diagnose(signs)
        reason = f"The log shows no error of its own, but the build is broken. {sweeping.cause.told}"
        return sweeping._replace(failure=signs.failure, reason=reason)

    def diagnose(self, signs: Signs) -> Diagnosis:
        failure, host, built = signs.failure, self._run.host, self._setting.built
        curated, perhaps = self._remedies.from_entries(signs, host)
        entry = curated[0].entry if curated else None
        cause = self._at_its_line(_cause(signs, entry), signs, entry)
        if failure.signal == "SIGKILL":
            return Diagnosis(failure, cause, Verdict.RESOURCES, cause.told)

        # An entry that names the error settles the cause, and others about the same test then mislead.
        remedies = [it for it in curated if it.entry is entry or curated[0].basis is not Basis.ENTRY_FOR_ERROR]
        remedies += self._remedies.from_upstream(signs, cause.kind, host)
        remedies = proofs.with_proofs(self._remedies.tried(remedies), failure)
        if built and (reason := why_already_fixed(failure, host, remedies, built)):
            return Diagnosis(failure, cause, Verdict.ALREADY_FIXED, reason)
        if entry and remedies[0].entry is entry and not entry.fixes and not _lets_skip(entry, failure):
            is_tolerated = entry.tolerated and not signs.is_crash and failure.suite not in self._run.uncounted
            return Diagnosis(failure, cause, Verdict.TOLERATED if is_tolerated else Verdict.ADVICE, cause.told)

        remedies = [it for it in remedies if it.alternatives and not (built and is_there(it, built))]
        if entry is None:
            cause = causes.with_quoting_patch(cause, remedies)
        if entry is None and not remedies and cause.kind not in SKIPPABLE:
            cause = causes.with_upstreams_skip(cause, self._remedies.skips_of_the_case(signs))
        may_skip = (cause.kind in SKIPPABLE or bool(entry and entry.skippable)) and not signs.is_widespread
        last_resort = self._last_resort(signs) if may_skip and not any(map(_is_settled, remedies)) else None
        if remedies:
            reason = cause.told if remedies[0].entry else remedies[0].alternatives[0][0].reason
            return Diagnosis(failure, cause, Verdict.KNOWN, reason, tuple(remedies), last_resort)
        if entry or breaks_the_build(cause.kind):
            return Diagnosis(failure, cause, Verdict.ADVICE, cause.told, (), last_resort)
        reason = cause.told if signs.explanation else ""
        if perhaps and self._setting.target.version:
            reason = f"The log does not tell whether this is {perhaps[0].id}"
        return Diagnosis(failure, cause, Verdict.NEW, reason, (), last_resort)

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
        return {line.text.strip(): line.number for line in reversed(self._run.output)}

    @cached_property
    def _is_disk_full(self) -> bool:
        """Any process may crash of that."""
        errors = (text for it in self._run.failures for text in (it.error or "", *it.details))
        return any(words in text for text in errors for words in _DISK_FULL)

    def _last_resort(self, signs: Signs) -> Proposal | None:
        """The skip of one case. A suite goes as a whole only if it crashes or hangs as a whole."""
        failure = signs.failure
        if failure.suite is None or not (failure.case or signs.is_crash) or _points_elsewhere(signs):
            return None
        if not failure.case and self._is_disk_full:
            return None
        arch = self._archs.get(failure.suite, "")
        fix: Fix = Exclusion(self._setting.software.exclusion_name(failure.suite, self._setting.target.version), arch)
        if failure.case:
            fix = SkipTest(CaseId(failure.suite, failure.cls, failure.case), arch)
        return Proposal(fix, skip_reason(failure, arch), (self._run.gist,) if self._run.gist else ())


def skip_reason(failure: Failure, arch: str) -> str:
    what = "Hangs" if failure.timed_out else "Fails"
    if failure.signal:
        what = f"Dies with {failure.signal}"
    if failure.trial and failure.trial.result is TrialResult.FLAKY:
        what += " now and then"
    elif failure.trial and failure.trial.result is TrialResult.PASSES:
        what += " in the full run but not alone"
    return what + (f" on {arch}" if arch else "") + (f": {redact(failure.error)[:150]}" if failure.error else "")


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


def _points_elsewhere(signs: Signs) -> bool:
    if signs.failure.timed_out:  # the runner itself interrupts what hangs
        return False
    return signs.explanation is not None and signs.explanation.reader in _NOT_THE_TEST


def _lets_skip(entry: Entry, failure: Failure) -> bool:
    """Of an entry that has only advice: whether the test may be skipped all the same."""
    return not entry.tolerated and (entry.skippable or (entry.kind in SKIPPABLE and bool(failure.case)))


def _is_settled(remedy: Remedy) -> bool:
    best = remedy.alternatives[0][0]
    if best.proved is not None:
        return best.proved
    return remedy.is_sure and best.applies is not False and (not best.is_foreign or bool(best.applies))
