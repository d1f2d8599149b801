"""`ecgen patch save`: the changes of a working tree become a patch, in each easyconfig that it is for."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.options import Many, PathLike, open_workspace, path_of, reason_of
from ecgen.commands.patch.session import LastSave, PatchSession, easyconfigs_listing, revision_of
from ecgen.commands.patch_users import release_patch, users_elsewhere
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import sha256
from ecgen.fixes.patch import compose_patch
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.apply import PatchedSource, PatchResult, is_reversal
from ecgen.patches.diff import NO_FILE, Patch, decode, encode, prose_of, renamed_diff, with_diff
from ecgen.patches.source import Source, Unpacked
from ecgen.publish.atomic import content_of
from ecgen.publish.history import is_committed
from ecgen.publish.patch_tree import EDITOR_LITTER, ChangedFile, WorkingTree
from ecgen.publish.repository import enclosing_checkout
from ecgen.results import Change, EditResult
from ecgen.software import software_of
from ecgen.text import listing, slug
from ecgen.workspace.revision import Destination, Revision
from ecgen.workspace.series import apply_series, attempt, is_patched_from_above, within_source

_WORDS_IN_NAME = 6  # of a reason that has to serve as a name
_LABELLED_MARKER = re.compile(rb"(?m)^(?:<{7}|\|{7}|>{7})(?: .*)?\r?$")  # >>>>>>> the patch
_ANY_MARKER = re.compile(rb"(?m)^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7})\r?$")  # =======
# Each pattern is for one part of a path. Where one of these lies, a build has made files of any name.
_SIGNS_OF_A_BUILD = (
    *("config.log", "config.status", "configure.log", "autom4te.cache", "MYMETA.*"),
    *("CMakeCache.txt", "CMakeFiles", "build.ninja", "meson-logs", "*.egg-info", "*.o", "*.lo", ".rustc_info.json"),
)
_OUTPUT = ("*.log", "nohup.out", "a.out", "slurm-*.out", "*.pyc", "test-reports", ".coverage", ".hypothesis")
_TEMPLATE_SUFFIXES = (".in", ".ac", ".cmakein")
_LITTER_ADVICE = "`git add -f` what belongs in the patch, and delete or undo the rest"


class _SavedPatch(NamedTuple):
    """The patch that was made of a working tree."""

    spec: PatchSpec
    content: bytes
    old_name: str | None  # of the patch that was opened
    reason: str


class _Users(NamedTuple):
    """The other easyconfigs that list a patch. Only those of the same version can take its new text."""

    beside: list[Revision]  # of the same version, in the folder of the result
    elsewhere: list[str]  # of the same version, with a copy of their own
    of_old_text: list[str]  # of other versions, or out of this edit's reach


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
    root = _find_session_root(Path(folder))
    session, tree = PatchSession.read(root), WorkingTree(root)
    if robot_paths is None and session.robot_paths is not None:
        robot_paths = list(map(os.fsdecode, session.robot_paths))
    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths)
    with locked_easyconfigs(workspace, session.after_last_save().path, delivery) as paths:
        session = session.after_last_save()  # only now is a killed run taken back
        revision = revision_of(workspace, paths, delivery.repo, session.extension)
        _refuse_if_outdated(session, revision, root)
        if name is not None and _is_own_name(name, session, revision):
            name = None
        reason = reason_of(reason)
        with tree.scratch_index():
            edits = _Edits(tree, session, revision.easyconfig)
            edits.refuse_what_no_patch_holds()
            revision.warnings += edits.warnings
            is_described_anew = bool(reason) and session.has_own_description
            if name is None and not is_described_anew and _is_as_listed(edits, session, revision):
                return deliver([revision], delivery)
            saved, users = _make_patch(edits, session, revision, name, reason)
            pristine = edits.pristine()

        revisions = [revision, *users]
        for user in revisions:
            _list_patch(saved, user, is_opened=user is revision)
            _refuse_broken_series(saved, user, pristine)
        if session.name:
            release_patch(session.name, revisions)
        if not dry_run:
            _note_save(saved, name, session, revision, root)
        return deliver(revisions, delivery)


def _find_session_root(folder: Path) -> Path:
    if not folder.is_dir():
        raise EcgenError("no such folder", folder)
    root = enclosing_checkout(folder)
    return root if root and PatchSession.is_in(root) else folder


def _refuse_if_outdated(session: PatchSession, revision: Revision, root: Path) -> None:
    place = revision.destination
    if place.path.is_relative_to(root):
        raise EcgenError("the result would go into the source; run this in another folder, or pass --repo", root)
    if revision.easyconfig.version != session.version:
        raise EcgenError(f"is no longer of version {session.version}, whose source is in {root}", place.origin)
    content_now = revision.finder.read(session.name) if session.name else None
    if content_now is not None and sha256(content_now) not in (session.found_sha256, sha256(session.content)):
        path = next(revision.finder.copies(str(session.name)))
        raise EcgenError(f"has changed since it was opened in {root}, and that change would be lost", path)


def _is_own_name(name: str, session: PatchSession, revision: Revision) -> bool:
    """Whether `--name` means the patch of this folder, as when the same command is given again."""
    subject = _patch_subject(session, revision, name, "")
    return subject == session.subject or revision.software.patch_name(session.version, subject) == session.name


def _listed_spec(session: PatchSession, revision: Revision) -> PatchSpec | None:
    return next((spec for spec in revision.easyconfig.patches if spec.name == session.name), None)


def _is_as_listed(edits: _Edits, session: PatchSession, revision: Revision) -> bool:
    """Whether the listed patch makes these changes already. A new diff would only renew lines and checksums."""
    spec = _listed_spec(session, revision)
    if spec is None or revision.finder.read(spec) != session.content:
        return False
    if sha256(session.content) not in revision.easyconfig.checksums_of(spec.name):
        return False
    return edits.is_made_by(session.content, spec) and edits.changes_modes_as(session.content)


def _make_patch(
    edits: _Edits, session: PatchSession, revision: Revision, name: str | None, reason: str
) -> tuple[_SavedPatch, list[Revision]]:
    """Return the patch of the working tree, and the other easyconfigs that get it."""
    users = _Users([], [], [])
    if session.name and name is None:
        users = _find_users(session.name, revision)
    listed = _listed_spec(session, revision)
    is_plain_file = re.fullmatch(PATCH_NAME, session.name or "") and not (listed and listed.location)
    is_new = name is not None or bool(users.of_old_text) or not is_plain_file

    diff, spec = edits.diff(None if is_new else listed)
    why = reason or f"Changes {listing(edits.files)}"
    old = Patch.parse(session.content)
    if users.of_old_text:
        content = with_diff(old, diff, f"Made for {revision.software.name} {session.version} from {session.name}")
        others = listing(dict.fromkeys(users.of_old_text), 2)
        revision.warnings.append(f"{session.name} stays as it is, for {others}")
    elif reason and session.has_own_description:
        content = compose_patch(revision, [reason], diff)
    elif prose_of(old) or (session.name and not reason):
        content = with_diff(old, diff)
    else:
        content = compose_patch(revision, [why], diff)
    edits.refuse_unless_made_by(content, spec)

    if is_new:
        spec = spec._replace(name=revision.free_name([_patch_subject(session, revision, name, reason)], content))
    else:
        spec = spec._replace(name=str(session.name))
        _refuse_to_replace_another(revision.destination.path.with_name(spec.name), session)
    if users.elsewhere and not is_new:
        cause = f"{listing(users.elsewhere)}, in another folder, still has the old checksum of {session.name}"
        revision.warnings.append(f"{cause}; `ecgen add --patch` renews it")
    return _SavedPatch(spec, content, session.name, why), users.beside


def _find_users(name: str, revision: Revision) -> _Users:
    users, own = _Users([], [], []), revision.easyconfig
    takers = users_elsewhere(revision.destination.path.with_name(name))
    for user in easyconfigs_listing(name, revision):
        path = Path(str(user.path)).resolve()
        is_own_file = path.name == revision.destination.path.name
        if isinstance(user, EcgenError):
            if not is_own_file:
                users.of_old_text.append(f"{path.name} (which may list it, and cannot be read)")
        elif (user.name, user.version) != (own.name, own.version) or path in takers:
            users.of_old_text.append(path.name)
        elif is_own_file:
            continue
        elif path.parent == revision.destination.path.parent:
            users.beside.append(Revision(revision.workspace, Destination(path, path, user.text), user))
        else:
            users.elsewhere.append(path.name)
    users.of_old_text.extend(_released_users(name, revision))
    return users


def _released_users(name: str, revision: Revision) -> Iterator[str]:
    """Name upstream's easyconfigs of other versions that list the patch. They need not be on this machine."""
    knowledge = revision.workspace.knowledge
    for version in knowledge.versions if revision.software.has_knowledge else ():
        if version != revision.easyconfig.version:
            yield from (
                observation.file
                for observation in knowledge.observed(version).easyconfigs
                if name in observation.patches
            )


def _refuse_to_replace_another(path: Path, session: PatchSession) -> None:
    """Keep a file that only shares its name with a patch that was opened from another folder."""
    if content_of(path) not in (None, session.content) and not is_committed(path):
        raise EcgenError("is not the patch that was opened, and git does not have it; --name saves a new one", path)


def _patch_subject(session: PatchSession, revision: Revision, name: str | None, reason: str) -> str:
    """Return the part of a new patch's name that says what it does."""
    if name is None and session.name:
        name = re.sub(r"\.(patch|diff)\b.*", "", os.path.basename(session.name))
    if name is None:
        name = "-".join(reason.lower().split()[:_WORDS_IN_NAME])
    if subject := slug(revision.software.subject_of(name))[:100]:
        return subject
    raise EcgenError("a new patch needs a name: pass --name SLUG, such as fix-test_ops-on-arm")


def _list_patch(saved: _SavedPatch, revision: Revision, is_opened: bool) -> None:
    """List the patch in the place of the old one or of its conflict, or else after each that it may build on."""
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
        revision.draft.rehash_patch(name, sha256(saved.content))
        revision.changes.append(Change.of("changed-patch", name, saved.reason))


def _refuse_broken_series(saved: _SavedPatch, revision: Revision, pristine: Source) -> None:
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


def _note_save(saved: _SavedPatch, name: str | None, session: PatchSession, revision: Revision, root: Path) -> None:
    """Let the folder be edited and saved again."""
    subject = session.subject if name is None else _patch_subject(session, revision, name, "")
    is_own = session.has_own_description or not prose_of(Patch.parse(session.content))
    save = LastSave(os.fsencode(revision.destination.path), saved.spec.name, saved.content, subject, is_own)
    replace(session, last_save=save).write(root)


class _Edits:
    """All that differs from the base of the working tree, be it committed, staged or neither."""

    def __init__(self, tree: WorkingTree, session: PatchSession, easyconfig: Easyconfig) -> None:
        self._tree = tree
        self._session = session
        self._easyconfig = easyconfig
        self.left_out = _stage_work(tree, session.touched)
        self.files = tree.changes_since(session.base)
        self._base = PatchedSource(self._source_without(self.files))

    def pristine(self) -> Unpacked:
        """Return the source with no patch at all."""
        return self._source_without(self._tree.changes_since(self._session.pristine))

    def _source_without(self, changes: Mapping[str, ChangedFile]) -> Unpacked:
        originals = {path: file.before for path, file in changes.items()}
        return Unpacked(self._tree.root, software_of(self._easyconfig).layout, self._session.top_name, originals)

    def refuse_what_no_patch_holds(self) -> None:
        session, root = self._session, self._tree.root
        if not self.files:
            raise EcgenError(f"has no changes to save{self._advice_without_changes()}", root)
        for path, (before, after, is_plain) in self.files.items():
            if not is_plain and (before is not None or after is None):
                raise EcgenError("is or was a link or a checkout, which cannot be saved; undo that change", root / path)
            if b"\0" in (before or b"") + (after or b"") and before != after:
                raise EcgenError("is a binary file, which GNU patch cannot change; undo that change", root / path)
            if line := _leftover_marker_line(before or b"", after or b"", session.content, path in session.marked):
                cause = "has a conflict marker left; keep the lines that you want, and delete the markers"
                raise EcgenError(cause, root / path, line)
        _refuse_mixed_work(root, self.files, self.left_out)

    @property
    def warnings(self) -> list[str]:
        if not self.left_out:
            return []
        return [f"not saved, as a program seems to have left it: {listing(self.left_out)}; `git add -f` takes it in"]

    def _advice_without_changes(self) -> str:
        name = self._session.name
        if self.left_out:
            return f"; {self.warnings[0]}"
        if any(patch.name == name for patch in self._easyconfig.patches):
            return f"; `ecgen remove --patch {name}` takes a patch out"
        return f"; if the source needs nothing of {name}, just delete this folder" if name else ""

    def is_made_by(self, content: bytes, spec: PatchSpec) -> bool:
        """Whether that patch makes these files, without fuzz."""
        result = self._attempt(content, spec)
        return not result.has_fuzz and not self._find_flaw(result)

    def refuse_unless_made_by(self, content: bytes, spec: PatchSpec) -> None:
        """Refuse a patch in whose description GNU patch finds another diff than the proven one."""
        if flaw := self._find_flaw(self._attempt(content, spec)):
            cause = f"GNU patch takes a part of the description of {self._session.name} for a diff: {flaw}"
            raise EcgenError(f"{cause}. Copy your changes to a folder that is opened without --patch", self._tree.root)

    def changes_modes_as(self, content: bytes) -> bool:
        ours = self._tree.diff_since(self._session.base, "", ("a/", "b/"))
        modes = re.compile(rb"(?m)^new (?:mode [0-9]+|file mode 100755)")
        return sorted(modes.findall(ours)) == sorted(modes.findall(content))

    def diff(self, listed: PatchSpec | None) -> tuple[str, PatchSpec]:
        """Write the diff for the patch's entry, or for a new one, which states a level if eb would guess wrongly."""
        for spec in [listed] if listed else [PatchSpec(""), PatchSpec("", level=1)]:
            diff = self._diff(spec)
            flaw = self._find_flaw(self._attempt(encode(diff), spec))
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
        top = f"{self._session.top_name}/" if is_patched_from_above(spec, self._easyconfig) else ""
        prefixes = ("a/" * level + top, "b/" * level + top)
        diff = decode(self._tree.diff_since(self._session.base, start, prefixes, is_reversal(spec.options.split())))
        for path, text in self._session.unseen.items():
            diff += renamed_diff(Patch.parse(text).files[0], path.removeprefix(f"{start}/"), prefixes)
        return _with_file_names(diff)

    def _attempt(self, content: bytes, listed: PatchSpec) -> PatchResult:
        return attempt(self._base, Patch.parse(content), listed, self._easyconfig)

    def _find_flaw(self, result: PatchResult) -> str | None:
        if result.problem or result.doubt:
            return result.problem or result.doubt
        for path in sorted({*self.files, *result.changed} - set(result.unverified)):
            file = self.files.get(path)
            if file is None or (file.is_plain and result.changed.get(path, file.before) != file.after):
                return f"it would not give {path} as it is here"
        return None


def _stage_work(tree: WorkingTree, patched_files: Collection[str]) -> list[str]:
    """Stage the user's changes, and return the new files that are left out.

    What was given to `git add` is always work, as are `patched_files`, those of the opened patch. Where the signs of
    an editor's or a build's litter disagree about another file, this refuses.
    """
    tree.mark_for_adding(patched_files)
    new_files = [path for path in tree.untracked_files() if not _matches(path, EDITOR_LITTER)]
    ignored = set(tree.ignored_files())
    signs = [path for path in new_files if _matches(path, _SIGNS_OF_A_BUILD)]
    unknown = [path for path in new_files if not _matches(path, (*_SIGNS_OF_A_BUILD, *_OUTPUT))]
    work = [path for path in unknown if path not in ignored]
    if signs:
        edited = [path for path in tree.unstaged_files() if path not in patched_files]
        if doubtful := work + [path for path in edited if _has_template(tree.root / path)]:
            cause = f"a build has run here, as {signs[0]} shows, and may have written {listing(doubtful)}"
            raise EcgenError(f"{cause}; {_LITTER_ADVICE}", tree.root)
    elif doubtful := [path for path in unknown if path in ignored]:
        raise EcgenError(f"git ignores {listing(doubtful)}, which may be your work; {_LITTER_ADVICE}", tree.root)
    tree.stage_changes(work)
    return sorted(set(new_files) - set(work))


def _refuse_mixed_work(root: Path, changes: Mapping[str, ChangedFile], left_out: Sequence[str]) -> None:
    """Refuse changes that need a file which is left out, or that a tool wrote for this very folder."""
    for path, change in changes.items():
        old_lines = set((change.before or b"").splitlines())
        added = os.fsdecode(b"\n".join(line for line in (change.after or b"").splitlines() if line not in old_lines))
        if str(root) in added:
            cause = "has gained the path of this folder, which no other machine has; undo that, or delete the file"
            raise EcgenError(cause, root / path)
        words = {*re.findall(r"[\w.+-]+", added), *re.findall(r"\w+", added)}
        if needed := [other for other in left_out if _name_in_code(other) in words]:
            raise EcgenError(f"names {listing(needed)}, which would not be saved; {_LITTER_ADVICE}", root / path)


def _matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(part, pattern) for pattern in patterns for part in path.split("/"))


def _has_template(file: Path) -> bool:
    return any(file.with_name(file.name + suffix).exists() for suffix in _TEMPLATE_SUFFIXES)


def _name_in_code(path: str) -> str:
    """Return the word by which other code would use a file. Python imports one without its suffix."""
    return PurePosixPath(path).name.removesuffix(".py")


def _leftover_marker_line(before: bytes, after: bytes, patch: bytes, was_marked: bool) -> int | None:
    """Find the first conflict marker that neither the source nor the old patch accounts for.

    Seven `=` also underline a heading, so they count only in a file that has had a conflict.
    """
    pattern = _ANY_MARKER if was_marked else _LABELLED_MARKER
    added_by_patch = b"\n".join(re.findall(rb"(?m)^\+(.*)", patch))
    expected = pattern.findall(before) + pattern.findall(added_by_patch)
    for match in pattern.finditer(after):
        if match[0] not in expected:
            return after.count(b"\n", 0, match.start()) + 1
        expected.remove(match[0])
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
