"""What every source of fixes yields."""

from __future__ import annotations

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from ecgen.fixes.base import Fix, Label, Reach
from ecgen.kb.schema import Observation
from ecgen.results import Change, Effect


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
        return self.being(Certainty.SURE if condition else Certainty.GUESS)

    def doubted(self, doubt: str) -> Proposal:
        return self._replace(reason=f"{self.reason}. {doubt}", certainty=Certainty.GUESS)
