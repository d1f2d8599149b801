"""`ecgen check`: the findings of each easyconfig, and with --fix the text that mends what has one right answer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.planning.context import Context
from ecgen.results import Finding, Severity
from ecgen.rules import faults
from ecgen.rules.inputs import BuildInputs

UNREADABLE = "unreadable"
_MAX_ROUNDS = 20  # one for each rule that mends is enough


class Checked(NamedTuple):
    path: Path
    findings: list[Finding]  # those that remain
    mended: list[Finding]
    before: bytes = b""
    after: bytes = b""


def check_all(paths: Sequence[Path], context: Context, mend: bool) -> list[Checked]:
    """Among several files, one that cannot be read is a finding, and the others are still checked."""
    easyconfigs: dict[Path, Easyconfig] = {}
    results: dict[Path, Checked] = {}

    def give_up(path: Path, error: EcgenError) -> None:
        if len(paths) == 1 or error.path == str(context.source_path):
            raise error
        results[path] = Checked(
            path, [Finding(error.path or str(path), error.line, UNREADABLE, Severity.ERROR, error.message)], []
        )

    for path in paths:
        try:
            easyconfigs[path] = easyconfig = Easyconfig.read(path)
            context.announce(easyconfig, context.finder(easyconfig))
        except EcgenError as error:
            give_up(path, error)
    for path in (path for path in easyconfigs if path not in results):
        try:
            results[path] = _check(easyconfigs[path], context, mend)
        except EcgenError as error:
            give_up(path, error)
    return [results[path] for path in paths]


def _check(original: Easyconfig, context: Context, mend: bool) -> Checked:
    finder = context.finder(original, original.path.parent, original.path.resolve().parent)
    source = context.source(original, finder)
    easyconfig, mended = original, list[Finding]()
    given_up: set[str] = set()
    found = list(faults(BuildInputs(easyconfig, finder, source)))
    for _ in range(_MAX_ROUNDS if mend else 0):
        # One rule at a time, since mending shifts what the next one sees.
        code = next((finding.code for finding, fault in found if fault.repair and finding.code not in given_up), None)
        if code is None:
            break
        from ecgen.easyconfig.editor import rewrite

        batch = [(finding, fault.repair) for finding, fault in found if fault.repair and finding.code == code]
        draft = Draft(easyconfig)
        try:
            for _, action in batch:
                action(draft)
            easyconfig = rewrite(easyconfig, draft.edits)
        except EcgenError:
            given_up.add(code)  # it stays a finding, for a person to mend
            continue
        mended += [finding for finding, _ in batch]
        found = list(faults(BuildInputs(easyconfig, finder, source)))
    findings = sorted((finding for finding, _ in found), key=lambda finding: finding.line or 0)
    return Checked(original.path, findings, mended, original.text, easyconfig.text)
