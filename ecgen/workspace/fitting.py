"""Whose source a given folder or tarball is: the easyconfig's own, or that of an extension or component."""

from __future__ import annotations

import os
import posixpath
import re
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.patches.source import Source
from ecgen.software import software_of
from ecgen.text import plain_name

METADATA_FILES = ("PKG-INFO", "DESCRIPTION")  # of Python's and R's packages
_ARCHIVE = re.compile(r"(?i)(\.tar(\.\w+)?|\.t[gbx]z2?|\.zip|\.crate)$")
_NAME_AND_VERSION = re.compile(r"(?:(.+?)[-_])??v?([0-9]+(?:\.[0-9]|[0-9]{5}).*)")


class Release(NamedTuple):
    """What a source says that it is. Either field is empty if it does not."""

    name: str
    version: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def is_named(self, name: str) -> bool:
        return plain_name(self.name) == plain_name(name)

    def has_version(self, version: str) -> bool:
        """Also with a word after it, as in `1.2-src`."""
        mine, other = (re.sub(r"[-_]", ".", text.lower()).removeprefix("v") for text in (self.version, version))
        return bool(re.fullmatch(rf"{re.escape(other)}(\.0)*(\.(src|source|orig|release|stable|final).*)?", mine))


def stem_of(file: str) -> str:
    """The name of an archive without its folder and ending."""
    return _ARCHIVE.sub("", posixpath.basename(file))


def ending_of(file: str) -> str:
    """How an archive is packed, such as `.tar.gz`. Empty for any other file."""
    found = _ARCHIVE.search(file)
    ending = found[0].lower() if found else ""
    return {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".tbz": ".tar.bz2", ".txz": ".tar.xz"}.get(ending, ending)


def release_of(source: Source) -> Release:
    for file in METADATA_FILES:
        text = (source.read(file) or b"").decode(errors="replace")
        name = re.search(r"(?m)^(?:Name|Package): *(\S+)", text)
        version = re.search(r"(?m)^Version: *(\S+)", text)
        if name and version:
            return Release(name[1], version[1])
    top = source.top_name.partition("/")[0]
    named = _NAME_AND_VERSION.fullmatch(top) or _NAME_AND_VERSION.fullmatch(_stem(source))
    return Release(named[1] or "", named[2]) if named else Release("", "")


def owner_of(source: Source, easyconfig: Easyconfig) -> Easyconfig | None:
    """The easyconfig itself, one of its parts, or None if the source is of none of them."""
    if software_of(easyconfig).has_knowledge:
        return easyconfig  # its layout tells the version, whatever the file is called
    sections = list(filter(_has_source, (easyconfig, *easyconfig.parts)))
    release = release_of(source)
    fitting = [
        section for section in sections if release.is_named(section.name) and release.has_version(section.version)
    ]
    fitting = fitting or [section for section in sections if stem_of(section.sources[0] or "") == _stem(source)]
    if fitting:
        return next((section for section in fitting if section.has_patches), fitting[0])
    return _likely_owner(release, easyconfig, sections)


def _likely_owner(release: Release, easyconfig: Easyconfig, sections: list[Easyconfig]) -> Easyconfig | None:
    """A source is often called otherwise than its package. It is taken unless its name speaks against that."""
    has_own_source = easyconfig in sections or not easyconfig.parts
    if not release.version:
        patched = [section for section in sections if section.has_patches]
        if len(patched) == 1:
            return patched[0]
        return easyconfig if has_own_source else None
    is_of_a_part = any(release.is_named(part.name) for part in easyconfig.parts)
    if has_own_source and release.has_version(easyconfig.version) and not is_of_a_part:
        return easyconfig
    same_version = [section for section in sections if release.has_version(section.version)]
    return same_version[0] if len(same_version) == 1 and not release.name else None


def _has_source(section: Easyconfig) -> bool:
    try:
        return bool(section.sources)
    except EcgenError:
        return False  # the rules say that it cannot be read


def _stem(source: Source) -> str:
    return stem_of(os.path.abspath(source.path))
