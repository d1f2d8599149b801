"""A file that depends on `ARCH` or `%(arch)s`, read once for each architecture that it is meant for."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from itertools import islice

from ecgen.easyconfig.checksums import ChecksumEntry
from ecgen.easyconfig.evaluate import evaluate, read_by
from ecgen.easyconfig.expressions import MAX_SIZE, Unknown, parts_of
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError

# The values of ARCH. The keys of `excluded_tests` are spelled otherwise.
ARCHS = ("x86_64", "aarch64", "ppc64le", "riscv64")


def readings(easyconfig: Easyconfig) -> list[Easyconfig]:
    """The file as each architecture sees it. For most files that is just the file."""
    if easyconfig.arch or easyconfig.whole_file is not easyconfig or not _depends_on_arch(easyconfig):
        return [easyconfig]
    found = [read_for(easyconfig, arch) for arch in ARCHS]
    return [reading for reading in found if _is_offered(reading)] or found[:1]


def listed_patches(easyconfig: Easyconfig) -> tuple[list[PatchSpec], list[EcgenError]]:
    """The patches of a file and its parts on any architecture, and an error for each list that cannot be read."""
    patches, errors = [], []
    for reading in readings(easyconfig):
        for section in (reading, *reading.parts):
            try:
                patches += section.all_patches
            except EcgenError as error:
                errors.append(error)
    return list(dict.fromkeys(patches)), errors


def _depends_on_arch(easyconfig: Easyconfig) -> bool:
    if b"%(arch)s" in easyconfig.text:
        return True
    is_mentioned = b"ARCH" in easyconfig.text and re.search(rb"\bARCH\b", easyconfig.text)
    return bool(is_mentioned) and "ARCH" in read_by(easyconfig.tree)


def read_for(easyconfig: Easyconfig, arch: str) -> Easyconfig:
    reading = easyconfig.with_values(evaluate(easyconfig.tree.body, easyconfig.path, arch))
    reading.arch = arch
    return reading


def _is_offered(reading: Easyconfig) -> bool:
    """Binaries exist for some architectures only. The file then has no key or no checksum for the others."""
    values = islice(parts_of(reading.values), MAX_SIZE)
    if any(isinstance(value, Unknown) and value.error.cause == f"KeyError: {reading.arch!r}" for value in values):
        return False
    if re.search(f"['\"]{reading.arch}['\"]".encode(), reading.text):
        return True
    return all(_names_its_sources(section) for section in (reading, *reading.parts))


def _names_its_sources(section: Easyconfig) -> bool:
    """False if a source is missing from a dict of checksums for several files."""
    checksums = section.values.get("checksums")
    if isinstance(checksums, list) and all(isinstance(checksum, str) for checksum in checksums):
        return True
    with suppress(EcgenError):  # the rules report what cannot be read
        for source, listed in zip(section.sources, section.checksums):
            names = ChecksumEntry(listed, section.resolve).names
            if source and names and posixpath.basename(source) not in names:
                return False
    return True
