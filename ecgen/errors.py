"""The one kind of exception that reaches a user."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TMPDIR_ADVICE = "Make room, or set TMPDIR to another folder"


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


class MachineError(Exception):
    """A tool could not do its work, as on a full disk.

    It is no `EcgenError` until it leaves ecgen, so that no handler of bad input makes a verdict of it.
    """


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn trouble of the machine or its file system into the one exception that callers know."""
    try:
        yield
    except OSError as error:
        raise EcgenError.from_os(error) from error
    except MachineError as error:
        raise EcgenError(str(error)) from error


@contextmanager
def temporary_files() -> Iterator[None]:
    """Blame TMPDIR, and not the user's input, for what cannot be written in the block."""
    try:
        yield
    except OSError as error:
        raise MachineError(f"cannot write a temporary file: {error.strerror}. {TMPDIR_ADVICE}") from error
