"""A source or patch without a checksum."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from ecgen.easyconfig.draft import Draft
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "checksum-missing"
_REASON = re.compile(rb"#\s*\S+\s+\S")  # a comment of one word only names the file


def check(inputs: BuildInputs) -> Iterator[Fault]:
    pairing = inputs.pairing
    # Where a patch is listed twice, the slip is in `patches`.
    can_insert = not pairing.surplus and len(inputs.patch_files) == len(inputs.easyconfig.all_patches)
    for position, key in enumerate(pairing.keys):
        slot = pairing.entry_of.get(position)
        if slot is not None and pairing.entries[slot].checksums(key):
            continue
        name = pairing.files[position]
        is_in_json = inputs.entry_in_json(name).value is not None
        checksum = None if is_in_json else inputs.sure_hash(name)
        if slot is None:
            can_insert = can_insert and checksum is not None  # past a gap that stays, every position would be off
        if is_in_json or (slot is not None and _is_from_git(inputs, position)):
            continue
        repair = None
        if key and checksum and slot is None and can_insert:
            repair = partial(Draft.insert_checksum, position=position, name=key, checksum=checksum)
        elif key and checksum and slot is not None and pairing.is_complete and not pairing.entries[slot].checksums():
            repair = partial(Draft.replace_checksum, position=slot, name=key, checksum=checksum)
        yield _report_missing(inputs, position)._replace(repair=repair)


def _is_from_git(inputs: BuildInputs, position: int) -> bool:
    """EasyBuild packs such a source itself, and the hash differs from one machine to the next."""
    sources = inputs.easyconfig.source_specs
    return position < len(sources) and sources[position].is_from_git


def _report_missing(inputs: BuildInputs, position: int) -> Fault:
    name = inputs.pairing.files[position]
    message = f"{name or f'source {position + 1}'} has no checksum"
    if name in inputs.hashes:
        return inputs.patch_fault(name, message, is_error=True)
    line = inputs.easyconfig.line_of("checksums") or inputs.easyconfig.line_of("sources")
    if position in inputs.pairing.entry_of and _none_is_meant(inputs):
        return Fault(line, message, file=name or "")
    if name and "crates" in inputs.easyconfig.values:  # there may be hundreds
        line = line or inputs.easyconfig.line_of("crates")
        return Fault(line, message, is_error=True, file=name, shared_cause="have no checksum")
    return Fault(line, message, is_error=True, file=name or "")


def _none_is_meant(inputs: BuildInputs) -> bool:
    """None says that a file has no one hash. Without a word of why, it is a gap such as `bump` leaves."""
    if inputs.sets("download_instructions"):
        return True
    lines = inputs.easyconfig.text.splitlines()
    nodes = (node for statement in inputs.easyconfig.statements_of("checksums") for node in ast.walk(statement))
    numbers = [node.lineno for node in nodes if isinstance(node, ast.Constant) and node.value is None]
    return any(_REASON.search(lines[number - 1]) or _REASON.match(lines[number - 2].lstrip()) for number in numbers)
