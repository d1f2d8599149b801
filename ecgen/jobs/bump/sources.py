"""The checksums of a new release's sources, and the values that may still be tied to the old release."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.source import Source
from ecgen.publish.handoff import shown
from ecgen.results import Change
from ecgen.text import listing
from ecgen.workspace.revision import Revision

_HANDLED = ("version", "patches", "checksums", "dependencies", "builddependencies")


def renew_sources(revision: Revision, old: Easyconfig) -> None:
    """No checksum outlives its file. One that is not known is marked as missing."""
    new = revision.easyconfig
    missing = []
    for position, (was, name) in enumerate(zip(old.sources, new.sources)):
        if name == was and (position or new.version == old.version):
            continue
        if name is None or name == was:
            raise old.refusal(
                "the name of the source does not follow the version; write it with %(version)s first", "sources"
            )
        checksum, origin = _checksum(revision, name, is_main=position == 0)
        if was and checksum in old.checksums_of(was) and position == 0:
            checksum = None  # the old tarball was given for the new one
        revision.draft.set_source_checksum(position, name, checksum, was)
        if checksum:
            revision.changes.append(Change.of("checksum", name, f"From {origin}"))
        else:
            missing.append(name)
    shipped = revision.siblings.upstream
    if shipped and (lacking := [name for name in shipped.sources if name not in new.sources]):
        revision.warnings.append(f"{shipped.evidence} has further sources, which are not added: {listing(lacking)}")
    if missing:
        revision.excused += missing
        command = shlex.join(["eb", "--inject-checksums", "sha256", "--force", shown(revision.place.path)])
        revision.warnings.append(f"the checksum of {listing(missing)} is missing; fill it in with: {command}")


def _checksum(revision: Revision, name: str, is_main: bool) -> tuple[str | None, str]:
    source = revision.workspace.sources.open(revision.easyconfig, revision.finder) if is_main else None
    known = next((seen for seen in revision.siblings.all if name in seen.sources), None)
    if source and source.sha256 and _is_of_version(source, revision.easyconfig.version):
        checksum = source.sha256
        if known and known.sources[name] != checksum:
            revision.warnings.append(
                f"the checksum is that of {source.path}, which is not the {name} of {known.evidence}"
            )
        return checksum, source.path.name
    return (known.sources[name], known.evidence) if known else (None, "")


def _is_of_version(source: Source, version: str) -> bool:
    named = re.search(rf"(?i){re.escape(source.layout.name)}[-_]v?([0-9]+(?:\.[0-9]+){{2}})", source.path.name)
    return not source.mismatch(version) and (named is None or version.startswith(named[1]))


def leftovers(new: Easyconfig, old: Easyconfig) -> Iterator[str]:
    def mentioning(pattern: str) -> list[str]:
        texts = {
            name: (part for part, _ in zip(parts_of(value), range(10_000)))
            for name, value in new.values.items()
            if name not in _HANDLED
        }
        return [
            name
            for name, parts in texts.items()
            if any(isinstance(part, str) and re.search(pattern, part) for part in parts)
        ]

    if new.version != old.version:
        if extra := [name or "a source" for name in new.sources[1:]]:
            helpers = [
                name for name in new.values if name.startswith("local_") and re.search("(?i)version|commit|_id", name)
            ]
            yield f"check against the new release: the extra sources {listing(extra)}" + (
                f", set by {listing(helpers)}" if helpers else ""
            )
        if names := mentioning(rf"(?<![0-9.]){re.escape(old.version)}(?![0-9])"):
            yield f"the old version {old.version} is still in {listing(names)}"
        limits = [name for name in ("max_failed_tests", "custom_opts") if name in new.values]
        yield f"check against the new release: {', '.join(['which dependencies it needs', *limits])}"
    if old.target.has_cuda and not new.target.has_cuda and (names := mentioning(r"(?i)cuda|nvrtc|cupti")):
        yield f"still about CUDA: {listing(names, 5)}"
