"""Reads knowledge files, strictly. Each fault names its file and key."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Union

import msgspec

from ecgen.errors import EcgenError
from ecgen.files import MB, files_below, read_bytes, refuse_folder
from ecgen.kb.conditions import compile_test
from ecgen.kb.schema import SCHEMA, SOFTWARE, Choice, Entry, Observed, StoredFix, Symptom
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


def load_entry(path: Path, kinds: Kinds) -> Entry:
    content = read_bytes(path, MAX_ENTRY_BYTES)
    # tomllib takes quadratic time and memory over a dotted key.
    if re.search(rb"(?m)^[^=#\n.]*(?:\.[^=#\n.]*){200}", content):
        raise EcgenError("is nested too deeply", path)
    try:
        document = tomllib.loads(content.decode("utf-8-sig").translate(_PLAIN_BLANKS))
    except UnicodeDecodeError as error:
        raise EcgenError("is not UTF-8, as TOML must be", path, content.count(b"\n", 0, error.start) + 1) from error
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise EcgenError(f"is not valid TOML: {error}", path, int(line[1]) if line else None) from error
    except RecursionError as error:
        raise EcgenError("is nested too deeply", path) from error
    if isinstance(document.get("schema"), int) and document["schema"] > SCHEMA:
        raise key_error(path, "schema", f"format {document['schema']} needs a newer ecgen")
    try:
        entry: Entry = msgspec.convert(document, _entry_with(kinds))
    except msgspec.ValidationError as error:
        raise _invalid(path, error) from error
    for key, choices in entry.when.conditions.items():
        for choice in choices:
            try:
                compile_test(key, choice)
            except ValueError as error:
                raise key_error(path, f"when.{key}", str(error)) from error
    return msgspec.structs.replace(entry, symptoms=list(map(_tidy_symptom, entry.symptoms)))


def _tidy_symptom(symptom: Symptom) -> Symptom:
    """Spell a symptom as a failure has it, since it would otherwise never match."""
    message = symptom.message and (symptom.message.strip("\n") or symptom.message)
    pattern = symptom.pattern and (symptom.pattern.strip("\n") or symptom.pattern)
    if message and not pattern and any(sign in message for sign in _TYPESET):
        pattern = "".join(_TYPESET.get(char) or re.escape(char) for char in message)
        message = None
    return Symptom(
        suite=_tidy_each(symptom.suite, tidy_suite),
        case=_tidy_each(symptom.case, str.strip),
        message=message,
        signal=symptom.signal and "SIG" + symptom.signal.strip().upper().removeprefix("SIG"),
        pattern=pattern,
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
    line = next((number for number, text in enumerate(lines, 1) if re.match(rf'\W*{name}"?\s*[=:\]]', text)), None)
    return EcgenError(f"{key}: {cause}", path, line)


def _invalid(path: Path, error: msgspec.ValidationError) -> EcgenError:
    cause, _, place = str(error).partition(" - at ")
    key = place.rpartition("`$")[2].strip("`.")
    if found := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", cause, re.S):
        key = f"{key}.{found[2]}".lstrip(".")
        cause = "unknown key" if "unknown" in found[1] else "this key is required"
    cause = re.sub(r"Expected `str` matching regex .*", "is not a valid value for this key", cause)
    return key_error(path, key or "the file", cause[0].lower() + cause[1:])
