"""Reads knowledge files, strictly. Each fault names its file and key."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Union

import msgspec

from ecgen.errors import EcgenError
from ecgen.files import MB, files_below, read_bytes, refuse_folder
from ecgen.kb.conditions import compile_test
from ecgen.kb.schema import SCHEMA, SOFTWARE, Choice, Entry, EntryFile, Observed, StoredFix, Symptom
from ecgen.suites import tidy_suite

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


class StoredEntry(NamedTuple):
    """An entry, and where it stands."""

    entry: Entry
    path: Path
    prefix: str  # of its keys, such as `entries[2].`

    def fault(self, key: str, cause: str) -> EcgenError:
        return key_error(self.path, self.prefix + key, cause)


def entry_files(folder: Path) -> list[Path]:
    return _visible(folder, "*.toml")


def observed_files(folder: Path) -> list[Path]:
    return _visible(folder, f"{SOFTWARE}-*.json")


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(files_below(folder, pattern, refuse_folder))


@cache
def _entry_with(kinds: Kinds) -> Any:
    fixes = list[Union[kinds]]  # type: ignore[valid-type]
    return msgspec.defstruct("Entry", [("fixes", fixes, [])], bases=(Entry,))


def load_entries(path: Path, kinds: Kinds) -> list[StoredEntry]:
    """Read a file that is one entry, or that has several under `[[entries]]`."""
    document = _parse_toml(path)
    if isinstance(document.get("schema"), int) and document["schema"] > SCHEMA:
        raise key_error(path, "schema", f"format {document['schema']} needs a newer ecgen")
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


def key_error(path: Path, key: str, cause: str) -> EcgenError:
    name = re.escape(re.sub(r"\[[^]]*\]", "", key).rpartition(".")[2])
    lines = path.read_bytes().decode(errors="replace").splitlines()
    numbered = list(enumerate(lines, 1))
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
    return key_error(path, (prefix + key).rstrip(".") or "the file", cause[0].lower() + cause[1:])
