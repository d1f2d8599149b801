"""Proposes what upstream's own easyconfig and the siblings have. docs/knowledge.md gives the rules."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.decide.catalogue import Reasons, labels_in, observed_fixes
from ecgen.decide.named_versions import NamedVersions
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.decide.votes import Vote, votes
from ecgen.kb.conditions import holds
from ecgen.target import Host
from ecgen.workspace.revision import Revision

ABOUT_GPUS = re.compile(r"(?i)(?<!without[-_])(?<!no[-_])(cuda|cudnn|nccl|gpu|nvrtc|cutlass)")
_CUDA_VERSION = re.compile(r"(?i)cuda[-_]?[0-9]")


def observed_proposals(revision: Revision) -> Iterator[Proposal]:
    siblings, target = revision.siblings, revision.easyconfig.target
    reasons = Reasons(revision.workspace.knowledge, target, siblings.facts)
    upstream = [siblings.upstream] if siblings.upstream else []
    for fix in (fix for seen in upstream for fix in observed_fixes(seen).values()):
        yield reasons.explain(fix, upstream).being(Certainty.SURE)
    named_versions = NamedVersions(revision)
    released = labels_in(siblings.released)
    for vote in votes(target, siblings.nearest, settled=labels_in(upstream)):
        lackers = (*upstream, *vote.lackers)
        certainty = _certainty(vote, revision, reasons, is_released=vote.fix.label in released)
        proposal = reasons.explain(vote.fix, vote.holders)._replace(lackers=lackers, certainty=certainty)
        is_new_patch = proposal.is_sure and proposal.label.kind == "patch" and not vote.fix.is_in(revision)
        doubt = named_versions.find_doubt(proposal.label.value, vote.holders) if is_new_patch else None
        yield proposal.doubted(doubt) if doubt else proposal


def _certainty(vote: Vote, revision: Revision, reasons: Reasons, is_released: bool) -> Certainty:
    target, name = revision.easyconfig.target, vote.fix.label.value
    is_from_cuda_only = not target.has_cuda and all(holder.target.has_cuda for holder in vote.holders)
    entry = reasons.entry_for(vote.fix)
    is_ruled_out = entry is not None and holds(entry.when, target, Host()) is False
    fits = not is_ruled_out and not (is_from_cuda_only and _CUDA_VERSION.search(name))
    if revision.siblings.upstream is None:
        return Certainty.SURE if vote.applies and fits else Certainty.GUESS
    # Where upstream does without the fix, it is worth a word only if it is news, or the siblings speak for it.
    is_news = not is_released and not (is_from_cuda_only and ABOUT_GPUS.search(name))
    if fits and (is_news or (vote.applies and not is_from_cuda_only)):
        return Certainty.GUESS
    return Certainty.ON_REQUEST
