"""Turns easyconfigs and their patches into the facts of the observed layer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ecgen.easyconfig.locate import Locator, PatchFinder, usual_folder
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import sha256
from ecgen.kb.loading import load_observed
from ecgen.kb.schema import PATCH_NAME, SCHEMA, Observation, Observed, PatchFacts
from ecgen.patches.patch import Patch
from ecgen.patches.touched import changed_tests, fingerprint, named_tests
from ecgen.software import software_of
from ecgen.suites import SUITE_NAME, tidy_suite
from ecgen.target import find_arch
from ecgen.text import natural, slug


def observe(easyconfig: Easyconfig, release: str | None = None) -> Observation:
    """Only what can be carried to another easyconfig as it is."""
    target = easyconfig.target
    patches = [
        patch
        for patch in easyconfig.patches
        if re.fullmatch(PATCH_NAME, patch.name) and not (patch.subdir or patch.options or patch.is_copied)
    ]
    exclusions: dict[str, list[str]] = {}
    for key, names in easyconfig.exclusions.items():
        if (arch := key and find_arch(key)) is not None:
            suites = [*exclusions.get(arch, ()), *(tidy_suite(word) for name in names for word in name.split())]
            exclusions[arch] = [suite for suite in dict.fromkeys(suites) if re.fullmatch(SUITE_NAME, suite)]
    return Observation(
        file=easyconfig.path.name if release is None else easyconfig.file_name,
        release=release,
        pytorch=easyconfig.version,
        toolchain=str(target.toolchain),
        gcc=target.gcc,
        python=target.python,
        cuda=target.cuda,
        sources={name: sums[0] for name in easyconfig.sources if name and (sums := easyconfig.checksums_of(name))},
        patches={patch.name: next(iter(easyconfig.checksums_of(patch.name)), None) for patch in patches},
        patch_levels={patch.name: patch.level for patch in patches if patch.level is not None},
        exclusions=exclusions,
        environment=easyconfig.test_command.plain_environment,
        build_environment={
            name: value for name, value in easyconfig.build_environment.items() if re.fullmatch(r"[\w./=,+-]*", value)
        },
        cuda_dependencies=[
            (found.name, found.version, found.suffix, found.toolchain is not None and found.toolchain.name == "system")
            for found in easyconfig.dependencies()
            if found.needs_cuda and found.version
        ],
    )


def patch_facts(content: bytes) -> PatchFacts:
    patch = Patch.parse(content)
    files = sorted({diff.likely_path for diff in patch.files})
    return PatchFacts(sha256(content), fingerprint(patch), files, changed_tests(patch), named_tests(patch))


def import_folders(folders: Sequence[Path], output: Path, release: str | None, locator: Locator) -> dict[Path, bytes]:
    """The files of the observed layer. What `output` already holds stays, unless there is a newer state of it."""
    layers: dict[Path, Observed] = {}
    releases = [(release or _release_of(folder), folder) for folder in folders]
    for name, folder in sorted(releases, key=lambda pair: _recency(pair[0])):
        for easyconfig in _pytorch_builds(folder):
            path = output / f"PyTorch-{slug(easyconfig.version)}.json"
            if path not in layers:
                layers[path] = load_observed(path) if path.exists() else Observed(SCHEMA, [], {})
            finder = PatchFinder(locator, "PyTorch", [easyconfig.path.parent])
            layers[path] = _merged(layers[path], observe(easyconfig, name), finder)
    return {
        path: msgspec.json.format(msgspec.json.encode(layer), indent=1) + b"\n"
        for path, layer in sorted(layers.items())
    }


def _recency(release: str | None) -> tuple[object, ...]:
    """A folder that is no release, such as a checkout, counts as newer than any."""
    return release is None, natural(release or "")


def _merged(layer: Observed, new: Observation, finder: PatchFinder) -> Observed:
    easyconfigs = {observation.file: observation for observation in layer.easyconfigs}
    old = easyconfigs.get(new.file)
    if old and old.release and _recency(old.release) > _recency(new.release):
        return layer
    easyconfigs[new.file] = new
    facts = dict(layer.patches)
    for name in new.patches:
        is_newest = all(
            _recency(other.release) <= _recency(new.release) for other in easyconfigs.values() if name in other.patches
        )
        if (is_newest or name not in facts) and (content := finder.read(name)) is not None:
            facts[name] = patch_facts(content)
    used = {name for observation in easyconfigs.values() for name in observation.patches}
    return Observed(
        SCHEMA,
        [easyconfigs[name] for name in sorted(easyconfigs)],
        {name: facts[name] for name in sorted(used & set(facts))},
    )


def _pytorch_builds(folder: Path) -> list[Easyconfig]:
    if not folder.is_dir():
        raise EcgenError("is not a folder", folder)
    usual = usual_folder(folder, "PyTorch")
    paths = sorted({*folder.glob("*.eb"), *(usual if usual.is_dir() else folder).rglob("PyTorch-*.eb")})
    builds = [easyconfig for easyconfig in map(Easyconfig.read, paths) if software_of(easyconfig).has_knowledge]
    if not builds:
        raise EcgenError("holds no easyconfig that builds PyTorch", folder)
    return builds


def _release_of(folder: Path) -> str | None:
    """From the name of an unpacked release, or from the installation that the folder is part of."""
    resolved = folder.resolve()
    for above in (resolved, *resolved.parents)[:6]:
        names = [above.name]
        if resolved.is_relative_to(above / "easybuild" / "easyconfigs"):
            names += sorted(path.name for path in above.glob("lib*/python*/site-packages/easybuild_easyconfigs-*-info"))
        for name in names:
            if found := re.fullmatch(r"(?:.*easyconfigs-)?v?([0-9]\.[0-9]+\.[0-9]+)(?:[.-].*-info)?", name):
                return found[1]
    return None
