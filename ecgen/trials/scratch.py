"""The folder of one trial: a copy of the tests, and a view of the installation, that the trial may change."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from ecgen.errors import temporary_files
from ecgen.files import MB
from ecgen.trials.keeper import remove_folder

MOST_COPIED = 100 * MB  # of a folder beside the tests, where the source cannot be shielded
_BIG_FILE = 10 * MB  # such as a core dump among the tests
_LEAST_ROOM = 64 * 1024
_CACHES = ("__pycache__", ".pytest_cache")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a folder that lasts for the block. Its name is short, since the path of a socket in it must be."""
    with temporary_files():
        folder = Path(tempfile.mkdtemp(prefix="ecgen-")).resolve()
    try:
        yield folder
    finally:
        remove_folder(folder)


def is_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    # A file system without a limit has a total of 0.
    lacks_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_ROOM
    return lacks_bytes or (disk.f_files > 0 and disk.f_favail == 0)


def check_room(folder: Path) -> None:
    """Raise MachineError if nothing more can be written there. Only a write shows that a quota is used up."""
    with temporary_files():
        (folder / "room").write_bytes(bytes(_LEAST_ROOM))


def find_outside_paths(folder: Path) -> Iterator[Path]:
    """Yield the other file systems below a folder, and all outside it that its links lead to."""
    for entry in _entries_below(folder):
        if entry.is_symlink():
            target = Path(os.path.realpath(entry))
            if (os.path.isfile(target) or os.path.isdir(target)) and not target.is_relative_to(folder):
                yield target
        elif entry.is_dir() and os.path.ismount(entry):
            yield Path(entry)


def find_big_folders(source: Path) -> list[str]:
    """Return the names of the source's top folders that are too big to copy for each trial."""
    names = []
    for folder in _top_folders(source):
        sizes = (entry.stat().st_size for entry in _entries_below(folder) if os.path.isfile(entry))
        if any(total > MOST_COPIED for total in accumulate(sizes)):
            names.append(folder.name)
    return names


def copy_source(
    source: Path, copy: Path, copied: Collection[str], left_out: Collection[Path], is_shielded: bool
) -> None:
    """Copy the folders that a trial writes in. The rest is linked if it is shielded, and copied if not."""
    copy.mkdir()
    for path in filter(Path.is_file, source.iterdir()):
        _copy_file(path, copy / path.name, is_shielded)
    for folder in _top_folders(source):
        if is_shielded and folder.name not in copied:
            (copy / folder.name).symlink_to(folder)
        elif folder not in left_out:
            _copy_folder(folder, copy / folder.name, left_out, is_shielded, {source})


def write_over(copy: Path, changes: Mapping[str, bytes | None]) -> None:
    """Write these files, or remove those that are None. No folder on the way may be a link."""
    for path, content in changes.items():
        target = copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if content is None or target.is_symlink():
            target.unlink(missing_ok=True)
        if content is not None:
            target.write_bytes(content)


def overlay_packages(site: Path, view: Path, changes: Mapping[str, bytes | None]) -> None:
    """Make `view` hold the packages that these changes touch: links to the installation, but for the changed files."""
    view.mkdir()
    folders = {folder for path in changes for folder in Path(path).parents} - {Path()}
    for folder in sorted(folders):
        (view / folder).mkdir()
        for entry in (site / folder).glob("*"):
            # The bytecode beside a changed file is that of the old one.
            if folder / entry.name not in folders and entry.name != "__pycache__":
                (view / folder / entry.name).symlink_to(entry)
    write_over(view, changes)


def _top_folders(source: Path) -> list[Path]:
    return sorted(path for path in source.iterdir() if path.is_dir() and not path.name.startswith("."))


def _entries_below(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    for entry in list(os.scandir(folder)):
        yield entry
        if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
            yield from _entries_below(entry.path)


def _copy_folder(folder: Path, copy: Path, left_out: Collection[Path], is_shielded: bool, above: set[Path]) -> None:
    """Copy a folder through its links, so that a patch of the copy never goes through one."""
    copy.mkdir()
    above = above | {folder.resolve()}
    for path in folder.iterdir():
        if path.is_file():
            _copy_file(path, copy / path.name, is_shielded)
        elif path.is_dir() and not (path.name in _CACHES or path in left_out or path.resolve() in above):
            _copy_folder(path, copy / path.name, left_out, is_shielded, above)


def _copy_file(path: Path, copy: Path, is_shielded: bool) -> None:
    status = path.stat()
    if is_shielded and status.st_size > _BIG_FILE:
        copy.symlink_to(path)
        return
    shutil.copyfile(path, copy)
    copy.chmod(status.st_mode | 0o200)  # writable even where the source is not
