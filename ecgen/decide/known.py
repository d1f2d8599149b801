"""Proposes every known fix for an easyconfig: the observed ones, with the curated entries laid over them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ecgen.decide.catalogue import alternatives, best_of
from ecgen.decide.observed import observed_proposals
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.fixes.base import Label, Reach
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Entry, as_list
from ecgen.target import Host, parse_arch
from ecgen.workspace.revision import Revision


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
