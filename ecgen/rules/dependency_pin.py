"""A dependency that breaks what the patched source demands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.software.demands import Need

if TYPE_CHECKING:
    from ecgen.workspace.requirements import Breach

CODE = "dependency-pin"


def check(inputs: BuildInputs) -> Iterator[Fault]:
    if inputs.applied is None:
        return
    from ecgen.workspace.requirements import Pins, generation_of

    easyconfig = inputs.easyconfig
    generation = generation_of(easyconfig, inputs.finder.locator, [easyconfig.path.parent])
    pins = Pins(easyconfig, inputs.applied.series.source, generation)
    for breach in pins.breaches():
        if breach.demand.need is not Need.BUILD:
            is_sure = breach.is_sure and not inputs.applied.may_lack_change(breach.demand.file)
            yield Fault(_line(inputs, breach), str(breach), is_error=is_sure)
    for demand in pins.demands:
        if demand.need is Need.UNREAD:
            yield Fault(easyconfig.whole_file.line_of("dependencies"), str(demand))


def _line(inputs: BuildInputs, breach: Breach) -> int | None:
    whole, provider = inputs.easyconfig.whole_file, breach.provider
    if provider is None:
        return whole.line_of("dependencies")
    if provider.module is None:
        return whole.line_of("exts_list", provider.name)
    return whole.line_of(provider.module.parameter, provider.module.via.name)
