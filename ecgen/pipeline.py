"""Takes any plans through edit, verify and publish. All of their files change, or none."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.locate import PatchFinder
from ecgen.easyconfig.model import CHECKSUMS_JSON, Easyconfig
from ecgen.errors import EcgenError
from ecgen.plan import Place, Plan
from ecgen.planning.context import Context
from ecgen.planning.mend import Checked, check_all
from ecgen.planning.placing import result_folder
from ecgen.publish import locking
from ecgen.publish.checkout import commit
from ecgen.publish.handoff import eb_commands
from ecgen.publish.history import find_checkout, is_committed, is_tracked
from ecgen.publish.message import branch_name, commit_message, subject
from ecgen.publish.writing import Write, content_of, written
from ecgen.rules import faults
from ecgen.rules.inputs import BuildInputs
from ecgen.software import software_of

# An error in upstream's CI, but no reason to keep a site from its own patch.
_ONLY_WARN = ("patch-description",)


class Delivery(NamedTuple):
    """How the user wants the result."""

    dry_run: bool = False
    repo: Path | None = None
    branch: str | None = None
    no_branch: bool = False


class Result(NamedTuple):
    plan: Plan
    writes: list[Write]  # the easyconfig last; none if nothing changes


class Outcome(NamedTuple):
    results: list[Result]
    branch: str | None = None
    commit: str | None = None
    commands: Sequence[str] = ()
    note: str = ""  # why there is no branch


def exclusive(folders: Sequence[Path], delivery: Delivery) -> AbstractContextManager[None]:
    return locking.exclusive([] if delivery.dry_run else folders)


def deliver(plans: Sequence[Plan], context: Context, delivery: Delivery) -> Outcome:
    results = [_prepare(plan, context) for plan in plans]
    changed = [result for result in results if result.writes]
    lessons = [Write(path.resolve(), content_of(path), content) for plan in plans for path, content in plan.lessons]
    writes = _distinct([write for result in changed for write in result.writes])
    if delivery.dry_run or not (writes or lessons):
        return Outcome(results)
    # Easyconfigs go last, so that none ever lists a patch that is not there.
    pending = sorted(
        (write for write in _distinct(writes + lessons) if write.before != write.after),
        key=lambda write: write.path.suffix == ".eb",
    )
    changed_plans = [result.plan for result in changed]
    root = None if delivery.no_branch or not changed else _checkout(changed_plans, delivery)
    if root is None:
        with written(pending):
            files = {write.path: _is_new(write, context) for write in writes}
        note = "" if delivery.no_branch or not changed else "Made no branch: this is not a git checkout."
        return Outcome(results, commands=eb_commands(files, [subject(changed_plans)]) if changed else (), note=note)

    name, message = delivery.branch or branch_name(changed_plans), commit_message(changed_plans)
    published = commit(root, pending, [write.path for write in writes], name, bool(delivery.branch), message)
    return Outcome(results, published.branch, published.commit, eb_commands(published.files, published.subjects))


def mend_in_place(paths: Sequence[Path], context: Context, is_dry_run: bool) -> list[Checked]:
    """`check --fix`, which never makes a branch."""
    with exclusive([path.resolve().parent for path in paths], Delivery(is_dry_run)):
        results = check_all(paths, context, mend=True)
        writes = []
        for result in (result for result in results if result.mended):
            path = result.path.resolve()
            if context.locator.is_installed(path):
                path = result_folder(Easyconfig.parse(path, result.after), context.locator, None) / path.name
                if content_of(path) not in (None, result.after):
                    raise EcgenError("is in the way of the mended copy of the installed file", path)
            writes.append(
                Write(path, result.before if path == result.path.resolve() else content_of(path), result.after)
            )
        with written([] if is_dry_run else writes):
            return results


def _prepare(plan: Plan, context: Context) -> Result:
    place = plan.place
    if not plan.changes:
        return Result(plan, [])
    from ecgen.easyconfig.editor import rewrite

    old = Easyconfig.parse(place.origin, plan.base)
    new = rewrite(old, plan.edits)
    if plan.edits and new.text == place.before:
        return Result(plan._replace(changes=()), [])
    finder = context.finder(new, place.path.parent, place.origin.parent)
    finder.planned = dict(plan.files)
    warnings = _judge(plan, old, new, finder, context)
    if place.before not in (None, plan.base):
        if not is_committed(place.path):
            raise EcgenError(f"differs from {place.origin} and is not committed; edit this file instead", place.path)
        warnings.append(f"this replaces another version of the file, which is committed in {place.path.parent}")
    elif place.path != place.origin and plan.verdicts is None and plan.base != content_of(place.origin):
        warnings.append(f"this builds on the copy in {place.path.parent}, which differs from {place.origin}")
    files = {**_own_patches(new, place, finder, context), **dict(plan.files)}
    writes = [Write(path := place.path.with_name(name), content_of(path), content) for name, content in files.items()]
    for write in writes:
        if write.before not in (None, write.after) and write.path.name != CHECKSUMS_JSON:
            raise EcgenError("exists with other content, and is never overwritten", write.path)
    plan = plan._replace(warnings=tuple(dict.fromkeys((*plan.warnings, *warnings))))
    return Result(plan, [*writes, Write(place.path, place.before, new.text)])


def _judge(plan: Plan, old: Easyconfig, new: Easyconfig, finder: PatchFinder, context: Context) -> list[str]:
    """Run the rules of `check`. A new error is a refusal, and a new warning is passed on."""
    source = context.source(new, finder) if context.source_path else None
    if CHECKSUMS_JSON in finder.planned:
        new.json_checksums = json.loads(finder.planned[CHECKSUMS_JSON])
    found = [
        (finding, fault) for finding, fault in faults(BuildInputs(new, finder, source)) if fault.file not in plan.waived
    ]
    source = source if plan.verdicts is None else None  # after a bump, all that the source says is news
    known = (
        {(finding.code, fault.file or fault.message) for finding, fault in faults(BuildInputs(old, finder, source))}
        if found
        else set()
    )
    excludes = any(change.kind == "exclusion" for change in plan.changes)
    warnings = []
    for finding, fault in found:
        if finding.code == "source-unverified" and plan.verdicts is not None:
            continue  # the verdicts say so
        is_about_the_change = (finding.code == "exclusions-unused" and excludes) or (
            finding.code == "source-unverified" and not fault.file
        )
        if (finding.code, fault.file or fault.message) not in known or is_about_the_change:
            if fault.is_error and finding.code not in _ONLY_WARN:
                raise EcgenError(f"the change is refused: {fault.message}", plan.place.origin)
            warnings.append(fault.message)
    return warnings


def _own_patches(new: Easyconfig, place: Place, finder: PatchFinder, context: Context) -> dict[str, bytes]:
    """The patches that an easyconfig which is new to its folder, or to git, cannot do without."""
    if (place.path == place.origin and not find_checkout(place.path)) or is_tracked(place.path):
        return {}
    elsewhere = PatchFinder(context.locator, new.name, [])
    files = {}
    for name in (patch.name for patch in new.patches if "/" not in patch.name):
        path, content = place.path.with_name(name), finder.read(name)
        is_shipped = any(copy.resolve() != path for copy in elsewhere.copies(name))
        if content is not None and not is_shipped and not is_tracked(path):
            files[name] = content
    return files


def _distinct(writes: Sequence[Write]) -> list[Write]:
    """Siblings share their patches."""
    by_path: dict[Path, Write] = {}
    for write in writes:
        if by_path.setdefault(write.path, write).after != write.after:
            raise EcgenError("would be written twice with different content; edit one easyconfig at a time", write.path)
    return list(by_path.values())


def _checkout(plans: Sequence[Plan], delivery: Delivery) -> Path | None:
    if delivery.repo:
        return delivery.repo.resolve()
    roots = {find_checkout(plan.place.path.parent) for plan in plans}
    if len(roots) > 1:
        raise EcgenError(
            "these files are not all in one checkout; edit them one checkout at a time, or pass --no-branch",
            plans[0].place.path,
        )
    return roots.pop()


def _is_new(write: Write, context: Context) -> bool:
    """Without git's history, a file is new unless EasyBuild is known to have it."""
    if write.path.suffix != ".eb":
        return write.before is None
    name = write.path.name
    software = Easyconfig.parse(write.path, write.after)
    is_released = software_of(software).has_knowledge and any(
        seen.file == name for seen in context.knowledge.observed(software.version).easyconfigs
    )
    copies = PatchFinder(context.locator, software.name, []).copies(name)
    return not is_released and not any(not os.path.samefile(copy, write.path) for copy in copies)
