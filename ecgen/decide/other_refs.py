"""Suggests the fixes that siblings have gained on other refs, such as in an open pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.decide.catalogue import labels_in, observed_fixes
from ecgen.decide.known import ABOUT_GPUS
from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label
from ecgen.fixes.patch import KnownPatch, NewPatch
from ecgen.kb.schema import Observation
from ecgen.patches.diff import Patch, fingerprint
from ecgen.workspace.observations import observe
from ecgen.workspace.refs import RefFile
from ecgen.workspace.revision import Revision

_Holders = list[tuple[RefFile, Observation]]  # the newest work first


def fixes_on_refs(revision: Revision) -> Iterator[Proposal]:
    """Yield each fix that a ref gives an easyconfig of this version, unless the user's own siblings have it."""
    gains = _collect_gains(revision)
    patches = {fix: holders[0][0] for fix, holders in gains.items() if isinstance(fix, KnownPatch)}
    contents = revision.workspace.refs.read_beside(list(patches.values()), [patch.name for patch in patches])
    content_of = dict(zip(patches, contents))
    for fix, holders in gains.items():
        newest, holder = holders[0]
        evidence = tuple(f"{sibling.file} on {file.ref}" for file, sibling in holders[:3])
        proposal = Proposal(fix, f"{holder.file} has it on {newest.ref}", evidence, ref=newest.ref)
        if not isinstance(fix, KnownPatch):
            yield proposal
        elif (content := content_of[fix]) is None:
            revision.warnings.append(f"{fix.name} is listed on {newest.ref}, but its file is not there")
        elif not _has_same_change(revision, fix.name, content):
            misfit = revision.find_misfit(fix.name, content, fix.level)
            proposal = proposal._replace(fix=NewPatch(fix.name, content, fix.level))
            yield proposal.doubted(misfit)._replace(applies=False) if misfit else proposal


def _collect_gains(revision: Revision) -> dict[Fix, _Holders]:
    easyconfig = revision.easyconfig
    name_pattern = rf"{re.escape(easyconfig.name)}-{re.escape(easyconfig.version)}(?:-.*)?\.eb"
    files = revision.workspace.refs.changed_files(revision.destination.path.parent, easyconfig.name, name_pattern)
    settled = labels_in(revision.siblings.all) if files else set()
    fixes: dict[Label, Fix] = {}
    gains: dict[Fix, _Holders] = {}
    for file in files:
        try:
            sibling = observe(Easyconfig.parse(file.path, file.content))
            before = [observe(Easyconfig.parse(file.path, file.old_content))] if file.old_content else []
        except EcgenError as error:
            revision.warnings.append(f"{file.path.name} on {file.ref} is not used: {error.message}")
            continue
        old_labels = settled | labels_in(before)
        for label, fix in observed_fixes(sibling).items():
            if label not in old_labels and _may_be_for(revision, fix, sibling):
                gains.setdefault(fixes.setdefault(label, fix), []).append((file, sibling))
    return gains


def _may_be_for(revision: Revision, fix: Fix, sibling: Observation) -> bool:
    """Whether a sibling's fix can mean anything for this easyconfig."""
    if not revision.software.has_knowledge and not isinstance(fix, KnownPatch):
        return False
    lacks_cuda = sibling.target.has_cuda and not revision.easyconfig.target.has_cuda
    return not (lacks_cuda and ABOUT_GPUS.search(revision.software.subject_of(fix.label.value)))


def _has_same_change(revision: Revision, name: str, content: bytes) -> bool:
    """Whether the easyconfig lists that patch, a port of it, or one that makes the same edits."""
    subject_of, edits = revision.software.subject_of, fingerprint(Patch.parse(content))
    return any(
        subject_of(listed) == subject_of(name) or (edits and revision.siblings.facts(listed).fingerprint == edits)
        for listed in revision.patch_names
    )
