"""Which other easyconfigs list a patch, and what a change or removal of its file means for them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.entries import last_word
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.patch import ChangedPatch, NewPatch
from ecgen.patches.diff import Patch
from ecgen.publish.atomic import content_of
from ecgen.publish.history import easyconfigs_naming, is_committed
from ecgen.text import listing
from ecgen.workspace.revision import Destination, Revision


def users_in(folder: Path, patch: str) -> Iterator[Easyconfig | EcgenError]:
    """Yield each file or part in the folder that lists the patch, and an error for each file that may."""
    return _users_among(sorted(folder.glob("*.eb")), patch)


def users_elsewhere(patch: Path) -> list[Path]:
    """Return the easyconfigs in other folders of its checkout that take this very file, or may."""
    others = [path for path in easyconfigs_naming(patch.parent, last_word(patch.name)) if path.parent != patch.parent]
    users, unread = set(), set()
    for user in _users_among(others, patch.name):
        if isinstance(user, EcgenError):
            unread.add(Path(str(user.path)))
        elif _takes_file(user, patch):
            users.add(user.path)
    if unread:
        users |= unread.intersection(easyconfigs_naming(patch.parent, patch.name))
    return sorted(users)


def _takes_file(user: Easyconfig, patch: Path) -> bool:
    if any(spec.location for spec in user.all_patches if spec.name == patch.name):
        return True  # with an alt_location, EasyBuild does not look beside the easyconfig
    own = user.path.with_name(patch.name)
    return not own.exists() or own.resolve() == patch.resolve()


def _users_among(paths: Iterable[Path], patch: str) -> Iterator[Easyconfig | EcgenError]:
    word = last_word(patch).encode()
    for path in paths:
        try:
            text = read_bytes(path, MAX_BYTES)
            if word in text:
                yield from _sections_with(Easyconfig.parse(path, text), patch)
        except EcgenError as error:
            yield error


def _sections_with(easyconfig: Easyconfig, patch: str) -> list[Easyconfig]:
    """Return the file itself, and those of its extensions and components, that list the patch."""
    sections = [easyconfig, *easyconfig.parts]
    return [section for section in sections if any(spec.name == patch for spec in section.all_patches)]


def propose_patch(patch: NewPatch, revision: Revision) -> Proposal:
    """Return what the patch means for this easyconfig, with the reason to give if there is no better."""
    if patch.name in revision.patch_names:
        checksums = revision.easyconfig.checksums_of(patch.name)
        if not checksums:
            revision.warnings.append(f"{patch.name} is listed, but without a checksum; `ecgen check --fix` adds that")
        elif sha256(patch.content) not in checksums:
            return Proposal(ChangedPatch(patch.name, patch.content), "Its content has changed")
    files = dict.fromkeys(diff.likely_path for diff in Patch.parse(patch.content).files[:3])
    return Proposal(patch, f"Changes {', '.join(files)}")


def rehash_other_users(revisions: Sequence[Revision], patches: Sequence[NewPatch], reason: str) -> list[Revision]:
    """Return the revisions, and one for each other easyconfig whose checksum a patch's new content would break."""
    by_path = {revision.destination.path: revision for revision in revisions}
    for patch in patches:
        folders = {taker.destination.path.parent for taker in revisions if patch.name in taker.finder.planned}
        for user in _find_outdated_users(patch, revisions):
            earlier = by_path.get(user.destination.path)
            revision = earlier if earlier and patch.name in earlier.patch_names else user
            if earlier and earlier is not revision and earlier.changes:
                sections = _sections_with(earlier.easyconfig.whole_file, patch.name)
                if all(sha256(patch.content) in section.checksums_of(patch.name) for section in sections):
                    continue
                cause = f"lists {patch.name} in more than one place; `ecgen check --fix` renews the checksums"
                raise EcgenError(cause, user.destination.path)
            by_path[user.destination.path] = revision
            proposal = propose_patch(patch, revision)
            if user.destination.path.parent not in folders:
                proposal = proposal._replace(fix=ChangedPatch(patch.name, patch.content, is_beside=False))
                revision.awaited_patches.append(patch.name)
            Policy().follow([proposal._replace(reason=reason or proposal.reason, certainty=Certainty.ASKED)], revision)
    return list(by_path.values())


def _find_outdated_users(patch: NewPatch, revisions: Sequence[Revision]) -> Iterator[Revision]:
    """Yield the easyconfigs that take the same file as those that get the patch, but with another checksum."""
    takers = [revision for revision in revisions if patch.name in revision.finder.planned]
    is_renewed = any(patch.name in revision.renewed_patches for revision in takers)
    for folder, taker in {revision.destination.path.parent: revision for revision in takers}.items():
        file = folder / patch.name
        far = _users_among(users_elsewhere(file), patch.name) if is_renewed else ()
        for user in chain(users_in(folder, patch.name), far):
            if isinstance(user, EcgenError):
                if content_of(file) not in (None, patch.content):
                    raise EcgenError(f"is not replaced, since a file that may list it cannot be read: {user}", file)
                taker.warnings.append(f"not rehashed, if it lists {patch.name}: {user}")
            elif (checksums := user.checksums_of(patch.name)) and sha256(patch.content) not in checksums:
                path = user.path.resolve()
                yield Revision(taker.workspace, Destination(path, path, user.text), user)


def rehash_replaced_patches(revisions: Sequence[Revision]) -> list[Revision]:
    """Rehash the other users of each patch whose file beside an easyconfig gets other content."""
    replaced = []
    for revision in revisions:
        for name in revision.renewed_patches:
            content = revision.finder.planned[name]
            if content_of(revision.destination.path.with_name(name)) not in (None, content):
                replaced.append(NewPatch(name, content))
    return rehash_other_users(revisions, list(dict.fromkeys(replaced)), reason="")


def release_patch(name: str, revisions: Sequence[Revision]) -> None:
    """Have the file of a patch deleted if git has it, and no easyconfig lists it any more."""
    losers = [loser for loser in revisions if loser.has_dropped_patch(name)]
    for folder in dict.fromkeys(revision.destination.path.parent for revision in losers):
        beside = [revision for revision in losers if revision.destination.path.parent == folder]
        path, warnings = folder / name, beside[0].warnings
        if users := sorted(set(_find_remaining_users(name, beside[0], revisions))):
            if path.exists():
                warnings.append(f"the file {name} stays, for {listing(users)}")
            continue
        for revision in beside:
            revision.draft.forget_checksum(name)
        if is_committed(path):
            beside[0].deleted_patches.append(name)
        elif path.exists():
            warnings.append(f"nothing lists {name} any more; its file stays, since git could not bring it back")


def _find_remaining_users(name: str, loser: Revision, revisions: Sequence[Revision]) -> Iterator[str]:
    """Yield the easyconfigs that list the patch once the edits are made, or that may."""
    folder = loser.destination.path.parent
    revised = {revision.destination.path: revision.easyconfig.whole_file for revision in revisions}
    yield from (path.name for path, easyconfig in revised.items() if _may_list_patch(easyconfig, name))
    for user in users_in(folder, name):
        path = folder / str(user.path)
        if path.resolve() not in revised:
            yield path.name
    yield from (path.name for path in users_elsewhere(folder / name) if path not in revised)


def _may_list_patch(easyconfig: Easyconfig, name: str) -> bool:
    try:
        return bool(_sections_with(easyconfig, name))
    except EcgenError:
        return True  # it may
