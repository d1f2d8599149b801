"""Looks for another version of a Python package with which the test passes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ecgen.cures.search import Search
from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.missing import missing_of
from ecgen.easyconfig.entries import FOR_BUILDING
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, TrialChange
from ecgen.fixes.dependency import SetDependency
from ecgen.fixes.skip_test import SkipTest
from ecgen.results import Effect
from ecgen.text import listing, plain_name, shell_command
from ecgen.trials.environment import Package
from ecgen.trials.packages import Archive, find_archives
from ecgen.workspace.suppliers import Missing, Sign, Sort

MOST_TRIALS = 12
_MOST_TO_DOWNLOAD = 4
# These are in the traceback of almost any failure.
_HARNESS = re.compile(r"pytest(-.*)?|pluggy|expecttest|unittest-xml-reporting|typing-extensions")


class _OtherVersion(Fix, frozen=True):
    """A dependency as a trial takes it: the archive of its package."""

    dependency: SetDependency
    archive: Path

    @property
    def label(self) -> Label:
        return self.dependency.label

    def for_trial(self, materials: Materials) -> TrialChange:
        return TrialChange(package=self.archive)


def find(search: Search) -> Iterator[Proposal]:
    own = set(map(canonicalize_name, search.context.software.own_packages))
    installed = {name: package for name, package in search.environment.packages.items() if name not in own}
    suspects = _find_suspects(search, installed)
    archives = _rank_archives(search, installed, list(suspects))
    tried: set[tuple[str, Version]] = set()
    for archive in archives:
        if archive[:2] in tried:  # built for another Python, or as a source archive too
            continue
        if len(tried) == MOST_TRIALS:
            left = dict.fromkeys(f"{other.name} {other.version}" for other in archives if other[:2] not in tried)
            search.note(f"after {MOST_TRIALS} other versions, {listing(left)} had no trial")
            break
        effect, trial = search.try_once(_OtherVersion(SetDependency(archive.name, str(archive.version)), archive.path))
        if effect is None:
            search.note(trial.message)
            continue
        tried.add(archive[:2])
        if effect is Effect.PASSES:
            yield from _propose_version(search, archive, installed.get(archive.name))
    if tried:
        search.note(f"it is no better with {listing(sorted(f'{name} {version}' for name, version in tried))}")
    lacking = [wanted for name, wanted in suspects.items() if name not in {name for name, _ in tried}]
    if lacking:
        folder = str(search.packages[0]) if search.packages else "packages"
        words = [search.environment.python, "-m", "pip", "download", "--no-deps", "-d", folder]
        command = shell_command([*words, *lacking[:_MOST_TO_DOWNLOAD]])
        search.note(f"other versions of the suspects can be tried with --packages, after `{command}`")


def _find_suspects(search: Search, installed: dict[str, Package]) -> dict[str, str]:
    """Name the suspects, the likeliest first, each with the requirement for a version that is worth a trial."""
    pins = _find_passed_pins(search, installed)
    paths = [frame.path for frame in search.first_trial.frames]
    code = _read_code(search, paths)
    weights = {}
    for name, package in installed.items():
        modules = "|".join(map(re.escape, package.modules)) or "$^"
        is_named = bool(re.search(rf"""['"/](?:{modules})['"./]""", search.first_trial.message))
        in_frames = [bool(re.search(rf"-packages/(?:{modules})(?:/|\.py$)", path)) for path in paths]
        is_imported = bool(re.search(rf"(?m)^\s*(?:import|from) (?:{modules})\b", code))
        weight = (is_named or any(in_frames[-1:]), any(in_frames), is_imported and name in pins, is_imported)
        if weight[0] or (not _HARNESS.fullmatch(name) and (any(weight) or name in pins)):
            weights[name] = weight
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return {name: pins.get(name) or f"{name}<{_series_of(installed[name].version)}" for name in ranked}


def _find_passed_pins(search: Search, installed: dict[str, Package]) -> dict[str, str]:
    """Return the requirements of this release that the installed packages have left behind."""
    pins: dict[str, str] = {}
    refused: set[str] = set()
    for requirement in search.context.software.tested_with(search.source):
        name = canonicalize_name(requirement.name)
        bounds = re.findall(r"(?:==|<=?|~=)\s*([\d.]*\d)", requirement.specifier)
        if name not in installed or not bounds:
            continue
        version = installed[name].version
        if requirement.accepts(version) is False and _parse_version(version) >= _parse_version(bounds[0]):
            pins[name] = f"{name}{requirement.specifier}"  # of several, the last is for the newest Python
        else:
            refused.add(name)
    return {name: pin for name, pin in pins.items() if name not in refused}


def _read_code(search: Search, paths: Sequence[str]) -> str:
    """Return the suite and the source's files in the traceback, but for those of the test harness."""
    files = {f"test/{search.test.suite}.py"}
    for path in paths:
        parts = Path(path).parts
        tails = ("/".join(parts[start:]) for start in range(1, len(parts) - 1))
        files.add(next(filter(search.source.is_file, tails), ""))
    files = {file for file in files if file and not Path(file).name.startswith("common_")}
    return "\n".join((search.source.read(file) or b"").decode(errors="replace") for file in sorted(files))


def _rank_archives(search: Search, installed: dict[str, Package], suspects: Sequence[str]) -> list[Archive]:
    """Order the archives so that the packages take turns, suspects first, each with its nearest older version."""
    missing = missing_of(search.cause)
    absent = canonicalize_name(missing.name.partition(".")[0]) if missing else ""
    by_name: dict[str, list[Archive]] = {name: [] for name in (absent, *suspects)}
    archives = sorted(find_archives(search.packages), key=lambda archive: archive.version, reverse=True)
    for archive in archives:
        if archive.name in installed and archive.version < _parse_version(installed[archive.name].version):
            by_name.setdefault(archive.name, []).append(archive)
    for archive in sorted(archives, key=lambda archive: archive.version):
        package = installed.get(archive.name)
        if archive.version > _parse_version(package.version) if package else archive.name == absent:
            by_name.setdefault(archive.name, []).append(archive)
    return [archive for turn in zip_longest(*by_name.values()) for archive in turn if archive]


def _propose_version(search: Search, archive: Archive, package: Package | None) -> Iterator[Proposal]:
    """Yield the dependency, after a skip for the installed version if no easyconfig has the other."""
    dependency, file = _find_dependency(search, archive)
    reason = f"It fails without {archive.name}, passes with {archive.version}"
    if package:
        reason = f"It fails with {package.name} {package.version}, passes with {archive.version}"
    if package and not file and search.test.case:
        when = (f"{archive.name}=={_parse_version(package.version).base_version}",)
        yield Proposal(SkipTest(search.test, when=when), reason, when=when)
    yield Proposal(_OtherVersion(dependency, archive.path), reason, (file,) if file else ())


def _find_dependency(search: Search, archive: Archive) -> tuple[SetDependency, str | None]:
    """Return the module that has this version of the package, and its easyconfig if the robot path has one."""
    name, version, file = archive.name, str(archive.version), None
    try:
        revision = search.context.sketch(search.run)
        signs = search.context.workspace.suppliers(revision.generation).find(Missing(Sort.PYTHON_PACKAGE, name))
    except EcgenError:  # the log does not give the toolchain
        return SetDependency(name, version), None
    listed = [*revision.easyconfig.dependencies(), *revision.easyconfig.dependencies(FOR_BUILDING)]
    package = search.environment.packages.get(name)
    spellings = [name, *map(plain_name, package.modules if package else ())]  # Z3 installs z3-solver, which has z3
    namesakes = [entry.name for entry in listed if plain_name(entry.name) in spellings]
    name = next(iter([*namesakes, *(other.name for other, sign in signs.items() if sign is Sign.NAME)]), name)
    for supplier in sorted(signs, key=lambda other: other.name != name):
        section = next((part for part in supplier.parts if canonicalize_name(part.name) == archive.name), supplier)
        if signs[supplier] is not Sign.COPY and _parse_version(section.version) == archive.version:
            name, version, file = supplier.name, supplier.version, supplier.path.name
            break
    is_for_building = name in [entry.name for entry in revision.easyconfig.dependencies(FOR_BUILDING)]
    is_for_building &= name not in [entry.name for entry in revision.easyconfig.dependencies()]
    return SetDependency(name, version, is_for_building and revision.destination.before is not None), file


def _parse_version(text: str) -> Version:
    with suppress(InvalidVersion):
        return Version(text)
    return Version("0")


def _series_of(version: str) -> str:
    """Return a version less its last parts, such as 1.13 for 1.13.3, and 70 for 70.0.0."""
    return ".".join(map(str, _parse_version(version).release[:2])).removesuffix(".0")
