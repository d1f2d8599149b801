"""All the knowledge at hand: what ships with ecgen, and a site's own.

Each part is read when first needed, and strictly. Each fault names its file and key.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Union

import msgspec

from ecgen.errors import EcgenError
from ecgen.files import MB, files_below, read_bytes, refuse_folder
from ecgen.kb.conditions import compile_test, version_holds
from ecgen.kb.schema import (
    SCHEMA,
    SOFTWARE,
    Choice,
    Entry,
    EntryFile,
    Observation,
    Observed,
    StoredFix,
    Symptom,
)
from ecgen.resources import shipped
from ecgen.suites import tidy_suite
from ecgen.target import Target
from ecgen.text import group_by, natural

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_ENTRY_BYTES = 1 * MB
MAX_OBSERVED_BYTES = 32 * MB

# What is copied from a web page has blanks that only look like those of a log, and characters that do not show.
_PLAIN_BLANKS = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ") | dict.fromkeys(
    [0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF], ""
)
# It also has typeset signs, where the log may have the plain ones.
_TYPESET = {
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "['\"`\u2018\u2019\u201c\u201d]"),
    **dict.fromkeys("\u2011\u2013\u2014", "(?:--?|[\u2011\u2013\u2014])"),
    "\u2026": "(?:[.]{3}|\u2026)",
}

Kinds = tuple[type[StoredFix], ...]  # of fix


@cache
def _load_shipped(folder: str, kinds: Kinds) -> list[Entry]:
    return [stored.entry for path in entry_files(shipped("knowledge") / folder) for stored in load_entries(path, kinds)]


class Knowledge:
    """The entries and the observed layers of some folders, and the catalogue of what tools print."""

    def __init__(self, kinds: Kinds, sites: Sequence[Path] = (), builtin: bool = True) -> None:
        self.kinds = kinds
        self.builtin = shipped("knowledge").resolve() if builtin else None
        self.sites = [site for site in dict.fromkeys(sites) if site.resolve() != self.builtin]
        self.entries_for = cache(self._select_entries)
        self.observed = cache(self._load_layer)

    @property
    def folders(self) -> list[Path]:
        return [self.builtin, *self.sites] if self.builtin else self.sites

    @cached_property
    def site_entries(self) -> dict[str, Entry]:
        paths = {path.resolve(): path for site in self.sites for path in entry_files(site)}.values()
        entries = [stored for path in paths for stored in load_entries(path, self.kinds)]
        for fault in find_repeated_ids(entries):
            raise fault
        return {stored.entry.id: stored.entry for stored in entries}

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

    def _select_entries(self, version: str | None) -> list[Entry]:
        """List the entries about SOFTWARE that this version of it does not rule out."""
        entries = (entry for entry in self.entries if entry.is_about(SOFTWARE))
        return [entry for entry in entries if version_holds(entry.when, version) is not False]

    @cached_property
    def _observed_files(self) -> dict[str, list[Path]]:
        paths = (path for folder in self.folders for path in observed_files(folder))
        return group_by(paths, lambda path: path.stem.removeprefix(f"{SOFTWARE}-"))

    @property
    def versions(self) -> list[str]:
        """The versions that were observed, oldest first."""
        return sorted(self._observed_files, key=natural)

    def _load_layer(self, version: str | None) -> Observed:
        """Join what all folders have observed of a version. A later folder has the last word."""
        layers = list(map(load_observed, self._observed_files.get(version or "", ())))
        easyconfigs = {observation.file: observation for layer in layers for observation in layer.easyconfigs}
        patches = {name: facts for layer in layers for name, facts in layer.patches.items()}
        return Observed(SCHEMA, list(easyconfigs.values()), patches)

    def upstream_for(self, target: Target, file_name: str) -> Observation | None:
        """Find the easyconfig that was observed for this version, toolchain and CUDA."""
        same = [
            observation
            for observation in self.observed(target.version).easyconfigs
            if (observation.target.toolchain, observation.cuda) == (target.toolchain, target.cuda)
        ]

        def distance(observation: Observation) -> tuple[object, ...]:
            return observation.file != file_name, observation.python != target.python, len(observation.file)

        return min(same, key=distance, default=None)

    def release_with(self, patch: str, version: str) -> str | None:
        """Name a release of EasyBuild that ships the patch, if possible for this version."""
        for candidate in (version, *reversed(self.versions)):
            for observation in self.observed(candidate).easyconfigs:
                if observation.release and patch in observation.patches:
                    return observation.release
        return None


class StoredEntry(NamedTuple):
    """An entry, and where it stands."""

    entry: Entry
    path: Path
    prefix: str  # of its keys, such as `entries[2].`

    def fault(self, key: str, cause: str) -> EcgenError:
        return _key_error(self.path, self.prefix + key, cause)


def find_repeated_ids(entries: Iterable[StoredEntry]) -> Iterator[EcgenError]:
    for id_, (first, *others) in group_by(entries, lambda stored: stored.entry.id).items():
        yield from (other.fault("id", f"{id_} is also the id in {first.path}") for other in others)


def entry_files(folder: Path) -> list[Path]:
    return sorted(files_below(folder, "*.toml", refuse_folder))


def observed_files(folder: Path) -> list[Path]:
    return sorted(files_below(folder, f"{SOFTWARE}-*.json", refuse_folder))


@cache
def _entry_with(kinds: Kinds) -> Any:
    fixes = list[Union[kinds]]  # type: ignore[valid-type]
    return msgspec.defstruct("Entry", [("fixes", fixes, [])], bases=(Entry,))


def load_entries(path: Path, kinds: Kinds) -> list[StoredEntry]:
    """Read a file that is one entry, or that has several under `[[entries]]`."""
    document = _parse_toml(path)
    if isinstance(document.get("schema"), int) and document["schema"] > SCHEMA:
        raise _key_error(path, "schema", f"format {document['schema']} needs a newer ecgen")
    if "entries" not in document:
        return [_convert_entry(document, kinds, path, "")]
    try:
        tables = msgspec.convert(document, EntryFile).entries
    except msgspec.ValidationError as error:
        raise _invalid(path, error) from error
    return [
        _convert_entry({"schema": SCHEMA, **table}, kinds, path, f"entries[{index}].")
        for index, table in enumerate(tables)
    ]


def _parse_toml(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_ENTRY_BYTES)
    # tomllib takes quadratic time and memory over a dotted key.
    if re.search(rb"(?m)^[^=#\n.]*(?:\.[^=#\n.]*){200}", content):
        raise EcgenError("is nested too deeply", path)
    try:
        return tomllib.loads(content.decode("utf-8-sig").translate(_PLAIN_BLANKS))
    except UnicodeDecodeError as error:
        raise EcgenError("is not UTF-8, as TOML must be", path, content.count(b"\n", 0, error.start) + 1) from error
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise EcgenError(f"is not valid TOML: {error}", path, int(line[1]) if line else None) from error
    except RecursionError as error:
        raise EcgenError("is nested too deeply", path) from error


def _convert_entry(table: dict[str, Any], kinds: Kinds, path: Path, prefix: str) -> StoredEntry:
    try:
        stored = StoredEntry(msgspec.convert(table, _entry_with(kinds)), path, prefix)
    except msgspec.ValidationError as error:
        raise _invalid(path, error, prefix) from error
    for key, choices in stored.entry.when.conditions.items():
        for choice in choices:
            try:
                compile_test(key, choice)
            except ValueError as error:
                raise stored.fault(f"when.{key}", str(error)) from error
    symptoms = list(map(_tidy_symptom, stored.entry.symptoms))
    return stored._replace(entry=msgspec.structs.replace(stored.entry, symptoms=symptoms))


def _tidy_symptom(symptom: Symptom) -> Symptom:
    """Spell a symptom as a failure has it, since it would otherwise never match."""
    message = symptom.message and (symptom.message.strip("\n") or symptom.message)
    pattern = symptom.pattern and (symptom.pattern.strip("\n") or symptom.pattern)
    if message and not pattern and any(sign in message for sign in _TYPESET):
        pattern = "".join(_TYPESET.get(char) or re.escape(char) for char in message)
        message = None
    return msgspec.structs.replace(
        symptom,
        suite=_tidy_each(symptom.suite, tidy_suite),
        case=_tidy_each(symptom.case, str.strip),
        message=message,
        signal=symptom.signal and "SIG" + symptom.signal.strip().upper().removeprefix("SIG"),
        pattern=pattern,
        wording=symptom.wording and (symptom.wording.strip() or symptom.wording),
    )


def _tidy_each(choice: Choice, tidy: Callable[[str], str]) -> Choice:
    if isinstance(choice, list):
        return list(map(tidy, choice))
    return choice and (tidy(choice) or choice)


def load_observed(path: Path) -> Observed:
    try:
        return msgspec.json.decode(read_bytes(path, MAX_OBSERVED_BYTES).decode("utf-8-sig"), type=Observed)
    except msgspec.ValidationError as error:
        raise _invalid(path, error) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise EcgenError(f"is not valid JSON: {error}", path) from error


def _key_error(path: Path, key: str, cause: str) -> EcgenError:
    name = re.escape(re.sub(r"\[[^]]*\]", "", key).rpartition(".")[2])
    numbered = list(enumerate(path.read_bytes().decode(errors="replace").splitlines(), 1))
    for table, index in re.findall(r"(\w+)\[(\d+)\]", key):
        headers = [place for place, (_, text) in enumerate(numbered) if text.strip().endswith(f"{table}]]")]
        if int(index) < len(headers):
            numbered = numbered[headers[int(index)] :]
    line = next((number for number, text in numbered if re.match(rf'\W*(?:\w+\.)?{name}"?\s*[=:\]]', text)), None)
    return EcgenError(f"{key}: {cause}", path, line)


def _invalid(path: Path, error: msgspec.ValidationError, prefix: str = "") -> EcgenError:
    cause, _, place = str(error).partition(" - at ")
    key = place.rpartition("`$")[2].strip("`.")
    if match := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", cause, re.S):
        key = f"{key}.{match[2]}".lstrip(".")
        cause = "unknown key" if "unknown" in match[1] else "this key is required"
    cause = re.sub(r"Expected `str` matching regex .*", "is not a valid value for this key", cause)
    return _key_error(path, (prefix + key).rstrip(".") or "the file", cause[0].lower() + cause[1:])
