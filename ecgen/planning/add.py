"""`ecgen add`: the fixes that a maintainer names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.locate import MAX_PATCH_BYTES
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.runtest import VARIABLE_NAME
from ecgen.errors import EcgenError
from ecgen.files import read_bytes, sha256
from ecgen.kb.offers import Offer, Reasons
from ecgen.kb.schema import PATCH_NAME, Exclusion, Fix, PatchFix, Symptom, Variable
from ecgen.patches.patch import Patch
from ecgen.plan import Place, Plan
from ecgen.planning.context import Context
from ecgen.planning.planner import Planner
from ecgen.planning.selection import Selection
from ecgen.software import KNOWN, software_of
from ecgen.suites import CaseId, parse_suite
from ecgen.text import one_line


class Wishes(NamedTuple):
    patches: Sequence[str] = ()
    exclusions: Sequence[str] = ()
    skips: Sequence[CaseId] = ()
    variables: Sequence[Variable] = ()
    archs: Sequence[str] = ()
    reason: str | None = None
    learn: bool = False


def parse_variable(spelling: str, step: str) -> Variable:
    found = re.fullmatch(f"({VARIABLE_NAME})=(.*)", spelling, re.S)
    if not found:
        raise EcgenError(f"{spelling!r} is not of the form NAME=VALUE")
    if not found[2].isprintable():
        raise EcgenError(
            f"the value of {found[1]} has a line break or another control character, which a command line cannot hold"
        )
    return Variable(found[1], found[2], "build" if step == "build" else "test")


def plan_additions(context: Context, files: Sequence[tuple[Place, Easyconfig]], wishes: Wishes) -> list[Plan]:
    if not (wishes.patches or wishes.exclusions or wishes.skips or wishes.variables):
        raise EcgenError("name a fix to add: --patch, --exclude, --skip-test, --env or --build-env")
    if wishes.archs and (wishes.patches or wishes.variables):
        raise EcgenError("--arch cannot limit --patch or --env, which hold on every machine")
    if wishes.learn and not context.knowledge.sites:
        raise EcgenError("--learn needs --knowledge DIR, the folder of your site's knowledge")
    return [_Addition(Planner(context, place, easyconfig, Selection()), wishes).plan() for place, easyconfig in files]


class _Addition:
    def __init__(self, planner: Planner, wishes: Wishes) -> None:
        self._planner = planner
        self._wishes = wishes
        self._reason = one_line(wishes.reason or "")[:5000]
        self._lessons: list[tuple[Offer, list[Symptom]]] = []

    def plan(self) -> Plan:
        planner, wishes = self._planner, self._wishes
        for argument in wishes.patches:
            self._add_patch(argument)
        for arch in wishes.archs or [""]:
            for spelling in wishes.exclusions:
                suite = KNOWN.exclusion_name(parse_suite(spelling), planner.easyconfig.version)
                if suite != spelling:
                    planner.warnings.append(f"{spelling!r} is taken as {suite}, the name that run_test.py knows")
                self._add(self._offer(Exclusion(suite), "Fails" + (f" on {arch}" if arch else ""), arch))
        for variable in wishes.variables:
            old = planner.easyconfig.environment(variable.step).get(variable.name, variable.value)
            if old != variable.value:
                planner.warnings.append(f"{variable.name} was {old}, and is now {variable.value} as you asked")
                variable = Variable(variable.name, variable.value, variable.step, replaces=old or None)
            self._add(self._offer(variable, f"Set for the {variable.step} step"))
        if wishes.skips:
            self._add_skips()
        return planner.plan()._replace(lessons=self._learn() if wishes.learn else ())

    def _offer(self, fix: Fix, default_reason: str, arch: str = "") -> Offer:
        """With the maintainer's reason, or else that of the curated entry which has this fix."""
        offer = Offer.of(fix, self._reason or default_reason, arch=arch)
        easyconfig = self._planner.easyconfig
        if not self._reason and software_of(easyconfig).has_knowledge:
            entry = Reasons(self._planner.inventory.knowledge, easyconfig.target).entry_for(offer)
            offer = offer.but(reason=entry.reason, evidence=tuple(entry.evidence)) if entry else offer
        self._lessons.append((offer, []))
        return offer

    def _add(self, offer: Offer) -> None:
        if not self._planner.inventory.has(offer):
            self._planner.take(offer)

    def _add_patch(self, argument: str) -> None:
        planner, path = self._planner, Path(argument)
        if path.name == argument and not path.exists():
            path = next(planner.finder.copies(argument), path)
        content, name = read_bytes(path, MAX_PATCH_BYTES), path.name
        patch = Patch.parse(content)
        if not re.fullmatch(PATCH_NAME, name):
            raise EcgenError(
                "EasyBuild needs a name that ends in .patch, with no blanks or shell characters; rename it", path
            )
        if not any(diff.hunks for diff in patch.files):
            raise EcgenError("is not a patch: it holds no unified diff", path)
        # EasyBuild finds the level from a file that exists.
        level = int(patch.files[0].path.startswith("b/")) if all(diff.creates for diff in patch.files) else None
        fix = PatchFix(name, sha256(content), level)
        offer = self._offer(fix, f"Changes {', '.join(dict.fromkeys(diff.likely_path for diff in patch.files[:3]))}")
        if any(spec.name == name for spec in planner.easyconfig.patches):
            if (listed := planner.easyconfig.checksums_of(name)) and fix.sha256 not in listed:
                cause = f"has other content than the patch of this name in {planner.place.origin.name}"
                raise EcgenError(f"{cause}; if you edited that one, `ecgen check --fix` renews its checksum", path)
            if planner.finder.read(name) is None:
                planner.place_file(name, content)
                planner.record(offer.change)
            if not listed:
                planner.warnings.append(f"{name} is listed, but without a checksum; `ecgen check --fix` adds that")
            return
        planner.place_file(name, content)
        if other := planner.inventory.other_name(fix, is_named_by_user=True):
            del planner.finder.planned[name]
            planner.warnings.append(f"{name} is not added: {other} makes the same change")
            return
        planner.add_patch(name, content, level)
        planner.record(offer.change)

    def _add_skips(self) -> None:
        from ecgen.planning.skips import Skipper

        if not software_of(self._planner.easyconfig).has_knowledge:
            raise EcgenError(
                "does not build PyTorch from source, so it has no PyTorch test to skip", self._planner.place.origin
            )
        skipper, cases = Skipper(self._planner), list(dict.fromkeys(self._wishes.skips))
        for suite in dict.fromkeys(case.suite for case in cases):
            located = [skipper.locate(case) for case in cases if case.suite == suite]
            for arch in self._wishes.archs or [""]:
                if patch := skipper.write(located, self._reason or "Fails" + (f" on {arch}" if arch else ""), (), arch):
                    skipper.take(patch)
                    offer = Offer(PatchFix(patch.change.value, sha256(patch.content)), patch.change)
                    self._lessons.append((offer, [Symptom(suite, [found.case.case for found in located])]))

    def _learn(self) -> tuple[tuple[Path, bytes], ...]:
        from ecgen.kb.learning import learn

        planner = self._planner
        if not software_of(planner.easyconfig).has_knowledge:
            raise EcgenError("--learn is for PyTorch's easyconfigs; the knowledge holds no other", planner.place.origin)
        knowledge = planner.inventory.knowledge
        files = []
        for offer, symptoms in self._lessons:
            if entry := learn(knowledge, offer, planner.easyconfig.target, symptoms):
                files.append(entry)
                # The entry is of use in other folders only with its patch.
                if isinstance(offer.fix, PatchFix) and (content := planner.finder.read(offer.fix.name)):
                    path = entry[0].with_name(offer.fix.name)
                    if path.exists() and read_bytes(path, MAX_PATCH_BYTES) != content:
                        raise EcgenError("exists with other content, and is never overwritten", path)
                    files.append((path, content))
        return tuple(files)
