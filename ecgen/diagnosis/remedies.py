"""What the knowledge has for one failure: curated entries, upstream's patches, and the exclusions of siblings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from ecgen.decide.catalogue import Alternative, Reasons, alternatives
from ecgen.decide.proposal import Proposal
from ecgen.fixes.base import Reach
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.patch import KnownPatch
from ecgen.kb.conditions import holds, version_holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import Entry, Observation, PatchFacts, Symptom, as_list
from ecgen.logs.model import Failure
from ecgen.software import KNOWN
from ecgen.target import Host, Target
from ecgen.text import natural
from ecgen.workspace.revision import Revision

# The narrowest and best attested come first.
NAMED_PATCH, CURATED_CASE, TOUCHING_PATCH, FOREIGN_PATCH, CURATED_SUITE, SIBLING_EXCLUSION = range(6)


class Remedy(NamedTuple):
    """One thing that the knowledge has for a failure."""

    rank: tuple[object, ...]
    alternatives: list[Alternative]  # none for advice, and for what is tolerated
    is_sure: bool
    entry: Entry | None = None
    is_foreign: bool = False  # a patch of another version


class _Patch(NamedTuple):
    """A patch, and who lists it."""

    name: str
    facts: PatchFacts
    holders: list[Observation]


class Remedies:
    """Looks up the failures of one target."""

    def __init__(self, knowledge: Knowledge, target: Target, revision: Revision | None) -> None:
        self._knowledge = knowledge
        self._target = target
        self._revision = revision
        self._observations = revision.siblings.all if revision else knowledge.observed(target.version).easyconfigs
        self._upstream = revision.siblings.upstream if revision else knowledge.upstream_for(target, "")
        self._reasons = Reasons(knowledge, target)

    def find(self, failure: Failure, host: Host) -> list[Remedy]:
        found = [*self._curated(failure, host), *self._patching(failure), *self._excluding(failure, host)]
        return sorted(found, key=lambda remedy: remedy.rank)

    def elsewhere(self, failure: Failure, host: Host) -> list[Entry]:
        """Entries that might be about this failure, if the log told more of the build."""
        matching = (entry for entry in self._knowledge.entries if _best_match(entry, failure))
        return [entry for entry in matching if holds(entry.when, self._target, host) is None]

    def _curated(self, failure: Failure, host: Host) -> Iterator[Remedy]:
        for entry in self._knowledge.entries:
            match = _best_match(entry, failure, self._target.version)
            verdict = match and holds(entry.when, self._target, host)
            if not match or verdict is False:
                continue
            # A suite alone says little. Any of a thousand cases may have failed.
            knows_version = version_holds(entry.when, self._target.version) is True
            if verdict or match == "case" or (entry.fixes and knows_version):
                fixes = alternatives(entry, self._target.version)
                excludes = bool(fixes) and fixes[0][0].fix.reach is Reach.SUITE
                is_sure = not (entry.when.cpu_target or entry.when.gpu) or (verdict is True and not excludes)
                rank = CURATED_CASE if match == "case" and not excludes else CURATED_SUITE
                yield Remedy((rank, 0, not entry.fixes, verdict is None), fixes, is_sure, entry)

    @cached_property
    def _patches(self) -> dict[str, list[_Patch]]:
        """By the tests that they change, name, or are named after."""
        patches: dict[str, _Patch] = {}
        for version in reversed(self._knowledge.versions):
            layer = self._knowledge.observed(version)
            for seen in layer.easyconfigs:
                for name in seen.patches:
                    patches.setdefault(name, _Patch(name, layer.patches.get(name, PatchFacts()), [])).holders.append(
                        seen
                    )
        if revision := self._revision:
            for seen in (seen for seen in revision.siblings.others if seen.release is None):
                for name in seen.patches:
                    patches.setdefault(name, _Patch(name, revision.siblings.facts(name), [])).holders.append(seen)
            for spec in revision.easyconfig.patches:
                patches.setdefault(spec.name, _Patch(spec.name, revision.siblings.facts(spec.name), []))
        index: dict[str, list[_Patch]] = {}
        for patch in patches.values():
            for test in {*patch.facts.changes, *patch.facts.names, *_tests_in_name(patch.name)}:
                index.setdefault(test, []).append(patch)
        return index

    def _patching(self, failure: Failure) -> Iterator[Remedy]:
        done = set()
        for test in KNOWN.functions_behind(failure.case) if failure.case else ():
            for patch in self._patches.get(test, ()):
                is_named = test in _tests_in_name(patch.name)
                if patch.name not in done and _concerns(patch, test, failure, is_named):
                    done.add(patch.name)
                    yield self._remedy(patch, test, is_named)

    def _remedy(self, patch: _Patch, test: str, is_named: bool) -> Remedy:
        version = self._target.version
        own = [seen for seen in patch.holders if seen.version == version]
        holders = own or sorted(patch.holders, key=lambda seen: _distance(seen.version, version))
        is_foreign = bool(holders) and not own
        level = holders[0].patch_levels.get(patch.name) if holders else None
        fix = KnownPatch(patch.name, holders[0].patches[patch.name] if holders else None, level)
        verb = "Changes" if test in patch.facts.changes else "Names"
        reason = f"{verb} {test}" + (f", in {KNOWN.name} {holders[0].version}" if is_foreign else "")
        proposal = Proposal(fix, reason, holders=tuple(holders[:3]))
        if self._reasons.entry_for(fix):
            proposal = self._reasons.explain(fix, holders[:3])
        rank = FOREIGN_PATCH if is_foreign else NAMED_PATCH if is_named else TOUCHING_PATCH
        is_own = self._upstream is not None and patch.name in self._upstream.patches
        nearness = _distance(holders[0].version, version) if holders else (0, ())
        return Remedy(
            (rank, -len(test), not is_named, not is_own, nearness, patch.name),
            [[proposal]],
            not is_foreign,
            None,
            is_foreign,
        )

    def _excluding(self, failure: Failure, host: Host) -> Iterator[Remedy]:
        suite = KNOWN.exclusion_name(failure.suite or "", self._target.version)
        for arch in dict.fromkeys(arch for seen in self._observations for arch in seen.exclusions):
            holders = [seen for seen in self._observations if suite in seen.exclusions.get(arch, ())]
            if holders and (not arch or host.arch in (None, arch)):
                proposal = self._reasons.explain(Exclusion(suite, arch), holders[:3])
                yield Remedy(
                    (SIBLING_EXCLUSION, 0, bool(arch)), [[proposal]], self._upstream in holders or not failure.case
                )


def _best_match(entry: Entry, failure: Failure, version: str | None = None) -> str | None:
    """ "case" if a symptom fits by its case or message, "suite" if by its suite alone."""
    symptoms = entry.symptoms or [
        symptom for group in alternatives(entry, version) for it in group for symptom in it.fix.symptoms()
    ]
    matches = {_match(symptom, failure, version) for symptom in symptoms}
    return "case" if "case" in matches else "suite" if "suite" in matches else None


def _match(symptom: Symptom, failure: Failure, version: str | None) -> str | None:
    def fits(patterns: str | list[str] | None, *names: str | None) -> bool | None:
        if patterns is None or names[0] is None:
            return None
        return any(
            name == pattern or fnmatchcase(name or "", pattern) for name in names for pattern in as_list(patterns)
        )

    suite = fits(symptom.suite, failure.suite, KNOWN.exclusion_name(failure.suite or "", version))
    case = fits(symptom.case, failure.case)
    message = symptom.message.lower() in failure.message.lower() if symptom.message and failure.message else None
    if False in (suite, case, message) or (symptom.signal and symptom.signal != failure.signal):
        return None
    return "case" if case or message else "suite" if suite else None


def _tests_in_name(patch_name: str) -> list[str]:
    return re.findall(r"(?<![A-Za-z0-9])test_\w+", KNOWN.subject_of(patch_name))


def _concerns(patch: _Patch, test: str, failure: Failure, is_named: bool) -> bool:
    """Many suites have a `test_basic`, so the name is not enough."""
    facts = patch.facts
    ids = [name for name in facts.names if name.endswith(f"::{test}")]
    if ids and failure.cls and str(failure) not in ids:
        return False
    suites = KNOWN.suites_of(facts)
    is_in_code = test in facts.changes
    if any(suite.rpartition("/")[2] == test for suite in suites) and not is_in_code:
        return False  # it is named after the suite
    if test != failure.case and not (is_in_code or (test.count("_") > 2 and (is_named or not facts.changes))):
        return False  # a table of skips names `test_out` for one operator, and the case may be of another
    if failure.suite is None or not suites or (is_named and len(test) >= 20) or ids:
        return True
    return any(KNOWN.runs(failure.suite, suite) for suite in suites)


def _distance(version: str, other: str | None) -> tuple[int, tuple[int, ...]]:
    """Sorts the nearest version first, and the newest if there is none to be near to."""
    numbers, wanted = ([number for number, _ in natural(text or "99")] + [0, 0] for text in (version, other))
    return abs((numbers[0] - wanted[0]) * 14 + numbers[1] - wanted[1]), tuple(-number for number in numbers)
