"""Looks things up in both layers. An observed fix that no curated entry explains is shown as an entry of its own."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from ecgen.decide.catalogue import Reasons, alternatives, observed_fixes
from ecgen.decide.proposal import Proposal
from ecgen.errors import EcgenError
from ecgen.fixes.base import Label
from ecgen.kb.conditions import holds
from ecgen.kb.knowledge import Knowledge
from ecgen.kb.schema import VERSION_KEY, Entry, PatchFacts, Symptom, as_list
from ecgen.results import Change, Result
from ecgen.software import KNOWN
from ecgen.suites import tidy_suite
from ecgen.target import NO_CUDA, Host, Target
from ecgen.text import did_you_mean


class Answer(msgspec.Struct, frozen=True):
    """A curated entry, or an observed fix."""

    id: str
    reason: str
    when: dict[str, Any]
    evidence: tuple[str, ...]
    fixes: tuple[Change, ...]
    tests: tuple[str, ...]  # what fails
    advice: str | None = None
    tolerated: bool = False


class Answers(Result, frozen=True):
    """The answer of `kb query` and `kb show`."""

    entries: tuple[Answer, ...]


def query(knowledge: Knowledge, target: Target, arch: str | None = None, test: str | None = None) -> Answers:
    """What is not ruled out for the parts of the target that are given."""
    versions = [version for version in knowledge.versions if _begins(version, target.version)]
    targets = [target]
    if target.version and versions:
        targets = [target._replace(version=version) for version in versions]
    entries = {entry.id: entry for entry in knowledge.entries}
    curated = {
        entry.id: _curated(entry, target.version)
        for entry in knowledge.entries
        if any(holds(entry.when, each, Host(arch=arch)) is not False for each in targets)
    }
    observed = []
    for proposal, facts in _observed(knowledge, versions, target):
        if arch and proposal.label.arch not in ("", arch):
            continue
        if proposal.entry is None:
            observed.append(_seen(proposal, facts))
            continue
        answer = curated.get(proposal.entry) or _curated(entries[proposal.entry], target.version)
        tests = tuple(dict.fromkeys((*answer.tests, *facts.changes, *facts.names)))
        curated[answer.id] = msgspec.structs.replace(answer, tests=tests)
    return Answers(tuple(it for it in (*curated.values(), *observed) if test is None or _concerns(it, test)))


def show(knowledge: Knowledge, wanted: str) -> Answers:
    answers = query(knowledge, Target()).entries
    found = [answer for answer in answers if answer.id == wanted]
    if not found:
        found = [it for it in answers if any(wanted in (fix.value, f"{fix.kind}:{fix.value}") for fix in it.fixes)]
    if not found:
        raise EcgenError(f"no entry has the id {wanted!r}" + did_you_mean(wanted, (answer.id for answer in answers)))
    return Answers(tuple(found))


def _begins(version: str | None, prefix: str | None) -> bool:
    return prefix is None or f"{version}.".startswith(f"{prefix}.")


def _observed(knowledge: Knowledge, versions: list[str], target: Target) -> Iterator[tuple[Proposal, PatchFacts]]:
    """Each observed fix once, with all the easyconfigs that have it."""
    found: dict[tuple[Label, str | None], tuple[Proposal, PatchFacts]] = {}
    for version in versions:
        layer = knowledge.observed(version)
        reasons = Reasons(knowledge, Target(version), layer.patches.get)
        for seen in layer.easyconfigs:
            if target.toolchain not in (None, seen.target.toolchain) or not _begins(seen.cuda, target.cuda):
                continue
            for label, fix in observed_fixes(seen).items():
                new = reasons.explain(fix, [seen])._replace(holders=())
                first, facts = found.get((label, new.entry)) or (new, layer.patches.get(label.value, PatchFacts()))
                found[label, new.entry] = first._replace(holders=(*first.holders, seen)), facts
    return iter(found.values())


def _names(symptoms: list[Symptom]) -> list[str]:
    return [name for symptom in symptoms for name in (*as_list(symptom.suite), *as_list(symptom.case))]


def _curated(entry: Entry, version: str | None) -> Answer:
    proposals = [proposal for group in alternatives(entry, version) for proposal in group]
    symptoms = entry.symptoms + [symptom for proposal in proposals for symptom in proposal.fix.symptoms()]
    fixes, tests = tuple(it.change for it in proposals), tuple(dict.fromkeys(_names(symptoms)))
    when = msgspec.to_builtins(entry.when)
    return Answer(entry.id, entry.reason, when, tuple(entry.evidence), fixes, tests, entry.advice, entry.tolerated)


def _seen(proposal: Proposal, facts: PatchFacts) -> Answer:
    change, holders = proposal.change, proposal.holders
    when: dict[str, Any] = {
        VERSION_KEY: list(dict.fromkeys(holder.version for holder in holders)),
        "toolchain": list(dict.fromkeys(holder.toolchain for holder in holders)),
        "cuda": list(dict.fromkeys(holder.cuda or NO_CUDA for holder in holders)),
    }
    if change.arch:
        when["arch"] = change.arch
    tests = [*_names(proposal.fix.symptoms()), *KNOWN.suites_of(facts), *facts.changes, *facts.names]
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
