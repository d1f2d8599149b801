"""Which checksum is meant for which file. EasyBuild goes by position, so one slip would spoil all later ones."""

from __future__ import annotations

from collections.abc import Mapping

from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Easyconfig


class Pairing:
    def __init__(self, easyconfig: Easyconfig, hashes: Mapping[str, str]) -> None:
        self._easyconfig = easyconfig
        self.files = easyconfig.checksummed_files
        self.entries = easyconfig.checksums
        self.entry_of: dict[int, int] = {}  # by the position of the file
        self._free = dict.fromkeys(range(len(self.entries)))
        self._pair_by([self.names_in(at) for at in self._free], self.files)
        self._pair_by(
            [self.sums_in(at) for at in range(len(self.entries))], [hashes.get(name or "") for name in self.files]
        )
        # What is left goes by position, counted from the nearest pair above it.
        for position in range(len(self.files)):
            at = self.entry_of.get(position - 1, -1 if position == 0 else -2) + 1
            if position not in self.entry_of and at in self._free:
                self._pair(position, at)
        if len(self.files) == len(self.entries):
            for position, at in zip([at for at in range(len(self.files)) if at not in self.entry_of], list(self._free)):
                self._pair(position, at)

    def _pair(self, position: int, at: int) -> None:
        self.entry_of[position] = at
        del self._free[at]

    def _pair_by(self, marks_of_entries: list[list[str]], marks_of_files: list[str | None]) -> None:
        having: dict[str | None, list[int]] = {}
        for at, marks in enumerate(marks_of_entries):
            for mark in marks:
                having.setdefault(mark, []).append(at)
        for position, wanted in enumerate(marks_of_files):
            free = [at for at in having.get(wanted, ()) if at in self._free]
            if free and position not in self.entry_of:
                self._pair(position, position if position in free else free[0])

    @property
    def surplus(self) -> list[int]:
        return list(self._free)

    @property
    def is_complete(self) -> bool:
        return len(self.entry_of) == len(self.files) == len(self.entries)

    def names_in(self, at: int) -> list[str]:
        entry = self.entries[at]
        return [self._easyconfig.resolve(str(key)) for key in entry] if isinstance(entry, dict) else []

    def sums_in(self, at: int, name: str | None = None) -> list[str]:
        """The checksums in an entry: those under the name if it has that, or else all."""
        entry = self.entries[at]
        if isinstance(entry, dict):
            values = dict(zip(self.names_in(at), entry.values()))
            entry = values[name] if name in values else list(values.values())
        return [part for part in parts_of(entry) if isinstance(part, str) and part not in ("md5", "sha256", "size")]

    def line_of(self, at: int) -> int | None:
        return self._easyconfig.line_of("checksums", next(iter(self.names_in(at) + self.sums_in(at)), None))
