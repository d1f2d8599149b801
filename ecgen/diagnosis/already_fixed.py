"""Whether the easyconfig that was built has the fix for a failure already."""

from __future__ import annotations

from collections.abc import Sequence

from ecgen.decide.catalogue import is_in
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import Basis, Remedy
from ecgen.fixes.dependency import DropDependency
from ecgen.fixes.parameter import DropParameter
from ecgen.logs.model import Failure
from ecgen.target import Host
from ecgen.workspace.revision import Revision

_IN_VAIN = "That did not work, or the log is older"


def is_there(remedy: Remedy, built: Revision) -> bool:
    return any(is_in(group, built) for group in remedy.alternatives)


def why_already_fixed(failure: Failure, host: Host, remedies: Sequence[Remedy], built: Revision) -> str | None:
    if exclusion := _exclusion(failure, host, built):
        return f"The easyconfig has {exclusion}. {_IN_VAIN}"
    present = _present(remedies, built)
    if present is None:
        return None
    if isinstance(present.fix, DropDependency):
        origin = "It comes with another dependency, from PYTHONPATH or from ~/.local, or the log is older"
        return f"The easyconfig does not list {present.fix.name}. {origin}"
    if isinstance(present.fix, DropParameter):
        return f"The easyconfig does not set {present.fix.name}. A hook sets it, or the log is older"
    return f"The easyconfig has {present.change}. {_IN_VAIN}"


def _exclusion(failure: Failure, host: Host, built: Revision) -> str | None:
    suite = built.software.exclusion_name(failure.suite or "", built.easyconfig.version)
    for arch, names in built.easyconfig.exclusions.items():
        if arch and host.arch not in (None, arch):
            continue
        for name in " ".join(names).split():
            if suite.startswith(name):
                return f"the exclusion {name}" + (f" on {arch}" if arch else "")
    return None


def _present(remedies: Sequence[Remedy], built: Revision) -> Proposal | None:
    # A patch that merely touches the test, or has met the same error, was not made for this failure.
    meant = [it for it in remedies if it.basis not in (Basis.PATCH_TOUCHING_TEST, Basis.PATCH_QUOTING_ERROR)]
    if not meant or not meant[0].alternatives:
        return None
    first = meant[0]
    best = [it for it in meant if it.alternatives and (it.basis, it.rank[:1]) == (first.basis, first.rank[:1])]
    present = [it for it in best if is_there(it, built)]
    # Of two fixes that fit as well, the one that is not there yet is worth a try.
    if not present or (len(present) < len(best) and first.basis is not Basis.PATCH_OF_OTHER_VERSION):
        return None
    return next(group[0] for group in present[0].alternatives if is_in(group, built))
