"""Changes all of some files or none: write beside, then rename."""

from __future__ import annotations

import os
import signal
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import EcgenError

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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
    except OSError as error:
        raise EcgenError(f"cannot be written: {error.strerror}", path) from error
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
    path, made, is_done = None, list[Write](), False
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
            made.append(write)
            _beside(path, "new").replace(path)
        path = None
        yield
        is_done = True
    except OSError as error:
        raise EcgenError(f"cannot be written: {error.strerror}", path or error.filename) from error
    finally:
        with uninterrupted():
            kept = restore([] if is_done else made)
            for folder in {write.path.parent for write in writes}:
                clear_up(folder)
            for folder in [] if is_done else reversed(folders):
                with suppress(OSError):
                    folder.rmdir()
        if kept:
            raise EcgenError(
                "nothing is committed, and a hook has edited this file, so ecgen's changes stay in it", kept
            )


def _keep_old(write: Write) -> None:
    """A second link to the old file lets it be put back when the disk is full."""
    with suppress(OSError):
        _beside(write.path, "old").unlink(missing_ok=True)
        os.link(write.path, _beside(write.path, "old"))


def restore(writes: Sequence[Write]) -> Path | None:
    """Take back the writes that were made, last first. Returns the file that stood in the way, if one did."""
    for write in reversed(writes):
        content = write.path.read_bytes() if write.path.is_file() else None
        old = _beside(write.path, "old")
        if content == write.after and write.before is None:
            write.path.unlink()
        elif content == write.after and content_of(old) == write.before:
            old.replace(write.path)
        elif content == write.after:
            replace(write.path, write.before or b"")
        elif content != write.before:
            return write.path  # somebody has edited it since, and it may need the patches that came with it
    return None


def clear_up(folder: Path) -> None:
    """Remove the files that a run keeps beside those it writes."""
    for purpose in ("new", "old"):
        for path in folder.glob(f".*.ecgen-{purpose}"):
            with suppress(OSError):
                path.unlink()
