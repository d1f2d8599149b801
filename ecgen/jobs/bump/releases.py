"""What gets a new release in a bump, be it the easyconfig or an extension or component, and where its source is."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.files import sha256_of_file
from ecgen.jobs.bump.downloads import Section, sections_of
from ecgen.jobs.bump.identity import refuse_other_source
from ecgen.patches.source import Source
from ecgen.software import software_of
from ecgen.workspace.fitting import owner_of, release_of, stem_of
from ecgen.workspace.revision import Revision
from ecgen.workspace.sources import Sources

_UNPACKABLE = re.compile(r"(?i)\.(tar(\.(gz|bz2|xz|zst))?|t[gbx]z2?|zip|whl|crate)$")


class Release(NamedTuple):
    """The easyconfig or one of its parts, before and after, with the new source if that is at hand."""

    section: Section
    file: Path | None = None
    source: Source | None = None  # None also for a file that is no archive, such as an installer
    old_source: Source | None = None

    @property
    def old(self) -> Easyconfig:
        return self.section.old

    @property
    def new(self) -> Easyconfig:
        return self.section.new

    @property
    def checksum(self) -> str | None:
        if self.source:
            return self.source.sha256
        return sha256_of_file(self.file) if self.file else None

    @property
    def is_sdist_for_an_archive(self) -> bool:
        """Whether PyPI's file was given, where eb fetches the archive of a tag, which often holds more."""
        if self.source is None or self.file is None or not self.source.is_file("PKG-INFO"):
            return False
        listed = next(iter(_names(self.new)), None) or ""
        return listed != self.file.name and stem_of(listed).removeprefix("v") == self.new.version


def new_releases(revision: Revision, subject: Easyconfig, old_source: Path | None) -> list[Release]:
    """Those whose version or sources have changed."""
    sections = sections_of(subject.whole_file, revision.easyconfig)
    releases = [Release(section) for section in sections if _has_changed(section)]
    if not releases:
        return []
    main = _main(revision, subject, releases)
    opened = []
    for release in releases:
        earlier = _old_source(revision, release, old_source) if release is main and old_source else None
        opened.append(_with_source(revision, release, release is main)._replace(old_source=earlier))
        _refuse_other_release(revision, opened[-1])
    return opened


def _has_changed(section: Section) -> bool:
    return section.has_new_version or any(after.differs_from(before) for before, after in section.downloads)


def _old_source(revision: Revision, release: Release, path: Path) -> Source | None:
    source = Sources(revision.workspace.locator, path).open(release.old, revision.finder)
    if source:
        refuse_other_source(source, release.old, release.section.main[0], revision.finder, release.new.version)
    return source


def _refuse_other_release(revision: Revision, release: Release) -> None:
    old, new, file = release.old, release.new, release.file
    if file and release.section.has_new_version:
        was = next(iter(_names(old)), None)
        is_old = was in old.sources and release.checksum in old.checksums_of(str(was))
        if is_old or (release.old_source and file.samefile(release.old_source.path)):
            raise EcgenError(f"is the source of {old.name} {old.version}, not of {new.version}", file)
    if release.source:
        refuse_other_source(release.source, new, release.section.main[1], revision.finder, old.version)


def _names(section: Easyconfig) -> list[str | None]:
    try:
        return [spec.name for spec in section.source_specs]
    except EcgenError:
        return []  # the rules say that it cannot be read


def _main(revision: Revision, subject: Easyconfig, releases: list[Release]) -> Release:
    """The one that --source and --old-source are of."""
    new, named = revision.easyconfig, revision.workspace.sources.named
    if subject is not subject.whole_file:
        return next((release for release in releases if release.old is subject), releases[0])
    candidates = [release for release in releases if _names(release.new)] or releases
    # A bundle's own software comes last, after what it needs.
    likeliest = candidates[0] if candidates[0].new is new else candidates[-1]
    if named is None or not new.parts or not _is_unpackable(named, likeliest.new):
        return likeliest
    source = revision.workspace.sources.open(new, revision.finder)
    assert source is not None
    owner, stated = owner_of(source, new), release_of(source)
    for release in releases:
        if release.new is owner or (stated.is_named(release.new.name) and _names(release.new)):
            return release
    for part in new.parts:
        if stated.is_named(part.name):
            cause = f"is the source of the {part.label}, which keeps its version; --extension {part.name} bumps that"
            raise EcgenError(cause, named)
    if not _names(likeliest.new):
        raise EcgenError(f"is of no use: {new.name} has no source of its own; name an entry with --extension", named)
    return likeliest


def _with_source(revision: Revision, release: Release, is_main: bool) -> Release:
    workspace, new = revision.workspace, release.new
    named = workspace.sources.named if is_main else None
    if software_of(new).has_knowledge and is_main:
        source = workspace.sources.open(new, revision.finder)
        return release._replace(file=source.path, source=source) if source else release
    path = named or _downloaded(revision, release)
    if path is None:
        return release
    if not _is_unpackable(path, new):
        if named:
            workspace.sources = Sources(workspace.locator, None)  # the rules can read nothing from it
        return release._replace(file=path)
    sources = workspace.sources if named else Sources(workspace.locator, path)
    try:
        source = sources.open(new, revision.finder)
        if source:
            source.files_in("")
    except EcgenError as error:
        if named:
            raise
        revision.warnings.append(f"not used as the source: {error}")
        return release
    return release._replace(file=path, source=source)


def _downloaded(revision: Revision, release: Release) -> Path | None:
    """Where eb would find it. A file that keeps its name may still be the old one."""
    name = next(iter(_names(release.new)), None)
    if name is None or name in _names(release.old):
        return None
    return next(revision.finder.copies(PatchSpec(name, of_extension=release.new.is_extension)), None)


def _is_unpackable(path: Path, section: Easyconfig) -> bool:
    """Anything is tried, unless the easyconfig too calls for a file of a kind that is no archive."""
    name = next(iter(_names(section)), None) or ""
    return path.is_dir() or bool(_UNPACKABLE.search(name)) or Path(name).suffix != path.suffix or not name
