"""Keeps the checksums of a synced easyconfig with their files, and finds those that the lead has changed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from ecgen.commands.sync.differences import Comments, Difference
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Insert, Remove, Replace
from ecgen.easyconfig.entries import ChecksumEntry
from ecgen.easyconfig.expressions import NotDetermined
from ecgen.easyconfig.model import Easyconfig, Part
from ecgen.easyconfig.written import Written, written_parameters
from ecgen.errors import EcgenError
from ecgen.results import Change


def sections_of(easyconfig: Easyconfig) -> dict[tuple[str, int], Easyconfig]:
    """Return the file itself and its extensions and components, each under a key that its other states share."""
    sections = {("", 0): easyconfig}
    counts: Counter[str] = Counter()
    for part in easyconfig.parts:
        counts[part.label] += 1
        sections[part.label, counts[part.label]] = part
    return sections


def _file_names(section: Easyconfig) -> list[str]:
    sources = [spec.name or f"source {number}" for number, spec in enumerate(section.source_specs, 1)]
    return [*sources, *(patch.name for patch in section.all_patches)]


def checksums_by_file(section: Easyconfig | None) -> dict[str, Any]:
    """Return the entry of `checksums` for each file, or None. Nothing is known of files that cannot be determined."""
    if section is None:
        return {}
    try:
        names, listed = _file_names(section), section.checksums
    except NotDetermined:
        return {}
    entries = dict(zip(names, listed))
    return {name: entries.get(name) or (section.json_checksums or {}).get(name) for name in names}


def checksum_values(entry: Any) -> list[object]:
    return [checksum.value for checksum in ChecksumEntry(entry).checksums()]


def follow_files(old: Easyconfig, new: Easyconfig, lead: Easyconfig, takes_unknown: bool) -> Draft:
    """Return the edits that give `new` the checksums for its files, where it still has those for the files of `old`.

    A new file whose checksum the lead does not have is refused, or with `takes_unknown` left without one.
    """
    draft = Draft(new)
    old_sections, lead_sections = sections_of(old), sections_of(lead)
    for key, section in sections_of(new).items():
        before, after = checksums_by_file(old_sections.get(key)), checksums_by_file(section)
        if key not in old_sections or list(before) == list(after):
            continue
        known = checksums_by_file(lead_sections.get(key)) | before
        unknown = [name for name in after if name not in known]
        if unknown and any(before.values()) and not takes_unknown:
            raise EcgenError(f"it would need the checksum of {unknown[0]}, which the other file does not have")
        if section.checksums or (section.json_checksums is None and any(map(known.get, after.keys() - before))):
            with draft.within(section):
                _move_checksums(draft, _file_names(old_sections[key]), _file_names(section), known)
    return draft


def _move_checksums(draft: Draft, old: list[str], new: list[str], known: dict[str, Any]) -> None:
    if len(draft.now.checksums) > len(old):
        raise EcgenError("this file has more checksums than files; `ecgen check` shows which is at fault")
    if isinstance(draft.now.values.get("checksums"), dict):
        draft.apply(Replace(("checksums",), draft.now.checksums, is_alone=True))
    for kind, start, end, first, last in reversed(SequenceMatcher(None, old, new, autojunk=False).get_opcodes()):
        if kind == "equal":
            continue
        gone, names = old[start:end][: max(0, len(draft.now.checksums) - start)], new[first:last]
        for offset in reversed(range(len(names), len(gone))):
            draft.apply(Remove(("checksums", start + offset), gone[offset], is_clean=True))
        for position, name in enumerate(names, start):
            entry = known.get(name)
            plain = entry[name] if isinstance(entry, dict) and list(entry) == [name] else entry
            is_plain = isinstance(plain, str) or plain is None
            if position - start < len(gone):
                draft.replace_checksum(position, name, plain if is_plain else None, gone[position - start])
            elif entry or position < len(draft.now.checksums):
                for missing in range(len(draft.now.checksums), position):
                    draft.insert_checksum(missing, [*old[:start], *names][missing], None)
                draft.insert_checksum(position, name, plain if is_plain else None)
            if not is_plain:
                draft.apply(Replace(("checksums", position), entry))
    if not new and "checksums" in getattr(draft.now, "own_options", draft.now.values):
        draft.apply(Remove(("checksums",), is_clean=True))


def find_changed_checksums(base: Easyconfig, lead: Easyconfig, target: Easyconfig) -> Iterator[Difference]:
    """Yield a difference for each file that has kept its name in the lead, but not its entry in `checksums`."""
    old_sections, own_sections = sections_of(base), sections_of(target)
    for key, section in sections_of(lead).items():
        old, new, own = map(checksums_by_file, (old_sections.get(key), section, own_sections.get(key)))
        changed = [name for name in new if name in old and new[name] not in (old[name], own.get(name, old[name]))]
        draft = Draft(own_sections.get(key, target))
        for name in (name for name in own if name in changed):
            was, wanted, present = (checksum_values(side[name]) for side in (old, new, own))
            doubt = "" if present in (was, wanted, []) else "Both sides changed it"
            written = [_find_written(sections[key], name) for sections in (old_sections, {key: section}, own_sections)]
            yield _change_checksum(draft, name, new[name], written)._replace(doubt=doubt)
        for name in (name for name in new if name in old and name not in own):
            if checksum_values(old[name]) != checksum_values(new[name]):
                yield Difference(Change.of("checksum", name, "Changed"), (), "This easyconfig does not list that file")
        if old and own:
            yield from _drop_surplus_checksums(draft, old_sections[key], section)


def _drop_surplus_checksums(draft: Draft, base: Easyconfig, lead: Easyconfig) -> Iterator[Difference]:
    """Yield a difference if the lead has dropped checksums that belong to no file, and the target has them too."""
    dropped = [entry for entry in base.checksums[len(_file_names(base)) :] if entry not in lead.checksums]
    count = len(draft.edits)
    for position in reversed(range(len(_file_names(draft.now)), len(draft.now.checksums))):
        if draft.now.checksums[position] in dropped:
            draft.apply(Remove(("checksums", position), is_clean=True))
    if edits := draft.edits[count:]:
        yield Difference(Change.of("dropped-checksum", "surplus", "Removed"), edits)


def _find_written(section: Easyconfig, name: str) -> Written | None:
    """Return a file's entry in `checksums` as it is written."""
    way: list[Any] = [*section.address, 2] if isinstance(section, Part) else []
    items: Mapping[Any, Written] = written_parameters(section.whole_file)
    for key in (*way, "checksums"):
        items = items[key].items if key in items else {}
    return items.get(_file_names(section).index(name))


def _change_checksum(draft: Draft, name: str, entry: Any, written: Sequence[Written | None]) -> Difference:
    """Return the difference that gives a file the lead's entry. `written` is that of the base, lead and target."""
    base, lead, own = written
    code = lead.code if lead and not lead.reads else ""
    section, count = draft.now, len(draft.edits)
    names = _file_names(section)
    position = names.index(name)
    if not isinstance(section.values.get("checksums"), (list, tuple)):
        edit = Replace if "checksums" in section.values else Insert
        draft.apply(edit(("checksums",), section.checksums))
    address = ("checksums", position)
    for missing in range(len(section.checksums), position):
        draft.insert_checksum(missing, names[missing], None)
    if position < len(section.checksums):
        draft.apply(Replace(address, entry, is_alone=True, code=code))
    else:
        draft.apply(Insert(address, entry, code=code))
    comments = Comments.between({0: base} if base else {}, {0: lead} if lead else {})
    draft.apply(*comments.edit(address, base, lead, own))
    if not any(draft.now.checksums) and draft.now.statements_of("checksums"):
        draft.apply(Remove(("checksums",), is_clean=True))
    was = checksum_values(own.value) if own else []
    is_new_content = position >= len(section.sources) and was not in ([], checksum_values(entry))
    kind = "changed-patch" if is_new_content else "checksum"
    return Difference(Change.of(kind, name, "Changed"), draft.edits[count:])
