"""The ways to look for a cure. Each is a module whose `find` yields the fixes that looked good in one trial."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ecgen.cures import backport, condition, known_patch, package, tolerance
from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal

# Best first. The skip on every machine is no way: the diagnosis offers it, and it is tried last.
WAYS: dict[str, Callable[[Search], Iterator[Proposal]]] = {
    "patch": known_patch.find,
    "backport": backport.find,
    "package": package.find,
    "tolerance": tolerance.find,
    "condition": condition.find,
}
