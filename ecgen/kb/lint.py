"""Finds the faults of knowledge files, within each and between them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ecgen.errors import EcgenError
from ecgen.kb.conditions import key_holds
from ecgen.kb.knowledge import (
    Knowledge,
    StoredEntry,
    entry_files,
    find_repeated_ids,
    load_entries,
    load_observed,
    observed_files,
)
from ecgen.kb.schema import VERSION_KEY, Entry, When, as_list
from ecgen.kb.symptoms import find_error, list_placeholders
from ecgen.results import Finding, Severity
from ecgen.target import ARCHITECTURES, NO_CUDA, Toolchain, cpu_family, find_arch

_RANGED = (VERSION_KEY, "toolchain", "gcc", "python", "cuda", "arch")


def lint(knowledge: Knowledge) -> list[Finding]:
    faults: list[tuple[str, EcgenError]] = []
    entries: list[StoredEntry] = []
    paths = [path for folder in knowledge.folders for path in entry_files(folder) + observed_files(folder)]
    for path in {path.resolve(): path for path in paths}.values():
        try:
            if path.suffix == ".toml":
                entries += load_entries(path, knowledge.kinds)
            else:
                load_observed(path)
        except EcgenError as error:
            faults.append(("kb-format", error))
    faults += [("kb-repeated-id", error) for error in find_repeated_ids(entries)]
    for stored in entries:
        faults += [("kb-contradiction", stored.fault(*fault)) for fault in _check_entry(stored.entry)]
        faults += [("kb-example", stored.fault(*fault)) for fault in _check_examples(stored.entry)]
    faults += [("kb-contradiction", error) for error in _check_claims(entries)]
    return [Finding(str(error.path), error.line, code, Severity.ERROR, error.message) for code, error in faults]


def _check_examples(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield the key and the cause for each symptom that its example does not bear out."""
    needed = list_placeholders(f"{entry.reason} {entry.advice}")
    for index, symptom in enumerate(entry.symptoms):
        key = f"symptoms[{index}]"
        if symptom.example is None:
            if symptom.wording:
                yield f"{key}.wording", "a wording needs an example, as the program prints it"
            continue
        sighting = find_error(symptom, symptom.example, symptom.example)
        if sighting is None:
            yield f"{key}.example", "the symptom does not match its example"
        elif missing := [name for name in needed if name not in sighting.names]:
            yield f"{key}.example", f"the reason or advice has {{{missing[0]}}}, which this symptom does not capture"


def _check_entry(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield the key and the cause for each way in which an entry contradicts itself."""
    when = entry.when
    for key in _RANGED:
        for choice in when.conditions.get(key, []):
            if not _can_all_hold(key, [choice]):
                yield f"when.{key}", f"nothing lies in the range {choice!r}"
    for cpu in as_list(when.cpu_target):
        if cpu_family(cpu) is None:
            yield "when.cpu_target", f"archspec knows no CPU named {cpu!r}"
        elif when.arch and cpu_family(cpu) not in map(find_arch, as_list(when.arch)):
            yield "when.cpu_target", f"{cpu} is not of the architecture in when.arch"
    if when.gpu and as_list(when.cuda) == [NO_CUDA]:
        yield "when.gpu", "a build without CUDA uses no GPU"
    if entry.tolerated and entry.fixes:
        yield "tolerated", "an entry with fixes is not tolerated"
    if not (entry.fixes or entry.symptoms):
        yield "symptoms", "an entry without fixes needs symptoms, or it can never match"
    yield from filter(None, (fix.contradiction() for fix in entry.fixes))


def _check_claims(entries: Sequence[StoredEntry]) -> Iterator[EcgenError]:
    """Find entries that give one variable different values on the same target, or one patch different checksums."""
    claims: dict[tuple[str, str, str], list[tuple[str, StoredEntry]]] = {}
    for stored in entries:
        for claim in filter(None, (fix.claim() for fix in stored.entry.fixes)):
            earlier = claims.setdefault((claim.name, claim.key, claim.scope), [])
            for value, other in earlier:
                if other == stored or value == claim.value:
                    continue
                if claim.is_absolute or _overlap(stored.entry.when, other.entry.when):
                    cause = f"{claim.name} is {claim.value!r} here but {value!r} in {other.path}"
                    yield stored.fault(f"fixes.{claim.key}", cause)
            earlier.append((claim.value, stored))


def _overlap(one: When, other: When) -> bool:
    """Whether one easyconfig can match both. It serves every machine, so the host does not set them apart."""
    keys = (key for key in _RANGED if key != "arch")
    return all(_can_all_hold(key, one.conditions.get(key, []), other.conditions.get(key, [])) for key in keys)


def _can_all_hold(key: str, *conditions: list[str]) -> bool:
    """Ranges that meet do so at or next to a version that one of them names."""
    text = " ".join(choice for condition in conditions for choice in condition)
    named = re.findall(r"[0-9]+(?:[ab](?![0-9])|(?:\.[0-9]+)*(?:(?:a|b|rc)[0-9]+)?)", text)
    versions = ["0", "99999", *named, *(f"{version}.0.1" for version in named), *(f"{version}.99" for version in named)]
    samples: Sequence[object] = {"cuda": [NO_CUDA, *versions], "arch": ARCHITECTURES}.get(key, versions)
    if key == "toolchain":
        years = [f"{version[:4]}{half}" for version in named for half in ("a", ".04", "b", ".12")]
        names = re.findall(r"(?<![0-9])[A-Za-z]+(?:-[A-Za-z]+)*", text) or ["foss"]
        samples = [Toolchain(name, version) for name in names for version in versions + years]
    return any(all(key_holds(key, condition, sample) for condition in conditions) for sample in samples)
