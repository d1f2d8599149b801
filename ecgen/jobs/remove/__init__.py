"""`ecgen remove`: the inverse of `add`."""

from __future__ import annotations

from itertools import chain

from ecgen.errors import EcgenError, plain_errors
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.editing.naming import mind_the_file_name, named_revisions
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of, reason_of
from ecgen.jobs.remove.leftovers import keep_out, release_patch
from ecgen.jobs.remove.requests import (
    Request,
    for_dependencies,
    for_exclusions,
    for_parameters,
    for_patches,
    for_variables,
)
from ecgen.results import Change, EditResult
from ecgen.target import parse_arch
from ecgen.workspace.revision import Revision


@plain_errors()
def remove(
    easyconfigs: Many,
    *,
    patch: Many = (),
    exclude: Many = (),
    env: Many = (),
    build_env: Many = (),
    dependency: Many = (),
    build_dependency: Many = (),
    parameter: Many = (),
    extension: str | None = None,
    arch: Many = (),
    reason: str | None = None,
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    """Take out what you name, with its checksum and the comments that are only about it."""
    easyconfigs, suites = many(easyconfigs), many(exclude)
    patches = many(patch)
    # What was typed for `add` may be typed again.
    test_variables, build_variables, parameters = map(_names, (env, build_env, parameter))
    for_running, for_building = _names(dependency), _names(build_dependency)
    archs = list(dict.fromkeys(map(parse_arch, many(arch))))
    on_every_machine = [*patches, *test_variables, *build_variables, *parameters, *for_running, *for_building]
    if not (suites or on_every_machine):
        options = "--patch, --exclude, --env, --build-env, --dependency, --build-dependency or --parameter"
        raise EcgenError(f"name something to remove: {options}")
    if archs and on_every_machine:
        raise EcgenError("--arch can limit only --exclude; the rest holds on every machine")
    if extension is not None and (for_running or for_building):
        raise EcgenError("--extension cannot go with --dependency, which is for a whole easyconfig")

    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source)
    why = reason_of(reason) or "No longer needed"
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        named = named_revisions(workspace, easyconfigs, paths, delivery.repo, extension)
        absent: list[tuple[Revision, Request]] = []
        for revision in named.editable:
            requests = chain(
                for_patches(revision, patches),
                for_exclusions(revision, suites, archs),
                for_variables(revision, test_variables, "test"),
                for_variables(revision, build_variables, "build"),
                for_dependencies(revision, for_running, build=False),
                for_dependencies(revision, for_building, build=True),
                for_parameters(revision, parameters),
            )
            absent += [(revision, request) for request in requests if not _take_out(request, revision, why)]
            if parameters or for_running:
                mind_the_file_name(revision)

        removed = {change.value for revision in named.revisions for change in revision.changes}
        for revision, request in absent:
            if revision not in named.in_folder or request.name not in removed:
                revision.warnings.append(f"left alone: it has no {request.fix.label.kind} {request.name}{request.hint}")
        changes = [change for revision in named.revisions for change in revision.changes]
        for name in dict.fromkeys(change.value for change in changes if change.kind == "dropped-patch"):
            if "/" not in name:
                release_patch(name, named.revisions)
        keep_out(named.editable, makes_commit=not no_branch)
        return deliver(named.revisions, delivery)


def _names(arguments: Many) -> list[str]:
    names = [argument.partition("=")[0].strip() for argument in many(arguments)]
    if "" in names:
        raise EcgenError(f"{many(arguments)[names.index('')]!r} names nothing to remove")
    return list(dict.fromkeys(names))


def _take_out(request: Request, revision: Revision, reason: str) -> bool:
    label = request.fix.label
    is_removed = request.fix.remove(revision)
    if is_removed:
        revision.changes.append(Change.of(f"dropped-{label.kind}", request.name, reason, arch=label.arch))
    return is_removed
