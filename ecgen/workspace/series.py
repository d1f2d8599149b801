"""An easyconfig's patches on its source."""

from __future__ import annotations

import io
import posixpath
import zlib
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES, PatchFinder
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.patches.apply import PatchedSource, PatchResult
from ecgen.patches.diff import Patch, decode, header_names
from ecgen.patches.source import Source

_UNPACKERS = {".patch.gz": "gzip", ".patch.bz2": "bz2", ".patch.xz": "lzma"}


class Series(NamedTuple):
    """The source as the build would see it, and how each patch fared."""

    source: PatchedSource
    results: dict[str, PatchResult]  # without those that are not found, or only copied


def apply_series(
    easyconfig: Easyconfig, finder: PatchFinder, source: Source, specs: Sequence[PatchSpec] | None = None
) -> Series:
    """Apply the easyconfig's patches, or `specs` in their place."""
    return _apply_patches(source, easyconfig, read_series(easyconfig, finder, specs))


def _apply_patches(source: Source, easyconfig: Easyconfig, patches: Sequence[tuple[PatchSpec, Patch]]) -> Series:
    series = Series(PatchedSource(source), {})
    source.expect(diff.path for _, patch in patches for diff in patch.files)
    for listed, patch in patches:
        result = series.results[listed.name] = attempt(series.source, patch, listed, easyconfig)
        if not result.problem:
            series.source.keep(result)
    return series


def attempt(source: PatchedSource, patch: Patch, listed: PatchSpec, easyconfig: Easyconfig) -> PatchResult:
    """Try a patch as that entry of the easyconfig would have it applied."""
    spec = within_source(listed, easyconfig)
    return source.attempt(patch, spec.level, spec.subdir, spec.options)


def read_series(
    easyconfig: Easyconfig, finder: PatchFinder, specs: Sequence[PatchSpec] | None = None
) -> list[tuple[PatchSpec, Patch]]:
    """Read the patches that are at hand, without the files that are only copied."""
    specs = easyconfig.patches if specs is None else specs
    contents = [(spec, finder.read(spec)) for spec in specs if not spec.is_copied]
    return [(spec, read_patch(spec.name, content)) for spec, content in contents if content is not None]


def read_patch(name: str, content: bytes) -> Patch:
    return Patch.parse(_unpack_patch(name, content))


def prepared_for(
    patch: Patch, earlier: Sequence[str], easyconfig: Easyconfig, finder: PatchFinder, source: Source
) -> PatchedSource:
    """Return the source with those of the earlier patches that may change its files, or those of another that does.

    The whole series for each of fifty patches would take a minute.
    """
    names = _base_names(patch)
    related: list[tuple[PatchSpec, Patch]] = []
    for spec, other in reversed(read_series(easyconfig, finder)):
        if spec.name in earlier and names & _base_names(other):
            names |= _base_names(other)
            related.insert(0, (spec, other))
    return _apply_patches(source, easyconfig, related).source


def _base_names(patch: Patch) -> set[str]:
    return {posixpath.basename(name) for name in header_names(decode(patch.content))}


def within_source(spec: PatchSpec, easyconfig: Easyconfig) -> PatchSpec:
    """Return the entry with its level and folder as seen from the top of the source.

    A component is patched in its `start_dir`, which counts from the folder above its source.
    """
    start = _component_start(spec, easyconfig)
    if start is None:
        return spec
    top, _, rest = start.partition("/")
    if top == ".":
        return spec._replace(level=None if spec.level is None else spec.level + 1)
    if top in ("", "..") or top.startswith("%(installdir)s"):
        return spec._replace(subdir=f"{top}/{rest}")
    return spec._replace(subdir=rest)


def is_patched_from_above(spec: PatchSpec, easyconfig: Easyconfig) -> bool:
    """Whether the names in the patch must hold that of the source's own folder."""
    return _component_start(spec, easyconfig) == "."


def _component_start(spec: PatchSpec, easyconfig: Easyconfig) -> str | None:
    if easyconfig.whole_file is easyconfig or easyconfig.is_extension:
        return None
    start_dir = easyconfig.resolve(easyconfig.get("start_dir", "")).removeprefix("%(builddir)s").lstrip("/")
    return posixpath.normpath(posixpath.join(start_dir, spec.subdir))


def _unpack_patch(name: str, content: bytes) -> bytes:
    module = next((module for ending, module in _UNPACKERS.items() if name.endswith(ending)), None)
    if module is None:
        return content
    from lzma import LZMAError

    try:
        with import_module(module).open(io.BytesIO(content)) as stream:
            text: bytes = stream.read(MAX_PATCH_BYTES + 1)
    except (OSError, EOFError, LZMAError, zlib.error) as error:
        raise EcgenError(f"cannot be unpacked: {error}", name) from error
    if len(text) > MAX_PATCH_BYTES:
        raise EcgenError(f"unpacks to more than the limit of {MAX_PATCH_BYTES // MB} MB", name)
    return text
