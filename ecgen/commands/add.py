"""`ecgen add`: the fixes that a maintainer names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import named_revisions, warn_of_new_file_name
from ecgen.commands.learn import Lessons
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of, reason_of
from ecgen.commands.patch_users import propose_patch, rehash_other_users
from ecgen.decide.known import is_about_cuda
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal, Reasons
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.parameter_names import find_similar_parameter, is_helper
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES, letter_of
from ecgen.easyconfig.typed_values import read_value
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import read_bytes
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.parameter import SetParameter, split_setting
from ecgen.fixes.patch import ChangedPatch, NewPatch
from ecgen.fixes.skip_test import confirm_case, fails_on, skip_patch, skip_reason, tests_of
from ecgen.fixes.tolerance import Tolerance
from ecgen.fixes.variable import Variable
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.diff import Patch
from ecgen.results import EditResult
from ecgen.suites import CaseId, parse_suite
from ecgen.target import parse_arch
from ecgen.text import listing
from ecgen.when import parse_conditions
from ecgen.workspace.revision import Preference, Revision

# PyTorch-2.1.2_fix-test.patch
_NAME_AND_VERSION = re.compile(r"(.+?)[-_]v?([0-9]+(?:\.[0-9]+)+[a-z0-9]*?|[0-9]{4,})(?:[-_]|\.patch$)")


@plain_errors()
def add(
    easyconfigs: Many,
    *,
    patch: Many = (),
    backport: Many = (),
    newer: PathLike | None = None,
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
    when: Many = (),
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
    conditions = parse_conditions(many(when))
    why = reason_of(reason)
    commits = list(dict.fromkeys(many(backport)))
    if bool(commits) != (newer is not None):
        raise EcgenError("--backport names a commit, and --newer the git clone that has it; each needs the other")
    if not (files or commits or suites or cases or tolerances or variables or dependencies or parameters):
        options = "--patch, --exclude, --skip-test, --tolerance, --env, --build-env, --dependency, --build-dependency"
        raise EcgenError(f"name a fix to add: {options}, --parameter or --backport")
    if any(archs) and (files or commits or variables or dependencies or parameters):
        raise EcgenError("--arch cannot limit a patch, --env, --dependency or --parameter, which hold on every machine")
    if conditions and (files or commits or suites or variables or dependencies or parameters):
        raise EcgenError("--when can only limit --skip-test and --tolerance; add the other fixes without it")
    if extension is not None and (dependencies or learn):
        raise EcgenError("--extension cannot go with --dependency or --learn, which are for a whole easyconfig")

    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, learns=learn)
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        revisions, editable = named_revisions(workspace, easyconfigs, paths, delivery.repo, extension)
        patches = [_read_patch(file, editable) for file in files]
        wanted = _assign_patches(editable, patches)
        lessons = Lessons()
        for revision in editable:
            for proposal in chain(
                (propose_patch(new_patch, revision) for new_patch in wanted[revision]),
                _propose_backports(revision, commits, path_of(newer), why),
                (_propose_parameter(name, text, revision) for name, text in parameters),
                (_propose_dependency(asked, revision) for asked in dependencies),
                _propose_exclusions(revision, suites, archs),
                (_propose_variable(variable, revision) for variable in variables),
                _propose_tolerances(revision, tolerances, archs, conditions, why),
                _propose_skips(revision, cases, archs, conditions, why),
            ):
                if revision.is_in_folder and not proposal.fix.suits(revision):
                    revision.warnings.append(f"left out {proposal.change}: this easyconfig has no place for it")
                    continue
                proposal = _choose_reason(proposal, revision, why)
                Policy().follow([proposal.being(Certainty.ASKED)], revision)
                if learn:
                    lessons.add_fix(_unpin_dependency(proposal, dependencies), revision)
            if dependencies or parameters:
                warn_of_new_file_name(revision)
        return deliver(rehash_other_users(revisions, patches, why), delivery, lessons.files)


def _read_patch(argument: str, revisions: Sequence[Revision]) -> NewPatch:
    """Read the patch that --patch names. A bare name is looked up as EasyBuild would."""
    path = Path(argument)
    if path.name == argument and not path.exists():
        path = next((copy for revision in revisions for copy in revision.finder.copies(argument)), path)
    content = read_bytes(path, MAX_PATCH_BYTES)
    diffs = Patch.parse(content).files
    if not re.fullmatch(PATCH_NAME, path.name):
        cause = "EasyBuild needs a name that ends in .patch, with no blanks or shell characters; rename it"
        raise EcgenError(cause, path)
    if not any(diff.hunks for diff in diffs):
        raise EcgenError("is not a patch: it holds no unified diff", path)
    # EasyBuild finds the level from a file that exists.
    level = int(diffs[0].path.startswith("b/")) if all(diff.creates for diff in diffs) else None
    return NewPatch(path.name, content, level)


def _assign_patches(editable: Sequence[Revision], patches: Sequence[NewPatch]) -> dict[Revision, list[NewPatch]]:
    """Give all patches to a file that is named itself, and to one of a folder those that are for it."""
    wanted = {revision: list(patches) for revision in editable}
    in_folder = [revision for revision in editable if revision.is_in_folder]
    for patch in patches if in_folder else ():
        audience = _Audience(patch, editable)
        for revision in in_folder:
            if objection := audience.find_objection(revision):
                revision.warnings.append(f"left out {patch.name}: {objection}")
                wanted[revision].remove(patch)
    return wanted


class _Audience:
    """The easyconfigs of a folder that a patch is for, by their software, version and CUDA, and any given source."""

    def __init__(self, patch: NewPatch, revisions: Sequence[Revision]) -> None:
        self._name = patch.name
        self._patch = Patch.parse(patch.content)
        users = [revision.easyconfig for revision in revisions if patch.name in revision.patch_names]
        siblings = [sibling for revision in revisions for sibling in revision.siblings.with_patch(patch.name)]
        self._software = {user.name for user in users} | self._named_software(revisions)
        self._versions = {user.version for user in users} | {sibling.version for sibling in siblings}
        self._versions |= self._named_versions(revisions)
        targets = [user.target for user in users] + [sibling.target for sibling in siblings]
        is_used_without_cuda = not all(target.has_cuda for target in targets)
        subject = revisions[0].software.subject_of(patch.name)
        self._needs_cuda = is_about_cuda(" ".join(self._software), subject, self._patch) and not is_used_without_cuda

    def find_objection(self, revision: Revision) -> str | None:
        """Return why the patch is not for this easyconfig."""
        easyconfig = revision.easyconfig
        if self._name in revision.patch_names:
            return None
        if self._software and easyconfig.name not in self._software:
            return f"it is for {listing(sorted(self._software))}, and this builds {easyconfig.name}"
        if easyconfig.is_bundle:
            return "this is a bundle, which has no source of its own to patch"
        if objection := self._find_version_mismatch(revision):
            return objection
        if self._needs_cuda and not easyconfig.target.has_cuda:
            return "it is for CUDA, which this does not use"
        patched = revision.patched_source() if revision.workspace.sources.named else None
        if patched and (problem := patched.attempt(self._patch).problem):
            return f"it does not apply after the other patches: {problem}"
        return None

    def _find_version_mismatch(self, revision: Revision) -> str | None:
        """Return why the version does not fit. A given source that tells its own outweighs the name of the patch."""
        sources, version = revision.workspace.sources, revision.easyconfig.version
        source = sources.open(revision.easyconfig, revision.finder) if sources.named else None
        if source and source.version:
            return source.mismatch(version)
        if self._versions and version not in self._versions:
            return f"it is for version {listing(sorted(self._versions))}, and this is {version}"
        return None

    def _named_software(self, revisions: Sequence[Revision]) -> set[str]:
        """Return the longest name that the patch begins with, be it only an extension's."""
        names = {revision.easyconfig.name for revision in revisions}
        fitting = [name for name in names if re.match(rf"{re.escape(name)}[-_.]", self._name, re.I)]
        return {max(fitting, key=len)} if fitting else set()

    def _named_versions(self, revisions: Sequence[Revision]) -> set[str]:
        """Return the version in its name, or if no easyconfig has that, the others of its series."""
        match = _NAME_AND_VERSION.match(self._name)
        if not match or not self._named_software(revisions):
            return set()
        named = match[2]
        versions = {other.easyconfig.version for other in revisions if other.easyconfig.name in self._software}
        if named in versions:
            return {named}
        return {version for version in versions if version.split(".")[:2] == named.split(".")[:2]} or {named}


def _propose_backports(revision: Revision, names: Sequence[str], path: Path | None, reason: str) -> Iterator[Proposal]:
    if path is None:
        return
    from ecgen.cures.backport.commit import port_commit

    for name in names:
        backport, commit = port_commit(path, name, revision)
        why = reason or commit.subject
        if patch := backport and backport.patch(revision, why):
            yield Proposal(patch, why, commit.credit)


def _propose_exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str]) -> Iterator[Proposal]:
    software = revision.software
    for arch in archs:
        for spelling in spellings:
            suite = software.exclusion_name(parse_suite(spelling), revision.easyconfig.version)
            if suite != spelling:
                revision.warnings.append(f"{spelling!r} is taken as {suite}, the name that {software.runner} knows")
            yield Proposal(Exclusion(suite, arch), fails_on(arch))


def _propose_tolerances(
    revision: Revision, tolerances: Sequence[Tolerance], archs: Sequence[str], when: tuple[str, ...], reason: str
) -> Iterator[Proposal]:
    for tolerance in tolerances:
        case = confirm_case(revision, tolerance.case)
        if doubt := tests_of(revision).confirm_tolerance(case, tolerance.atol, tolerance.rtol):
            revision.warnings.append(doubt)
        for arch in archs:
            _refuse_excluded(revision, case.suite, arch)
            fix = replace(tolerance, case=case, arch=arch, when=when)
            why = f"{fix.summary}. {reason or fails_on(arch, when)}"
            if patch := fix.patch(revision, why):
                yield Proposal(patch, why)


def _propose_skips(
    revision: Revision, cases: Sequence[CaseId], archs: Sequence[str], when: tuple[str, ...], reason: str
) -> Iterator[Proposal]:
    for suite in dict.fromkeys(case.suite for case in cases):
        ids = [confirm_case(revision, case) for case in cases if case.suite == suite]
        for arch in archs:
            _refuse_excluded(revision, suite, arch)
            why = reason or fails_on(arch, when)
            if patch := skip_patch(revision, ids, why, (), arch, when):
                yield Proposal(patch, skip_reason(patch, why))


def _refuse_excluded(revision: Revision, suite: str, arch: str) -> None:
    if revision.easyconfig.excludes(suite, arch):
        cause = f"excludes all of {suite}, so a patch for one case would do nothing"
        raise EcgenError(f"{cause}; first run `ecgen remove --exclude {suite}`", revision.destination.origin)


def _propose_variable(variable: Variable, revision: Revision) -> Proposal:
    old = variable.present_value(revision)
    if old not in (None, variable.value):
        revision.warnings.append(f"{variable.name} was {old}, and is now {variable.value} as you asked")
        variable = Variable(variable.name, variable.value, variable.step, replaces=old or None)
    return Proposal(variable, f"Set for the {variable.step} step")


def _propose_dependency(asked: SetDependency, revision: Revision) -> Proposal:
    """Propose the dependency with the version that the robot path has."""
    origin = revision.destination.origin
    if asked.name == revision.easyconfig.name:
        raise EcgenError(f"builds {asked.name}, so it cannot depend on it", origin)
    reason = "Needed for the build" if asked.build else "Needed to run"
    if entry := asked.find_entry(revision):
        reason = f"Was {entry.version}"
    if offer := asked.find_offer(revision):
        revision.prefer(Preference(asked.name, offer.dependency.version, offer.others))
        pinned = SetDependency(asked.name, asked.version or offer.dependency.version, asked.build)
        return Proposal(pinned, reason, (offer.file,))
    absence = asked.describe_absence(revision)
    if not entry and (meant := _find_similar_dependency(asked, revision)):
        raise EcgenError(f"{absence}; did you mean {meant}?", origin)
    if asked.version is None:
        raise EcgenError(f"{absence}; name a version, as in {asked.name}/1.0", origin)
    return Proposal(asked, reason)


def _find_similar_dependency(asked: SetDependency, revision: Revision) -> str | None:
    """Return the dependency that was typed in other capitals, or with a hyphen before its version."""
    letters = (root / letter_of(asked.name) for root in revision.workspace.locator.robot_paths)
    known = {folder.name for letter in letters for folder in letter.glob("*")}
    known |= {entry.name for kind in BOTH_LISTS for entry in revision.easyconfig.dependencies(kind)}
    if asked.name in known:
        return None
    for name in sorted(known, key=lambda name: (-len(name), name)):
        if asked.version is None and (match := re.fullmatch(rf"(?i){re.escape(name)}-([0-9].*)", asked.name)):
            return f"{name}/{match[1]}"
        if name.lower() == asked.name.lower():
            return name
    return None


def _propose_parameter(name: str, text: str, revision: Revision) -> Proposal:
    values = revision.easyconfig.values
    if is_helper(name):
        cause = f"{name} is a variable of the file's own; name the parameter that gets its value"
        raise EcgenError(cause, revision.destination.origin)
    if meant := find_similar_parameter(name, values):
        revision.warnings.append(f"{name} is no parameter that ecgen knows; did you mean {meant}?")
    try:
        parameter = SetParameter(name, read_value(name, text, values))
    except ValueError as error:
        raise EcgenError(str(error), revision.destination.origin) from error
    replaced = parameter.overrides(revision)
    return Proposal(parameter, f"Was {replaced[0]:.100}" if replaced else "Set by the maintainer")


def _choose_reason(proposal: Proposal, revision: Revision, reason: str) -> Proposal:
    """Return the proposal with the maintainer's reason, or else that of the curated entry that has this fix."""
    fix = proposal.fix
    if isinstance(fix, NewPatch) and (fix.cases or fix.is_on_top):
        return proposal  # it was written with the reason
    if reason or isinstance(fix, ChangedPatch) or not revision.software.has_knowledge:
        return proposal._replace(reason=reason or proposal.reason)
    entry = Reasons(revision.workspace.knowledge, revision.easyconfig.target).entry_for(fix)
    return Proposal(fix, entry.reason, tuple(entry.evidence)) if entry else proposal


def _unpin_dependency(proposal: Proposal, dependencies: Sequence[SetDependency]) -> Proposal:
    """Return the proposal without a version that the user did not name, since each toolchain has its own."""
    fix = proposal.fix
    if isinstance(fix, SetDependency) and (unpinned := SetDependency(fix.name, build=fix.build)) in dependencies:
        return proposal._replace(fix=unpinned, links=())
    return proposal
