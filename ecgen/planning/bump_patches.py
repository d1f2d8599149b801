"""Gives each patch its verdict on the new source, in order, and keeps, ports or drops it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from pathlib import Path

from ecgen.diagnosis.inventory import subject_of
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.files import sha256
from ecgen.kb.schema import PatchFix
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import Patch
from ecgen.patches.porting import Judgement, Porter, ported_patch
from ecgen.plan import PatchVerdict
from ecgen.planning.planner import Planner
from ecgen.results import PatchVerdict as Verdicts
from ecgen.text import listing
from ecgen.workspace.series import apply_series


def carry_patches(
    planner: Planner, old: Easyconfig, old_source: Path | None, ended: Mapping[str, str]
) -> tuple[list[PatchVerdict], PatchedSource | None, PatchedSource | None]:
    """The verdicts, then the new and the old source, patched. `ended` are the patches that knowledge rules out."""
    context, new = planner.context, planner.easyconfig
    source = context.source(new, planner.finder, all_python=True)
    earlier = context.source(old, planner.finder, old_source) if old_source else None
    for each, version in ((source, new.version), (earlier, old.version)):
        planner.warnings += filter(None, [each.mismatch(version) if each else None])
    tree = PatchedSource(source) if source else None
    old_tree, old_trials = apply_series(old, planner.finder, earlier) if earlier and source else (None, {})
    porter = Porter(tree) if tree else None
    verdicts = []
    for spec in new.patches:
        verdict = _carry(planner, spec, tree, porter, old_trials.get(spec.name), ended.get(spec.name))
        if verdict.verdict in ("upstream", "gone", "conflict"):
            planner.draft.remove_patch(spec.name)
            planner.rule_out(spec.name)
        verdicts.append(verdict)
    planner.inventory.easyconfig, planner.tree = planner.easyconfig, tree
    if unverified := [verdict.name for verdict in verdicts if verdict.verdict == "unverified"]:
        planner.waived += unverified
        cause = "their files are not in this source" if source else "pass --source with the new tarball to try them"
        planner.warnings.append(f"unverified, and kept: {listing(unverified, 1)}; {cause}")
    return verdicts, tree, old_tree


def _carry(
    planner: Planner,
    spec: PatchSpec,
    tree: PatchedSource | None,
    porter: Porter | None,
    old: PatchResult | None,
    ended: str | None,
) -> PatchVerdict:
    if not ended and (verdict := _take_known_port(planner, spec, tree)):
        return verdict
    content = planner.finder.read(spec.name)
    patch = Patch.parse(content or b"")
    if tree is None or porter is None or not patch.files or spec.is_copied:
        cause = (
            "no source" if tree is None else "its file was not found" if content is None else "it is no unified diff"
        )
        return (
            PatchVerdict(spec.name, "gone", detail=ended)
            if ended
            else PatchVerdict(spec.name, "unverified", detail=cause)
        )
    trial = tree.attempt(patch, spec.level, spec.subdir, spec.options)
    judgement = porter.judge(spec.name, trial, old)
    if ended and judgement.verdict != "upstream":
        judgement = Judgement(Verdicts.GONE, ended)
    if judgement.verdict in ("kept", "unverified"):
        tree.keep(trial)
    if judgement.verdict != "ported":
        return PatchVerdict(spec.name, judgement.verdict, None, judgement.detail, judgement.excerpt)

    version = planner.easyconfig.version
    ported = ported_patch(patch, judgement.diff, f"Ported to PyTorch {version} by ecgen, from {spec.name}")
    proof = tree.attempt(Patch.parse(ported))
    if proof.problem or any(landing.fuzz for file in proof.files for landing in file.landings):
        return PatchVerdict(spec.name, "conflict", detail=f"its port does not apply cleanly: {proof.problem}")
    tree.keep(proof)
    stem = f"PyTorch-{version}_{subject_of(spec.name).removesuffix('.patch')}"
    # The name may be taken by upstream's own port, which this must neither replace nor shadow.
    names = (f"{stem}{'-ported' * (number > 0)}{f'-{number}' * (number > 1)}.patch" for number in count())
    name = next(
        name
        for name in names
        if name not in (listed.name for listed in planner.easyconfig.patches) and _is_free(planner, name, ported)
    )
    planner.place_file(name, ported)
    planner.draft.replace_patch(spec.name, name, sha256(ported))
    return PatchVerdict(spec.name, "ported", name, judgement.detail)


def _take_known_port(planner: Planner, spec: PatchSpec, tree: PatchedSource | None) -> PatchVerdict | None:
    """If the easyconfigs of the new version have their own port of the patch, that one has been through a build."""
    observations = planner.inventory.observations
    if any(spec.name in seen.patches for seen in observations):
        return None
    listed = {patch.name for patch in planner.easyconfig.patches}
    for seen in observations:
        for name in (name for name in seen.patches if subject_of(name) == subject_of(spec.name) and name not in listed):
            content = planner.find(PatchFix(name, seen.patches[name]))
            if content and name not in seen.patch_levels and not (tree and tree.apply(Patch.parse(content)).problem):
                planner.place_file(name, content)
                planner.draft.replace_patch(spec.name, name, sha256(content))
                return PatchVerdict(spec.name, "ported", name, f"as in {seen.evidence}")
    return None


def _is_free(planner: Planner, name: str, content: bytes) -> bool:
    known = (seen.patches[name] for seen in planner.inventory.observations if name in seen.patches)
    return planner.finder.read(name) in (None, content) and all(checksum == sha256(content) for checksum in known)
