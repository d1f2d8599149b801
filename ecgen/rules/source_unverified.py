"""What the given source cannot show: it is of another version, or lacks a part such as a submodule."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.text import listing

CODE = "source-unverified"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    source, easyconfig = inputs.source, inputs.easyconfig
    if source is None:
        return
    is_used = source.is_of_series(easyconfig.version)
    if mismatch := source.mismatch(easyconfig.version):
        yield Fault(
            easyconfig.line_of("version"), mismatch + ("" if is_used else ", so patches and suites are not verified")
        )
    if is_used and inputs.suites is None and any(easyconfig.exclusions.values()):
        yield Fault(
            easyconfig.line_of("excluded_tests"), "the exclusions are not verified: this source has no list of suites"
        )
    for name, result in inputs.results.items():
        if result.doubt:
            yield inputs.patch_fault(name, f"{name} is not verified: {result.doubt}")
        if result.unverified and not result.problem:
            yield inputs.patch_fault(name, f"{name} is not verified: this source lacks {listing(result.unverified, 1)}")
