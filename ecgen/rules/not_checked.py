"""What only the build can tell: a name that an easyblock completes, or a patch that is downloaded."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.easyconfig.templates import TEMPLATE
from ecgen.rules.inputs import BuildInputs, Fault

CODE = "not-checked"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    for patch in inputs.easyconfig.all_patches:
        if patch not in inputs.patches:
            cause = _describe_unknown(patch.name + (patch.location or ""))
            yield inputs.patch_fault(patch.name, f"{patch.name} is not checked: {cause}")
        elif inputs.is_downloaded(patch):
            cause = "not here, and would have to be downloaded"
            message = f"{patch.name} is not checked: it is {cause}"
            yield inputs.patch_fault(patch.name, message, shared_cause=f"are not checked: they are {cause}")
    yield from _report_checksum_names(inputs)


def _report_checksum_names(inputs: BuildInputs) -> Iterator[Fault]:
    """A bare checksum of a source has no name to check, so an unknown template does not matter there."""
    pairing = inputs.pairing
    written = [source.name for source in inputs.easyconfig.source_specs]
    written += [patch.name for patch in inputs.easyconfig.all_patches]
    for position, slot in sorted(pairing.entry_of.items()):
        name, names = written[position], pairing.entries[slot].names
        if not names or (name and name.rpartition("/")[2] in names):
            continue
        texts = (name or "") + "".join(names)
        if name is None or "%(" in texts:
            message = f"the name of the checksum of {name or f'source {position + 1}'} is not checked"
            yield Fault(pairing.line_of(slot), f"{message}: {_describe_unknown(texts)}", file=name or "")


def _describe_unknown(text: str) -> str:
    template = TEMPLATE.search(text)
    return f"ecgen does not know {template[0]}" if template else "ecgen cannot determine its name"
