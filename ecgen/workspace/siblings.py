"""The other easyconfigs of one version, in the knowledge and in the file's own folder, and their patches."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import PatchFinder
from ecgen.errors import EcgenError
from ecgen.kb.schema import Observation, PatchFacts
from ecgen.patches.diff import Patch
from ecgen.software import software_of
from ecgen.target import Target
from ecgen.text import natural
from ecgen.workspace import Workspace
from ecgen.workspace.observations import patch_facts


class Standing(NamedTuple):
    """What sets siblings apart."""

    age: tuple[object, ...]
    has_cuda: bool


def standing(target: Target) -> Standing:
    if target.gcc:
        return Standing((0, natural(target.gcc)), target.has_cuda)
    # A toolchain that is newer than any that ecgen knows.
    return Standing((1, target.toolchain.generation if target.toolchain else ()), target.has_cuda)


class Siblings:
    """What has been observed around one easyconfig."""

    def __init__(self, easyconfig: Easyconfig, workspace: Workspace, finder: PatchFinder, own: Sequence[Path]) -> None:
        """`own` are its paths, as read and as written. It is never evidence about itself."""
        self.unreadable: list[EcgenError] = []
        self._easyconfig = easyconfig
        self._workspace = workspace
        self._finder = finder
        self._own = own
        self._version_in = easyconfig.version if software_of(easyconfig).has_knowledge else None
        self._layer = workspace.knowledge.observed(self._version_in)
        self._facts = dict(self._layer.patches)

    @cached_property
    def upstream(self) -> Observation | None:
        """The released easyconfig for this very version, toolchain and CUDA."""
        if self._version_in is None:
            return None
        return self._workspace.knowledge.upstream_for(self._easyconfig.target, self._easyconfig.file_name)

    @property
    def released(self) -> list[Observation]:
        return self._layer.easyconfigs

    @cached_property
    def others(self) -> list[Observation]:
        """The siblings but `upstream`. A file in the folder is a newer state than the released one of its name."""
        if self._version_in is None:
            return []
        by_name = {sibling.file: sibling for sibling in self.released if sibling is not self.upstream}
        own_names = {path.name for path in self._own}
        for folder in dict.fromkeys(path.parent for path in self._own):
            for path, sibling in self._workspace.folders.of_version(folder, self._version_in).items():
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
        own = standing(target)
        ages = sorted({own.age, *(standing(sibling.target).age for sibling in self.others)})

        def distance(sibling: Observation) -> tuple[object, ...]:
            other = standing(sibling.target)
            steps = ages.index(other.age) - ages.index(own.age)
            return other.has_cuda != own.has_cuda, abs(steps), steps > 0, sibling.cuda != target.cuda, sibling.file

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
