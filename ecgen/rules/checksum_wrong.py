"""A checksum that is not that of the patch, or is no SHA-256 at all. A source is never hashed, or mended."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Replace
from ecgen.easyconfig.entries import CHECKSUMS_JSON, Checksum, ChecksumEntry
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-wrong"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    pairing = inputs.pairing
    for position, name in enumerate(pairing.files):
        slot, key = pairing.entry_of.get(position), pairing.keys[position]
        what = name or f"source {position + 1}"
        if slot is not None and pairing.entries[slot].value is not None:
            if flaw := _find_flaw(inputs, pairing.entries[slot], position):
                message, repair = f"the checksum of {what} {flaw}", _plan_repair(inputs, position, slot)
                yield Fault(pairing.line_of(slot, key), message, is_error=True, repair=repair, file=name or "")
        elif flaw := _find_flaw(inputs, inputs.entry_in_json(name), position):
            message = f"the checksum of {what} in {CHECKSUMS_JSON} {flaw}"
            yield Fault(inputs.easyconfig.line_of("patches", name), message, is_error=True, file=name or "")


def _find_flaw(inputs: BuildInputs, entry: ChecksumEntry, position: int) -> str | None:
    name, key = inputs.pairing.files[position] or "", inputs.pairing.keys[position]
    checksums = entry.checksums(key)
    if not checksums:
        return None
    content = inputs.patch_files.get(name)
    if key and content is not None and not entry.accepts(key, content):
        return f"is wrong: the file has {inputs.hashes[name]}"
    is_garbled = any(checksum.type in (None, "sha256") and not checksum.is_sha256 for checksum in checksums)
    if is_garbled or not any(checksum.is_sha256 for checksum in checksums):
        return "is not a SHA-256"
    return None


def _plan_repair(inputs: BuildInputs, position: int, slot: int) -> Callable[[Draft], None] | None:
    """Plan to change the one hash of a patch. Of several for a file, it is not known which is out of date."""
    entry, key = inputs.pairing.entries[slot], inputs.pairing.keys[position]
    actual = inputs.sure_hash(inputs.pairing.files[position])
    old, *others = entry.checksums(key)
    if actual is None or others or slot != position or (entry.names and key not in entry.names):
        return None
    return partial(_rehash, slot=slot, old=old, actual=actual)


def _rehash(draft: Draft, slot: int, old: Checksum, actual: str) -> None:
    way = old.way
    if old.is_typed and old.type != "sha256":
        way = way[:-1]  # the type goes too
    draft.apply(Replace(("checksums", slot, *way), actual))
