"""What is known around a failed build: its target, the knowledge, upstream's patches, and perhaps the source."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from errno import errorcode
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ecgen.decide.proposal import Proposal, Reasons
from ecgen.diagnosis.group import is_telling, list_missing_names
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.robot import SYSTEM
from ecgen.easyconfig.search_paths import MAX_PATCH_BYTES, PatchFinder, folders_of, usual_folder
from ecgen.errors import EcgenError
from ecgen.files import files_below, read_bytes, sha256
from ecgen.fixes.patch import NewPatch
from ecgen.kb.schema import PATCH_NAME, Observation, PatchFacts
from ecgen.logs.model import Run
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, decode
from ecgen.patches.placement import misplacement
from ecgen.publish.history import find_checkout
from ecgen.software import KNOWN
from ecgen.software.base import Software
from ecgen.target import Target
from ecgen.workspace import Workspace
from ecgen.workspace.refs import RefFile
from ecgen.workspace.revision import Destination, Revision
from ecgen.workspace.siblings import patch_facts

_FEWEST = 3  # words that tell anything
_ENOUGH = 12  # words; a quote is often cut, or wrapped with a remark in between
_DIFF_BEGINS = re.compile(rb"(?m)^(?:diff |--- \S|Index: )")
_ANNOUNCED = re.compile(r"(?:[Ee]rror|Exception|Exceeded|Failed|undefined reference to)\b:?\s")
_TYPE = re.compile(r"^.{0,400}?(?:[Ee]rror|Exception): ")
_VARYING = re.compile(r"(?<!\S)[^\s/]*/\S*|\b0x[0-9a-f]+|\b\d[\w.+-]*")
_MODULE = re.compile(r"([^\s/]+)/\.?([^\s/-]+)\S*")  # zlib/1.3-GCCcore-13.2.0
_SYSTEM_TEXT = re.compile(
    "|".join([*map(str.lower, map(os.strerror, errorcode)), "errno", "no such file", "cannot open shared object file"])
)


def _words(text: str) -> list[str]:
    """Split a text into words, less the paths and numbers, which differ from build to build."""
    return re.findall(r"[a-z_][a-z0-9_]+", _VARYING.sub(" ", text[:2000]).lower())


def _message(error: str) -> list[str]:
    """Give the first words that an error has after its place and type."""
    return _words(_TYPE.sub("", error, count=1))[:_ENOUGH]


def _phrase(words: Iterable[str]) -> str:
    """Join words so that `in` finds only whole ones."""
    return f" {' '.join(words)} "


def _triples(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(words, words[1:], words[2:])


class _Description(NamedTuple):
    """What stands above the diff of a patch."""

    text: str
    phrase: str
    errors: list[str]  # the phrase of each that it quotes


@lru_cache(maxsize=4096)  # each target in a thread has the same patches
def _parse_description(text: str) -> _Description:
    lines = [line.lstrip("> \t") for line in text.splitlines()]
    quotes = (_message(line) for line in lines if _ANNOUNCED.search(line) and is_telling(line))
    phrase = _phrase(word for line in lines for word in _words(line))
    return _Description(text, phrase, [_phrase(quote) for quote in quotes if len(quote) > _FEWEST + 1])


class Quotes:
    """The descriptions of some patches, by their names."""

    def __init__(self, patches: Mapping[str, bytes]) -> None:
        self.contents = patches
        self._descriptions = {
            name: _parse_description(decode(_DIFF_BEGINS.split(content, 1)[0][:20_000]))
            for name, content in patches.items()
        }
        self._triples = {triple for text in self._descriptions.values() for triple in _triples(text.phrase.split())}
        self._having = lru_cache(maxsize=1024)(self._look_up)  # many errors differ only in numbers

    def patches_quoting(self, error: str) -> list[str]:
        """List the patches whose description has the error, or has a whole error that this one wraps."""
        words = _words(error)
        if self._triples.isdisjoint(_triples(words)):  # a quick test that rules out most errors
            return []
        message = _message(error)
        names = self._having(_phrase(message) if len(message) >= _FEWEST else None, _phrase(words))
        # The same words about another library or header are another error, and the system's own texts fit anything.
        is_particular = len(_SYSTEM_TEXT.sub("", " ".join(message)).split()) >= _FEWEST
        about = list_missing_names(error) or ([] if is_particular else [error.strip()])
        return [name for name in names if all(word in self._descriptions[name].text for word in about)]

    def _look_up(self, message: str | None, whole: str) -> list[str]:
        return [
            name
            for name, (_, phrase, errors) in self._descriptions.items()
            if (message and message in phrase) or (errors and any(error in whole for error in errors))
        ]


class BuildContext:
    """What all the runs of a target share. `built` is their easyconfig, if the user named it."""

    def __init__(self, workspace: Workspace, software: str, target: Target, built: Revision | None) -> None:
        self.workspace = workspace
        self.knowledge = workspace.knowledge
        self.software = KNOWN if software == KNOWN.name else Software(software)
        self.target = target
        self.built = built
        self._applies: dict[str, bool | None] = {}
        self.quotes = cache(self._read_quotes)

    @cached_property
    def siblings(self) -> list[Observation]:
        if self.built:
            return self.built.siblings.all
        return self.knowledge.observed(self.target.version).easyconfigs

    @cached_property
    def upstream(self) -> Observation | None:
        return self.built.siblings.upstream if self.built else self.knowledge.upstream_for(self.target, "")

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.knowledge, self.target)

    @cached_property
    def holders(self) -> dict[str, list[Observation]]:
        """The easyconfigs that list each patch, of the newest version first."""
        versions = self.knowledge.versions if self.software.has_knowledge else []
        observations = [
            holder for version in reversed(versions) for holder in self.knowledge.observed(version).easyconfigs
        ]
        observations += [holder for holder in self.siblings if holder.release is None]
        holders: dict[str, list[Observation]] = {}
        for holder in dict.fromkeys(observations):
            for name in holder.patches:
                holders.setdefault(name, []).append(holder)
        return holders

    def facts(self, name: str) -> PatchFacts:
        for holder in self.holders.get(name, ()):
            if known := self.knowledge.observed(holder.version).patches.get(name):
                return known
        return patch_facts(self.finder.read(name) or b"")

    @cached_property
    def _folders(self) -> list[Path]:
        """The folders of patches: beside the easyconfig or, without one, in the checkout that the user is in."""
        if self.built:
            return [*self.built.destination.folders, *self.knowledge.sites]
        checkout = find_checkout(Path())
        usual = [usual_folder(checkout, self.software.name)] if checkout else []
        return [Path(), *usual, *self.knowledge.sites]

    @cached_property
    def finder(self) -> PatchFinder:
        """The finder of patches, which has those on other refs too."""
        finder = PatchFinder(self.workspace.locator, self.software.name, self._folders)
        finder.planned = {name: file.content for name, file in self.ref_patches.items()}
        return finder

    @cached_property
    def ref_patches(self) -> dict[str, RefFile]:
        """The patches that only other refs have, each in its newest state."""
        files = self.workspace.refs.changed_files(self._folders[0], self.software.name, PATCH_NAME)
        finder = PatchFinder(self.workspace.locator, self.software.name, self._folders)
        patches = {file.path.name: file for file in reversed(files)}
        return {
            name: file for name, file in patches.items() if not any(finder.copies(name)) and name not in self.holders
        }

    def read_patch(self, name: str, checksum: str | None) -> bytes | None:
        """Return the first copy that is the patch which the knowledge means."""
        checksums = {checksum, *(holder.patches[name] for holder in self.holders.get(name, ()))}
        copies = (read_bytes(path, MAX_PATCH_BYTES) for path in self.finder.copies(name))
        return next((content for content in copies if checksum is None or sha256(content) in checksums), None)

    def _read_quotes(self, owner: str) -> Quotes:
        """Find the patches of this software, or those of an extension, which lie with any bundle that has it."""
        roots = self.workspace.locator.robot_paths
        folders = [*self._folders, *(folder for root in roots for folder in folders_of(root, self.software.name))]
        paths = [path for folder in dict.fromkeys(folders) for path in sorted(folder.glob("*.patch"))]
        if owner != self.software.name:
            paths += (path for root in roots for path in files_below(root, "*.patch", but_for=["__archive__"]))
        # PyTorch-Lightning-2.2_fix.patch is not of PyTorch.
        is_owned = re.compile(rf"(?i){re.escape(owner)}[-_](?:v?\d|(?!.*-\d+\.\d[\d.]*[-_]))").match
        patches = {name: file.content for name, file in self.ref_patches.items() if is_owned(name)}
        for path in reversed(paths):
            if is_owned(path.name) and re.fullmatch(PATCH_NAME, path.name):
                with suppress(EcgenError):  # a patch that cannot be read could not be offered either
                    patches[path.name] = read_bytes(path, MAX_PATCH_BYTES)
        return Quotes(patches)

    def find_named(self, run: Run) -> Revision | None:
        """Open the easyconfig that `ecgen update` would find by the name that the log gives."""
        if self.built or not run.easyconfig:
            return self.built
        with suppress(EcgenError):
            return open_revision(self.workspace.locator.find(run.easyconfig), self.workspace)
        return None

    def sketch(self, run: Run) -> Revision:
        """Give the easyconfig that was built, or as much of it as the log tells, which must include the toolchain."""
        if named := self.built or (None if run.modules else self.find_named(run)):
            return named
        name, toolchain = self.software.name, self.target.toolchain
        file_name = run.easyconfig or f"{name}-{self.target.version}{toolchain.suffix if toolchain else ''}.eb"
        version, _, rest = file_name[len(name) + 1 :].removesuffix(".eb").partition("-")
        is_of_system = run.easyconfig and file_name.startswith(f"{name}-") and not rest
        if toolchain is None and not is_of_system:
            raise EcgenError("does not give the toolchain", run.origin)
        if toolchain is None or toolchain.name in ("CUDA", "Java", "Python"):  # a suffix
            toolchain = SYSTEM
        versions = {"Python": self.target.python, "CUDA": self.target.has_cuda and self.target.cuda}
        versions |= dict(_MODULE.findall(" ".join(run.modules)))
        modules = [(module, version) for module, version in versions.items() if version and module != toolchain.name]
        values = {"name": name, "version": version, "toolchain": toolchain._asdict(), "builddependencies": modules}
        path = Path(file_name).absolute()
        return Revision(self.workspace, Destination(path, path, None), Easyconfig.parse(path, b"").with_values(values))

    @cached_property
    def _source(self) -> PatchedSource | None:
        if self.workspace.sources.named is None:
            return None
        if self.built:
            return self.built.patched_source()
        return PatchedSource(self.workspace.sources.open_named(self.software.layout))

    def try_on_source(self, proposal: Proposal) -> Proposal:
        """With a source, say of a patch whether it applies there, to what it meant."""
        name = proposal.label.value
        if self._source is None or not name.endswith(".patch") or proposal.label.scope:
            return proposal
        if name not in self._applies:
            content = proposal.fix.content if isinstance(proposal.fix, NewPatch) else self.finder.read(name)
            self._applies[name] = applies(content, name, self._source)
        return proposal._replace(applies=self._applies[name])


def open_revision(path: Path, workspace: Workspace) -> Revision:
    easyconfig = Easyconfig.read(path.resolve())
    return Revision(workspace, Destination(easyconfig.path, easyconfig.path, easyconfig.text), easyconfig)


def applies(content: bytes | None, name: str, source: PatchedSource) -> bool | None:
    """Tell whether a patch applies to what it meant. None if that cannot be tried."""
    if content is None:
        return None
    result = source.attempt(Patch.parse(content))
    if result.problem or misplacement(result, name):
        return False
    return None if result.unverified else True
