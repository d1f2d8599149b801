"""Upstream's patches for a failure: those that name or change its test, and those that quote its error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property

from ecgen.decide.proposal import Proposal
from ecgen.diagnosis.model import Basis, Remedy
from ecgen.diagnosis.setting import Setting
from ecgen.fixes.patch import KnownPatch
from ecgen.kb.schema import PATCH_NAME, Observation
from ecgen.logs.model import Failure
from ecgen.text import natural

_GIVES_UP = re.compile(r"(?i)(?<![a-z])(?:skip|disable|xfail|ignore|remove.{0,40}test|exclude|mark)")


class UpstreamPatches:
    """The patches of every version, looked up for the failures of one target."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._software = setting.software
        # Thousands of failures may ask about the same few patches.
        self.facts = cache(setting.facts)
        self.distance = cache(self._distance)
        self._proposal = cache(self._new_proposal)
        self._suites = cache(lambda name: setting.software.suites_of(self.facts(name)))

    def gives_up_a_test(self, remedy: Remedy) -> bool:
        """Whether the patch silences tests, as far as its name tells."""
        return bool(_GIVES_UP.search(self._software.subject_of(remedy.alternatives[0][0].label.value)))

    def mends_only_tests(self, remedy: Remedy) -> bool:
        return self._is_of_tests(remedy.alternatives[0][0].label.value)

    def _is_of_tests(self, name: str) -> bool:
        return 0 < len(self.facts(name).files) == len(self._suites(name))

    def for_test(self, failure: Failure) -> list[Remedy]:
        found: dict[str, Remedy] = {}
        for test in self._software.functions_behind(failure.case) if failure.case else ():
            for name in self._by_test.get(test, ()):
                if name not in found and self._concerns(name, test, failure):
                    found[name] = self._for_test(name, test)
        return list(found.values())

    def for_error(self, error: str, failure: Failure | None) -> Iterator[Remedy]:
        """`error` must be a telling one."""
        for name in self._setting.quotes.patches_quoting(error):
            if not re.fullmatch(PATCH_NAME, name):
                continue
            suites = self._suites(name)
            # One that mends only other suites shows the way, but does not cure this failure.
            is_elsewhere = self._is_of_tests(name)
            if failure and failure.suite and any(self._software.runs(failure.suite, suite) for suite in suites):
                is_elsewhere = False
            is_sure = not is_elsewhere and not _GIVES_UP.search(name) and bool(self._setting.holders.get(name))
            proposal = self._proposal(name, "Its description quotes this error")
            yield Remedy(
                Basis.PATCH_QUOTING_ERROR, [[proposal]], is_sure, rank=(is_elsewhere, self.distance(name), name)
            )

    def is_foreign(self, name: str) -> bool:
        """Whether only other versions are known to have the patch."""
        holders = self._setting.holders.get(name)
        return bool(holders) and all(seen.version != self._setting.target.version for seen in holders or ())

    def _distance(self, name: str) -> tuple[object, ...]:
        """Sorts the patches of the nearest version first, and of the newest if there is none to be near to."""
        holders = self._holders(name)
        named = re.search(r"-([0-9]+(?:\.[0-9]+)+)[-_]", name)
        version = holders[0].version if holders else named and named[1]
        return _versions_apart(version or self._setting.target.version, self._setting.target.version)

    def _holders(self, name: str) -> list[Observation]:
        version, holders = self._setting.target.version, self._setting.holders.get(name, [])
        own = [seen for seen in holders if seen.version == version]
        return own or sorted(holders, key=lambda seen: _versions_apart(seen.version, version))

    @cached_property
    def _by_test(self) -> dict[str, list[str]]:
        """By the tests that they change, name, or are named after."""
        built, index = self._setting.built, dict[str, list[str]]()
        for name in dict.fromkeys([*self._setting.holders, *(built.patch_names if built else ())]):
            facts = self.facts(name)
            for test in {*facts.changes, *facts.names, *self._tests_in_name(name)}:
                index.setdefault(test, []).append(name)
        return index

    def _tests_in_name(self, name: str) -> list[str]:
        return re.findall(r"(?<![A-Za-z0-9])test_\w+", self._software.subject_of(name))

    def _concerns(self, name: str, test: str, failure: Failure) -> bool:
        """Many suites have a `test_basic`, so the name is not enough."""
        facts = self.facts(name)
        is_named, is_in_code = test in self._tests_in_name(name), test in facts.changes
        ids = [each for each in facts.names if each.endswith(f"::{test}")]
        if ids and failure.cls and str(failure) not in ids:
            return False
        suites = self._suites(name)
        if not is_in_code and any(suite.rpartition("/")[2] == test for suite in suites):
            return False  # it is named after the suite
        is_particular = test.count("_") > 2 and (is_named or not facts.changes)
        if test != failure.case and not (is_in_code or is_particular):
            return False  # a table of skips names `test_out` for one operator, and the case may be of another
        if failure.suite is None or not suites or ids or (is_named and len(test) >= 20):
            return True
        return any(self._software.runs(failure.suite, suite) for suite in suites)

    def _for_test(self, name: str, test: str) -> Remedy:
        is_named, upstream = test in self._tests_in_name(name), self._setting.upstream
        basis = Basis.PATCH_TOUCHING_TEST
        if self.is_foreign(name):
            basis = Basis.PATCH_OF_OTHER_VERSION
        elif is_named:
            basis = Basis.PATCH_NAMED_AFTER_TEST
        elif test in self.facts(name).names:
            basis = Basis.PATCH_NAMING_TEST
        proposal = self._proposal(name, f"{'Changes' if test in self.facts(name).changes else 'Names'} {test}")
        is_upstreams = upstream is not None and name in upstream.patches
        rank = (-len(test), not is_named, not is_upstreams, self.distance(name), name)
        return Remedy(basis, [[proposal]], True, rank=rank)

    def _new_proposal(self, name: str, reason: str) -> Proposal:
        holders = self._holders(name)[:3]
        if not holders:
            return Proposal(KnownPatch(name), reason)
        fix = KnownPatch(name, holders[0].patches[name], holders[0].patch_levels.get(name))
        is_foreign = self.is_foreign(name)
        if self._setting.reasons.entry_for(fix):
            return self._setting.reasons.explain(fix, holders)._replace(is_foreign=is_foreign)
        if is_foreign:
            reason += f", in {self._software.name} {holders[0].version}"
        return Proposal(fix, reason, holders=tuple(holders), is_foreign=is_foreign)


def _versions_apart(version: str | None, other: str | None) -> tuple[int, tuple[int, ...]]:
    numbers, wanted = ([number for number, _ in natural(text or "99")] + [0, 0] for text in (version, other))
    return abs((numbers[0] - wanted[0]) * 14 + numbers[1] - wanted[1]), tuple(-number for number in numbers)
