"""A source or patch without a checksum."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.subject import Fault, Subject

CODE = "checksum-missing"


def check(subject: Subject) -> Iterator[Fault]:
    easyconfig, pairing = subject.easyconfig, subject.pairing
    can_insert = not pairing.surplus and len(subject.patch_files) == len(pairing.files) - len(easyconfig.sources)
    for position, name in enumerate(pairing.files):
        at = pairing.entry_of.get(position)
        if (at is not None and pairing.sums_in(at, name)) or (easyconfig.json_checksums or {}).get(name or ""):
            can_insert &= at is not None
            continue
        checksum, mend = subject.hashes.get(name or ""), None
        if name and checksum and at is not None and pairing.is_complete:
            mend = partial(Draft.replace_checksum, position=at, name=name, checksum=checksum)
        elif name and checksum and at is None and can_insert:
            mend = partial(Draft.insert_checksum, position=position, name=name, checksum=checksum)
        can_insert &= at is not None or mend is not None  # past a gap that stays, every position would be off
        line = easyconfig.line_of("patches", name) if checksum else easyconfig.line_of("checksums")
        yield Fault(line, f"{name or f'source {position + 1}'} has no checksum", True, mend, name or "")
