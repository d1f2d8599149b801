"""Which entry of `checksums` belongs to which source or patch."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from ecgen.easyconfig.entries import ChecksumEntry
from ecgen.easyconfig.model import Easyconfig


class Pairing:
    """Pairs by name, then by hash, then by position. `position` counts the files, and `slot` the entries."""

    def __init__(self, easyconfig: Easyconfig, hashes: Mapping[str, str]) -> None:
        self._easyconfig = easyconfig
        self.files = easyconfig.checksummed_files
        self.keys = [name and posixpath.basename(name) for name in self.files]  # as a dict must name them
        self.entries = [ChecksumEntry(value, easyconfig.resolve) for value in easyconfig.checksums]
        self.entry_of: dict[int, int] = {}  # by the position of the file
        self._free = dict.fromkeys(range(len(self.entries)))
        self._pair_by([entry.names for entry in self.entries], self.keys)
        if hashes:
            sums = [[str(checksum.value) for checksum in entry.checksums()] for entry in self.entries]
            self._pair_by(sums, [hashes.get(name or "") for name in self.files])
        self._pair_the_rest()

    def _pair(self, position: int, slot: int) -> None:
        self.entry_of[position] = slot
        del self._free[slot]

    def _pair_by(self, marks_of_entries: list[list[str]], marks_of_files: Sequence[str | None]) -> None:
        having: dict[str | None, list[int]] = {}
        for slot, marks in enumerate(marks_of_entries):
            for mark in marks:
                having.setdefault(mark, []).append(slot)
        for position, wanted in enumerate(marks_of_files):
            free = [slot for slot in having.get(wanted, ()) if slot in self._free]
            if free and position not in self.entry_of:
                self._pair(position, position if position in free else free[0])

    def _pair_the_rest(self) -> None:
        """Pair by position, counted from the nearest pair above."""
        above: int | None = -1
        for position in range(len(self.files)):
            if position not in self.entry_of and above is not None and above + 1 in self._free:
                self._pair(position, above + 1)
            above = self.entry_of.get(position)
        if len(self.files) == len(self.entries):
            unpaired = [position for position in range(len(self.files)) if position not in self.entry_of]
            for position, slot in zip(unpaired, self.surplus):
                self._pair(position, slot)

    @property
    def surplus(self) -> list[int]:
        return list(self._free)

    @property
    def is_complete(self) -> bool:
        return len(self.entry_of) == len(self.files) == len(self.entries)

    def line_of(self, slot: int, key: str | None = None) -> int | None:
        entry = self.entries[slot]
        texts = entry.names + [str(checksum.value) for checksum in entry.checksums()]
        return self._easyconfig.line_of("checksums", key if key in texts else next(iter(texts), None))
