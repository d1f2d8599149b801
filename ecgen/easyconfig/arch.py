"""Reads an easyconfig as each architecture sees it, and edits one that has `if ARCH ...:` blocks."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ecgen.easyconfig.entries import BOTH_LISTS, ChecksumEntry
from ecgen.easyconfig.evaluate import evaluate, read_by, written_by
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.model import Dependency, Easyconfig, PatchSpec
from ecgen.errors import EcgenError

# The values of ARCH. The keys of `excluded_tests` are spelled otherwise.
_ARCH_VALUES = ("x86_64", "aarch64", "ppc64le", "riscv64")
_LISTS = ("patches", "checksums", *BOTH_LISTS)


def readings(easyconfig: Easyconfig) -> list[Easyconfig]:
    """Return the file as each architecture sees it. For most files that is just the file."""
    if easyconfig.arch or easyconfig.whole_file is not easyconfig or not _depends_on_arch(easyconfig):
        return [easyconfig]
    all_readings = [read_for_arch(easyconfig, arch) for arch in _ARCH_VALUES]
    return [reading for reading in all_readings if _is_offered(reading)] or all_readings[:1]


def listed_patches(easyconfig: Easyconfig) -> tuple[list[PatchSpec], list[EcgenError]]:
    """Return the patches of a file and its parts on any architecture, and an error for each unreadable list."""
    patches, errors = [], []
    for reading in readings(easyconfig):
        for section in (reading, *reading.parts):
            try:
                patches += section.all_patches
            except EcgenError as error:
                errors.append(error)
    return list(dict.fromkeys(patches)), errors


def read_for_arch(easyconfig: Easyconfig, arch: str) -> Easyconfig:
    reading = easyconfig.with_values(evaluate(easyconfig.tree.body, easyconfig.path, arch))
    reading.arch = arch
    return reading


class ArchBlocks:
    """Sets aside each `if ARCH ...:` that adds patches or dependencies, so that the rest of the file can be edited.

    `rest` is the easyconfig with a placeholder of as many lines for each block. The blocks go back as they were
    written. Each architecture must then read the edited lists, and its old additions.
    """

    def __init__(self, easyconfig: Easyconfig) -> None:
        self._whole = self.rest = easyconfig
        self._statements = list(filter(_is_arch_block, easyconfig.tree.body))
        self._versions: dict[tuple[str, str], str] = {}
        lines = easyconfig.text.splitlines(keepends=True)
        self._codes = [b"".join(lines[block.lineno - 1 : block.end_lineno]) for block in self._statements]
        self._newline = b"\r\n" if b"\r\n" in easyconfig.text else b"\n"
        if not self._statements:
            return
        for number, block in reversed(list(enumerate(self._statements))):
            lines[block.lineno - 1 : block.end_lineno] = [self._placeholder(number) + self._newline]
        rest = Easyconfig.parse(easyconfig.path, b"".join(lines))
        if _find_additions(easyconfig, rest) is None:
            self._statements = []  # whoever needs those lists refuses
        else:
            self.rest = rest

    def _placeholder(self, number: int) -> bytes:
        return b"local_arch_block_%d = '''%s'''" % (number, self._newline * (len(self._codes[number].splitlines()) - 1))

    def additions(self) -> Iterator[tuple[str, PatchSpec | Dependency]]:
        """Yield each architecture with each patch or dependency that the blocks give it."""
        for reading in readings(self._whole) if self._statements else ():
            entries: list[PatchSpec | Dependency] = [*reading.patches[len(self.rest.patches) :]]
            for parameter in BOTH_LISTS:
                entries += reading.dependencies(parameter)[len(self.rest.dependencies(parameter)) :]
            yield from ((str(reading.arch), entry) for entry in entries)

    @property
    def patch_names(self) -> list[str]:
        names = (entry.name for _, entry in self.additions() if isinstance(entry, PatchSpec))
        return list(dict.fromkeys(names))

    def set_version(self, dependency: Dependency, version: str) -> bool:
        """Plan a new version for a dependency in a block. False if the old is not written out beside the name."""
        key = (dependency.name, str(dependency.version))
        if not any(_version_pattern(*key).search(code) for code in self._codes):
            return False
        self._versions[key] = version
        return True

    def put_back(self, edited: Easyconfig) -> Easyconfig:
        """Return the edited rest with the blocks in their places, or refuse if what they add would change."""
        if not self._statements:
            return edited
        text = edited.text
        emptied = [name for name in _LISTS if name in self.rest.values and name not in edited.values]
        for number, block in enumerate(self._statements):
            starts = [f"{name} = []".encode() + self._newline for name in emptied if name in written_by(block)]
            emptied = [name for name in emptied if name not in written_by(block)]
            text = text.replace(self._placeholder(number), b"".join(starts) + self._code(number))
        new = Easyconfig.parse(edited.path, text)
        if b"local_arch_block_" in text or _find_additions(new, edited) != self._expected_additions():
            cause = "what this block adds would change with the rest. Make this change by hand"
            raise self._whole.refusal(f"cannot be edited safely: {cause}", min(written_by(self._statements[0])))
        return new

    def _code(self, number: int) -> bytes:
        code = self._codes[number].rstrip(b"\r\n")
        for key, version in self._versions.items():
            code = _version_pattern(*key).sub(rb"\g<1>" + version.encode(), code)
        return code

    def _expected_additions(self) -> dict[tuple[str, str], list[Any]]:
        expected = _find_additions(self._whole, self.rest) or {}
        for (_, parameter), entries in expected.items():
            if parameter in BOTH_LISTS:
                entries[:] = [(entry[0], self._versions.get(entry[:2], entry[1]), *entry[2:]) for entry in entries]
        return expected


def _depends_on_arch(easyconfig: Easyconfig) -> bool:
    if b"%(arch)s" in easyconfig.text:
        return True
    return b"ARCH" in easyconfig.text and "ARCH" in read_by(easyconfig.tree)


def _is_offered(reading: Easyconfig) -> bool:
    """Whether the file has a key and a checksum for the architecture. Binaries exist only for some."""
    values = islice(parts_of(reading.values), MAX_SIZE)
    if any(isinstance(value, Unknown) and value.error.cause == f"KeyError: {reading.arch!r}" for value in values):
        return False
    if re.search(f"['\"]{reading.arch}['\"]".encode(), reading.text):
        return True
    return all(_has_checksum_for_each_source(section) for section in (reading, *reading.parts))


def _has_checksum_for_each_source(section: Easyconfig) -> bool:
    """Whether no source is missing from a dict of checksums for several files."""
    checksums = section.values.get("checksums")
    if isinstance(checksums, list) and all(isinstance(checksum, str) for checksum in checksums):
        return True  # as for the thousand extensions of a bundle for R, whose sources take seconds to work out
    with suppress(EcgenError):  # the rules report what cannot be read
        for source, listed in zip(section.sources, section.checksums):
            names = ChecksumEntry(listed, section.resolve).names
            if source and names and posixpath.basename(source) not in names:
                return False
    return True


def _is_arch_block(statement: ast.stmt) -> bool:
    is_about_arch = isinstance(statement, ast.If) and read_by(statement.test) == {"ARCH"}
    return is_about_arch and not written_by(statement).isdisjoint(_LISTS) and "sources" not in written_by(statement)


def _version_pattern(name: str, version: str) -> re.Pattern[bytes]:
    return re.compile(rf"""(\(\s*['"]{re.escape(name)}['"],\s*['"]){re.escape(version)}(?=['"])""".encode())


def _find_additions(whole: Easyconfig, rest: Easyconfig) -> dict[tuple[str, str], list[Any]] | None:
    """Return what each architecture appends to each list, or None if it differs from the rest in another way."""
    additions = {}
    for reading in readings(whole):
        for parameter in _LISTS:
            own, common = _list_entries(reading, parameter), _list_entries(rest, parameter)
            if own[: len(common)] != common:
                return None
            if added := own[len(common) :]:
                additions[str(reading.arch), parameter] = added
    return additions


def _list_entries(easyconfig: Easyconfig, parameter: str) -> list[Any]:
    """Return a list to compare. A patch counts with its templates filled in, since its name must stay."""
    if parameter == "patches":
        return list(easyconfig.patches)
    if parameter == "checksums":
        return easyconfig.checksums
    return list(easyconfig.dependencies(parameter))
