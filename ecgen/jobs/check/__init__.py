"""`ecgen check`: the findings of each easyconfig, and with --fix the repair of what has one right answer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ecgen.easyconfig.folders import easyconfigs_below
from ecgen.easyconfig.locate import Locator, each_once
from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.check.checker import Checked, Checker, unreadable
from ecgen.jobs.check.pool import on_all_cores
from ecgen.jobs.options import Many, PathLike, many, open_workspace
from ecgen.results import CheckResult, Finding
from ecgen.text import diff_of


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
    """Find the mistakes that would cost a build, in files and below folders. `fix` repairs them, with no branch."""
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    paths, findings = _find(many(easyconfigs), workspace.locator)
    checker = Checker(workspace.locator, workspace.sources.named, is_only_file=len(paths) == 1)
    checked = {each.path: each for each in _check_all(checker, paths)}
    without_source = sum(not each.has_source for each in checked.values())
    fixed, diff = list[Finding](), ""
    if fix:
        from ecgen.jobs.check.mending import mend_in_place

        for mended in mend_in_place(checker, checked, dry_run):
            checked[mended.path] = Checked(mended.path, mended.remaining)
            fixed += mended.fixed
            if mended.fixed:
                diff += diff_of(str(mended.path), mended.before, mended.after)
    findings += (finding for each in checked.values() for finding in each.findings)
    if dry_run:
        findings, fixed = findings + fixed, []  # they are still there
    # A file that several easyconfigs share, such as checksums.json, is at fault once.
    return CheckResult(tuple(dict.fromkeys(findings)), tuple(fixed), len(paths), diff, without_source)


def _find(arguments: Sequence[str], locator: Locator) -> tuple[list[Path], list[Finding]]:
    """The easyconfigs, and a finding for each folder that cannot be listed."""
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
    return each_once(paths), [unreadable(EcgenError.from_os(error), error.filename) for error in errors]


def _check_all(checker: Checker, paths: Sequence[Path]) -> list[Checked]:
    checker.locator.patch_paths  # noqa: B018 (a fault in eb's settings stops the run, and is no file's finding)
    if checker.sources.named:
        # One process, so that the source is read once.
        checker.announce(paths)
        return on_all_cores("Checking", checker.check_each, paths, max_workers=1)
    return on_all_cores("Checking", partial(_check_batch, checker.locator, checker.is_only_file), paths)


def _check_batch(locator: Locator, is_only_file: bool, paths: Sequence[Path]) -> list[Checked]:
    """With a checker of its own, so that the sources which it opens do not pile up."""
    return Checker(locator, None, is_only_file).check_each(paths)
