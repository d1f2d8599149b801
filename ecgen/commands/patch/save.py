"""`ecgen patch save`: the changes of a working tree become a patch, in each easyconfig that it is for."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.options import Many, PathLike, open_workspace, path_of, reason_of
from ecgen.commands.patch.litter import refuse_mixed_work, stage_work
from ecgen.commands.patch.session import LastSave, PatchSession, Users, leftover, revision_of, users_of
from ecgen.commands.remove import release_patch
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import sha256
from ecgen.fixes.patch import compose_patch
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.apply import PatchedSource, PatchResult, is_reversal
from ecgen.patches.diff import NO_FILE, Patch, decode, encode, prose_of, renamed_diff, with_diff
from ecgen.patches.source import Source, Unpacked
from ecgen.publish.atomic import content_of
from ecgen.publish.history import enclosing_checkout, is_committed
from ecgen.publish.patch_tree import ChangedFile, WorkingTree
from ecgen.results import Change, EditResult
from ecgen.software import software_of
from ecgen.text import listing, slug
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import apply_series, attempt, is_patched_from_above, within_source


class Saved(NamedTuple):
    """The patch that was made of a working tree."""

    spec: PatchSpec
    content: bytes
    old_name: str | None  # of the patch that was opened
    reason: str


def list_patch(saved: Saved, revision: Revision, is_opened: bool) -> None:
    """In the place of the old one or of its conflict, or else after each patch that it may build on."""
    name, old_name = saved.spec.name, saved.old_name
    if name == old_name:
        revision.finder.planned[name] = saved.content
        revision.renewed_patches.append(name)
    else:
        revision.place_file(name, saved.content)

    if old_name not in revision.patch_names:
        if conflict := revision.conflict_over(old_name or ""):
            revision.list_mended_patch(conflict, name, saved.content, saved.spec.level)
        else:
            revision.list_patch(name, saved.content, saved.spec.level, is_on_top=True)
        revision.changes.append(Change.of("patch", name, saved.reason))
    elif name != old_name:
        revision.draft.swap_patch(str(old_name), name, sha256(saved.content), saved.spec.level)
        revision.changes.append(Change.of("patch", name, saved.reason))
        revision.changes.append(Change.of("dropped-patch", str(old_name), f"Replaced by {name}"))
    elif is_opened or revision.easyconfig.checksums_of(name):
        revision.draft.replace_patch(name, name, sha256(saved.content))
        revision.changes.append(Change.of("changed-patch", name, saved.reason))


def refuse_broken_series(saved: Saved, revision: Revision, pristine: Source) -> None:
    """Refuse unless each patch that applied before still does, on each architecture."""
    place, name = revision.destination, saved.spec.name
    old = revision.draft.original
    old_finder = revision.workspace.finder(old, place.path.parent, place.origin.parent)
    for arch_patches in _patches_by_arch(revision):
        specs = [*revision.easyconfig.patches, *arch_patches]
        results = apply_series(revision.easyconfig, revision.finder, pristine, specs).results
        failing = {other: result.problem for other, result in results.items() if result.problem}
        if name in failing:
            cause = f"{name} would not apply after the patches before it here: {failing[name]}"
            raise EcgenError(f"{cause}; --name saves it for the opened easyconfig alone", place.origin)
        if failing:
            before = apply_series(old, old_finder, pristine, [*old.patches, *arch_patches]).results
            if broken := next((other for other in failing if not before[other].problem), None):
                advice = "Open the easyconfig without --patch to put the change on top"
                if any(spec.name == broken for spec in arch_patches):
                    advice = "Only some architectures have that patch, and it comes last"
                cause = f"{broken} would no longer apply after this change: {failing[broken]}"
                raise EcgenError(f"{cause}. {advice}", place.origin)
            revision.warnings.append(f"still does not apply: {listing(failing)}")
        names = [spec.name for spec in specs if not spec.is_copied]
        if untried := [other for other in names if other not in results or results[other].doubt]:
            revision.warnings.append(f"not tried with this change: {listing(untried)}")


def _patches_by_arch(revision: Revision) -> list[list[PatchSpec]]:
    """List the patches that each architecture has on top of the common ones, beginning with none."""
    by_arch: dict[str, list[PatchSpec]] = {"": []}
    if revision.arch_blocks and revision.easyconfig.whole_file is revision.easyconfig:
        for arch, entry in revision.arch_blocks.additions():
            if isinstance(entry, PatchSpec):
                by_arch.setdefault(arch, []).append(entry)
    return list(by_arch.values())


class Edits:
    """All that differs from the base of the working tree, be it committed, staged or neither."""

    def __init__(self, tree: WorkingTree, opened: PatchSession, easyconfig: Easyconfig) -> None:
        self._tree = tree
        self._opened = opened
        self._easyconfig = easyconfig
        self.left_out = stage_work(tree, opened.touched)
        self.files = tree.changes_since(opened.base)
        self._base = PatchedSource(self._source_without(self.files))

    def pristine(self) -> Unpacked:
        """The source with no patch at all."""
        return self._source_without(self._tree.changes_since(self._opened.pristine))

    def _source_without(self, changes: Mapping[str, ChangedFile]) -> Unpacked:
        originals = {path: file.before for path, file in changes.items()}
        return Unpacked(self._tree.root, software_of(self._easyconfig).layout, self._opened.top_name, originals)

    def refuse_what_no_patch_holds(self) -> None:
        opened, root = self._opened, self._tree.root
        if not self.files:
            raise EcgenError(f"has no changes to save{self._why_none()}", root)
        for path, (before, after, is_plain) in self.files.items():
            if not is_plain and (before is not None or after is None):
                raise EcgenError("is or was a link or a checkout, which cannot be saved; undo that change", root / path)
            if b"\0" in (before or b"") + (after or b"") and before != after:
                raise EcgenError("is a binary file, which GNU patch cannot change; undo that change", root / path)
            if marker := leftover(path, before or b"", after or b"", opened.content, path in opened.marked):
                cause = "has a conflict marker left; keep the lines that you want, and delete the markers"
                raise EcgenError(cause, root / path, marker.line)
        refuse_mixed_work(root, self.files, self.left_out)

    @property
    def warnings(self) -> list[str]:
        if not self.left_out:
            return []
        return [f"not saved, as a program seems to have left it: {listing(self.left_out)}; `git add -f` takes it in"]

    def _why_none(self) -> str:
        name = self._opened.name
        if self.left_out:
            return f"; {self.warnings[0]}"
        if any(patch.name == name for patch in self._easyconfig.patches):
            return f"; `ecgen remove --patch {name}` takes a patch out"
        return f"; if the source needs nothing of {name}, just delete this folder" if name else ""

    def is_made_by(self, content: bytes, spec: PatchSpec) -> bool:
        """Whether that patch makes these files, without fuzz."""
        trial = self._attempt(content, spec)
        return not trial.has_fuzz and not self._flaw(trial)

    def refuse_unless_made_by(self, content: bytes, spec: PatchSpec) -> None:
        """The diff is proven already, but GNU patch may find another in the text above it."""
        if flaw := self._flaw(self._attempt(content, spec)):
            cause = f"GNU patch takes a part of the description of {self._opened.name} for a diff: {flaw}"
            raise EcgenError(f"{cause}. Copy your changes to a folder that is opened without --patch", self._tree.root)

    def changes_modes_as(self, content: bytes) -> bool:
        ours = self._tree.diff_since(self._opened.base, "", ("a/", "b/"))
        modes = re.compile(rb"(?m)^new (?:mode [0-9]+|file mode 100755)")
        return sorted(modes.findall(ours)) == sorted(modes.findall(content))

    def diff(self, listed: PatchSpec | None) -> tuple[str, PatchSpec]:
        """For the entry that the patch has, or else for a new one, which states a level if eb would guess wrongly."""
        for spec in [listed] if listed else [PatchSpec(""), PatchSpec("", level=1)]:
            diff = self._diff(spec)
            flaw = self._flaw(self._attempt(encode(diff), spec))
            if not flaw:
                return diff, spec
        advice = "; --name saves a new patch in its place" if listed else ""
        raise EcgenError(f"its changes do not make a patch that eb applies: {flaw}{advice}", self._tree.root)

    def _diff(self, spec: PatchSpec) -> str:
        start = self._base.start_folder(within_source(spec, self._easyconfig).subdir)
        if start and (outside := [path for path in self.files if not path.startswith(f"{start}/")]):
            cause = f"lies outside {start}, where this patch is applied; --name saves a new one in its place"
            raise EcgenError(cause, self._tree.root / outside[0])
        level = 1 if spec.level is None else spec.level
        top = f"{self._opened.top_name}/" if is_patched_from_above(spec, self._easyconfig) else ""
        prefixes = ("a/" * level + top, "b/" * level + top)
        diff = decode(self._tree.diff_since(self._opened.base, start, prefixes, is_reversal(spec.options.split())))
        for path, text in self._opened.unseen.items():
            diff += renamed_diff(Patch.parse(text).files[0], path.removeprefix(f"{start}/"), prefixes)
        return _with_file_names(diff)

    def _attempt(self, content: bytes, listed: PatchSpec) -> PatchResult:
        return attempt(self._base, Patch.parse(content), listed, self._easyconfig)

    def _flaw(self, trial: PatchResult) -> str | None:
        if trial.problem or trial.doubt:
            return trial.problem or trial.doubt
        for path in sorted({*self.files, *trial.changed} - set(trial.unverified)):
            file = self.files.get(path)
            if file is None or (file.is_plain and trial.changed.get(path, file.before) != file.after):
                return f"it would not give {path} as it is here"
        return None


def _with_file_names(diff: str) -> str:
    """Give a diff without hunks, as of a mode, the `---` and `+++` lines by which eb knows a patch."""
    if "\n+++ " in diff:
        return diff
    *_, names = re.findall(r"(?m)^diff --git (.*)", diff)
    old, new = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    last_file = diff.rpartition("diff --git ")[2]
    old = NO_FILE if "\nnew file mode" in last_file else old
    new = NO_FILE if "\ndeleted file mode" in last_file else new
    return f"{diff}--- {old}\t\n+++ {new}\t\n"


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
    opened, tree = PatchSession.read(root), WorkingTree(root)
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


def _is_own_name(name: str, opened: PatchSession, revision: Revision) -> bool:
    """Whether `--name` means the patch of this folder, as when the same command is given again."""
    subject = _subject(opened, revision, name, "")
    return subject == opened.subject or revision.software.patch_name(opened.version, subject) == opened.name


def _note_save(saved: Saved, name: str | None, opened: PatchSession, revision: Revision, root: Path) -> None:
    """Let the folder be edited and saved again."""
    subject = opened.subject if name is None else _subject(opened, revision, name, "")
    is_own = opened.has_own_description or not prose_of(Patch.parse(opened.content))
    save = LastSave(os.fsencode(revision.destination.path), saved.spec.name, saved.content, subject, is_own)
    replace(opened, last_save=save).write(root)


def _root_of(folder: Path) -> Path:
    if not folder.is_dir():
        raise EcgenError("no such folder", folder)
    root = enclosing_checkout(folder)
    return root if root and PatchSession.is_in(root) else folder


def _refuse_if_outdated(opened: PatchSession, revision: Revision, root: Path) -> None:
    place = revision.destination
    if place.path.is_relative_to(root):
        raise EcgenError("the result would go into the source; run this in another folder, or pass --repo", root)
    if revision.easyconfig.version != opened.version:
        raise EcgenError(f"is no longer of version {opened.version}, whose source is in {root}", place.origin)
    found = revision.finder.read(opened.name) if opened.name else None
    if found is not None and sha256(found) not in (opened.found_sha256, sha256(opened.content)):
        path = next(revision.finder.copies(str(opened.name)))
        raise EcgenError(f"has changed since it was opened in {root}, and that change would be lost", path)


def _listed(opened: PatchSession, revision: Revision) -> PatchSpec | None:
    return next((spec for spec in revision.easyconfig.patches if spec.name == opened.name), None)


def _is_as_listed(edits: Edits, opened: PatchSession, revision: Revision) -> bool:
    """Then a new diff would only change line numbers, and a checksum in every easyconfig."""
    spec = _listed(opened, revision)
    if spec is None or revision.finder.read(spec) != opened.content:
        return False
    if sha256(opened.content) not in revision.easyconfig.checksums_of(spec.name):
        return False
    return edits.is_made_by(opened.content, spec) and edits.changes_modes_as(opened.content)


def _patch_of(
    edits: Edits, opened: PatchSession, revision: Revision, name: str | None, reason: str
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
        content = compose_patch(revision, [reason], diff)
    elif prose_of(old) or (opened.name and not reason):
        content = with_diff(old, diff)
    else:
        content = compose_patch(revision, [why], diff)
    edits.refuse_unless_made_by(content, spec)

    if is_new:
        spec = spec._replace(name=revision.free_name([_subject(opened, revision, name, reason)], content))
    else:
        spec = spec._replace(name=str(opened.name))
        _refuse_to_replace_another(revision.destination.path.with_name(spec.name), opened)
    if users.elsewhere and not is_new:
        cause = f"{listing(users.elsewhere)}, in another folder, still has the old checksum of {opened.name}"
        revision.warnings.append(f"{cause}; `ecgen add --patch` renews it")
    return Saved(spec, content, opened.name, why), users.beside


def _refuse_to_replace_another(path: Path, opened: PatchSession) -> None:
    """The patch may have been opened from another folder, under the name of a file that is here."""
    if content_of(path) not in (None, opened.content) and not is_committed(path):
        raise EcgenError("is not the patch that was opened, and git does not have it; --name saves a new one", path)


def _subject(opened: PatchSession, revision: Revision, name: str | None, reason: str) -> str:
    """The part of a new patch's name that says what it does."""
    if name is None and opened.name:
        name = re.sub(r"\.(patch|diff)\b.*", "", os.path.basename(opened.name))
    if name is None:
        name = "-".join(reason.lower().split()[:_WORDS_IN_NAME])
    if subject := slug(revision.software.subject_of(name))[:100]:
        return subject
    raise EcgenError("a new patch needs a name: pass --name SLUG, such as fix-test_ops-on-arm")
