"""`ecgen patch open`: the source under git, with a commit for each patch, and one patch left uncommitted."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ecgen import progress
from ecgen.commands.options import Many, PathLike, find_easyconfigs, many, open_workspace, path_of
from ecgen.commands.patch.session import PatchSession, as_others_list, conflicts_in, revision_of
from ecgen.easyconfig.model import PatchSpec
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import read_bytes, sha256
from ecgen.patches import gnu_patch
from ecgen.patches.apply import PatchedSource, PatchResult
from ecgen.patches.diff import NO_FILE, Patch, decode, encode, header_names, ignored_change
from ecgen.patches.port import Porter
from ecgen.patches.port.conflicts import with_markers
from ecgen.patches.source import Source, Unpacked, is_git_metadata, is_inside, stays_inside
from ecgen.publish.message import shown
from ecgen.publish.patch_tree import WorkingTree
from ecgen.results import OpenResult, PatchVerdict
from ecgen.text import listing, shell_command
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import attempt, read_patch
from ecgen.workspace.sources import Sources


class Uncommitted(NamedTuple):
    """What `PatchSession` has to know of the patch that is open."""

    unseen: dict[str, bytes]
    touched: tuple[str, ...]
    marked: tuple[str, ...]


class PatchApplier:
    """Each patch is tried on copies first. What is not done is told in the warnings of the revision."""

    def __init__(self, tree: WorkingTree, source: Source, revision: Revision) -> None:
        self._tree = tree
        self._source = PatchedSource(source)  # nothing is kept in it, so it always shows the folder
        self._revision = revision
        self._warnings = revision.warnings

    def commit_each(self, series: Sequence[PatchSpec]) -> list[str]:
        """Apply those of the earlier patches that fit. Returns their names."""
        applied, partial = [], []
        with progress.display.get().counting("Applying patches", len(series)) as advance:
            for spec in series:
                if trial := self._fitting(spec):
                    self._lay(trial)
                    self._tree.commit_files(spec.name, self._touched(trial))
                    applied.append(spec.name)
                    partial += [spec.name] if trial.unverified else []
                advance()
        if partial:
            self._warnings.append(f"applied without the files that this source lacks: {listing(partial, 1)}")
        return applied

    def _fitting(self, spec: PatchSpec) -> PatchResult | None:
        content = self._revision.finder.read(spec)
        if spec.is_copied or content is None:
            cause = "it is a file that eb copies" if spec.is_copied else "its file was not found"
            self._warnings.append(f"{spec.name} is left out: {cause}")
            return None
        trial = self._attempt(spec, read_patch(spec.name, content))
        if problem := trial.problem or trial.doubt:
            self._warnings.append(f"{spec.name} is left out, as it does not apply: {problem}")
            return None
        return trial

    def leave_uncommitted(self, spec: PatchSpec, patch: Patch, old: PatchResult | None) -> Uncommitted:
        trial = self._attempt(spec, patch)
        if trial.doubt:
            raise self._refusal(spec.name, trial.doubt)
        if line := ignored_change(patch):
            self._warnings.append(f"patch ignores `{line[:60]}` in {spec.name}, as the @@ line above does not count it")
        if spec in self._revision.easyconfig.patches and not trial.problem:
            self._lay(trial)  # as in the build
            touched = self._touched(trial)
        else:
            touched = self._fit(spec.name, trial, old)
        self._tree.mark_for_adding(touched)
        unseen = self._unseen(trial)
        if unseen:
            self._warnings.append(f"the source lacks {listing(unseen)}; that part of the patch stays as it is")
        marked = tuple(sorted({conflict.path for conflict in conflicts_in(self._tree.root, touched)}))
        return Uncommitted(unseen, tuple(sorted(touched)), marked)

    def _unseen(self, trial: PatchResult) -> dict[str, bytes]:
        lacking = {path for path in trial.unverified if not self._source.is_file(path)}
        unseen = {path: encode(diff.text) for diff, path in zip(trial.patch.files, trial.paths) if path in lacking}
        if lacking and (len(unseen) != sum(path in lacking for path in trial.paths) or not trial.patch.is_plain):
            cause = f"the source lacks {listing(sorted(lacking))}, so that part of the patch would be lost"
            raise EcgenError(f"{cause}; name a whole source", self._revision.destination.origin)
        return unseen

    def _fit(self, name: str, trial: PatchResult, old: PatchResult | None) -> set[str]:
        """Apply as much as has a sure place. Returns the files that may have changed."""
        porter = Porter(self._source)
        judgement = porter.judge(name, trial, old)
        if judgement.verdict in (PatchVerdict.UPSTREAM, PatchVerdict.GONE):
            self._warnings.append(f"{name} has nothing left to do: {judgement.detail}")
            return set()
        if judgement.verdict is PatchVerdict.CONFLICT:
            return self._mark(name, trial, old, porter)
        if judgement.verdict is PatchVerdict.PORTED:
            self._warnings.append("; ".join(filter(None, [f"{name} is ported, so read it", judgement.detail])))
            trial = self._source.attempt(Patch.parse(encode(judgement.diff)), level=1)
        self._lay(trial)
        return self._touched(trial)

    def _mark(self, name: str, trial: PatchResult, old: PatchResult | None, porter: Porter) -> set[str]:
        blocks = porter.blocks(name, trial, old)
        if not blocks:
            return self._merge(name, trial)
        marked = with_markers(blocks, self._source)
        self._warnings += (f"left out of {name}: {cause}" for cause in dict.fromkeys(marked.left_out))
        deleted = {file.path for file in trial.files if file.diff.new_path == NO_FILE}
        for path, content in marked.contents.items():
            if (
                not is_inside(path)
                or is_git_metadata(path)
                or not stays_inside(self._tree.root / path, self._tree.root)
            ):
                raise self._refusal(name, f"{path} is not in the source")
            self._tree.write(path, None if path in deleted and not content.strip() else content)
        return self._past_links(marked.contents)

    def _merge(self, name: str, trial: PatchResult) -> set[str]:
        """For a patch that the porter cannot take apart."""
        code, said = self._run_patch(trial, "--merge=diff3")
        if code > 1:  # it has stopped halfway, and the rest would be lost
            raise self._refusal(name, f"{said.strip().splitlines()[-1][:200]}. Mend the patch file itself first")
        if missing := gnu_patch.files_not_found(said):
            self._warnings.append(f"left out of {name}: all its changes to {listing(missing)}, which is not there")
        if complaint := gnu_patch.first_complaint(said):
            self._warnings.append(f"left out of {name}: {complaint}")
        self._warnings.append(f"GNU patch has merged what it could of {name}; compare `git diff` with the patch")
        return self._touched(trial)

    def _refusal(self, name: str, cause: str) -> EcgenError:
        return EcgenError(f"{name} cannot be opened: {cause}", self._revision.destination.origin)

    def _attempt(self, listed: PatchSpec, patch: Patch) -> PatchResult:
        trial = self._source.as_meant(attempt(self._source, patch, listed, self._revision.easyconfig))
        if any(map(is_git_metadata, (*trial.paths, *trial.before, *trial.changed))):
            return PatchResult(patch, doubt="it changes the files of git itself")
        return trial

    def _lay(self, trial: PatchResult) -> None:
        """Of modes, links, renamings and emptied folders only GNU patch knows, so for those it runs again."""
        if not trial.patch.is_plain or None in trial.changed.values():
            self._run_patch(trial)
            return
        for path, content in trial.changed.items():
            self._tree.write(path, content)

    def _run_patch(self, trial: PatchResult, *options: str) -> tuple[int, str]:
        options = (f"-p{trial.level}", *trial.options, *options)
        return gnu_patch.run_in(self._tree.root / trial.start, trial.patch.content, options)

    def _touched(self, trial: PatchResult) -> set[str]:
        return self._past_links(filter(is_inside, (*trial.paths, *trial.before, *trial.changed)))

    def _past_links(self, paths: Iterable[str]) -> set[str]:
        """git knows a file only by the path that goes through no link."""
        files = (self._tree.root / path for path in paths)
        return {os.path.relpath(file.parent.resolve() / file.name, self._tree.root) for file in files}


@plain_errors()
def open_patch(
    easyconfig: PathLike,
    folder: PathLike,
    *,
    patch: str | None = None,
    extension: str | None = None,
    source: PathLike | None = None,
    old_source: PathLike | None = None,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> OpenResult:
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    revision = revision_of(workspace, find_easyconfigs(workspace, easyconfig), None, extension)
    if extension is None and revision.arch_blocks and (names := revision.arch_blocks.patch_names):
        revision.warnings.append(f"not applied, as only some architectures have it: {listing(names)}")
    wanted, content = _wanted(revision, patch) if patch is not None else (None, b"")
    earlier = _before(wanted, revision)
    packed = _source_of(revision, Path(folder))
    old = _on_old_source(revision, wanted, content, path_of(old_source))

    with WorkingTree.created(Path(folder)) as tree:
        packed.extract(tree.root)
        laying = PatchApplier(tree, _unpacked(packed, tree, revision), revision)
        with progress.display.get().counting("Committing the source", 1):
            pristine = tree.commit_source(f"{revision.easyconfig.name} {revision.easyconfig.version}")
        applied = laying.commit_each(earlier)
        opened = PatchSession(
            os.fsencode(revision.destination.origin),
            extension,
            revision.easyconfig.version,
            None if robot_paths is None else _absolute(robot_paths),
            packed.top_name,
            pristine=pristine,
            base=tree.head(),
        )
        if wanted:
            left = laying.leave_uncommitted(wanted, Patch.parse(content), old)
            found = revision.finder.read(wanted)
            checksum = None if found is None else sha256(found)
            opened = replace(opened, name=wanted.name, content=content, found_sha256=checksum, **left._asdict())
        opened.write(tree.root)

    return OpenResult(
        str(tree.root),
        str(revision.destination.origin),
        opened.name,
        applied=tuple(applied),
        conflicts=tuple(conflicts_in(tree.root, opened.marked)),
        warnings=tuple(revision.warnings),
        next=(_save_command(tree.root, is_new=wanted is None),),
    )


def _wanted(revision: Revision, argument: str) -> tuple[PatchSpec, bytes]:
    """The patch as it is or would be listed, and its text. A bare name is looked up as EasyBuild would."""
    easyconfig, path = revision.easyconfig, Path(argument)
    listed = (spec for spec in easyconfig.all_patches if argument == spec.name or path.name == Path(spec.name).name)
    spec = next(listed, PatchSpec(path.name, of_extension=easyconfig.is_extension))
    if spec.parameter != "patches" or spec.is_copied:
        raise easyconfig.refusal(f"does not apply {spec.name} to the source", spec.parameter)
    if revision.arch_blocks and spec.name in revision.arch_blocks.patch_names:
        raise easyconfig.refusal(f"lists {spec.name} for some architectures only; edit that patch by hand", "patches")
    if argument == spec.name and not path.exists():
        path = next(revision.finder.copies(spec), path)
    content = read_patch(path.name, read_bytes(path, MAX_PATCH_BYTES)).content
    if spec in easyconfig.patches:
        return spec, content
    if not header_names(decode(content)):
        raise EcgenError("is not a patch: it holds no diff", path)
    return as_others_list(spec, revision), content


def _before(wanted: PatchSpec | None, revision: Revision) -> Sequence[PatchSpec]:
    """A patch that is not listed goes where a comment keeps its place, or else on top of all the others."""
    series = revision.easyconfig.patches
    if wanted and wanted in series:
        return series[: series.index(wanted)]
    if wanted and (conflict := revision.conflict_over(wanted.name)):
        return series[: revision.position_kept_by(conflict)]
    return series


def _source_of(revision: Revision, folder: Path) -> Source:
    source = revision.workspace.sources.to_extract(revision.easyconfig)
    if source is None:
        cause = "its source is not in EasyBuild's source path; name it with --source, or get it with `eb --fetch`"
        raise EcgenError(cause, revision.destination.origin)
    if stays_inside(folder, source.path):
        raise EcgenError(f"is within the source {source.path}", folder)
    return source


def _unpacked(packed: Source, tree: WorkingTree, revision: Revision) -> Source:
    source = Unpacked(tree.root, packed.layout, packed.top_name)
    easyconfig = revision.easyconfig
    try:
        source.layout.validate(source)
    except EcgenError as error:
        raise EcgenError(error.message, packed.path) from error
    if source.mismatch(easyconfig.version):
        revision.warnings.append(f"the source {packed.path} is of {source.version}, not {easyconfig.version}")
    return source


def _on_old_source(revision: Revision, spec: PatchSpec | None, content: bytes, path: Path | None) -> PatchResult | None:
    """How the patch goes on the source that it was made for, which tells what each hunk means."""
    if path is None:
        return None
    if spec is None:
        raise EcgenError("--old-source needs --patch")
    source = Sources(revision.workspace.locator, path).open_named(revision.software.layout)
    return attempt(PatchedSource(source), Patch.parse(content), spec, revision.easyconfig)


def _absolute(robot_paths: Many) -> list[bytes]:
    """`patch save` may run in another folder. An empty part stands for the default, as in eb."""
    parts = ":".join(many(robot_paths)).split(":")
    return [os.fsencode(part and os.path.abspath(os.path.expanduser(part))) for part in parts]


def _save_command(root: Path, is_new: bool) -> str:
    command = shell_command(["ecgen", "patch", "save", shown(root)])
    return f"{command} --name SLUG --reason TEXT" if is_new else command
