"""An easyconfig's patches on its source."""

from __future__ import annotations

import io
import posixpath
import zlib
from importlib import import_module
from typing import NamedTuple

from ecgen.easyconfig.finder import MAX_PATCH_BYTES, PatchFinder
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.files import MB
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import Patch
from ecgen.patches.source import Source
from ecgen.workspace.fitting import stem_of

_UNPACKERS = {".patch.gz": "gzip", ".patch.bz2": "bz2", ".patch.xz": "lzma"}


class Series(NamedTuple):
    """The source as the build would see it, and how each patch fared."""

    source: PatchedSource
    results: dict[str, PatchResult]  # without those that are not found, only copied, or applied outside the source


def apply_series(easyconfig: Easyconfig, finder: PatchFinder, source: Source) -> Series:
    series = Series(PatchedSource(source), {})
    patches = read_series(easyconfig, finder)
    source.expect(diff.path for _, patch in patches for diff in patch.files)
    for listed, patch in patches:
        if spec := within_source(listed, easyconfig, source):
            series.results[spec.name] = series.source.apply(patch, spec.level, spec.subdir, spec.options)
    return series


def read_series(easyconfig: Easyconfig, finder: PatchFinder) -> list[tuple[PatchSpec, Patch]]:
    """The patches that are at hand, without the files that are only copied."""
    found = [(spec, finder.read(spec)) for spec in easyconfig.patches if not spec.is_copied]
    return [(spec, Patch.parse(_unpacked(spec.name, content))) for spec, content in found if content is not None]


def within_source(spec: PatchSpec, easyconfig: Easyconfig, source: Source) -> PatchSpec | None:
    """The level and folder as seen from the top of the source. None if the patch is applied outside it."""
    is_component = easyconfig.whole_file is not easyconfig and not easyconfig.is_extension
    if is_component:
        return _from_build_folder(spec, easyconfig.resolve(easyconfig.get("start_dir", "")))
    subdir = posixpath.normpath(spec.subdir)
    top, _, rest = subdir.partition("/")
    if top in ("", "..") or "%(" in subdir:
        return None
    # EasyBuild welds the two paths, so a folder may begin with the name of the source's own.
    own_names = {stem_of(name or "") for name in (source.path.name, *easyconfig.sources[:1])}
    if top in own_names and not source.has_folder(top):
        return spec._replace(subdir=rest)
    return spec


def _from_build_folder(spec: PatchSpec, start_dir: str) -> PatchSpec | None:
    """A component is patched in its `start_dir`, which counts from the folder above its source."""
    folder = posixpath.normpath(posixpath.join(start_dir.removeprefix("%(builddir)s").lstrip("/"), spec.subdir))
    if folder == ".":
        return spec._replace(level=None if spec.level is None else spec.level + 1, subdir="")
    top, _, rest = folder.partition("/")
    if top in ("", "..") or "%(" in folder:
        return None
    return spec._replace(subdir=rest)


def _unpacked(name: str, content: bytes) -> bytes:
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
