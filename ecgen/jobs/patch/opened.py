"""What `patch open` leaves for `patch save`, in the git folder of the working tree."""

# msgspec evaluates these annotations, on Python 3.9 too, so they use Optional.
import os
from pathlib import Path
from typing import Optional

import msgspec
from msgspec.structs import asdict, replace

from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes, sha256
from ecgen.publish.writing import Write, content_of, written


class LastSave(msgspec.Struct, frozen=True):
    """What the last `patch save` set out to write. It is noted beforehand, so that no kill can lose it."""

    easyconfig: bytes
    name: str
    content: bytes
    subject: Optional[str]
    has_own_description: bool


class Opened(msgspec.Struct, frozen=True):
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
    def read(cls, root: Path) -> "Opened":
        path = _path(root)
        if not cls.is_in(root):
            raise EcgenError("is not a folder that `ecgen patch open` made", root)
        try:
            return msgspec.json.decode(read_bytes(path, 64 * MB), type=cls)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise EcgenError(f"is damaged ({error}); open the patch again in a new folder", path) from error

    def after_last_save(self) -> "Opened":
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
