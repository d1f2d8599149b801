"""The user's say in what is applied: --only, --skip, --accept and --arch."""

from __future__ import annotations

from collections.abc import Iterable, Set

from ecgen.errors import EcgenError
from ecgen.text import did_you_mean


class Selection:
    def __init__(
        self, only: Iterable[str] = (), skip: Iterable[str] = (), accept: Iterable[str] = (), archs: Iterable[str] = ()
    ) -> None:
        self._only, self._skip, self._accept = set(only), set(skip), set(accept)
        self.archs = list(dict.fromkeys(archs))
        self._met: set[str] = {"all"}

    def meet(self, ids: Iterable[str]) -> None:
        self._met.update(ids)

    def wants(self, ids: Set[str], arch: str = "") -> bool:
        fits = not arch or not self.archs or arch in self.archs
        return fits and not ids & self._skip and (not self._only or bool(ids & (self._only | self._accept)))

    def skips(self, ids: Set[str]) -> bool:
        self.meet(ids)
        return bool(ids & self._skip)

    def names(self, ids: Set[str]) -> bool:
        return bool(ids & self._accept)

    def accepts(self, ids: Set[str]) -> bool:
        return "all" in self._accept or self.names(ids)

    def check(self) -> None:
        """A mistyped id would silently apply too much, or too little."""
        for option, ids in (("--only", self._only), ("--skip", self._skip), ("--accept", self._accept)):
            for unknown in sorted(ids - self._met):
                raise EcgenError(
                    f"{option} {unknown}: no change or suggestion has this id{did_you_mean(unknown, self._met)}"
                )
