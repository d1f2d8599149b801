"""`ecgen patch open`: the source under git, with a commit for each patch, and one patch left uncommitted."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ecgen import progress
from ecgen.easyconfig.finder import MAX_PATCH_BYTES
from ecgen.easyconfig.model import PatchSpec
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import read_bytes, sha256
from ecgen.jobs.options import Many, PathLike, find_easyconfigs, many, open_workspace, path_of
from ecgen.jobs.patch.laying import Laying
from ecgen.jobs.patch.markers import conflicts_in
from ecgen.jobs.patch.opened import Opened
from ecgen.jobs.patch.subject import revision_of
from ecgen.jobs.patch.users import as_others_list
from ecgen.patches.applying import PatchedSource, PatchResult
from ecgen.patches.patch import Patch, decode, header_names
from ecgen.patches.source import Source, Unpacked, stays_inside
from ecgen.publish.handoff import shown
from ecgen.publish.working_tree import WorkingTree
from ecgen.results import OpenResult
from ecgen.text import listing, shell_command
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import attempt, read_patch
from ecgen.workspace.sources import Sources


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
        laying = Laying(tree, _unpacked(packed, tree, revision), revision)
        with progress.display.get().counting("Committing the source", 1):
            pristine = tree.commit_source(f"{revision.easyconfig.name} {revision.easyconfig.version}")
        applied = laying.commit_each(earlier)
        opened = Opened(
            os.fsencode(revision.place.origin),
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
        str(revision.place.origin),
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
        return series[: revision.place_of(conflict)]
    return series


def _source_of(revision: Revision, folder: Path) -> Source:
    source = revision.workspace.sources.to_extract(revision.easyconfig)
    if source is None:
        cause = "its source is not in EasyBuild's source path; name it with --source, or get it with `eb --fetch`"
        raise EcgenError(cause, revision.place.origin)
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
