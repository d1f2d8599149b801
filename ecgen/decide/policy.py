"""The one place that decides whether a proposal is applied, suggested or left."""

from __future__ import annotations

from collections.abc import Iterable

from ecgen.decide.proposal import Certainty, Proposal, alternatives
from ecgen.errors import EcgenError
from ecgen.fixes.base import Label
from ecgen.target import parse_arch
from ecgen.text import did_you_mean
from ecgen.workspace.revision import Revision

_SHALLOW = "this clone is shallow, so it is not known whether an older commit removed one of these fixes"


class Policy:
    """Sure things are applied and guesses are suggested, unless --only, --skip, --accept or --arch say otherwise."""

    def __init__(
        self,
        only: Iterable[str] = (),
        skip: Iterable[str] = (),
        accept: Iterable[str] = (),
        archs: Iterable[str] = (),
        takes_proved: bool = False,
    ) -> None:
        self._only, self._skip, self._accept = set(only), set(skip), set(accept)
        self.archs = list(dict.fromkeys(map(parse_arch, archs)))
        self._takes_proved = takes_proved
        self.takes_any_skip = "all-and-skips" in self._accept
        if self.takes_any_skip:
            self._accept.add("all")
        self._known_ids = {"all", "all-and-skips"}

    def follow(self, proposals: Iterable[Proposal], revision: Revision) -> None:
        """Decide on each in turn, so that a source sees what became of its earlier ones."""
        if self._only or self._skip or self._accept:
            self._known_ids.update(entry.id for entry in revision.workspace.knowledge.entries)
            self._known_ids.update(f"patch:{name}" for name in revision.patch_names)
        suggested: dict[Label, Proposal] = {}
        for proposal in proposals:
            self._known_ids |= proposal.ids
            if suggestion := self._decide(proposal, revision):
                suggested.setdefault(suggestion.label, suggestion)
        ranked = sorted(suggested.values(), key=lambda proposal: proposal.standing)
        revision.suggestions += [proposal.change for proposal in ranked if not proposal.fix.is_in(revision)]

    def _decide(self, proposal: Proposal, revision: Revision) -> Proposal | None:
        """Apply the proposal, leave it, or return it as a suggestion."""
        fix = proposal.fix
        if not self.wants(proposal, revision) or fix.is_in(revision):
            return None
        if proposal.certainty is Certainty.ASKED:
            _apply(proposal, revision)
            return None
        if not fix.suits(revision):
            return None
        if not self.names(proposal) and (overridden := fix.overrides(revision)):
            if proposal.is_sure:
                present, new = overridden
                revision.warnings.append(f"{present} is kept; --accept {proposal.change.id} would make it {new}")
            return None
        if proposal.is_sure and was_removed(proposal, revision):
            proposal = proposal.doubted("A commit removed it from this file")
        if proposal.is_sure and (doubt := fix.doubt(revision)):
            proposal = proposal.doubted(doubt)
        if proposal.is_sure:
            _apply(proposal, revision)
            if revision.lacks_old_commits:
                revision.warnings.append(_SHALLOW)
            return None
        if self.accepts(proposal) and _apply(proposal, revision):
            return None
        return proposal

    def wants(self, proposal: Proposal, revision: Revision) -> bool:
        """Whether the options leave it to be applied or suggested."""
        if proposal.certainty is Certainty.ASKED:
            return True
        if proposal.certainty is Certainty.MOOT or self.rejects(proposal, revision):
            return False
        if proposal.certainty is Certainty.ON_REQUEST and not self.names(proposal):
            return False
        if self.archs and proposal.label.arch not in ("", *self.archs):
            return False
        return not self._only or bool(proposal.ids & (self._only | self._accept))

    def rejects(self, proposal: Proposal, revision: Revision) -> bool:
        """Whether --skip or a comment in the easyconfig rules it out."""
        return bool(proposal.ids & (self._skip | revision.draft.original.ignored_ids))

    def names(self, proposal: Proposal) -> bool:
        return bool(proposal.ids & self._accept)

    def accepts(self, proposal: Proposal) -> bool:
        is_covered = "all" in self._accept or (self._takes_proved and bool(proposal.proved) and not proposal.hides)
        return self.names(proposal) or (is_covered and proposal.certainty is not Certainty.LAST_RESORT)

    def check_ids(self) -> None:
        """Refuse an id that no proposal had, since a mistyped one would silently apply too much or too little."""
        for option, ids in (("--only", self._only), ("--skip", self._skip), ("--accept", self._accept)):
            for unknown in sorted(ids - self._known_ids):
                hint = did_you_mean(unknown, self._known_ids)
                raise EcgenError(f"{option} {unknown}: no change or suggestion has this id{hint}")


def was_removed(proposal: Proposal, revision: Revision) -> bool:
    """Whether a commit took out the fix, or another one of its entry, for which it would only stand in."""
    if not revision.removed_code:
        return False
    version = revision.easyconfig.version
    entries = (entry for entry in revision.workspace.knowledge.entries_for(version) if entry.id == proposal.entry)
    choices = ([part.fix for part in choice] for entry in entries for choice in alternatives(entry, version))
    others = [fix for choice in choices if proposal.fix not in choice for fix in choice]
    return any(fix.was_in(revision.removed_code, revision) for fix in [proposal.fix, *others])


def _apply(proposal: Proposal, revision: Revision) -> bool:
    change = proposal.change
    is_applied = proposal.fix.apply(revision, change)
    if is_applied:
        revision.changes.append(change)
    return is_applied
