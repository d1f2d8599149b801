"""A checksum under another file's name, or in another file's place."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-name"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    pairing = inputs.pairing
    for position, at in sorted(pairing.entry_of.items()):
        name, names = pairing.files[position], pairing.names_in(at)
        if name is None or "%(" in name + "".join(names):
            continue
        if names and name not in names:
            message = f"the checksum of {name} is listed under the name {names[0]}"
        elif at != position and pairing.is_complete:
            message = f"the checksum of {name} is number {at + 1} in checksums, but must be number {position + 1}"
        else:
            continue
        # A source's checksum under another name is most likely that of another version.
        checksum = inputs.hashes.get(name)
        is_sure = pairing.is_complete and checksum is not None and _only_patches_move(inputs)
        repair = partial(Draft.replace_checksum, position=position, name=name, checksum=checksum) if is_sure else None
        yield Fault(pairing.line_of(at), message, True, repair, name)


def _only_patches_move(inputs: BuildInputs) -> bool:
    """Otherwise a checksum that cannot be computed again would be overwritten."""
    pairing = inputs.pairing
    return all(pairing.files[position] in inputs.hashes for position, at in pairing.entry_of.items() if position != at)
