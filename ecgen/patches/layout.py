"""What is particular to the sources of one package."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ecgen.patches.source import Source

_REPACKED = re.compile(r"[0-9][+~.](ds|dfsg)")  # by Debian, less some folders


class Layout:
    """These answers hold for any package. `software/` has subclasses that know better."""

    top_folders: tuple[str, ...] = ()  # which are part of the source, even if an archive holds nothing else

    def __init__(self, name: str) -> None:
        self.name = name

    def validate(self, source: Source) -> None:
        """Refuse what is not a source of this package."""

    def version_of(self, source: Source) -> str | None:
        """As much of the version as the source tells."""
        return None

    def lacks_part(self, source: Source, path: str) -> bool:
        """Whether a file is absent because this copy is incomplete, and not because the package dropped it."""
        modules = re.findall(r"(?m)^\s*path *= *(\S+)", (source.read(".gitmodules") or b"").decode(errors="replace"))
        if any(path.startswith(f"{folder}/") and not source.has_folder(folder) for folder in modules):
            return True
        folder = posixpath.dirname(path)
        return bool(folder and _REPACKED.search(source.path.name)) and not source.has_folder(folder)

    def is_vendored(self, path: str) -> bool:
        """Whether a file is another package's. Code is not looked for there."""
        return False

    def neighbourhood(self, path: str) -> str:
        """The folder within which a definition of that file may have moved."""
        top, _, rest = path.partition("/")
        return top if rest else ""
