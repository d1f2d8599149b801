"""`ecgen kb import`: writes the facts of easyconfigs and their patches into an observed layer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ecgen.easyconfig.finder import PatchFinder
from ecgen.easyconfig.folders import usual_folder
from ecgen.easyconfig.locate import Locator
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.files import files_below, refuse_folder
from ecgen.kb.loading import load_observed
from ecgen.kb.schema import SCHEMA, Observation, Observed
from ecgen.publish.writing import Write, content_of, written
from ecgen.redaction import is_private
from ecgen.results import Result
from ecgen.software import KNOWN, software_of
from ecgen.target import parse_version
from ecgen.text import natural, slug
from ecgen.workspace.observing import observe, patch_facts


class Imported(Result, frozen=True):
    """The answer of `kb import`."""

    written: tuple[str, ...]
    versions: int  # how many were read


def import_folders(folders: Sequence[Path], output: Path, release: str | None, locator: Locator) -> Imported:
    files = _layer_files(folders, output, release and parse_version(release), locator)
    writes = [Write(path, content_of(path), content) for path, content in files.items()]
    writes = [write for write in writes if write.before != write.after]
    with written(writes):
        return Imported(tuple(str(write.path) for write in writes), len(files))


def _layer_files(folders: Sequence[Path], output: Path, release: str | None, locator: Locator) -> dict[Path, bytes]:
    """The files of the observed layer. What `output` already holds stays, unless there is a newer state of it."""
    layers: dict[Path, Observed] = {}
    releases = [(release or _release_of(folder), folder) for folder in folders]
    for name, folder in sorted(releases, key=lambda pair: _recency(pair[0])):
        for easyconfig in _builds_in(folder):
            path = output / f"{KNOWN.name}-{slug(easyconfig.version)}.json"
            if path not in layers:
                layers[path] = load_observed(path) if path.exists() else Observed(SCHEMA, [], {})
            finder = PatchFinder(locator, KNOWN.name, [easyconfig.path.parent])
            layers[path] = _merged(layers[path], _without_private_variables(observe(easyconfig, name)), finder)
    return {
        path: msgspec.json.format(msgspec.json.encode(layer), indent=1) + b"\n"
        for path, layer in sorted(layers.items())
    }


def _without_private_variables(observation: Observation) -> Observation:
    """Leave out each variable with a secret or a home folder, which `update` would copy into other easyconfigs."""

    def shared(variables: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in variables.items() if not is_private(f"{name}={value}")}

    return msgspec.structs.replace(
        observation,
        environment=shared(observation.environment),
        build_environment=shared(observation.build_environment),
    )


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


def _builds_in(folder: Path) -> list[Easyconfig]:
    if not folder.is_dir():
        raise EcgenError("is not a folder", folder)
    usual = usual_folder(folder, KNOWN.name)
    below = files_below(usual if usual.is_dir() else folder, f"{KNOWN.name}-*.eb", refuse_folder)
    paths = sorted({*folder.glob("*.eb"), *below})
    builds = [easyconfig for easyconfig in map(Easyconfig.read, paths) if software_of(easyconfig).has_knowledge]
    if not builds:
        raise EcgenError(f"holds no easyconfig that builds {KNOWN.name}", folder)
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
