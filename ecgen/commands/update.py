"""`ecgen update`: every known fix that an easyconfig lacks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

from ecgen.commands.deliver import Delivery, deliver, locked_easyconfigs
from ecgen.commands.destination import read_easyconfigs
from ecgen.commands.learn import Lessons
from ecgen.commands.options import Many, PathLike, many, open_workspace, path_of
from ecgen.commands.patch_users import rehash_replaced_patches
from ecgen.decide.known import known_fixes
from ecgen.decide.policy import Policy
from ecgen.decide.upstream import changed_patches, fixes_on_refs
from ecgen.errors import EcgenError, plain_errors
from ecgen.results import EditResult
from ecgen.software import KNOWN
from ecgen.workspace.revision import Revision

if TYPE_CHECKING:
    from ecgen.diagnosis.model import Diagnosed
    from ecgen.logs.model import Run


@plain_errors()
def update(
    easyconfigs: Many,
    *,
    log: Many = (),
    newer: Many = (),
    arch: Many = (),
    only: Many = (),
    skip: Many = (),
    accept: Many = (),
    learn: bool = False,
    check: bool = False,
    source: PathLike | None = None,
    dry_run: bool = False,
    repo: PathLike | None = None,
    branch: str | None = None,
    no_branch: bool = False,
    refs: Many = (),
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> EditResult:
    """Give easyconfigs the known fixes that they lack, and with `log` those for a failed build."""
    policy = Policy(many(only), many(skip), many(accept), many(arch), takes_proved=learn)
    if many(newer) and not many(log):
        raise EcgenError("--newer tells what has changed for the failures of a build; pass that with --log")
    if learn and not many(log):
        raise EcgenError("--learn saves what `ecgen rerun` has proved; pass its result with --log")
    delivery = Delivery(dry_run or check, path_of(repo), branch, no_branch)
    workspace = open_workspace(knowledge, no_builtin_knowledge, robot_paths, source, learn, refs)
    with locked_easyconfigs(workspace, easyconfigs, delivery) as paths:
        files = read_easyconfigs(paths, workspace.locator, delivery.repo)
        runs = _read_logs(many(log))
        # What one file gains may settle a fix for its sibling. Going again leaves nothing for a second run.
        for _ in files:
            revisions = [Revision(workspace, destination, easyconfig) for destination, easyconfig in files]
            builds = [_revise(revision, policy, runs, many(newer)) for revision in revisions]
            changed = [revision for revision in revisions if revision.changes and len(files) > 1]
            news = [workspace.folders.assume(edited.destination.path, edited.easyconfig) for edited in changed]
            if not any(news):
                break
        policy.check_ids()
        lessons = Lessons()
        for revision, diagnosed in zip(revisions, builds) if learn else ():
            lessons.add_proved_fixes(diagnosed, revision)
        return deliver(rehash_replaced_patches(revisions), delivery, lessons.files)


def _read_logs(logs: Sequence[str]) -> list[Run]:
    if not logs:
        return []
    from ecgen.logs.inputs import read_runs

    return read_runs(logs)


def _revise(revision: Revision, policy: Policy, runs: Sequence[Run], newer: list[str]) -> list[Diagnosed]:
    """Give one easyconfig its fixes, and return the diagnosis of its builds."""
    has_knowledge = revision.software.has_knowledge
    known = fixes_on_refs(revision)
    if has_knowledge:
        known = chain(changed_patches(revision), known_fixes(revision, policy.archs), known)
    if runs:
        from ecgen.commands.triage import with_news
        from ecgen.diagnosis.proofs import with_any_proof
        from ecgen.diagnosis.proposals import diagnose_for, fixes_for

        if newer and has_knowledge:
            runs = with_news(runs, newer, revision.workspace, revision)
        # First, so that a fix which this very update brings does not count as one that failed.
        builds = diagnose_for(revision, runs)
        policy.follow(chain(with_any_proof(known, builds), fixes_for(builds, revision, policy, runs)), revision)
        return builds
    if has_knowledge or (revision.workspace.refs.patterns and revision.easyconfig.name != KNOWN.name):
        policy.follow(known, revision)
    elif revision.easyconfig.name == KNOWN.name:
        cause = "it installs wheels or other binaries, so there is no source to patch and no test to exclude"
        revision.warnings.append(f"left alone: {cause}")
    else:
        cause = f"it builds {revision.easyconfig.name}, and the knowledge is about {KNOWN.name}"
        revision.warnings.append(f"left alone: {cause}; --log finds fixes for a failed build of any software")
    return []
