"""The rules of `ecgen check`, one module each. docs/rules.md has a row for every one.

They run for each architecture that an easyconfig depends on, and for each of its parts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from types import ModuleType

from ecgen.easyconfig.arch import readings
from ecgen.easyconfig.expressions import NotDetermined
from ecgen.easyconfig.model import Easyconfig, Part
from ecgen.errors import EcgenError
from ecgen.results import Finding, Severity
from ecgen.rules import (
    arch_ignored,
    arch_repeated,
    bundle_files,
    checksum_missing,
    checksum_name,
    checksum_surplus,
    checksum_wrong,
    comma_lost,
    command_swallowed,
    dependency_pin,
    exclusion_blank,
    exclusion_joined,
    exclusion_prefix,
    exclusion_py,
    exclusion_repeated,
    exclusions_unused,
    name_undefined,
    not_checked,
    patch_conflict,
    patch_description,
    patch_elsewhere,
    patch_entry,
    patch_fails,
    patch_misplaced,
    patch_missing,
    patch_repeated,
    runtest_percent,
    source_unverified,
    suite_unknown,
    test_missing,
    variable_lost,
    variable_quoted,
)
from ecgen.rules.inputs import BuildInputs, Fault, ReportedFault

# These three kinds hold for each extension and component too.
PATCH_RULES = (patch_entry, patch_missing, patch_elsewhere, patch_repeated, patch_description)
CHECKSUM_RULES = (checksum_surplus, checksum_missing, checksum_name, checksum_wrong, not_checked)
SOURCE_RULES = (source_unverified, patch_fails, patch_misplaced, name_undefined, dependency_pin)
WHOLE_FILE_RULES = (
    bundle_files,
    patch_conflict,
    test_missing,
    comma_lost,
    command_swallowed,
    variable_quoted,
    exclusion_joined,
    exclusion_blank,
    exclusion_py,
    arch_ignored,
    exclusion_repeated,
    arch_repeated,
    exclusions_unused,
    runtest_percent,
    variable_lost,
    suite_unknown,
    exclusion_prefix,
)
RULES = PATCH_RULES + CHECKSUM_RULES + SOURCE_RULES + WHOLE_FILE_RULES


UNREADABLE = "unreadable"
_Coded = tuple[str, Fault]  # with the code of its rule


def faults(inputs: BuildInputs) -> Iterator[ReportedFault]:
    """Yield each fault that the rules find, once."""
    for code, fault in _check_each_architecture(inputs):
        yield report_fault(inputs.easyconfig, code, fault)


def report_fault(easyconfig: Easyconfig, code: str, fault: Fault) -> ReportedFault:
    severity = Severity.ERROR if fault.is_error else Severity.WARNING
    return ReportedFault(Finding(str(easyconfig.path), fault.line, code, severity, fault.message), fault)


def _check_each_architecture(inputs: BuildInputs) -> Iterator[_Coded]:
    all_readings = readings(inputs.easyconfig)
    distinct: dict[object, tuple[_Coded, list[str]]] = {}
    for reading in all_readings:
        repeats: Counter[object] = Counter()
        for code, fault in _check_file(BuildInputs(reading, inputs.finder, inputs.source)):
            key = (code, fault.line, fault.message)
            repeats[key] += 1
            _, archs = distinct.setdefault((key, repeats[key]), ((code, fault), []))
            archs.append(reading.arch or "")
    for (code, fault), archs in distinct.values():
        if len(archs) < len(all_readings):
            # What mends it for some architectures might spoil it for the others.
            note = f" (on {', '.join(archs)})"
            shared_cause = fault.shared_cause and fault.shared_cause + note
            yield code, fault._replace(message=fault.message + note, shared_cause=shared_cause, repair=None)
        else:
            yield code, fault


def _check_file(inputs: BuildInputs) -> Iterator[_Coded]:
    easyconfig = inputs.easyconfig
    if isinstance(easyconfig, Part):
        yield from _check_part(inputs, easyconfig)
        return
    yield from _check_downloads(inputs)
    yield from _run(WHOLE_FILE_RULES, inputs)
    for error in easyconfig.unread_parts:
        yield _report_unread(error, "an extension or component")
    for part in easyconfig.parts:
        yield from _check_part(inputs.of_part(part), part)


def _check_part(inputs: BuildInputs, part: Part) -> Iterator[_Coded]:
    try:
        part_faults = list(_check_downloads(inputs))
    except EcgenError as error:
        if error.path != str(part.path):
            raise  # the source, a patch or checksums.json
        yield _report_unread(error, part.label)
        return
    # Checksums among the defaults are those of other entries too.
    can_mend = "checksums" not in part.values or isinstance(part.own_options.get("checksums"), (list, tuple))
    for code, fault in part_faults:
        repair = fault.repair if can_mend else None
        yield code, fault._replace(message=f"{part.label}: {fault.message}", repair=repair, part=part)


def _check_downloads(inputs: BuildInputs) -> Iterator[_Coded]:
    """Run the rules on the sources and patches of a file, or of one of its parts."""
    if inputs.easyconfig.all_patches:
        yield from _run(PATCH_RULES, inputs)
    yield from _run(CHECKSUM_RULES, inputs)
    if inputs.source:
        yield from _run(SOURCE_RULES, inputs)


def _run(rules: Sequence[ModuleType], inputs: BuildInputs) -> Iterator[_Coded]:
    return ((rule.CODE, fault) for rule in rules for fault in rule.check(inputs))


def _report_unread(error: EcgenError, what: str) -> _Coded:
    if isinstance(error, NotDetermined):
        return not_checked.CODE, Fault(error.line, f"{what} is not checked: {error.message}")
    return UNREADABLE, Fault(error.line, f"{what} cannot be read: {error.message}", is_error=True)
