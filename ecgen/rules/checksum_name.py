"""A checksum under another file's name, or in another file's place."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-name"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    pairing = inputs.pairing
    for position, slot in sorted(pairing.entry_of.items()):
        name, key, names = pairing.files[position], pairing.keys[position], pairing.entries[slot].names
        if name is None or key is None or "%(" in key + "".join(names):
            continue
        if names and key not in names:
            message = f"the checksum of {key} is listed under the name {names[0]}"
        elif slot != position and pairing.is_complete:
            message = f"the checksum of {key} is number {slot + 1} in checksums, but must be number {position + 1}"
        else:
            continue
        repair = None
        if _can_rewrite(inputs, position) and _can_reorder(inputs):
            repair = partial(Draft.replace_checksum, position=position, name=key, checksum=inputs.hashes[name])
        yield Fault(pairing.line_of(slot), message, is_error=True, repair=repair, file=name)


def _can_reorder(inputs: BuildInputs) -> bool:
    pairing = inputs.pairing
    moved = (position for position, slot in pairing.entry_of.items() if position != slot)
    return pairing.is_complete and all(_can_rewrite(inputs, position) for position in moved)


def _can_rewrite(inputs: BuildInputs, position: int) -> bool:
    """Whether nothing is lost by hashing anew, as it would be for a source or one of several checksums."""
    pairing = inputs.pairing
    entry = pairing.entries[pairing.entry_of[position]]
    return inputs.sure_hash(pairing.files[position]) is not None and len(entry.checksums()) <= 1
