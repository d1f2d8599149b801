"""Which easyconfigs of a folder a patch is for."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ecgen.decide.observed import ABOUT_GPUS
from ecgen.patches.patch import Patch
from ecgen.text import listing
from ecgen.workspace.revision import Revision

_NAME_AND_VERSION = re.compile(r"(.+?)[-_]v?([0-9]+(?:\.[0-9]+)+[a-z0-9]*?|[0-9]{4,})(?:[-_]|\.patch$)")
_CUDA_FILE = re.compile(r"(?i)\.cuh?$|(?:^|[/_])(?:cuda|cudnn|nccl)")


class Audience:
    """Goes by the software, the version, CUDA and, if the user gave one, the source."""

    def __init__(self, name: str, content: bytes, revisions: Sequence[Revision]) -> None:
        self._name = name
        self._patch = Patch.parse(content)
        users = [revision.easyconfig for revision in revisions if name in revision.patch_names]
        observed = [seen for revision in revisions for seen in revision.siblings.with_patch(name)]
        self._software = {user.name for user in users} | self._named_software(revisions)
        self._versions = {user.version for user in users} | {seen.version for seen in observed}
        self._versions |= self._named_versions(revisions)
        targets = [user.target for user in users] + [seen.target for seen in observed]
        is_used_without_cuda = not all(target.has_cuda for target in targets)
        self._needs_cuda = self._is_about_cuda(revisions) and not is_used_without_cuda

    def objection(self, revision: Revision) -> str | None:
        """Why it is not for this one."""
        easyconfig = revision.easyconfig
        if self._name in revision.patch_names:
            return None
        if self._software and easyconfig.name not in self._software:
            return f"it is for {listing(sorted(self._software))}, and this builds {easyconfig.name}"
        if easyconfig.is_bundle:
            return "this is a bundle, which has no source of its own to patch"
        if objection := self._other_version(revision):
            return objection
        if self._needs_cuda and not easyconfig.target.has_cuda:
            return "it is for CUDA, which this does not use"
        patched = revision.patched_source() if revision.workspace.sources.named else None
        if patched and (problem := patched.attempt(self._patch).problem):
            return f"it does not apply after the other patches: {problem}"
        return None

    def _other_version(self, revision: Revision) -> str | None:
        """A given source that tells its version outweighs the name of the patch."""
        sources, version = revision.workspace.sources, revision.easyconfig.version
        source = sources.open(revision.easyconfig, revision.finder) if sources.named else None
        if source and source.version:
            return source.mismatch(version)
        if self._versions and version not in self._versions:
            return f"it is for version {listing(sorted(self._versions))}, and this is {version}"
        return None

    def _named_software(self, revisions: Sequence[Revision]) -> set[str]:
        """The longest name that the patch begins with, be it only an extension's."""
        names = {revision.easyconfig.name for revision in revisions}
        fitting = [name for name in names if re.match(rf"{re.escape(name)}[-_.]", self._name, re.I)]
        return {max(fitting, key=len)} if fitting else set()

    def _named_versions(self, revisions: Sequence[Revision]) -> set[str]:
        """The version in its name, or if no easyconfig has that, the others of its series."""
        found = _NAME_AND_VERSION.match(self._name)
        if not found or not self._named_software(revisions):
            return set()
        named = found[2]
        versions = {it.easyconfig.version for it in revisions if it.easyconfig.name in self._software}
        if named in versions:
            return {named}
        return {version for version in versions if version.split(".")[:2] == named.split(".")[:2]} or {named}

    def _is_about_cuda(self, revisions: Sequence[Revision]) -> bool:
        subject = revisions[0].software.subject_of(self._name)
        if any(ABOUT_GPUS.search(name) for name in self._software):
            return False  # the software has such a word in its name, and so have its files
        return bool(ABOUT_GPUS.search(subject)) or all(_CUDA_FILE.search(it.likely_path) for it in self._patch.files)
