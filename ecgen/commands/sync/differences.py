"""The three-way merge: what changed from a base to a lead, as edits of a third easyconfig.

The items of a list come last one first, so each difference finds its position whichever of the others are made.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ecgen.easyconfig.edits import Address, Edit, Insert, Recomment, Remove, Replace, Restate
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.model import DEFAULTS, Easyconfig
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.written import Written, WrittenParameter, written_parameters
from ecgen.results import Change
from ecgen.text import one_line

# The lists whose items each mean something by themselves, and the kind of a change to one.
_KINDS = {
    "dependencies": "dependency",
    "builddependencies": "build-dependency",
    "patches": "patch",
    "postinstallpatches": "patch",
    "excluded_tests": "exclusion",
    "exts_list": "extension",
    "components": "extension",
    "sources": "source",
}
# A file without one of these has none of its items. Half of another, such as sanity_check_paths, would be wrong.
_MAY_START_EMPTY = (
    *BOTH_LISTS,
    "patches",
    "postinstallpatches",
    "excluded_tests",
    "toolchainopts",
    "modextravars",
    "modextrapaths",
)
_WORDS = re.compile(r"""\s*(?:['"]|[^\s'"]+)|\s+""")
_SETTING = re.compile(r"(?<![\w-])[\w-]+(?==)")  # -DUSE_MPI=ON
_LEAST_SIMILARITY = 0.6  # of an item and the one in its place, for that to count as the same item, changed
_MAX_WORDS = 2000  # of a value that is merged word by word
_MAX_SHOWN = 80  # characters of a value


class Difference(NamedTuple):
    """One change of the lead's, and the edits that make it in the target."""

    change: Change
    edits: Sequence[Edit]
    doubt: str = ""  # why it is only suggested
    containers: Sequence[Edit] = ()  # the lists and dicts that the edits need, if they are not there yet
    emptied: Sequence[Address] = ()  # those that go if the edits leave them empty
    comments: Sequence[str] = ()  # those that come or go with it


class _Place(NamedTuple):
    """Where in the target a value is, or would go."""

    address: Address
    label: str  # as in `sanity_check_paths.files`
    parameter: str  # the parameter, or the option of an extension or component
    part: str = ""  # the name of that extension or component
    containers: tuple[Edit, ...] = ()
    emptied: tuple[Address, ...] = ()

    @property
    def is_item(self) -> bool:
        return isinstance(self.address[-1], int)

    @property
    def is_entry(self) -> bool:
        """Whether it is a whole dependency, patch, exclusion, extension or source."""
        depth = len(self.address) - 3 * bool(self.part) - (self.parameter == "excluded_tests")
        return self.is_item and self.parameter in _KINDS and depth == 2

    @property
    def is_options(self) -> bool:
        return self.address[0] in DEFAULTS and self.address[2:] == (2,)

    def within_part(self, text: str) -> str:
        return f"{self.part}:{text}" if self.part else text

    def inside(self, key: str | int, name: str = "") -> _Place:
        """Return the place of an item. `name` is that of the value that holds it."""
        address = (*self.address, key)
        if self.is_entry and self.parameter in DEFAULTS:
            return self._replace(address=address, label="version" if key == 1 else "", part=name)
        if self.is_options:
            return self._replace(address=address, label=str(key), parameter=str(key))
        return self._replace(address=address, label=f"{self.label}.{key}" if isinstance(key, str) else self.label)


class Comments(NamedTuple):
    """The comments above the items of one container that are gone or new. The others have at most moved."""

    gone: Counter[str]
    new: Counter[str]

    @classmethod
    def between(cls, base: Mapping[Any, Written], lead: Mapping[Any, Written]) -> Comments:
        before, after = (Counter(text for item in side.values() for text in item.above) for side in (base, lead))
        return cls(before - after, after - before)

    def edit(self, address: Address, base: Written | None, lead: Written | None, own: Written | None) -> list[Edit]:
        """Return the edit that gives an item the lead's comments, and leaves it its own."""
        old, new, present = (item.above if item else [] for item in (base, lead, own))
        dropped = [comment for comment in old if comment in self.gone and comment in present and comment not in new]
        added = [comment for comment in new if comment in self.new and comment not in (*old, *present)]
        below = new[new.index(added[0]) - 1] if added and new.index(added[0]) else ""
        old_beside, new_beside, own_beside = (item.beside if item else "" for item in (base, lead, own))
        is_beside_changed = lead is not None and own_beside == old_beside != new_beside
        if is_beside_changed and own_beside:
            dropped.append(own_beside)
        if not (dropped or added or is_beside_changed):
            return []
        return [Recomment(address, tuple(dropped), tuple(added), below, new_beside if is_beside_changed else None)]


class Merge:
    """Finds the differences between a base and a lead that a target still lacks."""

    def __init__(self, base: Easyconfig, lead: Easyconfig, subject_of: Callable[[str], str], is_sibling: bool) -> None:
        """`is_sibling` says that the target is another build, whose versions differ from the base's by nature."""
        self._base, self._lead = written_parameters(base), written_parameters(lead)
        self._subject_of: Callable[[str], str] = lambda name: subject_of(base.resolve(name))
        self._is_sibling = is_sibling
        self._own: dict[str, WrittenParameter] = {}

    def find_differences(self, target: Easyconfig, of_order: bool) -> Iterator[Difference]:
        """Yield the new orders of lists, or else the changes of values and comments. Checksums are not among them."""
        self._own = written_parameters(target)
        comments = Comments.between(self._base, self._lead)
        names = [*self._lead, *(name for name in reversed(self._base) if name not in self._lead)]
        # What reads a dependency or a helper variable has to go before that does.
        names.sort(key=lambda name: (is_helper(name) and name not in self._lead, name in BOTH_LISTS))
        for name in names:
            sides = self._base.get(name), self._lead.get(name), self._own.get(name)
            differences = self._merge(_Place((name,), name, name), *sides, comments)
            yield from (difference for difference in differences if (difference.change.kind == "order") == of_order)

    def _merge(
        self, place: _Place, base: Written | None, lead: Written | None, own: Written | None, comments: Comments
    ) -> Iterator[Difference]:
        if place.parameter == "checksums":
            return
        recomments = comments.edit(place.address, base, lead, own)
        if base and lead and (base.code or base.shape) == (lead.code or lead.shape):
            differences = []
        elif empty := _find_common_container(place, base, lead, own):
            differences = list(self._merge_container(place, base, lead, own, empty))
        else:
            differences = list(self._merge_whole(place, base, lead, own, comments))
        for difference in differences:
            if lead and base and own:
                yield difference
            elif lead:
                yield difference._replace(edits=[*difference.edits, *recomments])
            else:
                yield difference._replace(edits=[*recomments, *difference.edits])
        if recomments and lead and own and (base or not differences):
            change = Change.of("comment", _describe(place, lead, own).id.partition(":")[2], "Changed")
            yield Difference(change, recomments, comments=lead.comments)

    # Lists, tuples and dicts

    def _merge_container(
        self, place: _Place, base: Written | None, lead: Written | None, own: Written | None, empty: Written
    ) -> Iterator[Difference]:
        if own is None:
            container: Edit = Insert(place.address, empty.value)
            if isinstance(lead, WrittenParameter):
                container = self._new_statement(place, lead, f"{place.parameter} = {empty.value}\n")
            place = place._replace(containers=(*place.containers, container))
        if lead is None:
            place = place._replace(emptied=(place.address, *place.emptied))
        base, lead, own = base or empty, lead or empty, own or empty
        comments = Comments.between(base.items, lead.items)
        if isinstance(empty.value, list):
            yield from self._merge_list(place, base, lead, own, comments)
            return
        keys = list(dict.fromkeys([*lead.items, *base.items]))
        versions = [side.items[1].shape for side in (base, lead, own) if place.is_entry and place.parameter in DEFAULTS]
        doubt = f"It comes with version {versions[1]}, and this file has {versions[2]}" if len({*versions}) == 3 else ""
        for key in keys:
            inner = place.inside(key, _name_of(own.value))
            sides = base.items.get(key), lead.items.get(key), own.items.get(key)
            for difference in self._merge(inner, *sides, comments):
                difference = difference._replace(doubt=difference.doubt or doubt)
                following = next((later for later in keys[keys.index(key) + 1 :] if later in own.items), None)
                is_placed = following and (following in lead.items or following == "checksums")
                yield _with_key_before(difference, inner.address, following) if is_placed else difference

    def _merge_list(
        self, place: _Place, base: Written, lead: Written, own: Written, comments: Comments
    ) -> Iterator[Difference]:
        old, new, present = self._identify_items(place, base, lead, own)
        yield from _find_moves(place, list(old), list(new), present)
        positions = {key: position for position, key in enumerate(present)}
        # An item that the target lacks goes after the nearest one before it that the target has.
        turns = [(position, 1, 0, key) for key, position in positions.items() if key in old or key in new]
        position = min((positions[key] for key in (*old, *new) if key in positions), default=len(present))
        # One appended to a sibling's patches, which is where new ones go, is appended here too.
        is_appending = self._is_sibling and _KINDS.get(place.parameter) == "patch"
        last_old = max((rank for rank, key in enumerate(new) if key in old or key in positions), default=-1)
        for rank, key in enumerate(new):
            if key in positions:
                position = positions[key] + 1
            else:
                is_last = is_appending and rank > last_old and key not in old
                turns.append((len(present) if is_last else position, 0, rank, key))
        for position, _, _, key in sorted(turns, reverse=True):
            yield from self._merge(place.inside(position), old.get(key), new.get(key), present.get(key), comments)

    def _identify_items(self, place: _Place, *sides: Written) -> list[dict[str, Written]]:
        """Return the items of the base, the lead and the target, each under a key that is the same in all three."""
        is_named = place.inside(0).is_entry
        names = [[_item_key(item, is_named) for item in side.items.values()] for side in sides]
        repeated = {name for side in names for name, count in Counter(side).items() if count > 1}
        keyed: list[dict[str, Written]] = []
        for side, own_names in zip(sides, names):
            items: dict[str, Written] = {}
            for item, name in zip(side.items.values(), own_names):
                key = f"{name} {item.value[1:2] if is_named and _is_tuple(item) else item.shape}"
                key = key if name in repeated else name
                while key in items:
                    key += "'"
                items[key] = item
            keyed.append(items)
        old, new, present = keyed
        in_lead = self._pair_changed_items(place, old, new)
        in_target = self._pair_changed_items(place, old, {key: present[key] for key in present if key not in new})
        in_target = {key: was for key, was in in_target.items() if was not in present}
        in_target |= {key: was for key, was in in_lead.items() if was not in present and was not in in_target.values()}
        in_lead = {key: was for key, was in in_lead.items() if key not in present or key in in_target}
        return [old, _with_keys(new, in_lead), _with_keys(present, in_target)]

    def _pair_changed_items(self, place: _Place, old: dict[str, Written], new: dict[str, Written]) -> dict[str, str]:
        """Return the old key of each item that is a changed form of one that is gone."""
        gone = {key: item for key, item in old.items() if key not in new}
        pairs: dict[str, str] = {}
        for key in (key for key in new if key not in old):
            similarities = {was: self._similarity(place, item, new[key]) for was, item in gone.items()}
            best = max(similarities, key=similarities.__getitem__, default=None)
            if best is not None and similarities[best] >= _LEAST_SIMILARITY:
                pairs[key] = best
                del gone[best]
        return pairs

    def _similarity(self, place: _Place, old: Written, new: Written) -> float:
        if old.is_like(new):
            return 2
        kind = _KINDS.get(place.parameter) if place.inside(0).is_entry else None
        if kind == "patch":
            return self._subject_of(_name_of(old.value)) == self._subject_of(_name_of(new.value))
        if kind == "source":
            return max(_LEAST_SIMILARITY, _text_similarity(old.shape, new.shape))
        if kind or place.parameter == "crates":
            return _name_of(old.value).strip() == _name_of(new.value).strip()
        return _text_similarity(old.shape, new.shape)

    # Values that are taken as a whole

    def _merge_whole(
        self, place: _Place, base: Written | None, lead: Written | None, own: Written | None, comments: Comments
    ) -> Iterator[Difference]:
        doubt = ""
        if lead is None:
            if base is None or own is None:
                return
            differs_by_nature = self._is_sibling and place.is_entry and place.parameter in (*BOTH_LISTS, *DEFAULTS)
            if not (base.is_like(own) or differs_by_nature):
                doubt = f"Both sides changed it: this file has {_show(own)}, where the base has {_show(base)}"
            edits: list[Edit] = [Remove(place.address, is_clean=True)]
        elif own is None:
            if lead.is_like(base):
                return
            if base:
                doubt = f"It was {_show(base)}, which this file does not have"
            edits = [self._insertion(place, lead, comments)]
        else:
            edits, is_clean = _merge_values(place, base, lead, own)
            if not edits:
                return
            if not is_clean:
                was = f", where the base has {_show(base)}" if base else ""
                doubt = f"Both sides changed it: this file has {_show(own)}{was}"
        texts = [comment for side in (base, lead) if side for comment in side.comments]
        yield Difference(_describe(place, lead, own), edits, doubt, place.containers, place.emptied, texts)

    def _insertion(self, place: _Place, lead: Written, comments: Comments) -> Edit:
        if not isinstance(lead, WrittenParameter):
            below = next((heading for heading in reversed(lead.above) if heading not in comments.new), "")
            return Insert(place.address, lead.value, below=below, code=_code_to_keep(lead, lead.code))
        return self._new_statement(place, lead, lead.code)

    def _new_statement(self, place: _Place, lead: WrittenParameter, code: str) -> Restate:
        """Return the edit that sets a new parameter, beside the same neighbours as in the lead."""
        names = list(self._lead)
        position = names.index(place.parameter)
        following = names[position + 1] if position + 1 < len(names) else None
        if lead.begins_paragraph and following in self._own and not self._lead[following].begins_paragraph:
            return Restate(place.address, lead.value, code, before=following)
        code = "\n" * lead.begins_paragraph + code
        return Restate(place.address, lead.value, code, after=tuple(reversed(names[:position])))


def _find_common_container(
    place: _Place, base: Written | None, lead: Written | None, own: Written | None
) -> Written | None:
    """Return an empty container of their type if the three are merged item by item."""
    sides = [side for side in (base, lead, own) if side]
    kind = type(sides[0].value)
    if kind not in (list, tuple, dict) or any(type(side.value) is not kind for side in sides):
        return None
    if place.parameter == "toolchain" or not all(side.is_written_out for side in (base, lead) if side):
        return None
    if kind is dict and not all(isinstance(key, str) for side in sides for key in side.value):
        return None
    if place.parameter not in _KINDS and (base and base.code) == (own and own.code):
        return None  # the target has not changed it, and takes the lead's layout too
    if kind is tuple:
        is_part = place.is_entry and place.parameter in DEFAULTS and min(len(side.value) for side in sides) > 1
        is_itemwise = len(sides) == 3 and (is_part or len({len(side.value) for side in sides}) == 1)
        is_itemwise &= is_part or not place.is_entry
    elif len(sides) == 3:
        is_itemwise = True
    elif place.is_options or (place.parameter in _MAY_START_EMPTY and not place.is_item):
        is_itemwise = any(side.value for side in (base, lead) if side)
    else:  # the target has more or other items than the list that comes or goes
        is_itemwise = kind is list and own is not None and not place.is_item and not own.is_like(base or lead)
        is_itemwise = is_itemwise and lead is not None
    return Written([], kind()) if is_itemwise else None


def _merge_values(place: _Place, base: Written | None, lead: Written, own: Written) -> tuple[list[Edit], bool]:
    """Return the edit that makes the lead's change in the target's value, and whether nothing speaks against it."""
    has_new_comments = base is not None and Counter(base.comments) != Counter(lead.comments)
    is_respelt = base is not None and base.code == own.code != lead.code and lead.code
    if (lead.is_like(own) and not is_respelt) or (lead.is_like(base) and not is_respelt and not has_new_comments):
        return [], True
    if base and base.code and lead.code and own.code:
        is_text = all(isinstance(side.value, str) for side in (base, lead, own))
        for split in (_split_lines, _WORDS.findall) if is_text or own.is_like(base) else (_split_lines,):
            code, is_clean = merge_sequences(split(base.code), split(lead.code), split(own.code))
            if is_clean and _is_python(code, place):
                return [] if code == own.code else [_replacement(place, lead, own, code, base.comments)], True
    if base and not lead.reads and all(isinstance(side.value, str) for side in (base, lead, own)):
        text, is_clean = merge_sequences(*(_WORDS.findall(side.value) for side in (base, lead, own)))
        if not own.is_like(base) and (is_clean or not own.reads):
            return [] if text == own.value else [Replace(place.address, text, is_alone=True)], is_clean
    is_clean = own.is_like(base)
    return [_replacement(place, lead, own, lead.code, base.comments if base and is_clean else own.comments)], is_clean


def _replacement(place: _Place, lead: Written, own: Written, code: str, dropped: Sequence[str]) -> Edit:
    if len(place.address) == 1:
        return Restate(place.address, lead.value, code, tuple(dropped))
    return Replace(place.address, lead.value, is_alone=True, code=code if own.reads else _code_to_keep(lead, code))


def _code_to_keep(lead: Written, code: str) -> str:
    """Return the code, unless it is a plain value that the editor can write in the target's own style."""
    return code if lead.reads or "\n" in code or code != lead.code or "\\" in code else ""


def _split_lines(code: str) -> list[str]:
    return code.splitlines(keepends=True)


def _is_python(code: str, place: _Place) -> bool:
    try:
        return bool(ast.parse(code if len(place.address) == 1 else f"({code})").body)
    except SyntaxError:
        return False


def merge_sequences(base: Sequence[str], lead: Sequence[str], own: Sequence[str]) -> tuple[str, bool]:
    """Join the pieces with the changes of both sides, and say whether none collide. Where they do, the lead wins."""
    if max(map(len, (base, lead, own))) > _MAX_WORDS:
        return "".join(lead), base == own
    theirs, ours = _find_hunks(base, lead), _find_hunks(base, own)
    ours = [hunk for hunk in ours if hunk not in theirs]
    is_clean = not any(hunk.collides_with(other) for hunk in ours for other in theirs)
    is_clean = is_clean and _find_settings(ours).isdisjoint(_find_settings(theirs))
    kept = [hunk for hunk in ours if not any(hunk.overlaps(other) for other in theirs)]
    merged = list(base)
    for start, end, pieces in sorted([*theirs, *kept], key=lambda hunk: hunk[:2], reverse=True):
        merged[start:end] = pieces
    return "".join(merged), is_clean


class _Hunk(NamedTuple):
    """The pieces that take the place of `base[start:end]`."""

    start: int
    end: int
    pieces: Sequence[str]

    def overlaps(self, other: _Hunk) -> bool:
        return self.start < other.end and other.start < self.end

    def collides_with(self, other: _Hunk) -> bool:
        """Whether they overlap, add at the same place, or one adds what the other has among its own pieces."""
        if self.start > other.end or other.start > self.end:
            return False
        shared = {*map(str.strip, self.pieces)} & {*map(str.strip, other.pieces)}
        return self.overlaps(other) or self[:2] == other[:2] or bool(shared)


def _find_settings(hunks: Sequence[_Hunk]) -> set[str]:
    """Return the options and variables that the hunks give a value, since the last of two would win."""
    return {name for hunk in hunks for piece in hunk.pieces for name in _SETTING.findall(piece)}


def _find_hunks(base: Sequence[str], side: Sequence[str]) -> list[_Hunk]:
    opcodes = SequenceMatcher(None, base, side, autojunk=False).get_opcodes()
    return [_Hunk(start, end, side[first:last]) for kind, start, end, first, last in opcodes if kind != "equal"]


def _find_moves(place: _Place, old: list[str], new: list[str], present: dict[str, Written]) -> Iterator[Difference]:
    shared = {*old} & {*new} & {*present}
    before, after, own = ([key for key in side if key in shared] for side in (old, new, present))
    if after in (before, own):
        return
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    staying = {key for _, start, size in blocks for key in after[start : start + size]}
    moved = [key for key in new if key in present and key not in staying]
    order: list[str] = list(present)
    edits: list[Edit] = []
    for key in moved:
        item, address = present[key], (*place.address, order.index(key))
        edits += [Recomment(address, tuple(item.above)), Remove(address, is_clean=True)]
        order.remove(key)
        earlier = [other for other in new[: new.index(key)] if other in present]
        order.insert(order.index(earlier[-1]) + 1 if earlier else 0, key)
        address = (*place.address, order.index(key))
        edits += [
            Insert(address, item.value, code=item.code),
            Recomment(address, (), tuple(item.above), "", item.beside),
        ]
    change = Change.of("order", place.within_part(place.label), "Changed")
    yield Difference(change, edits, "" if own == before else "Both sides changed it")


def _with_key_before(difference: Difference, address: Address, following: str | None) -> Difference:
    """Return the difference with a new key of a dict in front of the one that follows it in the lead."""

    def place(edit: Any) -> Any:
        is_new_key = isinstance(edit, Insert) and edit.address == address and isinstance(address[-1], str)
        return edit._replace(before=following) if is_new_key else edit

    return difference._replace(edits=[*map(place, difference.edits)], containers=[*map(place, difference.containers)])


def _with_keys(items: dict[str, Written], keys: dict[str, str]) -> dict[str, Written]:
    return {keys.get(key, key): item for key, item in items.items()}


def _is_tuple(item: Written) -> bool:
    return isinstance(item.value, tuple) and all(isinstance(field, str) for field in item.value[:2])


def _item_key(item: Written, is_named: bool) -> str:
    """Return what makes two items the same one: the name of an entry, or else all its code."""
    if is_named and isinstance(item.value, dict):
        return _item_key(item.items.get("name") or item.items.get("filename") or item, False)
    if is_named and isinstance(item.value, (tuple, list)) and item.value:
        return item.items[0].shape
    return item.shape


def _name_of(entry: object) -> str:
    if isinstance(entry, dict):
        entry = entry.get("name", entry.get("filename"))
    elif isinstance(entry, (tuple, list)) and entry:
        entry = entry[0]
    return entry if isinstance(entry, str) else ""


def _text_similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:500], other[:500]).ratio()


def _show(item: Written) -> str:
    text = one_line(repr(item.value) if isinstance(item.value, str) else item.shape)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def _describe(place: _Place, lead: Written | None, own: Written | None) -> Change:
    """Return the change in the words of `add` and `remove`."""
    item = lead or own
    assert item
    kind, value, arch = "parameter", place.label, ""
    if place.is_entry:
        kind, value = _KINDS[place.parameter], _name_of(item.value).strip() or _show(item)
        arch = str(place.address[1]) if kind == "exclusion" else ""
        if lead and kind.endswith(("dependency", "extension")) and _is_tuple(lead):
            value = "/".join(lead.value[:2])
    elif place.is_item and place.label != "version":
        value = f"{place.label}[{_show(item)}]"
    elif lead:
        value = f"{place.label}={_show(lead)}"
    reason = "Removed" if lead is None else "Added" if own is None else "Changed"
    kind = kind if lead else f"dropped-{kind}"
    name = value if place.is_entry else place.label  # a value would be too long to type
    return Change(f"{kind}:{place.within_part(name)}", kind, place.within_part(value), arch, reason)
