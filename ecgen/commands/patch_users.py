"""Which other easyconfigs list a patch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from ecgen.easyconfig.entries import last_word
from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.publish.history import easyconfigs_naming


def users_in(folder: Path, patch: str) -> Iterator[Easyconfig | EcgenError]:
    """Yield each file or part in the folder that lists the patch, and an error for each file that may."""
    return users_among(sorted(folder.glob("*.eb")), patch)


def users_elsewhere(patch: Path) -> list[Path]:
    """Return the easyconfigs in other folders of its checkout that take this very file, or may."""
    others = [path for path in easyconfigs_naming(patch.parent, last_word(patch.name)) if path.parent != patch.parent]
    users, unread = set(), set()
    for user in users_among(others, patch.name):
        if isinstance(user, EcgenError):
            unread.add(Path(str(user.path)))
        elif _takes_file(user, patch):
            users.add(user.path)
    if unread:
        users |= unread.intersection(easyconfigs_naming(patch.parent, patch.name))
    return sorted(users)


def _takes_file(user: Easyconfig, patch: Path) -> bool:
    if any(spec.location for spec in user.all_patches if spec.name == patch.name):
        return True  # with an alt_location, EasyBuild does not look beside the easyconfig
    own = user.path.with_name(patch.name)
    return not own.exists() or own.resolve() == patch.resolve()


def users_among(paths: Iterable[Path], patch: str) -> Iterator[Easyconfig | EcgenError]:
    word = last_word(patch).encode()
    for path in paths:
        try:
            text = read_bytes(path, MAX_BYTES)
            if word in text:
                yield from sections_with(Easyconfig.parse(path, text), patch)
        except EcgenError as error:
            yield error


def sections_with(easyconfig: Easyconfig, patch: str) -> list[Easyconfig]:
    """Return the file itself, and those of its extensions and components, that list the patch."""
    sections = [easyconfig, *easyconfig.parts]
    return [section for section in sections if any(spec.name == patch for spec in section.all_patches)]
