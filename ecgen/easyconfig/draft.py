"""A maintainer's verbs. Each turns into edits of values, and the draft keeps track of the values that result."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ecgen.easyconfig.constants import SYSTEM
from ecgen.easyconfig.edits import Edit, Insert, Remove, RenameKey, Replace, Splice, Split
from ecgen.easyconfig.model import CHECKSUMS_JSON, Dependency, Easyconfig
from ecgen.easyconfig.runtest import assignment, spell
from ecgen.easyconfig.verify import edited_values
from ecgen.text import plural


class Draft:
    def __init__(self, easyconfig: Easyconfig) -> None:
        self.original = easyconfig
        self.now = easyconfig  # has the values so far, but the text and lines of the original
        self.edits: list[Edit] = []
        self._json_additions: dict[str, str] = {}

    def apply(self, *edits: Edit) -> None:
        self.now = self.original.with_values(edited_values(self.now.values, edits))
        self.edits += edits

    def _create(self, parameter: str, empty: object) -> None:
        if parameter not in self.now.values:
            self.apply(Insert((parameter,), empty))

    def set(self, parameter: str, value: str) -> None:
        """Set a string parameter. An empty one is left out."""
        if not value and parameter in self.now.values:
            self.apply(Remove((parameter,)))
        elif value != self.now.get(parameter, ""):
            self.apply((Replace if parameter in self.now.values else Insert)((parameter,), value))

    @property
    def side_files(self) -> dict[str, bytes]:
        if not self._json_additions:
            return {}
        merged = {**(self.original.json_checksums or {}), **self._json_additions}
        return {CHECKSUMS_JSON: json.dumps(merged, indent=2, sort_keys=True).encode() + b"\n"}

    # Patches and checksums

    def add_patch(self, name: str, checksum: str, position: int, level: int | None = None) -> None:
        now = self.now
        if now.is_bundle:
            cause = (
                "is a bundle, whose easyblock rejects top-level patches; list the patch with its component or extension"
            )
            raise now.refusal(cause, "easyblock")
        if self._keeps_checksums_in_json():
            self._json_additions[name] = checksum
        else:
            self._align_checksums()
            self.insert_checksum(len(now.sources) + position, name, checksum)
        self._create("patches", [])
        self.apply(Insert(("patches", position), name if level is None else (name, level)))

    def remove_patch(self, name: str) -> None:
        position = self._position(name)
        if not self._keeps_checksums_in_json():
            self._align_checksums()
            self.apply(Remove(("checksums", len(self.now.sources) + position), label=name))
        self.apply(Remove(("patches", position)))

    def replace_patch(self, name: str, new_name: str, checksum: str) -> None:
        position = self._position(name)
        if self._keeps_checksums_in_json():
            self._json_additions[new_name] = checksum
        else:
            self._align_checksums()
            self.replace_checksum(len(self.now.sources) + position, new_name, checksum, name)
        self.apply(Replace(("patches", position), new_name))

    def spell_out_patch(self, position: int, name: str) -> None:
        """Write the name of a patch without templates, and leave its level or folder as it is."""
        entry = self.now.values["patches"][position]
        inner = ("name",) if isinstance(entry, dict) else () if isinstance(entry, str) else (0,)
        self.apply(Replace(("patches", position, *inner), name))

    def _position(self, name: str) -> int:
        return [patch.name for patch in self.now.patches].index(name)

    def _keeps_checksums_in_json(self) -> bool:
        return not self.now.checksums and self.now.json_checksums is not None

    def _align_checksums(self) -> None:
        """Checksums go by position, so there must be one for each file before another can find its place."""
        files, count = self.now.checksummed_files, len(self.now.checksums)
        if count and count != len(files):
            cause = f"has {plural(count, 'checksum')} for {plural(len(files), 'file')}, so their places are unclear"
            raise self.now.refusal(f"{cause}; `ecgen check` shows which is at fault", "checksums")
        for position in range(count, len(files)):
            self.insert_checksum(position, files[position], None)

    def set_source_checksum(self, position: int, name: str, checksum: str | None, old_name: str | None) -> None:
        if not self._keeps_checksums_in_json():
            self._align_checksums()
            self.replace_checksum(position, name, checksum, old_name)
        elif checksum:
            self._json_additions[name] = checksum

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
        if isinstance(self.now.checksums[position], dict):
            self.apply(Replace(("checksums", position), {name: checksum}))
        else:
            self.apply(Replace(("checksums", position), checksum, (old_name, name) if old_name else None))

    # Exclusions

    def exclude(self, suite: str, arch: str, comment: tuple[str, ...]) -> None:
        self._create("excluded_tests", {})
        if arch not in self.now.exclusions:
            self.apply(Insert(("excluded_tests", arch), []))
        self.apply(Insert(("excluded_tests", arch, len(self.now.exclusions[arch])), suite, comment))

    def replace_exclusion(self, arch: str, old: str, new: Sequence[str]) -> None:
        """Put other names, or none, in place of the last mention of `old`."""
        names = self.now.exclusions[arch]
        at = ("excluded_tests", arch)
        position = len(names) - 1 - names[::-1].index(old)
        self.apply(Replace((*at, position), new[0]) if new else Remove((*at, position)))
        self.apply(*(Insert((*at, position + offset), name) for offset, name in enumerate(new) if offset))

    def split_exclusion(self, arch: str, joined: str, pieces: Sequence[str]) -> None:
        self.apply(Split(("excluded_tests", arch, self.now.exclusions[arch].index(joined)), tuple(pieces)))

    def move_exclusions(self, old: str, new: str) -> None:
        """From one architecture key to another."""
        if new not in self.now.exclusions:
            self.apply(RenameKey(("excluded_tests", old), new))
            return
        for suite in self.now.exclusions[old]:
            self.exclude(suite, new, ())
        self.apply(Remove(("excluded_tests", old)))

    # Environment

    def set_variable(self, step: str, name: str, value: str) -> None:
        if step == "build":
            self._set_build_variable(name, value)
        else:
            self._set_test_variable(name, value)
        if self.now.environment(step).get(name) != value:
            raise self.now.refusal(f"has no place where {name} would reach the {step} step", "runtest")

    def _set_test_variable(self, name: str, value: str) -> None:
        command = self.now.test_command
        if word := command.settings.get(name):
            self.apply(Splice((word.parameter,), word.start, word.end, spell(name, value, word.parameter)))
        elif word := command.program:
            self.apply(Splice((word.parameter,), word.start, word.start, spell(name, value, word.parameter) + " "))
        else:
            export = f"export {spell(name, value, 'pretestopts')} && "
            is_set = "pretestopts" in self.now.values
            self.apply(Splice(("pretestopts",), 0, 0, export) if is_set else Insert(("pretestopts",), export))

    def unset_variable(self, step: str, name: str) -> bool:
        """False for an exported one, whose `export` would be left behind."""
        if step == "build":
            options: list[Any] = self.now.whole("custom_opts", [])
            at = next(at for at, option in enumerate(options) if str(option).strip().startswith(f"{name}="))
            self.apply(Remove(("custom_opts", at) if len(options) > 1 else ("custom_opts",)))
            return True
        command = self.now.test_command
        word, program = command.settings[name], command.program
        text = self.now.get(word.parameter, "")
        if not program or program.parameter != word.parameter or re.search(r"[&;|]", text[word.end : program.start]):
            return False
        self.apply(Splice((word.parameter,), word.start - (word.start > 0), word.end + (word.start == 0), ""))
        return True

    def _set_build_variable(self, name: str, value: str) -> None:
        option = spell(name, value, "custom_opts")
        options: list[Any] = self.now.whole("custom_opts", [])
        names = [(assignment(str(other)) or ("", ""))[0] for other in options]
        if name in names:
            self.apply(Replace(("custom_opts", names.index(name)), option))
        elif "custom_opts" in self.now.values:
            self.apply(Insert(("custom_opts", len(options)), option))
        else:
            self.apply(Insert(("custom_opts",), [option]))

    # Dependencies

    def add_dependency(self, position: int, dependency: Dependency) -> None:
        name, version, suffix, toolchain = dependency
        entry: tuple[object, ...] = (name, version, suffix) if suffix or toolchain else (name, version)
        if toolchain:
            entry += (SYSTEM if toolchain.name == "system" else tuple(toolchain),)
        self._create("dependencies", [])
        self.apply(Insert(("dependencies", position), entry))
