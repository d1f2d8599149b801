"""All the knowledge at hand: what ships with ecgen, and a site's own. Each part is read when first needed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from ecgen.kb.conditions import version_holds
from ecgen.kb.files import Kinds, entry_files, load_entries, load_observed, observed_files
from ecgen.kb.schema import SCHEMA, SOFTWARE, Entry, Observation, Observed, PatchFacts
from ecgen.resources import shipped
from ecgen.target import Target
from ecgen.text import natural


@cache
def _load_shipped(folder: str, kinds: Kinds) -> list[Entry]:
    return [stored.entry for path in entry_files(shipped("knowledge") / folder) for stored in load_entries(path, kinds)]


class Knowledge:
    """The entries and the observed layers of some folders, and the catalogue of what tools print."""

    def __init__(self, kinds: Kinds, sites: Sequence[Path] = (), builtin: bool = True) -> None:
        self.kinds = kinds
        self.builtin = shipped("knowledge").resolve() if builtin else None
        self.sites = [site for site in dict.fromkeys(sites) if site.resolve() != self.builtin]
        self._observed: dict[str, Observed] = {}
        self._entries_for: dict[str | None, list[Entry]] = {}

    @property
    def folders(self) -> list[Path]:
        return [self.builtin, *self.sites] if self.builtin else self.sites

    @cached_property
    def site_entries(self) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        paths: dict[str, Path] = {}
        for path in {path.resolve(): path for site in self.sites for path in entry_files(site)}.values():
            for stored in load_entries(path, self.kinds):
                entry = stored.entry
                if entry.id in entries:
                    raise stored.fault("id", f"{entry.id} is also the id in {paths[entry.id]}")
                entries[entry.id], paths[entry.id] = entry, path
        return entries

    @cached_property
    def entries(self) -> list[Entry]:
        """A site's come first. They hide a shipped one of the same id, so that no new release can break a site."""
        return [*self.site_entries.values(), *(self._list_shipped("curated") if self.builtin else ())]

    @cached_property
    def catalogue(self) -> list[Entry]:
        """What the messages of tools mean. It is there without the built-in knowledge too, and has no fixes."""
        return self._list_shipped("causes")

    def _list_shipped(self, folder: str) -> list[Entry]:
        return [entry for entry in _load_shipped(folder, self.kinds) if entry.id not in self.site_entries]

    def entries_for(self, version: str | None) -> list[Entry]:
        """List the entries about SOFTWARE that this version of it does not rule out."""
        if version not in self._entries_for:
            entries = (entry for entry in self.entries if entry.is_about(SOFTWARE))
            self._entries_for[version] = [entry for entry in entries if version_holds(entry.when, version) is not False]
        return self._entries_for[version]

    @cached_property
    def _observed_files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in (path for folder in self.folders for path in observed_files(folder)):
            files.setdefault(path.stem.removeprefix(f"{SOFTWARE}-"), []).append(path)
        return files

    @property
    def versions(self) -> list[str]:
        """The versions that were observed, oldest first."""
        return sorted(self._observed_files, key=natural)

    def observed(self, version: str | None) -> Observed:
        version = version or ""
        if version not in self._observed:
            easyconfigs: dict[str, Observation] = {}
            patches: dict[str, PatchFacts] = {}
            for layer in map(load_observed, self._observed_files.get(version, ())):
                easyconfigs |= {observation.file: observation for observation in layer.easyconfigs}
                patches |= layer.patches
            self._observed[version] = Observed(SCHEMA, list(easyconfigs.values()), patches)
        return self._observed[version]

    def upstream_for(self, target: Target, file_name: str) -> Observation | None:
        """The easyconfig that was observed for this version, toolchain and CUDA."""
        same = [
            observation
            for observation in self.observed(target.version).easyconfigs
            if (observation.target.toolchain, observation.cuda) == (target.toolchain, target.cuda)
        ]

        def distance(observation: Observation) -> tuple[object, ...]:
            return observation.file != file_name, observation.python != target.python, len(observation.file)

        return min(same, key=distance, default=None)

    def release_with(self, patch: str, version: str) -> str | None:
        """A release of EasyBuild that ships the patch, if possible for this version."""
        for candidate in (version, *reversed(self.versions)):
            for observation in self.observed(candidate).easyconfigs:
                if observation.release and patch in observation.patches:
                    return observation.release
        return None
