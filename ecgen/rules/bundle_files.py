"""Sources or patches at the top of a bundle. Its easyblock takes them only from extensions and components."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault

CODE = "bundle-files"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    easyconfig = inputs.easyconfig
    if not easyconfig.is_bundle or easyconfig.get("easyblock", "").startswith("Cargo"):
        return
    advice = "list them with their extension or component"
    if easyconfig.patches:
        yield Fault(easyconfig.line_of("patches"), f"a bundle takes no patches of its own; {advice}", is_error=True)
    if easyconfig.source_specs:
        # Only a warning, since an easyblock may allow them, as Cargo's bundles do.
        yield Fault(easyconfig.line_of("sources"), f"most bundles take no sources of their own; {advice}")
