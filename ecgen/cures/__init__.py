"""The ways to look for a cure. Each is a module whose `find` yields the fixes that looked good in one trial."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal

# Best first: known patch, backport, package, tolerance, condition.
WAYS: dict[str, Callable[[Search], Iterator[Proposal]]] = {}
