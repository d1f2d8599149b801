"""Has a second process call a pure function while this one does something else.

It is only a short cut, which the `ecgen` program opens. Whatever goes wrong there, the caller does again here.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from itertools import starmap
from pickle import PickleError
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Answer = TypeVar("Answer")
_BATCH = 1000


class _Partner:
    """The second process, as the first sees it. It takes one question at a time, and ends on any error."""

    def __init__(self, process: BaseProcess, connection: Connection) -> None:
        self._process = process
        self._connection = connection
        self._owes_an_answer = False

    def ask(self, question: object) -> None:
        self.answer()  # the last caller may have given up on theirs
        with suppress(OSError, PickleError):
            self._connection.send(question)
            self._owes_an_answer = True

    def answer(self) -> Any:
        if self._owes_an_answer:
            self._owes_an_answer = False
            with suppress(OSError, EOFError, PickleError):
                return self._connection.recv()
        return None

    def end(self) -> None:
        if self._process.pid:
            self._process.kill()


_partner: ContextVar[_Partner | None] = ContextVar("partner", default=None)


@contextmanager
def started(*modules: str) -> Iterator[None]:
    """For the start of the program, when there is no thread and no lock that a fork would copy.

    The second process begins by importing `modules`.
    """
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        yield
        return
    from multiprocessing import get_context

    context = get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, ours, modules))
    with theirs, suppress(OSError):  # too many processes
        process.start()
    _partner.set(_Partner(process, ours))
    try:
        yield
    finally:
        end()


def end() -> None:
    """Give back its memory, once it has no more to do."""
    if partner := _partner.get():
        partner.end()
    _partner.set(None)


def ask(function: Callable[..., Answer], *arguments: object) -> Callable[[], Answer | None]:
    """Gives a function that waits for the answer, up to the next question. The answer is None if there is none."""
    partner = _partner.get()
    if partner is None:
        return lambda: None
    partner.ask((function, arguments))
    return partner.answer


def mapped(function: Callable[..., Answer], calls: Sequence[tuple[object, ...]]) -> Iterator[Answer]:
    """Like `itertools.starmap`. Of many calls, the second process makes every other batch."""
    for at in range(0, len(calls), 2 * _BATCH):
        ours, theirs = calls[at : at + _BATCH], calls[at + _BATCH : at + 2 * _BATCH]
        if not theirs:
            yield from starmap(function, ours)
            return
        answer = ask(_call_all, function, theirs)
        yield from _call_all(function, ours) + (answer() or _call_all(function, theirs))


def _call_all(function: Callable[..., Answer], calls: Sequence[tuple[object, ...]]) -> list[Answer]:
    return list(starmap(function, calls))


def _serve(connection: Connection, other_end: Connection, modules: tuple[str, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    other_end.close()  # so that it notices when the first process is killed
    with suppress(Exception):
        for module in modules:
            import_module(module)
        while True:
            function, arguments = connection.recv()
            connection.send(function(*arguments))
