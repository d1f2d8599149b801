"""The error that EasyBuild 4 repeats as its first 300 characters."""

from __future__ import annotations

import re

_FIRST_300 = "(first 300 chars): "


class CutMessage:
    """Follows such a message over its lines, and drops the word that the cut goes through."""

    def __init__(self) -> None:
        self.left: int | None = None  # characters up to the cut, while in such a message

    def trim(self, line: str) -> str:
        start = line.find(_FIRST_300)
        if start >= 0:
            self.left, start = 300, start + len(_FIRST_300)
        elif self.left is None or line.startswith("== "):
            self.left = None
            return line
        ending = re.search(r" \(took [\w ]{1,60}\)$|['\"]\)$", line[-80:])
        end = len(line) - (len(ending[0]) if ending else 0)
        self.left -= end - max(start, 0) + 1
        # Pasting changes blanks, so the count is not exact.
        is_cut = self.left < 8
        if is_cut or ending:
            self.left = None
        return re.sub(r"(?<![\w/.-])[\w/.-]+$", "", line[:end]) if is_cut else line
