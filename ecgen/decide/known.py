"""Proposes every known fix for an easyconfig: the observed ones, with the curated entries laid over them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ecgen.decide.catalogue import alternatives, best_of
from ecgen.decide.observed import doubting_removed, observed_proposals
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.fixes.base import Label, Reach
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Entry, as_list
from ecgen.target import Host, parse_arch
from ecgen.workspace.revision import Revision


def known_fixes(revision: Revision, archs: Sequence[str]) -> Iterator[Proposal]:
    """In upstream's order. `archs` are those that the user cares for, if not all."""
    version = revision.easyconfig.version
    everything = list(observed_proposals(revision))
    of_note = [it for it in everything if it.certainty is not Certainty.ON_REQUEST]
    observed = {it.label: it for it in of_note}
    turns = {it.label: it for it in doubting_removed(of_note, revision)}
    for entry in revision.workspace.knowledge.entries_for(version):
        if not entry.on_failure:
            _lay_over(entry, revision, archs, observed, turns)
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
    archs: Sequence[str],
    observed: dict[Label, Proposal],
    turns: dict[Label, Proposal],
) -> None:
    """Put the entry's best fix in the place of all that it stands for."""
    target = revision.easyconfig.target
    applies = holds(entry.when, target, _machine(entry, archs)) if entry.fixes else False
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
    for proposal in best:
        turn = stand_in or proposal.label
        if seen := observed.get(turn):
            proposal = proposal._replace(links=proposal.links + seen.links, holders=seen.holders, lackers=seen.lackers)
        if applies:
            turns[turn] = proposal.sure_if(is_free or bool(seen and seen.is_sure))
        else:
            # An entry for one CPU or GPU is as good as its observation, which the file's history may have overruled.
            turns[turn] = proposal.sure_if(turn in turns and turns[turn].is_sure)
    for label in replaced:
        del turns[label], observed[label]


def _machine(entry: Entry, archs: Sequence[str]) -> Host:
    """An easyconfig serves every machine, so an architecture holds unless --arch leaves it out."""
    own = [parse_arch(arch) for arch in as_list(entry.when.arch)]
    fitting = [arch for arch in own if arch in archs or not archs]
    return Host(arch=next(iter([*fitting, *archs]), None))
