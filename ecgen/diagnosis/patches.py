"""Finds upstream's patches for a failure: those that name or change its test, and those that quote its error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property

from ecgen.decide.proposal import Basis, Proposal, Rank
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.group import is_telling
from ecgen.diagnosis.missing import missing_of
from ecgen.diagnosis.model import Cause
from ecgen.fixes.base import InPart
from ecgen.fixes.patch import KnownPatch, NewPatch
from ecgen.kb.schema import Observation
from ecgen.logs.model import Failure, Run
from ecgen.results import Step
from ecgen.software.base import Software
from ecgen.text import natural, plain_name

_QUOTES = "Its description quotes this error"
_GIVES_UP = re.compile(r"(?i)(?<![a-z])(?:skip|disable|xfail|ignore|remove.{0,40}test|exclude|mark)")
# 'uint8_t', `count_lanes(int)', 'std::list' and [-Werror=format-security], but not: 'float' object, module 'torch'
_NAME_IN_ERROR = re.compile(
    r"""(?:(?<!module )['"`\u2018](?:\w{1,99}(?:::|\.|/)){0,9}?|\[-W(?:error=)?)([A-Za-z_][\w-]{3,99})(?:\.\w{1,3})?"""
    r"""(?=['"`\u2019(\]](?! object))"""
)
_IN_MANY_NAMES = {"build", "check", "configure", "default", "error", "file", "include", "install", "make", "setup"}


class UpstreamPatches:
    """The patches of every version, looked up for the failures of one target."""

    def __init__(self, context: BuildContext) -> None:
        self._context = context
        self._software = context.software
        # Thousands of failures may ask about the same few patches.
        self._facts = cache(context.facts)
        self._propose = cache(self._make_proposal)
        self._suites = cache(lambda name: context.software.suites_of(self._facts(name)))

    def gives_up_a_test(self, proposal: Proposal) -> bool:
        """Tell whether a patch silences tests, as far as its name shows."""
        return bool(_GIVES_UP.search(self._software.subject_of(proposal.label.value)))

    def is_foreign(self, name: str) -> bool:
        """Tell whether only other versions are known to have the patch."""
        holders = self._context.holders.get(name)
        return bool(holders) and all(holder.version != self._context.target.version for holder in holders or ())

    def distance(self, name: str) -> tuple[object, ...]:
        """Sort the patches of the nearest version first, and of the newest if there is none to be near to."""
        holders = self._holders(name)
        named = re.search(r"-([0-9]+(?:\.[0-9]+)+)[-_]", name)
        version = holders[0].version if holders else named and named[1]
        return _versions_apart(version or self._context.target.version, self._context.target.version)

    def for_test(self, failure: Failure) -> list[Proposal]:
        proposals: dict[str, Proposal] = {}
        for test in self._software.functions_behind(failure.case) if failure.case else ():
            for name in self._by_test.get(test, ()):
                if name not in proposals and self._concerns(name, test, failure):
                    proposals[name] = self._propose_for_test(name, test)
        return list(proposals.values())

    def for_error(self, failure: Failure) -> list[Proposal]:
        names = self._find_quoting(failure.error, self._software.name)
        return [self._propose_for_error(name, _QUOTES, failure.suite) for name in names]

    def for_step(self, cause: Cause, run: Run, has_fix: bool) -> Iterator[Proposal]:
        """Yield the patches that quote the error or, for lack of any fix, those that are named after a word of it."""
        owner, is_part = self._find_owner(run)
        if owner is None:
            return
        quoting = dict.fromkeys(self._find_quoting(cause.error, owner), _QUOTES)
        for name, reason in (quoting or ({} if has_fix else self._find_named_after(cause, owner))).items():
            if self._software.has_knowledge and not is_part:
                proposal = self._propose_for_error(name, reason, None)
                if self.gives_up_a_test(proposal) or (run.step not in (None, Step.TEST) and self._is_of_tests(name)):
                    continue
            elif self._is_listed(name, owner) or (_GIVES_UP.search(name) and "test" in name):
                continue
            else:
                fix = NewPatch(name, self._context.quotes(owner).contents[name])
                rank = Rank(Basis.PATCH_QUOTING_ERROR, (False, self.distance(name), name))
                proposal = self._with_ref(Proposal(InPart(fix, owner) if is_part else fix, reason, rank=rank))
            if not quoting:
                proposal = proposal._replace(rank=proposal.rank._replace(basis=Basis.PATCH_WITH_WORD)).sure_if(False)
            yield proposal

    def _find_owner(self, run: Run) -> tuple[str | None, bool]:
        """Name what a patch would be for, and tell whether that is an extension or component."""
        name, built = run.extension or self._software.name, self._context.built
        if built is None or not (run.extension or built.easyconfig.is_bundle):
            return name, bool(run.extension)
        parts = [part.name for part in built.easyconfig.parts if plain_name(part.name) == plain_name(name)]
        return parts[0] if len(parts) == 1 else None, True

    def _find_quoting(self, error: str | None, owner: str) -> list[str]:
        return self._context.quotes(owner).patches_quoting(error) if error and is_telling(error) else []

    def _find_named_after(self, cause: Cause, owner: str) -> dict[str, str]:
        """Find the patches whose file names have a name that the error is about, each with that reason."""
        missing = missing_of(cause)
        words = [*_NAME_IN_ERROR.findall(cause.error or ""), *([missing.stem] if missing else [])]
        words = [
            word for word in words if len(word) > 3 and plain_name(word) not in {plain_name(owner), *_IN_MANY_NAMES}
        ]
        subjects = {name: plain_name(Software(owner).subject_of(name)) for name in self._context.quotes(owner).contents}
        return {
            name: f"Its name has {word}, which the error is about"
            for word in words
            for name, subject in subjects.items()
            if f"-{plain_name(word).strip('-')}-" in f"-{subject}-" and "test" not in subject
        }

    def _is_listed(self, name: str, owner: str) -> bool:
        """Tell whether the easyconfig has the patch, or the same one of another version."""
        built, subject_of = self._context.built, Software(owner).subject_of
        sections = [built.easyconfig, *built.easyconfig.parts] if built else []
        listed = (patch.name for section in sections if section.name == owner for patch in section.patches)
        return subject_of(name) in map(subject_of, listed)

    def _is_of_tests(self, name: str) -> bool:
        return 0 < len(self._facts(name).files) == len(self._suites(name))

    def _is_for_suite(self, name: str, suite: str) -> bool:
        return any(self._software.runs(suite, file) for file in self._suites(name))

    def _holders(self, name: str) -> list[Observation]:
        version, holders = self._context.target.version, self._context.holders.get(name, [])
        own = [holder for holder in holders if holder.version == version]
        return own or sorted(holders, key=lambda holder: _versions_apart(holder.version, version))

    @cached_property
    def _by_test(self) -> dict[str, list[str]]:
        """The patches by the tests that they change, name, or are named after."""
        built, index = self._context.built, dict[str, list[str]]()
        for name in dict.fromkeys(
            [*self._context.holders, *self._context.ref_patches, *(built.patch_names if built else ())]
        ):
            facts = self._facts(name)
            for test in {*facts.changes, *facts.names, *self._tests_in_name(name)}:
                index.setdefault(test, []).append(name)
        return index

    def _tests_in_name(self, name: str) -> list[str]:
        return re.findall(r"(?<![A-Za-z0-9])test_\w+", self._software.subject_of(name))

    def _concerns(self, name: str, test: str, failure: Failure) -> bool:
        """Tell whether a patch is about this very test. Many suites have a `test_basic`, so the name is not enough."""
        facts, suites = self._facts(name), self._suites(name)
        is_named, is_in_code = test in self._tests_in_name(name), test in facts.changes
        ids = [named for named in facts.names if named.endswith(f"::{test}")]
        if ids and failure.cls and str(failure) not in ids:
            return False
        if not is_in_code and any(suite.rpartition("/")[2] == test for suite in suites):
            return False  # it is named after the suite
        is_particular = test.count("_") > 2 and (is_named or not facts.changes)
        if test != failure.case and not (is_in_code or is_particular):
            return False  # a table of skips names `test_out` for one operator, and the case may be of another
        if failure.suite is None or not suites or ids or (is_named and len(test) >= 20):
            return True
        return self._is_for_suite(name, failure.suite)

    def _propose_for_test(self, name: str, test: str) -> Proposal:
        is_named, upstream = test in self._tests_in_name(name), self._context.upstream
        basis = Basis.PATCH_TOUCHING_TEST
        if self.is_foreign(name):
            basis = Basis.PATCH_OF_OTHER_VERSION
        elif is_named:
            basis = Basis.PATCH_NAMED_AFTER_TEST
        elif test in self._facts(name).names:
            basis = Basis.PATCH_NAMING_TEST
        proposal = self._propose(name, f"{'Changes' if test in self._facts(name).changes else 'Names'} {test}")
        is_upstreams = upstream is not None and name in upstream.patches
        order = (-len(test), not is_named, not is_upstreams, self.distance(name), name)
        return proposal._replace(rank=Rank(basis, order)).sure_if(True)

    def _propose_for_error(self, name: str, reason: str, suite: str | None) -> Proposal:
        # One that mends only other suites shows the way, but does not cure this failure.
        is_elsewhere = self._is_of_tests(name) and not (suite and self._is_for_suite(name, suite))
        is_sure = not is_elsewhere and not _GIVES_UP.search(name) and bool(self._context.holders.get(name))
        rank = Rank(Basis.PATCH_QUOTING_ERROR, (is_elsewhere, self.distance(name), name))
        return self._propose(name, reason)._replace(rank=rank).sure_if(is_sure)

    def _make_proposal(self, name: str, reason: str) -> Proposal:
        if file := self._context.ref_patches.get(name):
            return self._with_ref(Proposal(NewPatch(name, file.content), reason))
        holders = self._holders(name)[:3]
        if not holders:
            return Proposal(KnownPatch(name), reason)
        fix = KnownPatch(name, holders[0].patches[name], holders[0].patch_levels.get(name))
        is_foreign = self.is_foreign(name)
        if self._context.reasons.entry_for(fix):
            return self._context.reasons.explain(fix, holders)._replace(is_foreign=is_foreign)
        if is_foreign:
            reason += f", in {self._software.name} {holders[0].version}"
        return Proposal(fix, reason, holders=tuple(holders), is_foreign=is_foreign)

    def _with_ref(self, proposal: Proposal) -> Proposal:
        """Name the ref that a patch comes from, if it does."""
        file = self._context.ref_patches.get(proposal.label.value)
        if file is None:
            return proposal
        return proposal._replace(reason=f"{proposal.reason}, on {file.ref}", links=(file.ref,), ref=file.ref)


def _versions_apart(version: str | None, other: str | None) -> tuple[int, tuple[int, ...]]:
    numbers, wanted = ([number for number, _ in natural(text or "99")] + [0, 0] for text in (version, other))
    return abs((numbers[0] - wanted[0]) * 14 + numbers[1] - wanted[1]), tuple(-number for number in numbers)
