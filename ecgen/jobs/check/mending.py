"""`check --fix`: makes the repairs that the rules offer, and carries a new hash to all that list the patch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.locate import Locator
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.rewriting import rewrite
from ecgen.errors import EcgenError
from ecgen.jobs.check.checker import Checked, Checker
from ecgen.jobs.editing.placing import result_folder
from ecgen.publish.locking import exclusive
from ecgen.publish.writing import Write, content_of, written
from ecgen.results import Finding, Severity
from ecgen.rules import checksum_wrong, faults, not_checked
from ecgen.rules.inputs import BuildInputs, Fault, Found

_MAX_TRIES = 3  # of one rule on one part: a repair can bring back a fault of an earlier rule


class Mended(NamedTuple):
    """One easyconfig, before and after its repairs."""

    path: Path
    remaining: list[Finding]
    fixed: Sequence[Finding] = ()
    before: bytes = b""
    after: bytes = b""


def mend_in_place(checker: Checker, checked: Mapping[Path, Checked], dry_run: bool) -> list[Mended]:
    """All the files change, or none."""
    paths = [path for path, each in checked.items() if each.can_mend]
    with exclusive([] if dry_run else [path.resolve().parent for path in paths]):
        results = []
        rehashed: dict[Path, set[str]] = {}  # the names of patches, by folder
        for path in paths:
            old = Easyconfig.read(path)
            new, fixed, _ = _mend(checker, old, lambda _: True)
            findings = [finding for finding, _ in fixed]
            results.append(Mended(path, checker.check(new).findings, findings, old.text, new.text))
            if not checker.locator.is_installed(path):
                patches = (fault.file for finding, fault in fixed if finding.code == checksum_wrong.CODE)
                rehashed.setdefault(path.parent, set()).update(patches)
        results += _mend_siblings(checker, rehashed, list(checked))
        writes = [_write(mended, checker.locator) for mended in results if mended.fixed]
        with written([] if dry_run else writes):
            return results


def _mend(
    checker: Checker, easyconfig: Easyconfig, is_wanted: Callable[[Found], bool]
) -> tuple[Easyconfig, list[Found], list[Found]]:
    """The new file, what was mended and what remains. One rule at a time: a repair shifts what the next one sees."""
    finder = checker.finder(easyconfig)

    def find(state: Easyconfig) -> list[Found]:
        return list(filter(is_wanted, faults(BuildInputs(state, finder))))

    fixed: list[Found] = []
    tries: Counter[object] = Counter()
    found = find(easyconfig)
    while mendable := [each for each in found if each.fault.repair and tries[_batch_of(each)] < _MAX_TRIES]:
        key = _batch_of(mendable[0])
        batch = [each for each in mendable if _batch_of(each) == key]
        try:
            easyconfig = _repaired(easyconfig, [fault for _, fault in batch])
        except EcgenError:
            tries[key] = _MAX_TRIES  # it stays a finding, for a person
            continue
        tries[key] += 1
        fixed += batch
        found = find(easyconfig)
    return easyconfig, fixed, found


def _batch_of(found: Found) -> object:
    part = found.fault.part
    return found.finding.code, part and part.address


def _repaired(easyconfig: Easyconfig, batch: Sequence[Fault]) -> Easyconfig:
    draft = Draft(_section_of(easyconfig, batch[0]))
    for fault in batch:
        if fault.repair:
            fault.repair(draft)
    return rewrite(easyconfig, draft.edits)


def _section_of(easyconfig: Easyconfig, fault: Fault) -> Easyconfig:
    """The fault's own part may have been read for one architecture."""
    if fault.part is None:
        return easyconfig
    for part in easyconfig.parts:
        if (part.address, part.name) == (fault.part.address, fault.part.name):
            return part
    raise EcgenError(f"the place of {fault.part.label} depends on the architecture", easyconfig.path)


def _mend_siblings(checker: Checker, rehashed: Mapping[Path, set[str]], done: Sequence[Path]) -> Iterator[Mended]:
    """In the files that were not asked for, nothing else is changed or reported."""
    folders = {folder: patches for folder, patches in rehashed.items() if patches}
    seen = set(map(os.path.realpath, done)) if folders else set()
    for folder, patches in folders.items():
        for path in sorted(folder.glob("[!.]*.eb")):
            if os.path.realpath(path) not in seen and not checker.locator.is_installed(path):
                seen.add(os.path.realpath(path))
                yield _mend_sibling(checker, path, patches)


def _mend_sibling(checker: Checker, path: Path, patches: set[str]) -> Mended:
    def is_wanted(found: Found) -> bool:
        return found.finding.code == checksum_wrong.CODE and found.fault.file in patches

    try:
        old = Easyconfig.read(path)
        new, fixed, remaining = _mend(checker, old, is_wanted)
    except EcgenError as error:
        message = f"may list {', '.join(sorted(patches))} too, and is not mended: {error.message}"
        return Mended(path, [Finding(str(path), error.line, not_checked.CODE, Severity.WARNING, message)])
    return Mended(path, [finding for finding, _ in remaining], [finding for finding, _ in fixed], old.text, new.text)


def _write(mended: Mended, locator: Locator) -> Write:
    path = mended.path.resolve()
    if not locator.is_installed(path):
        return Write(path, mended.before, mended.after)
    copy = result_folder(Easyconfig.parse(path, mended.after), locator, None) / path.name
    if content_of(copy) not in (None, mended.after):
        raise EcgenError("is in the way of the mended copy of the installed file", copy)
    return Write(copy, content_of(copy), mended.after)
