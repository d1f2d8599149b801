"""`ecgen check`: the findings of each easyconfig, and with --fix the repair of what has one right answer."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ecgen.commands.destination import result_folder
from ecgen.commands.options import Many, PathLike, many, open_workspace
from ecgen.commands.parallel import on_all_cores
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.rewrite import replace_lines, rewrite
from ecgen.easyconfig.search_paths import Locator, PatchFinder, distinct_files, easyconfigs_below
from ecgen.errors import EcgenError, plain_errors
from ecgen.publish.atomic import Write, content_of, written
from ecgen.publish.journal import exclusive
from ecgen.results import CheckResult, Finding, Severity
from ecgen.rules import UNREADABLE, checksum_wrong, faults, not_checked, patch_elsewhere, source_unverified
from ecgen.rules.contrib import Contribution, contrib_faults
from ecgen.rules.inputs import BuildInputs, Fault, ReportedFault
from ecgen.text import diff_of, listing
from ecgen.workspace.sources import Sources

_MOST_NAMED = 10  # files in one finding
_MAX_TRIES = 3  # of one rule on one part: a repair can bring back a fault of an earlier rule


@plain_errors()
def check(
    easyconfigs: Many,
    *,
    fix: bool = False,
    contrib: bool = False,
    source: PathLike | None = None,
    dry_run: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> CheckResult:
    """Find the mistakes that would cost a build, in files and below folders. `fix` repairs them, with no branch.

    `contrib` adds what upstream's tests demand of a pull request.
    """
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    paths, findings = _find_easyconfigs(many(easyconfigs), workspace.locator)
    contribution = Contribution(workspace.locator, paths) if contrib else None
    checker = Checker(workspace.locator, workspace.sources.named, len(paths) == 1, contribution)
    checked = {outcome.path: outcome for outcome in _check_all(checker, paths)}
    without_source = sum(not outcome.has_source for outcome in checked.values())
    fixed, diff = list[Finding](), ""
    if fix:
        for mended in _mend_in_place(checker, checked, dry_run):
            checked[mended.path] = mended
            fixed += mended.fixed
            if mended.fixed:
                diff += diff_of(str(mended.path), mended.before, mended.after)
    if contrib and fixed and not dry_run:
        # A repair of one file may have cured those that depend on it.
        checker.contribution = Contribution(workspace.locator, paths)
        faulty = [path for path in paths if checked[path].findings and not workspace.locator.is_installed(path)]
        checked |= {outcome.path: outcome for outcome in checker.check_each(faulty)}
    findings += (finding for outcome in checked.values() for finding in outcome.findings)
    if dry_run:
        findings, fixed = findings + fixed, []  # they are still there
    # A file that several easyconfigs share, such as checksums.json, is at fault once.
    return CheckResult(tuple(dict.fromkeys(findings)), tuple(fixed), len(paths), diff, without_source)


def _find_easyconfigs(arguments: Sequence[str], locator: Locator) -> tuple[list[Path], list[Finding]]:
    """Return the easyconfigs, and a finding for each folder that cannot be listed."""
    paths = []
    errors: list[OSError] = []
    for argument in arguments:
        if not os.path.isdir(argument):
            paths.append(locator.find(argument))
        elif below := list(easyconfigs_below(Path(argument), errors.append)):
            paths += below
        elif os.access(argument, os.R_OK):
            raise EcgenError("holds no easyconfig", argument)
        else:
            raise EcgenError("may not be read", argument)
    if not paths:
        raise EcgenError("name at least one easyconfig")
    return distinct_files(paths), [_report_unreadable(EcgenError.from_os(error), error.filename) for error in errors]


def _check_all(checker: Checker, paths: Sequence[Path]) -> list[Checked]:
    checker.locator.patch_paths  # noqa: B018 (a fault in eb's settings stops the run, and is no file's finding)
    if checker.sources.named:
        checker.announce(paths)
    if checker.sources.named or checker.contribution:
        # One process, so that the source and the other easyconfigs are read once.
        return on_all_cores("Checking", checker.check_each, paths, max_workers=1)
    return on_all_cores("Checking", partial(_check_batch, checker.locator, checker.is_only_file), paths)


def _check_batch(locator: Locator, is_only_file: bool, paths: Sequence[Path]) -> list[Checked]:
    """Check some files with a checker of their own, so that the sources which it opens do not pile up."""
    return Checker(locator, None, is_only_file).check_each(paths)


class Checked(NamedTuple):
    """What was found in one easyconfig, and what --fix has made of it."""

    path: Path
    findings: list[Finding]
    has_source: bool = False
    can_mend: bool = False
    fixed: Sequence[Finding] = ()  # no longer among the findings
    before: bytes = b""
    after: bytes = b""


class Checker:
    """Runs the rules with just what eb would have: a patch in a folder of knowledge is not found."""

    def __init__(
        self, locator: Locator, source: Path | None, is_only_file: bool, contribution: Contribution | None = None
    ) -> None:
        self.locator = locator
        self.contribution = contribution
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
            return Checked(path, [_report_unreadable(error, path)])

    def find_faults(self, inputs: BuildInputs) -> Iterator[ReportedFault]:
        for report in faults(inputs):
            if self.contribution and report.finding.code == patch_elsewhere.CODE:
                report = report._replace(finding=replace(report.finding, severity=Severity.ERROR))
            yield report
        if self.contribution:
            yield from contrib_faults(inputs.easyconfig, self.contribution)

    def check(self, easyconfig: Easyconfig) -> Checked:
        finder = self.finder(easyconfig)
        source = self.sources.open(easyconfig, finder)
        reports = list(self.find_faults(BuildInputs(easyconfig, finder, source)))
        findings = _merge_shared_causes(reports)
        if error := self.sources.unusable.get(easyconfig.path):
            message = f"patches and suites are not verified: {error.path} {error.message}"
            line = easyconfig.line_of("sources")
            findings.append(Finding(str(easyconfig.path), line, source_unverified.CODE, Severity.WARNING, message))
        findings.sort(key=lambda finding: finding.line or 0)
        return Checked(easyconfig.path, findings, source is not None, any(fault.can_mend for _, fault in reports))


def _report_unreadable(error: EcgenError, path: Path | str) -> Finding:
    return Finding(error.path or str(path), error.line, UNREADABLE, Severity.ERROR, error.message)


def _merge_shared_causes(reports: Iterable[ReportedFault]) -> list[Finding]:
    """Make one finding for all the files that have a cause in common, such as a missing folder."""
    groups: dict[object, list[ReportedFault]] = {}
    for number, report in enumerate(reports):
        groups.setdefault(report.fault.shared_cause or number, []).append(report)
    findings = []
    for group in groups.values():
        finding, fault = group[0]
        files = list(dict.fromkeys(report.fault.file for report in group))
        if len(files) > 1:
            finding = replace(finding, message=f"{listing(files, _MOST_NAMED)} {fault.shared_cause}")
        findings.append(finding)
    return findings


def _mend_in_place(checker: Checker, checked: Mapping[Path, Checked], dry_run: bool) -> list[Checked]:
    """Repair the files that can be, and their siblings. All of them change, or none."""
    paths = [path for path, outcome in checked.items() if outcome.can_mend]
    with exclusive([] if dry_run else [path.resolve().parent for path in paths]):
        results = []
        rehashed: dict[Path, set[str]] = {}  # the names of patches, by folder
        for path in paths:
            old = Easyconfig.read(path)
            new, fixed, _ = _mend(checker, old, lambda _: True)
            results.append(_record_repairs(checker.check(new).findings, fixed, old, new))
            if not checker.locator.is_installed(path):
                patches = (fault.file for finding, fault in fixed if finding.code == checksum_wrong.CODE)
                rehashed.setdefault(path.parent, set()).update(patches)
        results += _mend_siblings(checker, rehashed, list(checked))
        writes = [_plan_write(mended, checker.locator) for mended in results if mended.fixed]
        with written([] if dry_run else writes):
            return results


def _mend(
    checker: Checker, easyconfig: Easyconfig, is_wanted: Callable[[ReportedFault], bool]
) -> tuple[Easyconfig, list[ReportedFault], list[ReportedFault]]:
    finder = checker.finder(easyconfig)

    def find(state: Easyconfig) -> list[ReportedFault]:
        return list(filter(is_wanted, checker.find_faults(BuildInputs(state, finder))))

    return mend_faults(easyconfig, find)


def mend_faults(
    easyconfig: Easyconfig, find: Callable[[Easyconfig], list[ReportedFault]]
) -> tuple[Easyconfig, list[ReportedFault], list[ReportedFault]]:
    """Return the new file, what was mended and what remains. A repair shifts what the next rule sees."""
    fixed: list[ReportedFault] = []
    tries: Counter[object] = Counter()
    reports = find(easyconfig)
    while mendable := [report for report in reports if report.fault.can_mend and tries[_batch_of(report)] < _MAX_TRIES]:
        key = _batch_of(mendable[0])
        batch = [report for report in mendable if _batch_of(report) == key]
        try:
            easyconfig = _apply_repairs(easyconfig, [fault for _, fault in batch])
        except EcgenError:
            tries[key] = _MAX_TRIES  # it stays a finding, for a person
            continue
        tries[key] += 1
        fixed += batch
        reports = find(easyconfig)
    return easyconfig, fixed, reports


def _batch_of(report: ReportedFault) -> object:
    part = report.fault.part
    return report.finding.code, part and part.address, bool(report.fault.new_lines)


def _apply_repairs(easyconfig: Easyconfig, batch: Sequence[Fault]) -> Easyconfig:
    if new_lines := {number: text for fault in batch for number, text in (fault.new_lines or {}).items()}:
        return replace_lines(easyconfig, new_lines)
    draft = Draft(_section_of(easyconfig, batch[0]))
    for fault in batch:
        if fault.repair:
            fault.repair(draft)
    return rewrite(easyconfig, draft.edits)


def _section_of(easyconfig: Easyconfig, fault: Fault) -> Easyconfig:
    """Find the part of a fault again, since that may have been read for one architecture."""
    if fault.part is None:
        return easyconfig
    for part in easyconfig.parts:
        if (part.address, part.name) == (fault.part.address, fault.part.name):
            return part
    raise EcgenError(f"the place of {fault.part.label} depends on the architecture", easyconfig.path)


def _mend_siblings(checker: Checker, rehashed: Mapping[Path, set[str]], done: Sequence[Path]) -> Iterator[Checked]:
    """Renew the checksums of those patches, and nothing else, in the files that were not asked for."""
    folders = {folder: patches for folder, patches in rehashed.items() if patches}
    visited = set(map(os.path.realpath, done)) if folders else set()
    for folder, patches in folders.items():
        for path in sorted(folder.glob("[!.]*.eb")):
            if os.path.realpath(path) not in visited and not checker.locator.is_installed(path):
                visited.add(os.path.realpath(path))
                yield _mend_sibling(checker, path, patches)


def _mend_sibling(checker: Checker, path: Path, patches: set[str]) -> Checked:
    def is_wanted(report: ReportedFault) -> bool:
        return report.finding.code == checksum_wrong.CODE and report.fault.file in patches

    try:
        old = Easyconfig.read(path)
        new, fixed, remaining = _mend(checker, old, is_wanted)
    except EcgenError as error:
        message = f"may list {', '.join(sorted(patches))} too, and is not mended: {error.message}"
        return Checked(path, [Finding(str(path), error.line, not_checked.CODE, Severity.WARNING, message)])
    return _record_repairs([finding for finding, _ in remaining], fixed, old, new)


def _record_repairs(remaining: list[Finding], fixed: list[ReportedFault], old: Easyconfig, new: Easyconfig) -> Checked:
    return Checked(old.path, remaining, fixed=[finding for finding, _ in fixed], before=old.text, after=new.text)


def _plan_write(mended: Checked, locator: Locator) -> Write:
    path = mended.path.resolve()
    if not locator.is_installed(path):
        return Write(path, mended.before, mended.after)
    copy = result_folder(Easyconfig.parse(path, mended.after), locator, None) / path.name
    if content_of(copy) not in (None, mended.after):
        raise EcgenError("is in the way of the mended copy of the installed file", copy)
    return Write(copy, content_of(copy), mended.after)
