"""What a rule looks at, and what it reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.locate import PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.files import sha256
from ecgen.rules.pairing import Pairing
from ecgen.source.patch import Patch
from ecgen.source.tree import Source

if TYPE_CHECKING:
    from ecgen.source.scratch import Scratch, Trial


class Fault(NamedTuple):
    line: int | None
    message: str
    is_error: bool = False  # it would break a build, or upstream's CI
    mend: Callable[[Draft], None] | None = None  # where there is only one right answer
    file: str = ""  # the patch at fault


class Excluded(NamedTuple):
    arch: str
    name: str  # as written
    occurrence: int  # how often the same text came before


def patched_source(easyconfig: Easyconfig, finder: PatchFinder, source: Source) -> tuple[Scratch, dict[str, Trial]]:
    """The source with the easyconfig's patches on it, and how each of them fared."""
    from ecgen.source.scratch import Scratch

    scratch = Scratch(source)
    found = [(spec, finder.read(spec.name)) for spec in easyconfig.patches if not spec.is_copied]
    patches = [(spec, Patch.parse(content)) for spec, content in found if content is not None]
    source.expect(diff.path for _, patch in patches for diff in patch.files)
    return scratch, {spec.name: scratch.apply(patch, spec.level, spec.subdir, spec.options) for spec, patch in patches}


class Subject:
    def __init__(self, easyconfig: Easyconfig, finder: PatchFinder, source: Source | None = None) -> None:
        self.easyconfig = easyconfig
        self.finder = finder
        self.source = source if easyconfig.is_pytorch_build else None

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
    def _patched(self) -> tuple[Scratch, dict[str, Trial]] | None:
        if self.source is None or not self.source.is_of_series(self.easyconfig.version):
            return None
        return patched_source(self.easyconfig, self.finder, self.source)

    @property
    def trials(self) -> dict[str, Trial]:
        return self._patched[1] if self._patched else {}

    @cached_property
    def suites(self) -> set[str] | None:
        """The names that `run_test.py` takes, if a source tells."""
        if self._patched is None:
            return None
        from ecgen.source.run_test import suite_names

        return suite_names(self._patched[0])
