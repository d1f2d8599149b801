"""`ecgen kb`: looking into the knowledge, and keeping it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
from msgspec import json
from msgspec.structs import replace

from ecgen.commands.options import open_workspace
from ecgen.decide.proposal import Proposal, Reasons, alternatives, observed_fixes
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import Locator, PatchFinder, usual_folder
from ecgen.errors import EcgenError
from ecgen.files import files_below, refuse_folder
from ecgen.fixes.base import Label
from ecgen.kb.conditions import holds
from ecgen.kb.knowledge import Knowledge, load_observed
from ecgen.kb.lint import lint as findings_in
from ecgen.kb.schema import SCHEMA, VERSION_KEY, Entry, Observation, Observed, PatchFacts, Symptom, as_list
from ecgen.publish.atomic import Write, content_of, written
from ecgen.redaction import is_private
from ecgen.results import Change, CheckResult, Result
from ecgen.software import KNOWN, software_of
from ecgen.suites import tidy_suite
from ecgen.target import NO_CUDA, Host, Target, Toolchain, parse_arch, parse_cuda, parse_version
from ecgen.text import did_you_mean, natural, slug
from ecgen.workspace.siblings import observe, patch_facts

# easybuild_easyconfigs-5.4.1.dist-info
_RELEASE_FOLDER = re.compile(r"(?:.*easyconfigs-)?v?([0-9]\.[0-9]+\.[0-9]+)(?:[.-].*-info)?")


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


class Imported(Result, frozen=True):
    """The answer of `kb import`."""

    written: tuple[str, ...]
    versions: int  # how many were read


def query(
    version: str | None, toolchain: str | None, cuda: str | None, arch: str | None, test: str | None, **common: Any
) -> Answers:
    target = Target(version and parse_version(version), cuda=cuda and parse_cuda(cuda))
    if toolchain:
        parsed = Toolchain.parse(toolchain)
        target = target._replace(toolchain=parsed, gcc=parsed.gcc)
    answers = _find_answers(open_workspace(**common).knowledge, target, arch and parse_arch(arch))
    return Answers(tuple(answer for answer in answers if test is None or _concerns_test(answer, test)))


def show(wanted: str, **common: Any) -> Answers:
    answers = _find_answers(open_workspace(**common).knowledge, Target())
    by_id = [answer for answer in answers if answer.id == wanted]
    matches = by_id or [answer for answer in answers if _has_fix(answer, wanted)]
    if not matches:
        raise EcgenError(f"no entry has the id {wanted!r}" + did_you_mean(wanted, (answer.id for answer in answers)))
    return Answers(tuple(matches))


def import_(folders: Sequence[Path], output: Path, release: str | None, **common: Any) -> Imported:
    locator = open_workspace(**common).locator
    files = _make_layer_files(folders, output, release and parse_version(release), locator)
    writes = [Write(path, content_of(path), content) for path, content in files.items()]
    writes = [write for write in writes if write.before != write.after]
    with written(writes):
        return Imported(tuple(str(write.path) for write in writes), len(files))


def lint(**common: Any) -> CheckResult:
    return CheckResult(tuple(findings_in(open_workspace(**common).knowledge)))


def _find_answers(knowledge: Knowledge, target: Target, arch: str | None = None) -> list[Answer]:
    """Return what is not ruled out for the parts of the target that are given."""
    versions = [version for version in knowledge.versions if _version_starts_with(version, target.version)]
    targets = [target._replace(version=version) for version in versions] if target.version and versions else [target]
    entries = {entry.id: entry for entry in knowledge.entries}
    curated = {
        entry.id: _describe_entry(entry, target.version)
        for entry in knowledge.entries
        if any(holds(entry.when, candidate, Host(arch=arch)) is not False for candidate in targets)
    }
    observed = []
    for proposal, facts in _collect_observed(knowledge, versions, target):
        if arch and proposal.label.arch not in ("", arch):
            continue
        if proposal.entry is None:
            observed.append(_describe_observed(proposal, facts))
            continue
        answer = curated.get(proposal.entry) or _describe_entry(entries[proposal.entry], target.version)
        tests = tuple(dict.fromkeys((*answer.tests, *facts.changes, *facts.names)))
        curated[answer.id] = replace(answer, tests=tests)
    return [*curated.values(), *observed]


def _version_starts_with(version: str | None, prefix: str | None) -> bool:
    return prefix is None or f"{version}.".startswith(f"{prefix}.")


def _collect_observed(knowledge: Knowledge, versions: list[str], target: Target) -> list[tuple[Proposal, PatchFacts]]:
    """Return each observed fix once, with all the easyconfigs that have it."""
    collected: dict[tuple[Label, str | None], tuple[Proposal, PatchFacts]] = {}
    for version in versions:
        layer = knowledge.observed(version)
        reasons = Reasons(knowledge, Target(version), layer.patches.get)
        for holder in layer.easyconfigs:
            has_its_cuda = _version_starts_with(holder.cuda, target.cuda)
            if not has_its_cuda or target.toolchain not in (None, holder.target.toolchain):
                continue
            for label, fix in observed_fixes(holder).items():
                proposal, facts = reasons.explain(fix, [holder]), layer.patches.get(label.value, PatchFacts())
                key = label, proposal.entry
                if key in collected:
                    first, facts = collected[key]
                    proposal = first._replace(holders=(*first.holders, holder))
                collected[key] = proposal, facts
    return list(collected.values())


def _test_names(symptoms: list[Symptom]) -> list[str]:
    return [name for symptom in symptoms for name in (*as_list(symptom.suite), *as_list(symptom.case))]


def _describe_entry(entry: Entry, version: str | None) -> Answer:
    proposals = [proposal for group in alternatives(entry, version) for proposal in group]
    symptoms = entry.symptoms + [symptom for proposal in proposals for symptom in proposal.fix.symptoms()]
    fixes, tests = tuple(proposal.change for proposal in proposals), tuple(dict.fromkeys(_test_names(symptoms)))
    when = msgspec.to_builtins(entry.when)
    return Answer(entry.id, entry.reason, when, tuple(entry.evidence), fixes, tests, entry.advice, entry.tolerated)


def _describe_observed(proposal: Proposal, facts: PatchFacts) -> Answer:
    change, holders = proposal.change, proposal.holders
    when: dict[str, Any] = {
        VERSION_KEY: list(dict.fromkeys(holder.version for holder in holders)),
        "toolchain": list(dict.fromkeys(holder.toolchain for holder in holders)),
        "cuda": list(dict.fromkeys(holder.cuda or NO_CUDA for holder in holders)),
    }
    if change.arch:
        when["arch"] = change.arch
    tests = [*_test_names(proposal.fix.symptoms()), *KNOWN.suites_of(facts), *facts.changes, *facts.names]
    return Answer(change.id, change.reason, when, change.evidence, (change,), tuple(dict.fromkeys(tests)))


def _has_fix(answer: Answer, wanted: str) -> bool:
    return any(wanted in (fix.value, f"{fix.kind}:{fix.value}") for fix in answer.fixes)


def _concerns_test(answer: Answer, test: str) -> bool:
    """Whether it names the test, with or without its folder and class, or the function behind a generated case."""
    wanted = tidy_suite(test.rpartition("::")[2]).rpartition(".")[2]
    names = [name for whole in answer.tests for name in (whole, whole.rpartition("/")[2], f"test_{whole}")]
    is_generated = any(device in wanted for device in ("_cpu", "_cuda"))
    return any(
        fnmatchcase(wanted, name) or (is_generated and name.count("_") > 1 and wanted.startswith(name + "_"))
        for name in names
    )


def _make_layer_files(
    folders: Sequence[Path], output: Path, release: str | None, locator: Locator
) -> dict[Path, bytes]:
    """Return the files of the observed layer. What `output` holds stays, unless there is a newer state of it."""
    layers: dict[Path, Observed] = {}
    releases = [(release or _find_release(folder), folder) for folder in folders]
    for name, folder in sorted(releases, key=lambda pair: _recency(pair[0])):
        for easyconfig in _read_builds(folder):
            path = output / f"{KNOWN.name}-{slug(easyconfig.version)}.json"
            if path not in layers:
                layers[path] = load_observed(path) if path.exists() else Observed(SCHEMA, [], {})
            finder = PatchFinder(locator, KNOWN.name, [easyconfig.path.parent])
            observation = _without_private_variables(observe(easyconfig, name))
            layers[path] = _merge_observation(layers[path], observation, finder)
    return {path: json.format(json.encode(layers[path]), indent=1) + b"\n" for path in sorted(layers)}


def _without_private_variables(observation: Observation) -> Observation:
    """Leave out each variable with a secret or a home folder, which `update` would copy into other easyconfigs."""

    def shared(variables: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in variables.items() if not is_private(f"{name}={value}")}

    for_tests, for_building = shared(observation.environment), shared(observation.build_environment)
    return replace(observation, environment=for_tests, build_environment=for_building)


def _recency(release: str | None) -> tuple[object, ...]:
    """Return the key that sorts releases. A folder that is none, such as a checkout, counts as newer than any."""
    return release is None, natural(release or "")


def _merge_observation(layer: Observed, new: Observation, finder: PatchFinder) -> Observed:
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
    patches = {name: facts[name] for name in sorted(used & set(facts))}
    return Observed(SCHEMA, [easyconfigs[name] for name in sorted(easyconfigs)], patches)


def _read_builds(folder: Path) -> list[Easyconfig]:
    if not folder.is_dir():
        raise EcgenError("is not a folder", folder)
    usual = usual_folder(folder, KNOWN.name)
    below = files_below(usual if usual.is_dir() else folder, f"{KNOWN.name}-*.eb", refuse_folder)
    paths = sorted({*folder.glob("*.eb"), *below})
    builds = [easyconfig for easyconfig in map(Easyconfig.read, paths) if software_of(easyconfig).has_knowledge]
    if not builds:
        raise EcgenError(f"holds no easyconfig that builds {KNOWN.name}", folder)
    return builds


def _find_release(folder: Path) -> str | None:
    """Return the release in the name of an unpacked one, or of the installation that the folder is part of."""
    resolved = folder.resolve()
    for above in (resolved, *resolved.parents)[:6]:
        names = [above.name]
        if resolved.is_relative_to(above / "easybuild" / "easyconfigs"):
            names += sorted(path.name for path in above.glob("lib*/python*/site-packages/easybuild_easyconfigs-*-info"))
        for name in names:
            if match := _RELEASE_FOLDER.fullmatch(name):
                return match[1]
    return None
