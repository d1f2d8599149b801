"""Proposes what upstream has beyond the knowledge: patches that changed in place, and the fixes on other refs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.decide.known import ABOUT_GPUS
from ecgen.decide.proposal import Certainty, Proposal, labels_in, observed_fixes
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix, Label
from ecgen.fixes.patch import ChangedPatch, KnownPatch, NewPatch
from ecgen.kb.schema import PATCH_NAME, Observation
from ecgen.patches.diff import Patch, fingerprint
from ecgen.publish.history import earlier_texts
from ecgen.workspace.refs import RefFile
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import observe

_COMMITS_BACK = 20  # in which a patch may have had the content that is taken for upstream's
_Holders = list[tuple[RefFile, Observation]]  # the newest work first


def changed_patches(revision: Revision) -> Iterator[Proposal]:
    for name in dict.fromkeys(revision.patch_names):
        checksums = revision.easyconfig.checksums_of(name)
        if checksums and re.fullmatch(PATCH_NAME, name):
            proposal = _propose_content(revision, name, checksums)
            yield proposal or Proposal(ChangedPatch(name, b""), certainty=Certainty.MOOT)


def _propose_content(revision: Revision, name: str, checksums: list[str]) -> Proposal | None:
    copies = {path: read_bytes(path, MAX_PATCH_BYTES) for path in revision.finder.copies(name)}
    released = revision.workspace.knowledge.observed(revision.easyconfig.version).patches.get(name)
    newest = released.sha256 if released else None
    others = [content for path, content in copies.items() if path.parent.resolve() not in revision.destination.folders]
    taken = next(iter(copies.values()), None)  # the copy that the build takes

    if taken is not None and sha256(taken) not in checksums:
        # It may also be an edit of the site's own, or the older file of an older EasyBuild.
        is_upstreams = sha256(taken) == newest or (taken in others and newest not in checksums)
        if is_upstreams:
            return Proposal(ChangedPatch(name, taken), "Upstream has changed it in place", certainty=Certainty.SURE)
        return Proposal(ChangedPatch(name, taken), "Its file no longer has this checksum, so the build would stop")

    # The build would go on, but with a copy that upstream's may have left behind.
    upstreams = next((content for content in others if sha256(content) == newest), next(iter(others), None))
    if upstreams is not None and sha256(upstreams) not in checksums:
        if _had_content(revision, name, sha256(upstreams)):
            return None
        reason = "The file on the robot path has other content than the copy beside this easyconfig"
        return Proposal(ChangedPatch(name, upstreams), reason, certainty=Certainty.LAST_RESORT)
    if newest and newest not in checksums and not _had_content(revision, name, newest):
        release = revision.workspace.knowledge.release_with(name, revision.easyconfig.version)
        where = f"EasyBuild {release}" if release else "the knowledge"
        revision.warnings.append(f"{name} has other content in {where}, and that file is not on the robot path")
    return None


def _had_content(revision: Revision, name: str, checksum: str) -> bool:
    """Whether the checkout has moved on from that content, and so is the newer of the two."""
    return checksum in map(sha256, earlier_texts(revision.destination.path.with_name(name), _COMMITS_BACK))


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
        elif not fix.find_twin(revision, edits=fingerprint(Patch.parse(content))):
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
