"""Lets one run at a time edit a folder."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.publish.history import enclosing_checkout, require_git
from ecgen.publish.journal import journal_path, recover
from ecgen.publish.writing import clear_up

LOCK_PATIENCE = 5.0  # seconds


@contextmanager
def exclusive(folders: Sequence[Path]) -> Iterator[None]:
    """Keep other runs out of the folders from reading to publishing, and clear up after one that was killed."""
    existing = [folder for folder in folders if folder.is_dir()]
    with ExitStack() as stack:
        for folder in sorted({enclosing_checkout(folder) or folder.resolve() for folder in existing}):
            stack.enter_context(locked(folder))
            if journal_path(folder).exists():
                require_git(folder)
                recover(folder)
        for folder in existing:
            clear_up(folder)
        yield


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
