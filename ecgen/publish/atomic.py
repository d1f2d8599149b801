"""Changes all of some files or none: write beside, then rename."""

from __future__ import annotations

import operator
import os
import signal
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.files import files_below

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Write(NamedTuple):
    """A change to one file."""

    path: Path
    before: bytes | None  # None is a new file
    after: bytes | None  # None deletes it


def content_of(path: Path) -> bytes | None:
    if path.is_symlink() and not path.exists():
        raise EcgenError("is a symbolic link to nothing", path)
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


@contextmanager
def written(writes: Sequence[Write]) -> Iterator[None]:
    """Make the writes in their order, deletions last, and take them back if they or the block fail."""
    writes = _deletions_last(writes)
    for write in writes:
        _check_writable(write)
    deleted = {path: path.stat().st_mode for path, _, after in writes if after is None and path.exists()}
    made = []
    with folders_made(write.path.parent for write in writes):
        try:
            with ExitStack() as stack:
                for write in writes:
                    stack.enter_context(_prepared(write.path, write.after))
                _check_unchanged(writes)
                for write in writes:
                    made.append(write)
                    _put_in_place(write.path, write.after)
            yield
        except BaseException as error:
            with uninterrupted():
                kept = restore(made, deleted)
            if kept and isinstance(error, EcgenError):
                cause = f"{error.message}. A hook has edited {kept.name}, so it is left, and ecgen's changes stay in it"
                raise EcgenError(cause, error.path) from error
            raise


def restore(writes: Sequence[Write], modes: Mapping[Path, int]) -> Path | None:
    """Take back the writes that were made, last first. Return the file that stood in the way, if one did.

    `modes` are those of deleted files.
    """
    for write in reversed(_deletions_last(writes)):
        content = content_of(write.path)
        if content == write.after and not write.path.is_symlink():
            replace(write.path, write.before)
            if write.path in modes:
                write.path.chmod(modes[write.path])
        elif content != write.before:
            return write.path  # somebody has edited it since, and it may need the patches that came with it
    return None


def replace(path: Path, content: bytes | None) -> None:
    """Write one file in one step, or delete it if there is no content."""
    with _prepared(path, content):
        _put_in_place(path, content)


def save_report(path: Path, content: bytes, logs: Sequence[str]) -> None:
    """Write a file that is no more readable than the logs that it tells of, or the file that it replaces."""
    with _prepared(path, content, logs):
        _put_in_place(path, content)


def remove_leftovers(folder: Path) -> None:
    """Remove what a killed run had written beside its files."""
    for path in folder.glob(_temporary_path(Path("*")).name):
        with suppress(OSError):
            path.unlink()


@contextmanager
def folders_made(folders: Iterable[Path]) -> Iterator[None]:
    """Create the folders, and remove those again that are still empty after the block."""
    missing = sorted({above for folder in folders for above in (folder, *folder.parents) if not above.exists()})
    try:
        for folder in missing:
            with _reporting_write_errors(folder):
                folder.mkdir(exist_ok=True)
        yield
    finally:
        for folder in reversed(missing):
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like until after the block, so that they cut short neither git nor a clean-up."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, lambda got, _: received.append(got)) for number in _INTERRUPTS if is_main}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _deletions_last(writes: Sequence[Write]) -> list[Write]:
    """Order the writes that change something so that no easyconfig ever lists a patch that is gone."""
    return sorted((write for write in writes if write.before != write.after), key=lambda write: write.after is None)


def _check_writable(write: Write) -> None:
    if write.path.is_symlink():
        raise EcgenError("is a symbolic link, which is never replaced; change the file behind it", write.path)
    if write.path.exists() and not os.access(write.path, os.W_OK):
        raise EcgenError("is read-only", write.path)


def _check_unchanged(writes: Sequence[Write]) -> None:
    for write in writes:
        if content_of(write.path) != write.before:
            raise EcgenError("has changed since it was read; run the command again", write.path)


@contextmanager
def _prepared(path: Path, content: bytes | None, logs: Sequence[str] = ()) -> Iterator[None]:
    """Keep the content beside the file for the block, with the file's owner and mode."""
    try:
        if content is not None:
            with _reporting_write_errors(path):
                _write_beside(path, content, logs)
        yield
    finally:
        with suppress(OSError):
            _temporary_path(path).unlink()


def _write_beside(path: Path, content: bytes, logs: Sequence[str]) -> None:
    new = _temporary_path(path)
    new.unlink(missing_ok=True)
    with open(new, "xb", opener=partial(os.open, mode=0o600 if logs else 0o666)) as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    if logs:
        with suppress(OSError):  # if a log is gone, or the group is not the user's, it stays the user's alone
            _share_like(new, [*logs, str(path)] if path.exists() else logs)
        return
    if not path.exists():
        new.chmod(new.stat().st_mode | 0o644)  # upstream's CI wants it readable by all, whatever the umask
        return
    status = path.stat()
    with suppress(PermissionError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    new.chmod(stat.S_IMODE(status.st_mode))


def _share_like(report: Path, originals: Sequence[str]) -> None:
    """Let the group and others read a report as far as they can read all the originals."""
    inside = [str(file) for folder in originals if os.path.isdir(folder) for file in files_below(Path(folder), "*")]
    statuses = [os.stat(0 if original == "-" else original) for original in (*originals, *inside)]
    mode = reduce(operator.and_, (status.st_mode for status in statuses), 0o044)
    if mode != 0o044:
        if len({status.st_gid for status in statuses}) > 1:
            return
        os.chown(report, -1, statuses[0].st_gid)
    report.chmod(0o600 | mode)


def _put_in_place(path: Path, content: bytes | None) -> None:
    with _reporting_write_errors(path):
        if content is None:
            path.unlink()
        else:
            _temporary_path(path).replace(path)


def _temporary_path(path: Path) -> Path:
    return path.with_name(f".{path.name[-200:]}.ecgen-new")


@contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EcgenError(f"cannot be written: {error.strerror}", path) from error
