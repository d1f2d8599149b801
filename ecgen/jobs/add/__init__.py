"""`ecgen add`: the fixes that a maintainer names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ecgen.decide.catalogue import Reasons
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.errors import EcgenError, plain_errors
from ecgen.fixes.base import Fix
from ecgen.fixes.changed_patch import ChangedPatch
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.new_patch import NewPatch
from ecgen.fixes.parameter import split_setting
from ecgen.fixes.tolerance import Tolerance
from ecgen.fixes.variable import Variable
from ecgen.jobs.add.audience import Audience
from ecgen.jobs.add.patches import for_patch, read_patch, with_other_users
from ecgen.jobs.add.settings import for_dependency, for_parameter, for_variable
from ecgen.jobs.add.tests import for_exclusions, for_skips, for_tolerances
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.editing.naming import NamedEasyconfigs, mind_the_file_name, named_revisions
from ecgen.jobs.kb.learning import lessons
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of, reason_of
from ecgen.results import EditResult
from ecgen.suites import CaseId
from ecgen.target import parse_arch
from ecgen.workspace.revision import Revision


@plain_errors()
def add(
    easyconfigs: Many,
    *,
    patch: Many = (),
    exclude: Many = (),
    skip_test: Many = (),
    tolerance: Many = (),
    atol: float | None = None,
    rtol: float | None = None,
    env: Many = (),
    build_env: Many = (),
    dependency: Many = (),
    build_dependency: Many = (),
    parameter: Many = (),
    extension: str | None = None,
    arch: Many = (),
    reason: str | None = None,
    learn: bool = False,
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    """Add the fixes that you name."""
    easyconfigs, files, suites = many(easyconfigs), many(patch), many(exclude)
    cases = list(dict.fromkeys(map(CaseId.parse, many(skip_test))))
    tolerances = Tolerance.parse(many(tolerance), atol, rtol)
    variables = [Variable.parse(text, "test") for text in many(env)]
    variables += [Variable.parse(text, "build") for text in many(build_env)]
    dependencies = [SetDependency.parse(text, build=False) for text in many(dependency)]
    dependencies += [SetDependency.parse(text, build=True) for text in many(build_dependency)]
    parameters = [split_setting(text) for text in many(parameter)]
    archs = list(dict.fromkeys(map(parse_arch, many(arch)))) or [""]
    why = reason_of(reason)
    if not (files or suites or cases or tolerances or variables or dependencies or parameters):
        options = "--patch, --exclude, --skip-test, --tolerance, --env, --build-env, --dependency, --build-dependency"
        raise EcgenError(f"name a fix to add: {options} or --parameter")
    if any(archs) and (files or variables or dependencies or parameters):
        raise EcgenError("--arch cannot limit --patch, --env, --dependency or --parameter, which hold on every machine")
    if extension is not None and (dependencies or learn):
        raise EcgenError("--extension cannot go with --dependency or --learn, which are for a whole easyconfig")

    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, learns=learn)
    if learn and not workspace.knowledge.sites:
        raise EcgenError("--learn needs --knowledge DIR, the folder of your site's knowledge")
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        named = named_revisions(workspace, easyconfigs, paths, delivery.repo, extension)
        patches = [read_patch(file, named.editable) for file in files]
        wanted = _patches_for_each(named, patches)
        learnt: dict[Path, bytes] = {}
        for revision in named.editable:
            for proposal in chain(
                (for_patch(each, revision) for each in wanted[revision]),
                (for_parameter(name, text, revision) for name, text in parameters),
                (for_dependency(each, revision) for each in dependencies),
                for_exclusions(revision, suites, archs),
                (for_variable(each, revision) for each in variables),
                for_tolerances(revision, tolerances, archs, why),
                for_skips(revision, cases, archs, why),
            ):
                if revision in named.in_folder and not proposal.fix.suits(revision):
                    revision.warnings.append(f"left out {proposal.change}: this easyconfig has no place for it")
                    continue
                proposal = _explained(proposal, revision, why)
                Policy().follow([proposal.being(Certainty.ASKED)], revision)
                if learn:
                    learnt |= lessons(_as_asked(proposal, dependencies), revision)
            if dependencies or parameters:
                mind_the_file_name(revision)
        return deliver(with_other_users(named.revisions, patches, why), delivery, learnt)


def _patches_for_each(named: NamedEasyconfigs, patches: Sequence[NewPatch]) -> dict[Revision, list[NewPatch]]:
    """A file that is named itself gets them all, and one of a folder those that are for it."""
    wanted = {revision: list(patches) for revision in named.editable}
    if not named.in_folder:
        return wanted
    for patch in patches:
        audience = Audience(patch.name, patch.content, named.editable)
        for revision in named.in_folder:
            if objection := audience.objection(revision):
                revision.warnings.append(f"left out {patch.name}: {objection}")
                wanted[revision].remove(patch)
    return wanted


def _explained(proposal: Proposal, revision: Revision, reason: str) -> Proposal:
    """With the maintainer's reason, or else that of the curated entry which has this fix, or else its own."""
    fix = proposal.fix
    if isinstance(fix, NewPatch) and fix.cases:
        return proposal  # it was written with the reason
    if reason or isinstance(fix, ChangedPatch) or not revision.software.has_knowledge:
        return proposal._replace(reason=reason or proposal.reason)
    entry = Reasons(revision.workspace.knowledge, revision.easyconfig.target).entry_for(fix)
    return Proposal(fix, entry.reason, tuple(entry.evidence)) if entry else proposal


def _as_asked(proposal: Proposal, dependencies: Sequence[SetDependency]) -> Proposal:
    """A dependency that was named with no version is learnt so, since each toolchain has its own."""
    fix: Fix = proposal.fix
    if isinstance(fix, SetDependency) and (unpinned := SetDependency(fix.name, build=fix.build)) in dependencies:
        return proposal._replace(fix=unpinned, links=())
    return proposal
