"""The other easyconfigs that list a patch, which a change of its text would reach too."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.folders import folders_of
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.errors import EcgenError
from ecgen.publish.history import easyconfigs_naming
from ecgen.workspace.revision import Place, Revision
from ecgen.workspace.users import users_elsewhere, users_in


class Users(NamedTuple):
    """Those of the same version can take the new text. The others need the old one."""

    beside: list[Revision]  # of the same version, in the folder of the result
    elsewhere: list[str]  # of the same version, with a copy of their own
    of_old_text: list[str]  # of other versions, or out of this edit's reach


def users_of(name: str, revision: Revision) -> Users:
    users, own = Users([], [], []), revision.easyconfig
    takers = users_elsewhere(revision.place.path.with_name(name))
    for user in _listing(name, revision):
        path = Path(str(user.path)).resolve()
        is_own_file = path.name == revision.place.path.name
        if isinstance(user, EcgenError):
            if not is_own_file:
                users.of_old_text.append(f"{path.name} (which may list it, and cannot be read)")
        elif (user.name, user.version) != (own.name, own.version) or path in takers:
            users.of_old_text.append(path.name)
        elif is_own_file:
            continue
        elif path.parent == revision.place.path.parent:
            users.beside.append(Revision(revision.workspace, Place(path, path, user.text), user))
        else:
            users.elsewhere.append(path.name)
    users.of_old_text.extend(_released_with(name, revision))
    return users


def as_others_list(spec: PatchSpec, revision: Revision) -> PatchSpec:
    """A patch that a bump has dropped may need the level or folder that the old easyconfig states."""
    users = (user for user in _listing(spec.name, revision) if isinstance(user, Easyconfig))
    namesakes = (user for user in users if user.name == revision.easyconfig.name)
    entries = (entry for user in namesakes for entry in user.patches if entry.name == spec.name)
    return next(entries, spec)


def _listing(name: str, revision: Revision) -> Iterator[Easyconfig | EcgenError]:
    """A file in an earlier folder hides those of the same name in later ones."""
    hidden: set[str] = set()
    for folder in _folders(name, revision):
        yield from (user for user in users_in(folder, name) if Path(str(user.path)).name not in hidden)
        hidden.update(path.name for path in folder.glob("*.eb"))


def _folders(name: str, revision: Revision) -> list[Path]:
    place, software = revision.place, revision.easyconfig.whole_file.name
    folders = [place.path.parent, place.origin.parent]
    folders += (path.parent for path in easyconfigs_naming(place.path.parent, name))
    folders += (folder for root in revision.workspace.locator.robot_paths for folder in folders_of(root, software))
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _released_with(name: str, revision: Revision) -> Iterator[str]:
    """Upstream's easyconfigs of other versions, which need not be on this machine."""
    knowledge = revision.workspace.knowledge
    for version in knowledge.versions if revision.software.has_knowledge else ():
        if version != revision.easyconfig.version:
            yield from (seen.file for seen in knowledge.observed(version).easyconfigs if name in seen.patches)
