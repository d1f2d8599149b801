"""Other versions of Python packages: the user's archives, and their installation for trials, with no network."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ecgen.errors import EcgenError
from ecgen.text import one_line
from ecgen.trials import process
from ecgen.trials.bench import Bench
from ecgen.trials.model import NotTriable
from ecgen.trials.scratch import check_room, scratch_folder

_SECONDS = 3600  # a source archive may have to be compiled
_INSTALL = ("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-cache-dir")
# As variables, these also reach the pip that a setup.py may start.
_OFFLINE = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_CONFIG_FILE": os.devnull}


class Archive(NamedTuple):
    """A wheel or a source archive."""

    name: str  # in its normal form
    version: Version
    path: Path


def find_archives(folders: Sequence[Path]) -> list[Archive]:
    """List the archives in the folders, wheels first. Refuse a folder that has none."""
    archives = []
    for folder in folders:
        if not folder.is_dir():
            raise EcgenError("is not a folder; --packages takes one that `pip download -d` has filled", folder)
        own = list(_read_names(folder))
        if not own:
            raise EcgenError("has no wheel or source archive; `pip download -d` puts them there", folder)
        archives += own
    return sorted(archives, key=lambda archive: archive.path.suffix != ".whl")


def _read_names(folder: Path) -> Iterator[Archive]:
    for path in sorted(folder.absolute().iterdir()):
        with suppress(ValueError):  # any other file
            parts = parse_wheel_filename(path.name) if path.suffix == ".whl" else parse_sdist_filename(path.name)
            yield Archive(parts[0], parts[1], path)


class Installer(ExitStack):
    """Installs each archive once, in a scratch folder that lasts until the installer is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._folders: dict[Path, Path] = {}
        self._refusals: dict[Path, str] = {}
        self._lock = Lock()

    def install(self, archive: Path, bench: Bench) -> Path:
        """Return the folder that has the package, for the Python of the bench. Raises NotTriable."""
        with self._lock:
            if archive not in self._folders and archive not in self._refusals:
                self._run_pip(archive, bench)
        if archive in self._refusals:
            raise NotTriable(f"{archive.name} cannot be installed: {self._refusals[archive]}")
        return self._folders[archive]

    def _run_pip(self, archive: Path, bench: Bench) -> None:
        folder, environment = self.enter_context(scratch_folder()), bench.environment
        variables = {name: value for name, value in environment.variables.items() if not name.startswith("PIP_")}
        variables |= {**_OFFLINE, "TMPDIR": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        words = [environment.python, *_INSTALL, "--target", str(folder / "site"), str(archive)]
        ended = process.run(process.Command(words, folder, variables), folder, _SECONDS, bench.stopped)
        if ended.status == 0:
            self._folders[archive] = folder / "site"
            return
        check_room(folder)
        errors = [line for line in ended.output.splitlines() if "error:" in line.lower()]
        self._refusals[archive] = one_line(errors[-1] if errors else ended.last_line or "pip gave no answer")
