"""Finds the fixes for a cause, and says what may be given up for it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

from ecgen.decide.catalogue import Alternative, alternatives, is_in
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis import proofs
from ecgen.diagnosis.compare import only_archs
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.group import is_telling
from ecgen.diagnosis.missing import DependencyFinder, find_modulename_fixes, missing_of
from ecgen.diagnosis.model import SKIPPABLE, Basis, Cause, Diagnosis, Fit, Match, Remedy, Signs, breaks_the_build
from ecgen.easyconfig.finder import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.fixes.base import Fix, Reach
from ecgen.fixes.dependency import DropDependency
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.in_part import InPart
from ecgen.fixes.new_patch import NewPatch
from ecgen.fixes.parameter import DropParameter
from ecgen.fixes.patch import KnownPatch
from ecgen.fixes.skip_test import SkipTest
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.schema import Entry, Observation
from ecgen.logs.model import Failure, Run
from ecgen.redaction import redact
from ecgen.results import CauseKind, Step, TrialResult, Verdict
from ecgen.software.base import Software
from ecgen.suites import CaseId
from ecgen.target import Host
from ecgen.text import natural, plain_name
from ecgen.workspace.revision import Revision
from ecgen.workspace.suppliers import Missing

_QUOTES = "Its description quotes this error"
# 'uint8_t', `count_lanes(int)', 'std::list' and [-Werror=maybe-uninitialized]
_NAME_IN_ERROR = re.compile(
    r"""(?:['"`\u2018](?:\w+(?:::|\.|/))*?|\[-W(?:error=)?)([A-Za-z_][\w-]*)(?:\.\w{1,3})?(?=['"`\u2019(\]])"""
)
_IN_MANY_NAMES = (
    "build check compile configure default error file files include install link make path setup test tests"
)
_GIVES_UP = re.compile(r"(?i)(?<![a-z])(?:skip|disable|xfail|ignore|remove.{0,40}test|exclude|mark)")


class UpstreamPatches:
    """The patches of every version, looked up for the failures of one target."""

    def __init__(self, context: BuildContext) -> None:
        self._context = context
        self._software = context.software
        # Thousands of failures may ask about the same few patches.
        self.facts = cache(context.facts)
        self.distance = cache(self._distance)
        self._proposal = cache(self._new_proposal)
        self._suites = cache(lambda name: context.software.suites_of(self.facts(name)))

    def gives_up_a_test(self, remedy: Remedy) -> bool:
        """Whether the patch silences tests, as far as its name tells."""
        return bool(_GIVES_UP.search(self._software.subject_of(remedy.alternatives[0][0].label.value)))

    def mends_only_tests(self, remedy: Remedy) -> bool:
        return self._is_of_tests(remedy.alternatives[0][0].label.value)

    def _is_of_tests(self, name: str) -> bool:
        return 0 < len(self.facts(name).files) == len(self._suites(name))

    def for_test(self, failure: Failure) -> list[Remedy]:
        found: dict[str, Remedy] = {}
        for test in self._software.functions_behind(failure.case) if failure.case else ():
            for name in self._by_test.get(test, ()):
                if name not in found and self._concerns(name, test, failure):
                    found[name] = self._for_test(name, test)
        return list(found.values())

    def for_error(self, error: str, failure: Failure | None) -> Iterator[Remedy]:
        """`error` must be a telling one."""
        for name in self._context.quotes(self._software.name).patches_quoting(error):
            yield self.for_quote(name, _QUOTES, failure)

    def for_quote(self, name: str, reason: str, failure: Failure | None) -> Remedy:
        # One that mends only other suites shows the way, but does not cure this failure.
        is_elsewhere = self._is_of_tests(name)
        if failure and failure.suite and any(self._software.runs(failure.suite, suite) for suite in self._suites(name)):
            is_elsewhere = False
        is_sure = not is_elsewhere and not _GIVES_UP.search(name) and bool(self._context.holders.get(name))
        rank = is_elsewhere, self.distance(name), name
        return Remedy(Basis.PATCH_QUOTING_ERROR, [[self._proposal(name, reason)]], is_sure, rank=rank)

    def is_foreign(self, name: str) -> bool:
        """Whether only other versions are known to have the patch."""
        holders = self._context.holders.get(name)
        return bool(holders) and all(seen.version != self._context.target.version for seen in holders or ())

    def _distance(self, name: str) -> tuple[object, ...]:
        """Sorts the patches of the nearest version first, and of the newest if there is none to be near to."""
        holders = self._holders(name)
        named = re.search(r"-([0-9]+(?:\.[0-9]+)+)[-_]", name)
        version = holders[0].version if holders else named and named[1]
        return _versions_apart(version or self._context.target.version, self._context.target.version)

    def _holders(self, name: str) -> list[Observation]:
        version, holders = self._context.target.version, self._context.holders.get(name, [])
        own = [seen for seen in holders if seen.version == version]
        return own or sorted(holders, key=lambda seen: _versions_apart(seen.version, version))

    @cached_property
    def _by_test(self) -> dict[str, list[str]]:
        """By the tests that they change, name, or are named after."""
        built, index = self._context.built, dict[str, list[str]]()
        for name in dict.fromkeys([*self._context.holders, *(built.patch_names if built else ())]):
            facts = self.facts(name)
            for test in {*facts.changes, *facts.names, *self._tests_in_name(name)}:
                index.setdefault(test, []).append(name)
        return index

    def _tests_in_name(self, name: str) -> list[str]:
        return re.findall(r"(?<![A-Za-z0-9])test_\w+", self._software.subject_of(name))

    def _concerns(self, name: str, test: str, failure: Failure) -> bool:
        """Many suites have a `test_basic`, so the name is not enough."""
        facts = self.facts(name)
        is_named, is_in_code = test in self._tests_in_name(name), test in facts.changes
        ids = [each for each in facts.names if each.endswith(f"::{test}")]
        if ids and failure.cls and str(failure) not in ids:
            return False
        suites = self._suites(name)
        if not is_in_code and any(suite.rpartition("/")[2] == test for suite in suites):
            return False  # it is named after the suite
        is_particular = test.count("_") > 2 and (is_named or not facts.changes)
        if test != failure.case and not (is_in_code or is_particular):
            return False  # a table of skips names `test_out` for one operator, and the case may be of another
        if failure.suite is None or not suites or ids or (is_named and len(test) >= 20):
            return True
        return any(self._software.runs(failure.suite, suite) for suite in suites)

    def _for_test(self, name: str, test: str) -> Remedy:
        is_named, upstream = test in self._tests_in_name(name), self._context.upstream
        basis = Basis.PATCH_TOUCHING_TEST
        if self.is_foreign(name):
            basis = Basis.PATCH_OF_OTHER_VERSION
        elif is_named:
            basis = Basis.PATCH_NAMED_AFTER_TEST
        elif test in self.facts(name).names:
            basis = Basis.PATCH_NAMING_TEST
        proposal = self._proposal(name, f"{'Changes' if test in self.facts(name).changes else 'Names'} {test}")
        is_upstreams = upstream is not None and name in upstream.patches
        rank = (-len(test), not is_named, not is_upstreams, self.distance(name), name)
        return Remedy(basis, [[proposal]], True, rank=rank)

    def _new_proposal(self, name: str, reason: str) -> Proposal:
        holders = self._holders(name)[:3]
        if not holders:
            return Proposal(KnownPatch(name), reason)
        fix = KnownPatch(name, holders[0].patches[name], holders[0].patch_levels.get(name))
        is_foreign = self.is_foreign(name)
        if self._context.reasons.entry_for(fix):
            return self._context.reasons.explain(fix, holders)._replace(is_foreign=is_foreign)
        if is_foreign:
            reason += f", in {self._software.name} {holders[0].version}"
        return Proposal(fix, reason, holders=tuple(holders), is_foreign=is_foreign)


def _versions_apart(version: str | None, other: str | None) -> tuple[int, tuple[int, ...]]:
    numbers, wanted = ([number for number, _ in natural(text or "99")] + [0, 0] for text in (version, other))
    return abs((numbers[0] - wanted[0]) * 14 + numbers[1] - wanted[1]), tuple(-number for number in numbers)


# These do not say what is wrong, but it is hardly the test: a compiler or NCCL failed, or somebody ended the run.
_NOT_THE_TEST = ("extension-failed", "link-failed", "nccl", "interrupted")
_DISK_FULL = ("No space left on device", "Disk quota exceeded")


class Remedies:
    """Looks up the failures of one target."""

    def __init__(self, context: BuildContext) -> None:
        self._context = context
        self.patches = UpstreamPatches(context)

    def of_entry(self, match: Match, verdict: bool | None) -> Remedy:
        entry = match.entry
        choices = self._for_this_version(entry)
        excludes = bool(choices) and choices[0][0].fix.reach is Reach.SUITE
        is_for_one_machine = entry.when.cpu_target or entry.when.gpu or entry.when.gpu_count
        is_sure = not is_for_one_machine or (verdict is True and not excludes)
        if match.lacks_its_error and entry.on_failure:
            is_sure = False
        basis = Basis.ENTRY_FOR_SUITE
        if match.fit is Fit.ERROR:
            basis = Basis.ENTRY_FOR_ERROR
        elif match.fit is Fit.CASE and not excludes:
            basis = Basis.ENTRY_FOR_CASE
        is_shipped = entry.id not in self._context.knowledge.site_entries
        is_general = not (match.symptom.suite or match.symptom.case)
        return Remedy(basis, choices, is_sure, entry, (is_shipped, is_general, not entry.fixes, verdict is None))

    def _for_this_version(self, entry: Entry) -> list[Alternative]:
        """An entry for any version may list the patch of each. The one that upstream has here comes first."""
        choices = alternatives(entry, self._context.target.version)
        if version_holds(entry.when, self._context.target.version) and entry.when.version and not entry.on_failure:
            return choices
        own = [group for group in choices if not self.patches.is_foreign(group[0].label.value)]
        foreign = [[it._replace(is_foreign=True) for it in group] for group in choices if group not in own]
        return own + sorted(foreign, key=lambda group: self.patches.distance(group[0].label.value))

    def from_upstream(self, signs: Signs, kind: CauseKind, host: Host) -> list[Remedy]:
        """The patches and exclusions that suit a cause of this kind."""
        failure, patches = signs.failure, self.patches
        for_test = patches.for_test(failure)
        for_error = list(patches.for_error(signs.error, failure)) if signs.error and signs.is_telling else []
        if kind in SKIPPABLE and not signs.is_widespread:
            is_blank = not signs.is_telling and signs.kind is CauseKind.UNKNOWN
            return [*for_test, *for_error, *(self._exclusions(failure, host) if is_blank else ())]
        mending = [it for it in for_error if not patches.gives_up_a_test(it)]
        if kind is CauseKind.BUG:
            mending += [it for it in for_test if not patches.gives_up_a_test(it)]
        return mending

    def skips_of_the_case(self, signs: Signs) -> list[Remedy]:
        """Upstream's patches that give up this very case. With a cause that allows no skip, they are only named."""
        if signs.is_widespread or (breaks_the_build(signs.kind) and not signs.is_telling):
            return []
        patches = self.patches
        skips = in_order(filter(patches.gives_up_a_test, patches.for_test(signs.failure)))
        if not (skips and breaks_the_build(signs.kind)):
            return skips
        quoting = {it.alternatives[0][0].label for it in patches.for_error(str(signs.error), signs.failure)}
        return [it for it in skips if it.alternatives[0][0].label in quoting]

    def _exclusions(self, failure: Failure, host: Host) -> Iterator[Remedy]:
        context = self._context
        suite = context.software.exclusion_name(failure.suite or "", context.target.version)
        for arch in dict.fromkeys(arch for seen in context.siblings for arch in seen.exclusions):
            holders = [seen for seen in context.siblings if suite in seen.exclusions.get(arch, ())]
            if holders and (not arch or host.arch in (None, arch)):
                proposal = context.reasons.explain(Exclusion(suite, arch), holders[:3])
                is_sure = context.upstream in holders or not failure.case
                yield Remedy(Basis.SIBLING_EXCLUSION, [[proposal]], is_sure, rank=(bool(arch),))

    def tried(self, remedies: Iterable[Remedy]) -> tuple[Remedy, ...]:
        """In order, with each patch tried on the source if there is one."""
        if self._context.workspace.sources.named is None:
            return tuple(in_order(remedies))
        return tuple(
            remedy._replace(alternatives=[list(map(self._context.tried, group)) for group in remedy.alternatives])
            for remedy in in_order(remedies)
        )


def in_order(remedies: Iterable[Remedy]) -> list[Remedy]:
    return sorted(remedies, key=lambda remedy: (remedy.basis, remedy.rank))


_IN_VAIN = "That did not work, or the log is older"


def is_there(remedy: Remedy, built: Revision) -> bool:
    return any(is_in(group, built) for group in remedy.alternatives)


def why_already_fixed(failure: Failure, host: Host, remedies: Sequence[Remedy], built: Revision) -> str | None:
    if exclusion := _exclusion(failure, host, built):
        return f"The easyconfig has {exclusion}. {_IN_VAIN}"
    present = _present(remedies, built)
    if present is None:
        return None
    if isinstance(present.fix, DropDependency):
        origin = "It comes with another dependency, from PYTHONPATH or from ~/.local, or the log is older"
        return f"The easyconfig does not list {present.fix.name}. {origin}"
    if isinstance(present.fix, DropParameter):
        return f"The easyconfig does not set {present.fix.name}. A hook sets it, or the log is older"
    return f"The easyconfig has {present.change}. {_IN_VAIN}"


def _exclusion(failure: Failure, host: Host, built: Revision) -> str | None:
    suite = built.software.exclusion_name(failure.suite or "", built.easyconfig.version)
    for arch, names in built.easyconfig.exclusions.items():
        if arch and host.arch not in (None, arch):
            continue
        for name in " ".join(names).split():
            if suite.startswith(name):
                return f"the exclusion {name}" + (f" on {arch}" if arch else "")
    return None


def _present(remedies: Sequence[Remedy], built: Revision) -> Proposal | None:
    # A patch that merely touches the test, or has met the same error, was not made for this failure.
    meant = [it for it in remedies if it.basis not in (Basis.PATCH_TOUCHING_TEST, Basis.PATCH_QUOTING_ERROR)]
    if not meant or not meant[0].alternatives:
        return None
    first = meant[0]
    best = [it for it in meant if it.alternatives and (it.basis, it.rank[:1]) == (first.basis, first.rank[:1])]
    present = [it for it in best if is_there(it, built)]
    # Of two fixes that fit as well, the one that is not there yet is worth a try.
    if not present or (len(present) < len(best) and first.basis is not Basis.PATCH_OF_OTHER_VERSION):
        return None
    return next(group[0] for group in present[0].alternatives if is_in(group, built))


class FixFinder:
    """Gives the failed step and each failed test of one run its verdict and its fixes, once the cause is named."""

    def __init__(self, run: Run, runs: Sequence[Run], context: BuildContext) -> None:
        self._run = run
        self._context = context
        self._remedies = Remedies(context)
        self._advice: dict[Missing, Proposal | str | None] = {}
        self._archs = only_archs([other for other in runs if other.target.version in (None, context.target.version)])

    def _remedy_of(self, match: Match) -> Remedy:
        return self._remedies.of_entry(match, holds(match.entry.when, self._context.target, self._run.host))

    def rank(self, match: Match) -> tuple[object, ...]:
        """Sort the narrowest and best attested entry first."""
        remedy = self._remedy_of(match)
        return remedy.basis, remedy.rank

    def for_step(self, cause: Cause, match: Match | None) -> Diagnosis:
        known = [self._remedy_of(match)] if match else []
        cause, repairs = self._with_dependency(cause)
        if renamed := find_modulename_fixes(self._run, cause, self._context):
            repairs = [Remedy(Basis.ROBOT_PATH, [renamed], False)]
        quoting = self._patches_for_step(cause, has_fix=bool(repairs))
        cause = cause if known else with_quoting_patch(cause, quoting)
        built = self._context.built
        remedies = [
            it for it in [*known, *repairs, *quoting] if any(it.alternatives) and not (built and is_there(it, built))
        ]
        fixes = self._remedies.tried(remedies)
        return Diagnosis(None, cause, Verdict.KNOWN if fixes else Verdict.ADVICE, cause.told, fixes)

    @cached_property
    def _sketch(self) -> Revision | None:
        return self._context.sketch(self._run)

    def _advise_on_missing(self, missing: Missing, error: str) -> Proposal | str | None:
        if self._sketch is None:
            return None
        with suppress(EcgenError):  # such as for dependencies that cannot be determined
            return DependencyFinder(self._run, self._sketch, self._sketch is self._context.built).advise(missing, error)
        return None

    def _with_dependency(self, cause: Cause) -> tuple[Cause, list[Remedy]]:
        """Offer the dependency that installs what is missing, or correct the advice to add one."""
        missing = missing_of(cause)
        if missing is None or cause.kind is not CauseKind.DEPENDENCY or (cause.entry and cause.entry.fixes):
            return cause, []
        if missing not in self._advice:
            self._advice[missing] = self._advise_on_missing(missing, cause.error or "")
        advice = self._advice[missing]
        if isinstance(advice, Proposal):
            return cause, [Remedy(Basis.ROBOT_PATH, [[advice]], False)]
        return cause._replace(advice=advice or cause.advice), []

    def _patches_for_step(self, cause: Cause, has_fix: bool) -> list[Remedy]:
        """Find the patches that quote the error or, for lack of any fix, those named after a word of it."""
        owner = self._patch_owner()
        if owner is None or not cause.error:
            return []
        name, is_part = owner
        patches, quotes, software = self._remedies.patches, self._context.quotes(name), Software(name)
        reasons = dict.fromkeys(quotes.patches_quoting(cause.error) if is_telling(cause.error) else (), _QUOTES)
        for word in () if reasons or has_fix else _telling_words(cause, name):
            named = (
                patch
                for patch in quotes.paths
                if f"-{_in_words(word)}-" in f"-{_in_words(software.subject_of(patch))}-"
            )
            reasons |= dict.fromkeys(named, f"Its name has {word}, which the error is about")
        remedies = []
        for patch, reason in reasons.items():
            if self._context.software.has_knowledge and not is_part:
                remedy = patches.for_quote(patch, reason, None)
                if patches.gives_up_a_test(remedy) or (
                    self._run.step not in (None, Step.TEST) and patches.mends_only_tests(remedy)
                ):
                    continue
            elif self._is_listed(patch, software) or (_GIVES_UP.search(software.subject_of(patch)) and "test" in patch):
                continue
            else:
                fix = NewPatch(patch, read_bytes(quotes.paths[patch], MAX_PATCH_BYTES))
                proposal = Proposal(InPart(fix, name) if is_part else fix, reason)
                remedy = Remedy(
                    Basis.PATCH_QUOTING_ERROR, [[proposal]], False, rank=(False, patches.distance(patch), patch)
                )
            remedies.append(
                remedy if reason == _QUOTES else remedy._replace(basis=Basis.PATCH_WITH_WORD, is_sure=False)
            )
        return remedies

    def _patch_owner(self) -> tuple[str, bool] | None:
        """Name what a patch would be for, and tell whether that is an extension or component."""
        name, built = self._run.extension or self._context.software.name, self._context.built
        if built is None:
            return name, bool(self._run.extension)
        parts = [part.name for part in built.easyconfig.parts if plain_name(part.name) == plain_name(name)]
        if self._run.extension or built.easyconfig.is_bundle:
            return (parts[0], True) if len(parts) == 1 else None
        return name, False

    def _is_listed(self, patch: str, software: Software) -> bool:
        """Tell whether the easyconfig has the patch, or the same one of another version."""
        built = self._context.built
        sections = [built.easyconfig, *built.easyconfig.parts] if built else []
        listed = (
            spec.name
            for section in sections
            if plain_name(section.name) == plain_name(software.name)
            for spec in section.patches
        )
        return software.subject_of(patch) in map(software.subject_of, listed)

    def for_failure(self, signs: Signs, cause: Cause, matches: Sequence[Match], perhaps: Sequence[Entry]) -> Diagnosis:
        failure, host, built = signs.failure, self._run.host, self._context.built
        curated = list(map(self._remedy_of, matches))
        entry = curated[0].entry if curated else None
        if failure.signal == "SIGKILL":
            return Diagnosis(failure, cause, Verdict.RESOURCES, cause.told)

        # An entry that names the error settles the cause, and others about the same test then mislead.
        remedies = [it for it in curated if it.entry is entry or curated[0].basis is not Basis.ENTRY_FOR_ERROR]
        cause, dependencies = self._with_dependency(cause)
        remedies += [*dependencies, *self._remedies.from_upstream(signs, cause.kind, host)]
        remedies = proofs.with_proofs(self._remedies.tried(remedies), failure)
        if built and (reason := why_already_fixed(failure, host, remedies, built)):
            return Diagnosis(failure, cause, Verdict.ALREADY_FIXED, reason)
        if entry and remedies[0].entry is entry and not entry.fixes and not _lets_skip(entry, failure):
            is_tolerated = entry.tolerated and not signs.is_crash and failure.suite not in self._run.uncounted
            return Diagnosis(failure, cause, Verdict.TOLERATED if is_tolerated else Verdict.ADVICE, cause.told)

        remedies = [it for it in remedies if it.alternatives and not (built and is_there(it, built))]
        if entry is None:
            cause = with_quoting_patch(cause, remedies)
        if entry is None and not remedies and cause.kind not in SKIPPABLE:
            cause = with_upstreams_skip(cause, self._remedies.skips_of_the_case(signs))
        may_skip = (cause.kind in SKIPPABLE or bool(entry and entry.skippable)) and not signs.is_widespread
        last_resort = self._last_resort(signs) if may_skip and not any(map(_is_settled, remedies)) else None
        if remedies:
            reason = cause.told if remedies[0].entry else remedies[0].alternatives[0][0].reason
            return Diagnosis(failure, cause, Verdict.KNOWN, reason, tuple(remedies), last_resort)
        if entry or breaks_the_build(cause.kind):
            return Diagnosis(failure, cause, Verdict.ADVICE, cause.told, (), last_resort)
        reason = cause.told if signs.explanation else ""
        if perhaps and self._context.target.version:
            reason = f"The log does not tell whether this is {perhaps[0].id}"
        return Diagnosis(failure, cause, Verdict.NEW, reason, (), last_resort)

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
        fix: Fix = Exclusion(self._context.software.exclusion_name(failure.suite, self._context.target.version), arch)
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


def _points_elsewhere(signs: Signs) -> bool:
    if signs.failure.timed_out:  # the runner itself interrupts what hangs
        return False
    return signs.explanation is not None and signs.explanation.entry.id in _NOT_THE_TEST


def _lets_skip(entry: Entry, failure: Failure) -> bool:
    """Of an entry that has only advice: whether the test may be skipped all the same."""
    return not entry.tolerated and (entry.skippable or (entry.kind in SKIPPABLE and bool(failure.case)))


def _is_settled(remedy: Remedy) -> bool:
    best = remedy.alternatives[0][0]
    if best.proved is not None:
        return best.proved
    return remedy.is_sure and best.applies is not False and (not best.is_foreign or bool(best.applies))


def _telling_words(cause: Cause, software: str) -> list[str]:
    """List the names that an error is about, less those that the name of any patch may have."""
    missing = missing_of(cause)
    words = [*_NAME_IN_ERROR.findall(cause.error or ""), *([missing.stem] if missing else [])]
    common = [_in_words(software), *_IN_MANY_NAMES.split()]
    return [word for word in dict.fromkeys(words) if len(_in_words(word)) > 3 and _in_words(word) not in common]


def _in_words(name: str) -> str:
    return plain_name(name).strip("-")


def with_quoting_patch(cause: Cause, remedies: Sequence[Remedy]) -> Cause:
    """Where no entry knows the error, a patch that quotes it is the best lead."""
    quoting = [remedy for remedy in remedies if remedy.basis is Basis.PATCH_QUOTING_ERROR]
    if cause.kind is not CauseKind.UNKNOWN or not quoting:
        return cause
    patch = quoting[0].alternatives[0][0]
    summary = f"Upstream has met this error: {patch.label.value} quotes it"
    advice = "Add that patch, or make the same change here if it is for another version or test"
    return cause._replace(summary=summary, advice=advice, evidence=patch.change.evidence)


def with_upstreams_skip(cause: Cause, skips: Sequence[Remedy]) -> Cause:
    if not skips:
        return cause
    name = skips[0].alternatives[0][0].label.value
    return cause._replace(advice=f"{cause.advice}. Upstream skips this case with {name}, whose description says why")
