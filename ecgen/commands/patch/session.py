"""What `patch open` leaves for `patch save`, in the git folder of the working tree."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Optional

import msgspec
from msgspec.structs import asdict, replace

from ecgen.commands.destination import read_all
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.model import Easyconfig, PatchSpec
from ecgen.easyconfig.search_paths import folders_of
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes, sha256
from ecgen.publish.atomic import Write, content_of, written
from ecgen.publish.history import easyconfigs_naming
from ecgen.results import Marker
from ecgen.workspace import Workspace
from ecgen.workspace.patch_users import users_elsewhere, users_in
from ecgen.workspace.revision import Destination, Revision

# msgspec evaluates these annotations, on Python 3.9 too, so they use Optional.


class LastSave(msgspec.Struct, frozen=True):
    """What the last `patch save` set out to write. It is noted beforehand, so that no kill can lose it."""

    easyconfig: bytes
    name: str
    content: bytes
    subject: Optional[str]
    has_own_description: bool


class PatchSession(msgspec.Struct, frozen=True):
    """Paths are bytes, since JSON cannot hold every name that a file can have."""

    easyconfig: bytes
    extension: Optional[str]
    version: str
    robot_paths: Optional[list[bytes]]
    top_name: str  # of the source's own folder
    pristine: str  # the commit of the source
    base: str  # the commit of the patches that come before
    name: Optional[str] = None  # of the patch; None for a new one
    content: bytes = b""
    found_sha256: Optional[str] = None  # of the file of that name which the easyconfig would have got
    unseen: dict[str, bytes] = {}  # its diffs of files in parts that this copy of the source lacks, by path
    touched: tuple[str, ...] = ()  # the files that it changes, which count even if git ignores them
    marked: tuple[str, ...] = ()  # the files that got conflict markers
    subject: Optional[str] = None  # the --name that it was saved under
    has_own_description: bool = False  # it was made of a --reason, which a later one replaces
    last_save: Optional[LastSave] = None

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.easyconfig))

    @staticmethod
    def is_in(root: Path) -> bool:
        return _path(root).is_file()

    @classmethod
    def read(cls, root: Path) -> "PatchSession":
        path = _path(root)
        if not cls.is_in(root):
            raise EcgenError("is not a folder that `ecgen patch open` made", root)
        try:
            return msgspec.json.decode(read_bytes(path, 64 * MB), type=cls)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise EcgenError(f"is damaged ({error}); open the patch again in a new folder", path) from error

    def after_last_save(self) -> "PatchSession":
        """Return the state that the last save has brought about, if its patch was written."""
        save = self.last_save
        if save is None:
            return self
        content = content_of(Path(os.fsdecode(save.easyconfig)).with_name(save.name))
        is_written = content is not None if save.name != self.name else content == save.content
        if not is_written:
            return self
        return replace(self, **asdict(save), found_sha256=sha256(save.content), last_save=None)

    def write(self, root: Path) -> None:
        with written([Write(_path(root), content_of(_path(root)), msgspec.json.encode(self))]):
            pass


def _path(root: Path) -> Path:
    return root / ".git" / "ecgen-patch.json"


def revision_of(
    workspace: Workspace, paths: Sequence[Path], repo: Optional[Path], extension: Optional[str]
) -> Revision:
    if len(paths) > 1:
        raise EcgenError("holds several easyconfigs; name one", paths[0].parent)
    [(place, easyconfig)] = read_all(paths, workspace.locator, repo)
    blocks = ArchBlocks(easyconfig)
    revision = Revision(workspace, place, blocks.rest if extension is None else blocks.rest.part(extension))
    revision.initial_text, revision.arch_blocks = easyconfig.text, blocks
    return revision


_OPENING = re.compile(rb"(?m)^<{7}(?: .*)?\r?$")
_ANY_BUT_MIDDLE = re.compile(rb"(?m)^(?:<{7}|\|{7}|>{7})(?: .*)?\r?$")
_ANY = re.compile(rb"(?m)^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7})\r?$")


def conflicts_in(root: Path, paths: Iterable[str]) -> Iterator[Marker]:
    """Where each conflict begins."""
    for path in sorted(paths):
        if (root / path).is_file():
            content = (root / path).read_bytes()
            yield from (Marker(path, _line_of(found, content)) for found in _OPENING.finditer(content))


def leftover(path: str, before: bytes, after: bytes, patch: bytes, was_marked: bool) -> Optional[Marker]:
    """The first marker that neither the source nor the old patch accounts for.

    Seven `=` also underline a heading, so they count only in a file that has had a conflict.
    """
    pattern = _ANY if was_marked else _ANY_BUT_MIDDLE
    own = pattern.findall(before) + pattern.findall(b"\n".join(re.findall(rb"(?m)^\+(.*)", patch)))
    for found in pattern.finditer(after):
        if found[0] not in own:
            return Marker(path, _line_of(found, after))
        own.remove(found[0])
    return None


def _line_of(found: re.Match[bytes], content: bytes) -> int:
    return content.count(b"\n", 0, found.start()) + 1


class Users(NamedTuple):
    """Those of the same version can take the new text. The others need the old one."""

    beside: list[Revision]  # of the same version, in the folder of the result
    elsewhere: list[str]  # of the same version, with a copy of their own
    of_old_text: list[str]  # of other versions, or out of this edit's reach


def users_of(name: str, revision: Revision) -> Users:
    users, own = Users([], [], []), revision.easyconfig
    takers = users_elsewhere(revision.destination.path.with_name(name))
    for user in _listing(name, revision):
        path = Path(str(user.path)).resolve()
        is_own_file = path.name == revision.destination.path.name
        if isinstance(user, EcgenError):
            if not is_own_file:
                users.of_old_text.append(f"{path.name} (which may list it, and cannot be read)")
        elif (user.name, user.version) != (own.name, own.version) or path in takers:
            users.of_old_text.append(path.name)
        elif is_own_file:
            continue
        elif path.parent == revision.destination.path.parent:
            users.beside.append(Revision(revision.workspace, Destination(path, path, user.text), user))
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
    place, software = revision.destination, revision.easyconfig.whole_file.name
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
