"""Looks among upstream's patches, of any version, for one that changes a file which the failure runs through."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.fixes import may_skip
from ecgen.diagnosis.patches import UpstreamPatches
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.fixes.patch import FoundPatch, port_diff
from ecgen.patches.diff import Patch, decode
from ecgen.results import Effect

MOST_TRIALS = 6
_LEAST_LINE = 12  # characters; a shorter line of code may be anywhere
# With these, the patch itself lacks something of the version that it was made for.
_MISFIT = re.compile(r"(?:Name|Syntax|Indentation|Import|ModuleNotFound|Attribute|Type)Error")


def find(search: Search) -> Iterator[Proposal]:
    tried: set[str] = set()
    candidates = _rank_patches(search)
    for position, (name, content, file) in enumerate(candidates):
        if len(tried) == MOST_TRIALS:
            search.note(f"{len(candidates) - position} more of upstream's patches for these files were not tried")
            return
        try:
            diff = port_diff(name, content, search.source)
        except EcgenError:
            continue
        subject = search.context.software.subject_of(name)
        if subject in tried:  # another version of the same patch
            continue
        fix = FoundPatch(name, sha256(content), is_ported=diff is not None)
        effect, trial = search.try_once(fix)
        if effect is None:
            continue
        tried.add(subject)
        is_progress = effect is Effect.OTHER_ERROR and not _MISFIT.match(trial.message)
        if effect is Effect.PASSES or is_progress or (effect is Effect.SKIPPED and may_skip(search.cause)):
            reason = f"Upstream's patch for {file}" + (", ported to this source" if fix.is_ported else "")
            yield Proposal(fix, reason, holders=tuple(search.context.holders.get(name, ())[:3]))


def _rank_patches(search: Search) -> list[tuple[str, bytes, str]]:
    """List each patch with the file that it shares with the failure, those nearest to the failing code first."""
    context, frames, case = search.context, search.first_trial.frames, search.test.case
    own_files = [search.test.path, search.tests.file_of(search.test) if case else None]
    codes = {frame.code for frame in frames if len(frame.code) > _LEAST_LINE}
    # Every test runs through the harness, whose functions have such names as `wrapper`.
    signs = codes | {f"def {frame.function}(" for frame in frames if "/common_" not in frame.path}
    signs |= set(context.software.functions_behind(case)[:2] if case else ())
    offered = {proposal.label.value for proposal in search.cause.proposals}
    subject_of = context.software.subject_of
    listed = set(map(subject_of, context.built.patch_names if context.built else ()))
    upstream, ranked = UpstreamPatches(context), []
    for name, content in context.quotes(context.software.name).contents.items():
        if name in context.ref_patches:  # it is not upstream's yet, and the diagnosis offers it with its ref
            continue
        changed = [file.likely_path for file in Patch.parse(content).files]
        shared = [file for file in changed if any(frame.path.endswith(f"/{file}") for frame in frames)]
        shared += [file for file in changed if file in own_files]
        if not shared or subject_of(name) in listed or (name in offered and _applies(content, search)):
            continue
        text = decode(content)
        nearness = sum(sign in text for sign in signs)
        if not nearness and all("/common_" in file for file in shared):
            continue
        ranked.append(((-nearness, upstream.distance(name), name), (name, content, shared[0])))
    return [candidate for _, candidate in sorted(ranked)]


def _applies(content: bytes, search: Search) -> bool:
    return search.source.attempt(Patch.parse(content)).problem is None
