"""What a rule looks at, and what it reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.locate import PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.files import sha256
from ecgen.patches.applying import PatchResult
from ecgen.patches.source import Source
from ecgen.rules.pairing import Pairing
from ecgen.software import software_of
from ecgen.workspace.series import Series, apply_series


class Fault(NamedTuple):
    """What a rule has found."""

    line: int | None
    message: str
    is_error: bool = False  # it would break a build, or upstream's CI
    repair: Callable[[Draft], None] | None = None  # where there is only one right answer
    file: str = ""  # the patch at fault


class Excluded(NamedTuple):
    """One item of `excluded_tests`."""

    arch: str
    name: str  # as written
    occurrence: int  # how often the same text came before


class BuildInputs:
    """All that eb would read to build one easyconfig: the file, its patches and its source."""

    def __init__(self, easyconfig: Easyconfig, finder: PatchFinder, source: Source | None = None) -> None:
        self.easyconfig = easyconfig
        self.finder = finder
        self.software = software_of(easyconfig)
        self.source = source

    @cached_property
    def patch_files(self) -> dict[str, bytes | None]:
        """None for one that is not found. Those that a download or an unknown template decides are left out."""
        names = (patch.name for patch in self.easyconfig.patches + self.easyconfig.post_install_patches)
        return {name: self.finder.read(name) for name in names if "%(" not in name and "://" not in name}

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: sha256(content) for name, content in self.patch_files.items() if content is not None}

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self.easyconfig, self.hashes)

    @property
    def exclusions(self) -> Iterator[Excluded]:
        seen: Counter[str] = Counter()
        for arch, names in self.easyconfig.exclusions.items():
            for name in names:
                yield Excluded(arch, name, seen[name])
                seen[name] += 1

    def line_of(self, excluded: Excluded) -> int | None:
        return self.easyconfig.line_of("excluded_tests", excluded.name, excluded.occurrence)

    def patch_fault(self, name: str, message: str, is_error: bool = False) -> Fault:
        return Fault(self.easyconfig.line_of("patches", name), message, is_error, file=name)

    @cached_property
    def _series(self) -> Series | None:
        if self.source is None or not self.source.is_of_series(self.easyconfig.version):
            return None
        return apply_series(self.easyconfig, self.finder, self.source)

    @property
    def results(self) -> dict[str, PatchResult]:
        """How each patch fared on the source."""
        return self._series.results if self._series else {}

    @cached_property
    def suites(self) -> set[str] | None:
        """The names that the test runner takes, if a source tells."""
        if self._series is None:
            return None
        return self.software.tests(self._series.source, self.easyconfig.version).suite_names()
