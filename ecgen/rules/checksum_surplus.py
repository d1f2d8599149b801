"""A checksum that belongs to no source or patch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Remove
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-surplus"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    pairing = inputs.pairing
    # The build ignores those at the end, and upstream's CI counts them only on its own machines.
    is_counted = inputs.easyconfig.arch in (None, "x86_64")
    if not is_counted and all(slot >= len(pairing.files) for slot in pairing.surplus):
        return
    for slot in reversed(pairing.surplus):  # so that mending one does not move the next
        entry = pairing.entries[slot]
        texts = [f"for {name}" for name in entry.names] + [checksum.value for checksum in entry.checksums()]
        message = f"the checksum {next(iter(texts), None)} is surplus: no source or patch is left for it"
        repair = partial(_remove_checksum, slot=slot) if _is_safe_to_remove(inputs, slot) else None
        yield Fault(pairing.line_of(slot), message, is_error=True, repair=repair)


def _is_safe_to_remove(inputs: BuildInputs, slot: int) -> bool:
    pairing = inputs.pairing
    # While a file lacks its own checksum or is not found, the fault may be a lost comma in `patches`.
    if len(pairing.entry_of) < len(pairing.files) or len(inputs.hashes) < len(inputs.easyconfig.all_patches):
        return False
    if names := pairing.entries[slot].names:
        # A source's checksum cannot be computed again, and an easyblock may add sources of its own.
        return all(name in pairing.keys or name.endswith(".patch") for name in names)
    # A bare one among the sources may be the right one, and its neighbour the surplus.
    return slot > len(inputs.easyconfig.sources)


def _remove_checksum(draft: Draft, slot: int) -> None:
    draft.apply(Remove(("checksums", slot)))
