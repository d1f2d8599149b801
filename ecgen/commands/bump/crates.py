"""The crates of a new release, with their checksums, as its Cargo.lock lists them."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from urllib.parse import urlsplit

import msgspec

from ecgen.commands.bump.revision import BumpRevision
from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.apply import PatchedSource
from ecgen.results import Change
from ecgen.text import plural

Crate = tuple[str, ...]  # a name and a version; from git, also the repository and the commit
_LOCK = "Cargo.lock"
_CRATES_IO = ("registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/")


class _Package(msgspec.Struct):
    """One entry of the lock file. Without a source, it is a part of the software itself."""

    name: str
    version: str
    source: str = ""
    checksum: str = ""


class _Lock(msgspec.Struct):
    """The lock file. Its first format has the checksums in `metadata`."""

    package: list[_Package]
    metadata: dict[str, str] = {}


def renew_crates(revision: BumpRevision, old: Easyconfig, sources: Sequence[PatchedSource]) -> list[str]:
    """Make `crates` follow the sources, and return the files whose checksums those do not tell."""
    easyconfig = revision.easyconfig
    if "crates" not in easyconfig.values:
        return []
    try:
        locks = [lock for source in sources if (lock := _read_lock(source))]
        wanted = {crate: checksum for lock in locks for crate, checksum in _list_crates(lock).items()}
    except (msgspec.DecodeError, ValueError) as error:
        revision.warnings.append(f"the crates are still the old ones, since {_LOCK} cannot be followed: {error}")
        return []
    if not locks:
        if easyconfig.version != old.version:
            revision.warnings.append(f"check against the new release: the crates, which its {_LOCK} lists")
        return []

    listed = [tuple(crate) for crate in easyconfig.whole("crates", list[Crate]())]
    own = {package.name for lock in locks for package in lock.package if not package.source}
    # The list also serves the other sources and the extensions, whose lock files are not at hand.
    is_shared = _count_sources(easyconfig) > len(locks)
    kept = [crate for crate in listed if is_shared or crate[0] in own or _is_among(crate, list(wanted))]
    added = sorted(crate for crate in wanted if not _is_among(crate, kept))
    for position in reversed(range(len(listed))):
        if listed[position] not in kept:
            revision.draft.remove_crate(position)
    files = {crate: revision.draft.add_crate(crate, wanted[crate]) for crate in added}
    if added or kept != listed:
        reason = f"As {_LOCK} lists them: {plural(len(added), 'new one')}, and {len(listed) - len(kept)} dropped"
        revision.changes.append(Change.of("source", "crates", reason, (_LOCK,)))
    return [file for crate, file in files.items() if wanted[crate] is None]


def _read_lock(source: PatchedSource) -> _Lock | None:
    """Read the lock file at the top, or else the only one."""
    candidates = [_LOCK] if source.is_file(_LOCK) else source.files_in("")
    paths = [path for path in candidates if posixpath.basename(path) == _LOCK]
    if len(paths) > 1:
        raise ValueError(f"the source has {len(paths)} of them")
    return msgspec.toml.decode(source.read(paths[0]) or b"", type=_Lock) if paths else None


def _list_crates(lock: _Lock) -> dict[Crate, str | None]:
    """Return each crate that eb has to fetch, with its checksum. One from git has none."""
    crates: dict[Crate, str | None] = {}
    for package in lock.package:
        name, version, source = package.name, package.version, package.source
        if source in _CRATES_IO:
            crates[name, version] = package.checksum or lock.metadata.get(f"checksum {name} {version} ({source})")
        elif source.startswith("git+"):
            url = urlsplit(source.removeprefix("git+"))
            crates[name, version, url._replace(query="", fragment="").geturl(), url.fragment] = None
        elif source:
            raise ValueError(f"{name} comes from {source}, where eb does not fetch")
    return crates


def _is_among(crate: Crate, others: Sequence[Crate]) -> bool:
    """Whether it is one of the others. A commit may be cut short, and its repository spelt otherwise."""
    commit = [field[:7] for field in crate[3:]]
    return any(other[:2] == crate[:2] and [field[:7] for field in other[3:]] == commit for other in others)


def _count_sources(easyconfig: Easyconfig) -> int:
    files = easyconfig.sources[: len(easyconfig.sources) - len(easyconfig.values["crates"])]
    return len({*files, *(file for part in easyconfig.parts for file in part.sources)})
