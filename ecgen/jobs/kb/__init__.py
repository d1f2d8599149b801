"""`ecgen kb`: looking into the knowledge, and keeping it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ecgen.jobs.kb import importing, query
from ecgen.jobs.options import open_workspace
from ecgen.kb.lint import lint as findings_in
from ecgen.results import CheckResult
from ecgen.target import Target, Toolchain, parse_arch, parse_cuda, parse_version


def look_up(
    version: str | None, toolchain: str | None, cuda: str | None, arch: str | None, test: str | None, **common: Any
) -> query.Answers:
    target = Target(version and parse_version(version), cuda=cuda and parse_cuda(cuda))
    if toolchain:
        parsed = Toolchain.parse(toolchain)
        target = target._replace(toolchain=parsed, gcc=parsed.gcc)
    return query.query(open_workspace(**common).knowledge, target, arch and parse_arch(arch), test)


def show(wanted: str, **common: Any) -> query.Answers:
    return query.show(open_workspace(**common).knowledge, wanted)


def import_(folders: Sequence[Path], output: Path, release: str | None, **common: Any) -> importing.Imported:
    return importing.import_folders(folders, output, release, open_workspace(**common).locator)


def lint(**common: Any) -> CheckResult:
    return CheckResult(tuple(findings_in(open_workspace(**common).knowledge)))
