"""What all verbs share: the edits so far, and the values that result from them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ecgen.easyconfig.edits import Address, Edit, Insert, Remove
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.part_edits import defaults_of, in_whole_file, same_part
from ecgen.easyconfig.parts import Part
from ecgen.easyconfig.verify import edited_values, same


class Verbs:
    """Collects the edits of an easyconfig, or of one of its extensions or components."""

    def __init__(self, easyconfig: Easyconfig) -> None:
        self.original = easyconfig
        self.now = easyconfig  # has the values so far, but the text and lines of the original
        self.edits: list[Edit] = []  # with addresses in the whole file, also for a part
        self._json_changes: dict[str, str | None] = {}  # for checksums.json; None takes an entry out

    def apply(self, *edits: Edit) -> None:
        """Make edits whose addresses start at a parameter, or at an option of the part."""
        for edit in edits:
            steps = in_whole_file(self.now, edit) if isinstance(self.now, Part) else [edit]
            whole = self.now.whole_file
            self.now = same_part(self.original, whole.with_values(edited_values(whole.values, steps)))
            self.edits += steps

    @contextmanager
    def within(self, section: Easyconfig) -> Iterator[None]:
        """Turn to one part of the original for a while."""
        original, start = self.original, self.now
        count = len(self.edits)
        self.original = section
        self.now = same_part(section, start.whole_file) if count else section
        try:
            yield
        finally:
            self.original = original
            self.now = same_part(original, self.now.whole_file) if len(self.edits) > count else start

    def _create(self, parameter: str, empty: object) -> None:
        if parameter not in self.now.values:
            self.apply(Insert((parameter,), empty))

    def _take_out(self, at: Address, label: str = "") -> None:
        """Remove an item without a trace, and then each list or dict that this leaves empty."""
        self.apply(Remove(at, label, is_clean=True))
        container: Any = self.now.values
        for key in at[:-1]:
            container = container[key]
        if len(at) > 1 and not self._is_needed(at[:-1], container):
            self._take_out(at[:-1])

    def _is_needed(self, at: Address, value: object) -> bool:
        """Whether leaving the value out would mean something else. A part falls back on the defaults of its list."""
        defaults = defaults_of(self.now) if isinstance(self.now, Part) and len(at) == 1 else {}
        if at[0] in defaults:
            return not same(value, defaults[at[0]])
        return bool(value)
