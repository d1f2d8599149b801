"""What a removal leaves to settle: the file of a patch, and knowledge that would bring the fix back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Proposal
from ecgen.decide.removed import was_removed
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.rewriting import rewrite
from ecgen.errors import EcgenError
from ecgen.publish.history import is_committed, is_tracked
from ecgen.text import listing
from ecgen.workspace.revision import Revision
from ecgen.workspace.users import sections_with, users_elsewhere, users_in


def release_patch(name: str, revisions: Sequence[Revision]) -> None:
    """Have its file deleted if git has it, and no easyconfig lists it any more."""
    losers = [it for it in revisions if any(change.id == f"dropped-patch:{name}" for change in it.changes)]
    for folder in dict.fromkeys(revision.place.path.parent for revision in losers):
        beside = [revision for revision in losers if revision.place.path.parent == folder]
        path, warnings = folder / name, beside[0].warnings
        if users := sorted(set(_users(name, beside[0], revisions))):
            if path.exists():
                warnings.append(f"the file {name} stays, for {listing(users)}")
            continue
        for revision in beside:
            revision.draft.forget_checksum(name)
        if is_committed(path):
            beside[0].deleted.append(name)
        elif path.exists():
            warnings.append(f"nothing lists {name} any more; its file stays, since git could not bring it back")


def _users(name: str, loser: Revision, revisions: Sequence[Revision]) -> Iterator[str]:
    """The easyconfigs that list the patch once the edits are made, or that may."""
    folder = loser.place.path.parent
    revised = {revision.place.path: revision.easyconfig.whole_file for revision in revisions}
    yield from (path.name for path, easyconfig in revised.items() if _lists(easyconfig, name))
    for user in users_in(folder, name):
        path = folder / str(user.path)
        if path.resolve() not in revised:
            yield path.name
    yield from (path.name for path in users_elsewhere(folder / name) if path not in revised)


def _lists(easyconfig: Easyconfig, name: str) -> bool:
    try:
        return bool(sections_with(easyconfig, name))
    except EcgenError:
        return True  # it may


def keep_out(revisions: Sequence[Revision], makes_commit: bool) -> None:
    """Rule out with a comment what `update` would now add, unless the history will tell that it was removed."""
    changed = [revision for revision in revisions if revision.changes and _gets_updates(revision)]
    lacked = {revision: list(_due(_afresh(revision, revision.draft.original))) for revision in changed}
    for revision in changed:
        revision.workspace.folders.assume(revision.place.path, revision.easyconfig)
    for revision in changed:
        after = _afresh(revision, revision.easyconfig)
        due = [it for it in _due(after) if it.label not in {earlier.label for earlier in lacked[revision]}]
        if due and makes_commit and is_tracked(revision.place.path):
            after.removed_code += "\n" + _lost_code(revision)
            due = [proposal for proposal in due if not was_removed(proposal, after)]
        for proposal in due:
            # The id of an entry would also rule out those of its fixes that the file lacked all along.
            is_shared = any(earlier.entry == proposal.entry for earlier in lacked[revision])
            _ignore(proposal.label.id if is_shared else proposal.change.id, revision)


def _gets_updates(revision: Revision) -> bool:
    easyconfig = revision.easyconfig
    return revision.software.has_knowledge and not easyconfig.is_bundle and easyconfig.whole_file is easyconfig


def _afresh(revision: Revision, easyconfig: Easyconfig) -> Revision:
    return Revision(revision.workspace, revision.place, easyconfig)


def _due(revision: Revision) -> Iterator[Proposal]:
    """What `update` is sure of, and the easyconfig lacks."""
    for proposal in known_fixes(revision, []):
        if proposal.is_sure and Policy().wants(proposal, revision) and not proposal.fix.is_in(revision):
            yield proposal


def _lost_code(revision: Revision) -> str:
    """What the commit will show as removed."""
    old = revision.draft.original
    before, after = (each.text.decode(errors="replace") for each in (old, rewrite(old, revision.draft.edits)))
    return revision.code_in(Counter(before.splitlines()) - Counter(after.splitlines()))


def _ignore(change_id: str, revision: Revision) -> None:
    if change_id in revision.ignored:
        return
    if change_id.split() != [change_id]:
        revision.warnings.append(f"`ecgen update` would bring back {change_id}, unless you pass --skip")
        return
    revision.ignored.append(change_id)
    revision.warnings.append(f"`ecgen update` would bring back {change_id}, so a comment now tells it not to")
