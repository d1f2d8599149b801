"""Whether an entry's symptoms are those of a failure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from fnmatch import translate
from functools import cache, lru_cache
from typing import NamedTuple

from ecgen.decide.catalogue import alternatives
from ecgen.kb.schema import Choice, Entry, Symptom, as_list
from ecgen.logs.model import Failure
from ecgen.results import Step
from ecgen.software import KNOWN

_SAME_SIGNAL = {"SIGIOT": "SIGABRT"}


class Fit(IntEnum):
    """By what a symptom fits, the most telling first."""

    ERROR = 0
    CASE = 1
    SUITE = 2


class Match(NamedTuple):
    """A symptom that fits."""

    fit: Fit
    entry: Entry
    symptom: Symptom

    @property
    def lacks_its_error(self) -> bool:
        """The symptom names an error, and the log shows none."""
        return self.fit is not Fit.ERROR and names_error(self.symptom)


def steps_of(entry: Entry) -> list[Step]:
    """Where it can show."""
    return [entry.step] if isinstance(entry.step, Step) else entry.step or list(Step)


def names_error(symptom: Symptom) -> bool:
    return bool(symptom.message or symptom.pattern)


@cache
def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def error_fits(symptom: Symptom, lowered: str) -> bool:
    if symptom.message and symptom.message.lower() not in lowered:
        return False
    return not symptom.pattern or bool(_pattern(symptom.pattern).search(lowered))


@cache
def _names(*patterns: str) -> re.Pattern[str]:
    """A name with brackets in it, such as pytest's, may also mean just itself."""
    return re.compile("|".join(f"{translate(pattern)}|{re.escape(pattern)}\\Z" for pattern in patterns))


def _name_fits(patterns: Choice, *names: str) -> bool:
    return any(map(_names(*as_list(patterns)).match, names))


class _Listed(NamedTuple):
    """A symptom of an entry."""

    entry: Entry
    symptom: Symptom
    message: str  # in lower case. Looking for it first rules out most symptoms


class Symptoms:
    """The symptoms of some entries, for the failures of one version."""

    def __init__(self, entries: Sequence[Entry], version: str | None) -> None:
        self._version = version
        pairs = [(entry, symptom) for entry in entries for symptom in self._symptoms_of(entry)]
        self._all = [_Listed(entry, symptom, (symptom.message or "").lower()) for entry, symptom in pairs]
        self._of_any_suite = [it for it in self._all if not it.symptom.suite]
        self._named = _names(*dict.fromkeys(it for _, each in pairs if each.suite for it in as_list(each.suite)))
        self._for_suite = lru_cache(maxsize=256)(self._select)

    def _symptoms_of(self, entry: Entry) -> list[Symptom]:
        """An entry without any is about the suites that it excludes."""
        proposals = (proposal for group in alternatives(entry, self._version) for proposal in group)
        return entry.symptoms or [symptom for proposal in proposals for symptom in proposal.fix.symptoms()]

    def _select(self, suite: str | None) -> list[_Listed]:
        if not suite:
            return self._all
        names = {suite, KNOWN.exclusion_name(suite, self._version)}
        if not any(map(self._named.match, names)):
            return self._of_any_suite
        return [it for it in self._all if not it.symptom.suite or _name_fits(it.symptom.suite, *names)]

    def matches(self, failure: Failure) -> list[Match]:
        """The best of each entry."""
        best: dict[Entry, Match] = {}
        for match in sorted(self._matches(failure), key=lambda match: match.fit):
            best.setdefault(match.entry, match)
        return list(best.values())

    def _matches(self, failure: Failure) -> Iterator[Match]:
        text = "\n".join([failure.error or "", *failure.details]).lower().strip()
        for entry, symptom, message in self._for_suite(failure.suite):
            if text and message not in text:
                continue
            if symptom.signal and _plain(symptom.signal) != _plain(failure.signal):
                continue
            if symptom.case and failure.case and not _name_fits(symptom.case, failure.case):
                continue
            if text and names_error(symptom):
                if error_fits(symptom, text):
                    yield Match(Fit.ERROR, entry, symptom)
            elif symptom.case and failure.case:
                yield Match(Fit.CASE, entry, symptom)
            elif symptom.suite and failure.suite:
                yield Match(Fit.SUITE, entry, symptom)


def _plain(signal: str | None) -> str | None:
    return _SAME_SIGNAL.get(signal or "", signal)
