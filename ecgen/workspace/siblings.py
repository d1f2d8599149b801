"""The other easyconfigs of one version, in the knowledge and in the file's own folder, and their patches."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import astuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import PatchFinder, read_texts
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import PATCH_NAME, Observation, PatchFacts
from ecgen.patches.diff import Patch, fingerprint
from ecgen.patches.outline import changed_tests, named_tests
from ecgen.software import KNOWN, software_of
from ecgen.suites import SUITE_NAME, tidy_suite
from ecgen.target import Target, find_arch
from ecgen.text import natural


def observe(easyconfig: Easyconfig, release: str | None = None) -> Observation:
    """Return what can be carried from this easyconfig to another as it is."""
    target = easyconfig.target
    patches = [
        patch
        for patch in easyconfig.patches
        if re.fullmatch(PATCH_NAME, patch.name) and not (patch.subdir or patch.options or patch.is_copied)
    ]
    return Observation(
        file=easyconfig.path.name if release is None else easyconfig.file_name,
        release=release,
        version=easyconfig.version,
        toolchain=str(target.toolchain),
        gcc=target.gcc,
        python=target.python,
        cuda=target.cuda,
        sources={name: sums[0] for name in easyconfig.sources if name and (sums := easyconfig.checksums_of(name))},
        patches={patch.name: next(iter(easyconfig.checksums_of(patch.name)), None) for patch in patches},
        patch_levels={patch.name: patch.level for patch in patches if patch.level is not None},
        exclusions=_tidy_exclusions(easyconfig),
        environment=easyconfig.test_command.plain_environment,
        build_environment={
            name: value
            for name, value in easyconfig.environment("build").items()
            if re.fullmatch(r"[\w./=,+-]*", value)
        },
        cuda_dependencies=[
            (entry.name, entry.version, entry.suffix, entry.toolchain is not None and entry.toolchain.name == "system")
            for entry in easyconfig.dependencies()
            if entry.needs_cuda and entry.version
        ],
    )


def _tidy_exclusions(easyconfig: Easyconfig) -> dict[str, list[str]]:
    """Return the exclusions with their keys and names as they should have been spelt."""
    exclusions: dict[str, list[str]] = {}
    for key, names in easyconfig.exclusions.items():
        arch = find_arch(key) if key else ""
        if arch is None:
            continue
        suites = [*exclusions.get(arch, ()), *map(tidy_suite, " ".join(names).split())]
        exclusions[arch] = [suite for suite in dict.fromkeys(suites) if re.fullmatch(SUITE_NAME, suite)]
    return exclusions


def patch_facts(content: bytes) -> PatchFacts:
    patch = Patch.parse(content)
    files = sorted({diff.likely_path for diff in patch.files})
    return PatchFacts(sha256(content), fingerprint(patch), files, changed_tests(patch), named_tests(patch))


class Folders:
    """Observes the easyconfigs that the knowledge is about. Each is parsed once, if its version is asked for."""

    def __init__(self) -> None:
        self._list_candidates = cache(self._select_candidates)
        self._read_folder = cache(_read_folder)
        self._observations: dict[Path, Observation | EcgenError | None] = {}

    def of_version(self, folder: Path, version: str) -> dict[Path, Observation | EcgenError]:
        """Observe the easyconfigs of a version, with an error for each that may be of it but cannot be read."""
        return {
            path: observation
            for path, text in self._list_candidates(folder, version)
            if (observation := self._observe(path, text))
            if isinstance(observation, EcgenError) or observation.version == version
        }

    def _select_candidates(self, folder: Path, version: str) -> list[tuple[Path, bytes]]:
        marker = re.compile(rb"(?m)^version *= *(?:[^'\" ]|['\"]%s['\"])" % re.escape(version.encode()))
        return [(path, text) for path, text in self._read_folder(folder) if marker.search(text)]

    def _observe(self, path: Path, text: bytes) -> Observation | EcgenError | None:
        if path not in self._observations:
            try:
                easyconfig = Easyconfig.parse(path, text)
                self._observations[path] = observe(easyconfig) if software_of(easyconfig).has_knowledge else None
            except EcgenError as error:
                self._observations[path] = error
        return self._observations[path]

    def assume(self, path: Path, easyconfig: Easyconfig) -> bool:
        """Take a planned state for that of the file, and return whether this is news."""
        before, now = self._observations.get(path), observe(easyconfig)
        if isinstance(before, Observation) and astuple(before) == astuple(now):
            return False
        self._observations[path] = now
        return before is not None


def _read_folder(folder: Path) -> list[tuple[Path, bytes]]:
    return [(path, text) for path, text in read_texts(sorted(folder.glob("*.eb"))) if KNOWN.name.encode() in text]


def age_of(target: Target) -> tuple[object, ...]:
    """Return the key that sorts targets by their toolchains, the oldest first."""
    if target.gcc:
        return 0, natural(target.gcc)
    return 1, target.toolchain.generation if target.toolchain else ()  # newer than any that ecgen knows


class Siblings:
    """What has been observed around one easyconfig."""

    def __init__(
        self, easyconfig: Easyconfig, knowledge: Knowledge, folders: Folders, finder: PatchFinder, own: Sequence[Path]
    ) -> None:
        """`own` are its paths, as read and as written. It is never evidence about itself."""
        self.unreadable: list[EcgenError] = []
        self._easyconfig = easyconfig
        self._knowledge = knowledge
        self._folders = folders
        self._finder = finder
        self._own = own
        self._version = easyconfig.version if software_of(easyconfig).has_knowledge else None
        self._layer = knowledge.observed(self._version)
        self._facts = dict(self._layer.patches)

    @cached_property
    def upstream(self) -> Observation | None:
        """The released easyconfig for this very version, toolchain and CUDA."""
        if self._version is None:
            return None
        return self._knowledge.upstream_for(self._easyconfig.target, self._easyconfig.file_name)

    @property
    def released(self) -> list[Observation]:
        return self._layer.easyconfigs

    @cached_property
    def others(self) -> list[Observation]:
        """The siblings but `upstream`. A file in the folder is a newer state than the released one of its name."""
        if self._version is None:
            return []
        by_name = {sibling.file: sibling for sibling in self.released if sibling is not self.upstream}
        own_names = {path.name for path in self._own}
        for folder in dict.fromkeys(path.parent for path in self._own):
            for path, sibling in self._folders.of_version(folder, self._version).items():
                if path.name in own_names:
                    continue
                if isinstance(sibling, EcgenError):
                    self.unreadable.append(sibling)
                else:
                    by_name[sibling.file] = sibling
        return list(by_name.values())

    @cached_property
    def nearest(self) -> list[Observation]:
        """The others, the most alike first."""
        if not self.others:
            return []
        target = self._easyconfig.target
        ages = sorted({age_of(target), *(age_of(sibling.target) for sibling in self.others)})

        def distance(sibling: Observation) -> tuple[object, ...]:
            steps = ages.index(age_of(sibling.target)) - ages.index(age_of(target))
            is_other_kind = sibling.target.has_cuda != target.has_cuda
            return is_other_kind, abs(steps), steps > 0, sibling.cuda != target.cuda, sibling.file

        return sorted(self.others, key=distance)

    @cached_property
    def all(self) -> list[Observation]:
        return list(filter(None, [self.upstream, *self.others, *self.released]))

    def with_patch(self, name: str) -> list[Observation]:
        return [sibling for sibling in self.all if name in sibling.patches]

    def order_around(self, name: str) -> tuple[list[str], list[str]]:
        """Return the patches before and after this one, in the nearest easyconfig that has it."""
        for sibling in filter(None, [self.upstream, *self.nearest]):
            if name in sibling.patches:
                order = list(sibling.patches)
                return order[: order.index(name)], order[order.index(name) + 1 :]
        return [], []

    def patch(self, name: str) -> Patch:
        """Read a patch, which is empty if its file is not found."""
        return Patch.parse(self._finder.read(name) or b"")

    def facts(self, name: str) -> PatchFacts:
        """Return the facts of a patch from the knowledge, or else from its file."""
        if name not in self._facts and (content := self._finder.read(name)) is not None:
            self._facts[name] = patch_facts(content)
        return self._facts.get(name) or PatchFacts()

    def overlap(self, name: str, other: str) -> bool:
        """Whether two patches change the same file."""
        return not set(self.facts(name).files).isdisjoint(self.facts(other).files)


def position_of(name: str, names: Sequence[str], siblings: Siblings, is_on_top: bool = False) -> int:
    """Return where a patch goes: as in a sibling, or else in sorted place, but after any that it builds on.

    `is_on_top` is for one that was made, or tried, after all the others.
    """
    earlier, later = siblings.order_around(name)
    if neighbours := [other for other in earlier if other in names]:
        position = names.index(neighbours[-1]) + 1
    elif neighbours := [other for other in later if other in names]:
        position = names.index(neighbours[0])
    else:
        position = sorted_position(names, name)

    lowest = 0
    for index, other in enumerate(names):
        if not siblings.overlap(name, other):
            continue
        is_ordered = other in earlier or other in later
        if is_on_top or other in earlier or (not is_ordered and siblings.patch(name).builds_on(siblings.patch(other))):
            lowest = index + 1
        if other in later or (not is_ordered and siblings.patch(other).builds_on(siblings.patch(name))):
            position = min(position, index)
    return max(position, lowest)


def _version_in(name: str) -> Any:
    match = re.search(r"-v?([0-9]+(?:\.[0-9]+)*)(?=[-_.])", name)
    return natural(match[1]) if match else ()


def _usual_order(name: str) -> Any:
    """Return the key of upstream's usual order: by version, then with no regard to case and punctuation."""
    return _version_in(name), re.sub(r"[^a-z0-9]", "", name.lower().removesuffix(".patch"))


def sorted_position(names: Sequence[str], name: str) -> int:
    """Return where the name goes if the list is sorted, or else its end."""

    def is_sorted(key: Callable[[str], Any]) -> bool:
        return len(names) > 1 and all(key(one) <= key(other) for one, other in zip(names, names[1:]))

    keys: list[Callable[[str], Any]] = [_usual_order, lambda text: (_version_in(text), text), str, str.lower]
    if key := next(filter(is_sorted, keys), None):
        return sum(key(other) <= key(name) for other in names)
    if not _version_in(name) or not _version_in(names[0] if names else "") or not is_sorted(_version_in):
        return len(names)
    # Sorted by version only. Among its own version, it goes where the fewest are on its wrong side.
    first = sum(_version_in(other) < _version_in(name) for other in names)
    last = sum(_version_in(other) <= _version_in(name) for other in names)
    is_less = [_usual_order(other) <= _usual_order(name) for other in names]

    def count_misplaced(position: int) -> int:
        return is_less[first:position].count(False) + is_less[position:last].count(True)

    return min(range(last, first - 1, -1), key=count_misplaced)
