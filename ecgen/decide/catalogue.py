"""The fixes in both layers of the knowledge, and the reason for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import cast

from ecgen import fixes
from ecgen.decide.proposal import Proposal
from ecgen.fixes.base import Fix, Label
from ecgen.kb.conditions import architectures, holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import Entry, Observation, PatchFacts
from ecgen.target import Host, Target
from ecgen.text import listing
from ecgen.workspace.revision import Revision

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
