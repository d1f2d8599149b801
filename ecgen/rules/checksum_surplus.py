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
    # While a file lacks its own checksum or is not found, the fault may be a lost comma in `patches`.
    is_clear = len(pairing.entry_of) == len(pairing.files) and None not in inputs.patch_files.values()
    for at in reversed(pairing.surplus):  # so that mending one does not move the next
        names = pairing.names_in(at)
        what = f"for {names[0]}" if names else next(iter(pairing.sums_in(at)), "None")
        # A bare one among the sources may be the right one, and its neighbour the surplus.
        is_sure = is_clear and (bool(names) or at > len(inputs.easyconfig.sources))
        repair = partial(_remove, at=at) if is_sure else None
        yield Fault(
            pairing.line_of(at), f"the checksum {what} is surplus: no source or patch is left for it", True, repair
        )


def _remove(draft: Draft, at: int) -> None:
    draft.apply(Remove(("checksums", at)))
