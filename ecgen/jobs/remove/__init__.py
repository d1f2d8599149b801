"""`ecgen remove`: the inverse of `add`."""

from __future__ import annotations

import keyword
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.order import is_helper
from ecgen.errors import EcgenError, plain_errors
from ecgen.fixes.base import Fix
from ecgen.fixes.dependency import FOR_BUILDING, FOR_RUNNING, SetDependency, listed
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.parameter import SetParameter
from ecgen.fixes.patch import KnownPatch
from ecgen.fixes.variable import Variable
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.editing.naming import named_revisions
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of
from ecgen.jobs.remove.leftovers import keep_out, release_patch
from ecgen.results import Change, EditResult
from ecgen.suites import tidy_suite
from ecgen.target import find_arch, parse_arch
from ecgen.text import did_you_mean, listing, one_line
from ecgen.workspace.revision import Revision


class _Request(NamedTuple):
    """One thing to take out of one easyconfig."""

    fix: Fix
    name: str
    hint: str  # for the case that it is not there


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
    patches = [os.path.basename(name) for name in many(patch)]
    # What was typed for `add` may be typed again.
    test_variables, build_variables, parameters = (_names(each, "=") for each in (env, build_env, parameter))
    for_running, for_building = _names(dependency, "/"), _names(build_dependency, "/")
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
    why = one_line(reason or "")[:5000] or "No longer needed"
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        named = named_revisions(workspace, easyconfigs, paths, delivery.repo, extension)
        absent: list[tuple[Revision, _Request]] = []
        for revision in named.editable:
            requests = chain(
                _patches(revision, patches),
                _exclusions(revision, suites, archs),
                _variables(revision, test_variables, "test"),
                _variables(revision, build_variables, "build"),
                _dependencies(revision, for_running, build=False),
                _dependencies(revision, for_building, build=True),
                _parameters(revision, parameters),
            )
            absent += [(revision, request) for request in requests if not _take_out(request, revision, why)]

        removed = {change.value for revision in named.revisions for change in revision.changes}
        for revision, request in absent:
            if revision not in named.in_folder or request.name not in removed:
                revision.warnings.append(f"left alone: it has no {request.fix.label.kind} {request.name}{request.hint}")
        for name in patches:
            release_patch(name, named.revisions)
        keep_out(named.editable, makes_commit=not no_branch)
        return deliver(named.revisions, delivery)


def _names(arguments: Many, separator: str) -> list[str]:
    names = [argument.partition(separator)[0].strip() for argument in many(arguments)]
    if "" in names:
        raise EcgenError(f"{many(arguments)[names.index('')]!r} names nothing to remove")
    return list(dict.fromkeys(names))


def _take_out(request: _Request, revision: Revision, reason: str) -> bool:
    label = request.fix.label
    is_removed = request.fix.remove(revision)
    if is_removed:
        revision.changes.append(Change.of(f"dropped-{label.kind}", request.name, reason, arch=label.arch))
    return is_removed


def _patches(revision: Revision, names: Sequence[str]) -> Iterator[_Request]:
    for name in dict.fromkeys(names):
        owners = [part.name for part in revision.easyconfig.parts if part.has_patches and name in _patch_names(part)]
        hint = f"; pass --extension {owners[0]}" if owners else did_you_mean(name, revision.patch_names)
        listed_as = next((each for each in revision.patch_names if os.path.basename(each) == name), name)
        yield _Request(KnownPatch(listed_as), listed_as, hint)


def _patch_names(part: Easyconfig) -> list[str]:
    try:
        return [spec.name for spec in part.patches]
    except EcgenError:
        return []  # it is only for a hint


def _exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str]) -> Iterator[_Request]:
    for spelling in spellings:
        exclusions = revision.easyconfig.exclusions
        words = {key: " ".join(names).split() for key, names in exclusions.items()}
        known = set(chain(*words.values()))
        suite = spelling.strip()
        if suite not in known:
            suite = revision.software.exclusion_name(tidy_suite(suite), revision.easyconfig.version)
        keys = [key for key in exclusions if suite in words[key]]
        chosen = _keys_meant(keys, archs)
        where = listing(key or "every machine" for key in keys if key not in chosen)
        if chosen and where:
            revision.warnings.append(f"{suite} is still excluded on {where}")
        yield from (_Request(Exclusion(suite, key), suite, "") for key in chosen)
        if not chosen:
            hint = f" on {listing(archs)}, only on {where}" if where else did_you_mean(suite, known)
            yield _Request(Exclusion(suite, archs[0] if archs else ""), suite, hint)


def _keys_meant(keys: Sequence[str], archs: Sequence[str]) -> list[str]:
    """With no --arch, what `add` would have written, or else wherever the suite is."""
    if archs:
        return [key for key in keys if key and find_arch(key) in archs]
    return [""] if "" in keys else list(keys)


def _variables(revision: Revision, names: Sequence[str], step: Literal["test", "build"]) -> Iterator[_Request]:
    for name in names:
        other_step, option = ("build", "--build-env") if step == "test" else ("test", "--env")
        hint = did_you_mean(name, revision.easyconfig.environment(step))
        if name in revision.easyconfig.environment(other_step):
            hint = f" for the {step} step; pass {option}"
        yield _Request(Variable(name, "", step), name, hint)


def _dependencies(revision: Revision, names: Sequence[str], build: bool) -> Iterator[_Request]:
    own, other = (FOR_BUILDING, FOR_RUNNING) if build else (FOR_RUNNING, FOR_BUILDING)
    for name in names:
        hint = did_you_mean(name, [each.name for each in revision.easyconfig.dependencies(own)])
        if not listed(revision, name, own) and listed(revision, name, other):
            hint = "; pass --dependency" if build else "; pass --build-dependency"
        yield _Request(SetDependency(name, build=build), name, hint)


def _parameters(revision: Revision, names: Sequence[str]) -> Iterator[_Request]:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or is_helper(name):
            raise EcgenError(f"{name!r} is not the name of a parameter")
        yield _Request(SetParameter(name, None), name, did_you_mean(name, revision.easyconfig.values))
