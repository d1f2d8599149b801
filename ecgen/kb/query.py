"""Looks things up in both layers. An observed fix that no curated entry explains is shown as an entry of its own."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import msgspec

from ecgen.errors import EcgenError
from ecgen.kb.conditions import holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.offers import Offer, Reasons, alternatives, observed_fixes
from ecgen.kb.schema import Entry, Observation, PatchFacts, as_list
from ecgen.plan import Change, Key
from ecgen.suites import tidy_suite
from ecgen.target import NO_CUDA, Host, Target
from ecgen.text import did_you_mean


class Answer(NamedTuple):
    id: str
    reason: str
    when: dict[str, Any]
    evidence: tuple[str, ...]
    fixes: tuple[Change, ...]
    tests: tuple[str, ...]  # what fails
    advice: str | None = None
    tolerated: bool = False


def query(knowledge: Knowledge, target: Target, arch: str | None = None, test: str | None = None) -> list[Answer]:
    """What is not ruled out for the parts of the target that are given."""
    versions = [version for version in knowledge.versions if _begins(version, target.version)]
    targets = [target._replace(version=version) for version in versions if target.version] or [target]
    answers = {
        entry.id: _curated(entry, target.version)
        for entry in knowledge.entries
        if any(holds(entry.when, each, Host(arch=arch)) is not False for each in targets)
    }
    entries = {entry.id: entry for entry in knowledge.entries}
    observed = []
    for offer, holders, facts in _observed(knowledge, versions, target):
        if arch is None or offer.change.arch in ("", arch):
            if entry := entries.get(offer.change.id):
                answer = answers.get(entry.id) or _curated(entry, target.version)
                tests = dict.fromkeys((*answer.tests, *facts.changes, *facts.names))
                answers[entry.id] = answer._replace(tests=tuple(tests))
            else:
                observed.append(_seen(offer, holders, facts))
    return [answer for answer in (*answers.values(), *observed) if test is None or _concerns(answer, test)]


def show(knowledge: Knowledge, wanted: str) -> list[Answer]:
    answers = query(knowledge, Target())
    found = [answer for answer in answers if answer.id == wanted] or [
        answer for answer in answers if any(wanted in (fix.value, fix.plain_id) for fix in answer.fixes)
    ]
    if not found:
        raise EcgenError(f"no entry has the id {wanted!r}" + did_you_mean(wanted, (answer.id for answer in answers)))
    return found


def _begins(version: str | None, prefix: str | None) -> bool:
    return prefix is None or f"{version}.".startswith(f"{prefix}.")


def _observed(
    knowledge: Knowledge, versions: list[str], target: Target
) -> Iterator[tuple[Offer, list[Observation], PatchFacts]]:
    found: dict[tuple[Key, str], tuple[Offer, list[Observation], PatchFacts]] = {}
    for version in versions:
        layer = knowledge.observed(version)
        reasons = Reasons(knowledge, Target(version), layer.patches.get)
        for seen in layer.easyconfigs:
            if target.toolchain in (None, seen.target.toolchain) and _begins(seen.cuda, target.cuda):
                for offer in observed_fixes(seen):
                    offer = reasons.explain(offer, [seen])
                    facts = layer.patches.get(offer.change.value, PatchFacts())
                    found.setdefault((offer.key, offer.change.id), (offer, [], facts))[1].append(seen)
    return iter(found.values())


def _curated(entry: Entry, pytorch: str | None) -> Answer:
    fixes = tuple(offer.change for group in alternatives(entry, pytorch) for offer in group)
    tests = [name for symptom in entry.symptoms for name in (*as_list(symptom.suite), *as_list(symptom.case))]
    tests += [fix.value for fix in fixes if fix.kind == "exclusion"]
    when = msgspec.to_builtins(entry.when)
    return Answer(
        entry.id,
        entry.reason,
        when,
        tuple(entry.evidence),
        fixes,
        tuple(dict.fromkeys(tests)),
        entry.advice,
        entry.tolerated,
    )


def _seen(offer: Offer, holders: list[Observation], facts: PatchFacts) -> Answer:
    change = offer.change._replace(evidence=tuple(holder.evidence for holder in holders))
    when: dict[str, Any] = {
        key: list(dict.fromkeys(getattr(holder, key) or NO_CUDA for holder in holders))
        for key in ("pytorch", "toolchain", "cuda")
    }
    if change.arch:
        when["arch"] = change.arch
    suites = [tidy_suite(path) for path in facts.files if path.startswith("test/") and path.endswith(".py")]
    tests = [change.value] if change.kind == "exclusion" else [*suites, *facts.changes, *facts.names]
    return Answer(change.id, change.reason, when, change.evidence, (change,), tuple(dict.fromkeys(tests)))


def _concerns(answer: Answer, test: str) -> bool:
    """A name counts with or without its folder and class, and a generated case counts for the function behind it."""
    wanted = tidy_suite(test.rpartition("::")[2]).rpartition(".")[2]
    names = [name for whole in answer.tests for name in (whole, whole.rpartition("/")[2], f"test_{whole}")]
    is_generated = any(device in wanted for device in ("_cpu", "_cuda"))
    return any(
        fnmatchcase(wanted, name) or (is_generated and name.count("_") > 1 and wanted.startswith(name + "_"))
        for name in names
    )
