"""Checks easyconfigs one by one. One file's error is that file's finding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ecgen.easyconfig.finder import PatchFinder
from ecgen.easyconfig.locate import Locator
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.results import Finding, Severity
from ecgen.rules import UNREADABLE, faults, source_unverified
from ecgen.rules.inputs import BuildInputs, Found
from ecgen.text import listing
from ecgen.workspace.sources import Sources

_MOST_NAMED = 10  # files in one finding


class Checked(NamedTuple):
    """What was found in one easyconfig."""

    path: Path
    findings: list[Finding]
    has_source: bool = False
    can_mend: bool = False


class Checker:
    """Runs the rules with just what eb would have: a patch in a folder of knowledge is not found."""

    def __init__(self, locator: Locator, source: Path | None, is_only_file: bool) -> None:
        self.locator = locator
        self.sources = Sources(locator, source)
        self.is_only_file = is_only_file  # then a file that cannot be read is bad input

    def finder(self, easyconfig: Easyconfig) -> PatchFinder:
        beside = [easyconfig.path.parent]
        if easyconfig.path.is_symlink():
            beside.append(easyconfig.path.resolve().parent)
        return PatchFinder(self.locator, easyconfig.name, beside)

    def announce(self, paths: Sequence[Path]) -> None:
        """Tell the source what all of the files will need of it."""
        for path in paths:
            with suppress(EcgenError):  # it comes up again in the check
                easyconfig = Easyconfig.read(path)
                self.sources.announce(easyconfig, self.finder(easyconfig))

    def check_each(self, paths: Sequence[Path]) -> list[Checked]:
        return [self._check_or_report(path) for path in paths]

    def _check_or_report(self, path: Path) -> Checked:
        try:
            return self.check(Easyconfig.read(path))
        except (EcgenError, OSError) as problem:
            error = EcgenError.from_os(problem) if isinstance(problem, OSError) else problem
            if self.is_only_file or error.path == str(self.sources.named):
                raise
            return Checked(path, [unreadable(error, path)])

    def check(self, easyconfig: Easyconfig) -> Checked:
        finder = self.finder(easyconfig)
        source = self.sources.open(easyconfig, finder)
        found = list(faults(BuildInputs(easyconfig, finder, source)))
        findings = _said_once(found)
        if error := self.sources.unusable.get(easyconfig.path):
            message = f"patches and suites are not verified: {error.path} {error.message}"
            line = easyconfig.line_of("sources")
            findings.append(Finding(str(easyconfig.path), line, source_unverified.CODE, Severity.WARNING, message))
        findings.sort(key=lambda finding: finding.line or 0)
        return Checked(easyconfig.path, findings, source is not None, any(fault.repair for _, fault in found))


def unreadable(error: EcgenError, path: Path | str) -> Finding:
    return Finding(error.path or str(path), error.line, UNREADABLE, Severity.ERROR, error.message)


def _said_once(found: Iterable[Found]) -> list[Finding]:
    """One finding for all the files that have a cause in common, such as a missing folder."""
    groups: dict[object, list[Found]] = {}
    for number, each in enumerate(found):
        groups.setdefault(each.fault.shared_cause or number, []).append(each)
    findings = []
    for group in groups.values():
        finding, fault = group[0]
        files = list(dict.fromkeys(each.fault.file for each in group))
        if len(files) > 1:
            finding = replace(finding, message=f"{listing(files, _MOST_NAMED)} {fault.shared_cause}")
        findings.append(finding)
    return findings
