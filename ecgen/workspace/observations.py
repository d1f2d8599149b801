"""The easyconfigs that lie beside the one at hand."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec.structs import astuple

from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.kb.schema import PATCH_NAME, Observation, PatchFacts
from ecgen.patches.diff import Patch, fingerprint
from ecgen.patches.outline import changed_tests, named_tests
from ecgen.software import KNOWN, software_of
from ecgen.suites import SUITE_NAME, tidy_suite
from ecgen.target import find_arch


def observe(easyconfig: Easyconfig, release: str | None = None) -> Observation:
    """Return what can be carried from this easyconfig to another as it is."""
    target = easyconfig.target
    patches = [
        patch
        for patch in easyconfig.patches
        if re.fullmatch(PATCH_NAME, patch.name) and not (patch.subdir or patch.options or patch.is_copied)
    ]
    return Observation(
        file=easyconfig.path.name if release is None else easyconfig.file_name,
        release=release,
        version=easyconfig.version,
        toolchain=str(target.toolchain),
        gcc=target.gcc,
        python=target.python,
        cuda=target.cuda,
        sources={name: sums[0] for name in easyconfig.sources if name and (sums := easyconfig.checksums_of(name))},
        patches={patch.name: next(iter(easyconfig.checksums_of(patch.name)), None) for patch in patches},
        patch_levels={patch.name: patch.level for patch in patches if patch.level is not None},
        exclusions=_tidy_exclusions(easyconfig),
        environment=easyconfig.test_command.plain_environment,
        build_environment={
            name: value
            for name, value in easyconfig.environment("build").items()
            if re.fullmatch(r"[\w./=,+-]*", value)
        },
        cuda_dependencies=[
            (entry.name, entry.version, entry.suffix, entry.toolchain is not None and entry.toolchain.name == "system")
            for entry in easyconfig.dependencies()
            if entry.needs_cuda and entry.version
        ],
    )


def _tidy_exclusions(easyconfig: Easyconfig) -> dict[str, list[str]]:
    """Return the exclusions with their keys and names as they should have been spelt."""
    exclusions: dict[str, list[str]] = {}
    for key, names in easyconfig.exclusions.items():
        arch = find_arch(key) if key else ""
        if arch is None:
            continue
        suites = [*exclusions.get(arch, ()), *map(tidy_suite, " ".join(names).split())]
        exclusions[arch] = [suite for suite in dict.fromkeys(suites) if re.fullmatch(SUITE_NAME, suite)]
    return exclusions


def patch_facts(content: bytes) -> PatchFacts:
    patch = Patch.parse(content)
    files = sorted({diff.likely_path for diff in patch.files})
    return PatchFacts(sha256(content), fingerprint(patch), files, changed_tests(patch), named_tests(patch))


class Folders:
    """Observes the easyconfigs that the knowledge is about. Each is parsed once, if its version is asked for."""

    def __init__(self) -> None:
        self._texts: dict[Path, dict[Path, bytes]] = {}
        self._candidates: dict[tuple[Path, str], list[Path]] = {}
        self._observations: dict[Path, Observation | EcgenError | None] = {}

    def of_version(self, folder: Path, version: str) -> dict[Path, Observation | EcgenError]:
        """Observe the easyconfigs of a version, with an error for each that may be of it but cannot be read."""
        if folder not in self._texts:
            texts = {path: _read_or_skip(path) for path in sorted(folder.glob("*.eb"))}
            self._texts[folder] = {path: text for path, text in texts.items() if KNOWN.name.encode() in text}
        texts = self._texts[folder]
        if (folder, version) not in self._candidates:
            marker = re.compile(rb"(?m)^version *= *(?:[^'\" ]|['\"]%s['\"])" % re.escape(version.encode()))
            self._candidates[folder, version] = [path for path in texts if marker.search(texts[path])]
        observations = {path: self._observe(path, texts[path]) for path in self._candidates[folder, version]}
        return {
            path: observation
            for path, observation in observations.items()
            if observation and _may_be_of(observation, version)
        }

    def _observe(self, path: Path, text: bytes) -> Observation | EcgenError | None:
        if path not in self._observations:
            try:
                easyconfig = Easyconfig.parse(path, text)
                self._observations[path] = observe(easyconfig) if software_of(easyconfig).has_knowledge else None
            except EcgenError as error:
                self._observations[path] = error
        return self._observations[path]

    def assume(self, path: Path, easyconfig: Easyconfig) -> bool:
        """Take a planned state for that of the file, and return whether this is news."""
        before, now = self._observations.get(path), observe(easyconfig)
        if isinstance(before, Observation) and astuple(before) == astuple(now):
            return False
        self._observations[path] = now
        return before is not None


def _may_be_of(observation: Observation | EcgenError, version: str) -> bool:
    return isinstance(observation, EcgenError) or observation.version == version


def _read_or_skip(path: Path) -> bytes:
    try:
        return read_bytes(path, MAX_BYTES)
    except EcgenError:
        return b""  # too big, no regular file, or somebody else's in a shared folder
