"""Says what an error means, by the one matcher over the entries of the site, the curated ones and the catalogue."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import cache, cached_property, lru_cache

from ecgen.decide.proposal import alternatives
from ecgen.diagnosis.context import BuildContext
from ecgen.diagnosis.group import signature
from ecgen.diagnosis.locate import StepError, error_at, is_harmless, strip_margin
from ecgen.diagnosis.model import Fit, Match
from ecgen.kb.conditions import holds
from ecgen.kb.schema import Choice, Entry, Symptom, as_list
from ecgen.kb.symptoms import COMPARISON, find_error, judge_difference, list_whole_words, literal_text, split_words
from ecgen.logs.model import Failure, Run
from ecgen.results import CauseKind, Step

# EasyBuild's versions differ on which of these a download, a checksum or a dependency belongs to.
_BEFORE_ANY_COMMAND = (Step.RESOLVE, Step.PARSE, Step.FETCH, Step.CHECKSUM, Step.PATCH)
_NUMBER = re.compile(r"(?<![\d-])\d+")  # but not the exit code of a signal
_SAME_SIGNAL = {"SIGIOT": "SIGABRT"}
_PACKAGE = re.compile(r"(?:site|dist)-packages/(?P<name>[A-Za-z_]\w{0,60})(?P<rest>[/.].*)", re.ASCII)
_RAISING_FOR_TESTS = ("hypothesis", "expecttest", "parameterized", "mock")
_RUNNERS = ("pytest", "_pytest", "pluggy", "xdist", "xmlrunner", "execnet")


def make_entry(name: str, kind: CauseKind, reason: str, advice: str) -> Entry:
    """Make an entry for what no symptom can describe."""
    return Entry(1, name, reason, advice=advice, kind=kind)


_RAISED_IN_HOME = make_entry(
    "raised-in-user-package",
    CauseKind.SETTING,
    "The error is raised in a copy of {name} in ~/.local, which hides the one from the modules",
    "Set `PYTHONNOUSERSITE=1`",
)
_RAISED_IN_RUNNER = make_entry(
    "raised-in-runner",
    CauseKind.RUNNER,
    "The error is raised in {name}, which runs the tests",
    "Use the versions of pytest and its plugins that the software pins",
)
_RAISED_IN_DEPENDENCY = make_entry(
    "raised-in-dependency",
    CauseKind.DEPENDENCY,
    "The error is raised in {name}, most likely since its version is not the one that the code expects",
    "Compare the version of {name} with the one that the software pins. Use that, or a patch for this one",
)


def _precedence(listed: tuple[Entry, Symptom]) -> tuple[object, ...]:
    """Sort more conditions first, then an entry that names a kind, then more literal text, then fewer steps."""
    entry, symptom = listed
    conditions = len(entry.when.conditions) + bool(entry.software) + bool(symptom.near)
    return -conditions, entry.kind is CauseKind.UNKNOWN, -len(literal_text(symptom)), len(entry.steps)


class Matcher:
    """Finds the symptoms that a text has. `software` is the name of what was being built."""

    def __init__(self, symptoms: Iterable[tuple[Entry, Symptom]], software: str) -> None:
        self._software = software
        self.symptoms = sorted(symptoms, key=_precedence)
        # A quick test rules out most symptoms, so that few are tried on a line, and most are never compiled.
        self._by_word: dict[str, list[int]] = {}
        self._by_message: list[tuple[str, int]] = []
        self._by_pattern: list[tuple[re.Pattern[str], int]] = []
        for place, (_, symptom) in enumerate(self.symptoms):
            if words := list_whole_words(symptom.wording or ""):
                self._by_word.setdefault(max(words, key=len), []).append(place)
            elif symptom.message:
                self._by_message.append((symptom.message.lower(), place))
            elif symptom.difference:
                self._by_pattern.append((COMPARISON, place))
            else:
                self._by_pattern.append((re.compile(symptom.pattern or "", re.IGNORECASE), place))

    def _list_candidates(self, text: str) -> list[int]:
        lowered = text.lower()
        words = self._by_word.keys() & split_words(text) if self._by_word else ()
        places = [place for word in words for place in self._by_word[word]]
        places += [place for message, place in self._by_message if message in lowered]
        places += [place for pattern, place in self._by_pattern if pattern.search(text)]
        return sorted(places)

    def find_matches(self, text: str, surroundings: str) -> Iterator[Match]:
        """Yield the symptoms whose error is in `text`, the best first."""
        for place in self._list_candidates(text):
            entry, symptom = self.symptoms[place]
            if sighting := find_error(symptom, text, surroundings, self._software):
                start = text.rfind("\n", 0, sighting.offset) + 1
                line = text[start:].partition("\n")[0] if start else None
                yield Match(Fit.ERROR, entry, symptom, sighting.names, line)

    def find_best(self, text: str, surroundings: str) -> Match | None:
        return next(self.find_matches(text, surroundings), None)


class _Explainer:
    """What the explaining of steps and of tests has in common: the entries that may hold for one run."""

    def __init__(self, run: Run, context: BuildContext) -> None:
        self._run = run
        self._context = context
        self._name = run.extension or context.software.name

    def _select_entries(self, entries: Iterable[Entry], verdicts: Sequence[bool | None] = (True, None)) -> list[Entry]:
        software, target = self._context.software.name, self._context.target
        about = (entry for entry in entries if entry.is_about(software) or entry.is_about(self._name))
        return [entry for entry in about if holds(entry.when, target, self._run.host) in verdicts]

    def _make_matcher(self, entries: Iterable[Entry]) -> Matcher:
        symptoms = ((entry, symptom) for entry in entries for symptom in entry.symptoms if not symptom.names_test)
        return Matcher(symptoms, self._name)


def _blame_raising_package(error: str, where: str | None, own_packages: Container[str]) -> Match | None:
    """Suspect the package in which an exception is raised. The code works upstream, with the versions that it pins."""
    package = _PACKAGE.search(where or "")
    if package is None or error.startswith(("AssertionError", "Failed", "assert ")):
        return None
    name = package["name"]
    raises_for_test = package["rest"].startswith(("/testing/", "/outcomes.py", "/python_api.py"))
    if raises_for_test or name in own_packages or name in _RAISING_FOR_TESTS:
        return None
    entry = _RAISED_IN_RUNNER if name in _RUNNERS or name.startswith("pytest_") else _RAISED_IN_DEPENDENCY
    if "/.local/lib/python" in package.string:
        entry = _RAISED_IN_HOME
    return Match(Fit.ERROR, entry, Symptom(message=error), {"name": name})


def _match_clues(matcher: Matcher, clues: Iterable[str], surroundings: str) -> list[Match]:
    """List the best match of each line. A broken machine comes first, as it brings about the rest."""
    matches = ((clue, matcher.find_best(strip_margin(clue), surroundings)) for clue in dict.fromkeys(clues))
    known = (match._replace(line=clue) for clue, match in matches if match)
    return sorted(known, key=lambda match: (match.kind is not CauseKind.MACHINE, match.kind is CauseKind.UNKNOWN))


def _prefer_clue(own: Match | None, clues: Sequence[Match], is_vague: bool) -> Match | None:
    """Let another line explain an error if it shows a broken machine, or names a kind for a vague error."""
    if not clues or clues[0].kind is CauseKind.UNKNOWN or (own and own.kind is CauseKind.MACHINE):
        return own
    return clues[0] if is_vague or clues[0].kind is CauseKind.MACHINE else own


class StepExplainer(_Explainer):
    """Explains the errors of the step that stopped one run."""

    def __init__(self, run: Run, context: BuildContext) -> None:
        super().__init__(run, context)
        knowledge = context.knowledge
        curated = list(filter(self._holds_in_step, self._select_entries(knowledge.entries)))
        self._sites = self._make_matcher(entry for entry in curated if entry.id in knowledge.site_entries)
        self._curated = self._make_matcher(entry for entry in curated if entry.id not in knowledge.site_entries)
        self._catalogue = self._make_matcher(
            filter(self._holds_in_step, self._select_entries(knowledge.catalogue, [True]))
        )
        self._command = "\n".join([*(line.text for line in run.message[:1]), run.command or ""])

    def _holds_in_step(self, entry: Entry) -> bool:
        """Tell whether an entry is for the failed step. Where that is in doubt, one that names a kind may be."""
        step = self._run.step
        if not entry.step or step in entry.steps:
            return True
        if step is Step.SANITYCHECK:
            return False
        # An extension goes through all its steps within one, and a paste may not tell the step at all.
        is_open = step is None or bool(self._run.extension and Step.TEST not in entry.steps)
        is_early = step in _BEFORE_ANY_COMMAND and entry.steps[0] in _BEFORE_ANY_COMMAND
        if not (is_open or is_early) or entry.kind is CauseKind.UNKNOWN:
            return False
        return entry.steps != [Step.SANITYCHECK] or self._speaks_of_sanity_check

    @cached_property
    def _speaks_of_sanity_check(self) -> bool:
        return any("sanity check" in line.text.lower() for line in [*self._run.message, *self._run.output])

    def find_sites_error(self) -> list[StepError]:
        """Find the first line that a site's entry has, which need not look like an error."""
        for lines in (self._run.output, self._run.message) if self._sites.symptoms else ():
            for index, line in enumerate(lines):
                if self._sites.find_best(line.text, line.text):
                    return [error_at(lines, index)]
        return []

    def explain(self, error: StepError) -> tuple[Match | None, Match | None]:
        """Give the entry of the site or the curated one that has the error, and what the catalogue makes of it."""
        surroundings = f"{error.surroundings}\n{self._command}"
        clues = [clue.text for clue in error.clues]
        text = "\n".join([error.text, *clues])
        curated = self._sites.find_best(text, surroundings) or self._curated.find_best(text, surroundings)
        own = self._catalogue.find_best(error.text, surroundings)
        is_vague = own is None or own.kind is CauseKind.UNKNOWN
        explanation = _prefer_clue(own, _match_clues(self._catalogue, clues, surroundings), is_vague)
        if explanation is None and self._run.step is Step.SANITYCHECK:
            return curated, self._blame_imported_package(error)
        return curated, explanation

    def _blame_imported_package(self, error: StepError) -> Match | None:
        """Suspect the package at the end of a traceback, unless that is the one that the check is about."""
        files = re.findall(r'File "([^"]+)"', error.surroundings)
        first_package = next(filter(None, map(_PACKAGE.search, files)), None)
        return _blame_raising_package(error.text, files[-1], [first_package["name"]]) if first_package else None


class TestExplainer(_Explainer):
    """Explains the failed tests of one run."""

    def __init__(self, run: Run, context: BuildContext) -> None:
        super().__init__(run, context)
        catalogue = self._select_entries(context.knowledge.catalogue, [True])
        self._catalogue = self._make_matcher(entry for entry in catalogue if Step.TEST in entry.steps)
        self._explained: dict[tuple[object, ...], Match | None] = {}
        entries = (entry for entry in self._select_entries(context.knowledge.entries) if Step.TEST in entry.steps)
        self._symptoms = [(entry, symptom) for entry in entries for symptom in self._symptoms_of(entry)]
        self._suites = _compile_names(*(name for _, symptom in self._symptoms for name in as_list(symptom.suite)))
        self._for_suite = lru_cache(maxsize=256)(self._select_for_suite)

    def _symptoms_of(self, entry: Entry) -> list[Symptom]:
        """List an entry's symptoms. One without any is about the suites that it excludes."""
        proposals = (proposal for group in alternatives(entry, self._context.target.version) for proposal in group)
        return entry.symptoms or [symptom for proposal in proposals for symptom in proposal.fix.symptoms()]

    def explain(self, error: str, failure: Failure) -> Match | None:
        """Say what the catalogue makes of a failure's error. That is worked out once for each signature."""
        details = "\n".join(failure.details)
        difference = judge_difference(error, f"{error}\n{details}")
        key = signature(error), difference, _NUMBER.sub("", f"{details}\n{failure.where}")
        if key not in self._explained:
            self._explained[key] = self._explain_error(error, failure)
        if self._explained[key] or failure.signal:
            return self._explained[key]
        return _blame_raising_package(error, failure.where, self._context.software.own_packages)

    def _explain_error(self, error: str, failure: Failure) -> Match | None:
        """Prefer a test's own error to what it merely printed, unless the error says only that something failed."""
        line, *rest = error.strip().splitlines() or [""]
        text, details = _drop_hoped_for_error(strip_margin(line)), [*rest, *failure.details]
        traceback = [line.text for line in failure.excerpt.lines] if failure.excerpt else []
        surroundings = "\n".join([text, *map(strip_margin, details), *traceback])
        # A test of several processes compares their exit codes as it would any numbers.
        exit_codes = [detail for detail in details if " exit code " in detail]
        if exit_codes and text.startswith("AssertionError: Scalars are not"):
            printed = (detail for detail in details if detail not in exit_codes and not is_harmless(detail))
            matches = _match_clues(self._catalogue, printed, surroundings)
            return next(iter(matches), None) or self._catalogue.find_best(exit_codes[0], surroundings)
        own = self._catalogue.find_best(text, surroundings)
        if own and own.kind is not CauseKind.UNKNOWN:
            return own
        clues = (_drop_hoped_for_error(detail) for detail in details if not is_harmless(detail))
        is_vague = own is not None or text.endswith(":")
        return _prefer_clue(own, _match_clues(self._catalogue, clues, surroundings), is_vague)

    def _select_for_suite(self, suite: str | None) -> tuple[Matcher, list[tuple[Entry, Symptom]]]:
        """Give a matcher for the errors that may be known of a suite, and the symptoms that name a test in it."""
        names = [suite, self._context.software.exclusion_name(suite, self._context.target.version)] if suite else []
        if names and not any(map(self._suites.match, names)):
            return self._for_suite("")
        symptoms = [
            (entry, symptom)
            for entry, symptom in self._symptoms
            if suite is None or not symptom.suite or _has_name(symptom.suite, *names)
        ]
        matcher = Matcher((pair for pair in symptoms if pair[1].names_error), self._name)
        return matcher, [pair for pair in symptoms if pair[1].suite or pair[1].case]

    def find_curated(self, failure: Failure) -> list[Match]:
        """List the best match of each entry, of the site or curated, that has the error or names the test."""
        matcher, naming = self._for_suite(failure.suite)
        text = "\n".join([failure.error or "", *failure.details]).strip()
        matches = list(matcher.find_matches(text, text)) if text else []
        for entry, symptom in naming:
            if text and symptom.names_error:
                continue
            if symptom.case and failure.case:
                matches.append(Match(Fit.CASE, entry, symptom))
            elif symptom.suite and failure.suite:
                matches.append(Match(Fit.SUITE, entry, symptom))
        best: dict[Entry, Match] = {}
        for match in sorted(matches, key=lambda match: match.fit):
            if _allows(match.symptom, failure):
                best.setdefault(match.entry, match)
        return list(best.values())


def _drop_hoped_for_error(error: str) -> str:
    """Take out of an assertion about text the error that it hoped for, which did not happen."""
    if not error.startswith("AssertionError"):
        return error
    return re.sub(r'(?<=: ").*(?=" does not match ")', "...", error, count=1)


def _allows(symptom: Symptom, failure: Failure) -> bool:
    """Tell whether a failure has the signal and the case that a symptom asks for, as far as the log tells its case."""
    signals = {_SAME_SIGNAL.get(signal or "", signal) for signal in (symptom.signal, failure.signal)}
    if symptom.signal and len(signals) > 1:
        return False
    return not (symptom.case and failure.case) or _has_name(symptom.case, failure.case)


@cache
def _compile_names(*patterns: str) -> re.Pattern[str]:
    # A name with brackets in it, such as pytest's, may also mean just itself.
    return re.compile("|".join(f"{translate(pattern)}|{re.escape(pattern)}\\Z" for pattern in patterns))


def _has_name(patterns: Choice, *names: str) -> bool:
    return any(map(_compile_names(*as_list(patterns)).match, names))
