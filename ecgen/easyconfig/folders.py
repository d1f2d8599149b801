"""How a tree of easyconfigs is laid out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ecgen.files import files_below

EASYCONFIGS = Path("easybuild", "easyconfigs")


def letter_of(software: str) -> str:
    letter = software[:1].lower()
    return letter if "a" <= letter <= "z" else "0"


def usual_folder(checkout: Path, software: str) -> Path:
    return checkout / EASYCONFIGS / letter_of(software) / software


def folders_of(root: Path, software: str) -> list[Path]:
    """Where a robot or source path keeps the files of some software."""
    return [root / letter_of(software) / software, root / software, root]


def tree_of(folder: Path, software: str) -> Path | None:
    """The top of the tree, if the folder is laid out as `z/zlib` is."""
    folder = Path(os.path.abspath(folder))
    if folder.parts[-2:] == (letter_of(software), software):
        return folder.parent.parent
    return None


def easyconfigs_below(root: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """At any depth and through links, in the order of their names. Hidden and archived ones are left out."""
    return files_below(root, "*.eb", on_error, but_for=["__archive__"])
