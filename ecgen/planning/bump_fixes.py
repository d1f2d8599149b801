"""Drops the exclusions, variables and patches that do not hold for the new target, and follows renamed suites."""

from __future__ import annotations

import re

from ecgen.easyconfig.model import Easyconfig
from ecgen.kb.conditions import ends_before, holds
from ecgen.kb.importing import observe
from ecgen.kb.offers import Offer, Reasons, keys_in, observed_fixes
from ecgen.kb.schema import Variable
from ecgen.patches.applying import PatchedSource
from ecgen.plan import Change
from ecgen.planning.planner import Planner
from ecgen.software import KNOWN
from ecgen.software.pytorch.run_test import suite_names
from ecgen.target import Host


def drop_ended_fixes(planner: Planner, old: Easyconfig) -> dict[str, str]:
    """Those whose entries end before the new version. Patches get a verdict, so they are only named."""
    knowledge, new = planner.inventory.knowledge, planner.easyconfig
    before, after = Reasons(knowledge, old.target), Reasons(knowledge, new.target)
    shipped = keys_in(planner.inventory.observations)
    patches = {}
    for offer in observed_fixes(observe(new)):
        entry = before.entry_for(offer)
        if (
            entry
            and ends_before(entry.when, old.version, new.version)
            and not after.entry_for(offer)
            and offer.key not in shipped
        ):
            cause = f"{entry.id} ends before {new.version}"
            if offer.change.kind == "patch":
                patches[offer.change.value] = cause
            else:
                _drop(planner, offer, cause)
    return patches


def drop_cuda_fixes(planner: Planner) -> None:
    """Those that other CUDA builds have, where the builds without CUDA do without them or an entry says so."""
    inventory, target = planner.inventory, planner.easyconfig.target
    reasons = Reasons(inventory.knowledge, target)
    with_cuda = keys_in(seen for seen in inventory.observations if seen.target.has_cuda)
    without = keys_in(seen for seen in inventory.observations if not seen.target.has_cuda)
    for offer in observed_fixes(observe(planner.easyconfig)):
        entry = reasons.entry_for(offer)
        is_ruled_out = entry and entry.when.cuda and holds(entry.when, target, Host()) is False
        if offer.key not in without and (is_ruled_out or (without and offer.key in with_cuda)):
            _drop(planner, offer, "Only the builds with CUDA have it")


def _drop(planner: Planner, offer: Offer, cause: str) -> None:
    draft, change = planner.draft, offer.change
    if isinstance(offer.fix, Variable):
        if not draft.unset_variable(offer.fix.step, offer.fix.name):
            planner.warnings.append(f"{change.value} is no longer needed: {cause}")
            return
    elif change.kind == "patch":
        draft.remove_patch(change.value)
    else:
        for name in (
            name for name in planner.easyconfig.exclusions.get(change.arch, ()) if name.strip() == change.value
        ):
            draft.replace_exclusion(change.arch, name, [])
    planner.record(Change.of(f"dropped-{change.kind}", change.value, cause, arch=change.arch))


def follow_suites(planner: Planner, tree: PatchedSource | None, old_tree: PatchedSource | None) -> None:
    """An exclusion that `run_test.py` does not know would stop all the tests."""
    suites = suite_names(tree) if tree else None
    excluded = [(arch, name) for arch, names in planner.easyconfig.exclusions.items() for name in names]
    if tree is None or suites is None:
        if excluded:
            planner.warnings.append(
                "the names in excluded_tests are unverified, and one that is gone stops the tests; --source checks them"
            )
        return
    planner.known_suites = suites
    for arch, name in excluded:
        words = name.split()
        new_names = [_renamed(word, suites, tree, old_tree, planner.easyconfig.version) for word in words]
        if new_names != words:
            kept = [new for new in new_names if new and (new in words or not planner.easyconfig.excludes(new, arch))]
            planner.draft.replace_exclusion(arch, name, kept)
        for was, new in zip(words, new_names):
            if new != was:
                kind, value, reason = (
                    ("renamed", new, f"Was {was}") if new else ("dropped", was, "run_test.py no longer knows it")
                )
                planner.record(Change.of(f"{kind}-exclusion", value, reason, arch=arch))


def _renamed(
    suite: str, suites: set[str], tree: PatchedSource, old_tree: PatchedSource | None, version: str
) -> str | None:
    """The name that the suite has now. None if it is gone, or if that is not certain."""
    if suite in suites or suite.startswith("cpp/"):
        return suite
    if KNOWN.exclusion_name(f"test_{suite}", version) != suite and f"test_{suite}" in suites:
        return f"test_{suite}"
    old_text = old_tree and old_tree.read(f"test/{suite}.py")
    namesakes = [other for other in suites if other.rpartition("/")[2] == suite.rpartition("/")[2]]
    if old_tree and old_text:
        # The same tests, in a file that is new.
        tests = set(re.findall(rb"def (test\w+)", old_text))
        fresh = [other for other in namesakes if not old_tree.is_file(f"test/{other}.py")]
        same = [
            other
            for other in fresh
            if 2 * len(tests & set(re.findall(rb"def (test\w+)", tree.read(f"test/{other}.py") or b""))) > len(tests)
        ]
    else:
        same = [
            other for other in namesakes if other.replace("/_", "/") == suite.replace("/_", "/")
        ]  # a package made public
    return same[0] if len(same) == 1 and not tree.is_file(f"test/{suite}.py") else None
