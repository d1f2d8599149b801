"""What the given source cannot show: it is of something else, or lacks a part such as a submodule."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.easyconfig.model import PatchSpec
from ecgen.patches.source import Source
from ecgen.rules.inputs import AppliedSeries, BuildInputs, Fault
from ecgen.text import listing
from ecgen.workspace.sources import release_of

CODE = "source-unverified"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    source, easyconfig = inputs.source, inputs.easyconfig
    if source is None:
        return
    if inputs.owner_of_source is None:
        yield Fault(easyconfig.line_of("version"), _describe_foreign_source(inputs, source))
        return
    yield from _report_other_sources(inputs)
    if inputs.owner_of_source is not easyconfig:
        return
    if mismatch := source.mismatch(easyconfig.version):
        consequence = "" if inputs.applied else ", so patches and suites are not verified"
        yield Fault(easyconfig.line_of("version"), mismatch + consequence)
    if inputs.applied is None:
        return
    if inputs.suites is None and any(easyconfig.exclusions.values()):
        message = "the exclusions are not verified: this source has no list of suites"
        yield Fault(easyconfig.line_of("excluded_tests"), message)
    for patch in inputs.patches:
        if patch.name in inputs.hashes and not patch.is_copied:
            yield from _report_unverified_patch(inputs, inputs.applied, patch)


def _describe_foreign_source(inputs: BuildInputs, source: Source) -> str:
    easyconfig = inputs.easyconfig
    release = release_of(source)
    wanted = f"{easyconfig.name} {easyconfig.version}"
    if easyconfig.parts:
        wanted += " or of an extension or component of it"
    for part in easyconfig.parts:
        if release.is_named(part.name):
            wanted = f"{part.name} {part.version}"
    if not release.version:
        return f"the source {source.path} is not named as that of {wanted}, so no patch is verified"
    return f"the source {source.path} is of {release}, not of {wanted}, so no patch is verified"


def _report_other_sources(inputs: BuildInputs) -> Iterator[Fault]:
    """Name the parts that have other sources in one fault, since only one source can be given."""
    easyconfig, owner = inputs.easyconfig, inputs.owner_of_source
    others = [section for section in (easyconfig, *easyconfig.parts) if section is not owner and section.has_patches]
    if owner and others:
        names = listing((section.name for section in others), 10)
        message = f"the patches of {names} are not verified: this is the source of {owner.name}"
        yield Fault(others[0].line_of("patches"), message)


def _report_unverified_patch(inputs: BuildInputs, applied: AppliedSeries, patch: PatchSpec) -> Iterator[Fault]:
    result = applied.results.get(patch.name)
    shared_cause = ""
    if patch in inputs.easyconfig.post_install_patches:
        cause = "it is applied to the installation"
    elif result is None:
        cause = "it is applied only at some sites"
    elif result.problem:
        cause = applied.excuse(patch.name) or ""
    elif result.unverified:
        cause = f"this source lacks {listing(result.unverified, 1)}"
        if folder := applied.missing_folder(result.unverified[0]):
            shared_cause = f"are not verified: this source lacks {folder}/"
    else:
        cause = result.doubt or ""
    if cause:
        yield inputs.patch_fault(patch.name, f"{patch.name} is not verified: {cause}", shared_cause=shared_cause)
