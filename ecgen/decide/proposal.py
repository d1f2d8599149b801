"""What every source of fixes yields, and how the fixes in both layers of the knowledge become that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import NamedTuple, cast

from ecgen import fixes
from ecgen.fixes.base import Fix, Label, Reach
from ecgen.kb.conditions import architectures, holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import Entry, Observation, PatchFacts
from ecgen.results import Change, Effect
from ecgen.target import Host, Target
from ecgen.text import listing
from ecgen.workspace.revision import Revision


class Certainty(Enum):
    """How sure a source is of a fix."""

    ASKED = auto()  # the user gave it
    SURE = auto()
    GUESS = auto()
    LAST_RESORT = auto()  # suggested, but `--accept all` does not take it
    ON_REQUEST = auto()  # not worth a word, unless --accept names it
    MOOT = auto()  # nothing to do, but its id is no typing error


class Basis(IntEnum):
    """What links a fix to a failure. The narrowest and best attested come first."""

    ENTRY_FOR_ERROR = auto()
    PATCH_NAMED_AFTER_TEST = auto()
    ENTRY_FOR_CASE = auto()
    PATCH_NAMING_TEST = auto()
    ROBOT_PATH = auto()
    PATCH_QUOTING_ERROR = auto()
    PATCH_TOUCHING_TEST = auto()
    PATCH_OF_OTHER_VERSION = auto()
    ENTRY_FOR_SUITE = auto()
    SIBLING_EXCLUSION = auto()
    PATCH_WITH_WORD = auto()
    TRIAL = auto()  # `rerun` has found it
    LAST_RESORT = auto()

    @property
    def is_entry(self) -> bool:
        return self in (Basis.ENTRY_FOR_ERROR, Basis.ENTRY_FOR_CASE, Basis.ENTRY_FOR_SUITE)


class Standing(IntEnum):
    """What the trials make of a fix, the best first."""

    CURES = auto()
    SKIPS_HERE = auto()
    SKIPS = auto()  # as the knowledge or upstream does
    NOT_PROVED = auto()
    OTHER_ERROR = auto()
    HIDES = auto()
    NO_CURE = auto()


class Rank(NamedTuple):
    """The place of a proposal among those for one failure. Those of equal rank are made together."""

    basis: Basis = Basis.LAST_RESORT
    order: tuple[object, ...] = ()  # among the entries or patches of that basis
    alternative: int = 0  # among the fixes of one entry


class Proposal(NamedTuple):
    """A fix, its reason and evidence, and how sure it is."""

    fix: Fix
    reason: str = ""
    links: tuple[str, ...] = ()
    certainty: Certainty = Certainty.GUESS
    entry: str | None = None  # the id of the curated entry that it comes from
    holders: tuple[Observation, ...] = ()  # easyconfigs that have it
    lackers: tuple[Observation, ...] = ()
    is_foreign: bool = False  # a patch that only other versions are known to have
    applies: bool | None = None  # to the source, if a patch was tried on one
    proved: bool | None = None  # by `rerun`
    proof: str = ""
    rank: Rank = Rank()
    ref: str | None = None  # the ref that it comes from; nobody has merged it, so it is never sure
    effect: Effect | None = None  # that a trial saw
    when: tuple[str, ...] = ()  # the conditions under which it skips a test or widens a tolerance
    found_by: str | None = None  # the way in which `rerun` came by it

    @property
    def label(self) -> Label:
        return self.fix.label

    @property
    def ids(self) -> set[str]:
        """The ids that options may name it by: that of its curated entry, and `KIND:VALUE`."""
        return {self.entry or self.label.id, self.label.id}

    @property
    def is_sure(self) -> bool:
        return self.certainty is Certainty.SURE

    @property
    def change(self) -> Change:
        """The proposal as it is reported."""
        label = self.label
        having = [holder.evidence for holder in self.holders]
        lacking = [f"but not in {lacker.file}" for lacker in self.lackers]
        evidence = tuple(dict.fromkeys((*self.links, *having, *lacking)))
        found_in = tuple(dict.fromkeys(holder.file for holder in self.holders))
        not_in = tuple(dict.fromkeys(lacker.file for lacker in self.lackers))
        change = Change(
            self.entry or label.id,
            label.kind,
            label.value,
            label.arch,
            self.reason,
            evidence,
            found_in,
            not_in,
            self.applies,
            self.proved,
            self.proof,
            ref=self.ref,
            effect=self.effect,
            when=self.when,
            found_by=self.found_by,
        )
        return self.fix.described(change)

    @property
    def cures(self) -> bool:
        """Whether it is proved, and the test still runs with it."""
        return bool(self.proved) and self.effect is not Effect.SKIPPED and self.fix.reach < Reach.CASE

    @property
    def hides(self) -> bool:
        """Whether it skips the test on every machine, though nobody has chosen that before."""
        skips = self.effect is Effect.SKIPPED or self.fix.reach is Reach.CASE
        return skips and self.rank.basis >= Basis.TRIAL and not (self.when or self.label.arch)

    @property
    def standing(self) -> Standing:
        if self.cures:
            return Standing.CURES
        if self.proved is None:
            return Standing.HIDES if self.hides else Standing.NOT_PROVED
        if not self.proved:
            return Standing.OTHER_ERROR if self.effect is Effect.OTHER_ERROR else Standing.NO_CURE
        if self.hides:
            return Standing.HIDES
        return Standing.SKIPS_HERE if self.when else Standing.SKIPS

    def being(self, certainty: Certainty) -> Proposal:
        return self._replace(certainty=certainty)

    def sure_if(self, condition: bool) -> Proposal:
        return self.being(Certainty.SURE if condition and not self.ref else Certainty.GUESS)

    def doubted(self, doubt: str) -> Proposal:
        return self._replace(reason=f"{self.reason}. {doubt}", certainty=Certainty.GUESS)


Alternative = list[Proposal]  # one fix of an entry, which may have several suites or architectures


def alternatives(entry: Entry, version: str | None) -> list[Alternative]:
    """Return the fixes of an entry, best first."""
    groups = [cast(Fix, fix).parts(architectures(entry.when), version) for fix in entry.fixes]
    return [[Proposal(fix, entry.reason, tuple(entry.evidence), entry=entry.id) for fix in group] for group in groups]


def is_in(alternative: Alternative, revision: Revision) -> bool:
    return all(proposal.fix.is_in(revision) for proposal in alternative)


def best_of(choices: Sequence[Alternative], revision: Revision) -> Alternative:
    """Return nothing if the easyconfig has any of them; else the first that is at hand, or else the first."""
    if any(is_in(alternative, revision) for alternative in choices):
        return []
    possible = [alternative for alternative in choices if alternative[0].fix.suits(revision)]
    for alternative in possible:
        if len(possible) == 1 or alternative[0].fix.is_at_hand(revision):
            return alternative
    return possible[0] if possible else []


@lru_cache(maxsize=1024)  # each easyconfig of a folder asks for those of all its siblings
def observed_fixes(observation: Observation) -> Mapping[Label, Fix]:
    """Return every fix of an easyconfig, in its order."""
    return {fix.label: fix for kind in fixes.KINDS for fix in kind.observed_in(observation)}


def labels_in(observations: Iterable[Observation]) -> set[Label]:
    return {label for observation in observations for label in observed_fixes(observation)}


class Reasons:
    """Says why an observed fix exists: in the words of the curated entry that has it, or else from the facts."""

    def __init__(
        self, knowledge: Knowledge, target: Target, facts: Callable[[str], PatchFacts | None] = lambda _: None
    ) -> None:
        self._facts = facts
        self._target = target
        self._entries: dict[Label, list[Entry]] = {}
        for entry in knowledge.entries_for(target.version):
            if entry.on_failure:
                continue  # its reason is that of one failure, and an easyconfig may have the fix for another
            for alternative in alternatives(entry, target.version):
                for proposal in alternative:
                    self._entries.setdefault(proposal.label, []).append(entry)

    def entry_for(self, fix: Fix) -> Entry | None:
        """Return the entry with the fix. Any of this version will do: upstream often copies a fix to other builds."""
        entries = self._entries.get(fix.label, ())
        return min(entries, key=lambda entry: holds(entry.when, self._target, Host()) is False, default=None)

    def explain(self, fix: Fix, holders: Sequence[Observation]) -> Proposal:
        if entry := self.entry_for(fix):
            return Proposal(fix, entry.reason, tuple(entry.evidence), entry=entry.id, holders=tuple(holders))
        facts = self._facts(fix.label.value)
        if facts and facts.files:
            return Proposal(fix, f"Changes {listing(facts.changes or facts.files, 2)}", holders=tuple(holders))
        return Proposal(fix, f"As in {holders[0].evidence}", holders=tuple(holders))
