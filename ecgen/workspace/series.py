"""An easyconfig's patches on its source."""

from __future__ import annotations

from typing import NamedTuple

from ecgen.easyconfig.locate import PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import Patch
from ecgen.patches.source import Source


class Series(NamedTuple):
    """The source as the build would see it, and how each patch fared."""

    source: PatchedSource
    results: dict[str, PatchResult]


def apply_series(easyconfig: Easyconfig, finder: PatchFinder, source: Source) -> Series:
    series = Series(PatchedSource(source), {})
    found = [(spec, finder.read(spec.name)) for spec in easyconfig.patches if not spec.is_copied]
    patches = [(spec, Patch.parse(content)) for spec, content in found if content is not None]
    source.expect(diff.path for _, patch in patches for diff in patch.files)
    for spec, patch in patches:
        series.results[spec.name] = series.source.apply(patch, spec.level, spec.subdir, spec.options)
    return series
