"""Dependencies that no source has to name: those that a released twin has, and what Python no longer brings."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.model import Easyconfig
from ecgen.fixes.dependency import DropDependency, SetDependency
from ecgen.jobs.bump.precedents import libraries_of
from ecgen.text import listing
from ecgen.workspace.environment import Environment
from ecgen.workspace.revision import Revision

_SPLIT_OFF = "Python-bundle-PyPI"  # since 2023a


def peer_proposals(revision: Revision, old: Easyconfig) -> Iterator[Proposal]:
    yield from _as_released(revision)
    if revision.easyconfig.target.python not in (None, old.target.python):
        yield from _split_off(revision, old)


def _as_released(revision: Revision) -> Iterator[Proposal]:
    released = revision.siblings.upstream
    if released is None or not revision.easyconfig.target.has_cuda:
        return
    theirs = libraries_of(released)
    ours = [entry.name for entry in revision.easyconfig.dependencies() if entry.needs_cuda]
    for name in (name for name in theirs if name not in ours):
        yield Proposal(SetDependency(name, theirs[name]), "The released easyconfig has it", holders=(released,))
    for name in (name for name in ours if name not in theirs):
        yield Proposal(DropDependency(name), "The released easyconfig does without", (released.evidence,))


def _split_off(revision: Revision, old: Easyconfig) -> Iterator[Proposal]:
    """Without a source nobody knows which of the packages are used."""
    fix, workspace = SetDependency(_SPLIT_OFF), revision.workspace
    if (
        revision.easyconfig.name == _SPLIT_OFF
        or fix.is_in(revision)
        or not revision.generation.available(fix.name, "", None)
    ):
        return
    before = Environment(old, workspace.generation(old, old.path.parent))
    after = Environment(revision.easyconfig, revision.generation)
    if before.unknown or after.unknown or after.tool(_SPLIT_OFF):
        return
    lost = [
        providers[0].name
        for name, providers in before.packages.items()
        if name not in after.packages and all(it.module and it.module.name == "Python" for it in providers)
    ]
    if len(lost) > 20:  # a few come and go with each release
        yield Proposal(fix, f"Python no longer brings {listing(lost)}")
