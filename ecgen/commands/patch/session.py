"""What `patch open` and `patch save` share: the session, kept in the working tree's git folder, and its easyconfig."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Optional, Union

import msgspec
from msgspec.structs import asdict, replace

from ecgen.commands.destination import read_easyconfigs
from ecgen.commands.patch_users import users_in
from ecgen.easyconfig.arch import ArchBlocks
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import folders_of
from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes, sha256
from ecgen.publish.atomic import Write, content_of, written
from ecgen.publish.history import easyconfigs_naming
from ecgen.workspace import Workspace
from ecgen.workspace.revision import Revision

# msgspec evaluates these annotations, on Python 3.9 too, so they use Optional.


class LastSave(msgspec.Struct, frozen=True):
    """What the last `patch save` set out to write. It is noted beforehand, so that no kill can lose it."""

    easyconfig: bytes
    name: str
    content: bytes
    subject: Optional[str]
    has_own_description: bool


class PatchSession(msgspec.Struct, frozen=True):
    """What `patch open` leaves for `patch save`. Paths are bytes, since JSON cannot hold every name of a file."""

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
        return _session_path(root).is_file()

    @classmethod
    def read(cls, root: Path) -> "PatchSession":
        path = _session_path(root)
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
        with written([Write(_session_path(root), content_of(_session_path(root)), msgspec.json.encode(self))]):
            pass


def revision_of(
    workspace: Workspace, paths: Sequence[Path], repo: Optional[Path], extension: Optional[str]
) -> Revision:
    if len(paths) > 1:
        raise EcgenError("holds several easyconfigs; name one", paths[0].parent)
    [(place, easyconfig)] = read_easyconfigs(paths, workspace.locator, repo)
    blocks = ArchBlocks(easyconfig)
    revision = Revision(workspace, place, blocks.rest if extension is None else blocks.rest.part(extension))
    revision.initial_text, revision.arch_blocks = easyconfig.text, blocks
    return revision


def easyconfigs_listing(name: str, revision: Revision) -> Iterator[Union[Easyconfig, EcgenError]]:
    """Yield the easyconfigs that list a patch. One in an earlier folder hides its namesakes in later ones."""
    hidden: set[str] = set()
    for folder in _folders_to_search(name, revision):
        yield from (user for user in users_in(folder, name) if Path(str(user.path)).name not in hidden)
        hidden.update(path.name for path in folder.glob("*.eb"))


def _folders_to_search(name: str, revision: Revision) -> list[Path]:
    place, software = revision.destination, revision.easyconfig.whole_file.name
    folders = [place.path.parent, place.origin.parent]
    folders += (path.parent for path in easyconfigs_naming(place.path.parent, name))
    folders += (folder for root in revision.workspace.locator.robot_paths for folder in folders_of(root, software))
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _session_path(root: Path) -> Path:
    return root / ".git" / "ecgen-patch.json"
