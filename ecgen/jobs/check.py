"""`ecgen check`: the findings of each easyconfig, and with --fix the repair of what has one right answer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.editing.placing import result_folder
from ecgen.jobs.options import Many, PathLike, find_easyconfigs, open_workspace
from ecgen.publish.locking import exclusive
from ecgen.publish.writing import Write, content_of, written
from ecgen.results import CheckResult, Finding, Severity
from ecgen.rules import faults
from ecgen.rules.inputs import BuildInputs
from ecgen.text import diff_of
from ecgen.workspace import Workspace

_MAX_ROUNDS = 20  # one for each rule that repairs is enough


class _Checked(NamedTuple):
    """One easyconfig, before and after its repairs."""

    path: Path
    findings: list[Finding]  # those that remain
    fixed: Sequence[Finding] = ()
    before: bytes = b""
    after: bytes = b""


@plain_errors()
def check(
    easyconfigs: Many,
    *,
    fix: bool = False,
    source: PathLike | None = None,
    dry_run: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> CheckResult:
    """Find the mistakes that would cost a build. `fix` repairs them in place, with no branch."""
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    paths = find_easyconfigs(workspace, easyconfigs)
    with exclusive([path.resolve().parent for path in paths] if fix and not dry_run else []):
        checked = _check_all(paths, workspace, fix)
        writes = [_write(each, workspace) for each in checked if each.fixed]
        findings = tuple(finding for each in checked for finding in each.findings)
        fixed = tuple(finding for each in checked for finding in each.fixed)
        diff = "".join(diff_of(str(each.path), each.before, each.after) for each in checked if each.fixed)
        if dry_run:
            return CheckResult(findings + fixed, (), len(paths), diff)
        with written(writes):
            return CheckResult(findings, fixed, len(paths), diff)


def _check_all(paths: Sequence[Path], workspace: Workspace, fix: bool) -> list[_Checked]:
    """Among several files, one that cannot be read is a finding, and the others are still checked."""
    easyconfigs = {}
    for path in paths:
        with suppress(EcgenError):  # it comes up again below
            easyconfigs[path] = Easyconfig.read(path)
            workspace.sources.announce(easyconfigs[path], workspace.finder(easyconfigs[path]))
    checked = []
    for path in paths:
        try:
            checked.append(_check(easyconfigs.get(path) or Easyconfig.read(path), workspace, fix))
        except EcgenError as error:
            if len(paths) == 1 or error.path == str(workspace.sources.named):
                raise
            finding = Finding(error.path or str(path), error.line, "unreadable", Severity.ERROR, error.message)
            checked.append(_Checked(path, [finding]))
    return checked


def _check(original: Easyconfig, workspace: Workspace, fix: bool) -> _Checked:
    finder = workspace.finder(original, original.path.parent, original.path.resolve().parent)
    source = workspace.sources.open(original, finder)
    easyconfig, fixed, given_up = original, list[Finding](), set[str]()
    found = list(faults(BuildInputs(easyconfig, finder, source)))
    for _ in range(_MAX_ROUNDS if fix else 0):
        # One rule at a time, since a repair shifts what the next one sees.
        code = next((finding.code for finding, fault in found if fault.repair and finding.code not in given_up), None)
        if code is None:
            break
        from ecgen.easyconfig.editor import rewrite

        batch = [(finding, fault.repair) for finding, fault in found if fault.repair and finding.code == code]
        draft = Draft(easyconfig)
        try:
            for _, repair in batch:
                repair(draft)
            easyconfig = rewrite(easyconfig, draft.edits)
        except EcgenError:
            given_up.add(code)  # it stays a finding, for a person
            continue
        fixed += [finding for finding, _ in batch]
        found = list(faults(BuildInputs(easyconfig, finder, source)))
    findings = sorted((finding for finding, _ in found), key=lambda finding: finding.line or 0)
    return _Checked(original.path, findings, fixed, original.text, easyconfig.text)


def _write(checked: _Checked, workspace: Workspace) -> Write:
    path = checked.path.resolve()
    if not workspace.locator.is_installed(path):
        return Write(path, checked.before, checked.after)
    copy = result_folder(Easyconfig.parse(path, checked.after), workspace.locator, None) / path.name
    if content_of(copy) not in (None, checked.after):
        raise EcgenError("is in the way of the mended copy of the installed file", copy)
    return Write(copy, content_of(copy), checked.after)
