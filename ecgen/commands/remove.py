"""`ecgen remove`: the inverse of `add`."""

from __future__ import annotations

import keyword
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import named_revisions, warn_of_new_file_name
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of, reason_of
from ecgen.commands.patch_users import release_patch
from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy, was_removed
from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.entries import FOR_BUILDING, FOR_RUNNING
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.rewrite import rewrite
from ecgen.errors import EcgenError, plain_errors
from ecgen.fixes.base import Fix
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.parameter import SetParameter
from ecgen.fixes.patch import KnownPatch
from ecgen.fixes.variable import Variable
from ecgen.publish.history import is_tracked
from ecgen.results import Change, EditResult
from ecgen.suites import tidy_suite
from ecgen.target import find_arch, parse_arch
from ecgen.text import did_you_mean, listing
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
    patches = many(patch)
    test_variables, build_variables, parameters = map(_parse_names, (env, build_env, parameter))
    for_running, for_building = _parse_names(dependency), _parse_names(build_dependency)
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
        revisions, editable = named_revisions(workspace, easyconfigs, paths, delivery.repo, extension)
        absent: list[tuple[Revision, _Request]] = []
        for revision in editable:
            requests = chain(
                _request_patches(revision, patches),
                _request_exclusions(revision, suites, archs),
                _request_variables(revision, test_variables, "test"),
                _request_variables(revision, build_variables, "build"),
                _request_dependencies(revision, for_running, build=False),
                _request_dependencies(revision, for_building, build=True),
                _request_parameters(revision, parameters),
            )
            absent += [(revision, request) for request in requests if not _remove_fix(request, revision, why)]
            if parameters or for_running:
                warn_of_new_file_name(revision)

        changes = [change for revision in revisions for change in revision.changes]
        removed = {change.value for change in changes}
        for revision, request in absent:
            if not revision.is_in_folder or request.name not in removed:
                revision.warnings.append(f"left alone: it has no {request.fix.label.kind} {request.name}{request.hint}")
        for name in dict.fromkeys(change.value for change in changes if change.kind == "dropped-patch"):
            if "/" not in name:
                release_patch(name, revisions)
        _block_comebacks(editable, makes_commit=not no_branch)
        return deliver(revisions, delivery)


def _parse_names(arguments: Many) -> list[str]:
    """Return the names without any `=VALUE`, so that what was typed for `add` may be typed again."""
    names = [argument.partition("=")[0].strip() for argument in many(arguments)]
    if "" in names:
        raise EcgenError(f"{many(arguments)[names.index('')]!r} names nothing to remove")
    return list(dict.fromkeys(names))


def _remove_fix(request: _Request, revision: Revision, reason: str) -> bool:
    label = request.fix.label
    is_removed = request.fix.remove(revision)
    if is_removed:
        revision.changes.append(Change.of(f"dropped-{label.kind}", request.name, reason, arch=label.arch))
    return is_removed


def _request_patches(revision: Revision, spellings: Sequence[str]) -> Iterator[_Request]:
    for name in dict.fromkeys(_find_listed_patch(revision, spelling) for spelling in spellings):
        easyconfig = revision.easyconfig
        owners = [part.name for part in easyconfig.parts if part.has_patches and name in _patch_names(part)]
        hint = f"; pass --extension {owners[0]}" if owners else did_you_mean(name, revision.patch_names)
        if name not in revision.patch_names and name in (spec.name for spec in easyconfig.all_patches):
            raise easyconfig.refusal(f"lists {name}, but not in `patches`. Make this change by hand", "patches")
        yield _Request(KnownPatch(name), name, hint)


def _find_listed_patch(revision: Revision, spelling: str) -> str:
    """Return the entry that a name or a file's path stands for. Two entries may differ only in their folders."""
    path, name = os.path.normpath(spelling), os.path.basename(spelling)
    namesakes = [entry for entry in dict.fromkeys(revision.patch_names) if os.path.basename(entry) == name]
    if endings := [entry for entry in namesakes if f"/{path}".endswith(f"/{os.path.normpath(entry)}")]:
        return max(endings, key=len)
    if not namesakes or path != name:
        return spelling if namesakes else name
    if len(namesakes) > 1:
        raise revision.easyconfig.refusal(f"{name} is ambiguous: name one of {listing(namesakes)}", "patches")
    return namesakes[0]


def _patch_names(part: Easyconfig) -> list[str]:
    try:
        return [spec.name for spec in part.patches]
    except EcgenError:
        return []  # it is only for a hint


def _request_exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str]) -> Iterator[_Request]:
    for spelling in spellings:
        exclusions = revision.easyconfig.exclusions
        words = {key: " ".join(names).split() for key, names in exclusions.items()}
        known = set(chain(*words.values()))
        suite = spelling.strip()
        if suite not in known:
            suite = revision.software.exclusion_name(tidy_suite(suite), revision.easyconfig.version)
        keys = [key for key in exclusions if suite in words[key]]
        chosen = _choose_arch_keys(keys, archs)
        where = listing(key or "every machine" for key in keys if key not in chosen)
        if chosen and where:
            revision.warnings.append(f"{suite} is still excluded on {where}")
        yield from (_Request(Exclusion(suite, key), suite, "") for key in chosen)
        if not chosen:
            hint = f" on {listing(archs)}, only on {where}" if where else did_you_mean(suite, known)
            yield _Request(Exclusion(suite, archs[0] if archs else ""), suite, hint)


def _choose_arch_keys(keys: Sequence[str], archs: Sequence[str]) -> list[str]:
    """Return the keys of --arch; without it, the one that `add` would have written, or else all."""
    if archs:
        return [key for key in keys if key and find_arch(key) in archs]
    return [""] if "" in keys else list(keys)


def _request_variables(revision: Revision, names: Sequence[str], step: Literal["test", "build"]) -> Iterator[_Request]:
    for name in names:
        other_step, option = ("build", "--build-env") if step == "test" else ("test", "--env")
        hint = did_you_mean(name, revision.easyconfig.environment(step))
        if name in revision.easyconfig.environment(other_step):
            hint = f" for the {step} step; pass {option}"
        yield _Request(Variable(name, "", step), name, hint)


def _request_dependencies(revision: Revision, spellings: Sequence[str], build: bool) -> Iterator[_Request]:
    easyconfig = revision.easyconfig
    own, other = (FOR_BUILDING, FOR_RUNNING) if build else (FOR_RUNNING, FOR_BUILDING)
    for spelling in spellings:
        name, _, version = spelling.strip().partition("/")
        entries = [entry for entry in easyconfig.dependencies(own) if entry.name == name]
        versions = list(dict.fromkeys(entry.version for entry in entries))
        # A version may go on as in the name of a module.
        meant = [old for old in versions if not version or f"{version}-".startswith(easyconfig.resolve(f"{old}-"))]
        modules = listing(f"{name}/{old}" for old in versions)
        if len(meant) > 1:
            raise easyconfig.refusal(f"{spelling} is ambiguous: {own} has {modules}", own)
        if meant:
            yield _Request(SetDependency(name, meant[0], build), name, "")
            continue
        hint = did_you_mean(name, [entry.name for entry in easyconfig.dependencies(own)])
        if entries:
            hint = f", only {modules}"
        elif any(entry.name == name for entry in easyconfig.dependencies(other)):
            hint = "; pass --dependency" if build else "; pass --build-dependency"
        yield _Request(SetDependency(name, version or None, build), spelling if entries else name, hint)


def _request_parameters(revision: Revision, names: Sequence[str]) -> Iterator[_Request]:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name) or is_helper(name):
            raise EcgenError(f"{name!r} is not the name of a parameter")
        yield _Request(SetParameter(name, None), name, did_you_mean(name, revision.easyconfig.values))


def _block_comebacks(revisions: Sequence[Revision], makes_commit: bool) -> None:
    """Rule out with a comment what `update` would now add, unless the history will tell that it was removed."""
    changed = [revision for revision in revisions if revision.changes and _gets_updates(revision)]
    lacked = {}
    for revision in changed:
        before = Revision(revision.workspace, revision.destination, revision.draft.original)
        lacked[revision] = list(_find_due_fixes(before))
    for revision in changed:
        revision.workspace.folders.assume(revision.destination.path, revision.easyconfig)
    for revision in changed:
        after = Revision(revision.workspace, revision.destination, revision.easyconfig)
        lacked_labels = {earlier.label for earlier in lacked[revision]}
        due = [proposal for proposal in _find_due_fixes(after) if proposal.label not in lacked_labels]
        if due and makes_commit and is_tracked(revision.destination.path):
            after.removed_code += "\n" + _lost_code(revision)
            due = [proposal for proposal in due if not was_removed(proposal, after)]
        for proposal in due:
            # The id of an entry would also rule out those of its fixes that the file lacked all along.
            is_shared = any(earlier.entry == proposal.entry for earlier in lacked[revision])
            _add_ignore_comment(proposal.label.id if is_shared else proposal.change.id, revision)


def _gets_updates(revision: Revision) -> bool:
    easyconfig = revision.easyconfig
    return revision.software.has_knowledge and not easyconfig.is_bundle and easyconfig.whole_file is easyconfig


def _find_due_fixes(revision: Revision) -> Iterator[Proposal]:
    """Yield what `update` is sure of, and the easyconfig lacks."""
    for proposal in known_fixes(revision, []):
        if proposal.is_sure and Policy().wants(proposal, revision) and not proposal.fix.is_in(revision):
            yield proposal


def _lost_code(revision: Revision) -> str:
    """Return what the commit will show as removed."""
    old = revision.draft.original
    before = old.text.decode(errors="replace")
    after = rewrite(old, revision.draft.edits).text.decode(errors="replace")
    return revision.code_in(Counter(before.splitlines()) - Counter(after.splitlines()))


def _add_ignore_comment(change_id: str, revision: Revision) -> None:
    if change_id in revision.new_ignores:
        return
    if change_id.split() != [change_id]:
        revision.warnings.append(f"`ecgen update` would bring back {change_id}, unless you pass --skip")
        return
    revision.new_ignores.append(change_id)
    revision.warnings.append(f"`ecgen update` would bring back {change_id}, so a comment now tells it not to")
