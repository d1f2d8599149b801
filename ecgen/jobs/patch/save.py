"""`ecgen patch save`: the changes of a working tree become a patch, in each easyconfig that it is for."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ecgen.easyconfig.model import PatchSpec
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import sha256
from ecgen.fixes.new_patch import described
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.options import Many, PathLike, open_workspace, path_of, reason_of
from ecgen.jobs.patch.diffing import Edits
from ecgen.jobs.patch.listing import Saved, list_patch, refuse_broken_series
from ecgen.jobs.patch.opened import LastSave, Opened
from ecgen.jobs.patch.subject import revision_of
from ecgen.jobs.patch.users import Users, users_of
from ecgen.jobs.remove.leftovers import release_patch
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.patch import Patch
from ecgen.patches.prose import prose_of, with_diff
from ecgen.publish.history import enclosing_checkout, is_committed
from ecgen.publish.working_tree import WorkingTree
from ecgen.publish.writing import content_of
from ecgen.results import EditResult
from ecgen.text import listing, slug
from ecgen.workspace.revision import Revision

_WORDS_IN_NAME = 6  # of a reason that has to serve as a name


@plain_errors()
def save_patch(
    folder: PathLike,
    *,
    name: str | None = None,
    reason: str | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    root = _root_of(Path(folder))
    opened, tree = Opened.read(root), WorkingTree(root)
    if robot_paths is None and opened.robot_paths is not None:
        robot_paths = list(map(os.fsdecode, opened.robot_paths))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths)
    with locked_easyconfigs(workspace, opened.after_last_save().path, delivery) as paths:
        opened = opened.after_last_save()  # only now is a killed run taken back
        revision = revision_of(workspace, paths, delivery.repo, opened.extension)
        _refuse_if_outdated(opened, revision, root)
        if name is not None and _is_own_name(name, opened, revision):
            name = None
        reason = reason_of(reason)
        with tree.scratch_index():
            edits = Edits(tree, opened, revision.easyconfig)
            edits.refuse_what_no_patch_holds()
            revision.warnings += edits.warnings
            is_described_anew = bool(reason) and opened.has_own_description
            if name is None and not is_described_anew and _is_as_listed(edits, opened, revision):
                return deliver([revision], delivery)
            saved, users = _patch_of(edits, opened, revision, name, reason)
            pristine = edits.pristine()

        revisions = [revision, *users]
        for user in revisions:
            list_patch(saved, user, is_opened=user is revision)
            refuse_broken_series(saved, user, pristine)
        if opened.name:
            release_patch(opened.name, revisions)
        if not dry_run:
            _note_save(saved, name, opened, revision, root)
        return deliver(revisions, delivery)


def _is_own_name(name: str, opened: Opened, revision: Revision) -> bool:
    """Whether `--name` means the patch of this folder, as when the same command is given again."""
    subject = _subject(opened, revision, name, "")
    return subject == opened.subject or revision.software.patch_name(opened.version, subject) == opened.name


def _note_save(saved: Saved, name: str | None, opened: Opened, revision: Revision, root: Path) -> None:
    """Let the folder be edited and saved again."""
    subject = opened.subject if name is None else _subject(opened, revision, name, "")
    is_own = opened.has_own_description or not prose_of(Patch.parse(opened.content))
    save = LastSave(os.fsencode(revision.place.path), saved.spec.name, saved.content, subject, is_own)
    replace(opened, last_save=save).write(root)


def _root_of(folder: Path) -> Path:
    if not folder.is_dir():
        raise EcgenError("no such folder", folder)
    root = enclosing_checkout(folder)
    return root if root and Opened.is_in(root) else folder


def _refuse_if_outdated(opened: Opened, revision: Revision, root: Path) -> None:
    place = revision.place
    if place.path.is_relative_to(root):
        raise EcgenError("the result would go into the source; run this in another folder, or pass --repo", root)
    if revision.easyconfig.version != opened.version:
        raise EcgenError(f"is no longer of version {opened.version}, whose source is in {root}", place.origin)
    found = revision.finder.read(opened.name) if opened.name else None
    if found is not None and sha256(found) not in (opened.found_sha256, sha256(opened.content)):
        path = next(revision.finder.copies(str(opened.name)))
        raise EcgenError(f"has changed since it was opened in {root}, and that change would be lost", path)


def _listed(opened: Opened, revision: Revision) -> PatchSpec | None:
    return next((spec for spec in revision.easyconfig.patches if spec.name == opened.name), None)


def _is_as_listed(edits: Edits, opened: Opened, revision: Revision) -> bool:
    """Then a new diff would only change line numbers, and a checksum in every easyconfig."""
    spec = _listed(opened, revision)
    if spec is None or revision.finder.read(spec) != opened.content:
        return False
    if sha256(opened.content) not in revision.easyconfig.checksums_of(spec.name):
        return False
    return edits.is_made_by(opened.content, spec) and edits.changes_modes_as(opened.content)


def _patch_of(
    edits: Edits, opened: Opened, revision: Revision, name: str | None, reason: str
) -> tuple[Saved, list[Revision]]:
    """Also returns the other easyconfigs that get it."""
    users = Users([], [], [])
    if opened.name and name is None:
        users = users_of(opened.name, revision)
    listed = _listed(opened, revision)
    is_plain_file = re.fullmatch(PATCH_NAME, opened.name or "") and not (listed and listed.location)
    is_new = name is not None or bool(users.of_old_text) or not is_plain_file

    diff, spec = edits.diff(None if is_new else listed)
    why = reason or f"Changes {listing(edits.files)}"
    old = Patch.parse(opened.content)
    if users.of_old_text:
        content = with_diff(old, diff, f"Made for {revision.software.name} {opened.version} from {opened.name}")
        others = listing(dict.fromkeys(users.of_old_text), 2)
        revision.warnings.append(f"{opened.name} stays as it is, for {others}")
    elif reason and opened.has_own_description:
        content = described(revision, [reason], diff)
    elif prose_of(old) or (opened.name and not reason):
        content = with_diff(old, diff)
    else:
        content = described(revision, [why], diff)
    edits.refuse_unless_made_by(content, spec)

    if is_new:
        spec = spec._replace(name=revision.free_name([_subject(opened, revision, name, reason)], content))
    else:
        spec = spec._replace(name=str(opened.name))
        _refuse_to_replace_another(revision.place.path.with_name(spec.name), opened)
    if users.elsewhere and not is_new:
        cause = f"{listing(users.elsewhere)}, in another folder, still has the old checksum of {opened.name}"
        revision.warnings.append(f"{cause}; `ecgen add --patch` renews it")
    return Saved(spec, content, opened.name, why), users.beside


def _refuse_to_replace_another(path: Path, opened: Opened) -> None:
    """The patch may have been opened from another folder, under the name of a file that is here."""
    if content_of(path) not in (None, opened.content) and not is_committed(path):
        raise EcgenError("is not the patch that was opened, and git does not have it; --name saves a new one", path)


def _subject(opened: Opened, revision: Revision, name: str | None, reason: str) -> str:
    """The part of a new patch's name that says what it does."""
    if name is None and opened.name:
        name = re.sub(r"\.(patch|diff)\b.*", "", os.path.basename(opened.name))
    if name is None:
        name = "-".join(reason.lower().split()[:_WORDS_IN_NAME])
    if subject := slug(revision.software.subject_of(name))[:100]:
        return subject
    raise EcgenError("a new patch needs a name: pass --name SLUG, such as fix-test_ops-on-arm")
