"""A checksum that is not that of the patch, or is no SHA-256 at all. A source is never hashed, or mended."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-wrong"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig, pairing = inputs.easyconfig, inputs.pairing
    for position, name in enumerate(pairing.files):
        at = pairing.entry_of.get(position)
        if name is None or (at is None and pairing.entries):
            continue
        listed = (at is not None and pairing.sums_in(at, name)) or easyconfig.checksums_of(name)
        actual = inputs.hashes.get(name)
        if listed and actual and actual not in listed:
            repair = None if at is None else partial(Draft.replace_checksum, position=at, name=name, checksum=actual)
            message = f"the checksum of {name} is wrong: the file has {actual}"
        elif listed and not any(re.fullmatch("[0-9a-f]{64}", checksum) for checksum in listed):
            repair, message = None, f"the checksum of {name} is not a SHA-256"
        else:
            continue
        yield Fault(None if at is None else pairing.line_of(at), message, True, repair, name)
