"""Proposes the new content of a listed patch that upstream has changed in place."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.files import read_bytes, sha256
from ecgen.fixes.patch import ChangedPatch
from ecgen.kb.schema import PATCH_NAME
from ecgen.publish.history import earlier_texts
from ecgen.workspace.revision import Revision

_COMMITS_BACK = 20  # in which a patch may have had the content that is taken for upstream's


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
    own_folders = (revision.destination.path.parent, revision.destination.origin.parent)
    others = [content for path, content in copies.items() if path.parent.resolve() not in own_folders]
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
