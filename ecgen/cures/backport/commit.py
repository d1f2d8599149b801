"""Makes a backport of a commit that the maintainer names."""

from __future__ import annotations

import re
from pathlib import Path

from ecgen.cures.backport.releases import Clone, Commit, Tree
from ecgen.errors import EcgenError
from ecgen.fixes.base import require_source
from ecgen.fixes.patch import Backport
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, encode, unified_diff
from ecgen.patches.port import Judgement, Porter
from ecgen.results import PatchVerdict
from ecgen.text import listing
from ecgen.workspace.revision import Revision

# A changelog differs in each release, and no build reads it or the project's own CI.
_NOT_BUILT = re.compile(r"(?i)^\.|^docs?/|\.(?:md|rst)$|(?:^|/)(?:change(?:s|log)|news|history|authors)(?:\.txt)?$")


def port_commit(path: Path, name: str, revision: Revision) -> tuple[Backport | None, Commit]:
    """Return the change of a commit as it fits the patched source, or None if the source has it."""
    if not Clone.is_at(path):
        raise EcgenError("is not a git clone, which --backport needs", path)
    clone, easyconfig = Clone(path, revision.software.layout), revision.easyconfig
    commit = clone.read_commit(name)
    if not commit.parents:
        raise EcgenError(f"has no commit before {name}; if the clone is shallow, `git fetch --deepen=1` helps", path)
    source = require_source(revision, "--backport needs the source")

    parent = Tree(clone, commit.parents[0])
    diffs = _read_diffs(parent, Tree(clone, commit.id))
    judgement = _judge("".join(diffs.values()), commit, parent, source)
    extras = list(filter(_NOT_BUILT.search, diffs))
    if judgement.verdict is PatchVerdict.CONFLICT and 0 < len(extras) < len(diffs):
        judgement = _judge("".join(diffs[file] for file in diffs if file not in extras), commit, parent, source)
        revision.warnings.append(f"the backport of {name} does without {listing(extras)}, which no build needs")
    if judgement.verdict is PatchVerdict.UPSTREAM:
        revision.warnings.append(f"{name} is not added: the source has this change")
        return None, commit
    if not judgement.diff:
        cause = f"{name} cannot be ported to {easyconfig.name} {easyconfig.version}: {judgement.detail}"
        raise EcgenError(f"{cause}; `ecgen patch open` lets you make the change by hand", easyconfig.path)
    if judgement.verdict is PatchVerdict.PORTED:
        revision.warnings.append("; ".join(filter(None, [f"{name} did not apply, and is ported", judgement.detail])))
    return Backport(commit.subject.partition("(#")[0].lower(), judgement.diff, commit.credit), commit


def _read_diffs(before: Tree, after: Tree) -> dict[str, str]:
    """Return the diff of each changed file. New ones come last, since eb guesses the level from the first."""
    git, diffs = before.clone.git, {}
    for path in sorted(map(git.name, git.changes(before.revision, after.revision)), key=before.is_file, reverse=True):
        old, new = before.read(path), after.read(path)
        if old == new or b"\0" in (old or b"") + (new or b"") or not (old or new):
            cause = f"changes {path}, which a patch cannot do: it is binary, empty, a submodule, or has another mode"
            raise EcgenError(f"{after.revision[:12]} {cause}", before.path)
        diffs[path] = unified_diff(path, old or b"", new)
    if not diffs:
        raise EcgenError(f"{after.revision[:12]} changes no file", before.path)
    return diffs


def _judge(diff: str, commit: Commit, parent: Tree, source: PatchedSource) -> Judgement:
    """Return the porter's verdict, with the diff also where it fits as it is."""
    patch = Patch.parse(encode(diff))
    result = source.attempt(patch, level=1)
    judgement = Porter(source).judge(commit.subject, result, PatchedSource(parent).attempt(patch, level=1))
    if judgement.verdict is not PatchVerdict.KEPT:
        return judgement
    paths = [path for path in result.paths if path in result.changed]
    exact = (unified_diff(path, source.read(path) or b"", result.changed[path]) for path in paths)
    return judgement._replace(diff="".join(exact))
