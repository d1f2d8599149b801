"""Finds the faults of knowledge files, within each and between them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ecgen.errors import EcgenError
from ecgen.kb.conditions import key_holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.loading import entry_files, key_error, load_entry, load_observed, observed_files
from ecgen.kb.schema import Entry, PatchFix, Variable, When, as_list
from ecgen.results import Finding, Severity
from ecgen.target import ARCHITECTURES, NO_CUDA, Toolchain, cpu_family, find_arch

_RANGED = ("pytorch", "toolchain", "gcc", "python", "cuda", "arch")


def lint(knowledge: Knowledge) -> list[Finding]:
    faults: list[tuple[str, EcgenError]] = []
    entries: dict[Path, Entry] = {}
    paths = [path for folder in knowledge.folders for path in entry_files(folder) + observed_files(folder)]
    for path in {path.resolve(): path for path in paths}.values():
        try:
            if path.suffix == ".toml":
                entries[path] = load_entry(path)
            else:
                load_observed(path)
        except EcgenError as error:
            faults.append(("kb-format", error))
    first: dict[str, Path] = {}
    for path, entry in entries.items():
        if first.setdefault(entry.id, path) != path:
            faults.append(("kb-repeated-id", key_error(path, "id", f"{entry.id} is also the id in {first[entry.id]}")))
        faults += [("kb-contradiction", key_error(path, *fault)) for fault in _within(entry)]
    faults += [("kb-contradiction", error) for error in _between(entries)]
    return [Finding(str(error.path), error.line, code, Severity.ERROR, error.message) for code, error in faults]


def _within(entry: Entry) -> Iterator[tuple[str, str]]:
    when = entry.when
    for key in _RANGED:
        for choice in as_list(getattr(when, key)):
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
    for fix in entry.fixes:
        if isinstance(fix, Variable) and fix.value in as_list(fix.replaces):
            yield "fixes.replaces", f"{fix.name}={fix.value} is both the cause and the fix"


def _between(entries: dict[Path, Entry]) -> Iterator[EcgenError]:
    """Two entries that give one variable different values on the same target, or one patch different checksums."""
    claims: dict[tuple[str, ...], list[tuple[str, Path]]] = {}
    for path, entry in entries.items():
        for fix in entry.fixes:
            if isinstance(fix, Variable):
                key, value, subject = "value", fix.value, (fix.name, str(fix.step))
            elif isinstance(fix, PatchFix) and fix.sha256:
                key, value, subject = "sha256", fix.sha256, (fix.name, "")
            else:
                continue
            for other_value, other in claims.get(subject, ()):
                if (
                    other != path
                    and other_value != value
                    and (key == "sha256" or _overlap(entry.when, entries[other].when))
                ):
                    yield key_error(
                        path, f"fixes.{key}", f"{fix.name} is {value!r} here but {other_value!r} in {other}"
                    )
            claims.setdefault(subject, []).append((value, path))


def _overlap(one: When, other: When) -> bool:
    """Whether one easyconfig can match both. It serves every machine, so the host does not set them apart."""
    keys = (key for key in _RANGED if key != "arch")
    return all(_can_all_hold(key, as_list(getattr(one, key)), as_list(getattr(other, key))) for key in keys)


def _can_all_hold(key: str, *conditions: list[str]) -> bool:
    """Ranges that meet do so at or next to a version that one of them names."""
    text = " ".join(choice for condition in conditions for choice in condition)
    named = re.findall(r"[0-9]+(?:[ab](?![0-9])|(?:\.[0-9]+)*(?:(?:a|b|rc)[0-9]+)?)", text)
    versions = ["0", "99999", *named, *(f"{version}.0.1" for version in named), *(f"{version}.99" for version in named)]
    samples: list[object] = (
        [NO_CUDA, *versions] if key == "cuda" else [*ARCHITECTURES] if key == "arch" else [*versions]
    )
    if key == "toolchain":
        years = [f"{version[:4]}{half}" for version in named for half in ("a", ".04", "b", ".12")]
        names = re.findall(r"(?<![0-9])[A-Za-z]+(?:-[A-Za-z]+)*", text) or ["foss"]
        samples = [Toolchain(name, version) for name in names for version in versions + years]
    return any(all(key_holds(key, condition, sample) for condition in conditions) for sample in samples)
