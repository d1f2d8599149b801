"""Which of the known fixes an easyconfig gets, and which are only suggested. docs/knowledge.md gives the rules."""

from __future__ import annotations

import re

from ecgen.kb.conditions import holds
from ecgen.kb.offers import Offer, Reasons, alternatives, keys_in, observed_fixes
from ecgen.kb.schema import Entry, Exclusion, as_list
from ecgen.kb.siblings import is_about_gpus, names_a_cuda_version, votes
from ecgen.plan import Key
from ecgen.planning.planner import Planner
from ecgen.publish.history import removed_lines
from ecgen.software import software_of
from ecgen.target import Host, parse_arch

_Verdicts = dict[Key, tuple[Offer, bool]]  # each offer, and whether it is sure


def offer_known_fixes(planner: Planner) -> None:
    inventory = planner.inventory
    observed = _observed(planner)
    verdicts = _without_removed(planner, observed)
    planner.selection.meet(entry.id for entry in inventory.knowledge.entries)
    for entry in inventory.knowledge.entries_for(planner.easyconfig.target.version):
        _curated(planner, entry, observed, verdicts)
    for offer, is_sure in verdicts.values():
        if software_of(planner.easyconfig).has_own_easyblock(planner.easyconfig) or offer.change.kind == "patch":
            planner.consider(offer, is_sure)
    excludes = any(change.kind == "exclusion" for change in planner.changes)
    if excludes and not inventory.observations and not planner.context.source_path:
        version = planner.easyconfig.version
        planner.warnings.append(
            f"no easyconfig of PyTorch {version} is known, so confirm the suite names with `ecgen check --source`"
        )


def _observed(planner: Planner) -> _Verdicts:
    inventory, target = planner.inventory, planner.easyconfig.target
    reasons = Reasons(inventory.knowledge, target, inventory.facts)
    verdicts: _Verdicts = {}
    if shipped := inventory.very_target:
        verdicts = {offer.key: (reasons.explain(offer, [shipped]), True) for offer in observed_fixes(shipped)}
    released = keys_in(inventory.released.values())
    for vote in votes(target, inventory.siblings, set(verdicts)):
        offer = reasons.explain(vote.offer, vote.holders)
        planner.selection.meet(offer.ids)
        is_from_cuda_only = not target.has_cuda and all(holder.target.has_cuda for holder in vote.holders)
        entry = reasons.entry_for(offer)
        is_ruled_out = entry is not None and holds(entry.when, target, Host()) is False
        fits = not is_ruled_out and not (is_from_cuda_only and names_a_cuda_version(offer))
        # Where upstream does without the fix, it is worth a word only if it is news, or the siblings speak for it.
        is_news = offer.key not in released and not (is_from_cuda_only and is_about_gpus(offer))
        is_of_note = fits and (is_news or (vote.applies and not is_from_cuda_only))
        if not shipped or is_of_note or planner.selection.names(offer.ids):
            lacking = (f"but not in {seen.file}" for seen in (*filter(None, [shipped]), *vote.lackers))
            verdicts[offer.key] = (
                offer.but(evidence=(*offer.change.evidence, *lacking)),
                vote.applies and fits and not shipped,
            )
    return verdicts


def _without_removed(planner: Planner, observed: _Verdicts) -> _Verdicts:
    """A fix that a commit took out of this very file was taken out on purpose."""
    missing = [offer for offer, is_sure in observed.values() if is_sure and not planner.inventory.has(offer)]
    lines = removed_lines(planner.place.path) if missing else []
    removed = "\n".join(planner.easyconfig.resolve(line.partition("#")[0]) for line in lines)
    verdicts = dict(observed)
    for offer in missing:
        if offer.change.value in removed and re.search(
            rf"(?<![\w/.-]){re.escape(offer.change.value)}(?![\w/.-])", removed
        ):
            verdicts[offer.key] = offer.but(reason=f"{offer.change.reason}. A commit removed it from this file"), False
    return verdicts


def _curated(planner: Planner, entry: Entry, observed: _Verdicts, verdicts: _Verdicts) -> None:
    """Put the entry's best fix in the place of all that it stands for."""
    target, when = planner.easyconfig.target, entry.when
    verdict = holds(when, target, _machine(planner, entry)) if entry.fixes else False
    if verdict is False:
        return
    groups = alternatives(entry, target.version)
    keys = [offer.key for group in groups for offer in group]
    is_site = entry.id in planner.inventory.knowledge.site_entries
    is_free = is_site or planner.inventory.very_target is None
    is_observed = {key: observed[key][1] for key in keys if key in observed}
    best = planner.best_of(groups)
    chosen = {offer.key for offer in best}
    # A recipe takes the turn of the upstream patch that it stands in for.
    can_stand_in = bool(best) and not isinstance(best[0].fix, Exclusion)
    stand_in = next((key for key in is_observed if key not in chosen), None) if can_stand_in else None
    for offer in best:
        place = stand_in or offer.key
        seen_here = is_observed.get(place, False)
        # An entry for one CPU or GPU is as good as its observation, which the file's history may have overruled.
        is_sure = (is_free or seen_here) if verdict else verdicts.get(place, (offer, False))[1]
        evidence = dict.fromkeys(
            (*offer.change.evidence, *(observed[place][0].change.evidence if place in observed else ()))
        )
        verdicts[place] = offer.but(evidence=tuple(evidence)), is_sure
    for key in is_observed:
        if key not in chosen and key != stand_in:
            del verdicts[key]
            del observed[key]


def _machine(planner: Planner, entry: Entry) -> Host:
    """An easyconfig serves every machine, so an architecture holds unless --arch leaves it out."""
    own = [parse_arch(arch) for arch in as_list(entry.when.arch)]
    wanted = planner.selection.archs or own
    return Host(arch=next((arch for arch in own if arch in wanted), next(iter(wanted), None)))
