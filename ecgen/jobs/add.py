"""`ecgen add`: the fixes that a maintainer names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from ecgen.decide.catalogue import Reasons
from ecgen.decide.policy import Policy
from ecgen.decide.proposal import Certainty, Proposal
from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import read_bytes, sha256
from ecgen.fixes.base import Fix
from ecgen.fixes.exclusion import Exclusion
from ecgen.fixes.new_patch import NewPatch
from ecgen.fixes.skip_test import confirmed, fails_on, skip_patch, skip_reason
from ecgen.fixes.variable import Variable
from ecgen.jobs.editing import Delivery, deliver, locked_easyconfigs
from ecgen.jobs.editing.placing import read_all
from ecgen.jobs.kb.learning import lessons
from ecgen.jobs.options import Many, PathLike, many, open_workspace, path_of
from ecgen.kb.schema import PATCH_NAME
from ecgen.patches.patch import Patch
from ecgen.results import EditResult
from ecgen.suites import CaseId, parse_suite
from ecgen.target import parse_arch
from ecgen.text import one_line
from ecgen.workspace.revision import Revision


@plain_errors()
def add(
    easyconfigs: Many,
    *,
    patch: Many = (),
    exclude: Many = (),
    skip_test: Many = (),
    env: Many = (),
    build_env: Many = (),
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
    patches, suites = many(patch), many(exclude)
    cases = list(dict.fromkeys(map(CaseId.parse, many(skip_test))))
    variables = [Variable.parse(text, "test") for text in many(env)]
    variables += [Variable.parse(text, "build") for text in many(build_env)]
    archs = list(dict.fromkeys(map(parse_arch, many(arch)))) or [""]
    why = one_line(reason or "")[:5000]
    if not (patches or suites or cases or variables):
        raise EcgenError("name a fix to add: --patch, --exclude, --skip-test, --env or --build-env")
    if any(archs) and (patches or variables):
        raise EcgenError("--arch cannot limit --patch or --env, which hold on every machine")

    delivery = Delivery(dry_run, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, learns=learn)
    if learn and not workspace.knowledge.sites:
        raise EcgenError("--learn needs --knowledge DIR, the folder of your site's knowledge")
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        revisions = [Revision(workspace, *file) for file in read_all(paths, workspace.locator, delivery.repo)]
        learnt: dict[Path, bytes] = {}
        for revision in revisions:
            for proposal in chain(
                _patches(revision, patches, why),
                _exclusions(revision, suites, archs, why),
                _variables(revision, variables, why),
                _skips(revision, cases, archs, why),
            ):
                Policy().follow([proposal.being(Certainty.ASKED)], revision)
                if learn:
                    learnt |= lessons(proposal, revision)
        return deliver(revisions, delivery, learnt)


def _because(fix: Fix, revision: Revision, reason: str, default: str) -> Proposal:
    """With the maintainer's reason, or else that of the curated entry which has this fix."""
    if reason or not revision.software.has_knowledge:
        return Proposal(fix, reason or default)
    entry = Reasons(revision.workspace.knowledge, revision.easyconfig.target).entry_for(fix)
    return Proposal(fix, entry.reason, tuple(entry.evidence)) if entry else Proposal(fix, default)


def _patches(revision: Revision, arguments: Sequence[str], reason: str) -> Iterator[Proposal]:
    for argument in arguments:
        path = Path(argument)
        if path.name == argument and not path.exists():
            path = next(revision.finder.copies(argument), path)
        content = read_bytes(path, MAX_PATCH_BYTES)
        diffs = Patch.parse(content).files
        if not re.fullmatch(PATCH_NAME, path.name):
            cause = "EasyBuild needs a name that ends in .patch, with no blanks or shell characters; rename it"
            raise EcgenError(cause, path)
        if not any(diff.hunks for diff in diffs):
            raise EcgenError("is not a patch: it holds no unified diff", path)
        if path.name in revision.patch_names:
            _compare_with_listed(revision, path, content)
        # EasyBuild finds the level from a file that exists.
        level = int(diffs[0].path.startswith("b/")) if all(diff.creates for diff in diffs) else None
        files = ", ".join(dict.fromkeys(diff.likely_path for diff in diffs[:3]))
        yield _because(NewPatch(path.name, content, level), revision, reason, f"Changes {files}")


def _compare_with_listed(revision: Revision, path: Path, content: bytes) -> None:
    listed = revision.easyconfig.checksums_of(path.name)
    if not listed:
        revision.warnings.append(f"{path.name} is listed, but without a checksum; `ecgen check --fix` adds that")
    elif sha256(content) not in listed:
        cause = f"has other content than the patch of this name in {revision.place.origin.name}"
        raise EcgenError(f"{cause}; if you edited that one, `ecgen check --fix` renews its checksum", path)


def _exclusions(revision: Revision, spellings: Sequence[str], archs: Sequence[str], reason: str) -> Iterator[Proposal]:
    software = revision.software
    for arch in archs:
        for spelling in spellings:
            suite = software.exclusion_name(parse_suite(spelling), revision.easyconfig.version)
            if suite != spelling:
                revision.warnings.append(f"{spelling!r} is taken as {suite}, the name that {software.runner} knows")
            yield _because(Exclusion(suite, arch), revision, reason, fails_on(arch))


def _variables(revision: Revision, variables: Sequence[Variable], reason: str) -> Iterator[Proposal]:
    for variable in variables:
        old = variable.present_value(revision)
        if old not in (None, variable.value):
            revision.warnings.append(f"{variable.name} was {old}, and is now {variable.value} as you asked")
            variable = Variable(variable.name, variable.value, variable.step, replaces=old or None)
        yield _because(variable, revision, reason, f"Set for the {variable.step} step")


def _skips(revision: Revision, cases: Sequence[CaseId], archs: Sequence[str], reason: str) -> Iterator[Proposal]:
    for suite in dict.fromkeys(case.suite for case in cases):
        ids = [confirmed(revision, case) for case in cases if case.suite == suite]
        for arch in archs:
            why = reason or fails_on(arch)
            if patch := skip_patch(revision, ids, why, (), arch):
                yield Proposal(patch, skip_reason(patch, why))
