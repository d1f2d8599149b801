"""`ecgen patch open`: the source under git, with a commit for each patch, and one patch left uncommitted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ecgen import progress
from ecgen.commands.options import Many, PathLike, find_easyconfigs, many, open_workspace, path_of
from ecgen.commands.patch.session import PatchSession, easyconfigs_listing, revision_of
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import read_bytes, sha256
from ecgen.patches import gnu_patch
from ecgen.patches.apply import PatchedSource, PatchResult
from ecgen.patches.diff import NO_FILE, Patch, decode, encode, header_names, ignored_change
from ecgen.patches.port import Porter
from ecgen.patches.port.conflicts import with_markers
from ecgen.patches.source import Source, Unpacked, is_git_metadata, is_inside, stays_inside
from ecgen.publish.message import display_path
from ecgen.publish.patch_tree import WorkingTree
from ecgen.results import Marker, OpenResult, PatchVerdict
from ecgen.text import listing, shell_command
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import attempt, read_patch
from ecgen.workspace.sources import Sources

_CONFLICT_START = re.compile(rb"(?m)^<{7}(?: .*)?\r?$")  # <<<<<<< the source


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
    wanted, content = _find_patch(revision, patch) if patch is not None else (None, b"")
    earlier = _earlier_patches(wanted, revision)
    packed = _find_source(revision, Path(folder))
    old = _attempt_on_old_source(revision, wanted, content, path_of(old_source))

    with WorkingTree.created(Path(folder)) as tree:
        packed.extract(tree.root)
        applier = _PatchApplier(tree, _validate_unpacked(packed, tree, revision), revision)
        with progress.display.get().counting("Committing the source", 1):
            pristine = tree.commit_source(f"{revision.easyconfig.name} {revision.easyconfig.version}")
        applied = applier.commit_series(earlier)
        session = PatchSession(
            os.fsencode(revision.destination.origin),
            extension,
            revision.easyconfig.version,
            None if robot_paths is None else _absolute_robot_paths(robot_paths),
            packed.top_name,
            pristine=pristine,
            base=tree.head(),
        )
        if wanted:
            uncommitted = applier.leave_uncommitted(wanted, Patch.parse(content), old)
            listed_content = revision.finder.read(wanted)
            checksum = None if listed_content is None else sha256(listed_content)
            session = replace(
                session, name=wanted.name, content=content, found_sha256=checksum, **uncommitted._asdict()
            )
        session.write(tree.root)

    return OpenResult(
        str(tree.root),
        str(revision.destination.origin),
        session.name,
        applied=tuple(applied),
        conflicts=tuple(_conflicts_in(tree.root, session.marked)),
        warnings=tuple(revision.warnings),
        next=(_save_command(tree.root, is_new=wanted is None),),
    )


class _Uncommitted(NamedTuple):
    """What `PatchSession` has to know of the patch that is open."""

    unseen: dict[str, bytes]
    touched: tuple[str, ...]
    marked: tuple[str, ...]


class _PatchApplier:
    """Puts patches into the working tree, each tried on copies first. What it leaves out becomes a warning."""

    def __init__(self, tree: WorkingTree, source: Source, revision: Revision) -> None:
        self._tree = tree
        self._source = PatchedSource(source)  # nothing is kept in it, so it always shows the folder
        self._revision = revision
        self._warnings = revision.warnings

    def commit_series(self, series: Sequence[PatchSpec]) -> list[str]:
        """Commit those of the earlier patches that fit, and return their names."""
        applied, partial = [], []
        with progress.display.get().counting("Applying patches", len(series)) as advance:
            for spec in series:
                if result := self._attempt_earlier_patch(spec):
                    self._write_result(result)
                    self._tree.commit_files(spec.name, self._touched_files(result))
                    applied.append(spec.name)
                    partial += [spec.name] if result.unverified else []
                advance()
        if partial:
            self._warnings.append(f"applied without the files that this source lacks: {listing(partial, 1)}")
        return applied

    def _attempt_earlier_patch(self, spec: PatchSpec) -> PatchResult | None:
        content = self._revision.finder.read(spec)
        if spec.is_copied or content is None:
            cause = "it is a file that eb copies" if spec.is_copied else "its file was not found"
            self._warnings.append(f"{spec.name} is left out: {cause}")
            return None
        result = self._attempt(spec, read_patch(spec.name, content))
        if problem := result.problem or result.doubt:
            self._warnings.append(f"{spec.name} is left out, as it does not apply: {problem}")
            return None
        return result

    def leave_uncommitted(self, spec: PatchSpec, patch: Patch, old: PatchResult | None) -> _Uncommitted:
        result = self._attempt(spec, patch)
        if result.doubt:
            raise self._refusal(spec.name, result.doubt)
        if line := ignored_change(patch):
            self._warnings.append(f"patch ignores `{line[:60]}` in {spec.name}, as the @@ line above does not count it")
        if spec in self._revision.easyconfig.patches and not result.problem:
            self._write_result(result)  # as in the build
            touched = self._touched_files(result)
        else:
            touched = self._apply_or_port(spec.name, result, old)
        self._tree.mark_for_adding(touched)
        unseen = self._diffs_of_missing_files(result)
        if unseen:
            self._warnings.append(f"the source lacks {listing(unseen)}; that part of the patch stays as it is")
        marked = tuple(sorted({conflict.path for conflict in _conflicts_in(self._tree.root, touched)}))
        return _Uncommitted(unseen, tuple(sorted(touched)), marked)

    def _diffs_of_missing_files(self, result: PatchResult) -> dict[str, bytes]:
        lacking = {path for path in result.unverified if not self._source.is_file(path)}
        unseen = {path: encode(diff.text) for diff, path in zip(result.patch.files, result.paths) if path in lacking}
        if lacking and (len(unseen) != sum(path in lacking for path in result.paths) or not result.patch.is_plain):
            cause = f"the source lacks {listing(sorted(lacking))}, so that part of the patch would be lost"
            raise EcgenError(f"{cause}; name a whole source", self._revision.destination.origin)
        return unseen

    def _apply_or_port(self, name: str, result: PatchResult, old: PatchResult | None) -> set[str]:
        """Apply as much as has a sure place, and return the files that may have changed."""
        porter = Porter(self._source)
        judgement = porter.judge(name, result, old)
        if judgement.verdict in (PatchVerdict.UPSTREAM, PatchVerdict.GONE):
            self._warnings.append(f"{name} has nothing left to do: {judgement.detail}")
            return set()
        if judgement.verdict is PatchVerdict.CONFLICT:
            return self._apply_with_markers(name, result, old, porter)
        if judgement.verdict is PatchVerdict.PORTED:
            self._warnings.append("; ".join(filter(None, [f"{name} is ported, so read it", judgement.detail])))
            result = self._source.attempt(Patch.parse(encode(judgement.diff)), level=1)
        self._write_result(result)
        return self._touched_files(result)

    def _apply_with_markers(self, name: str, result: PatchResult, old: PatchResult | None, porter: Porter) -> set[str]:
        blocks = porter.blocks(name, result, old)
        if not blocks:
            return self._merge_with_gnu_patch(name, result)
        marked = with_markers(blocks, self._source)
        self._warnings += (f"left out of {name}: {cause}" for cause in dict.fromkeys(marked.left_out))
        deleted = {file.path for file in result.files if file.diff.new_path == NO_FILE}
        for path, content in marked.contents.items():
            if (
                not is_inside(path)
                or is_git_metadata(path)
                or not stays_inside(self._tree.root / path, self._tree.root)
            ):
                raise self._refusal(name, f"{path} is not in the source")
            self._tree.write(path, None if path in deleted and not content.strip() else content)
        return self._real_paths(marked.contents)

    def _merge_with_gnu_patch(self, name: str, result: PatchResult) -> set[str]:
        """Let GNU patch merge a patch that the porter cannot take apart."""
        code, output = self._run_patch(result, "--merge=diff3")
        if code > 1:  # it has stopped halfway, and the rest would be lost
            raise self._refusal(name, f"{output.strip().splitlines()[-1][:200]}. Mend the patch file itself first")
        if missing := gnu_patch.files_not_found(output):
            self._warnings.append(f"left out of {name}: all its changes to {listing(missing)}, which is not there")
        if complaint := gnu_patch.first_complaint(output):
            self._warnings.append(f"left out of {name}: {complaint}")
        self._warnings.append(f"GNU patch has merged what it could of {name}; compare `git diff` with the patch")
        return self._touched_files(result)

    def _refusal(self, name: str, cause: str) -> EcgenError:
        return EcgenError(f"{name} cannot be opened: {cause}", self._revision.destination.origin)

    def _attempt(self, listed: PatchSpec, patch: Patch) -> PatchResult:
        result = self._source.at_intended_level(attempt(self._source, patch, listed, self._revision.easyconfig))
        if any(map(is_git_metadata, (*result.paths, *result.before, *result.changed))):
            return PatchResult(patch, doubt="it changes the files of git itself")
        return result

    def _write_result(self, result: PatchResult) -> None:
        """Write the changed files. GNU patch runs again for modes, links, renamings and emptied folders."""
        if not result.patch.is_plain or None in result.changed.values():
            self._run_patch(result)
            return
        for path, content in result.changed.items():
            self._tree.write(path, content)

    def _run_patch(self, result: PatchResult, *options: str) -> tuple[int, str]:
        options = (f"-p{result.level}", *result.options, *options)
        return gnu_patch.run_in(self._tree.root / result.start, result.patch.content, options)

    def _touched_files(self, result: PatchResult) -> set[str]:
        return self._real_paths(filter(is_inside, (*result.paths, *result.before, *result.changed)))

    def _real_paths(self, paths: Iterable[str]) -> set[str]:
        """Resolve linked folders, since git knows a file only by the path that goes through no link."""
        files = (self._tree.root / path for path in paths)
        return {os.path.relpath(file.parent.resolve() / file.name, self._tree.root) for file in files}


def _find_patch(revision: Revision, argument: str) -> tuple[PatchSpec, bytes]:
    """Return the patch as it is or would be listed, and its text. A bare name is looked up as EasyBuild would."""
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
    return _spec_from_other_users(spec, revision), content


def _earlier_patches(wanted: PatchSpec | None, revision: Revision) -> Sequence[PatchSpec]:
    """Return the patches to commit first. An unlisted one goes where a comment keeps its place, or else on top."""
    series = revision.easyconfig.patches
    if wanted and wanted in series:
        return series[: series.index(wanted)]
    if wanted and (conflict := revision.conflict_over(wanted.name)):
        return series[: revision.position_kept_by(conflict)]
    return series


def _find_source(revision: Revision, folder: Path) -> Source:
    source = revision.workspace.sources.to_extract(revision.easyconfig)
    if source is None:
        cause = "its source is not in EasyBuild's source path; name it with --source, or get it with `eb --fetch`"
        raise EcgenError(cause, revision.destination.origin)
    if stays_inside(folder, source.path):
        raise EcgenError(f"is within the source {source.path}", folder)
    return source


def _validate_unpacked(packed: Source, tree: WorkingTree, revision: Revision) -> Source:
    source = Unpacked(tree.root, packed.layout, packed.top_name)
    easyconfig = revision.easyconfig
    try:
        source.layout.validate(source)
    except EcgenError as error:
        raise EcgenError(error.message, packed.path) from error
    if source.mismatch(easyconfig.version):
        revision.warnings.append(f"the source {packed.path} is of {source.version}, not {easyconfig.version}")
    return source


def _attempt_on_old_source(
    revision: Revision, spec: PatchSpec | None, content: bytes, path: Path | None
) -> PatchResult | None:
    """Try the patch on the source that it was made for, which tells what each hunk means."""
    if path is None:
        return None
    if spec is None:
        raise EcgenError("--old-source needs --patch")
    source = Sources(revision.workspace.locator, path).open_named(revision.software.layout)
    return attempt(PatchedSource(source), Patch.parse(content), spec, revision.easyconfig)


def _absolute_robot_paths(robot_paths: Many) -> list[bytes]:
    """Make the paths hold in any folder, for `patch save`. An empty part stands for the default, as in eb."""
    parts = ":".join(many(robot_paths)).split(":")
    return [os.fsencode(part and os.path.abspath(os.path.expanduser(part))) for part in parts]


def _save_command(root: Path, is_new: bool) -> str:
    command = shell_command(["ecgen", "patch", "save", display_path(root)])
    return f"{command} --name SLUG --reason TEXT" if is_new else command


def _spec_from_other_users(spec: PatchSpec, revision: Revision) -> PatchSpec:
    """Take the level and folder of a patch from another easyconfig that lists it, as a bump may have dropped it."""
    users = (user for user in easyconfigs_listing(spec.name, revision) if isinstance(user, Easyconfig))
    namesakes = (user for user in users if user.name == revision.easyconfig.name)
    entries = (entry for user in namesakes for entry in user.patches if entry.name == spec.name)
    return next(entries, spec)


def _conflicts_in(root: Path, paths: Iterable[str]) -> Iterator[Marker]:
    """Yield the line at which each conflict begins."""
    for path in sorted(paths):
        if (root / path).is_file():
            content = (root / path).read_bytes()
            for match in _CONFLICT_START.finditer(content):
                yield Marker(path, content.count(b"\n", 0, match.start()) + 1)
