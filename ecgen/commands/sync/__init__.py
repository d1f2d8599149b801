"""`ecgen sync`: the change of one easyconfig, made in others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ecgen.commands.add import rehash_other_users
from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import read_easyconfigs, warn_of_new_file_name
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.commands.remove import release_patch
from ecgen.commands.sync.checksums import checksums_by_file, find_changed_checksums, sections_of
from ecgen.commands.sync.differences import Difference, Merge
from ecgen.commands.sync.revision import SyncRevision
from ecgen.commands.sync.sides import find_sides
from ecgen.commands.update import find_replaced_patches
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.verify import comments_of
from ecgen.errors import EcgenError, plain_errors
from ecgen.results import Change, EditResult
from ecgen.text import did_you_mean, listing


@plain_errors()
def sync(
    easyconfigs: Many,
    *,
    from_: PathLike | None = None,
    base: PathLike | None = None,
    accept: Many = (),
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    """Make in easyconfigs what has changed from `base` to `from_`, or upstream since they were copied."""
    accepted = set(many(accept))
    lead_name, base_name = (None if name is None else many(name)[0] for name in (from_, base))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        files = read_easyconfigs(paths, workspace.locator, delivery.repo)
        revisions = [SyncRevision(workspace, destination, easyconfig) for destination, easyconfig in files]
        obstacles = []
        for revision in revisions:
            sides = find_sides(revision, lead_name, base_name, delivery.repo)
            if isinstance(sides, str):
                obstacles.append(EcgenError(sides, revision.destination.origin))
                revision.warnings.append(f"left alone: {sides}")
            else:
                revision.sides = sides
                _sync_easyconfig(revision, accepted)
        if len(obstacles) == len(revisions):
            raise obstacles[0]
        _check_ids(accepted, revisions)
        for name in dict.fromkeys(name for revision in revisions for name in revision.unlisted_patches):
            release_patch(name, revisions)
        replaced = list(dict.fromkeys(find_replaced_patches(revisions)))
        return deliver(rehash_other_users(revisions, replaced, reason=""), delivery)


def _sync_easyconfig(revision: SyncRevision, accepted: set[str]) -> None:
    base, lead = revision.sides.base, revision.sides.lead
    is_sibling = revision.has_other_toolchain or revision.has_other_version
    merge = Merge(base, lead, revision.software.subject_of, is_sibling)
    left = _carry(revision, merge.find_changes, accepted)
    left += _carry(revision, merge.find_moves, accepted)
    left += _carry(revision, partial(find_changed_checksums, base, lead), accepted)
    revision.changes.sort(key=lambda change: change.id)
    revision.bring_files()
    _warn_of_left_comments(revision, left)
    warn_of_new_file_name(revision)
    if revision.sides.is_upstream:
        # While a suggestion is open, the next run has to find it again.
        revision.synced_to = base.text if revision.suggestions else lead.text


def _carry(
    revision: SyncRevision, find_differences: Callable[[Easyconfig], Iterable[Difference]], accepted: set[str]
) -> list[Difference]:
    """Make the differences that fit or are accepted, and suggest the others. Return those that are not made.

    One change may make room for another, as a dependency does for its patch, so what is left gets another turn.
    """
    ignored_ids = revision.draft.original.ignored_ids
    differences = list(find_differences(revision.easyconfig))
    while True:
        judged = [(raw.change, difference) for raw in differences if (difference := revision.judge(raw))]
        wanted = [difference for _, difference in judged if difference.change.id not in ignored_ids]
        chosen = [one for one in wanted if one.edits and (not one.doubt or accepted & {"all", one.change.id})]
        failures = _make_by_halves(revision, chosen, accepted)
        made = {difference.change for difference in chosen} - failures.keys()
        left = [(raw, difference) for raw, difference in judged if difference.change not in made]
        if not made or not left:
            break
        open_changes = {raw for raw, _ in left}
        differences = [raw for raw in find_differences(revision.easyconfig) if raw.change in open_changes]
    for difference in (difference for difference in wanted if difference.change not in made):
        change, failure = difference.change, failures.get(difference.change)
        if change.id in accepted:
            raise EcgenError(f"--accept {change.id}: {failure or difference.doubt}", revision.destination.origin)
        revision.suggestions.append(revision.report(change, f"Not made: {failure}" if failure else difference.doubt))
    return [difference for _, difference in left]


def _make_by_halves(revision: SyncRevision, differences: Sequence[Difference], accepted: set[str]) -> dict[Change, str]:
    """Make the differences at once, or else by halves. Return why each that is left cannot be made."""
    if not differences:
        return {}
    first = differences[0].change
    try:
        revision.make(differences, is_accepted=len(differences) == 1 and bool(accepted & {"all", first.id}))
    except EcgenError as error:
        if half := len(differences) // 2:
            failures = _make_by_halves(revision, differences[:half], accepted)
            return failures | _make_by_halves(revision, differences[half:], accepted)
        return {first: error.message}
    revision.changes += dict.fromkeys(revision.report(difference.change) for difference in differences)
    return {}


def _warn_of_left_comments(revision: SyncRevision, left: Sequence[Difference]) -> None:
    """Name the lead's changes of comments that belong to nothing that this easyconfig has, or is offered."""
    base, lead = revision.sides.base, revision.sides.lead
    old, new, own = (comments_of(side.text) for side in (base, lead, revision.easyconfig))
    offered = {comment for difference in left for comment in difference.comments}
    files = {name for side in (base, lead) for part in sections_of(side).values() for name in checksums_by_file(part)}
    for verb, comments in (("added", new.keys() - old - own.keys()), ("removed", (old.keys() - new) & own.keys())):
        texts = {comment.decode(errors="replace").rstrip() for comment in comments} - offered
        if texts := {text for text in texts if text.strip("# ") not in files}:  # those only label a checksum
            quoted = listing(map(repr, sorted(texts)))
            revision.warnings.append(f"not carried: {revision.sides.label} has {verb} the comment {quoted}")


def _check_ids(accepted: set[str], revisions: Sequence[SyncRevision]) -> None:
    known = {change.id for revision in revisions for change in (*revision.changes, *revision.suggestions)}
    for unknown in sorted(accepted - known - {"all"}):
        raise EcgenError(f"--accept {unknown}: no change or suggestion has this id{did_you_mean(unknown, known)}")
