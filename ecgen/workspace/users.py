"""Which other easyconfigs list a patch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes


def users_in(folder: Path, patch: str) -> Iterator[Easyconfig | EcgenError]:
    """Each file, extension or component of the folder that lists it, and an error for each file that may."""
    # Templates and variables stand for the name and version of the software, and not for the last word.
    last_word = re.split(r"[-_0-9]", patch)[-1].encode()
    for path in sorted(folder.glob("*.eb")):
        try:
            text = read_bytes(path, MAX_BYTES)
            if last_word in text:
                yield from sections_with(Easyconfig.parse(path, text), patch)
        except EcgenError as error:
            yield error


def sections_with(easyconfig: Easyconfig, patch: str) -> list[Easyconfig]:
    """The file itself, or those of its extensions and components, that list it."""
    sections = [easyconfig, *easyconfig.parts]
    return [section for section in sections if any(spec.name == patch for spec in section.all_patches)]
