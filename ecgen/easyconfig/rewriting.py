"""Edits an easyconfig, and has the second reader prove the result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ecgen import second_process
from ecgen.easyconfig.edits import Edit
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.part_edits import same_part
from ecgen.easyconfig.verify import verify


def rewrite(easyconfig: Easyconfig, edits: Sequence[Edit]) -> Easyconfig:
    """For an extension or component, the result is that part of the new text."""
    whole = easyconfig.whole_file
    text = second_process.ask(_parsed_and_edited, whole.path, whole.text, list(edits))()
    if text is None:
        from ecgen.easyconfig.editor import edited_text

        text = edited_text(whole, edits)
    return same_part(easyconfig, verify(whole, edits, text))


def _parsed_and_edited(path: Path, text: bytes, edits: Sequence[Edit]) -> bytes:
    from ecgen.easyconfig.editor import edited_text

    return edited_text(Easyconfig.parse(path, text), edits)
