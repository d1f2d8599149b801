"""Where a new patch goes among the others. Those that are there are never reordered."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ecgen.text import natural
from ecgen.workspace.siblings import Siblings


def position_of(name: str, names: Sequence[str], siblings: Siblings, is_on_top: bool = False) -> int:
    """As in an easyconfig that has it, or else in sorted place, but after any patch that it builds on.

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
    for at, other in enumerate(names):
        if not siblings.overlap(name, other):
            continue
        is_ordered = other in earlier or other in later
        if is_on_top or other in earlier or (not is_ordered and siblings.patch(name).builds_on(siblings.patch(other))):
            lowest = at + 1
        if other in later or (not is_ordered and siblings.patch(other).builds_on(siblings.patch(name))):
            position = min(position, at)
    return max(position, lowest)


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
    first = sum(_version(other) < _version(name) for other in names)
    last = sum(_version(other) <= _version(name) for other in names)
    is_less = [_loosely(other) <= _loosely(name) for other in names]
    return min(range(last, first - 1, -1), key=lambda at: is_less[first:at].count(False) + is_less[at:last].count(True))
