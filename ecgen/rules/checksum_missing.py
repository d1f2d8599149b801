"""A source or patch without a checksum."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-missing"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig, pairing = inputs.easyconfig, inputs.pairing
    can_insert = not pairing.surplus and len(inputs.patch_files) == len(pairing.files) - len(easyconfig.sources)
    for position, name in enumerate(pairing.files):
        at = pairing.entry_of.get(position)
        if (at is not None and pairing.sums_in(at, name)) or (easyconfig.json_checksums or {}).get(name or ""):
            can_insert &= at is not None
            continue
        checksum, repair = inputs.hashes.get(name or ""), None
        if name and checksum and at is not None and pairing.is_complete:
            repair = partial(Draft.replace_checksum, position=at, name=name, checksum=checksum)
        elif name and checksum and at is None and can_insert:
            repair = partial(Draft.insert_checksum, position=position, name=name, checksum=checksum)
        can_insert &= at is not None or repair is not None  # past a gap that stays, every position would be off
        line = easyconfig.line_of("patches", name) if checksum else easyconfig.line_of("checksums")
        yield Fault(line, f"{name or f'source {position + 1}'} has no checksum", True, repair, name or "")
