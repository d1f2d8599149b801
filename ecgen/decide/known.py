"""Proposes every known fix for an easyconfig: the observed ones, with the curated entries laid over them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from ecgen.decide.catalogue import Reasons, alternatives, best_of, labels_in, observed_fixes
from ecgen.decide.named_versions import NamedVersions
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.fixes.base import Fix, Label, Reach
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Entry, Observation, as_list
from ecgen.target import Host, Target, parse_arch
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import Standing, standing

_LIMITS = ("older", "newer", "cuda")


class Vote(NamedTuple):
    """Who has a fix, and who does without."""

    fix: Fix
    holders: list[Observation]  # nearest first
    lackers: list[Observation]
    applies: bool  # the siblings settle that the target needs it


def votes(target: Target, nearest: Sequence[Observation], settled: Iterable[Label]) -> Iterator[Vote]:
    """A vote on each other fix that any sibling has, in the order of the nearest."""
    done = set(settled)
    fixes_of = {sibling: observed_fixes(sibling) for sibling in nearest}
    standings = {sibling: standing(sibling.target) for sibling in nearest}
    for fixes in fixes_of.values():
        for label in (label for label in fixes if label not in done):
            done.add(label)
            holders = [sibling for sibling in nearest if label in fixes_of[sibling]]
            lackers = [sibling for sibling in nearest if label not in fixes_of[sibling]]
            having, lacking = (tuple(standings[it] for it in side) for side in (holders, lackers))
            yield Vote(fixes[label], holders, lackers, _applies(standing(target), having, lacking))


@lru_cache(maxsize=1024)  # most fixes split the siblings in the same few ways
def _applies(own: Standing, having: tuple[Standing, ...], lacking: tuple[Standing, ...]) -> bool:
    """Whether the simplest explanation of who has the fix, and who lacks it, takes in the target too.

    A fix may be for newer toolchains only, for older ones only, or for CUDA only. Each such limit is assumed
    only if it takes that to explain a sibling without the fix.
    """
    if not lacking:
        return True
    oldest, newest = min(other.age for other in having), max(other.age for other in having)
    needs_cuda = all(other.has_cuda for other in having)

    def beyond(other: Standing) -> set[str]:
        passed = (other.age < oldest, other.age > newest, needs_cuda and not other.has_cuda)
        return {limit for limit, is_passed in zip(_LIMITS, passed) if is_passed}

    explicable = [limits for limits in map(beyond, lacking) if limits]
    if len(lacking) - len(explicable) >= len(having):
        return False  # as many of their like do without it
    choices = [set(chosen) for size in range(4) for chosen in combinations(_LIMITS, size)]
    enough = [chosen for chosen in choices if all(chosen & limits for limits in explicable)]
    assumed = {limit for chosen in enough if len(chosen) == len(enough[0]) for limit in chosen}
    if len(having) == 1 and assumed - {"cuda"}:
        assumed |= {"older", "newer"}  # one file is too little to tell in which direction the fix reaches
    return not assumed & beyond(own)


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


def known_fixes(revision: Revision, archs: Sequence[str], host: Host | None = None) -> Iterator[Proposal]:
    """In upstream's order. `archs` are those that the user cares for, if not all; `host` is the only machine, if so."""
    version = revision.easyconfig.version
    everything = list(observed_proposals(revision))
    of_note = [it for it in everything if it.certainty is not Certainty.ON_REQUEST]
    observed = {it.label: it for it in of_note}
    turns = dict(observed)
    for entry in revision.workspace.knowledge.entries_for(version):
        if not entry.on_failure:
            _lay_over(entry, revision, host or _machine(entry, archs), observed, turns)
            if host:
                _rule_out(entry, revision, host, observed, turns)
        yield from (it.being(Certainty.MOOT) for group in alternatives(entry, version) for it in group)
    yield from turns.values()
    for proposal in everything:
        yield proposal if proposal.certainty is Certainty.ON_REQUEST else proposal.being(Certainty.MOOT)

    excludes = any(it.fix.reach is Reach.SUITE and it.change in revision.changes for it in turns.values())
    if excludes and not revision.siblings.all and not revision.workspace.sources.named:
        unknown = f"no easyconfig of {revision.software.name} {version} is known"
        revision.warnings.append(f"{unknown}, so confirm the suite names with `ecgen check --source`")


def _lay_over(
    entry: Entry,
    revision: Revision,
    host: Host,
    observed: dict[Label, Proposal],
    turns: dict[Label, Proposal],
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
        if seen := observed.get(turn):
            proposal = proposal._replace(links=proposal.links + seen.links, holders=seen.holders, lackers=seen.lackers)
        if applies:
            turns[turn] = proposal.sure_if(is_free or bool(seen and seen.is_sure))
        else:
            # An entry for one CPU or GPU is as good as its observation.
            turns[turn] = proposal.sure_if(turn in turns and turns[turn].is_sure)
    for label in replaced:
        del turns[label], observed[label]


def _rule_out(
    entry: Entry, revision: Revision, host: Host, observed: dict[Label, Proposal], turns: dict[Label, Proposal]
) -> None:
    """Drop what was observed, if the entry says that it is for other machines."""
    target = revision.easyconfig.target
    if holds(entry.when, target, host) is False and holds(entry.when, target, Host()) is None:
        for label in [label for label, proposal in turns.items() if proposal.entry == entry.id]:
            del turns[label]
            observed.pop(label, None)


def _machine(entry: Entry, archs: Sequence[str]) -> Host:
    """An easyconfig serves every machine, so an architecture holds unless --arch leaves it out."""
    own = [parse_arch(arch) for arch in as_list(entry.when.arch)]
    fitting = [arch for arch in own if arch in archs or not archs]
    return Host(arch=next(iter([*fitting, *archs]), None))
