"""What the knowledge has for a failure or a failed step, unless the error says otherwise."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ecgen.decide.catalogue import Alternative, alternatives
from ecgen.diagnosis.model import SKIPPABLE, Basis, Remedy, breaks_the_build
from ecgen.diagnosis.setting import Setting
from ecgen.diagnosis.symptoms import Fit, Match, Symptoms
from ecgen.diagnosis.upstream import UpstreamPatches
from ecgen.fixes.base import Reach
from ecgen.fixes.exclusion import Exclusion
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.schema import Entry
from ecgen.logs.errors import Explanation
from ecgen.logs.model import Failure
from ecgen.results import CauseKind, Step
from ecgen.target import Host


class Signs(NamedTuple):
    """What a failure's error says by itself, before any knowledge."""

    failure: Failure
    error: str | None  # its exception, or else how it died
    signature: str = ""
    explanation: Explanation | None = None
    is_telling: bool = False
    is_widespread: bool = False  # unrelated tests of several suites have it

    @property
    def kind(self) -> CauseKind:
        return self.explanation.kind if self.explanation else CauseKind.UNKNOWN

    @property
    def is_crash(self) -> bool:
        return bool(self.failure.signal or self.failure.timed_out)


def steps_of(entry: Entry) -> list[Step]:
    """Where it can show."""
    return [entry.step] if isinstance(entry.step, Step) else entry.step or list(Step)


class Remedies:
    """Looks up the failures of one target."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.patches = UpstreamPatches(setting)
        entries = setting.knowledge.entries_for(setting.target.version)
        self._symptoms = Symptoms([entry for entry in entries if Step.TEST in steps_of(entry)], setting.target.version)

    def from_entries(self, signs: Signs, host: Host) -> tuple[list[Remedy], list[Entry]]:
        """The remedies, best first, and the entries that fit but for what the log does not tell."""
        remedies, perhaps = [], []
        for match in self._symptoms.matches(signs.failure):
            entry = match.entry
            verdict = holds(entry.when, self._setting.target, host)
            if verdict is False or self._says_otherwise(signs, match):
                continue
            # A suite alone says little. Any of a thousand cases may have failed.
            knows_version = version_holds(entry.when, self._setting.target.version) is True
            if verdict or match.fit is not Fit.SUITE or (entry.fixes and knows_version):
                remedies.append(self.of_entry(match, verdict))
            else:
                perhaps.append(entry)
        return in_order(remedies), perhaps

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
        is_shipped = entry.id not in self._setting.knowledge.site_entries
        return is_shipped and (signs.is_telling or (signs.kind is not CauseKind.UNKNOWN and not entry.tolerated))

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
        is_shipped = entry.id not in self._setting.knowledge.site_entries
        is_general = not (match.symptom.suite or match.symptom.case)
        return Remedy(basis, choices, is_sure, entry, (is_shipped, is_general, not entry.fixes, verdict is None))

    def _for_this_version(self, entry: Entry) -> list[Alternative]:
        """An entry for any version may list the patch of each. The one that upstream has here comes first."""
        choices = alternatives(entry, self._setting.target.version)
        if version_holds(entry.when, self._setting.target.version) and entry.when.version and not entry.on_failure:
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
        setting = self._setting
        suite = setting.software.exclusion_name(failure.suite or "", setting.target.version)
        for arch in dict.fromkeys(arch for seen in setting.siblings for arch in seen.exclusions):
            holders = [seen for seen in setting.siblings if suite in seen.exclusions.get(arch, ())]
            if holders and (not arch or host.arch in (None, arch)):
                proposal = setting.reasons.explain(Exclusion(suite, arch), holders[:3])
                is_sure = setting.upstream in holders or not failure.case
                yield Remedy(Basis.SIBLING_EXCLUSION, [[proposal]], is_sure, rank=(bool(arch),))

    def tried(self, remedies: Iterable[Remedy]) -> tuple[Remedy, ...]:
        """In order, with each patch tried on the source if there is one."""
        if self._setting.workspace.sources.named is None:
            return tuple(in_order(remedies))
        return tuple(
            remedy._replace(alternatives=[list(map(self._setting.tried, group)) for group in remedy.alternatives])
            for remedy in in_order(remedies)
        )


def in_order(remedies: Iterable[Remedy]) -> list[Remedy]:
    return sorted(remedies, key=lambda remedy: (remedy.basis, remedy.rank))
