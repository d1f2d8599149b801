"""Gives each patch its verdict on the new source, in order, and keeps, ports or drops it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.files import sha256
from ecgen.fixes.patch import KnownPatch
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import Patch
from ecgen.patches.porting import Porter, ported_patch
from ecgen.results import CarriedPatch, PatchVerdict
from ecgen.text import listing
from ecgen.workspace.revision import Carried, Revision
from ecgen.workspace.series import apply_series
from ecgen.workspace.sources import Sources

_DROPPED = (PatchVerdict.UPSTREAM, PatchVerdict.GONE, PatchVerdict.CONFLICT)


def carry_patches(
    revision: Revision, old: Easyconfig, old_source: Path | None, ended: Mapping[str, str]
) -> tuple[Carried, PatchedSource | None]:
    """Also returns the old source, patched. `ended` are the patches that the knowledge rules out, with why."""
    workspace, new = revision.workspace, revision.easyconfig
    source = workspace.sources.open(new, revision.finder)
    earlier = old_source and Sources(workspace.locator, old_source).open(old, revision.finder)
    for each, version in ((source, new.version), (earlier, old.version)):
        if each and (mismatch := each.mismatch(version)):
            revision.warnings.append(mismatch)
    old_patched, old_results = apply_series(old, revision.finder, earlier) if earlier and source else (None, {})
    carried = Carried([], PatchedSource(source) if source else None)
    porter = Porter(carried.source, old.version, new.version) if carried.source else None
    for spec in new.patches:
        cause = ended.get(spec.name)
        verdict = None if cause else _take_known_port(revision, spec.name, carried.source)
        verdict = verdict or _judge(revision, spec, carried.source, porter, old_results.get(spec.name), cause)
        if verdict.verdict in _DROPPED:
            revision.draft.remove_patch(spec.name)
        carried.patches.append(verdict)
    if unverified := [patch.name for patch in carried.patches if patch.verdict is PatchVerdict.UNVERIFIED]:
        revision.excused += unverified
        cause = "see each for why" if source else "pass --source with the new tarball to try them"
        revision.warnings.append(f"unverified, and kept: {listing(unverified, 1)}; {cause}")
    return carried, old_patched


def _judge(
    revision: Revision,
    spec: PatchSpec,
    source: PatchedSource | None,
    porter: Porter | None,
    old: PatchResult | None,
    ended: str | None,
) -> CarriedPatch:
    name, patch = spec.name, revision.siblings.patch(spec.name)
    if source is None or porter is None or revision.finder.read(name) is None or spec.is_copied:
        if ended:
            return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
        cause = "its file was not found" if revision.finder.read(name) is None else "it is copied, not applied"
        return CarriedPatch(name, PatchVerdict.UNVERIFIED, detail=cause if source else "no source")
    result = source.attempt(patch, spec.level, spec.subdir, spec.options)
    judgement = porter.judge(name, result, old)
    if ended and judgement.verdict is not PatchVerdict.UPSTREAM:
        return CarriedPatch(name, PatchVerdict.GONE, detail=ended)
    if judgement.verdict in (PatchVerdict.KEPT, PatchVerdict.UNVERIFIED):
        source.keep(result)
    if judgement.verdict is not PatchVerdict.PORTED:
        return CarriedPatch(name, judgement.verdict, None, judgement.detail, judgement.excerpt)

    note = f"Ported to {revision.software.name} {revision.easyconfig.version} by ecgen, from {name}"
    ported = ported_patch(patch, judgement.diff, note)
    proof = source.attempt(Patch.parse(ported))
    if cause := proof.problem or proof.doubt:  # now with its description, and with the level left to eb
        return CarriedPatch(name, PatchVerdict.CONFLICT, detail=f"its port does not apply: {cause}")
    source.keep(proof)
    subject = revision.software.subject_of(name)
    return _replace(
        revision, name, revision.free_name([subject, f"{subject}-ported"], ported), ported, judgement.detail
    )


def _take_known_port(revision: Revision, name: str, source: PatchedSource | None) -> CarriedPatch | None:
    """If the easyconfigs of the new version have their own port of the patch, that one has been through a build."""
    if revision.siblings.with_patch(name):
        return None
    subject_of = revision.software.subject_of
    for seen in revision.siblings.all:
        for port, checksum in seen.patches.items():
            if subject_of(port) != subject_of(name) or port in revision.patch_names or port in seen.patch_levels:
                continue
            content = KnownPatch(port, checksum).content(revision)
            if content and not (source and source.apply(Patch.parse(content)).problem):
                return _replace(revision, name, port, content, f"as in {seen.evidence}")
    return None


def _replace(revision: Revision, name: str, new_name: str, content: bytes, detail: str) -> CarriedPatch:
    revision.place_file(new_name, content)
    revision.draft.replace_patch(name, new_name, sha256(content))
    return CarriedPatch(name, PatchVerdict.PORTED, new_name, detail)
