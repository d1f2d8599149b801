"""The road that every edit takes after it is decided: edit, verify, publish. All files change, or none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ecgen.errors import EcgenError
from ecgen.jobs.editing.placing import origin_trailers
from ecgen.jobs.editing.proving import prove
from ecgen.jobs.options import Many, find_easyconfigs
from ecgen.publish.handoff import way_back
from ecgen.publish.history import find_checkout
from ecgen.publish.locking import exclusive
from ecgen.publish.message import branch_name, commit_message, subject
from ecgen.publish.pull_request import Edit, hand_over
from ecgen.publish.writing import Write, content_of, written
from ecgen.results import EditedEasyconfig, EditResult
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision


@dataclass(frozen=True)
class Delivery:
    """How the user wants the result."""

    dry_run: bool = False
    repo: Path | None = None
    branch: str | None = None
    no_branch: bool = False

    def __post_init__(self) -> None:
        if self.branch is not None and (self.no_branch or not self.branch):
            raise EcgenError("--branch needs a name, and cannot go with --no-branch")


@contextmanager
def locked_easyconfigs(workspace: Workspace, arguments: Many, delivery: Delivery) -> Iterator[list[Path]]:
    """The files that the arguments mean. Other runs are kept out of where the results go."""
    paths = find_easyconfigs(workspace, arguments, delivery.repo)
    with exclusive(_folders_to_lock(paths, workspace, delivery)):
        yield paths


def _folders_to_lock(paths: Sequence[Path], workspace: Workspace, delivery: Delivery) -> list[Path]:
    if delivery.dry_run:
        return []
    if delivery.repo:
        return [delivery.repo]
    return [Path() if workspace.locator.is_installed(path) else path.resolve().parent for path in paths]


def deliver(
    revisions: Sequence[Revision], delivery: Delivery, lessons: Mapping[Path, bytes] | None = None
) -> EditResult:
    """`lessons` are new files for the site's knowledge, which are written but not committed."""
    proven = [prove(revision, may_commit=not delivery.no_branch) for revision in revisions]
    reports = tuple(each.report for each in proven)
    changed = [each.report for each in proven if each.writes]
    writes = _distinct([write for each in proven for write in each.writes])
    learnt = tuple(map(str, lessons or ()))
    if delivery.dry_run:
        return EditResult(reports, learnt=learnt)

    learning = [Write(path.resolve(), content_of(path), content) for path, content in (lessons or {}).items()]
    pending = [write for write in _distinct(writes + learning) if write.before != write.after]
    pending.sort(key=lambda write: write.path.suffix == ".eb")  # so that none ever lists a patch that is not there
    if not changed:
        with written(pending):
            return EditResult(reports, learnt=learnt)

    title = subject(changed, [name for name in revisions[0].finder.planned if name.endswith(".patch")])
    root = _checkout_for([Path(report.path) for report in changed], delivery)
    places = [revision.place for revision, each in zip(revisions, proven) if each.writes]
    edit = Edit([write.path for write in writes], [place.origin for place in places], title)
    locator, knowledge = revisions[0].workspace.locator, revisions[0].workspace.knowledge
    if root is None:
        with written(pending):
            commands, warnings = hand_over(edit, None, locator, knowledge)
        return EditResult(_with_warnings(reports, changed[-1], warnings), next=tuple(commands), learnt=learnt)

    from ecgen.publish.checkout import commit

    done = commit(
        root,
        writes=pending,
        files=edit.files,
        branch=delivery.branch or branch_name(changed),
        is_named=bool(delivery.branch),
        message=commit_message(title, changed) + origin_trailers(places),
        edited=[revision.place.path.with_name(name) for revision in revisions for name in revision.renewed],
    )
    commands, warnings = hand_over(edit, done, locator, knowledge)
    warnings = [*done.warnings, *way_back(root, done.left, done.branch), *warnings]
    return EditResult(_with_warnings(reports, changed[-1], warnings), done.branch, done.commit, tuple(commands), learnt)


def _with_warnings(
    reports: Sequence[EditedEasyconfig], one: EditedEasyconfig, warnings: Sequence[str]
) -> tuple[EditedEasyconfig, ...]:
    return tuple(replace(one, warnings=(*one.warnings, *warnings)) if each is one else each for each in reports)


def _distinct(writes: Sequence[Write]) -> list[Write]:
    """Siblings share their patches."""
    by_path: dict[Path, Write] = {}
    for write in writes:
        if by_path.setdefault(write.path, write).after != write.after:
            raise EcgenError("would be written twice with different content; edit one easyconfig at a time", write.path)
    return list(by_path.values())


def _checkout_for(paths: Sequence[Path], delivery: Delivery) -> Path | None:
    if delivery.no_branch:
        return None
    if delivery.repo:
        return delivery.repo.resolve()
    roots = {find_checkout(path.parent) for path in paths}
    if len(roots) > 1:
        cause = "these files are not all in one checkout; edit them one checkout at a time, or pass --no-branch"
        raise EcgenError(cause, paths[0])
    return roots.pop()
