"""Lists a saved patch in an easyconfig, and tries the whole series with it."""

from __future__ import annotations

from typing import NamedTuple

from ecgen.easyconfig.model import PatchSpec
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.patches.source import Source
from ecgen.results import Change
from ecgen.text import listing
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import apply_series


class Saved(NamedTuple):
    """The patch that was made of a working tree."""

    spec: PatchSpec
    content: bytes
    old_name: str | None  # of the patch that was opened
    reason: str


def list_patch(saved: Saved, revision: Revision, is_opened: bool) -> None:
    """In the place of the old one or of its conflict, or else after each patch that it may build on."""
    name, old_name = saved.spec.name, saved.old_name
    if name == old_name:
        revision.finder.planned[name] = saved.content
        revision.renewed.append(name)
    else:
        revision.place_file(name, saved.content)

    if old_name not in revision.patch_names:
        if conflict := revision.conflict_over(old_name or ""):
            revision.list_mended_patch(conflict, name, saved.content, saved.spec.level)
        else:
            revision.list_patch(name, saved.content, saved.spec.level, is_on_top=True)
        revision.changes.append(Change.of("patch", name, saved.reason))
    elif name != old_name:
        revision.draft.swap_patch(str(old_name), name, sha256(saved.content), saved.spec.level)
        revision.changes.append(Change.of("patch", name, saved.reason))
        revision.changes.append(Change.of("dropped-patch", str(old_name), f"Replaced by {name}"))
    elif is_opened or revision.easyconfig.checksums_of(name):
        revision.draft.replace_patch(name, name, sha256(saved.content))
        revision.changes.append(Change.of("changed-patch", name, saved.reason))


def refuse_broken_series(saved: Saved, revision: Revision, pristine: Source) -> None:
    """Refuse unless each patch that applied before still does, on each architecture."""
    place, name = revision.place, saved.spec.name
    old = revision.draft.original
    old_finder = revision.workspace.finder(old, place.path.parent, place.origin.parent)
    for arch_patches in _patches_by_arch(revision):
        specs = [*revision.easyconfig.patches, *arch_patches]
        results = apply_series(revision.easyconfig, revision.finder, pristine, specs).results
        failing = {other: result.problem for other, result in results.items() if result.problem}
        if name in failing:
            cause = f"{name} would not apply after the patches before it here: {failing[name]}"
            raise EcgenError(f"{cause}; --name saves it for the opened easyconfig alone", place.origin)
        if failing:
            before = apply_series(old, old_finder, pristine, [*old.patches, *arch_patches]).results
            if broken := next((other for other in failing if not before[other].problem), None):
                advice = "Open the easyconfig without --patch to put the change on top"
                if any(spec.name == broken for spec in arch_patches):
                    advice = "Only some architectures have that patch, and it comes last"
                cause = f"{broken} would no longer apply after this change: {failing[broken]}"
                raise EcgenError(f"{cause}. {advice}", place.origin)
            revision.warnings.append(f"still does not apply: {listing(failing)}")
        names = [spec.name for spec in specs if not spec.is_copied]
        if untried := [other for other in names if other not in results or results[other].doubt]:
            revision.warnings.append(f"not tried with this change: {listing(untried)}")


def _patches_by_arch(revision: Revision) -> list[list[PatchSpec]]:
    """List the patches that each architecture has on top of the common ones, beginning with none."""
    by_arch: dict[str, list[PatchSpec]] = {"": []}
    if revision.arch_blocks and revision.easyconfig.whole_file is revision.easyconfig:
        for arch, entry in revision.arch_blocks.additions():
            if isinstance(entry, PatchSpec):
                by_arch.setdefault(arch, []).append(entry)
    return list(by_arch.values())
