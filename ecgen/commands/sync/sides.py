"""Finds the two states of an easyconfig whose difference is carried: the base, and the lead that has changed since."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ecgen.commands.destination import find_upstream, recorded_origin
from ecgen.easyconfig.entries import PatchSpec
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import EASYCONFIGS, folders_of, release_around
from ecgen.errors import EcgenError
from ecgen.publish.repository import Repository, repository_of
from ecgen.text import common_ends, listing, natural
from ecgen.workspace.revision import Revision


class Sides(NamedTuple):
    """A change of an easyconfig."""

    base: Easyconfig
    lead: Easyconfig
    read_patch: Callable[[PatchSpec], bytes | None]  # as the lead has it
    label: str  # the name of the lead, for a reason
    is_upstream: bool = False  # the lead is the present state of the file that the target is a copy of
    is_order_known: bool = True  # otherwise the lead may be the older of the two


def find_sides(revision: Revision, lead: str | None, base: str | None, repo: Path | None) -> Sides | str:
    """Return what --from and --base mean for this easyconfig, or else why they mean nothing."""
    if lead is not None and not lead.endswith(".eb") and not os.path.isfile(lead):
        if base is not None:
            raise EcgenError(f"--from {lead} is no easyconfig, and commits take no --base; a range is BASE..COMMIT")
        return _sides_in_commits(revision, lead)

    workspace, path = revision.workspace, revision.destination.path
    upstream = find_upstream(path, revision.easyconfig.name, workspace.locator)
    lead_path = upstream if lead is None else workspace.locator.find(lead, repo).resolve()
    if lead_path is None:
        return "the robot path has no other file of this name; name the changed easyconfig with --from"
    new, is_order_known = Easyconfig.read(lead_path), True
    if base is not None and not os.path.isdir(base):
        old = Easyconfig.read(workspace.locator.find(base, repo))
    elif base is None and lead_path.name != path.name:
        raise EcgenError("--from needs --base, this easyconfig as it was before the change", lead_path)
    elif lead_path.name == path.name and (origin := recorded_origin(path, upstream)):
        old = Easyconfig.parse(lead_path, origin.text)
        if lead is None and old.text != new.text:
            then, now = natural(origin.release), natural(release_around(lead_path, new.name))
            if now and now < then:
                advice = "load the later one, or name that file with --from to go back"
                return f"it builds on a later EasyBuild than that of {lead_path}, and would lose fixes; {advice}"
            is_order_known = bool(then) and then < now
    elif base is None:
        return "what it was copied from is not known; name that file, or the EasyBuild that had it, with --base"
    elif original := _find_original(Path(base), lead_path.name, new.name):
        old = Easyconfig.read(original)
    else:
        return f"{base} has no {lead_path.name} that it could have been copied from"
    label = f"upstream's {lead_path.name}" if workspace.locator.is_installed(lead_path) else lead_path.name
    return Sides(old, new, workspace.finder(new).read, label, lead_path == upstream, is_order_known)


def _find_original(folder: Path, file: str, software: str) -> Path | None:
    """Find an easyconfig in an installation of EasyBuild, a checkout, or a folder of easyconfigs."""
    places = (place for root in (folder / EASYCONFIGS, folder) for place in folders_of(root, software))
    return next((place / file for place in places if (place / file).is_file()), None)


def _sides_in_commits(revision: Revision, commits: str) -> Sides | str:
    """Return the change that the commits made to the nearest easyconfig of the same software."""
    repository = repository_of(revision.destination.path.parent) or repository_of(Path())
    if repository is None:
        raise EcgenError(f"--from {commits}: no such file, and there is no git checkout to find commits in")
    start, end = _resolve_range(repository, commits)
    own, name = revision.destination.path.name, revision.easyconfig.name
    paths = [path for path in repository.changes(start, end) if path.suffix == ".eb"]
    paths = [path for path in paths if path.name == own or path.name.startswith(f"{name}-")]
    before, after = repository.contents(start, paths), repository.contents(end, paths)
    leads = [Easyconfig.parse(path, after[path]) for path in paths if path in before and path in after]
    leads = [lead for lead in leads if lead.name == name]
    if not leads:
        return f"{commits} changes no easyconfig of {name} that was there before"
    lead = max(leads, key=lambda lead: _closeness(lead, revision.easyconfig))
    if lead.path.name != own and (others := [other.path.name for other in leads if other is not lead]):
        revision.warnings.append(f"the change is that of {lead.path.name}; {commits} also changes {listing(others)}")

    def read_patch(patch: PatchSpec) -> bytes | None:
        path = Path(os.path.normpath(lead.path.parent / patch.name))
        committed = repository.contents(end, [path]) if path.is_relative_to(repository.root) else {}
        return committed.get(path) or revision.finder.read(patch)

    return Sides(Easyconfig.parse(lead.path, before[lead.path]), lead, read_patch, f"{lead.path.name} at {end[:10]}")


def _resolve_range(repository: Repository, commits: str) -> tuple[str, str]:
    """Return the commit before the change and the one after it. A range starts where its two ends have parted."""
    first, dots, last = commits.replace("...", "..").partition("..")
    ids = []
    for name in (first or "HEAD", last or "HEAD") if dots else (commits, f"{commits}^"):
        commit = None if name.startswith("-") else repository.find(f"{name}^{{commit}}")
        if commit is None:
            raise EcgenError(f"--from {commits}: {name} is neither an easyconfig nor a commit here", repository.root)
        ids.append(commit)
    if not dots:
        return ids[1], ids[0]
    return repository.ask("merge-base", *ids) or ids[0], ids[1]


def _closeness(lead: Easyconfig, target: Easyconfig) -> tuple[object, ...]:
    return (
        lead.path.name == target.path.name,
        lead.version == target.version,
        lead.get("versionsuffix", "") == target.get("versionsuffix", ""),
        lead.toolchain == target.toolchain,
        common_ends(lead.path.name, target.path.name)[0],
    )
