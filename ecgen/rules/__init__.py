"""The rules of `ecgen check`, one module each. docs/rules.md has a row for every one."""

from __future__ import annotations

from collections.abc import Iterator

from ecgen.results import Finding, Severity
from ecgen.rules import (
    arch_ignored,
    arch_repeated,
    checksum_missing,
    checksum_name,
    checksum_surplus,
    checksum_wrong,
    exclusion_blank,
    exclusion_joined,
    exclusion_prefix,
    exclusion_py,
    exclusion_repeated,
    exclusions_unused,
    patch_description,
    patch_fails,
    patch_misplaced,
    patch_missing,
    patch_repeated,
    runtest_percent,
    source_unverified,
    suite_unknown,
    variable_lost,
)
from ecgen.rules.inputs import BuildInputs, Fault

# --fix mends in this order: checksums find their places before their values are looked at.
RULES = (
    patch_missing,
    patch_repeated,
    patch_description,
    checksum_surplus,
    checksum_missing,
    checksum_name,
    checksum_wrong,
    exclusion_joined,
    exclusion_blank,
    exclusion_py,
    arch_ignored,
    exclusion_repeated,
    arch_repeated,
    exclusions_unused,
    runtest_percent,
    variable_lost,
    source_unverified,
    suite_unknown,
    exclusion_prefix,
    patch_fails,
    patch_misplaced,
)


def faults(inputs: BuildInputs) -> Iterator[tuple[Finding, Fault]]:
    for rule in RULES:
        for fault in rule.check(inputs):
            severity = Severity.ERROR if fault.is_error else Severity.WARNING
            yield Finding(str(inputs.easyconfig.path), fault.line, rule.CODE, severity, fault.message), fault
