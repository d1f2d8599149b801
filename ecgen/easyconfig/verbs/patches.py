"""Patches, and the checksums that go with them by position."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence

from ecgen.easyconfig.checksums import MAX_JSON_BYTES
from ecgen.easyconfig.edits import Address, Insert, Remove, RenameKey, Replace
from ecgen.easyconfig.model import CHECKSUMS_JSON, PATCH_PARAMETERS, Easyconfig
from ecgen.easyconfig.parts import Part
from ecgen.easyconfig.verbs.base import Verbs
from ecgen.files import read_bytes
from ecgen.text import plural

_UNNAMED = "source"  # the label of a file whose name is not known


class PatchVerbs(Verbs):
    """Edits `patches`, `checksums` and `checksums.json`."""

    def add_patch(self, name: str, checksum: str, position: int, level: int | None = None, below: str = "") -> None:
        """`below` is a comment that marks its place."""
        now = self.now
        if now.is_bundle:
            cause = "is a bundle, whose easyblock rejects top-level patches"
            raise now.refusal(f"{cause}; name its component or extension with --extension", "easyblock")
        if isinstance(now, Part) and now.is_extension and not now.sources:
            raise now.refusal(f"{now.label} has no source to patch", "nosource")
        if self._keeps_checksums_in_json():
            self._json_changes[name] = checksum
        else:
            self._align_checksums()
            self.insert_checksum(len(now.sources) + position, name, checksum)
        self._create("patches", [])
        self.apply(Insert(("patches", position), name if level is None else (name, level), below=below))

    def remove_patch(self, name: str, leaves: str = "") -> None:
        """With its checksum. An entry of checksums.json stays, since other files may need it: see `forget_checksum`.

        `leaves` is a comment that takes its place.
        """
        position = self._position(name)
        if self.now.checksums:
            self._align_checksums()
        if leaves:
            self.apply(Remove(("patches", position), leaves=leaves))
        else:
            self._take_out(("patches", position))
        if self.now.checksums:
            self._take_out(("checksums", len(self.now.sources) + position), label=name)
        if self._has_only_placeholders():
            self.apply(Remove(("checksums",), is_clean=True))

    def _has_only_placeholders(self) -> bool:
        """Whether `checksums` holds nothing but what `_align_checksums` wrote."""
        checksums = self.now.checksums
        if not checksums or any(checksum is not None for checksum in checksums):
            return False
        return not self.original.checksums or bool(re.search(rb"(?m)^\s*None,  # ", self.original.text))

    def replace_patch(self, name: str, new_name: str, checksum: str) -> None:
        position = self._position(name)
        self.set_source_checksum(len(self.now.sources) + position, new_name, checksum, name)
        if new_name != name:
            self.spell_out_patch(position, new_name)

    def swap_patch(self, name: str, new_name: str, checksum: str, level: int | None) -> None:
        """For another file, which has no use for the level, folder or options of the old."""
        position = self._position(name)
        self.set_source_checksum(len(self.now.sources) + position, new_name, checksum, name)
        self.apply(Replace(("patches", position), new_name if level is None else (new_name, level), is_alone=True))

    def spell_out_patch(self, position: int, name: str, parameter: str = "patches") -> None:
        """Write the name of a patch without templates, and leave its level or folder as it is."""
        entry = self.now.values[parameter][position]
        if isinstance(entry, str):
            self.apply(Replace((parameter, position), name))
        else:
            self.apply(Replace((parameter, position, "name" if isinstance(entry, dict) else 0), name))

    def keep_patch_names(self, old: Easyconfig) -> None:
        """Where the name of a patch has followed the version or toolchain, write out the one that it had."""
        if old.values.keys().isdisjoint(PATCH_PARAMETERS):
            return
        seen: Counter[str] = Counter()
        for at, (was, now) in enumerate(zip(old.all_patches, self.now.all_patches), len(self.now.sources)):
            position = seen[now.parameter]
            seen[now.parameter] += 1
            if was.name == now.name:
                continue
            self.spell_out_patch(position, was.name, now.parameter)
            entry = self.now.checksums[at] if at < len(self.now.checksums) else None
            for key in entry if isinstance(entry, dict) else ():
                if self.now.resolve(key) == now.name:
                    self.apply(RenameKey(("checksums", at, key), was.name))

    def rename_main_source(self, name: str) -> None:
        """An extension that lists no source gets a `source_tmpl`."""
        sources = self.now.values.get("sources")
        if not sources and self.now.is_extension:
            self.apply(Replace(("source_tmpl",), name, is_alone=True))
            return
        if not sources:
            raise self.now.refusal("the name of the source does not follow the version; mend it first", "version")
        at: Address = ("sources",)
        while isinstance(sources, (list, tuple)):
            at, sources = (*at, 0), sources[0]
        self.apply(Replace((*at, "filename") if isinstance(sources, dict) else at, name, is_alone=True))

    def void_source_checksums(self, position: int, names: Sequence[str]) -> None:
        """For a source that has no one name, such as one for each architecture."""
        if position < len(self.now.checksums):
            is_by_name = bool(names) and isinstance(self.now.checksums[position], dict)
            self.apply(Replace(("checksums", position), dict.fromkeys(names) if is_by_name else None))

    def _position(self, name: str) -> int:
        return [patch.name for patch in self.now.patches].index(name)

    def _align_checksums(self) -> None:
        """Checksums go by position, so there must be one for each file before another can find its place."""
        files, count = self.now.checksummed_files, len(self.now.checksums)
        if count and count != len(files):
            cause = f"has {plural(count, 'checksum')} for {plural(len(files), 'file')}, so their places are unclear"
            raise self.now.refusal(f"{cause}; `ecgen check` shows which is at fault", "checksums")
        for position in range(count, len(files)):
            self.insert_checksum(position, files[position] or _UNNAMED, None)

    def set_source_checksum(self, position: int, name: str, checksum: str | None, old_name: str | None) -> None:
        if not self._keeps_checksums_in_json():
            self._align_checksums()
            self.replace_checksum(position, name, checksum, old_name)
        elif checksum:
            self._json_changes[name] = checksum

    def insert_checksum(self, position: int, name: str | None, checksum: str | None) -> None:
        self._create("checksums", [])
        checksums = self.now.checksums
        # Follow the nearest entry, among the patches if there are any.
        order = sorted(range(len(checksums)), key=lambda at: (at < len(self.now.sources), abs(at - position + 0.4)))
        nearest: object = next((checksums[at] for at in order if checksums[at] is not None), {})
        if name and checksum and isinstance(nearest, dict):
            self.apply(Insert(("checksums", position), {name: checksum}))
        else:
            self.apply(Insert(("checksums", position), checksum, label=name or ""))

    def replace_checksum(self, position: int, name: str, checksum: str | None, old_name: str | None = None) -> None:
        entry = self.now.checksums[position]
        if not isinstance(entry, dict):
            self.apply(Replace(("checksums", position), checksum, (old_name, name) if old_name else None))
        elif list(entry) == [name] and isinstance(entry[name], str) and checksum:
            self.apply(Replace(("checksums", position, name), checksum))
        else:
            self.apply(Replace(("checksums", position), {name: checksum}))

    def _keeps_checksums_in_json(self) -> bool:
        return not self.now.checksums and self.now.json_checksums is not None

    def forget_checksum(self, name: str) -> None:
        """Take a file out of checksums.json."""
        if name in self._json_changes or name in (self.original.json_checksums or {}):
            self._json_changes[name] = None

    @property
    def side_files(self) -> dict[str, bytes]:
        """The new checksums.json, if it changes, with the indentation and order that it has."""
        if not self._json_changes:
            return {}
        old = self.original.json_checksums or {}
        new = {**old, **self._json_changes}
        kept = {name: value for name, value in new.items() if value is not None or name not in self._json_changes}
        old_text = read_bytes(self.original.path.with_name(CHECKSUMS_JSON), MAX_JSON_BYTES)
        indent = re.search(rb'\n([ \t]+)"', old_text)
        text = json.dumps(kept, indent=indent[1].decode() if indent else 2, sort_keys=list(old) == sorted(old))
        newline = "\r\n" if b"\r\n" in old_text else "\n"
        return {CHECKSUMS_JSON: text.replace("\n", newline).encode() + old_text[len(old_text.rstrip()) :]}
