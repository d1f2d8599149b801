"""The road that every edit takes after it is decided: edit, verify, publish. All files change, or none."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ecgen.commands.destination import origin_records, origin_trailers
from ecgen.commands.losses import refuse_losses
from ecgen.commands.options import Many, find_easyconfigs
from ecgen.easyconfig.arch import listed_patches
from ecgen.easyconfig.conflicts import without_conflicts
from ecgen.easyconfig.model import CHECKSUMS_JSON, Easyconfig, same_part
from ecgen.easyconfig.rewrite import add_ignore_comments, restore_earlier_layout
from ecgen.easyconfig.search_paths import PatchFinder
from ecgen.errors import EcgenError
from ecgen.publish.atomic import Write, content_of, written
from ecgen.publish.commit import commit
from ecgen.publish.history import earlier_texts, find_checkout, is_committed, is_tracked
from ecgen.publish.journal import exclusive
from ecgen.publish.message import branch_name, commit_message, commit_subject, display_path
from ecgen.publish.pull_request import Edit, HandOver, hand_over
from ecgen.results import EditedEasyconfig, EditResult
from ecgen.rules import dependency_pin, exclusions_unused, faults, patch_description, source_unverified
from ecgen.rules.contrib import Contribution, contrib_faults, find_upstream_checkout, rules_for_edit
from ecgen.rules.inputs import BuildInputs, ReportedFault
from ecgen.text import diff_of, listing
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision

# Errors, but no reason to refuse: a site's own patch needs no description, and a pin may be lifted by the next edit.
_ONLY_WARN = (patch_description.CODE, dependency_pin.CODE)
_COMMITS_BACK = 5  # in which a removal looks for the layout from before the addition


@dataclass(frozen=True)
class Delivery:
    """How the user wants the result."""

    dry_run: bool = False
    repo: Path | None = None
    branch: str | None = None
    no_branch: bool = False

    def __post_init__(self) -> None:
        if self.branch is not None and (self.no_branch or not self.branch):
            raise EcgenError("--branch needs a name, and cannot go with --no-branch")


@contextmanager
def locked_easyconfigs(workspace: Workspace, arguments: Many, delivery: Delivery) -> Iterator[list[Path]]:
    """Yield the files that the arguments mean, while other runs are kept out of where the results go."""
    paths = find_easyconfigs(workspace, arguments, delivery.repo)
    with exclusive(_folders_to_lock(paths, workspace, delivery)):
        yield paths


def _folders_to_lock(paths: Sequence[Path], workspace: Workspace, delivery: Delivery) -> list[Path]:
    if delivery.dry_run:
        return []
    if delivery.repo:
        return [delivery.repo]
    return [Path() if workspace.locator.is_installed(path) else path.resolve().parent for path in paths]


def deliver(
    revisions: Sequence[Revision], delivery: Delivery, lessons: Mapping[Path, bytes] | None = None
) -> EditResult:
    """Verify, write and commit the revisions. `lessons` are files of the site's knowledge, which are not committed."""
    outcomes = [_prove_revision(revision, may_commit=not delivery.no_branch) for revision in revisions]
    reports = [report for report, _ in outcomes]
    writes = _distinct_writes(write for _, own in outcomes for write in own)
    learnt = tuple(map(str, lessons or ()))
    if delivery.dry_run:
        return EditResult(tuple(reports), learnt=learnt)

    learning = [Write(path.resolve(), content_of(path), content) for path, content in (lessons or {}).items()]
    if not writes:
        with written(learning):
            return EditResult(tuple(reports), learnt=learnt)

    edited = [revision for revision, (_, own) in zip(revisions, outcomes) if own]
    changed = [report for report, own in outcomes if own]
    root = _checkout_for([revision.destination.path for revision in edited], delivery)
    records = [write for write in origin_records(edited, root) if write.before != write.after]
    pending = [write for write in _distinct_writes(writes + learning + records) if write.before != write.after]
    # Patches come first, so that no easyconfig ever lists one that is not there.
    pending.sort(key=lambda write: (write in records, write.path.suffix == ".eb"))
    title = commit_subject(changed, [name for name in revisions[0].finder.planned if name.endswith(".patch")])
    edit = Edit([write.path for write in writes], [revision.destination.origin for revision in edited], title)
    workspace, done = revisions[0].workspace, None
    with written(pending if root is None else []):  # a commit makes its own writes
        if root:
            done = commit(
                root,
                writes=pending,
                files=[*edit.files, *(write.path for write in records if is_tracked(write.path))],
                branch=delivery.branch or branch_name(changed),
                is_named=bool(delivery.branch),
                message=commit_message(title, changed) + origin_trailers(edited),
                edited=[own.destination.path.with_name(name) for own in revisions for name in own.renewed_patches],
            )
        if all(revision.synced_to for revision in edited):  # what came from upstream needs no pull request
            commands, warnings = HandOver([], [])
        else:
            commands, warnings = hand_over(edit, done, workspace.locator, workspace.knowledge)

    last = changed[-1]
    reports[reports.index(last)] = replace(last, warnings=(*last.warnings, *(done.warnings if done else ()), *warnings))
    branch, tip = (done.branch, done.commit) if done else (None, None)
    return EditResult(tuple(reports), branch, tip, tuple(commands), learnt)


def _distinct_writes(writes: Iterable[Write]) -> list[Write]:
    """Return one write for each file, since siblings share their patches."""
    by_path: dict[Path, Write] = {}
    for write in writes:
        if by_path.setdefault(write.path, write).after != write.after:
            raise EcgenError("would be written twice with different content; edit one easyconfig at a time", write.path)
    return list(by_path.values())


def _checkout_for(paths: Sequence[Path], delivery: Delivery) -> Path | None:
    if delivery.no_branch:
        return None
    if delivery.repo:
        return delivery.repo.resolve()
    roots = {find_checkout(path.parent) for path in paths}
    if len(roots) > 1:
        cause = "these files are not all in one checkout; edit them one checkout at a time, or pass --no-branch"
        raise EcgenError(cause, paths[0])
    return roots.pop()


def _prove_revision(revision: Revision, may_commit: bool) -> tuple[EditedEasyconfig, list[Write]]:
    """Make the edits and verify the result. Return its report, and the writes that are still to be made, if any."""
    destination, draft = revision.destination, revision.draft
    if not revision.changes:
        return _make_report(revision, None), []
    old = Easyconfig.parse(destination.origin, draft.original.text)
    new = revision.edited(old)
    if all(change.kind.startswith("dropped-") for change in revision.changes):
        new = restore_earlier_layout(old, draft.edits, new, earlier_texts(destination.path, _COMMITS_BACK))
    new = without_conflicts(new, {comment.number for comment in revision.settled_conflicts})
    new = add_ignore_comments(new, revision.new_ignores)
    whole = revision.arch_blocks.put_back(new) if revision.arch_blocks else new
    if draft.edits and whole.text == destination.before:
        return _make_report(revision, None), []
    finder = revision.workspace.finder(new, *destination.folders)
    finder.planned = revision.finder.planned | draft.side_files
    if not revision.is_bump:
        refuse_losses(revision, same_part(draft.original, new))
    _run_rules(revision, old, new, finder)
    revision.warnings += _describe_rejections(revision, whole)
    _check_existing_copy(revision)
    own_patches = _find_own_patches(revision, whole, finder, may_commit)
    writes = [
        *_writes_beside(revision, own_patches | finder.planned),
        Write(destination.path, destination.before, whole.text),
    ]
    return _make_report(revision, whole.text), writes


def _writes_beside(revision: Revision, files: dict[str, bytes]) -> Iterator[Write]:
    """Yield the writes of patches and of checksums.json."""
    folder = revision.destination.path.parent
    for name, content in files.items():
        before = content_of(folder / name)
        if before not in (None, content) and name not in (CHECKSUMS_JSON, *revision.renewed_patches):
            raise EcgenError("exists with other content, and is never overwritten", folder / name)
        yield Write(folder / name, before, content)
    for name in revision.deleted_patches:
        yield Write(folder / name, content_of(folder / name), None)


def _make_report(revision: Revision, text: bytes | None) -> EditedEasyconfig:
    """Return the account of a revision. `text` is the new one, if there is any."""
    destination, suggestions = revision.destination, tuple(revision.suggestions)
    unused = (f"not used as a sibling: {error}" for error in revision.siblings.unreadable)
    warnings = tuple(dict.fromkeys((*revision.warnings, *_describe_missing_patches(revision), *unused)))
    path, origin = str(destination.path), str(destination.origin)
    if text is None:
        return EditedEasyconfig(origin if destination.before is None else path, (), suggestions, warnings, origin, "")
    diff = diff_of(display_path(destination.path), destination.before or revision.initial_text, text)
    return revision.complete_report(
        EditedEasyconfig(path, tuple(revision.changes), suggestions, warnings, origin, diff)
    )


def _describe_missing_patches(revision: Revision) -> Iterator[str]:
    """Yield one warning for all the missing patches that come from the same place."""
    for release in dict.fromkeys(revision.missing_patches.values()):
        names = [name for name in revision.missing_patches if revision.missing_patches[name] == release]
        fact, them = "is listed with its known checksum, but its file was not found", "it"
        if len(names) > 1:
            fact, them = "are listed with their known checksums, but their files were not found", "them"
        where = f"EasyBuild {release} ships {them}" if release else f"put {them} beside the easyconfig"
        yield f"{listing(names)} {fact}; {where}"


def _run_rules(revision: Revision, old: Easyconfig, new: Easyconfig, finder: PatchFinder) -> None:
    """Refuse an edit that brings a new error, and pass new warnings on."""
    sources = revision.workspace.sources
    source = sources.open(new, finder) if sources.named else None
    if CHECKSUMS_JSON in finder.planned:
        new.json_checksums = json.loads(finder.planned[CHECKSUMS_JSON])
    reported_faults = [
        reported
        for reported in faults(BuildInputs(new, finder, source))
        if not revision.has_explained(reported.finding.code, reported.fault.file)
    ]
    if not reported_faults:
        return
    old_source = None if revision.is_bump else source  # all that the source of a bump says is news
    before = set(map(_identity, faults(BuildInputs(old, finder, old_source))))
    for reported in reported_faults:
        if _identity(reported) in before and not _is_worth_repeating(reported, old, new):
            continue
        if reported.fault.is_error and reported.finding.code not in _ONLY_WARN:
            raise EcgenError(f"the change is refused: {reported.fault.message}", revision.destination.origin)
        revision.warnings.append(reported.fault.message)


def _describe_rejections(revision: Revision, new: Easyconfig) -> Iterator[str]:
    """Yield what upstream's tests would reject after the edit and not before, or else in a file that is new to them."""
    destination = revision.destination
    old = Easyconfig.parse(destination.origin, revision.initial_text)
    new = Easyconfig.parse(destination.path, new.text)
    contribution = Contribution(revision.workspace.locator, [destination.path])
    errors = [report for report in contrib_faults(new, contribution, rules_for_edit(old, new)) if report.fault.is_error]
    codes = {report.finding.code for report in errors}
    is_new_upstream = revision.is_bump and destination.before is None and find_upstream_checkout(destination.path)
    before = Counter(() if is_new_upstream else map(_identity, contrib_faults(old, contribution, codes)))
    for _, message in Counter(map(_identity, errors)) - before:
        yield f"upstream's tests would reject this: {message}"


def _identity(reported: ReportedFault) -> tuple[str, str]:
    return reported.finding.code, reported.fault.file or reported.fault.message


def _is_worth_repeating(reported: ReportedFault, old: Easyconfig, new: Easyconfig) -> bool:
    """Whether an old fault spoils the change, or is about the source as a whole."""
    if reported.finding.code == exclusions_unused.CODE:
        return old.exclusions != new.exclusions
    return reported.finding.code == source_unverified.CODE and not reported.fault.file


def _check_existing_copy(revision: Revision) -> None:
    """Refuse or warn if another state of the same file lies where the result goes."""
    destination, base = revision.destination, revision.initial_text
    if destination.before not in (None, base):
        if not is_committed(destination.path):
            raise EcgenError(
                f"differs from {destination.origin} and is not committed; edit this file instead", destination.path
            )
        revision.warnings.append(
            f"this replaces another version of the file, which is committed in {destination.path.parent}"
        )
    elif destination.path != destination.origin and not revision.is_bump and base != content_of(destination.origin):
        revision.warnings.append(
            f"this builds on the copy in {destination.path.parent}, which differs from {destination.origin}"
        )


def _find_own_patches(revision: Revision, new: Easyconfig, finder: PatchFinder, may_commit: bool) -> dict[str, bytes]:
    """Return the patches that an easyconfig which is new to its folder, or to git, cannot do without."""
    destination = revision.destination
    stays_put = destination.path == destination.origin and not (may_commit and find_checkout(destination.path))
    if stays_put or is_tracked(destination.path):
        return {}
    elsewhere = PatchFinder(revision.workspace.locator, new.name, [])
    files = {}
    patches, _ = listed_patches(new)  # `check` tells of what cannot be read
    for name in (patch.name for patch in patches if "/" not in patch.name):
        path, content = destination.path.with_name(name), finder.read(name)
        is_shipped = any(copy.resolve() != path for copy in elsewhere.copies(name))
        if content is not None and not is_shipped and not is_tracked(path):
            files[name] = content
    return files
