"""`--patch`: a new patch, or new content for a listed one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.finder import MAX_PATCH_BYTES
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.fixes.changed_patch import ChangedPatch
from ecgen.fixes.new_patch import NewPatch
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.patch import Patch
from ecgen.publish.writing import content_of
from ecgen.workspace.revision import Place, Revision
from ecgen.workspace.users import users_among, users_elsewhere, users_in


def read_patch(argument: str, revisions: Sequence[Revision]) -> NewPatch:
    """A bare name is looked up as EasyBuild would."""
    path = Path(argument)
    if path.name == argument and not path.exists():
        path = next((copy for revision in revisions for copy in revision.finder.copies(argument)), path)
    content = read_bytes(path, MAX_PATCH_BYTES)
    diffs = Patch.parse(content).files
    if not re.fullmatch(PATCH_NAME, path.name):
        cause = "EasyBuild needs a name that ends in .patch, with no blanks or shell characters; rename it"
        raise EcgenError(cause, path)
    if not any(diff.hunks for diff in diffs):
        raise EcgenError("is not a patch: it holds no unified diff", path)
    # EasyBuild finds the level from a file that exists.
    level = int(diffs[0].path.startswith("b/")) if all(diff.creates for diff in diffs) else None
    return NewPatch(path.name, content, level)


def for_patch(patch: NewPatch, revision: Revision) -> Proposal:
    """What the patch means for this easyconfig, with the reason to give if there is no better."""
    if patch.name in revision.patch_names:
        checksums = revision.easyconfig.checksums_of(patch.name)
        if not checksums:
            revision.warnings.append(f"{patch.name} is listed, but without a checksum; `ecgen check --fix` adds that")
        elif sha256(patch.content) not in checksums:
            return Proposal(ChangedPatch(patch.name, patch.content), "Its content has changed")
    files = dict.fromkeys(diff.likely_path for diff in Patch.parse(patch.content).files[:3])
    return Proposal(patch, f"Changes {', '.join(files)}")


def with_other_users(revisions: Sequence[Revision], patches: Sequence[NewPatch], reason: str) -> list[Revision]:
    """A patch whose content is new breaks each easyconfig that still has its old checksum."""
    by_path = {revision.place.path: revision for revision in revisions}
    for patch in patches:
        for user in _other_users(patch, revisions):
            earlier = by_path.get(user.place.path)
            revision = earlier if earlier and patch.name in earlier.patch_names else user
            if earlier and earlier is not revision and earlier.changes:
                cause = f"lists {patch.name} in more than one place; `ecgen check --fix` renews the checksums"
                raise EcgenError(cause, user.place.path)
            by_path[user.place.path] = revision
            proposal = for_patch(patch, revision)
            if not any(patch.name in other.finder.planned for other in _in_same_folder(user, revisions)):
                proposal = proposal._replace(fix=ChangedPatch(patch.name, patch.content, is_beside=False))
                revision.excused.append(patch.name)  # its file gets the content only with this commit
            Policy().follow([proposal._replace(reason=reason or proposal.reason, certainty=Certainty.ASKED)], revision)
    return list(by_path.values())


def _other_users(patch: NewPatch, revisions: Sequence[Revision]) -> Iterator[Revision]:
    """The easyconfigs that take the same file as those that get the patch, and list it with another checksum."""
    takers = [revision for revision in revisions if patch.name in revision.finder.planned]
    is_renewed = any(patch.name in revision.renewed for revision in takers)
    for folder, taker in {revision.place.path.parent: revision for revision in takers}.items():
        file = folder / patch.name
        far = users_among(users_elsewhere(file), patch.name) if is_renewed else ()
        for user in chain(users_in(folder, patch.name), far):
            if isinstance(user, EcgenError):
                if content_of(file) not in (None, patch.content):
                    raise EcgenError(f"is not replaced, since a file that may list it cannot be read: {user}", file)
                taker.warnings.append(f"not rehashed, if it lists {patch.name}: {user}")
            elif (checksums := user.checksums_of(patch.name)) and sha256(patch.content) not in checksums:
                path = user.path.resolve()
                yield Revision(taker.workspace, Place(path, path, user.text), user)


def _in_same_folder(user: Revision, revisions: Sequence[Revision]) -> list[Revision]:
    return [revision for revision in revisions if revision.place.path.parent == user.place.path.parent]
