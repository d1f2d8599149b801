"""Where a new patch goes among the others. Those that are there are never reordered."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ecgen.diagnosis.inventory import Inventory
from ecgen.kb.siblings import by_distance
from ecgen.software import software_of
from ecgen.text import natural


def position_of(name: str, inventory: Inventory, is_on_top: bool = False) -> int:
    """As in an easyconfig that has it, or else in sorted place, but after any patch that it builds on.

    `is_on_top` is for one that was made, or tried, after all the others.
    """
    easyconfig = inventory.easyconfig
    names = [patch.name for patch in easyconfig.patches]
    files = set(inventory.facts(name).files)
    overlapping = {other: at for at, other in enumerate(names) if files & set(inventory.facts(other).files)}
    order = _known_order(name, inventory) if software_of(easyconfig).has_knowledge else []
    earlier, later = (order[: order.index(name)], order[order.index(name) + 1 :]) if order else ([], [])
    if neighbours := [other for other in earlier if other in names]:
        position = names.index(neighbours[-1]) + 1
    elif neighbours := [other for other in later if other in names]:
        position = names.index(neighbours[0])
    else:
        position = sorted_position(names, name)

    def needs(one: str, other: str) -> bool:
        return inventory.patch(one).builds_on(inventory.patch(other))

    unordered = {other for other in overlapping if other not in order}
    before = [
        at
        for other, at in overlapping.items()
        if is_on_top or other in earlier or (other in unordered and needs(name, other))
    ]
    after = [at for other, at in overlapping.items() if other in later or (other in unordered and needs(other, name))]
    return max(min([position, *after]), max(before, default=-1) + 1)


def _known_order(name: str, inventory: Inventory) -> list[str]:
    nearest = [*filter(None, [inventory.very_target]), *by_distance(inventory.easyconfig.target, inventory.siblings)]
    return next((list(seen.patches) for seen in nearest if name in seen.patches), [])


def _version(name: str) -> Any:
    found = re.search(r"-v?([0-9]+(?:\.[0-9]+)*)(?=[-_.])", name)
    return natural(found[1]) if found else ()


def _loosely(name: str) -> Any:
    """Upstream's usual order: by version, then with no regard to case and punctuation."""
    return _version(name), re.sub(r"[^a-z0-9]", "", name.lower().removesuffix(".patch"))


def sorted_position(names: Sequence[str], name: str) -> int:
    """The end, unless the list is sorted."""

    def is_sorted(key: Callable[[str], Any]) -> bool:
        return len(names) > 1 and all(key(one) <= key(other) for one, other in zip(names, names[1:]))

    keys: list[Callable[[str], Any]] = [_loosely, lambda text: (_version(text), text), str, str.lower]
    if key := next(filter(is_sorted, keys), None):
        return sum(key(other) <= key(name) for other in names)
    if not _version(name) or not _version(names[0] if names else "") or not is_sorted(_version):
        return len(names)
    # Sorted by version only. Among its own version, it goes where the fewest are on its wrong side.
    first, last = (
        sum(_version(other) < _version(name) for other in names),
        sum(_version(other) <= _version(name) for other in names),
    )
    is_less = [_loosely(other) <= _loosely(name) for other in names]
    return min(range(last, first - 1, -1), key=lambda at: is_less[first:at].count(False) + is_less[at:last].count(True))
