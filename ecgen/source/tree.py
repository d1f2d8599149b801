"""A PyTorch source, as a folder or a tarball. It is only ever read."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.files import MB, read_bytes

MAX_FILE_BYTES = 32 * MB


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


class Source(ABC):
    def __init__(self, path: Path) -> None:
        self.path = path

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

    def validate(self) -> None:
        if not self.has_folder("test") and not self.has_folder("torch"):
            raise EcgenError("is not a PyTorch source: it has neither test/ nor torch/", self.path)

    @cached_property
    def version(self) -> str | None:
        """In a release, version.txt may name the first of its series (2.0.0a0 in 2.0.1), so that gives `2.0`."""
        built = re.search(rb"__version__ = ['\"]([0-9]+\.[0-9]+\.[0-9]+)", self.read("torch/version.py") or b"")
        stated = re.match(rb"([0-9]+\.[0-9]+)(\.[0-9]+(?![0-9a]))?", self.read("version.txt") or b"")
        return built[1].decode() if built else stated[0].decode() if stated else None

    def mismatch(self, version: str) -> str | None:
        if self.version and not f"{version}.".startswith(f"{self.version}."):
            return f"the source {self.path} is of PyTorch {self.version}, not {version}"
        return None

    def is_of_series(self, version: str) -> bool:
        return self.version is None or self.version.split(".")[:2] == version.split(".")[:2]

    def lacks_part(self, path: str) -> bool:
        """Whether a file is absent because this copy is incomplete, and not because PyTorch dropped it."""
        if self.is_file(path):
            return False
        parts = path.split("/")
        if parts[0] == "third_party" and len(parts) > 2:
            return not self.has_folder("/".join(parts[:2]))
        if self.is_file("setup.py"):
            return False
        # What a binary package holds: the tests, and the Python files of some other folders.
        return not self.has_folder(parts[0]) or not (parts[0] == "test" or path.endswith(".py"))


class Folder(Source):
    def is_file(self, path: str) -> bool:
        return is_inside(path) and os.path.isfile(self.path / path)

    def has_folder(self, path: str) -> bool:
        return is_inside(path) and os.path.isdir(self.path / path) and any((self.path / path).iterdir())

    def read(self, path: str) -> bytes | None:
        return read_bytes(self.path / path, MAX_FILE_BYTES) if self.is_file(path) else None

    def files_in(self, folder: str) -> list[str]:
        """The runner follows links, and in 1.13 test/functorch is one."""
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
