"""A fix as it is offered for an easyconfig: with its id, its reason and its evidence."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from ecgen.kb.conditions import architectures, holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import Entry, Exclusion, Fix, Observation, PatchFacts, PatchFix, SetFlag, Variable, as_list
from ecgen.plan import Change, Key
from ecgen.target import Host, Target
from ecgen.text import listing, slug


class Offer(NamedTuple):
    fix: Fix  # an exclusion here has one suite
    change: Change

    @classmethod
    def of(
        cls, fix: Fix, reason: str, evidence: Iterable[str] = (), arch: str = "", pytorch: str | None = None
    ) -> Offer:
        if isinstance(fix, Exclusion):
            return cls(fix, Change.of("exclusion", as_list(fix.suite)[0], reason, tuple(evidence), arch))
        if isinstance(fix, Variable):
            return cls(fix, Change.of("env", f"{fix.name}={fix.value}", reason, tuple(evidence)))
        name = fix.name if isinstance(fix, PatchFix) else _recipe_name(fix, pytorch)
        return cls(fix, Change.of("patch", name, reason, tuple(evidence)))

    @property
    def key(self) -> Key:
        return self.change.key

    @property
    def ids(self) -> set[str]:
        """An offer from a curated entry answers to `KIND:VALUE` too."""
        return {self.change.id, self.change.plain_id}

    def but(self, **fields: object) -> Offer:
        return Offer(self.fix, self.change._replace(**fields))  # type: ignore[arg-type]


def _recipe_name(fix: SetFlag, pytorch: str | None) -> str:
    stem = fix.file.rpartition("/")[2].removesuffix(".py")
    return f"PyTorch-{slug(pytorch) + '_' if pytorch else ''}set-{fix.flag}-in-{stem}.patch"


@cache
def alternatives(entry: Entry, pytorch: str | None) -> list[list[Offer]]:
    """The fixes of an entry, best first. One fix is several offers if it has several suites or architectures."""
    return [
        [
            Offer.of(part, entry.reason, entry.evidence, arch, pytorch).but(id=entry.id)
            for arch in (architectures(entry.when) if isinstance(fix, Exclusion) else [""])
            for part in (map(Exclusion, as_list(fix.suite)) if isinstance(fix, Exclusion) else [fix])
        ]
        for fix in entry.fixes
    ]


def observed_fixes(observation: Observation) -> Iterable[Offer]:
    """Every fix of an easyconfig, in its order, and as yet without a reason."""
    return keyed_fixes(observation).values()


def keys_in(observations: Iterable[Observation]) -> set[Key]:
    return set[Key]().union(*map(keyed_fixes, observations))


@cache  # each easyconfig of a folder asks about each of its siblings
def keyed_fixes(seen: Observation) -> Mapping[Key, Offer]:
    offers = (
        *(Offer.of(PatchFix(name, sha256, seen.patch_levels.get(name)), "") for name, sha256 in seen.patches.items()),
        *(Offer.of(Exclusion(suite), "", arch=arch) for arch, suites in seen.exclusions.items() for suite in suites),
        *(Offer.of(Variable(name, value), "") for name, value in seen.environment.items()),
        *(Offer.of(Variable(name, value, "build"), "") for name, value in seen.build_environment.items()),
    )
    keyed: dict[Key, Offer] = {}
    for offer in offers:
        keyed.setdefault(offer.key, offer)
    return keyed


class Reasons:
    """Says why an observed fix exists: in the words of the curated entry that has it, or else from the facts."""

    def __init__(
        self, knowledge: Knowledge, target: Target, facts: Callable[[str], PatchFacts | None] = lambda _: None
    ) -> None:
        self._facts = facts
        self._target = target
        self._entries: dict[Key, list[Entry]] = {}
        for entry in knowledge.entries_for(target.version):
            for offer in (offer for group in alternatives(entry, target.version) for offer in group):
                self._entries.setdefault(offer.key, []).append(entry)

    def entry_for(self, offer: Offer) -> Entry | None:
        """One of this PyTorch version will do, for upstream often copies a fix to builds that never needed it."""
        entries = self._entries.get(offer.key, ())
        return min(entries, key=lambda entry: holds(entry.when, self._target, Host()) is False, default=None)

    def explain(self, offer: Offer, holders: Iterable[Observation]) -> Offer:
        evidence = list(dict.fromkeys(holder.evidence for holder in holders))
        if entry := self.entry_for(offer):
            return offer.but(id=entry.id, reason=entry.reason, evidence=(*entry.evidence, *evidence))
        facts = self._facts(offer.change.value) if isinstance(offer.fix, PatchFix) else None
        reason = (
            f"Changes {listing(facts.changes or facts.files, 2)}" if facts and facts.files else f"As in {evidence[0]}"
        )
        return offer.but(reason=reason, evidence=tuple(evidence))
