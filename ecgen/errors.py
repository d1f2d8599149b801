"""The one kind of exception that reaches a user."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class EcgenError(Exception):
    """Bad input or a refusal. It becomes one message and exit code 2."""

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = None if path is None else str(path)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.message}" if place else self.message

    @classmethod
    def from_os(cls, error: OSError, path: Path | str | None = None) -> EcgenError:
        return cls(error.strerror or str(error), path or error.filename)


@contextmanager
def plain_errors() -> Iterator[None]:
    """A fault of the file system is bad input like any other."""
    try:
        yield
    except OSError as error:
        raise EcgenError.from_os(error) from error
