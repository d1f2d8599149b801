"""The sources of all that gets a new release: where and what they are, their checksums, and what is left to check."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from ecgen.commands.bump.downloads import Download, Section, mention_of, sections_of
from ecgen.commands.bump.revision import BumpRevision
from ecgen.easyconfig.expressions import texts_in
from ecgen.easyconfig.model import DEFAULTS, PATCH_PARAMETERS, Easyconfig, Part, PatchSpec
from ecgen.easyconfig.search_paths import PatchFinder
from ecgen.errors import EcgenError
from ecgen.files import sha256_of_file
from ecgen.patches.apply import FileState, PatchedSource
from ecgen.patches.source import Source
from ecgen.publish.message import display_path
from ecgen.results import Change
from ecgen.rules import checksum_missing
from ecgen.software import software_of
from ecgen.text import listing, plain_name, shell_command
from ecgen.workspace.series import attempt, read_series
from ecgen.workspace.sources import METADATA_FILES, Sources, StatedRelease, ending_of, owner_of, release_of, stem_of

_UNPACKABLE = re.compile(r"(?i)\.(tar(\.(gz|bz2|xz|zst))?|t[gbx]z2?|zip|whl|crate)$")
_HANDLED = ("version", "checksums", "dependencies", "builddependencies", "crates", *PATCH_PARAMETERS, *DEFAULTS)
_NAME_OF_PIN = re.compile(r"(?i)version|commit|_id|hash|sha|tag|rev|date")  # local_cutlass_commit
_ANY_SOFTWARE = ("", "source", "src", "release")  # as the name of a folder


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
        listed = _main_name(self.new) or ""
        return listed != self.file.name and stem_of(listed).removeprefix("v") == self.new.version


def find_new_releases(revision: BumpRevision, bumped: Easyconfig, old_source: Path | None) -> list[Release]:
    """Return the easyconfig and those of its parts whose version or sources have changed."""
    sections = sections_of(bumped.whole_file, revision.easyconfig)
    releases = [Release(section) for section in sections if _has_changed(section)]
    if not releases:
        return []
    main = _find_main_release(revision, bumped, releases)
    opened = []
    for release in releases:
        earlier = _open_old_source(revision, release, old_source) if release is main and old_source else None
        opened.append(_with_source(revision, release, release is main)._replace(old_source=earlier))
        _refuse_other_release(revision, opened[-1])
    return opened


def _has_changed(section: Section) -> bool:
    return section.has_new_version or any(after.differs_from(before) for before, after in section.downloads)


def _open_old_source(revision: BumpRevision, release: Release, path: Path) -> Source | None:
    source = Sources(revision.workspace.locator, path).open(release.old, revision.finder)
    if source:
        refuse_other_source(source, release.old, release.section.main[0], revision.finder, release.new.version)
    return source


def _refuse_other_release(revision: BumpRevision, release: Release) -> None:
    old, new, file = release.old, release.new, release.file
    if file and release.section.has_new_version:
        was = _main_name(old)
        is_old = was in old.sources and release.checksum in old.checksums_of(str(was))
        if is_old or (release.old_source and file.samefile(release.old_source.path)):
            raise EcgenError(f"is the source of {old.name} {old.version}, not of {new.version}", file)
    if release.source:
        refuse_other_source(release.source, new, release.section.main[1], revision.finder, old.version)


def _source_names(section: Easyconfig) -> list[str | None]:
    try:
        return [spec.name for spec in section.source_specs]
    except EcgenError:
        return []  # the rules say that it cannot be read


def _main_name(section: Easyconfig) -> str | None:
    return next(iter(_source_names(section)), None)


def _find_main_release(revision: BumpRevision, bumped: Easyconfig, releases: list[Release]) -> Release:
    """Return the release that --source and --old-source are of."""
    new, named = revision.easyconfig, revision.workspace.sources.named
    if bumped is not bumped.whole_file:
        return next((release for release in releases if release.old is bumped), releases[0])
    candidates = [release for release in releases if _source_names(release.new)] or releases
    # A bundle's own software comes last, after what it needs.
    likeliest = candidates[0] if candidates[0].new is new else candidates[-1]
    if named is None or not new.parts or not _is_unpackable(named, likeliest.new):
        return likeliest
    source = revision.workspace.sources.open(new, revision.finder)
    assert source is not None
    owner, stated = owner_of(source, new), release_of(source)
    for release in releases:
        if release.new is owner or (stated.is_named(release.new.name) and _source_names(release.new)):
            return release
    for part in new.parts:
        if stated.is_named(part.name):
            cause = f"is the source of the {part.label}, which keeps its version; --extension {part.name} bumps that"
            raise EcgenError(cause, named)
    if not _source_names(likeliest.new):
        raise EcgenError(f"is of no use: {new.name} has no source of its own; name an entry with --extension", named)
    return likeliest


def _with_source(revision: BumpRevision, release: Release, is_main: bool) -> Release:
    workspace, new = revision.workspace, release.new
    named = workspace.sources.named if is_main else None
    if software_of(new).has_knowledge and is_main:
        source = workspace.sources.open(new, revision.finder)
        return release._replace(file=source.path, source=source) if source else release
    path = named or _find_download(revision, release)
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


def _find_download(revision: BumpRevision, release: Release) -> Path | None:
    """Return the source where eb would find it, unless it keeps its name and so may still be the old one."""
    name = _main_name(release.new)
    if name is None or name in _source_names(release.old):
        return None
    return next(revision.finder.copies(PatchSpec(name, of_extension=release.new.is_extension)), None)


def _is_unpackable(path: Path, section: Easyconfig) -> bool:
    """Whether to try the file as an archive. Anything is, unless the easyconfig too calls for another kind."""
    name = _main_name(section) or ""
    return path.is_dir() or bool(_UNPACKABLE.search(name)) or Path(name).suffix != path.suffix or not name


def refuse_other_source(
    source: Source, section: Easyconfig, download: Download, finder: PatchFinder, other_version: str = ""
) -> None:
    """Refuse a source that is not that of `section`. Its verdicts would drop patches that are needed.

    `download` is its main source, and `other_version` the version on the other side of the bump.
    """
    if not source.version and all(posixpath.basename(path).startswith(".") for path in source.files_in("")):
        raise EcgenError(f"is empty, so it is not the source of {section.name} {section.version}", source.path)
    stated = release_of(source)
    is_listed = source.path.name in map(posixpath.basename, download.files)
    is_named = _core_name(stated.name or source.top_name) in _possible_names(section, download)
    is_by_metadata = any(map(source.is_file, METADATA_FILES)) and bool(stated.name)
    if is_by_metadata and not is_named and not is_listed:
        raise _wrong_source(source, stated, section)
    if source.mismatch(section.version):
        raise _wrong_source(source, StatedRelease(section.name, str(source.version)), section)
    if not _may_have_version(source, stated, section, download, is_listed, other_version):
        raise _wrong_source(source, stated, section)
    if is_named or source.version:
        return

    states = list(_states_of_patched_files(source, section, finder))
    if any(state not in (FileState.ABSENT, FileState.UNVERIFIED) for state in states):
        return
    if FileState.ABSENT in states and not (is_listed and not is_by_metadata):
        cause = f"has none of the files that the patches change, and nothing says that it is {section.name}"
        advice = f"if it is, name its folder {section.name}-{section.version}, or remove those patches first"
        raise EcgenError(f"{cause}; {advice}", source.path)
    if stated.name.lower() not in _ANY_SOFTWARE and not is_listed:
        raise _wrong_source(source, stated, section)


def _wrong_source(source: Source, stated: StatedRelease, section: Easyconfig) -> EcgenError:
    cause = f"is the source of {stated}, not of {section.name} {section.version}"
    return EcgenError(f"{cause}; use the file that eb fetches for that version", source.path)


def _core_name(name: str) -> str:
    """Return a name that is the same for PyYAML and yaml, or for libfoo and foo-src."""
    return re.sub(r"^(python|py|lib)|(python|py|src|source)$", "", re.sub(r"[^a-z0-9]", "", name.lower()))


def _possible_names(section: Easyconfig, download: Download) -> set[str]:
    """Return what its source may be called: as the software, the file, or the project in an address."""
    names = [section.name, *(folder for url in download.urls for folder in url.split("/")[3:])]
    names += (re.split(r"[-_]v?[0-9]", stem_of(file))[0] for file in (*download.files, *download.names))
    return set(map(_core_name, names)) - {""}


def _may_have_version(
    source: Source, stated: StatedRelease, section: Easyconfig, download: Download, is_listed: bool, other_version: str
) -> bool:
    if not stated.version or _is_version(stated, section.version):
        return True
    if source.version:  # which may leave out the last number
        return not re.fullmatch(r"[0-9]+(\.[0-9]+){2}", stated.version)
    stems = [stem_of(name) for name in download.names]
    if any(section.version not in stem and stem and source.top_name.find(stem) > 0 for stem in stems):
        return True  # the archive of a commit, which may state any version
    is_as_listed = is_listed or source.top_name in map(stem_of, download.files)
    return is_as_listed and not (other_version and stated.has_version(other_version))


def _is_version(stated: StatedRelease, version: str) -> bool:
    """Whether the versions are the same, but for a build, a date or a platform, as in `2.0+dfsg` or `2.0-linux`."""
    mine, wanted = (
        re.split(r"\+|[-_](?!rc|alpha|beta|dev|pre)(?=[a-z]|[0-9a-f]{7})", text)[0]
        for text in (stated.version, version)
    )
    with suppress(InvalidVersion):
        return Version(mine) == Version(wanted)
    return stated.has_version(version) or StatedRelease("", mine).has_version(wanted)


def _states_of_patched_files(source: Source, section: Easyconfig, finder: PatchFinder) -> Iterator[FileState]:
    for spec, patch in read_series(section, finder):
        result = attempt(PatchedSource(source), patch, spec, section)
        yield from (file.state for file in result.files if not file.diff.creates)


def renew_sources(revision: BumpRevision, release: Release) -> list[str]:
    """Replace the checksum of each changed source, and return the files whose new checksums are not known."""
    section = release.section
    if section.has_new_version and section.has_main_source:
        _follow_pypis_name(revision, release)
    if release.is_sdist_for_an_archive:
        revision.warnings.append(f"{release.file} is PyPI's, and not the archive of the repository that eb fetches")
    missing: list[str] = []
    for position, (before, after) in enumerate(section.downloads):
        is_main = position == 0 and section.has_main_source
        if not after.differs_from(before) and not (is_main and section.has_new_version):
            continue
        name = revision.easyconfig.sources[position]
        if name is None:
            names = _names_for_checksums(release, position)
            revision.draft.void_source_checksums(position, names)
            revision.excused_rules.append(checksum_missing.CODE)  # it knows a name for each architecture
            missing += after.files or [f"source {position + 1}"]
            continue
        checksum, origin = _find_checksum(revision, release, name, is_main)
        revision.draft.set_source_checksum(position, name, checksum, release.old.source_specs[position].name)
        if checksum:
            revision.changes.append(Change.of("checksum", name, f"From {origin}"))
        else:
            missing.append(name)
    shipped = revision.siblings.upstream
    if shipped and (lacking := [name for name in shipped.sources if name not in revision.easyconfig.sources]):
        revision.warnings.append(f"{shipped.evidence} has further sources, which are not added: {listing(lacking)}")
    return missing


def _names_for_checksums(release: Release, position: int) -> list[str]:
    """Return the files of a source with one for each architecture, if need be from the old checksums."""
    old, files = release.old, release.section.downloads[position][1].files
    if files and not any("%(" in file for file in files):
        return list(files)
    entry = old.checksums[position] if position < len(old.checksums) else None
    return [str(name).replace(old.version, release.new.version) for name in entry] if isinstance(entry, dict) else []


def warn_of_missing_checksums(revision: BumpRevision, missing: list[str], releases: list[Release]) -> None:
    if not missing:
        return
    revision.excused_files += missing
    old_files = {file for release in releases for before, _ in release.section.downloads for file in before.files}
    words = ["eb", "--inject-checksums", "sha256", "--force"]
    if old_files.intersection(missing):  # eb would take the old file from its source path
        words.append("--force-download=sources")
    command = shell_command([*words, display_path(revision.destination.path)])
    revision.warnings.append(f"the checksum of {listing(missing)} is missing; fill it in with: {command}")
    for release in releases:
        if release.section.has_main_source and not release.section.main[1].names:
            doubt = f"what is downloaded for {release.new.name} cannot be determined"
            revision.warnings.append(f"{doubt}; make sure that it is {release.new.version} before that command")


def _follow_pypis_name(revision: BumpRevision, release: Release) -> None:
    new = release.new
    name = new.source_specs[0].name or ""
    # PyPI has come to want small letters, underscores and .tar.gz, so its files change their names.
    given = release.file.name if release.file and release.file.is_file() else name
    is_sdist = release.source and release.source.is_file("PKG-INFO") and not release.is_sdist_for_an_archive
    is_plain = isinstance(new.source_entries[0], str) and "%" not in given
    if given != name and is_sdist and is_plain and plain_name(stem_of(given)) == plain_name(stem_of(name)):
        revision.draft.rename_main_source(mention_of(new.version).sub("%(version)s", given))
        revision.changes.append(Change.of("source", given, f"The file has this name, not {name}"))


def _find_checksum(revision: BumpRevision, release: Release, name: str, is_main: bool) -> tuple[str | None, str]:
    """Return the checksum of a source, if it is known, and where it comes from."""
    known = next((sibling for sibling in revision.siblings.all if name in sibling.sources), None)
    if name in release.old.sources:
        known = None  # what is known of that name is of the old download
    checksum = release.checksum if is_main and _may_be_fetched_as(release, name) else None
    if checksum is None or release.file is None:
        return (known.sources[name], known.evidence) if known else (None, "")
    if known and known.sources[name] != checksum:
        revision.warnings.append(f"the checksum is that of {release.file}, which is not the {name} of {known.evidence}")
    elif not known and (doubt := _doubt_checksum(release, name)):
        revision.warnings.append(f"the checksum is that of {release.file}, {doubt}")
    return checksum, release.file.name


def _may_be_fetched_as(release: Release, name: str) -> bool:
    """Whether the file at hand can be the one that eb fetches under this name."""
    file, new = release.file, release.new
    if file is None or release.is_sdist_for_an_archive:
        return False
    if file.name == posixpath.basename(name):
        return True
    # eb packs a git clone itself.
    return not new.source_specs[0].is_from_git and ending_of(file.name) in ("", ending_of(name))


def _doubt_checksum(release: Release, name: str) -> str | None:
    """Return why the file may be another archive of the release than eb's, as PyPI's and GitHub's differ."""
    was = release.old.sources[0]
    listed = release.old.checksums_of(was) if was else []
    earlier = release.old_source and release.old_source.sha256
    if earlier and listed:
        return None if earlier in listed else f"but --old-source is not the {was} that eb fetched; is this one?"
    if release.file and release.file.name != posixpath.basename(name):
        return f"which must be the very file that eb fetches as {name}"
    return None


def _parameters_mentioning(section: Easyconfig, pattern: re.Pattern[str]) -> list[str]:
    values = section.own_options if isinstance(section, Part) else section.values
    return [
        name for name, value in values.items() if name not in _HANDLED and any(map(pattern.search, texts_in(value)))
    ]


def describe_leftovers(new: Easyconfig, old: Easyconfig) -> Iterator[str]:
    """Yield a warning for each thing in the easyconfig, or part, that may still belong to the old version."""
    if new.version == old.version:
        return
    where = f" of {new.name}" if isinstance(new, Part) else ""
    crates = new.get("crates", list[object]())
    if extra := [name or "a source" for name in new.sources[1 : len(new.sources) - len(crates)]]:
        helpers = [name for name in new.values if name.startswith("local_") and _NAME_OF_PIN.search(name)]
        setters = f", set by {listing(helpers)}" if helpers else ""
        sources = f"the extra sources {listing(extra)}{where}{setters}"
        yield f"check against the new release: {sources}; one that is pinned stays the old file without --replace"
    if crates and isinstance(new, Part):
        yield f"check against the new release: the crates{where}, which its Cargo.lock lists"
    if names := _parameters_mentioning(new, mention_of(old.version)):
        yield f"the old version {old.version} is still in {listing(names)}{where}"
    if limits := [name for name in ("max_failed_tests", "custom_opts") if name in new.values]:
        yield f"check against the new release: {', '.join(limits)}"
    if staying := [after.name for before, after in zip(old.parts, new.parts) if before.version == after.version != ""]:
        yield f"these keep their versions, which --extension changes: {listing(staying)}"


def describe_cuda_leftovers(new: Easyconfig, old: Easyconfig) -> Iterator[str]:
    names = _parameters_mentioning(new, re.compile(r"(?i)cuda|nvrtc|cupti"))
    if old.target.has_cuda and not new.target.has_cuda and names:
        yield f"still about CUDA: {listing(names, 5)}"
    names = [name for name in names if name.endswith("opts")]
    if new.target.has_cuda and not old.target.has_cuda and names:
        yield f"written for a build without CUDA, and may switch it off: {listing(names, 5)}"
