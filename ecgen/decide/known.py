"""Proposes every known fix for an easyconfig: the observed ones, with the curated entries laid over them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ecgen.decide.named_versions import NamedVersions
from ecgen.decide.proposal import Certainty, Proposal, Reasons, alternatives, best_of, labels_in, observed_fixes
from ecgen.fixes.base import Fix, Label, Reach
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Entry, Observation, as_list
from ecgen.patches.diff import Patch
from ecgen.target import Host, Target, parse_arch
from ecgen.text import group_by
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import age_of

ABOUT_GPUS = re.compile(r"(?i)(?<!without[-_])(?<!no[-_])(cuda|cudnn|nccl|gpu|nvrtc|cutlass)")  # fix-nccl-timeout
_CUDA_VERSION = re.compile(r"(?i)cuda[-_]?[0-9]")  # fix-build-with-CUDA-12
_CUDA_FILE = re.compile(r"(?i)\.cuh?$|(?:^|[/_])(?:cuda|cudnn|nccl)")  # aten/src/ATen/cuda/Blas.cpp
_LIMITS = ("older", "newer", "cuda")


class _Vote(NamedTuple):
    """Which siblings have a fix, and which do without."""

    fix: Fix
    holders: list[Observation]  # nearest first
    lackers: list[Observation]


def is_about_cuda(software: str, subject: str, patch: Patch) -> bool:
    """Whether the subject in a patch's name, or each file that it changes, speaks of CUDA."""
    if ABOUT_GPUS.search(software):
        return False  # the software has such a word in its name, and so have its files
    if ABOUT_GPUS.search(subject):
        return True
    return bool(patch.files) and all(_CUDA_FILE.search(diff.likely_path) for diff in patch.files)


def known_fixes(revision: Revision, archs: Sequence[str], host: Host | None = None) -> Iterator[Proposal]:
    """Yield the known fixes in upstream's order.

    `archs` are those that the user cares for, if not all. `host` is the only machine, if there is just one.
    """
    version = revision.easyconfig.version
    everything = list(_propose_observed(revision))
    observed = {proposal.label: proposal for proposal in everything if proposal.certainty is not Certainty.ON_REQUEST}
    turns = dict(observed)
    for entry in revision.workspace.knowledge.entries_for(version):
        if not entry.on_failure:
            _overlay_entry(entry, revision, host or _assume_host(entry, archs), observed, turns)
            if host and _is_for_other_hosts(entry, revision.easyconfig.target, host):
                for label in [label for label, proposal in turns.items() if proposal.entry == entry.id]:
                    del turns[label]
                    observed.pop(label, None)
        for alternative in alternatives(entry, version):
            yield from (proposal.being(Certainty.MOOT) for proposal in alternative)
    yield from turns.values()
    for proposal in everything:
        yield proposal if proposal.certainty is Certainty.ON_REQUEST else proposal.being(Certainty.MOOT)

    exclusions = [proposal.change for proposal in turns.values() if proposal.fix.reach is Reach.SUITE]
    has_excluded = any(change in revision.changes for change in exclusions)
    if has_excluded and not revision.siblings.all and not revision.workspace.sources.named:
        unknown = f"no easyconfig of {revision.software.name} {version} is known"
        revision.warnings.append(f"{unknown}, so confirm the suite names with `ecgen check --source`")


def _propose_observed(revision: Revision) -> Iterator[Proposal]:
    """Yield the fixes of upstream's easyconfig for this very target, and then those of the other siblings."""
    siblings, target = revision.siblings, revision.easyconfig.target
    reasons = Reasons(revision.workspace.knowledge, target, siblings.facts)
    upstream = [siblings.upstream] if siblings.upstream else []
    for fix in observed_fixes(upstream[0]).values() if upstream else ():
        yield reasons.explain(fix, upstream).being(Certainty.SURE)
    named_versions = NamedVersions(revision)
    released = labels_in(siblings.released)
    for vote in _collect_votes(siblings.nearest, settled=labels_in(upstream)):
        certainty = _judge_vote(vote, revision, reasons, is_released=vote.fix.label in released)
        proposal = reasons.explain(vote.fix, vote.holders)
        proposal = proposal._replace(lackers=(*upstream, *vote.lackers), certainty=certainty)
        is_new_patch = proposal.is_sure and proposal.label.kind == "patch" and not vote.fix.is_in(revision)
        if is_new_patch and (doubt := named_versions.find_doubt(proposal.label.value, vote.holders)):
            proposal = proposal.doubted(doubt)
        yield proposal


def _collect_votes(nearest: Sequence[Observation], settled: set[Label]) -> Iterator[_Vote]:
    """Yield a vote on each fix that a sibling has and that is not settled, in the order of the nearest."""
    holdings = ((sibling, fix) for sibling in nearest for fix in observed_fixes(sibling).values())
    for label, pairs in group_by(holdings, lambda pair: pair[1].label).items():
        if label not in settled:
            holders = [sibling for sibling, _ in pairs]
            yield _Vote(pairs[0][1], holders, [sibling for sibling in nearest if sibling not in holders])


def _judge_vote(vote: _Vote, revision: Revision, reasons: Reasons, is_released: bool) -> Certainty:
    target, name = revision.easyconfig.target, vote.fix.label.value
    is_from_cuda_only = not target.has_cuda and all(holder.target.has_cuda for holder in vote.holders)
    entry = reasons.entry_for(vote.fix)
    is_ruled_out = entry is not None and holds(entry.when, target, Host()) is False
    fits = not is_ruled_out and not (is_from_cuda_only and _CUDA_VERSION.search(name))
    if revision.siblings.upstream is None:
        return Certainty.SURE if fits and _reaches_target(vote, target) else Certainty.GUESS
    # Where upstream does without the fix, it is worth a word only if it is news, or the siblings speak for it.
    is_news = not is_released and not (is_from_cuda_only and ABOUT_GPUS.search(name))
    if fits and (is_news or (not is_from_cuda_only and _reaches_target(vote, target))):
        return Certainty.GUESS
    return Certainty.ON_REQUEST


def _reaches_target(vote: _Vote, target: Target) -> bool:
    """Whether the simplest explanation of who has the fix, and who lacks it, takes in the target too.

    A fix may be for newer toolchains only, for older ones only, or for CUDA only. Each such limit is assumed
    only if it takes that to explain a sibling without the fix.
    """
    ages = [age_of(holder.target) for holder in vote.holders]
    oldest, newest = min(ages), max(ages)
    needs_cuda = all(holder.target.has_cuda for holder in vote.holders)

    def limits_passed_by(other: Target) -> set[str]:
        age = age_of(other)
        passed = (age < oldest, age > newest, needs_cuda and not other.has_cuda)
        return {limit for limit, is_passed in zip(_LIMITS, passed) if is_passed}

    explicable = [limits for lacker in vote.lackers if (limits := limits_passed_by(lacker.target))]
    if len(vote.lackers) - len(explicable) >= len(vote.holders):
        return False  # as many of their like do without it
    choices = [set(chosen) for size in range(4) for chosen in combinations(_LIMITS, size)]
    enough = [chosen for chosen in choices if all(chosen & limits for limits in explicable)]
    assumed = {limit for chosen in enough if len(chosen) == len(enough[0]) for limit in chosen}
    if len(vote.holders) == 1 and assumed - {"cuda"}:
        assumed |= {"older", "newer"}  # one file is too little to tell in which direction the fix reaches
    return not assumed & limits_passed_by(target)


def _overlay_entry(
    entry: Entry, revision: Revision, host: Host, observed: dict[Label, Proposal], turns: dict[Label, Proposal]
) -> None:
    """Put the entry's best fix in the place of all that it stands for."""
    target = revision.easyconfig.target
    applies = holds(entry.when, target, host) if entry.fixes else False
    if applies is False:
        return
    choices = alternatives(entry, target.version)
    best = best_of(choices, revision)
    chosen = {proposal.label for proposal in best}
    labels = dict.fromkeys(proposal.label for group in choices for proposal in group)
    replaced = [label for label in labels if label in observed and label not in chosen]
    # A recipe takes the turn of the upstream patch that it stands in for.
    stand_in = replaced.pop(0) if replaced and best and best[0].fix.reach is not Reach.SUITE else None
    is_free = entry.id in revision.workspace.knowledge.site_entries or revision.siblings.upstream is None
    # That upstream does without a fix for one CPU or GPU says nothing about a machine that has it.
    is_free = is_free or bool(entry.when.cpu_target or entry.when.gpu or entry.when.gpu_count)
    for proposal in best:
        turn = stand_in or proposal.label
        if precedent := observed.get(turn):
            proposal = proposal._replace(
                links=proposal.links + precedent.links, holders=precedent.holders, lackers=precedent.lackers
            )
        if applies:
            turns[turn] = proposal.sure_if(is_free or bool(precedent and precedent.is_sure))
        else:
            # An entry for one CPU or GPU is as good as its observation.
            turns[turn] = proposal.sure_if(turn in turns and turns[turn].is_sure)
    for label in replaced:
        del turns[label], observed[label]


def _is_for_other_hosts(entry: Entry, target: Target, host: Host) -> bool:
    return holds(entry.when, target, host) is False and holds(entry.when, target, Host()) is None


def _assume_host(entry: Entry, archs: Sequence[str]) -> Host:
    """Return the entry's own architecture, since an easyconfig serves every machine, unless --arch leaves it out."""
    for arch in map(parse_arch, as_list(entry.when.arch)):
        if arch in archs or not archs:
            return Host(arch=arch)
    return Host(arch=archs[0] if archs else None)
