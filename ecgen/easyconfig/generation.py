"""What the robot path has for one toolchain: its subtoolchains, and the versions of each dependency in them."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.folders import easyconfigs_below, folders_of
from ecgen.easyconfig.model import MAX_BYTES, Dependency, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes
from ecgen.target import Toolchain
from ecgen.text import natural

SYSTEM = Toolchain("system", "system")
# Subtoolchains that share the version of their toolchain. Its easyconfig names the compilers, but not these.
_BELOW = {
    "foss": ("gompi", "gfbf", "golf"),
    "fosscuda": ("gompic", "golfc", "gcccuda"),
    "intel": ("iimpi", "iimkl"),
    "intelcuda": ("iimpic", "iimklc", "iccifortcuda"),
    "iomkl": ("iompi", "iimkl"),
    "gomkl": ("gompi", "gmkl"),
    "lfoss": ("lompi", "lfbf"),
}
_COMPILERS = ("GCC", "GCCcore", "intel-compilers", "iccifort", "llvm-compilers")


class Choice(NamedTuple):
    version: str
    file: str
    others: list[str]  # the versions not chosen
    users: int  # how many easyconfigs of the generation depend on this version


class Generation:
    def __init__(self, toolchain: Toolchain, roots: Sequence[Path]) -> None:
        self.toolchain = toolchain
        self._roots = roots

    def _files_of(self, name: str) -> Iterator[Path]:
        for folder in (folder for root in self._roots for folder in folders_of(root, name) if folder.is_dir()):
            yield from (
                folder / file
                for file in sorted(os.listdir(folder))
                if file.startswith(name + "-") and file.endswith(".eb")
            )

    @cached_property
    def definition(self) -> Path | None:
        name = f"{self.toolchain.name}-{self.toolchain.version}.eb"
        return next((path for path in self._files_of(self.toolchain.name) if path.name == name), None)

    @cached_property
    def hierarchy(self) -> list[Toolchain]:
        """The toolchain, then those below it."""
        name, version = self.toolchain
        found = [self.toolchain, *(Toolchain(below, version) for below in _BELOW.get(name, ()))]
        gcc = self.toolchain.gcc
        for dependency in Easyconfig.read(self.definition).dependencies() if self.definition else ():
            if dependency.name in _COMPILERS and dependency.version:
                found.append(Toolchain(dependency.name, dependency.version))
                gcc = dependency.version if dependency.name.startswith("GCC") else gcc
        return list(dict.fromkeys(found + [Toolchain(compiler, gcc) for compiler in ("GCC", "GCCcore") if gcc]))

    def available(self, name: str, suffix: str, toolchain: Toolchain | None) -> dict[str, str]:
        """The file for each version of a dependency. `suffix` has its templates filled in."""
        endings = [f"{each.suffix}{suffix}.eb" for each in ([toolchain] if toolchain else self.hierarchy)]
        versions: dict[str, str] = {}
        for path in self._files_of(name):
            for ending in (ending for ending in endings if path.name.endswith(ending)):
                version = path.name[len(name) + 1 : -len(ending)]
                # Not protobuf-python for protobuf, nor a build with a toolchain for one without.
                if re.fullmatch(r"v?[0-9][^-]*(?:-[0-9][^-]*)*", version):
                    versions.setdefault(version, path.name)
        return versions

    def choose(
        self, dependency: Dependency, suffix: str, toolchain: Toolchain | None, but_for: str, preferred: str
    ) -> Choice | None:
        """Of several versions: one that begins as preferred, then what most of the generation use, then the newest."""
        versions = self.available(dependency.name, suffix, toolchain)
        if not versions:
            return None
        users = self.users(dependency.name, but_for) if len(versions) > 1 else Counter()
        best = max(
            versions,
            key=lambda version: (
                version.startswith(preferred),
                users[version],
                toolchain == SYSTEM and version == dependency.version,
                natural(version),
            ),
        )
        return Choice(best, versions[best], sorted(set(versions) - {best}, key=natural), users[best])

    def users(self, name: str, but_for: str) -> Counter[str]:
        mention = re.compile(rb"""\(['"]%s['"], *['"]([^'"]+)['"]""" % re.escape(name.encode()))
        texts = (
            text
            for file, text in self._members.items()
            if not file.startswith(but_for + "-") or not file[len(but_for) + 1].isdigit()
        )
        return Counter(found[1].decode(errors="replace") for text in texts if (found := mention.search(text)))

    @cached_property
    def _members(self) -> dict[str, bytes]:
        """The text of each easyconfig of the generation. Searching it is far quicker than evaluating it."""
        marker = re.compile("|".join(re.escape(toolchain.suffix) + r"(?:-|\.eb$)" for toolchain in self.hierarchy))
        texts: dict[str, bytes] = {}
        for path in (path for root in self._roots for path in easyconfigs_below(root)):
            if path.name not in texts and marker.search(path.name):
                with suppress(EcgenError):
                    texts[path.name] = read_bytes(path, MAX_BYTES)
        return texts
