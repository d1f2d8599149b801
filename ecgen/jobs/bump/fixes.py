"""Drops the fixes that do not hold for the new target, and follows renamed suites."""

from __future__ import annotations

from ecgen.decide.catalogue import Reasons, labels_in, observed_fixes
from ecgen.decide.known import known_fixes
from ecgen.easyconfig.model import Easyconfig
from ecgen.fixes.base import Fix
from ecgen.kb.conditions import holds, version_holds
from ecgen.patches.applying import PatchedSource
from ecgen.results import Change
from ecgen.target import Host
from ecgen.workspace.observing import observe
from ecgen.workspace.revision import Revision


def drop_ended_fixes(revision: Revision, old: Easyconfig) -> dict[str, str]:
    """Those whose entries end before the new version. Patches get a verdict, so they are only returned, with why."""
    knowledge, new = revision.workspace.knowledge, revision.easyconfig
    before, after = Reasons(knowledge, old.target), Reasons(knowledge, new.target)
    shipped = labels_in(revision.siblings.all)
    patches = {}
    for label, fix in observed_fixes(observe(new)).items():
        entry = before.entry_for(fix)
        if entry is None or after.entry_for(fix) or label in shipped:
            continue
        if version_holds(entry.when, old.version) and version_holds(entry.when, new.version) is False:
            cause = f"{entry.id} ends before {new.version}"
            if label.value in revision.patch_names:
                patches[label.value] = cause
            else:
                _drop(revision, fix, cause)
    return patches


def drop_cuda_fixes(revision: Revision) -> None:
    """Those that other CUDA builds have, where the builds without CUDA do without them or an entry says so."""
    siblings, target = revision.siblings.all, revision.easyconfig.target
    reasons = Reasons(revision.workspace.knowledge, target)
    with_cuda = labels_in(seen for seen in siblings if seen.target.has_cuda)
    without = labels_in(seen for seen in siblings if not seen.target.has_cuda)
    due = {proposal.label for proposal in known_fixes(revision, ()) if proposal.is_sure}  # they would come back
    for label, fix in observed_fixes(observe(revision.easyconfig)).items():
        if label in due:
            continue
        entry = reasons.entry_for(fix)
        is_ruled_out = entry and entry.when.cuda and holds(entry.when, target, Host()) is False
        if label not in without and (is_ruled_out or (without and label in with_cuda)):
            _drop(revision, fix, "Only the builds with CUDA have it")


def _drop(revision: Revision, fix: Fix, cause: str) -> None:
    label = fix.label
    if fix.remove(revision):
        revision.changes.append(Change.of(f"dropped-{label.kind}", label.value, cause, arch=label.arch))
    else:
        revision.warnings.append(f"{label.value} is no longer needed: {cause}")


def follow_suites(revision: Revision, source: PatchedSource | None, old_source: PatchedSource | None) -> None:
    """An exclusion that the runner does not know would stop all the tests."""
    excluded = [(arch, name) for arch, names in revision.easyconfig.exclusions.items() for name in names]
    if not excluded:
        return
    tests = revision.software.tests(source, revision.easyconfig.version) if source else None
    if tests is None or tests.suite_names() is None:
        doubt = "the names in excluded_tests are unverified, and one that is gone stops the tests"
        revision.warnings.append(f"{doubt}; --source checks them")
        return
    for arch, name in excluded:
        renamed = {word: tests.renamed(word, old_source) for word in name.split()}
        if all(was == now for was, now in renamed.items()):
            continue
        kept = [
            now for now in renamed.values() if now and (now in renamed or not revision.easyconfig.excludes(now, arch))
        ]
        revision.draft.replace_exclusion(arch, name, kept)
        for was, now in renamed.items():
            if now is None:
                reason = f"{revision.software.runner} no longer knows it"
                revision.changes.append(Change.of("dropped-exclusion", was, reason, arch=arch))
            elif now != was:
                revision.changes.append(Change.of("renamed-exclusion", now, f"Was {was}", arch=arch))
