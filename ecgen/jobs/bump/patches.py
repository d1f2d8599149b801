"""Gives each patch its verdict on the new source, in order, and keeps, ports or drops it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping

from msgspec.structs import replace

from ecgen.easyconfig.conflicts import conflict_comment
from ecgen.easyconfig.model import PatchSpec
from ecgen.files import sha256
from ecgen.fixes.patch import KnownPatch
from ecgen.jobs.bump.mending import open_command
from ecgen.jobs.bump.releases import Release
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.hunks import FileState
from ecgen.patches.patch import Patch, encode
from ecgen.patches.porting import Judgement, Porter
from ecgen.patches.prose import with_diff
from ecgen.results import CarriedPatch, PatchVerdict
from ecgen.software.base import Software
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import apply_series, attempt, read_series


class Carrier:
    """Carries the patches of one release. Then `source` is the new source with those that remain."""

    def __init__(self, revision: Revision, release: Release) -> None:
        self._revision = revision
        self._release = release
        self._files = {spec.name: patch for spec, patch in read_series(release.new, revision.finder)}
        self.source = PatchedSource(release.source) if release.source else None
        self.old_source: PatchedSource | None = None
        self._old_results: dict[str, PatchResult] = {}
        if release.source and release.old_source:
            self.old_source, self._old_results = apply_series(release.old, revision.finder, release.old_source)
        self._porter = Porter(self.source, release.old.version, release.new.version) if self.source else None

    def carry(self, ended: Mapping[str, str]) -> list[CarriedPatch]:
        """`ended` are the patches that the knowledge rules out, with why."""
        new, verdicts = self._release.new, []
        for spec in new.patches:
            cause = ended.get(spec.name)
            verdict = None if cause else self._take_known_port(spec.name)
            verdict = verdict or self._judge(spec, cause)
            if verdict.verdict in (PatchVerdict.UPSTREAM, PatchVerdict.GONE):
                self._revision.draft.remove_patch(spec.name)
            elif verdict.verdict is PatchVerdict.CONFLICT:
                self._revision.draft.remove_patch(spec.name, leaves=conflict_comment(spec.name))
                self._revision.excused.append(spec.name)
                verdict = replace(verdict, command=open_command(spec, self._revision, self._release))
            verdicts.append(verdict)
        later = (spec.name for spec in new.all_patches[len(new.patches) :])
        return verdicts + [_unverified(name, "it is not applied with the others") for name in later]

    def _judge(self, spec: PatchSpec, ended: str | None) -> CarriedPatch:
        name = spec.name
        if self.source is None or self._porter is None or name not in self._files:
            if ended:
                return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
            if self.source is None:
                return _unverified(name, "no source")
            return _unverified(name, "it is copied, not applied" if spec.is_copied else "its file was not found")
        result = self.source.as_meant(attempt(self.source, self._files[name], spec, self._release.new))
        if excuse := self._excuse(spec, result):
            return _unverified(name, excuse)
        judgement = self._porter.judge(name, result, self._old_results.get(name))
        if ended and judgement.verdict is not PatchVerdict.UPSTREAM:
            return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
        if judgement.verdict in (PatchVerdict.KEPT, PatchVerdict.UNVERIFIED):
            self.source.keep(result)
        if judgement.verdict is PatchVerdict.PORTED:
            return self._port(spec, judgement, self.source)
        return CarriedPatch(name, judgement.verdict, None, judgement.detail, judgement.excerpt)

    def _excuse(self, spec: PatchSpec, result: PatchResult) -> str | None:
        """Why a file that this source lacks may be there in the build. Such a patch must not be dropped."""
        absent = [file.path for file in result.files if file.state is FileState.ABSENT] if result.problem else []
        old, new = self._old_results.get(spec.name), self._release.new
        if absent and self._release.is_sdist_for_an_archive:
            return f"{absent[0]} is not in PyPI's file, but may be in the one that eb fetches"
        if not absent or (old and not old.problem):
            return None
        copied = {posixpath.basename(patch.name) for patch in new.patches if patch.is_copied}
        if posixpath.basename(absent[0]) in copied:
            return f"it changes {absent[0]}, which is copied into the source"
        if self._revision.software.has_knowledge:
            return None
        if old and any(file.state is FileState.ABSENT and file.path == absent[0] for file in old.files):
            return f"{absent[0]} is in neither source, so the build gets it from elsewhere"
        if len(new.sources) > 1 or new.source_specs[0].is_from_git:
            return f"{absent[0]} is not in this source, but may be in another or in a submodule"
        return None

    def _port(self, spec: PatchSpec, judgement: Judgement, source: PatchedSource) -> CarriedPatch:
        revision, new = self._revision, self._release.new
        note = f"Ported to {new.name} {new.version} by ecgen, from {spec.name}"
        ported = with_diff(self._files[spec.name], judgement.diff, note)
        meant = source.attempt(Patch.parse(encode(judgement.diff)), level=1).changed
        # Now with its description, and with the level left to eb if that guesses it.
        for level in (None, 1):
            proof = attempt(source, Patch.parse(ported), PatchSpec(spec.name, level), new)
            if not proof.problem and not proof.doubt and proof.changed == meant:
                source.keep(proof)
                subject = Software(new.whole_file.name).subject_of(revision.software.subject_of(_stem(spec.name)))
                name = revision.free_name([subject, f"{subject}-ported"], ported)
                return self._replace(spec.name, PatchSpec(name, level), ported, judgement.detail)
        cause = proof.problem or proof.doubt or "eb would apply it to other files"
        return CarriedPatch(spec.name, PatchVerdict.CONFLICT, detail=f"its port does not apply: {cause}")

    def _take_known_port(self, name: str) -> CarriedPatch | None:
        """If easyconfigs of the new version have their own port of the patch, that one has been through a build."""
        revision = self._revision
        if revision.siblings.with_patch(name) or not revision.software.has_knowledge:
            return None
        subject_of = revision.software.subject_of
        for seen in revision.siblings.all:
            for port, checksum in seen.patches.items():
                if subject_of(port) != subject_of(name) or port in revision.patch_names or port in seen.patch_levels:
                    continue
                content = KnownPatch(port, checksum).content(revision)
                if content and not (self.source and self.source.apply(Patch.parse(content)).problem):
                    return self._replace(name, PatchSpec(port), content, f"as in {seen.evidence}")
        return None

    def _replace(self, name: str, port: PatchSpec, content: bytes, detail: str) -> CarriedPatch:
        self._revision.place_file(port.name, content)
        self._revision.draft.swap_patch(name, port.name, sha256(content), port.level)
        return CarriedPatch(name, PatchVerdict.PORTED, port.name, detail)


def _unverified(name: str, cause: str) -> CarriedPatch:
    return CarriedPatch(name, PatchVerdict.UNVERIFIED, detail=cause)


def _stem(name: str) -> str:
    """A port is a plain file beside the easyconfig, whatever the old one was."""
    name = posixpath.basename(name)
    for ending in (".gz", ".bz2", ".xz", ".diff"):
        name = name.removesuffix(ending)
    return name
