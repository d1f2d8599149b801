"""Changes all of some files or none: write beside, then rename."""

from __future__ import annotations

import fcntl
import os
import signal
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LOCK_PATIENCE = 5.0  # seconds


class Write(NamedTuple):
    path: Path
    before: bytes | None  # None is a new file
    after: bytes


def content_of(path: Path) -> bytes | None:
    if path.is_symlink() and not path.exists():
        raise EcgenError("is a symbolic link to nothing", path)
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out. The kernel drops the lock with the process, so it is never stale."""
    descriptor = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + LOCK_PATIENCE
    try:
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise EcgenError(
                    "another run of ecgen holds the lock on this folder; try again when it is done", folder
                )
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some cluster file systems have no locks. The check for changed files still holds there.
    return True


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and its like take effect after the block, so that they cut short neither git nor a clean-up."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, lambda got, _: received.append(got)) for number in INTERRUPTS if is_main}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _beside(path: Path, purpose: str) -> Path:
    # A fixed name, so that the next run clears up after one that was killed.
    return path.with_name(f".{path.name[-200:]}.ecgen-{purpose}")


def _stage(path: Path, content: bytes) -> Path:
    staged = _beside(path, "new")
    staged.unlink(missing_ok=True)
    with staged.open("xb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    if path.exists():
        status = path.stat()
        with suppress(PermissionError):
            os.chown(staged, -1, status.st_gid)
            os.chown(staged, status.st_uid, -1)
        staged.chmod(stat.S_IMODE(status.st_mode))
    else:
        staged.chmod(0o644)  # upstream's CI wants it readable by all, whatever the umask
    return staged


def replace(path: Path, content: bytes) -> None:
    try:
        _stage(path, content).replace(path)
    finally:
        _beside(path, "new").unlink(missing_ok=True)


def check_unchanged(writes: Sequence[Write]) -> None:
    for write in writes:
        if content_of(write.path) != write.before:
            raise EcgenError("has changed since it was read; run the command again", write.path)


@contextmanager
def written(writes: Sequence[Write]) -> Iterator[None]:
    """Make the writes in their order, and take them back if they or the body fail."""
    folders = sorted({above for write in writes for above in write.path.parents if not above.exists()})
    path = None
    try:
        for path in folders:
            path.mkdir()
        for write in writes:
            path = write.path
            if write.before is not None and not os.access(path, os.W_OK):
                raise EcgenError("is read-only", path)
            _stage(path, write.after)
            _keep_old(write)
        check_unchanged(writes)
        for write in writes:
            path = write.path
            _beside(path, "new").replace(path)
        path = None
        yield
    except BaseException as error:
        with uninterrupted():
            restore(writes)
            for folder in reversed(folders):
                with suppress(OSError):
                    folder.rmdir()
        if isinstance(error, OSError):
            raise EcgenError(f"cannot be written: {error.strerror}", path or error.filename) from error
        raise
    finally:
        clear_up(writes)


def _keep_old(write: Write) -> None:
    """A second link to the old file lets it be put back when the disk is full."""
    with suppress(OSError):
        _beside(write.path, "old").unlink(missing_ok=True)
        os.link(write.path, _beside(write.path, "old"))


def restore(writes: Sequence[Write]) -> None:
    """Take back those writes that were made, unless somebody has changed the file since."""
    for write in reversed(writes):
        if write.path.is_file() and write.path.read_bytes() == write.after:
            old = _beside(write.path, "old")
            if write.before is None:
                write.path.unlink()
            elif content_of(old) == write.before:
                old.replace(write.path)
            else:
                replace(write.path, write.before)
    clear_up(writes)


def clear_up(writes: Sequence[Write]) -> None:
    for write in writes:
        for purpose in ("new", "old"):
            with suppress(OSError):
                _beside(write.path, purpose).unlink()
