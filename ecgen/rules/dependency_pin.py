"""A dependency that breaks what the patched source requires."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ecgen.rules.inputs import BuildInputs, Fault
from ecgen.software.requirements import Need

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
        if breach.requirement.need is not Need.BUILD:
            is_sure = breach.is_sure and not inputs.applied.may_lack_change(breach.requirement.file)
            yield Fault(_line(inputs, breach), str(breach), is_error=is_sure)
    for requirement in pins.requirements:
        if requirement.need is Need.UNREAD:
            yield Fault(easyconfig.whole_file.line_of("dependencies"), str(requirement))


def _line(inputs: BuildInputs, breach: Breach) -> int | None:
    whole, provider = inputs.easyconfig.whole_file, breach.provider
    if provider is None:
        return whole.line_of("dependencies")
    if provider.module is None:
        return whole.line_of("exts_list", provider.name)
    return whole.line_of(provider.module.parameter, provider.module.via.name)
