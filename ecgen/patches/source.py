"""A source, as a folder or a tarball. It is only ever read."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ecgen.files import MB, read_bytes
from ecgen.patches.layout import Layout

MAX_FILE_BYTES = 32 * MB


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


class Source(ABC):
    """The files of one release, by their paths from its top."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self.layout = layout

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def has_folder(self, path: str) -> bool:
        """Whether the folder is there with something in it."""

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def files_in(self, folder: str) -> list[str]:
        """At any depth."""

    def expect(self, paths: Iterable[str], all_python: bool = False) -> None:  # noqa: B027 (a folder has no use for it)
        """Say ahead what will be read, so that a tarball is unpacked once."""

    @cached_property
    def version(self) -> str | None:
        return self.layout.version_of(self)

    def mismatch(self, version: str) -> str | None:
        if self.version and not f"{version}.".startswith(f"{self.version}."):
            return f"the source {self.path} is of {self.layout.name} {self.version}, not {version}"
        return None

    def is_of_series(self, version: str) -> bool:
        return self.version is None or self.version.split(".")[:2] == version.split(".")[:2]

    def lacks_part(self, path: str) -> bool:
        """Whether a file is absent because this copy is incomplete, and not because the package dropped it."""
        return not self.is_file(path) and self.layout.lacks_part(self, path)


class Folder(Source):
    """An unpacked source."""

    def is_file(self, path: str) -> bool:
        return is_inside(path) and os.path.isfile(self.path / path)

    def has_folder(self, path: str) -> bool:
        return is_inside(path) and os.path.isdir(self.path / path) and any((self.path / path).iterdir())

    def read(self, path: str) -> bytes | None:
        return read_bytes(self.path / path, MAX_FILE_BYTES) if self.is_file(path) else None

    def files_in(self, folder: str) -> list[str]:
        """Links to folders within the source are followed."""
        paths: list[str] = []
        root, seen = os.path.realpath(self.path), set[str]()
        for at, subfolders, names in os.walk(self.path / folder, followlinks=True):
            real = os.path.realpath(at)
            if real in seen or not real.startswith(root):
                subfolders.clear()
            else:
                seen.add(real)
                relative = os.path.relpath(at, self.path)
                paths += (f"{relative}/{name}" for name in names)
        return sorted(paths)
