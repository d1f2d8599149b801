"""How long work tells of its progress. It is silent unless the command line puts a display in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO


class Progress:
    """The display that shows nothing."""

    @contextmanager
    def reading(self, path: Path) -> Iterator[IO[bytes]]:
        """Open a file that may be big."""
        with path.open("rb") as stream:
            yield stream

    @contextmanager
    def counting(self, description: str, total: int) -> Iterator[Callable[[], None]]:
        """Yield a function to call whenever one of `total` items is done."""
        yield lambda: None

    @contextmanager
    def showing(self, activity: str) -> Iterator[None]:
        """Show what one thread is doing, while items are being counted."""
        yield

    def tell(self, news: str) -> None:
        """Say what has happened to work that may wait for hours."""


_SILENT = Progress()
display: ContextVar[Progress] = ContextVar("display", default=_SILENT)
