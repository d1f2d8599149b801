"""What is known around one easyconfig, and which fixes it already has, under whatever name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import astuple

from ecgen.easyconfig.locate import PatchFinder
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.kb.importing import observe, patch_facts
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.offers import Offer
from ecgen.kb.schema import Exclusion, Observation, PatchFacts, PatchFix, SetFlag, Variable
from ecgen.patches.patch import Patch
from ecgen.software import software_of


class Shelves:
    """The PyTorch easyconfigs in folders. Each is read once, and only if its version is asked for."""

    def __init__(self) -> None:
        self._texts: dict[Path, dict[Path, bytes]] = {}
        self._marked: dict[tuple[Path, str], dict[Path, bytes]] = {}
        self._seen: dict[Path, Observation | EcgenError | None] = {}

    def of_version(self, folder: Path, version: str) -> dict[Path, Observation | EcgenError]:
        if folder not in self._texts:
            paths = sorted(folder.glob("*.eb"))
            self._texts[folder] = {path: text for path in paths if b"PyTorch" in (text := _text(path))}
        if (folder, version) not in self._marked:
            marker = re.compile(rb"(?m)^version *= *(?:[^'\" ]|['\"]%s['\"])" % re.escape(version.encode()))
            self._marked[folder, version] = {path: it for path, it in self._texts[folder].items() if marker.search(it)}
        found = {path: self._observe(path, text) for path, text in self._marked[folder, version].items()}
        return {path: seen for path, seen in found.items() if seen and getattr(seen, "pytorch", version) == version}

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


def _text(path: Path) -> bytes:
    try:
        return read_bytes(path, MAX_BYTES)
    except EcgenError:
        return b""  # too big, no regular file, or somebody else's in a shared folder


class Inventory:
    def __init__(
        self, easyconfig: Easyconfig, knowledge: Knowledge, finder: PatchFinder, shelves: Shelves, paths: Sequence[Path]
    ) -> None:
        """`paths` are the easyconfig's own, as read and as written. It is never evidence about itself."""
        self.easyconfig = easyconfig  # a planner keeps this up to date
        self.knowledge = knowledge
        self.finder = finder
        self.skipped: list[EcgenError] = []
        self._shelves = shelves
        self._paths = paths
        self._version = easyconfig.version if software_of(easyconfig).has_knowledge else None
        self._facts: dict[str, PatchFacts] = {}

    @cached_property
    def very_target(self) -> Observation | None:
        return self.knowledge.very_target(self.easyconfig.target, self.easyconfig.file_name) if self._version else None

    @cached_property
    def released(self) -> dict[str, Observation]:
        return {seen.file: seen for seen in self.knowledge.observed(self._version).easyconfigs}

    @cached_property
    def siblings(self) -> list[Observation]:
        """A file in the folder is a newer state than the released one of its name."""
        siblings = dict(self.released)
        own = {path.name for path in self._paths}
        for folder in dict.fromkeys(path.parent for path in self._paths) if self._version else ():
            for path, seen in self._shelves.of_version(folder, str(self._version)).items():
                if path.name in own:
                    continue
                if isinstance(seen, EcgenError):
                    self.skipped.append(seen)
                else:
                    siblings[seen.file] = seen
        if self.very_target and self.very_target is siblings[self.very_target.file]:
            del siblings[self.very_target.file]
        return list(siblings.values())

    @cached_property
    def observations(self) -> list[Observation]:
        return [*filter(None, [self.very_target]), *self.siblings, *self.released.values()]

    def facts(self, name: str) -> PatchFacts:
        """From the knowledge, or else from the file."""
        if name not in self._facts:
            known = self.knowledge.observed(self._version).patches.get(name)
            content = None if known else self.finder.read(name)
            if not known and content is None:
                return PatchFacts()
            self._facts[name] = known or patch_facts(content or b"")
        return self._facts[name]

    def patch(self, name: str) -> Patch:
        """Empty if its file is not found."""
        return Patch.parse(self.finder.read(name) or b"")

    def go_together(self, name: str, other: str) -> bool:
        return any(name in seen.patches and other in seen.patches for seen in self.observations)

    def has(self, offer: Offer) -> bool:
        fix, easyconfig = offer.fix, self.easyconfig
        if isinstance(fix, Exclusion):
            return easyconfig.excludes(offer.change.value, offer.change.arch)
        if isinstance(fix, Variable):
            return easyconfig.environment(fix.step).get(fix.name) == fix.value
        if any(patch.name == offer.change.value for patch in easyconfig.patches):
            return True
        return self._sets(fix) if isinstance(fix, SetFlag) else self.other_name(fix) is not None

    def _sets(self, fix: SetFlag) -> bool:
        from ecgen.patches.set_flag import sets_flag

        names = (patch.name for patch in self.easyconfig.patches if fix.file in self.facts(patch.name).files)
        return any(sets_flag(self.patch(name), fix.file, fix.flag, fix.to) for name in names)

    def other_name(self, fix: PatchFix, is_named_by_user: bool = False) -> str | None:
        """The listed patch that is the same fix: it has the same bytes, makes the same edits, or is a port of it."""
        companions = {name for seen in self.observations if fix.name in seen.patches for name in seen.patches}
        for name in (patch.name for patch in self.easyconfig.patches if patch.name not in companions):
            edits = self.facts(fix.name).fingerprint
            if fix.sha256 in self.easyconfig.checksums_of(name) or (edits and edits == self.facts(name).fingerprint):
                return name
            if not is_named_by_user and subject_of(name) == subject_of(fix.name):
                return name
        return None


def subject_of(patch_name: str) -> str:
    """The name less the version that the patch was made for."""
    return re.sub(r"^PyTorch-[0-9][0-9.]*[-_]", "", patch_name)
