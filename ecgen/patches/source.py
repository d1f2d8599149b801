"""A source, as a folder or a tarball. It is only ever read."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from ecgen import progress
from ecgen.files import MB, read_bytes

_REPACKED = re.compile(r"[0-9][+~.](ds|dfsg)")  # by Debian, less some folders: pytorch_2.6.0+dfsg.orig.tar.xz
MAX_FILE_BYTES = 32 * MB


class Layout:
    """How the source of any package is laid out. `software/` has subclasses that know better."""

    top_folders: tuple[str, ...] = ()  # which are part of the source, even if an archive holds nothing else

    def __init__(self, name: str) -> None:
        self.name = name

    def validate(self, source: Source) -> None:
        """Refuse what is not a source of this package."""

    def version_of(self, source: Source) -> str | None:
        """Return as much of the version as the source tells."""
        return None

    def lacks_part(self, source: Source, path: str) -> bool:
        """Whether a file is absent because this copy is incomplete, and not because the package dropped it."""
        modules = re.findall(r"(?m)^\s*path *= *(\S+)", (source.read(".gitmodules") or b"").decode(errors="replace"))
        if any(path.startswith(f"{folder}/") and not source.has_folder(folder) for folder in modules):
            return True
        folder = posixpath.dirname(path)
        return bool(folder and _REPACKED.search(source.path.name)) and not source.has_folder(folder)

    def is_vendored(self, path: str) -> bool:
        """Whether a file is another package's. Code is not looked for there."""
        return False

    def neighbourhood(self, path: str) -> str:
        """Return the folder within which a definition of that file may have moved."""
        top, _, rest = path.partition("/")
        return top if rest else ""


class Source(ABC):
    """The files of one release, by their paths from its top."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self.layout = layout

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def is_link(self, path: str) -> bool: ...

    @property
    @abstractmethod
    def top_name(self) -> str:
        """The name of the folder that holds it all. Empty if there is none."""

    @abstractmethod
    def has_folder(self, path: str) -> bool:
        """Whether the folder is there with something in it."""

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def files_in(self, folder: str) -> list[str]:
        """List the files in a folder, at any depth. The folder "" is the whole source."""

    @abstractmethod
    def extract(self, folder: Path) -> None:
        """Put the whole source into a folder, less .git and links that lead out."""

    def expect(self, paths: Iterable[str]) -> None:  # noqa: B027 (a folder has no use for it)
        """Say ahead which vendored files will be read, so that a tarball is unpacked once."""

    @property
    def sha256(self) -> str | None:
        """The checksum of the packed file. A folder has none."""
        return None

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

    def is_link(self, path: str) -> bool:
        return is_inside(path) and os.path.islink(self.path / path)

    @property
    def top_name(self) -> str:
        return self.path.resolve().name

    def has_folder(self, path: str) -> bool:
        return is_inside(path) and os.path.isdir(self.path / path) and any((self.path / path).iterdir())

    def read(self, path: str) -> bytes | None:
        return read_bytes(self.path / path, MAX_FILE_BYTES) if self.is_file(path) else None

    def files_in(self, folder: str) -> list[str]:
        """List the files in a folder, following links to folders within the source."""
        paths: list[str] = []
        visited: set[str] = set()
        top = os.path.join(os.path.realpath(self.path), "")
        for parent, subfolders, names in os.walk(os.path.join(top, folder), followlinks=True):
            real = os.path.join(os.path.realpath(parent), "")
            if real in visited or not real.startswith(top) or os.path.basename(parent) == ".git":
                subfolders.clear()
            else:
                visited.add(real)
                relative = os.path.join(parent, "").removeprefix(top)
                paths += (relative + name for name in names)
        return sorted(paths)

    def extract(self, folder: Path) -> None:
        entries: list[Path] = []
        for parent, subfolders, names in os.walk(self.path):
            subfolders[:] = (name for name in subfolders if not is_git_metadata(name))
            entries += (Path(parent, name) for name in (*subfolders, *names) if not is_git_metadata(name))
        with progress.display.get().counting(f"Copying {self.top_name}", len(entries)) as advance:
            for entry in entries:
                path = entry.relative_to(self.path)
                copy = folder / path
                if entry.is_symlink():
                    if stays_inside(entry, self.path):  # relative, so that it does not lead back to the original
                        copy.symlink_to(os.path.relpath(os.path.realpath(entry), entry.parent.resolve()))
                elif entry.is_dir():
                    copy.mkdir()
                elif entry.is_file():
                    shutil.copyfile(entry, copy)
                    set_mode(copy, entry.stat().st_mode)
                advance()


class Unpacked(Folder):
    """A source that was extracted into a folder of another name. `originals` undo what was changed since."""

    def __init__(
        self, path: Path, layout: Layout, top_name: str, originals: Mapping[str, bytes | None] | None = None
    ) -> None:
        super().__init__(path, layout)
        self._top_name = top_name
        self._originals = originals or {}

    @property
    def top_name(self) -> str:
        return self._top_name

    def is_file(self, path: str) -> bool:
        return self._originals[path] is not None if path in self._originals else super().is_file(path)

    def is_link(self, path: str) -> bool:
        return path not in self._originals and super().is_link(path)

    def has_folder(self, path: str) -> bool:
        changed = [name for name in self._originals if name.startswith(f"{path}/")]
        if not changed:
            return super().has_folder(path)
        files = (os.path.join(parent, name) for parent, _, names in os.walk(self.path / path) for name in names)
        return any(map(self.is_file, changed)) or any(os.path.relpath(file, self.path) not in changed for file in files)

    def read(self, path: str) -> bytes | None:
        return self._originals[path] if path in self._originals else super().read(path)


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


def is_git_metadata(path: str) -> bool:
    """Whether a path is in a .git folder, whose settings and hooks git would act on."""
    return "/.git/" in f"/{path.lower()}/"


def stays_inside(path: Path | str, folder: Path) -> bool:
    """Whether a path is within a folder once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def set_mode(copy: Path, original_mode: int) -> None:
    """Make a new file executable if its original is. git knows no other mode, and the user must be able to edit it."""
    if original_mode & stat.S_IXUSR:
        mode = copy.stat().st_mode
        copy.chmod(mode | (mode & 0o444) >> 2)
