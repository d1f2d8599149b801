"""A maintainer's verbs. Each turns into edits of values, and the draft keeps track of the values that result."""

from __future__ import annotations

import ast
import builtins
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from ecgen.easyconfig.edits import (
    Address,
    Edit,
    Insert,
    Remove,
    RenameKey,
    Replace,
    Restate,
    Splice,
    Split,
    edited_values,
    edits_between,
    is_same_value,
)
from ecgen.easyconfig.entries import BOTH_LISTS, MAX_JSON_BYTES, crate_source, source_spec
from ecgen.easyconfig.evaluate import evaluate, parse, read_by, written_by
from ecgen.easyconfig.model import CHECKSUMS_JSON, DEFAULTS, PATCH_PARAMETERS, Dependency, Easyconfig, Part, same_part
from ecgen.easyconfig.parameter_names import by_first_names, first_name
from ecgen.easyconfig.step_command import ShellWord, StepCommand, spell
from ecgen.easyconfig.templates import SYSTEM
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.text import common_ends, plural

_SORTED_SHARE = 0.8  # of the neighbours in a list must be in order for it to count as sorted
_UNNAMED = "source"  # the label of a file whose name is not known
_FIELDS = {"name": 0, "version": 1}
_OPTIONS = 2  # the place of the options in an entry


class Draft:
    """The planned edits of an easyconfig, or of one extension or component. `rewrite` carries them out."""

    def __init__(self, easyconfig: Easyconfig) -> None:
        self.original = easyconfig
        self.now = easyconfig  # has the values so far, but the text and lines of the original
        self.edits: list[Edit] = []  # with addresses in the whole file, also for a part
        self._json_changes: dict[str, str | None] = {}  # for checksums.json; None takes an entry out

    def apply(self, *edits: Edit) -> None:
        """Make edits whose addresses start at a parameter, or at an option of the part."""
        for edit in edits:
            steps = _edits_in_whole_file(self.now, edit) if isinstance(self.now, Part) else [edit]
            whole = self.now.whole_file
            self.now = same_part(self.original, whole.with_values(edited_values(whole.values, steps)))
            self.edits += steps

    def apply_written(self, edits: Sequence[Edit], containers: Sequence[Edit], emptied: Sequence[Address]) -> None:
        """Make edits whose code comes from another file, with the values that this code has here.

        `containers` are inserted first where they are missing, and `emptied` are removed last if they hold nothing.
        """
        missing = [container for container in containers if self._value_at(container.address) is None]
        for edit in (*missing, *edits):
            if isinstance(edit, (Insert, Replace, Restate)) and edit.code:
                self.apply(edit._replace(value=self._evaluate_code(edit)))
            elif edit.address[0] in self.now.values or not isinstance(edit, Remove):  # a helper goes with its reader
                self.apply(edit)
        for address in emptied:
            if self._value_at(address) in ([], {}):
                self.apply(Remove(address, is_clean=True))

    def _value_at(self, address: Address) -> Any:
        value: Any = self.now.values
        for key in address:
            value = (value if isinstance(value, dict) else dict(enumerate(value or ()))).get(key)
        return value

    def _evaluate_code(self, edit: Insert | Replace | Restate) -> object:
        name = str(edit.address[0]) if isinstance(edit, Restate) else "_"
        tree = parse(edit.code if isinstance(edit, Restate) else f"_ = [{edit.code}]", self.now.path)
        reads = read_by(tree) - written_by(tree)
        given = {read: self.now.values[first_name(read)] for read in reads if first_name(read) in self.now.values}
        for missing in sorted(read for read in reads - given.keys() if read.islower() and not hasattr(builtins, read)):
            if not any(isinstance(node, ast.comprehension) and missing in ast.unparse(node) for node in ast.walk(tree)):
                raise self.now.refusal(f"it reads {missing}, which this file does not set", str(edit.address[0]))
        value = by_first_names(evaluate(tree.body, self.now.path, given=deepcopy(given))).get(name)
        return value[0] if name == "_" and isinstance(value, list) else value

    @contextmanager
    def within(self, section: Easyconfig) -> Iterator[None]:
        """Direct the edits in the block to one part of the original."""
        original, start = self.original, self.now
        count = len(self.edits)
        self.original = section
        self.now = same_part(section, start.whole_file) if count else section
        try:
            yield
        finally:
            self.original = original
            self.now = same_part(original, self.now.whole_file) if len(self.edits) > count else start

    def _ensure_parameter(self, parameter: str, empty: object) -> None:
        if parameter not in self.now.values:
            self.apply(Insert((parameter,), empty))

    def _remove_cleanly(self, address: Address, label: str = "") -> None:
        """Remove an item without a trace, and then each list or dict that this leaves empty."""
        self.apply(Remove(address, label, is_clean=True))
        if len(address) > 1 and not self._is_needed(address[:-1]):
            self._remove_cleanly(address[:-1])

    def _is_needed(self, address: Address) -> bool:
        """Whether leaving the value out would mean something else. A part falls back on the defaults of its list."""
        value = self._value_at(address)
        defaults = self.now.defaults if isinstance(self.now, Part) and len(address) == 1 else {}
        if address[0] in defaults:
            return not is_same_value(value, defaults[address[0]])
        return bool(value)

    # Parameters

    def set(self, parameter: str, value: str) -> None:
        """Set a string that others may follow, such as the version. An empty one is left out, unless it is read."""
        if parameter == "versionsuffix" and value != self.now.get(parameter, ""):
            self._pin_suffixes()
        readers = (statement for statement in self.original.tree.body if parameter in read_by(statement))
        is_read = any(written_by(statement).isdisjoint((parameter, *BOTH_LISTS)) for statement in readers)
        if not value and parameter in self.now.values and not is_read:
            self.apply(Remove((parameter,)))
        elif value != self.now.get(parameter, ""):
            edit = Replace if parameter in self.now.values else Insert
            self.apply(edit((parameter,), value))

    def set_parameter(self, parameter: str, value: object) -> None:
        """Set a parameter to a literal. Items that a list or dict keeps also keep their lines."""
        parameter = self.now.key_of(parameter)
        if parameter == "versionsuffix":
            self._pin_suffixes()
        if parameter in self.now.values:
            self.apply(*edits_between((parameter,), self.now.values[parameter], value, self._written_value(parameter)))
        else:
            self.apply(Insert((parameter,), value))

    def remove_parameter(self, parameter: str) -> None:
        parameter = self.now.key_of(parameter)
        if parameter == "versionsuffix":
            self._pin_suffixes()
        self._remove_cleanly((parameter,))

    def remove_key(self, parameter: str, key: str) -> None:
        """Take a key out of a dict, and the parameter too if it has no other."""
        self._remove_cleanly((parameter, key))

    def _pin_suffixes(self) -> None:
        """Write out the suffix of each dependency that shares the file's own, so that it stays the same module."""
        own = self.now.values.get("versionsuffix")
        for parameter in BOTH_LISTS:
            if not any("versionsuffix" in read_by(statement) for statement in self.original.statements_of(parameter)):
                continue
            for position, dependency in enumerate(self.now.dependencies(parameter)):
                if own and own in dependency.suffix:
                    self.apply(Replace((parameter, position, 2), dependency.suffix, is_alone=True))

    def _written_value(self, parameter: str) -> ast.expr | None:
        """Return the one expression that gives the parameter its present value."""
        statements = self.original.statements_of(parameter)
        is_unchanged = self.now.values[parameter] is self.original.values.get(parameter)
        if is_unchanged and len(statements) == 1 and isinstance(statements[0], ast.Assign):
            return statements[0].value
        return None

    # Dependencies

    def set_dependency(self, dependency: Dependency, parameter: str = "dependencies") -> None:
        """Add a dependency, or give the one that is there this version, suffix and toolchain."""
        listed = self.now.dependencies(parameter)
        positions = [index for index, other in enumerate(listed) if other.name == dependency.name]
        if len(positions) > 1:
            raise self.now.refusal(f"{parameter} lists {dependency.name} more than once", parameter)
        if positions:
            self._change_dependency(parameter, positions[0], dependency)
        else:
            self.add_dependency(_place_dependency(listed, dependency), dependency, parameter)

    def add_dependency(self, position: int, dependency: Dependency, parameter: str = "dependencies") -> None:
        self._ensure_parameter(parameter, [])
        self.apply(Insert((parameter, position), dependency_entry(dependency)))

    def remove_dependency(self, name: str, parameter: str = "dependencies", version: str | None = None) -> bool:
        """Take out each entry of that name, and of that version if one is given. False if there is none."""
        count = len(self.edits)
        for position, other in reversed(list(enumerate(self.now.dependencies(parameter)))):
            if other.name == name and version in (None, other.version):
                self._remove_cleanly((parameter, position))
        return len(self.edits) > count

    def _change_dependency(self, parameter: str, position: int, new: Dependency) -> None:
        """Change an entry field by field, so that the fields that stay keep their spelling."""
        old, entry = self.now.dependencies(parameter)[position], dependency_entry(new)
        if old.version is None:
            raise self.now.refusal(f"the version of {new.name} depends on the machine; change it by hand", parameter)
        if old._replace(suffix=self.now.resolve(old.suffix)) == new._replace(suffix=self.now.resolve(new.suffix)):
            return
        length = len(self.now.values[parameter][position])
        for field in range(1, len(entry)):
            if field >= length:
                self.apply(Insert((parameter, position, field), entry[field]))
            elif old[field] != new[field]:
                self.apply(Replace((parameter, position, field), entry[field], is_alone=True))
        if old[2:] != new[2:]:
            for field in reversed(range(len(entry), length)):
                self.apply(Remove((parameter, position, field), is_clean=True))

    # Sources, patches and their checksums

    def add_patch(self, name: str, checksum: str, position: int, level: int | None = None, below: str = "") -> None:
        """List a patch and its checksum. `below` is a comment that marks its place."""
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
        self._ensure_parameter("patches", [])
        self.apply(Insert(("patches", position), name if level is None else (name, level), below=below))

    def remove_patch(self, name: str, leaves: str = "") -> None:
        """Remove a patch and its checksum, but not from checksums.json, where other files may need it.

        `leaves` is a comment that takes its place.
        """
        position = self._patch_position(name)
        if self.now.checksums:
            self._align_checksums()
        if leaves:
            self.apply(Remove(("patches", position), leaves=leaves))
        else:
            self._remove_cleanly(("patches", position))
        if self.now.checksums:
            self._remove_cleanly(("checksums", len(self.now.sources) + position), label=name)
        if self._has_only_placeholders():
            self.apply(Remove(("checksums",), is_clean=True))

    def _has_only_placeholders(self) -> bool:
        """Whether `checksums` holds nothing but what `_align_checksums` wrote."""
        checksums = self.now.checksums
        if not checksums or any(checksum is not None for checksum in checksums):
            return False
        return not self.original.checksums or bool(re.search(rb"(?m)^\s*None,  # ", self.original.text))

    def rehash_patch(self, name: str, checksum: str) -> None:
        self.set_source_checksum(len(self.now.sources) + self._patch_position(name), name, checksum, name)

    def swap_patch(self, name: str, new_name: str, checksum: str, level: int | None) -> None:
        """Put another file in a patch's place, without the level, folder or options of the old."""
        position = self._patch_position(name)
        self.set_source_checksum(len(self.now.sources) + position, new_name, checksum, name)
        self.apply(Replace(("patches", position), new_name if level is None else (new_name, level), is_alone=True))

    def _spell_out_patch(self, position: int, name: str, parameter: str) -> None:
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
        counts: Counter[str] = Counter()
        for index, (old_patch, patch) in enumerate(zip(old.all_patches, self.now.all_patches), len(self.now.sources)):
            position = counts[patch.parameter]
            counts[patch.parameter] += 1
            if old_patch.name == patch.name:
                continue
            self._spell_out_patch(position, old_patch.name, patch.parameter)
            entry = self.now.checksums[index] if index < len(self.now.checksums) else None
            for key in entry if isinstance(entry, dict) else ():
                if self.now.resolve(key) == patch.name:
                    self.apply(RenameKey(("checksums", index, key), old_patch.name))

    def rename_main_source(self, name: str) -> None:
        """Rename the first source. An extension that lists none gets a `source_tmpl`."""
        sources = self.now.values.get("sources")
        if not sources and self.now.is_extension:
            self.apply(Replace(("source_tmpl",), name, is_alone=True))
            return
        if not sources:
            raise self.now.refusal("the name of the source does not follow the version; mend it first", "version")
        address: Address = ("sources",)
        while isinstance(sources, (list, tuple)):
            address, sources = (*address, 0), sources[0]
        self.apply(Replace((*address, "filename") if isinstance(sources, dict) else address, name, is_alone=True))

    def add_crate(self, crate: tuple[str, ...], checksum: str | None) -> str:
        """List a crate and its checksum after the last one that sorts before it, and return the name of its file."""
        crates = self.now.whole("crates", list[Any]())
        position = max((index for index, other in enumerate(crates, 1) if tuple(other) < crate), default=0)
        if crates and len(crates) == len(self.now.sources) and crates[0][1] == self.now.version:
            position = max(position, 1)  # the software's own crate stays the main source
        name = str(source_spec(crate_source(crate), str).name)
        if not self._keeps_checksums_in_json():
            self._align_checksums()
            self.insert_checksum(len(self.now.sources) - len(crates) + position, name, checksum)
        elif checksum:
            self._json_changes[name] = checksum
        self.apply(Insert(("crates", position), crate))
        return name

    def remove_crate(self, position: int) -> None:
        index = len(self.now.sources) - len(self.now.values["crates"]) + position
        if self.now.checksums:
            self._align_checksums()
            self.apply(Remove(("checksums", index), self.now.sources[index] or "", is_clean=True))
        self.apply(Remove(("crates", position), is_clean=True))

    def void_source_checksums(self, position: int, names: Sequence[str]) -> None:
        """Blank the checksums of a source that has no one name, such as one for each architecture."""
        if position < len(self.now.checksums):
            is_by_name = bool(names) and isinstance(self.now.checksums[position], dict)
            self.apply(Replace(("checksums", position), dict.fromkeys(names) if is_by_name else None))

    def _patch_position(self, name: str) -> int:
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
        self._ensure_parameter("checksums", [])
        checksums = self.now.checksums
        # Follow the nearest entry, among the patches if there are any. Of two neighbours, the earlier wins.
        source_count = len(self.now.sources)
        order = sorted(range(len(checksums)), key=lambda index: (index < source_count, abs(index - position + 0.4)))
        nearest: object = next((checksums[index] for index in order if checksums[index] is not None), {})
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

    def record_checksum(self, name: str, checksum: str) -> None:
        """Put a file into checksums.json."""
        self._json_changes[name] = checksum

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

    # Excluded tests

    def exclude(self, suite: str, arch: str, comment: tuple[str, ...]) -> None:
        self._ensure_parameter("excluded_tests", {})
        if arch not in self.now.exclusions:
            self.apply(Insert(("excluded_tests", arch), []))
        self.apply(Insert(("excluded_tests", arch, len(self.now.exclusions[arch])), suite, comment))

    def remove_exclusion(self, suite: str, arch: str) -> None:
        """Remove every mention of the suite under that key, also where one string names several."""
        names = self.now.exclusions.get(arch, [])
        for position, name in reversed(list(enumerate(names))):
            others = [word for word in name.split() if word != suite]
            if not others and suite in name:
                self._remove_cleanly(("excluded_tests", arch, position))
            elif others != name.split():
                self.apply(Replace(("excluded_tests", arch, position), " ".join(others), is_alone=True))

    def replace_exclusion(self, arch: str, old: str, new: Sequence[str]) -> None:
        """Put other names, or none, in place of the last mention of `old`. Its comments stay."""
        names = self.now.exclusions[arch]
        address = ("excluded_tests", arch)
        position = len(names) - 1 - names[::-1].index(old)
        self.apply(Replace((*address, position), new[0]) if new else Remove((*address, position)))
        for offset, name in enumerate(new[1:], 1):
            self.apply(Insert((*address, position + offset), name))

    def split_exclusion(self, arch: str, joined: str, pieces: Sequence[str]) -> None:
        self.apply(Split(("excluded_tests", arch, self.now.exclusions[arch].index(joined)), tuple(pieces)))

    def move_exclusions(self, old: str, new: str) -> None:
        """Move the suites from one architecture key to another."""
        if new not in self.now.exclusions:
            self.apply(RenameKey(("excluded_tests", old), new))
            return
        for suite in self.now.exclusions[old]:
            self.exclude(suite, new, ())
        self.apply(Remove(("excluded_tests", old)))

    # Variables of the step `build` or `test`

    def set_variable(self, step: str, name: str, value: str) -> None:
        self._refuse_buried_assignment(self.now.command(step), name)
        if step == "build":
            self._set_build_variable(name, value)
        else:
            self._set_test_variable(name, value)
        if self.now.environment(step).get(name) != value:
            parameter = "buildcmd" if step == "build" else "runtest"
            raise self.now.refusal(f"has no place where {name} would reach the {step} step", parameter)

    def remove_variable(self, step: str, name: str) -> bool:
        """Take out every assignment of a variable, be it inline, exported or idle. False if there is none."""
        for command in self.now.whole_commands(step):
            self._refuse_buried_assignment(command, name)
        if not any(word.name for _, word in self._assignments_of(step, name)):
            return False
        while assignments := self._assignments_of(step, name):
            self._cut_assignment(*assignments[0])
        return True

    def _assignments_of(self, step: str, name: str) -> list[tuple[StepCommand, ShellWord]]:
        return [(command, word) for command in self.now.whole_commands(step) for word in command.assignments_of(name)]

    def _refuse_buried_assignment(self, command: StepCommand, name: str) -> None:
        if word := command.find_buried_assignment(name):
            cause = f"{word.parameter} sets {name} within {word.text:.100}. Make this change by hand"
            raise self.now.refusal(cause, word.parameter)

    def _set_build_variable(self, name: str, value: str) -> None:
        """Set a variable at the start of an item of `custom_opts`, or the easyblock would override it."""
        option = spell(name, value, "custom_opts")
        command = self.now.command("build")
        words = command.assignments_of(name)
        kept = next((word for word in words if word.parameter == "custom_opts" and word.start == 0), None)
        if surplus := [word for word in words if word != kept]:
            self._cut_assignment(command, surplus[0])
            self._set_build_variable(name, value)
        elif kept:
            self._splice(command, Splice(kept.address, kept.start, kept.end, option))
        elif "custom_opts" in self.now.values:
            self.apply(Insert(("custom_opts", len(self.now.values["custom_opts"])), option))
        else:
            self.apply(Insert(("custom_opts",), [option]))

    def _set_test_variable(self, name: str, value: str) -> None:
        command = self.now.test_command
        if command.program is None and command.assignments_of(name) != [command.settings.get(name)]:
            self.remove_variable("test", name)  # any of them might override the new one
            command = self.now.test_command
        if word := command.settings.get(name):
            self.apply(Splice(word.address, word.start, word.end, spell(name, value, word.parameter)))
        elif word := command.program:
            self.apply(Splice(word.address, word.start, word.start, spell(name, value, word.parameter) + " "))
        else:
            export = f"export {spell(name, value, 'pretestopts')} && "
            is_set = "pretestopts" in self.now.values
            self.apply(Splice(("pretestopts",), 0, 0, export) if is_set else Insert(("pretestopts",), export))

    def _cut_assignment(self, command: StepCommand, word: ShellWord) -> None:
        self._splice(command, command.cut_word(word))

    def _splice(self, command: StepCommand, edit: Splice) -> None:
        old = command.texts[edit.address]
        new = old[: edit.start] + edit.text + old[edit.end :]
        if not new.strip():
            self._remove_cleanly(edit.address)
        elif len(edit.address) > 1:
            self.apply(Replace(edit.address, new, is_alone=True))
        else:
            self.apply(edit)


def dependency_entry(dependency: Dependency) -> tuple[object, ...]:
    name, version, suffix, toolchain = dependency
    if toolchain:
        return name, version, suffix, SYSTEM if toolchain.name == "system" else tuple(toolchain)
    return (name, version, suffix) if suffix else (name, version)


def _place_dependency(listed: Sequence[Dependency], new: Dependency) -> int:
    """Return the position with the other CUDA libraries, or in order in a sorted list, or else the last."""
    with_cuda = [index for index, other in enumerate(listed) if other.needs_cuda]
    if new.needs_cuda and with_cuda:
        return with_cuda[-1] + 1
    names = [other.name.lower() for other in listed]
    in_order = sum(one <= other for one, other in zip(names, names[1:]))
    if len(names) < 4 or in_order < _SORTED_SHARE * (len(names) - 1):
        return len(names)
    is_less = [name <= new.name.lower() for name in names]

    def count_misplaced(index: int) -> tuple[int, int]:
        kinship = common_ends(new.name.lower(), names[index - 1])[0] if index else 0
        return is_less[:index].count(False) + is_less[index:].count(True), -kinship

    return min(range(len(names), -1, -1), key=count_misplaced)


def _edits_in_whole_file(part: Part, edit: Edit) -> list[Edit]:
    """Translate an edit of a part to the whole file. Only its entry changes, never the defaults that all share."""
    option = part.as_spelt(str(edit.address[0]))
    entry = part.whole_file.values[part.address.parameter][part.address.position]
    if isinstance(entry, str) or len(entry) < _OPTIONS:
        raise EcgenError(f"{part.label} is only named, with no version; list it in full first", part.path)
    if option in _FIELDS:
        return [edit._replace(address=(*part.address, _FIELDS[option], *edit.address[1:]))]

    options = (*part.address, _OPTIONS)
    moved = edit._replace(address=(*options, option, *edit.address[1:]))
    if isinstance(edit, Remove) and len(edit.address) == 1:
        return _remove_option(part, option, moved)
    if option in part.own_options:
        return [moved]

    steps: list[Edit] = [Insert(options, {})] if len(entry) == _OPTIONS else []
    before = _next_option(list(part.own_options), option)
    if isinstance(edit, (Insert, Replace)) and len(edit.address) == 1:
        return [*steps, Insert(moved.address, edit.value, before=before)]
    inherited = part.whole(option, part.values[option])
    return [*steps, Insert((*options, option), inherited, before=before), moved]


def _remove_option(part: Part, option: str, edit: Edit) -> list[Edit]:
    defaults = DEFAULTS[part.address.parameter]
    if option not in part.own_options:
        raise part.refusal(f"{part.label} has {option} from {defaults}, which the others share", option)
    if len(part.own_options) > 1:
        return [edit]
    return [edit, Remove(edit.address[:-1], is_clean=True)]


def _next_option(options: list[str], new: str) -> str | None:
    """Return the option that a new one goes before. Upstream ends with patches and checksums, or begins so."""
    if new == "patches" and "checksums" in options:
        return "checksums"
    if new == "checksums" and "patches" in options[:-1]:
        return options[options.index("patches") + 1]
    if new == "checksums" or options[-1:] != ["checksums"]:
        return None
    return "patches" if options[-2:-1] == ["patches"] else "checksums"
