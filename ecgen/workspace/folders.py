"""The easyconfigs that lie beside the one at hand."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import astuple

from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.kb.schema import Observation
from ecgen.software import KNOWN, software_of
from ecgen.workspace.observing import observe


class Folders:
    """Observes the easyconfigs that the knowledge is about. Each is parsed once, if its version is asked for."""

    def __init__(self) -> None:
        self._texts: dict[Path, dict[Path, bytes]] = {}
        self._candidates: dict[tuple[Path, str], list[Path]] = {}
        self._seen: dict[Path, Observation | EcgenError | None] = {}

    def of_version(self, folder: Path, version: str) -> dict[Path, Observation | EcgenError]:
        """With an error for each that may be of the version, but cannot be read."""
        if folder not in self._texts:
            texts = {path: _text(path) for path in sorted(folder.glob("*.eb"))}
            self._texts[folder] = {path: text for path, text in texts.items() if KNOWN.name.encode() in text}
        texts = self._texts[folder]
        if (folder, version) not in self._candidates:
            marker = re.compile(rb"(?m)^version *= *(?:[^'\" ]|['\"]%s['\"])" % re.escape(version.encode()))
            self._candidates[folder, version] = [path for path in texts if marker.search(texts[path])]
        found = {path: self._observe(path, texts[path]) for path in self._candidates[folder, version]}
        return {path: seen for path, seen in found.items() if seen and _may_be_of(seen, version)}

    def _observe(self, path: Path, text: bytes) -> Observation | EcgenError | None:
        if path not in self._seen:
            try:
                easyconfig = Easyconfig.parse(path, text)
                self._seen[path] = observe(easyconfig) if software_of(easyconfig).has_knowledge else None
            except EcgenError as error:
                self._seen[path] = error
        return self._seen[path]

    def assume(self, path: Path, easyconfig: Easyconfig) -> bool:
        """Take a planned state for that of the file. True if this is news."""
        before, now = self._seen.get(path), observe(easyconfig)
        if isinstance(before, Observation) and astuple(before) == astuple(now):
            return False
        self._seen[path] = now
        return before is not None


def _may_be_of(seen: Observation | EcgenError, version: str) -> bool:
    return isinstance(seen, EcgenError) or seen.version == version


def _text(path: Path) -> bytes:
    try:
        return read_bytes(path, MAX_BYTES)
    except EcgenError:
        return b""  # too big, no regular file, or somebody else's in a shared folder
