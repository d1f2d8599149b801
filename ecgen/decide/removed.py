"""A fix that a commit took out of this very file was taken out on purpose."""

from __future__ import annotations

from ecgen.decide.catalogue import alternatives
from ecgen.decide.proposal import Proposal
from ecgen.workspace.revision import Revision


def was_removed(proposal: Proposal, revision: Revision) -> bool:
    """Also if that was another fix of its entry, since this one would only stand in for it."""
    if not revision.removed_code:
        return False
    fixes = [proposal.fix]
    version = revision.easyconfig.version
    for entry in revision.workspace.knowledge.entries_for(version):
        if entry.id == proposal.entry:
            others = (group for group in alternatives(entry, version) if proposal.fix not in (it.fix for it in group))
            fixes += (other.fix for group in others for other in group)
    return any(fix.was_in(revision.removed_code, revision) for fix in fixes)
