"""Has the editor run in a second process, since importing libcst takes as long as all the rest of an `update`.

It is only a short cut. Whatever goes wrong there is done again here, and each result is proven here.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pickle import PickleError
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from ecgen.easyconfig.edits import Edit
    from ecgen.easyconfig.model import Easyconfig

_connection: ContextVar[Connection | None] = ContextVar("connection", default=None)


@contextmanager
def started() -> Iterator[None]:
    """For the start of the program, when there is no thread and no lock that a fork would copy."""
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        yield
        return
    from multiprocessing import get_context

    context = get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, ours))
    with theirs, suppress(OSError):  # too many processes
        process.start()
    _connection.set(ours)
    try:
        yield
    finally:
        _connection.set(None)
        if process.pid:
            process.kill()


def edited_text(easyconfig: Easyconfig, edits: Sequence[Edit]) -> bytes | None:
    """None if there is no such process, or if it has ended, as it does on any error."""
    connection = _connection.get()
    if connection is None:
        return None
    try:
        connection.send((easyconfig.path, easyconfig.text, list(edits)))
        return connection.recv_bytes()
    except (OSError, EOFError, PickleError):
        return None


def _serve(connection: Connection, other_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    other_end.close()  # so that it notices when the first process is killed
    with suppress(Exception):
        from ecgen.easyconfig import editor
        from ecgen.easyconfig.model import Easyconfig

        while True:
            path, text, edits = connection.recv()
            connection.send_bytes(editor.edited_text(Easyconfig.parse(path, text), edits))
