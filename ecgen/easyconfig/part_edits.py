"""Turns an edit of an extension or component into edits of the list that holds it."""

from __future__ import annotations

from typing import Any

from ecgen.easyconfig.edits import Edit, Insert, Remove, Replace
from ecgen.easyconfig.model import DEFAULTS, Easyconfig, Part
from ecgen.easyconfig.parameter_names import by_first_names
from ecgen.errors import EcgenError

_FIELDS = {"name": 0, "version": 1}
_OPTIONS = 2  # the place of the options in an entry


def same_part(old: Easyconfig, whole_file: Easyconfig) -> Easyconfig:
    """What stands in the place of `old` in an edited file: a part, or else the whole."""
    if not isinstance(old, Part):
        return whole_file
    for part in whole_file.parts:
        if part.address == old.address:
            return part
    raise whole_file.unread_parts[0]


def defaults_of(part: Part) -> dict[Any, Any]:
    return by_first_names(part.whole_file.get(DEFAULTS[part.address.parameter], {}))


def in_whole_file(part: Part, edit: Edit) -> list[Edit]:
    """The same edit with addresses in the whole file. Only this entry changes, never the defaults that all share."""
    option = part.as_spelt(str(edit.at[0]))
    entry = part.whole_file.values[part.address.parameter][part.address.position]
    if isinstance(entry, str) or len(entry) < _OPTIONS:
        raise EcgenError(f"{part.label} is only named, with no version; list it in full first", part.path)
    if option in _FIELDS:
        return [edit._replace(at=(*part.address, _FIELDS[option], *edit.at[1:]))]

    options = (*part.address, _OPTIONS)
    moved = edit._replace(at=(*options, option, *edit.at[1:]))
    if isinstance(edit, Remove) and len(edit.at) == 1:
        return _removal(part, option, moved)
    if option in part.own_options:
        return [moved]

    steps: list[Edit] = [Insert(options, {})] if len(entry) == _OPTIONS else []
    before = _next_option(list(part.own_options), option)
    if isinstance(edit, (Insert, Replace)) and len(edit.at) == 1:
        return [*steps, Insert(moved.at, edit.value, before=before)]
    inherited = part.whole(option, part.values[option])
    return [*steps, Insert((*options, option), inherited, before=before), moved]


def _removal(part: Part, option: str, edit: Edit) -> list[Edit]:
    defaults = DEFAULTS[part.address.parameter]
    if option not in part.own_options:
        raise part.refusal(f"{part.label} has {option} from {defaults}, which the others share", option)
    if len(part.own_options) > 1:
        return [edit]
    return [edit, Remove(edit.at[:-1], is_clean=True)]


def _next_option(options: list[str], new: str) -> str | None:
    """The option that a new one goes in front of. Upstream ends with patches and checksums, or else begins so."""
    if new == "patches" and "checksums" in options:
        return "checksums"
    if new == "checksums" and "patches" in options[:-1]:
        return options[options.index("patches") + 1]
    if new == "checksums" or options[-1:] != ["checksums"]:
        return None
    return "patches" if options[-2:-1] == ["patches"] else "checksums"
